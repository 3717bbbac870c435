"""java.lang.String."""

from typing import Any

from luduan_tools.android.dalvik import sinks
from luduan_tools.android.dalvik.arithmetic import signed
from luduan_tools.android.dalvik.control import Thrown
from luduan_tools.android.dalvik.display import single, to_text
from luduan_tools.android.dalvik.models import charsets
from luduan_tools.android.dalvik.models.registry import (
    CONSTANTS,
    Call,
    NotKnown,
    identity,
    model,
    pure,
    table,
)
from luduan_tools.android.dalvik.values import (
    MAX_LENGTH,
    Const,
    Obj,
    Text,
    Unknown,
    Value,
    cause_of,
    text,
    to_units,
)
from luduan_tools.android.dex.encoding import paired

_STRING = "java.lang.String"
_SEQUENCE = "java.lang.CharSequence"
_BLANK = "".join(map(chr, range(33)))
_TYPED = "what the user types"


def cut(sequence: Any, start: int, end: int | None = None) -> Any:
    end = len(sequence) if end is None else end
    if not 0 <= start <= end <= len(sequence):
        strings = isinstance(sequence, str)
        raise Thrown(f"java.lang.{'String' if strings else 'Array'}IndexOutOfBoundsException")
    return sequence[start:end]


def hash_code(string: str) -> int:
    value = 0
    for char in string:
        value = 31 * value + ord(char) & 0xFFFFFFFF
    return signed(value, 32)


def _sought(what: str | int) -> str:
    return chr(what) if isinstance(what, int) else what


def _compare(a: str, b: str) -> int:
    return next((ord(x) - ord(y) for x, y in zip(a, b, strict=False) if x != y), len(a) - len(b))


def _replace(string: str, old: str | int, new: str | int) -> str:
    if string.count(_sought(old)) * len(_sought(new)) > MAX_LENGTH:
        raise NotKnown
    return string.replace(_sought(old), _sought(new))


def _repeat(string: str, count: int) -> str:
    if not 0 <= len(string) * count <= MAX_LENGTH:
        raise NotKnown
    return string * count


table(
    _SEQUENCE,
    {
        "charAt": lambda s, at: ord(cut(s, at, at + 1)),
        "indexOf": lambda s, what, start=0: s.find(_sought(what), max(start, 0)),
        "lastIndexOf": lambda s, what, start=MAX_LENGTH: (
            s.rfind(_sought(what), 0, start + len(_sought(what))) if start >= 0 else -1
        ),
        "codePointAt": lambda s, at: ord(paired(cut(s, at)[:2])[0]),
    },
)
table(
    _STRING,
    {
        "toCharArray": str,
        "hashCode": hash_code,
        "compareTo": _compare,
        "contains": lambda s, part: part in s,
        "endsWith": str.endswith,
        "toLowerCase": lambda s, *locale: s.lower(),
        "toUpperCase": lambda s, *locale: s.upper(),
        "isBlank": lambda s: not s.strip(),
        "repeat": _repeat,
    },
)
identity(_STRING, "toString intern")
_LOCALE = "Ljava/util/Locale;"
_LOCALES = ("US", "ROOT", "ENGLISH", "UK", "CHINA", "CHINESE")
CONSTANTS.update({f"java.util.Locale.{n}": Const(_LOCALE, n) for n in _LOCALES})
model("java.util.Locale", "getDefault", pure=True)(lambda c: Const(_LOCALE, Unknown("the device")))


@model(_SEQUENCE, "length", pure=True)
def _length(c: Call, this: Value) -> Value:
    if (string := single(to_text(c.m, this))).known is not None:
        return len(c.plain(string))
    c.m.doubt += 2
    return Unknown(cause_of([string]), least=len(string.prefix))


def shortened(string: Text, end: Value) -> Text:
    """What surely stays when a partly known text is cut, as to drop a last `&`."""
    kept = string.prefix[: max(0, end if type(end) is int else getattr(end, "least", 0))]
    return Text((kept, Unknown(cause_of([string, end]))), string.trace, string.fields)


@model(_SEQUENCE, "substring subSequence", pure=True)
def _substring(c: Call, this: Value, *span: Value) -> Value:
    if span[0] == 0 and span[1:] and (string := single(to_text(c.m, this))).known is None:
        c.m.risks += 1
        return shortened(string, span[1])
    return c.wrap(cut(c.plain(this), *span), c.result, c.trace(this))


@model(_STRING, "<init>", pure=True)
def _construct(c: Call, _: Value, source: Value = None, *rest: Value) -> Value:
    if source is None or (type(source) is Text and not rest):
        return Text(source.parts, source.trace, source.fields) if source else text("")
    content, options = c.plain(source), list(map(c.plain, rest, c.parameters[1:]))
    if c.parameters[:2] == ["[B", "I"] and c.parameters[2:] in ([], ["I", "I"]):
        high, *options = options  # the deprecated form gives each character's upper byte
        content = "".join(chr((high & 0xFF) << 8 | byte) for byte in content)
    if len(options) > 1:
        content, options = cut(content, options[0], options[0] + options[1]), options[2:]
    if isinstance(content, list):
        content = to_units("".join(map(chr, content)))
    string = charsets.decode(content, *options) if isinstance(content, bytes) else content
    return built(c, string, source)


def built(c: Call, string: str, source: Value) -> Text:
    """A string made from an array, which no search of the file would show."""
    made = text(string, trace := c.trace(source, step="made into a string"))
    if len(string) > 3 and c.m.stack and c.m.stack[-1].method.owner.own:
        c.m.decoders.made(string, trace)
        if len(string) < 2_000 and string.isprintable():
            c.see("lead:kind=decoded", made)
    return made


@model(_STRING, "valueOf copyValueOf", pure=True)
def _value_of(c: Call, value: Value, *span: int) -> Value:
    if c.parameters[0] != "[C":
        return to_text(c.m, value, c.parameters[0])
    chars = c.plain(value)
    return built(c, cut(chars, span[0], span[0] + span[1]) if span else chars, value)


@model(_STRING, "getBytes", pure=True)
def _get_bytes(c: Call, string: Value, *charset: Value) -> Value:
    sinks.sent(c.m, string, sinks.api_of(c.reference))
    if type(string) is not Text or string.known is None:
        return c.m.heap.new("[B", Unknown(cause_of([string])))
    return c.wrap(charsets.encode(string.known, *map(c.plain, charset)), "[B", string.trace)


@model(_SEQUENCE, "getChars")
def _get_chars(c: Call, string: Value, start: int, end: int, target: Obj, at: int) -> None:
    store(c, target, at, list(map(ord, cut(c.plain(string), start, end))), string)


def store(c: Call, array: Obj, at: int, elements: list[Value], source: Value) -> None:
    state = c.edit(array, list)
    cut(range(len(state)), at, at + len(elements))
    c.pay(len(elements))
    state[at : at + len(elements)] = elements
    array.trace = c.trace(array, source)


@model(_STRING, "equals equalsIgnoreCase contentEquals", pure=True)
def _equals(c: Call, a: Value, b: Value) -> Value:
    for one, other in ((a, b), (b, a)):
        if type(one) is Text and one.known and cause_of([other]) == _TYPED:
            c.see("lead:kind=password", one)
    if type(b) is int or (type(b) in (Obj, Const) and c.name == "equals"):
        return 0
    x, y = c.plain(a), c.plain(b)
    return int(x.lower() == y.lower() if c.name == "equalsIgnoreCase" else x == y)


@model("android.text.TextUtils", "isEmpty", pure=True)
@model(_STRING, "isEmpty", pure=True)
def _is_empty(c: Call, string: Value) -> int:
    return 0 if type(string) is Text and string.prefix else int(not c.plain(string))


pure("android.text.TextUtils", "equals")(lambda a, b: a == b)


@model(_STRING, "startsWith", pure=True)
def _starts_with(c: Call, string: Text, start: Value, at: int = 0) -> int:
    wanted = c.plain(start)
    known = string.prefix if len(string.prefix) >= at + len(wanted) else c.plain(string)
    return int(at >= 0 and known.startswith(wanted, at))


@model(_STRING, "trim strip", pure=True)
def _trim(c: Call, string: Text) -> Text:
    first, *rest = string.parts
    parts = [first.lstrip(_BLANK) if isinstance(first, str) else first, *rest]
    parts[-1] = parts[-1].rstrip(_BLANK) if isinstance(parts[-1], str) else parts[-1]
    return Text(tuple(parts), string.trace, string.fields)


@model(_STRING, "replace", pure=True)
def _replace_pieces(c: Call, string: Value, old: Value, new: Value) -> Value:
    """A template such as `/api?id={id}` keeps its known pieces when the new text is unknown."""
    sought = _sought(c.plain(old, c.parameters[0]))
    if string.known is None:  # only what comes before any possible match is sure to stay
        start = string.prefix.partition(sought[0])[0]
        return Text((start, Unknown(cause_of([string]))), string.trace, string.fields)
    whole = c.plain(string)
    filling = to_text(c.m, new, c.parameters[1])
    trace = c.trace(string, filling)
    if filling.known is not None or not sought:
        return text(_replace(whole, sought, c.plain(filling)), trace)
    first, *rest = whole.split(sought)
    hole = Unknown(cause_of([filling]))
    return Text((first, *(part for piece in rest[:50] for part in (hole, piece))), trace)
