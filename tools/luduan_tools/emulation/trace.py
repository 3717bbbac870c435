"""Watches one run's memory, for the strings that its code makes and the bytes that it reads."""

import re
from typing import NamedTuple

from unicorn import UC_HOOK_MEM_READ, UC_HOOK_MEM_WRITE
from unicorn.unicorn_py3.unicorn import Uc

from luduan_tools.emulation.cpu.blocks import Block
from luduan_tools.emulation.cpu.machine import Machine
from luduan_tools.emulation.record import Run
from luduan_tools.emulation.runner import Runner
from luduan_tools.emulation.world import World

MAX_ACCESSES = 250_000
_AROUND = 512  # bytes on each side of a write in which its string may lie
_GAP = 32  # between writes that are looked at together
_TEXT = re.compile(rb"[\t\n\r -~]{4,}|(?:[\t\n\r -~]\0){4,}")
_SHORTEST = 3


class Made(NamedTuple):
    """A string as it stood when a function that had written to it called or returned."""

    function: int
    address: int
    content: bytes
    before: bytes  # what lay on either side of it
    after: bytes


class Buffer(NamedTuple):
    """Bytes that were read one after another."""

    address: int
    content: bytes
    bytewise: bool = False


class Trace(NamedTuple):
    run: Run
    made: list[Made]
    buffers: list[Buffer]


def trace(runner: Runner, world: World) -> Trace:
    machine = runner.program.machine
    tracer = machine.observer = Tracer(machine)
    try:
        run = runner.run(World(world.script, world.index))
    finally:
        tracer.stop()
    return Trace(run, list(tracer.made.values()), tracer.buffers())


class Tracer:
    def __init__(self, machine: Machine) -> None:
        self.machine, self.memory = machine, machine.memory
        self.made: dict[bytes, Made] = {}
        self._found: dict[Buffer, None] = {}
        self._calls: list[tuple[int, int]] = [(0, 0)]  # each function, and where it returns to
        self._back = 0
        self._slot = 0  # tells apart the accesses of each instruction
        self._accesses = 0
        self._streams: dict[int, tuple[int, bytearray, int]] = {}
        self._read: dict[int, bytes] = {}
        self._first: dict[int, bytes] = {}  # the same for the whole run
        self._written: dict[int, int] = {}
        self._hooks: list[int] = []
        self._entered = True
        self._charged = 0

    def between_slices(self, ran_out: bool) -> None:
        """Look away while a long loop runs, and for good once the limit is reached."""
        machine, uc = self.machine, self.machine.uc
        machine.steps += 4 * (self._accesses - self._charged)
        self._charged = self._accesses
        if self._accesses > MAX_ACCESSES:
            self.stop()
        elif ran_out and not self._entered:
            self._unhook()
        elif not self._hooks:
            self._hooks = [
                uc.hook_add(UC_HOOK_MEM_READ, self._on_read),
                uc.hook_add(UC_HOOK_MEM_WRITE, self._on_write),
            ]
            uc.ctl_flush_tb()
            self._accesses += 1000
        self._entered = False

    def _unhook(self) -> None:
        while self._hooks:
            self.machine.uc.hook_del(self._hooks.pop())

    def stop(self) -> None:
        self.settle()
        self._unhook()
        self.machine.observer = None

    @property
    def looking(self) -> bool:
        return bool(self._hooks)

    def enter(self, address: int, block: Block) -> None:
        self._entered = True
        if address == self._calls[-1][1]:
            self.settle()
            self._calls.pop()
        elif self._back and address != self._back:
            self.settle()
            self._calls.append((address, self._back))
        self._back = sum(block.last[:2]) if block.calls else 0
        self._slot = address << 8
        self._accesses += 1

    def touch(self, address: int, size: int, writes: bool) -> None:
        (self._on_write if writes else self._on_read)(self.machine.uc, 0, address, size, 0, None)

    def given(self, address: int, content: bytes) -> None:
        """Bytes that a model read for the program, which may be copying a key."""
        if len(content) <= _AROUND:
            self._accesses += 1
            self._keep(address, content)

    def _on_write(self, _: Uc, __: int, address: int, size: int, ___: int, ____: None) -> None:
        self._accesses += 1
        self._written[address] = size

    def _on_read(self, _: Uc, __: int, address: int, size: int, ___: int, ____: None) -> None:
        self._accesses += 1
        self._slot += self._slot & 0xFF < 0xFF
        memory = self.memory
        if memory.stubs <= address < memory.limit - size:
            content = memory.arena[address - memory.base : address - memory.base + size]
        elif memory.start <= address < memory.end - size:
            content = memory.image[address - memory.start : address - memory.start + size]
        else:
            return
        self._read.setdefault(address, content)
        self._first.setdefault(address, content)
        start, stream, _unit = self._streams.get(self._slot) or (0, bytearray(), size)
        if address == start + len(stream):
            stream += content
        elif address + size == start:
            self._streams[self._slot] = address, bytearray(content) + stream[:4096], size
        elif address != start + len(stream) - size:
            if len(stream) > size:
                self._keep(start, stream, size == 1)
            self._streams[self._slot] = address, bytearray(content), size

    def _keep(self, address: int, content: bytes | bytearray, bytewise: bool = False) -> None:
        if len(content) >= _SHORTEST - bytewise:
            self._found[Buffer(address, bytes(content), bytewise)] = None

    def _join(self, pieces: dict[int, bytes]) -> None:
        start, joined = 0, bytearray()
        for address, content in sorted(pieces.items()):
            if address > start + len(joined):
                self._keep(start, joined)
                start, joined = address, bytearray()
            joined += content[start + len(joined) - address :]
        self._keep(start, joined)

    def settle(self) -> None:
        """Take stock of what has been touched since the last call or return."""
        self._join(self._read)
        first = last = 0
        for address in sorted(self._written):
            if address > last + _GAP:
                self._look(first, last)
                first = address
            last = address + self._written[address]
        self._look(first, last)
        self._read.clear()
        self._written.clear()

    def _look(self, first: int, last: int) -> None:
        memory = self.memory
        low, high = (
            (memory.start, memory.end)
            if memory.start <= first < memory.end
            else (memory.base, memory.limit)
        )
        if not low <= first < last <= high or not _TEXT.search(
            memory.read(max(first - 6, low), min(last + 6, high) - max(first - 6, low))
        ):
            return
        start = max(first - _AROUND, low)
        window = memory.read(start, min(last + _AROUND, high) - start)
        self._accesses += len(window) >> 7
        for found in _TEXT.finditer(window):
            begin, end = found.span()
            if found[0] not in self.made and any(
                start + at in self._written for at in range(begin - 7, end)
            ):
                around = window[max(begin - 256, 0) : begin], window[end : end + 64]
                self.made[found[0]] = Made(self._calls[-1][0], start + begin, found[0], *around)

    def buffers(self) -> list[Buffer]:
        for start, stream, size in self._streams.values():
            self._keep(start, stream, size == 1)
        self._join(self._first)
        return list(self._found)
