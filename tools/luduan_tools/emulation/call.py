"""A call that the program makes to a library or the kernel, as a model sees it."""

from collections.abc import Iterator
from itertools import count
from typing import Annotated

from luduan_tools.emulation.cpu.conventions import Registers
from luduan_tools.emulation.cpu.memory import MAX_STRING
from luduan_tools.emulation.process import Exit, Idle, Process
from luduan_tools.emulation.record import Derivation, Use

# A model's parameter of one of these types is cut to 32 bits; the rest of its slot is rubbish.
U32 = Annotated[int, "unsigned"]
I32 = Annotated[int, "signed"]

MAX_VALUE = 8192  # characters
_MAX_DERIVATIONS = 500
_PATIENCE = 50_000  # steps in a loop that waits and does nothing new
_TURNS = 5  # of such a loop, at least; and at most, once it is known not to end


def signed(value: int, bits: int = 32) -> int:
    value &= (1 << bits) - 1
    return value - (1 << bits) if value >> bits - 1 else value


def to_text(raw: bytes, wide: bool = False) -> str:
    """Text from which `to_bytes` gets the same bytes back, whatever they are."""
    if wide:
        return raw[: len(raw) & ~1].decode("utf-16-le", "surrogatepass")
    return raw.decode("utf-8", "surrogateescape")


def to_bytes(text: str, wide: bool = False) -> bytes:
    if wide:
        return text.encode("utf-16-le", "surrogatepass")
    try:
        return text.encode("utf-8", "surrogateescape")
    except UnicodeEncodeError:  # half a pair, from a wide string
        return text.encode("utf-8", "surrogatepass")


class Call:
    __slots__ = ("given", "memory", "name", "process", "site", "sp", "wide", "world")

    def __init__(self, process: Process, name: str, wide: bool, sp: int, site: int) -> None:
        self.process, self.memory, self.world = process, process.memory, process.world
        self.name, self.wide, self.sp, self.site = name, wide, sp, site
        self.given: list[int] | None = None  # the arguments, if not where a function's would be

    @property
    def windows(self) -> bool:
        return self.process.program.windows

    @property
    def width(self) -> int:
        """The size of a character."""
        return 1 if not self.wide else 2 if self.windows else 4

    @property
    def word(self) -> int:
        return self.memory.word

    def argument(self, index: int) -> int:
        if self.given is not None:
            return self.given[index] if index < len(self.given) else 0
        machine = self.process.machine
        cpu = machine.convention
        if index < len(cpu.arguments):
            return machine.get(cpu.arguments[index])
        slot = index - len(cpu.arguments) + cpu.home + (not cpu.link)
        return self.memory.number(self.sp + slot * cpu.word)

    def caller(self, popped: int = 0) -> Registers:
        """The registers once this call has returned, having taken so many words on x86."""
        cpu, registers = self.process.machine.convention, self.process.machine.snapshot()
        if cpu.link:
            return registers | {cpu.pc: registers[cpu.link]}
        sp = self.sp + self.word * (1 + popped * (self.word == 4))
        return registers | {cpu.pc: self.memory.number(self.sp), cpu.sp: sp}

    def rest(self, first: int) -> Iterator[int]:
        """The arguments of a variadic function."""
        return map(self.argument, count(first))

    def listed(self, pointer: int) -> Iterator[int]:
        """The arguments in a `va_list` (System V AMD64 ABI, 3.5.7; AAPCS64, appendix)."""
        number = self.memory.number
        if not self.windows and self.word == 8:
            if self.process.machine.convention.link:
                top, offset = number(pointer + 8), signed(number(pointer + 24, 4))
                saved, pointer = range(top + offset, top, 8), number(pointer)
            else:
                area = number(pointer + 16)
                saved, pointer = range(area + number(pointer, 4), area + 48, 8), number(pointer + 8)
            yield from map(number, saved)
        yield from map(number, count(pointer, self.word))

    def decode(self, raw: bytes) -> str:
        if self.width == 4:
            return raw.decode("utf-32-le", "replace")
        return to_text(raw, self.wide)

    def encode(self, text: str) -> bytes:
        if self.width == 4:
            return text.encode("utf-32-le", "replace")
        return to_bytes(text, self.wide)

    def raw(self, address: int, limit: int = MAX_STRING) -> bytes:
        content = self.memory.string(address, self.width, limit)
        self.process.machine.steps += len(content) >> 5
        return self._observed(address, content)

    def text(self, address: int, limit: int = MAX_STRING) -> str:
        """A string of the call's own width. A null pointer, or a small number, gives none."""
        return self.decode(self.raw(address, limit)) if address >> 16 else ""

    def narrow(self, address: int) -> str:
        return to_text(self.memory.string(address)) if address >> 16 else ""

    def counted(self, address: int, length: int) -> str:
        """A string whose length is given, or is negative if it has a terminator."""
        if length < 0 or not address:
            return self.text(address)
        return self.decode(self.read(address, length * self.width))

    def read(self, address: int, size: int) -> bytes:
        self.process.machine.steps += size >> 10
        return self._observed(address, self.memory.read(address, size))

    def _observed(self, address: int, content: bytes) -> bytes:
        if observer := self.process.machine.observer:
            observer.given(address, content)
        return content

    def write(self, address: int, content: bytes) -> None:
        self.process.machine.steps += len(content) >> 10
        self.memory.write(address, content)

    def put_text(self, address: int, text: str, capacity: int = MAX_STRING) -> int:
        """Store as much as fits with a terminator, and give the length of the whole."""
        content = self.encode(text)
        if address and capacity > 0:
            self.write(address, content[: (capacity - 1) * self.width] + bytes(self.width))
        return len(content) // self.width

    def new_text(self, text: str) -> int:
        return self.process.store(self.encode(text) + bytes(self.width))

    def choose(self, outcomes: int = 2) -> int:
        """Which outcome the environment gives this call. Other scripts give the others."""
        return self.world.choose(self.site, outcomes)

    def fail(self, error: int, result: int = 0) -> int:
        self.process.values["last error"] = error
        self.memory.put(self.process.cell("errno"), error, 4)
        return result

    def use(self, kind: str, value: str, address: int = 0, **about: str) -> None:
        if len(value) > MAX_VALUE:
            cause = (
                f"{self.name} was given a value of over {MAX_VALUE:,} characters, which is left out"
            )
            self.process.run.causes[cause] = None
        elif value:
            use = Use(self.site, self.name, kind, value, tuple(about.items()))
            self.process.note(use, address)

    def use_text(self, kind: str, address: int, **about: str) -> str:
        text = self.text(address, MAX_VALUE + 1)
        self.use(kind, text, address, **about)
        return text

    def use_bytes(self, kind: str, content: bytes, address: int = 0, **about: str) -> None:
        if content.isascii() and content.decode().isprintable():
            self.use(kind, content.decode(), address, **about)
        else:
            self.use(kind, content.hex(), address, **about, encoding="hex")

    def made(self, how: str, source: bytes, result: bytes) -> None:
        """Record a step for the chain of evidence."""
        derivations = self.process.run.derivations
        if len(derivations) < _MAX_DERIVATIONS and len(source) + len(result) < 1 << 18:
            step = f"{how} by {self.name} at {self.site:#x}"
            derivations.append(Derivation(step, source, result))

    def check_progress(self) -> None:
        """End a thread that keeps making this call and does nothing new in between."""
        process, machine = self.process, self.process.machine
        progress = process.novelty + len(machine.visits)
        idle = process.idle.get(self.site)
        if idle is None or idle.progress != progress:
            process.idle[self.site] = Idle(progress, machine.steps)
            return
        idle.calls += 1
        endless = process.program.endless
        if idle.calls > _TURNS and (self.site in endless or machine.steps - idle.steps > _PATIENCE):
            endless.add(self.site)
            cause = f"a loop around {self.name} at {self.site:#x} did not end, and was left"
            process.run.causes[cause] = None
            raise Exit
