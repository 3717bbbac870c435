"""java.lang.String, and the regular expressions that it uses."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from luduan_tools.android.dalvik import sinks
from luduan_tools.android.dalvik.arithmetic import signed
from luduan_tools.android.dalvik.control import Thrown
from luduan_tools.android.dalvik.display import to_text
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
# Java's dialect differs from Python's here, and a repeated group can take exponential time.
_UNSAFE_PATTERN = re.compile(r"\\[pPhHRQEGZzXk]|&&|\[[^\]\\]*\[|\)[*+{]|(?:[*+].*){5}")
_MAX_MATCHED = 20_000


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
        "length": len,
        "charAt": lambda s, at: ord(cut(s, at, at + 1)),
        "substring subSequence": cut,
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
_LOCALES = ("US", "ROOT", "ENGLISH", "UK", "CHINA", "CHINESE")
CONSTANTS.update({f"java.util.Locale.{n}": Const("Ljava/util/Locale;", ()) for n in _LOCALES})
pure("java.util.Locale", "getDefault")(tuple)


@model(_STRING, "<init>", pure=True)
def _construct(c: Call, _: Value, source: Value = None, *rest: Value) -> Value:
    if source is None or (type(source) is Text and not rest):
        return source or text("")
    content, options = c.plain(source), list(map(c.plain, rest, c.parameters[1:]))
    if len(options) > 1:
        content, options = cut(content, options[0], options[0] + options[1]), options[2:]
    if isinstance(content, list):
        content = to_units("".join(map(chr, content)))
    string = charsets.decode(content, *options) if isinstance(content, bytes) else content
    return built(c, string, source)


def built(c: Call, string: str, source: Value) -> Text:
    """A string made from an array, which no search of the file would show."""
    made = text(string, c.trace(source, step="made into a string"))
    if 3 < len(string) < 2_000 and string.isprintable() and c.m.stack[-1].method.owner.own:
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
    whole, sought = c.plain(string), _sought(c.plain(old, c.parameters[0]))
    filling = to_text(c.m, new, c.parameters[1])
    trace = c.trace(string, filling)
    if filling.known is not None or not sought:
        return text(_replace(whole, sought, c.plain(filling)), trace)
    first, *rest = whole.split(sought)
    hole = Unknown(cause_of([filling]))
    return Text((first, *(part for piece in rest[:50] for part in (hole, piece))), trace)


class Pattern(NamedTuple):
    compiled: re.Pattern[str]


def _compile(pattern: str | Pattern, subject: str = "") -> re.Pattern[str]:
    source = pattern if isinstance(pattern, str) else pattern.compiled.pattern
    repeats = sum(map(source.count, "*+{"))
    if (
        _UNSAFE_PATTERN.search(source[:500])
        or len(source) > 500
        or len(subject) ** repeats > _MAX_MATCHED**2
    ):
        raise NotKnown
    try:
        return re.compile(source, re.ASCII) if isinstance(pattern, str) else pattern.compiled
    except re.error:
        raise NotKnown from None


def _substitute(string: str, pattern: str, template: str, count: int = 0) -> str:
    def expand(match: re.Match[str]) -> str:
        return re.sub(r"\\(.)|\$(\d)", lambda one: one[1] or match[int(one[2])] or "", template)

    if len(string) * len(template) > MAX_LENGTH:
        raise NotKnown
    return _compile(pattern, string).sub(expand, string, count)


def split(string: str, pattern: str | Pattern, limit: int = 0) -> list[str]:
    pieces: list[str] = []
    at = 0
    for match in _compile(pattern, string).finditer(string):
        if len(pieces) + 1 == limit:
            break
        if match.end():
            pieces.append(string[at : match.start()])
            at = match.end()
    pieces.append(string[at:])
    while not limit and at and pieces and not pieces[-1]:
        pieces.pop()
    return pieces


table(
    _STRING,
    {
        "split": split,
        "matches": lambda s, pattern: bool(_compile(pattern, s).fullmatch(s)),
        "replaceAll": _substitute,
        "replaceFirst": lambda s, pattern, template: _substitute(s, pattern, template, 1),
    },
)
table(
    "java.util.regex.Pattern",
    {
        "compile": lambda pattern: Pattern(_compile(pattern)),
        "quote": lambda s: re.escape(s),
        "split": lambda pattern, s, limit=0: split(s, pattern, limit),
    },
)


class Search(NamedTuple):
    pattern: re.Pattern[str]
    subject: str
    match: re.Match[str] | None = None


@model("java.util.regex.Pattern", "matcher", pure=True)
def _matcher(c: Call, pattern: Value, subject: Value) -> Obj:
    string = c.plain(subject)
    return c.m.heap.new(
        c.result, Search(_compile(c.plain(pattern), string), string), c.trace(subject)
    )


@model("java.util.regex.Matcher", "find matches")
def _find(c: Call, matcher: Obj) -> int:
    pattern, subject, last = search = c.state(matcher, Search)
    start = last.end() + (not last[0]) if last else 0
    match = pattern.search(subject, start) if c.name == "find" else pattern.fullmatch(subject)
    c.m.heap.assign(matcher, search._replace(match=match if start <= len(subject) else None))
    return int(matcher.state.match is not None)


@model("java.util.regex.Matcher", "group", pure=True)
def _group(c: Call, matcher: Obj, number: int = 0) -> Value:
    return c.wrap(c.state(matcher, Search).match[number], c.result, matcher.trace)


def tokens(string: str, delimiters: str = " \t\n\r\f") -> Iterator[str]:
    return filter(None, re.split(f"[{re.escape(delimiters)}]", string))


@model("java.util.StringTokenizer", "<init>")
def _tokenizer(c: Call, this: Obj, *given: Value) -> None:
    c.m.heap.assign(this, [text(token, c.trace(*given)) for token in tokens(*map(c.plain, given))])


model("java.util.StringTokenizer", "nextToken nextElement")(
    lambda c, this: c.edit(this, list).pop(0)
)
model("java.util.StringTokenizer", "countTokens")(lambda c, this: len(c.state(this, list)))
model("java.util.StringTokenizer", "hasMoreTokens hasMoreElements")(
    lambda c, this: int(bool(c.state(this, list)))
)
