"""What the emulator needs to know of a basic block: how it ends, and what its branch compares."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from luduan_tools.emulation.cpu.conventions import Convention
from luduan_tools.emulation.cpu.memory import Memory

Instruction = tuple[int, int, str, str]  # address, size, mnemonic, operands
Register = Callable[[int], int]

WIDTHS = {"byte": 1, "word": 2, "dword": 4, "qword": 8, "xmmword": 16, "ymmword": 32}
_MEMORY = re.compile(r"(?:(\w+) ptr )?(?:[cdes]s:)?\[(.+)\]")
_TERM = re.compile(r"(- )?(\w+)(?:\*(\d))?")
_EQUALITY = frozenset({"je", "jne", "b.eq", "b.ne", "cbz", "cbnz"})
_KEEPS_FLAGS = ("mov", "lea", "nop", "push", "pop", "ld", "st", "adr", "set", "cset")
_SUBTRACTS = frozenset({"sub", "dec", "subs"})
# They read the machine, so unicorn's answers would differ from run to run or pass for known.
_READS_MACHINE = frozenset({"rdtsc", "rdtscp", "rdrand", "rdseed", "cpuid", "xgetbv"})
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


@dataclass(frozen=True, slots=True)
class Block:
    instructions: list[Instruction]
    branch: Branch | None

    @property
    def calls(self) -> bool:
        return self.last[2] in ("call", "bl", "blr", "notrack call", "bnd call")

    @property
    def returns(self) -> bool:
        return "ret" in self.last[2]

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
            or (name[0] == "v" and not name.startswith("ver"))
            or (name == "mrs" and "cnt" in operands)
        ]


def decode(convention: Convention, memory: Memory, address: int, size: int) -> Block:
    # A block that ends in an instruction which unicorn lacks covers only the start of it.
    extra = 15 if not convention.link and memory.is_mapped(address + size + 15) else 0
    code = memory.read(address, size + extra)
    end = address + max(size, 1)
    listing = [row for row in convention.decoder.disasm_lite(code, address) if row[0] < end]
    return Block(listing, _branch(listing) if listing else None)


def _branch(listing: list[Instruction]) -> Branch | None:
    address, size, name, operands = listing[-1]
    if name in ("cbz", "cbnz"):
        compared: tuple[str, str, int] | None = (operands.partition(",")[0], "0", address)
    elif name.startswith("b.") or (name[0] == "j" and name != "jmp"):
        compared = _compared(listing[:-1])
    else:
        return None
    if compared is None:
        return None
    target = int(operands.rpartition(" ")[2].lstrip("#"), 0)
    return Branch(address, target, address + size, *compared, name in _EQUALITY)


def _compared(listing: list[Instruction]) -> tuple[str, str, int] | None:
    overwritten = []
    for address, size, name, operands in reversed(listing):
        left, _, right = operands.partition(", ")
        if name.startswith(_KEEPS_FLAGS):
            if not name.startswith(("st", "push", "nop")):
                overwritten.append(_family(left))
            continue
        if any(_family(part) in overwritten for part in re.findall(r"\w+", operands)):
            return None
        if name == "cmp" and "," not in right:
            return left, right, address + size
        if name in _SUBTRACTS or (name == "test" and left == right):
            return left, "0", address + size
        return None
    return "", "", 0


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
    found = _MEMORY.fullmatch(text)
    if not found or found[1] not in WIDTHS:
        return None
    address = 0
    for minus, term, scale in _TERM.findall(found[2]):
        if term == "rip":
            value = end
        elif term[0].isdigit():
            value = int(term, 0)
        else:
            value = register(cpu.registers[term]) if term in cpu.registers else 0
        address += (-value if minus else value) * int(scale or 1)
    return address % (1 << 8 * cpu.word), WIDTHS[found[1]]
