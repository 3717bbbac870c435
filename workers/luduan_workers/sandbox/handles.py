"""The supervisor's handles on zygotes and children."""

import json
import math
import socket
import threading
import time
import weakref
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count

from luduan_workers.blobs import Blob, UnavailableError
from luduan_workers.sandbox.launch import Launched
from luduan_workers.sandbox.wire import ORDER, Tag, Wire

KEPT_ASSETS = 6
START_WITHIN = 300  # seconds for a child to load its sample, perhaps from a slow share
BASE_MEMORY = 3 << 30  # address space of a child, plus a multiple of its sample
MEMORY_PER_BYTE = 5
WARM_AFTER = 4  # children of one slot: a run of a few files would not repay it
WARM_AGAIN_AFTER = 100  # the same, once the zygote has imported more


class SandboxError(Exception):
    """No sandbox can be had here."""


class PreparationError(Exception):
    """A tool's module or asset could not be loaded."""


@dataclass(frozen=True, slots=True)
class Needs:
    """What a zygote must have loaded: modules, and assets by digest with their tool's module."""

    modules: frozenset[str] = frozenset()
    assets: Mapping[str, str] = field(default_factory=dict)

    def within(self, held: "Needs") -> bool:
        return self.modules <= held.modules and self.assets.keys() <= held.assets.keys()


class Progenitor:
    """The first zygote. It holds everything loaded so far, and slots are split from it."""

    def __init__(self, launched: Launched) -> None:
        self._launched = launched
        self._wire = Wire(launched.connection)
        self._lock = threading.Lock()
        self._modules: set[str] = set()
        self._assets: dict[str, str] = {}
        self._layers: list[str] | None = None
        self._warm = False  # for all of its modules
        self._patience = WARM_AFTER

    @property
    def alive(self) -> bool:
        return self._launched.process.poll() is None

    def layers(self) -> list[str]:
        """The kinds of confinement in force, once the zygote has started."""
        with self._lock:
            if self._layers is None:
                try:
                    self._layers = json.loads(self._answer())
                except (PreparationError, EOFError, ConnectionError) as error:
                    raise SandboxError(str(error) or "the zygote did not start") from None
            return self._layers

    def split(self, needs: Needs, blobs: Mapping[str, Blob], warm: bool) -> "Slot":
        self.layers()
        with self._lock:
            for module in sorted(needs.modules - self._modules):
                self._wire.send(Tag.IMPORT, module.encode())
                self._modules.add(module)
                self._warm = False
            for digest, module in needs.assets.items():
                if not self._assets.pop(digest, None):
                    self._prepare(module, blobs[digest])
                self._assets[digest] = module
            self._forget(list(self._assets)[: -max(KEPT_ASSETS, len(needs.assets))])
            if warm and not self._warm:
                self._wire.send(Tag.WARM)
                self._warm, self._patience = True, WARM_AGAIN_AFTER
            ours, theirs = socket.socketpair()
            with theirs:
                self._wire.send(Tag.SPLIT, descriptors=[theirs.fileno()])
            holds = Needs(frozenset(self._modules), dict(self._assets))
            return Slot(ours, holds, math.inf if self._warm else self._patience)

    def close(self) -> None:
        self._launched.stop()

    def _prepare(self, module: str, blob: Blob) -> None:
        content = blob.read()
        self._wire.send(Tag.PREPARE, json.dumps([module, blob.sha256]).encode())
        self._wire.send(Tag.CONTENT, content)
        self._answer()

    def _forget(self, digests: Iterable[str]) -> None:
        for digest in digests:
            del self._assets[digest]
            self._wire.send(Tag.FORGET, digest.encode())

    def _answer(self) -> bytes:
        tag, payload = self._wire.receive()
        if tag is Tag.ERROR:
            raise PreparationError(payload.decode())
        return payload


class Slot:
    """One slot's zygote. It exits, and its children die, when this handle is dropped."""

    def __init__(self, connection: socket.socket, holds: Needs, cold_forks: float) -> None:
        self.holds = holds
        self.cold_forks = cold_forks  # left before a warm slot should take its place
        self._wire = Wire(connection)
        self._lock, self._asking = threading.Lock(), threading.Lock()  # telling never waits long
        self._numbers = count()
        weakref.finalize(self, connection.close)

    def fork(self, sample: Blob) -> "Child":
        ours, theirs = socket.socketpair()
        memory = BASE_MEMORY + MEMORY_PER_BYTE * sample.size
        order = ORDER.pack(number := next(self._numbers), sample.offset, sample.size, memory)
        child = None
        self.cold_forks -= 1
        try:
            with sample.source.open() as descriptor:
                with theirs:
                    self.tell(Tag.FORK, order, [theirs.fileno(), descriptor])
                child = Child(self, number, Wire(ours, reads_ahead=True))
                child.wire.deadline = time.monotonic() + START_WITHIN
                tag, payload = child.wire.receive()  # it has not yet looked at the sample
            if tag is Tag.ERROR:
                raise UnavailableError(f"the sandbox did not start: {payload.decode()}")
        except BaseException as error:
            if child:
                child.end()
            ours.close()
            theirs.close()
            if isinstance(error, TimeoutError):
                raise UnavailableError(f"the file was not read within {START_WITHIN} s") from None
            raise
        return child

    def ask(self, tag: Tag, payload: bytes) -> int:
        with self._asking:
            self.tell(tag, payload)
            return int(self._wire.receive()[1])

    def tell(self, tag: Tag, payload: bytes, descriptors: Sequence[int] = ()) -> None:
        with self._lock:
            self._wire.send(tag, payload, descriptors)

    def hang_up(self) -> None:
        with suppress(OSError):
            self._wire.socket.shutdown(socket.SHUT_RDWR)


@dataclass(slots=True)
class Child:
    slot: Slot
    number: int
    wire: Wire

    def order(self, orders: Sequence[bytes], timeout: float) -> None:
        """If the child died while it waited, none of these was tried."""
        self.wire.deadline = time.monotonic() + timeout
        try:
            self.wire.send_each(Tag.RUN, orders)
        except TimeoutError:
            raise ConnectionError from None

    def end(self) -> None:
        if self.wire.socket.fileno() >= 0:  # or it was ended already
            self.wire.socket.close()
            with suppress(OSError):  # a dead zygote took its children with it
                self.slot.tell(Tag.END, b"%d" % self.number)

    def autopsy(self) -> int | None:
        """End the child and give its exit code, if its zygote is there to tell."""
        self.wire.socket.close()
        try:
            return self.slot.ask(Tag.AUTOPSY, b"%d" % self.number)
        except (OSError, EOFError):
            return None
