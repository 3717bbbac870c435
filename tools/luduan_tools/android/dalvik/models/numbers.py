"""Boxes, parsing, `Math`, `BigInteger`, and `Random` with a known seed."""

import math
import operator
import re
from functools import partial
from typing import NamedTuple

from luduan_tools.android.dalvik.arithmetic import bits_of, convert, divide, signed
from luduan_tools.android.dalvik.control import Thrown
from luduan_tools.android.dalvik.display import BOXES, primitive, to_text
from luduan_tools.android.dalvik.models.registry import (
    CONSTANTS,
    Call,
    NotKnown,
    identity,
    model,
    pure,
    table,
)
from luduan_tools.android.dalvik.models.strings import store
from luduan_tools.android.dalvik.values import Const, Obj, Unknown, Value, text
from luduan_tools.android.dex.file import dotted

_DIGITS = "0123456789abcdefghijklmnopqrstuvwxyz"
_BITS = {"Byte": 8, "Short": 16, "Integer": 32, "Long": 64}
_EVERY_BOX = " ".join(map(dotted, BOXES))
_MAX_BIG_BITS = 8_192


def in_radix(number: int, radix: int = 10) -> str:
    digits, rest = "", abs(number)
    radix = radix if 2 <= radix <= 36 else 10
    while rest or not digits:
        rest, digit = divmod(rest, radix)
        digits = _DIGITS[digit] + digits
    return "-" * (number < 0) + digits


def _parse(bits: int, string: str, radix: int = 10) -> int:
    if not (string.isascii() and 2 <= radix <= 36) or len(string) > _MAX_BIG_BITS // 4:
        raise NotKnown
    if not re.fullmatch(f"(?i)[+-]?[{_DIGITS[:radix]}]+", string) or (
        signed(number := int(string, radix), bits) != number
    ):
        raise Thrown("java.lang.NumberFormatException")
    return number


def _decode(bits: int, string: str) -> int:
    sign, prefix, digits = re.findall(r"(?s)([+-]?)(0[xX]|#|0(?=.)|)(.*)", string)[0]
    return _parse(bits, sign + digits, {"": 10, "0": 8}.get(prefix, 16))


def _declare_integers(name: str, bits: int) -> None:
    owner, mask = f"java.lang.{name}", (1 << bits) - 1
    pure(owner, f"parse{name.removesuffix('eger')}", fallible=True)(partial(_parse, bits))
    pure(owner, "decode", fallible=True)(partial(_decode, bits))
    table(
        owner,
        {
            "toHexString": lambda n: f"{n & mask:x}",
            "toOctalString": lambda n: f"{n & mask:o}",
            "toBinaryString": lambda n: f"{n & mask:b}",
            "toUnsignedInt toUnsignedLong": lambda n: n & mask,
            "parseUnsignedInt parseUnsignedLong": partial(_parse, bits + 1),
            "bitCount": lambda n: (n & mask).bit_count(),
            "numberOfLeadingZeros": lambda n: bits - (n & mask).bit_length(),
            "numberOfTrailingZeros": lambda n: (n & -n).bit_length() - 1 if n else bits,
            "rotateLeft": lambda n, by: (n & mask) << by % bits | (n & mask) >> -by % bits,
            "rotateRight": lambda n, by: (n & mask) >> by % bits | (n & mask) << -by % bits,
            "reverse": lambda n: int(f"{n & mask:0{bits}b}"[::-1], 2),
            "reverseBytes": lambda n: int.from_bytes((n & mask).to_bytes(bits // 8), "little"),
            "compare compareTo": lambda a, b: (a > b) - (a < b) if bits > 16 else a - b,
            "min": min,
            "max": max,
        },
    )


for _name, _bits in _BITS.items():
    _declare_integers(_name, _bits)
for _box, _kind in BOXES.items():
    CONSTANTS[f"{dotted(_box)}.TYPE"] = Const("Ljava/lang/Class;", _kind)
CONSTANTS["java.lang.Boolean.TRUE"] = Const("Ljava/lang/Boolean;", 1)
CONSTANTS["java.lang.Boolean.FALSE"] = Const("Ljava/lang/Boolean;", 0)


@model(_EVERY_BOX, "valueOf <init>", pure=True, fallible=True)
def _box_value(c: Call, *given: Value) -> Value:
    value, *radix = given[not c.static :]
    owner = c.reference.owner
    if len(c.parameters[0]) == 1:
        return Const(owner, value)
    if BOXES[owner] == "Z":
        return Const(owner, int(c.plain(value).lower() == "true"))
    return Const(owner, _parse(_BITS[dotted(owner)[10:]], c.plain(value), *radix))


@model(
    f"{_EVERY_BOX} java.lang.Number",
    "intValue longValue shortValue byteValue charValue booleanValue floatValue doubleValue",
    pure=True,
)
def _unbox(c: Call, box: Const) -> Value:
    if type(box.data) is not int:
        return box.data
    return convert(box.data, BOXES.get(box.cls, "J"), c.result)


@model(_EVERY_BOX, "toString", pure=True)
def _box_text(c: Call, value: Value, *radix: int) -> Value:
    if radix:
        return text(in_radix(value, *radix))
    return to_text(c.m, value, c.parameters[0] if c.static else "L")


def _digit(char: int, radix: int = 36) -> int:
    return _DIGITS[:radix].find(_ascii(char).lower())


def _ascii(char: int) -> str:
    """Beyond ASCII, the answer depends on the version of Unicode."""
    if not 0 <= char < 128:
        raise NotKnown
    return chr(char)


table(
    "java.lang.Character",
    {
        "digit getNumericValue": _digit,
        "forDigit": lambda digit, radix: ord(_DIGITS[digit]) if 0 <= digit < radix else 0,
        "isDigit": lambda char: _ascii(char).isdigit(),
        "isLetter isAlphabetic": lambda char: _ascii(char).isalpha(),
        "isLetterOrDigit": lambda char: _ascii(char).isalnum(),
        "isUpperCase": lambda char: _ascii(char).isupper(),
        "isLowerCase": lambda char: _ascii(char).islower(),
        "isWhitespace": lambda char: _ascii(char).isspace(),
        "isSpaceChar": lambda char: _ascii(char) == " ",
        "toUpperCase": lambda char: ord(_ascii(char).upper()),
        "toLowerCase": lambda char: ord(_ascii(char).lower()),
        "toChars": lambda char: primitive(char, "C") if char < 0x10000 else _ascii(char),
    },
)
pure("java.lang.Boolean", "parseBoolean")(lambda string: string.lower() == "true")
pure("java.lang.Double java.lang.Float", "parseDouble parseFloat", fallible=True)(float)
identity("java.lang.Float", "floatToIntBits floatToRawIntBits intBitsToFloat")
identity("java.lang.Double", "doubleToLongBits doubleToRawLongBits longBitsToDouble")
table(
    "java.lang.Math java.lang.StrictMath",
    {
        "abs": abs,
        "min": min,
        "max": max,
        "floor": lambda x: float(math.floor(x)),
        "ceil": lambda x: float(math.ceil(x)),
        "round": lambda x: math.floor(x + 0.5),
        "sqrt": math.sqrt,
        "pow": math.pow,
        "floorMod": operator.mod,
        "floorDiv": operator.floordiv,
    },
)


def _big(number: int) -> int:
    if number.bit_length() > _MAX_BIG_BITS:
        raise NotKnown
    return number


def _new_big(first: str | bytes | int, second: bytes | int = 10) -> int:
    if isinstance(first, str) and isinstance(second, int):
        return _parse(_MAX_BIG_BITS, first, second)
    if isinstance(first, int) and isinstance(second, bytes):
        return _big(first * int.from_bytes(second))
    if isinstance(first, bytes):
        return _big(int.from_bytes(first, signed=True))
    raise NotKnown


table(
    "java.math.BigInteger",
    {
        "<init>": _new_big,
        "valueOf": int,
        "toString": in_radix,
        "toByteArray": lambda n: n.to_bytes(
            (n if n >= 0 else ~n).bit_length() // 8 + 1, signed=True
        ),
        "add": lambda a, b: _big(a + b),
        "subtract": lambda a, b: _big(a - b),
        "multiply": lambda a, b: _big(a * b),
        "divide": divide,
        "mod": operator.mod,
        "xor": operator.xor,
        "and": operator.and_,
        "or": operator.or_,
        "shiftRight": operator.rshift,
        "shiftLeft": lambda n, by: _big(n << min(by, _MAX_BIG_BITS + 1)),
        "modInverse": lambda n, modulus: pow(n, -1, modulus),
        "compareTo": lambda a, b: (a > b) - (a < b),
        "signum": lambda n: (n > 0) - (n < 0),
    },
)
for _name, _number in (("ZERO", 0), ("ONE", 1), ("TEN", 10)):
    CONSTANTS[f"java.math.BigInteger.{_name}"] = Const("Ljava/math/BigInteger;", _number)


@model("java.math.BigInteger", "modPow", pure=True)
def _power(c: Call, *given: Const) -> Value:
    base, exponent, modulus = map(c.plain, given)
    c.m.fuel -= exponent.bit_length() * (modulus.bit_length() // 256 + 1) ** 2
    return Const(c.result, pow(base, exponent, modulus), c.trace(*given))


class Seed(NamedTuple):
    """The state of the generator that the documentation of `java.util.Random` fixes."""

    state: int


@model("java.util.Random", "<init> setSeed")
def _seed(c: Call, this: Obj, seed: Value = None) -> None:
    known = type(seed) is int and this.cls == "Ljava/util/Random;"
    c.m.heap.assign(this, Seed(seed ^ 0x5DEECE66D) if known else Unknown("chance"))


def _next_bits(c: Call, this: Obj, count: int) -> int:
    state = c.state(this, Seed).state * 0x5DEECE66D + 11 & (1 << 48) - 1
    c.m.heap.assign(this, Seed(state))
    return signed(state >> 48 - count, 32)


@model("java.util.Random", "nextInt nextLong nextBoolean nextDouble")
def _next(c: Call, this: Obj, bound: int | None = None) -> int:
    draw = partial(_next_bits, c, this)
    if c.result == "J" and bound is None:
        return signed((draw(32) << 32) + draw(32), 64)
    if c.result == "D" and bound is None:
        return bits_of(((draw(26) << 27) + draw(27)) / (1 << 53), "D")
    if bound is None:
        return draw(32 if c.result == "I" else 1)
    if c.result != "I" or bound <= 0:
        raise NotKnown
    if not bound & bound - 1:
        return bound * draw(31) >> 31
    while (bits := draw(31)) - bits % bound + bound > 1 << 31:
        pass
    return bits % bound


@model("java.util.Random", "nextBytes")
def _next_bytes(c: Call, this: Obj, array: Obj) -> None:
    size = len(c.state(array, list))
    c.pay(16 * size)
    words = [_next_bits(c, this, 32) for _ in range(0, size, 4)]
    store(
        c,
        array,
        0,
        [signed(word >> shift, 8) for word in words for shift in (0, 8, 16, 24)][:size],
        this,
    )
