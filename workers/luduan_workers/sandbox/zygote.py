"""The first zygote: loads tools and rules, and never reads a sample or a secret.

Each slot's zygote is split from it, so rules compile once.
"""

import gc
import json
import os
import signal
import socket
from contextlib import suppress
from importlib import import_module

from luduan_tools.contract.rehearsal import rehearse
from luduan_workers.sandbox import child, forking, heap
from luduan_workers.sandbox.confine import Confinement, fork
from luduan_workers.sandbox.wire import Tag, Wire


class Zygote:
    def __init__(self, wire: Wire, confinement: Confinement | None) -> None:
        self.wire = wire
        self.confinement = confinement
        self.assets: dict[str, object] = {}
        self.warm = False

    def serve(self) -> None:
        with suppress(EOFError, ConnectionError):
            while True:
                self.obey(*self.wire.receive_with_descriptors())

    def obey(self, tag: Tag, payload: bytes, descriptors: list[int]) -> None:
        match tag:
            case Tag.IMPORT:
                _load(payload.decode())
            case Tag.PREPARE:
                module, digest = json.loads(payload)
                self.prepare(module, digest, self.wire.receive()[1])
            case Tag.FORGET:
                del self.assets[payload.decode()]
            case Tag.WARM:
                rehearse()
                self.warm = True
            case Tag.SPLIT:
                self.split(*descriptors)

    def prepare(self, module: str, digest: str, content: bytes) -> None:
        try:
            self.assets[digest] = import_module(module).prepare(content)
        except Exception as error:
            self.wire.send(Tag.ERROR, str(error).encode(errors="replace"))
        else:
            self.wire.send(Tag.OK)

    def split(self, connection: int) -> None:
        heap.settle()
        if not fork():
            try:
                self.wire.socket.close()
                forking.serve(connection, self.confinement, self.assets, self.warm)
            finally:
                os._exit(1)
        os.close(connection)


def _load(module: str) -> None:
    try:
        import_module(module)
    except Exception as error:  # the action that needs it reports the cause
        child.unloadable[module] = f"{module}: {error}"


def main(connection: str, mode: str) -> None:
    wire = Wire(socket.socket(fileno=int(connection)))
    gc.set_threshold(50_000)
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # a forked child has no threads, and may start none
    try:
        confinement = Confinement() if mode == "confined" else None
    except Exception as error:  # nothing else could tell the user why
        wire.send(Tag.ERROR, str(error).encode())
        return
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # slots' zygotes are reaped unasked
    wire.send(Tag.OK, json.dumps(confinement.layers if confinement else []).encode())
    Zygote(wire, confinement).serve()
