"""The `.eh_frame` tables of GCC and Clang (DWARF 5, 6.4; Linux Standard Base, 10.5 and 10.6)."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from luduan_tools.emulation.cpu.conventions import Registers
from luduan_tools.emulation.cpu.memory import Fault, Memory
from luduan_tools.emulation.unwinding.pdata import UNREADABLE, Unwound

if TYPE_CHECKING:
    from luduan_tools.emulation.program import Program

OMITTED, UNSIGNED, SIGNED = 0xFF, 0x01, 0x09  # encodings
SIZES = {0x02: 2, 0x03: 4, 0x04: 8, 0x0A: 2, 0x0B: 4, 0x0C: 8}
_RELATIVE, _INDIRECT = 0x10, 0x80
_MAX_ENTRIES, _MAX_RULES = 200_000, 4096  # in a table; bytes in one entry
_PUSHED = -1  # stands for the bytes of arguments that are on the stack during the call
# Registers by their DWARF numbers. Those that a callee need not keep have a dash.
_NUMBERS = {
    "x86": "- - - ebx esp ebp esi edi eip",
    "x86-64": "- - - rbx - - rbp rsp - - - - r12 r13 r14 r15 rip",
    "arm64": " ".join(
        [*(f"x{n}" for n in range(31)), "sp", *"-" * 40, *(f"q{n}" for n in range(8, 16))]
    ),
}


@dataclass
class Reader:
    memory: Memory
    at: int

    def take(self, size: int, signed: bool = False) -> int:
        self.at += size
        return int.from_bytes(self.memory.read(self.at - size, size), "little", signed=signed)

    def number(self, encoding: int = UNSIGNED) -> int:
        start, form = self.at, encoding & 15
        if form in (UNSIGNED, SIGNED):
            value = shift = 0
            while shift < 70:
                byte = self.take(1)
                value, shift = value | (byte & 0x7F) << shift, shift + 7
                if byte < 0x80:
                    break
            value -= (form == SIGNED and value >> shift - 1) << shift
        else:
            value = self.take(SIZES.get(form, self.memory.word), form > SIGNED)
        if value and encoding & _RELATIVE:
            value += start
        return self.memory.number(value) if value and encoding & _INDIRECT else value


@dataclass
class _Row:
    """How to find the caller's stack pointer, and the offset from it of each saved register."""

    register: int = 0
    offset: int = 0
    saved: dict[int, int] = field(default_factory=dict)


class _Common:
    """A common information entry."""

    def __init__(self, memory: Memory, address: int) -> None:
        letters = memory.string(address + 9, 1, 8)
        reader = Reader(memory, address + 10 + len(letters))
        self.code, self.data, self.back = reader.number(), reader.number(SIGNED), reader.number()
        self.encodings = {"R": 0, "L": OMITTED}
        self.augmented = letters.startswith(b"z")
        end = (reader.number() if self.augmented else 0) + reader.at
        for letter in letters.decode("latin-1"):
            if letter in "RLP":
                self.encodings[letter] = reader.take(1)
            if letter == "P":
                reader.number(self.encodings[letter] & 15)
        self.rules = range(end, address + 4 + memory.number(address, 4))


def entries(program: "Program") -> list[tuple[int, int, int]]:
    """The start and end of each function, and the address of its entry, in order."""
    memory, found = program.memory, []
    tables = [s.address for s in program.image.sections if s.name in (".eh_frame", ".eh_fram")]
    at = tables[0] + program.bias if tables else 0
    for _ in range(_MAX_ENTRIES if tables else 0):
        if not memory.is_mapped(at + 16) or not (length := memory.number(at, 4)):
            break
        if memory.number(at + 4, 4):  # as compilers write them: 4 bytes, relative to their place
            start = Reader(memory, at + 8).number(_RELATIVE | 0x0B)
            found.append((start, start + memory.number(at + 12, 4), at))
        at += 4 + length
    program.machine.steps += 3 * len(found)
    return sorted(found)


def step(program: "Program", registers: Registers, entry: int, start: int) -> Unwound:
    """The caller's registers. `data` is the address of the function's table of landing pads."""
    memory, cpu = program.memory, program.machine.convention
    common = _Common(memory, entry + 4 - memory.number(entry + 4, 4))
    reader = Reader(memory, entry + 16)
    end = (reader.number() if common.augmented else 0) + reader.at
    pads = reader.number(common.encodings["L"]) if common.encodings["L"] != OMITTED else 0
    first = _row(program, common, common.rules, _Row(), 1 << 64)
    rules = range(end, entry + 4 + memory.number(entry, 4))
    row = _row(program, common, rules, first, registers[cpu.pc] - start)
    names = enumerate(_NUMBERS[cpu.architecture].split())
    numbered = {number: cpu.registers[name] for number, name in names if name != "-"}
    frame = registers[cpu.sp] + row.saved.get(_PUSHED, 0)
    if row.register not in numbered or common.back not in numbered:
        return Unwound({cpu.pc: 0}, frame, entry, data=pads)  # its caller cannot be found
    sp = registers[numbered[row.register]] + row.offset
    caller = registers | {
        numbered[n]: memory.number(sp + offset) for n, offset in row.saved.items() if n in numbered
    }
    caller |= {cpu.sp: sp, cpu.pc: caller[numbered[common.back]] % (1 << 48)}
    return Unwound(caller, frame, entry, data=pads)


def _row(program: "Program", common: _Common, rules: range, first: _Row, upto: int) -> _Row:
    reader, place = Reader(program.memory, rules.start), 0
    row, remembered = _Row(first.register, first.offset, dict(first.saved)), []
    if len(rules) > _MAX_RULES:
        raise Fault(UNREADABLE)
    program.machine.steps += 2 * len(rules)
    while reader.at < rules.stop and place < upto:
        high, low = divmod(reader.take(1), 64)
        match high, low:
            case (1, _) | (0, 2 | 3 | 4):
                place += common.code * (low if high else reader.take(1 << low - 2))
            case (2, _) | (0, 0x05 | 0x11):
                register = low if high else reader.number()
                form = SIGNED if (high, low) == (0, 0x11) else UNSIGNED
                row.saved[register] = reader.number(form) * common.data
            case (3, _) | (0, 0x06 | 0x07 | 0x08):
                row.saved.pop(register := low if high else reader.number(), None)
                row.saved |= {n: at for n, at in first.saved.items() if n == register}
            case 0, 0x0A:
                remembered.append(_Row(row.register, row.offset, dict(row.saved)))
            case 0, 0x0B if remembered:
                row = remembered.pop()
            case 0, 0x0C:
                row.register, row.offset = reader.number(), reader.number()
            case 0, 0x0D:
                row.register = reader.number()
            case 0, 0x0E:
                row.offset = reader.number()
            case 0, 0x2E:
                row.saved[_PUSHED] = reader.number()
            case 0, 0x0F | 0x10:  # an expression, as a function that aligns its stack has
                *_, size = (reader.number() for _ in range(low - 0x0E))
                reader.at += size
                row.register = -1
            case 0, 0x00 | 0x2D:
                pass
            case _:
                raise Fault(UNREADABLE)
    return row
