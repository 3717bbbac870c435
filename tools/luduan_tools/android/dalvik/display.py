"""Turns a value into text: as Java would, or as a finding shows it."""

import math
import struct
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from typing import TYPE_CHECKING

from luduan_tools.android.chunks import ResourceId
from luduan_tools.android.dalvik.arithmetic import real
from luduan_tools.android.dalvik.values import (
    MAX_OPTIONS,
    STRING,
    UNDECIDED,
    Choice,
    Const,
    Obj,
    Text,
    Unknown,
    Value,
    blur,
    cause_of,
    concatenate,
    either,
    lift,
    not_null,
    options,
    text,
    to_units,
    trace_of,
)
from luduan_tools.android.damage import DAMAGE

if TYPE_CHECKING:
    from luduan_tools.android.dalvik.machine import Machine

BOXES = {
    f"Ljava/lang/{name};": kind
    for name, kind in zip(
        ("Integer", "Long", "Short", "Byte", "Character", "Boolean", "Float", "Double"),
        "IJSBCZFD",
        strict=True,
    )
}
BOX_OF = {kind: name for name, kind in BOXES.items()}
_BINARY_ROLES = ("key", "iv", "salt", "password")


def gap(*values: Value, otherwise: str = "a null value") -> Text:
    return Text((Unknown(cause_of(values, otherwise)),))


def primitive(value: int, kind: str) -> str:
    if kind == "C":
        return chr(value & 0xFFFF)
    if kind == "Z":
        return "true" if value else "false"
    return _decimal(real(value, kind), kind) if kind in "FD" else str(value)


def _decimal(number: float, kind: str) -> str:
    """As `Double.toString` and `Float.toString` write it."""
    if not math.isfinite(number):
        return "NaN" if math.isnan(number) else "Infinity" if number > 0 else "-Infinity"
    if kind == "F" and abs(number) < 3e38:
        shorter = (float(f"{number:.{digits}g}") for digits in range(1, 10))
        number = next(n for n in shorter if struct.pack("f", n) == struct.pack("f", number))
    if not number or 1e-3 <= abs(number) < 1e7:
        return repr(number)
    mantissa, exponent = f"{Decimal(repr(number)).normalize():e}".split("e")
    return f"{mantissa}{'' if '.' in mantissa else '.0'}E{int(exponent)}"


def to_text(m: "Machine", value: Value, kind: str = "L") -> Value:
    """`String.valueOf`. The word "null" is never trusted: other code may yet set the value."""
    if type(value) is Text:
        return value
    if type(value) is Choice:
        return lift(
            lambda one: to_text(m, one, kind),
            [value if kind in "IJSBCZFD" else not_null(value)],
            m.assumed,
        )
    if type(value) is int:
        return text(primitive(value, kind)) if kind in "IJSBCZFD" else gap()
    if type(value) is Const:
        if value.cls in BOXES:
            return to_text(m, value.data, BOXES[value.cls])
        if value.cls == "Ljava/net/InetAddress;" != kind:  # Java writes its name and its number
            return gap(value, otherwise="the network")
        if type(value.data) is Text:
            return value.data
        if value.cls == "Ljava/math/BigInteger;":
            return text(str(value.data), value.trace)
    if type(value) is Obj:
        return _object_text(m, value, kind)
    return gap(value, otherwise=UNDECIDED)


def _object_text(m: "Machine", obj: Obj, kind: str) -> Value:
    state = m.state_of(obj) if type(obj.state) is not dict else obj.state
    if type(state) in (Text, Choice):
        return state
    if obj.cls == "[C" == kind and type(state) is list and all(type(c) is int for c in state):
        return text("".join(chr(c & 0xFFFF) for c in state), obj.trace)
    if isinstance(state, dict | tuple) and len(m.stack) < 64:
        result = m.calls.virtual(obj, "toString", f"(){STRING}")
        return lift(lambda one: one if type(one) is Text else gap(one), [result], m.assumed)
    return gap(obj, otherwise=UNDECIDED)


def single(value: Value) -> Text:
    """One text for a value that may be several."""
    value = blur([value]) if type(value) is Choice else value
    return value if type(value) is Text else gap(value)


def resource_text(m: "Machine", number: Value) -> Value:
    with suppress(*DAMAGE):
        if m.apk and type(number) is int:
            found = m.apk.resources.alternatives(ResourceId(number))
            if strings := [text(to_units(one)) for one in found if isinstance(one, str)]:
                return by_configuration(strings)
    return gap(number, otherwise="a missing resource")


def by_configuration(values: list[Value]) -> Value:
    """One of a resource's values. Of very many, the default is kept as a lead."""
    if len(values) > MAX_OPTIONS:
        values = [values[0], Unknown("the device's language or configuration")]
    return either(*values)


def display(m: "Machine", value: Value, kind: str, role: str) -> Iterator[tuple[Text, str | None]]:
    """The texts that a value gives a sink, each with its encoding. Null gives none."""
    if value == 0 and kind[0] in "L[":
        return
    state = m.state_of(value) if type(value) is Obj and type(value.state) is not dict else None
    if kind == "I" and role == "message":
        value = resource_text(m, value)
    elif type(state) is list and value.cls == "[B":
        yield _bytes(state, value, role)
        return
    elif type(state) is list and role == "command":
        words = [single(to_text(m, word)) for word in state[:64]]
        value = words[0] if words else text("")
        for word in words[1:]:
            value = concatenate(concatenate(value, text(" "), None), word, value.trace)
    elif type(value) is Obj and type(value.state) is dict and m.is_own(value):
        value = gap(otherwise="an object of the app")
    for shown, _ in options(to_text(m, value, "[C" if state else kind), m.assumed):
        yield single(shown), None


def _bytes(state: list[Value], array: Obj, role: str) -> tuple[Text, str | None]:
    if not all(type(byte) is int for byte in state):
        return gap(*state, otherwise=cause_of([])), None
    raw = bytes(byte & 0xFF for byte in state)
    string = raw.decode("utf-8", "replace")
    if role in _BINARY_ROLES and not (string.isprintable() and "\ufffd" not in string):
        return text(raw.hex(), trace_of(array)), "hex"
    return text(to_units(string), trace_of(array)), None
