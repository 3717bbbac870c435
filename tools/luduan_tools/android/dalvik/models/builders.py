"""Joining text, which keeps the known pieces: builders, `concat`, `join` and `format`."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from luduan_tools.android.dalvik import sinks
from luduan_tools.android.dalvik.display import BOXES, gap, to_text
from luduan_tools.android.dalvik.models.containers import elements
from luduan_tools.android.dalvik.models.registry import Call, NotKnown, harmless, model
from luduan_tools.android.dalvik.models.strings import built, cut, shortened
from luduan_tools.android.dalvik.readings import open_field
from luduan_tools.android.dalvik.values import (
    Choice,
    Const,
    Obj,
    Text,
    Trace,
    Value,
    concatenate,
    lift,
    text,
    to_units,
)
from luduan_tools.android.dex.encoding import paired

if TYPE_CHECKING:
    from luduan_tools.android.dalvik.machine import Machine

_BUILDERS = "java.lang.StringBuilder java.lang.StringBuffer java.io.StringWriter"
_SPELLED = Trace("spelled out a character at a time")
_SPECIFIER = re.compile(r"%(?:(\d+)\$)?([-#+ 0,(<]*)(\d{0,4})(?:\.(\d{1,3}))?([a-zA-Z%])")
_WIDTHS = {"B": 8, "S": 16, "I": 32, "J": 64}


def append(m: "Machine", left: Value, right: Value) -> Value:
    """Both are texts, or choices of them."""
    if Choice in (type(left), type(right)):
        m.fuel -= 80
        return lift(lambda a, b: append(m, a, b), [left, right], m.assumed)
    left, right = (one if type(one) is Text else gap(one) for one in (left, right))
    both = left.trace and right.trace and right.trace is not left.trace
    trace = Trace("joined", (left.trace, right.trace)) if both else left.trace or right.trace
    joined = concatenate(left, right, trace)
    last = left.parts[-1]
    if isinstance(last, str) and last:
        m.fuel -= len(last) // 2_000
        if right.trace is not _SPELLED and (name := open_field(last)) and m.stack:
            joined.fields = (*joined.fields, (name, sinks.author_of(m, name)))
    return joined


def join(m: "Machine", pieces: Iterable[Value], separator: Value = None) -> Value:
    joined = text("")
    for number, piece in enumerate(pieces):
        m.fuel -= 10
        if number and separator:
            joined = append(m, joined, separator)
        joined = append(m, joined, to_text(m, piece))
    return joined


def _piece(c: Call, value: Value, kind: str, span: tuple[int, ...]) -> Value:
    if span:
        start, end = span
        return text(
            cut(c.plain(value), start, start + end if kind == "[C" else end), c.trace(value)
        )
    if kind == "C" and type(value) is int:
        return text(chr(value & 0xFFFF), _SPELLED)
    return to_text(c.m, value, kind)


class Joiner(NamedTuple):
    separator: Value
    start: Value = text("")
    end: Value = text("")
    pieces: tuple[Value, ...] = ()


model("java.util.StringJoiner", "<init>")(lambda c, this, *a: c.m.heap.assign(this, Joiner(*a)))


@model("java.util.StringJoiner", "add toString")
def _joiner(c: Call, this: Obj, *piece: Value) -> Value:
    separator, start, end, pieces = joiner = c.state(this, Joiner)
    c.pay(8 * len(pieces))
    if not piece:
        return join(c.m, [start, join(c.m, pieces, separator), end])
    c.m.heap.assign(this, joiner._replace(pieces=(*pieces, to_text(c.m, piece[0]))))
    return this


model("android.text.TextUtils", "concat", pure=True)(lambda c, a: join(c.m, c.state(a, list)))


@model("java.text.MessageFormat", "format", pure=True)
def _message_format(c: Call, pattern: Value, array: Obj) -> Value:
    """Only plain places for strings. Numbers follow the locale, and quotes escape."""
    pieces, given = re.split(r"\{(\d+)\}", c.plain(pattern)), c.state(array, list)
    if re.search("['{]", "".join(pieces[::2])) or any(type(one) is not Text for one in given):
        raise NotKnown
    filled = (given[int(p)] if at % 2 else text(p, pattern.trace) for at, p in enumerate(pieces))
    return join(c.m, filled)


@model(_BUILDERS, "<init>", splits=False)
def _construct(c: Call, this: Obj, start: Value = 0) -> None:
    c.m.heap.assign(this, join(c.m, [] if c.parameters[:1] in ([], ["I"]) else [start]))


@model(_BUILDERS, "append write", splits=False)
def _append(c: Call, this: Obj, value: Value, *span: int) -> Obj:
    kind = "C" if c.name == "write" and c.parameters == ["I"] else c.parameters[0]
    if c.name == "write" and span:
        kind = "[C"
    piece = _piece(c, value, kind, span)
    c.m.heap.assign(this, append(c.m, c.state(this, object), piece))
    return this


@model(_BUILDERS, "toString", pure=True, splits=False)
def _to_string(c: Call, this: Obj) -> Value:
    state = c.state(this, object)
    if type(state) is Text and state.trace is _SPELLED and state.known:
        return built(c, state.known, state)
    return to_text(c.m, state)


def _remove(string: str, start: int, end: int, new: str = "") -> str:
    return f"{cut(string, 0, start)}{new}{cut(string, min(end, len(string)))}"


@model(_BUILDERS, "reverse setLength setCharAt deleteCharAt delete replace insert appendCodePoint")
def _rewrite(c: Call, this: Obj, *given: Value) -> Obj:
    def rewritten(old: Value) -> Value:
        if c.name == "insert" and given[0] == 0:
            return append(c.m, _piece(c, given[1], c.parameters[1], given[2:]), old)
        if c.name == "setLength" and given[0] == 0 and this not in c.m.shared:
            return text("")
        if type(old) is Text and old.known is None and c.name in ("setLength", "deleteCharAt"):
            return shortened(old, given[0])
        return Text((_edited(c, c.plain(old), *given),), c.trace(old, *given), old.fields)

    c.m.heap.assign(this, lift(rewritten, [c.state(this, object)], c.m.assumed))
    return this


def _edited(c: Call, string: str, *given: Value) -> str:
    if c.name == "insert":
        return _remove(
            string, given[0], given[0], c.plain(_piece(c, given[1], c.parameters[1], given[2:]))
        )
    values = list(map(c.plain, given, c.parameters))
    match c.name:
        case "reverse":
            return to_units(paired(string)[::-1])
        case "setLength":
            c.pay(values[0])
            return str(cut(string.ljust(values[0], "\0"), 0, values[0]))
        case "setCharAt" | "deleteCharAt":
            return _remove(string, values[0], values[0] + 1, "".join(map(chr, values[1:])))
        case "appendCodePoint":
            return string + to_units(chr(values[0]))
    return _remove(string, *values)


harmless(_BUILDERS, "ensureCapacity trimToSize flush close")


@model("java.lang.String", "concat", pure=True, splits=False)
def _concat(c: Call, left: Value, right: Value) -> Value:
    return join(c.m, [left, right])


@model("java.lang.String android.text.TextUtils", "join", pure=True)
def _join(c: Call, separator: Value, pieces: Obj) -> Value:
    return join(c.m, elements(c, pieces), to_text(c.m, separator))


@model("java.lang.String", "format formatted", pure=True)
def _format(c: Call, *given: Value) -> Value:
    return formatted(c, given[-2], given[-1])


def formatted(c: Call, template: Text, array: Obj) -> Value:
    pattern, values = c.plain(template), list(c.state(array, list))
    pieces, at, position, value = [], 0, 0, None
    for match in _SPECIFIER.finditer(pattern):
        pieces.append(text(pattern[at : match.start()], template.trace))
        at = match.end()
        if match[5] in "%n":
            pieces.append(text("%" if match[5] == "%" else "\n"))
            continue
        if "<" not in match[2]:
            value = values[int(match[1]) - 1 if match[1] else position]
            position += not match[1]
        pieces.append(lift(lambda one, spec=match: _converted(c, spec, one), [value], c.m.assumed))
    return join(c.m, [*pieces, text(pattern[at:], template.trace)])


def _converted(c: Call, specifier: re.Match[str], value: Value) -> Value:
    _, flags, width, precision, conversion = specifier.groups()
    if conversion == "s" and not (width or precision):
        return to_text(c.m, value)
    try:
        string = _conversion(c, value, conversion.lower(), flags, int(width or 0), precision)
    except (NotKnown, TypeError, ValueError):
        return gap(value, otherwise=f"the format {specifier[0]}")
    string = string.ljust(int(width or 0)) if "-" in flags else string.rjust(int(width or 0))
    return text(string.upper() if conversion.isupper() else string, c.trace(value))


def _conversion(
    c: Call, value: Value, conversion: str, flags: str, width: int, precision: str | None
) -> str:
    if conversion == "s" or (
        conversion == "b" and getattr(value, "cls", "") == "Ljava/lang/Boolean;"
    ):
        return str(c.plain(to_text(c.m, value)))[: int(precision) if precision else None]
    if type(value) is not Const or set(flags) - set("-0<"):
        raise NotKnown
    number, bits = c.plain(value), _WIDTHS.get(BOXES.get(value.cls, ""))
    if conversion == "c":
        return to_units(chr(number))
    if conversion not in "dxo":
        raise NotKnown  # Java rounds fractions half up, and by the device's locale
    if bits and conversion != "d":
        number &= (1 << bits) - 1
    return format(number, f"0{width}{conversion}" if "0" in flags else conversion)


@model("java.io.PrintStream", "printf format", pure=True, telling=True)
def _print_formatted(c: Call, this: Value, *given: Value) -> Value:
    c.see("log", formatted(c, given[-2], given[-1]))
    return this
