"""Regular expressions, where Java's dialect agrees with Python's, and `StringTokenizer`."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from luduan_tools.android.dalvik.models.registry import Call, NotKnown, model, table
from luduan_tools.android.dalvik.values import MAX_LENGTH, Obj, Value, text

_STRING = "java.lang.String"
# Java's dialect differs from Python's here, and a repeated group can take exponential time.
_UNSAFE_PATTERN = re.compile(r"\\[pPhHRQEGZzXk]|&&|\[[^\]\\]*\[|\)[*+{]|(?:[*+].*){5}")
_PLACE = re.compile(r"\\(.)|\$(\d)|\$\{(\w+)\}")  # in a replacement
_MAX_MATCHED = 20_000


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
        if not isinstance(pattern, str):
            return pattern.compiled
        return re.compile(re.sub(r"(?<!\\)\(\?<(?=[A-Za-z])", "(?P<", source), re.ASCII)
    except re.error:
        raise NotKnown from None


def _substitute(string: str, pattern: str | Pattern, template: str, count: int = 0) -> str:
    def expand(match: re.Match[str]) -> str:
        return _PLACE.sub(lambda one: one[1] or match[one[3] or int(one[2])] or "", template)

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
def _group(c: Call, matcher: Obj, which: Value = 0) -> Value:
    return c.wrap(c.state(matcher, Search).match[c.plain(which, "I")], c.result, matcher.trace)


@model("java.util.regex.Matcher", "replaceAll replaceFirst", pure=True)
def _replace(c: Call, matcher: Obj, template: Value) -> Value:
    pattern, subject, _ = c.state(matcher, Search)
    replaced = _substitute(subject, Pattern(pattern), c.plain(template), c.name == "replaceFirst")
    return text(replaced, matcher.trace)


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
