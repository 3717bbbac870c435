"""The zygote: loads tools and rules, forks children, and never reads a sample or a secret.

One is started as a program. Each slot's zygote is split from it, so rules compile once.
"""

import gc
import json
import os
import signal
import socket
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module

from luduan_tools.contract.rehearsal import rehearse
from luduan_workers.sandbox import child, heap
from luduan_workers.sandbox.confine import Confinement, die_with_parent, fork
from luduan_workers.sandbox.wire import ORDER, Tag, Wire


class Zygote:
    def __init__(self, wire: Wire, confinement: Confinement | None) -> None:
        self.wire = wire
        self.confinement = confinement
        self.assets: dict[str, object] = {}
        self.latest: dict[str, str] = {}  # by a tool's module, the digest of its newest asset
        self.warm = False

    def serve(self) -> None:
        with suppress(EOFError, ConnectionError):
            while True:
                tag, size, descriptors = self.wire.header_with_descriptors()
                self.obey(tag, self.wire.read(size), descriptors)
                for descriptor in descriptors:
                    os.close(descriptor)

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
                self.warm_up()
            case Tag.SPLIT:
                heap.settle()
                _fork(lambda: self.become_slot(*descriptors))
            case Tag.FORK:
                pid = _fork(lambda: self.become_child(descriptors, *ORDER.unpack(payload)))
                self.wire.send(Tag.OK, b"%d" % pid)
            case Tag.END:
                _end(int(payload))
            case Tag.AUTOPSY:
                self.wire.send(Tag.OK, b"%d" % _end(int(payload)))

    def prepare(self, module: str, digest: str, content: bytes) -> None:
        try:
            self.assets[digest] = import_module(module).prepare(content)
            self.latest[module] = digest
        except Exception as error:
            self.wire.send(Tag.ERROR, str(error).encode(errors="replace"))
        else:
            self.wire.send(Tag.OK)

    def warm_up(self) -> None:
        kept = {module: self.assets[d] for module, d in self.latest.items() if d in self.assets}
        rehearse(kept)
        heap.collapse()
        self.warm = True

    def become_slot(self, connection: int) -> None:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        self.wire.socket.close()
        self.wire = Wire(socket.socket(fileno=connection))
        os.environ.clear()
        if self.confinement:
            self.confinement.restrict()
        if self.warm:
            heap.reserve()
        self.serve()

    def become_child(self, descriptors: list[int], offset: int, size: int, memory: int) -> None:
        connection, sample = descriptors
        die_with_parent()
        wire = Wire(socket.socket(socket.AF_UNIX, socket.SOCK_STREAM, 0, connection))
        try:
            data = child.load(sample, offset, size)
            if self.confinement:
                self.confinement.seal(connection, memory)
        except (OSError, EOFError) as error:
            wire.send(Tag.ERROR, str(error).encode())
            return
        wire.send(Tag.OK)
        gc.enable()
        child.serve(wire, data, self.assets)


def _load(module: str) -> None:
    try:
        import_module(module)
    except Exception as error:  # the action that needs it reports the cause
        child.unloadable[module] = f"{module}: {error}"


def _fork(life: Callable[[], None]) -> int:
    if pid := fork():
        return pid
    try:
        life()
    finally:
        os._exit(1)


def _end(pid: int) -> int:
    os.kill(pid, signal.SIGKILL)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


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
