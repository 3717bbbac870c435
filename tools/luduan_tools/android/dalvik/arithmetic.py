"""Java's arithmetic on ints, longs, and the bits of floats and doubles, by opcode."""

import math
import operator
import struct
from collections.abc import Callable

Unary = Callable[[int], int]
Binary = Callable[[int, int], int]


def signed(value: int, bits: int) -> int:
    half = 1 << bits - 1
    return (value + half & 2 * half - 1) - half


def narrow(value: int, kind: str) -> int:
    """Cut a number down to the primitive type with this descriptor."""
    if kind == "C":
        return value & 0xFFFF
    return signed(value, {"B": 8, "S": 16, "J": 64, "D": 64}.get(kind, 32))


def real(bits: int, kind: str) -> float:
    integer, floating = ("<i", "<f") if kind == "F" else ("<q", "<d")
    return float(struct.unpack(floating, struct.pack(integer, narrow(bits, kind)))[0])


def bits_of(value: float, kind: str) -> int:
    integer, floating = ("<i", "<f") if kind == "F" else ("<q", "<d")
    try:
        return int(struct.unpack(integer, struct.pack(floating, value))[0])
    except OverflowError:
        return bits_of(math.copysign(math.inf, value), kind)


def convert(value: int, source: str, target: str) -> int:
    if source not in "FD":
        return bits_of(value, target) if target in "FD" else narrow(value, target)
    number = real(value, source)
    if target in "FD":
        return bits_of(number, target)
    limit = 1 << (63 if target == "J" else 31)
    return 0 if math.isnan(number) else narrow(int(max(-limit, min(limit - 1, number))), target)


def divide(a: int, b: int) -> int:
    """Towards zero. Raises ZeroDivisionError."""
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def _integer_operations(bits: int) -> list[Binary]:
    half, mask, turn = 1 << bits - 1, (1 << bits) - 1, bits - 1
    return [
        lambda a, b: (a + b + half & mask) - half,
        lambda a, b: (a - b + half & mask) - half,
        lambda a, b: (a * b + half & mask) - half,
        lambda a, b: (divide(a, b) + half & mask) - half,
        lambda a, b: a % b if a >= 0 < b else a - b * divide(a, b),
        operator.and_,
        operator.or_,
        operator.xor,
        lambda a, b: ((a << (b & turn)) + half & mask) - half,
        lambda a, b: a >> (b & turn),
        lambda a, b: (((a & mask) >> (b & turn)) + half & mask) - half,
    ]


def _real_quotient(a: float, b: float) -> float:
    return a / b if b else a * math.copysign(math.inf, b)


def _real_remainder(a: float, b: float) -> float:
    return math.fmod(a, b) if b and not math.isinf(a) else math.nan


def _real_operations(kind: str) -> list[Binary]:
    def on_bits(function: Callable[[float, float], float]) -> Binary:
        return lambda a, b: bits_of(function(real(a, kind), real(b, kind)), kind)

    functions = operator.add, operator.sub, operator.mul, _real_quotient, _real_remainder
    return list(map(on_bits, functions))


def _comparison(kind: str, unordered: int) -> Binary:
    def compare(a: int, b: int) -> int:
        x, y = real(a, kind), real(b, kind)
        return unordered if math.isnan(x) or math.isnan(y) else (x > y) - (x < y)

    return compare


def _conversion(pair: str) -> Unary:
    return lambda value: convert(value, pair[0], pair[1])


_INT = _integer_operations(32)
_ALL = _INT + _integer_operations(64) + _real_operations("F") + _real_operations("D")
_WITH_LITERAL: list[Binary] = [_INT[0], lambda a, b: _INT[1](b, a), *_INT[2:]]
_COMPARISONS: list[Binary] = [
    *(_comparison(kind, unordered) for kind in "FD" for unordered in (-1, 1)),
    lambda a, b: (a > b) - (a < b),
]
_UNARY: list[Unary] = [
    lambda a: signed(-a, 32),
    operator.invert,
    lambda a: signed(-a, 64),
    operator.invert,
    lambda a: signed(a ^ 1 << 31, 32),
    lambda a: signed(a ^ 1 << 63, 64),
    *map(_conversion, ("IJ", "IF", "ID", "JI", "JF", "JD", "FI", "FJ", "FD", "DI", "DJ", "DF")),
    lambda a: (a + 128 & 255) - 128,
    lambda a: a & 0xFFFF,
    lambda a: signed(a, 16),
]

ADD, SUBTRACT = _INT[:2]
UNARY = dict(enumerate(_UNARY, 0x7B))
BINARY = dict(enumerate(_COMPARISONS, 0x2D)) | dict(enumerate(_ALL, 0x90))
IN_PLACE = dict(enumerate(_ALL, 0xB0))
LITERAL = dict(enumerate(_WITH_LITERAL[:8], 0xD0)) | dict(enumerate(_WITH_LITERAL, 0xD8))
TESTS = (operator.eq, operator.ne, operator.lt, operator.ge, operator.gt, operator.le)
