"""Splits a method's code units into instructions and their operands."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from luduan_tools.android.dalvik.arithmetic import signed
from luduan_tools.android.damage import Damaged
from luduan_tools.android.dex import opcodes

Units = Sequence[int]


class Instruction(NamedTuple):
    """The operands are in the order of the mnemonic: registers, then a literal, target or index.

    An instruction that takes a list of registers has its index first.
    """

    at: int
    opcode: int
    operands: tuple[int, ...]
    next: int


def _int(u: Units, at: int) -> int:
    return signed(u[at] | u[at + 1] << 16, 32)


def _listed(u: Units, at: int, high: int) -> tuple[int, ...]:
    packed = u[at + 2] | (high & 15) << 16
    return u[at + 1], *(packed >> 4 * place & 15 for place in range(min(high >> 4, 5)))


def _ranged(u: Units, at: int, high: int) -> tuple[int, ...]:
    return u[at + 1], *range(u[at + 2], u[at + 2] + high)


_OPERANDS: dict[str, Callable[[Units, int, int], tuple[int, ...]]] = {
    "10x": lambda u, at, high: (),
    "12x": lambda u, at, high: (high & 15, high >> 4),
    "11n": lambda u, at, high: (high & 15, signed(high >> 4, 4)),
    "11x": lambda u, at, high: (high,),
    "10t": lambda u, at, high: (at + signed(high, 8),),
    "20t": lambda u, at, high: (at + signed(u[at + 1], 16),),
    "22x": lambda u, at, high: (high, u[at + 1]),
    "21t": lambda u, at, high: (high, at + signed(u[at + 1], 16)),
    "21s": lambda u, at, high: (high, signed(u[at + 1], 16)),
    "21h": lambda u, at, high: (high, signed(u[at + 1], 16) << (16 if u[at] & 255 == 0x15 else 48)),
    "21c": lambda u, at, high: (high, u[at + 1]),
    "23x": lambda u, at, high: (high, u[at + 1] & 255, u[at + 1] >> 8),
    "22b": lambda u, at, high: (high, u[at + 1] & 255, signed(u[at + 1] >> 8, 8)),
    "22t": lambda u, at, high: (high & 15, high >> 4, at + signed(u[at + 1], 16)),
    "22s": lambda u, at, high: (high & 15, high >> 4, signed(u[at + 1], 16)),
    "22c": lambda u, at, high: (high & 15, high >> 4, u[at + 1]),
    "30t": lambda u, at, high: (at + _int(u, at + 1),),
    "32x": lambda u, at, high: (u[at + 1], u[at + 2]),
    "31i": lambda u, at, high: (high, _int(u, at + 1)),
    "31t": lambda u, at, high: (high, at + _int(u, at + 1)),
    "31c": lambda u, at, high: (high, u[at + 1] | u[at + 2] << 16),
    "35c": _listed,
    "3rc": _ranged,
    "45cc": _listed,
    "4rcc": _ranged,
    "51l": lambda u, at, high: (high, _int(u, at + 3) << 32 | _int(u, at + 1) & 0xFFFFFFFF),
}


def instruction_at(units: Units, at: int) -> Instruction:
    high, opcode = divmod(units[at], 256)
    if at < 0 or opcode not in opcodes.FORMAT or (high and not opcode):
        raise Damaged("it holds an invalid instruction")
    operands = _OPERANDS[opcodes.FORMAT[opcode]](units, at, high)
    return Instruction(at, opcode, operands, at + opcodes.WIDTH[opcode])


def switch_table(units: Units, switch: Instruction) -> dict[int, int]:
    at = switch.operands[1]
    count = units[at + 1]
    if units[at] == opcodes.PACKED_SWITCH_DATA:
        keys, targets = [_int(units, at + 2) + row for row in range(count)], at + 4
    elif units[at] == opcodes.SPARSE_SWITCH_DATA:
        keys, targets = [_int(units, at + 2 + 2 * row) for row in range(count)], at + 2 + 2 * count
    else:
        raise Damaged("a switch has no table")
    return {key: switch.at + _int(units, targets + 2 * row) for row, key in enumerate(keys)}


def array_data(units: memoryview, at: int, element: str) -> list[int]:
    width, count = units[at + 1], _int(units, at + 2)
    raw = units[at + 4 :].cast("B")[: width * count]
    if units[at] != opcodes.ARRAY_DATA or width not in (1, 2, 4, 8) or len(raw) != width * count:
        raise Damaged("an array's data is damaged")
    if width < 4:
        return (raw.cast("b") if width == 1 else raw.cast("H" if element == "C" else "h")).tolist()
    return (raw.cast("i") if width == 4 else raw.cast("q")).tolist()
