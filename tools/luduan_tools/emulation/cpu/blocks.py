"""What the emulator needs to know of a basic block: how it ends, and what its branch compares."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from luduan_tools.emulation.cpu.conventions import Convention
from luduan_tools.emulation.cpu.memory import Memory

Instruction = tuple[int, int, str, str]  # address, size, mnemonic, operands
Register = Callable[[int], int]

WIDTHS = {"byte": 1, "word": 2, "dword": 4, "qword": 8, "xmmword": 16, "ymmword": 32}
_MEMORY = re.compile(r"(?:(\w+) ptr )?(?:[cdes]s:)?\[(.+)\]")
_TERM = re.compile(r"(- )?(\w+)(?:\*(\d))?")
_EQUALITY = re.compile(r"^(?:(?:j|cmov|set)n?e|b\.eq|b\.ne|cbn?z)$")
_KEEPS_FLAGS = ("mov", "lea", "nop", "push", "pop", "ld", "st", "adr", "set", "cmov", "cs")
_SELECTS = ("cmov", "set", "sbb", "adc", "csel", "cset", "csin", "cinc", "csneg", "ccmp")
_SUBTRACTS = frozenset({"sub", "dec", "subs"})
# They read the machine, so unicorn's answers would differ from run to run or pass for known.
_READS_MACHINE = frozenset({"rdtsc", "rdtscp", "rdrand", "rdseed", "cpuid", "xgetbv"})
MISCOMPUTED = frozenset({"bzhi", "bextr", "pdep"})  # by unicorn 2.1, for some operands
_TRAPS = frozenset({"syscall", "sysenter", "hlt"})


class Branch(NamedTuple):
    """A conditional branch whose operands can still be read just after it."""

    address: int
    target: int
    following: int
    left: str  # empty if the comparison is in an earlier block
    right: str
    compared_at: int  # where the comparison ends
    equality: bool

    @property
    def selects(self) -> bool:
        """Whether it is a conditional move or the like, whose two sides are not places."""
        return self.target < 0


@dataclass(frozen=True, slots=True)
class Block:
    instructions: list[Instruction]
    branch: Branch | None
    selects: tuple[tuple[int, Branch], ...] = ()  # each after so many instructions from the last

    @property
    def calls(self) -> bool:
        return self.last[2] in ("call", "bl", "blr", "notrack call", "bnd call")

    @property
    def slow(self) -> bool:
        """Whether unicorn works out any of it by a call: real numbers, saved state or strings."""
        return any(row[2].startswith(("f", "xsave", "xrstor", "rep ")) for row in self.instructions)

    @property
    def dispatches(self) -> bool:
        """Whether it ends in a jump through a table."""
        return self.last[2].endswith(("jmp", "br")) and not self.last[3].startswith("0x")

    @property
    def spins(self) -> bool:
        """Whether it does nothing but jump to itself."""
        *body, (_, _, name, target) = self.instructions or [self.last]
        idle = all(row[2] in ("nop", "pause") for row in body)
        return idle and name in ("jmp", "b") and target.lstrip("#") == hex(self.instructions[0][0])

    @property
    def last(self) -> Instruction:
        return self.instructions[-1] if self.instructions else (0, 0, "", "")

    @property
    def special(self) -> list[Instruction]:
        """The instructions that are not left to unicorn."""
        return [
            (address, size, name, operands)
            for address, size, name, operands in self.instructions
            if name in _READS_MACHINE
            or name in _TRAPS
            or name in MISCOMPUTED
            or (name[0] == "v" and not name.startswith("ver"))
            or (name == "mrs" and "cnt" in operands)
        ]


def decode(convention: Convention, memory: Memory, address: int, size: int) -> Block:
    # A block that ends in an instruction which unicorn lacks covers only the start of it.
    extra = 15 if not convention.link and memory.is_mapped(address + size + 15) else 0
    code = memory.read(address, size + extra)
    end = address + max(size, 1)
    listing = [row for row in convention.decoder.disasm_lite(code, address) if row[0] < end]
    branch = _branch(listing) if listing else None
    return Block(listing, branch, tuple(_selects(listing, bool(branch))))


def _selects(listing: list[Instruction], ends_in_branch: bool) -> Iterator[tuple[int, Branch]]:
    """Comparisons whose flags go to something other than a branch that can be probed."""
    done = 0
    for index, (*_, name, operands) in enumerate(listing[: len(listing) - ends_in_branch]):
        if name.startswith(_SELECTS) or _is_conditional(name):
            at = _flag_setter(listing[:index])
            if at >= done and (compared := _compared(listing[at])):
                end = sum(listing[at][:2])
                equality = bool(_EQUALITY.search(name) or operands.endswith(("eq", "ne")))
                yield at + 1 - done, Branch(end, -1, -2, *compared, end, equality)
                done = at + 1


def _is_conditional(name: str) -> bool:
    return name.startswith("b.") or (name[0] == "j" and name != "jmp")


def _branch(listing: list[Instruction]) -> Branch | None:
    address, size, name, operands = listing[-1]
    if name in ("cbz", "cbnz"):
        compared: tuple[str, str] | None = (operands.partition(",")[0], "0")
        end = address
    elif not _is_conditional(name):
        return None
    elif (at := _flag_setter(listing[:-1])) < 0:
        compared, end = ("", ""), 0
    else:
        compared, end = _compared(listing[at]), sum(listing[at][:2])
        later = (
            row for row in listing[at + 1 : -1] if not row[2].startswith(("st", "push", "nop"))
        )
        overwritten = {_family(row[3].partition(",")[0]) for row in later}
        if overwritten.intersection(map(_family, re.findall(r"\w+", listing[at][3]))):
            return None
    if compared is None:
        return None
    target = int(operands.rpartition(" ")[2].lstrip("#"), 0)
    return Branch(address, target, address + size, *compared, end, bool(_EQUALITY.search(name)))


def _flag_setter(listing: list[Instruction]) -> int:
    """The index of the last instruction that may change the flags, or -1."""
    indexes = reversed(range(len(listing)))
    return next((n for n in indexes if not listing[n][2].startswith(_KEEPS_FLAGS)), -1)


def _compared(instruction: Instruction) -> tuple[str, str] | None:
    name, operands = instruction[2:]
    left, _, right = operands.partition(", ")
    if name == "cmp" and "," not in right:
        return left, right
    return (left, "0") if name in _SUBTRACTS or (name == "test" and left == right) else None


@lru_cache(maxsize=1024)
def _family(register: str) -> str:
    """One name for all the sizes of a register."""
    if register[1:2].isdigit():
        return register[1:].rstrip("dwb")
    name = register[1:] if len(register) == 3 and register[0] in "er" else register
    return name.rstrip("xlh")


def operand(text: str, end: int, cpu: Convention, memory: Memory, register: Register) -> int | None:
    """The value of an operand, of an instruction that ends at `end`."""
    if number := cpu.registers.get(text):
        return register(number)
    if place := location(text, end, cpu, register):
        return memory.number(*place) if memory.is_mapped(place[0] + place[1]) else None
    try:
        return int(text.lstrip("#"), 0)
    except ValueError:
        return None


def location(text: str, end: int, cpu: Convention, register: Register) -> tuple[int, int] | None:
    """The address and size of an x86 memory operand."""
    if not (parsed := _memory_operand(text)):
        return None
    terms, address, size = parsed
    for term, scale in terms:
        known = term in cpu.registers
        address += scale * (end if term == "rip" else register(cpu.registers[term]) if known else 0)
    return address % (1 << 8 * cpu.word), size


@lru_cache(maxsize=4096)
def _memory_operand(text: str) -> tuple[tuple[tuple[str, int], ...], int, int] | None:
    """Its registers with their scales, its displacement and its size."""
    found = _MEMORY.fullmatch(text)
    if not found or found[1] not in WIDTHS:
        return None
    terms = [
        (term, int(scale or 1) * (-1 if minus else 1))
        for minus, term, scale in _TERM.findall(found[2])
    ]
    displacement = sum(int(term, 0) * scale for term, scale in terms if term[0].isdigit())
    return tuple(t for t in terms if not t[0][0].isdigit()), displacement, WIDTHS[found[1]]
