"""The variable-length encodings of a DEX file.

Reference: "Dalvik executable format", source.android.com/docs/core/runtime/dex-format.
"""

from enum import IntEnum
from typing import Any, NamedTuple

from luduan_tools.android.damage import Damaged

_MAX_NESTING = 32


class Tag(IntEnum):
    CHAR = 0x03
    FLOAT = 0x10
    DOUBLE = 0x11
    STRING = 0x17
    TYPE = 0x18
    ARRAY = 0x1C
    ANNOTATION = 0x1D
    NULL = 0x1E
    BOOLEAN = 0x1F


class Encoded(NamedTuple):
    """A number, the bits of a float, an index, a list of values, or (type, {name: value})."""

    tag: int
    value: Any


def ulebs(data: bytes, start: int, count: int) -> tuple[list[int], int]:
    """Read `count` unsigned LEB128 numbers, and say where they end."""
    numbers: list[int] = []
    if not count:
        return numbers, start
    value = shift = 0
    for end, byte in enumerate(memoryview(data)[start : start + 5 * count], start + 1):
        if byte > 0x7F and shift < 28:
            value |= (byte & 0x7F) << shift
            shift += 7
            continue
        numbers.append((value | byte << shift) & 0xFFFFFFFF if shift else byte)
        value = shift = 0
        if len(numbers) == count:
            return numbers, end
    raise Damaged("a table runs past the end of the file")


def sleb(data: bytes, start: int) -> tuple[int, int]:
    (value,), end = ulebs(data, start, 1)
    bits = min(7 * (end - start), 32)
    return value - (value >> bits - 1 << bits), end


def mutf8(raw: bytes) -> str:
    """Decode Java's UTF-8, in which NUL takes two bytes and an emoji is a surrogate pair."""
    if raw.isascii():
        return raw.decode("ascii")
    try:
        return paired(raw.replace(b"\xc0\x80", b"\0").decode("utf-8", "surrogatepass"))
    except UnicodeDecodeError:
        raise Damaged("a string is not MUTF-8") from None


def paired(text: str) -> str:
    """Join surrogate pairs into characters, and keep lone surrogates."""
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "surrogatepass")


def encoded_array(data: bytes, start: int, depth: int = 0) -> tuple[list[Encoded], int]:
    (count,), start = ulebs(data, start, 1)
    values = []
    for _ in range(count):
        value, start = _encoded_value(data, start, depth)
        values.append(value)
    return values, start


def encoded_annotation(data: bytes, start: int, depth: int = 0) -> tuple[Encoded, int]:
    (kind, count), start = ulebs(data, start, 2)
    elements = {}
    for _ in range(count):
        (name,), start = ulebs(data, start, 1)
        elements[name], start = _encoded_value(data, start, depth)
    return Encoded(Tag.ANNOTATION, (kind, elements)), start


def _encoded_value(data: bytes, start: int, depth: int) -> tuple[Encoded, int]:
    if depth > _MAX_NESTING:
        raise Damaged("a constant is nested too deeply")
    argument, tag = divmod(data[start], 32)
    start += 1
    if tag == Tag.ARRAY:
        values, end = encoded_array(data, start, depth + 1)
        return Encoded(tag, values), end
    if tag == Tag.ANNOTATION:
        return encoded_annotation(data, start, depth + 1)
    if tag in (Tag.NULL, Tag.BOOLEAN):
        return Encoded(tag, argument), start
    end = start + argument + 1
    raw = data[start:end]
    if tag in (Tag.FLOAT, Tag.DOUBLE):  # these drop their low bytes, not their high ones
        raw = raw.rjust(4 if tag == Tag.FLOAT else 8, b"\0")
    return Encoded(
        tag, int.from_bytes(raw, "little", signed=tag <= Tag.DOUBLE and tag != Tag.CHAR)
    ), end
