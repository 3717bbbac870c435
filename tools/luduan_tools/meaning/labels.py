"""What a label, such as `c2_host` or "connecting to", says that a value is for."""

import json
import re
import tomllib
from collections.abc import Iterator
from importlib.resources import files

_DATA = tomllib.loads(files("luduan_tools.meaning").joinpath("labels.toml").read_text("utf-8"))

_WORD = re.compile(r"(?i:c2|c&c|rc4|ipv4|b64|base64)|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[\u3400-\u9fff]")
_LONGEST_LABEL = 200

Words = tuple[str, ...]


def _words(label: str) -> Words:
    """English words in lower case, and Chinese characters one by one."""
    return tuple(word.lower() for word in _WORD.findall(label))


def _phrases() -> dict[Words, list[str]]:
    kinds: dict[Words, list[str]] = {}
    for group in _DATA["group"]:
        for phrase in group["phrases"].split(","):
            kinds.setdefault(_words(phrase), []).extend(group["kinds"])
    return kinds


_PHRASES = _phrases()
_FILLER, _INFORMATIONAL, _LOCAL, _UNUSED, _ABOUT = (
    frozenset(map(_words, _DATA[name].split()))
    for name in ("filler", "informational", "local", "unused", "about")
)
_UNITS = {_words(word): unit for unit, words in _DATA["units"].items() for word in words.split()}
_REMARKS = frozenset(_DATA["remarks"].split())
_SHAPES = {kind: re.compile(shape) for kind, shape in _DATA["shapes"].items()}
_ANY_SHAPE = re.compile(r"\S(?:.*\S)?")
_PLACES = frozenset({"url", "host", "port", "email", "url_path", "version"})

_ENDPOINT = re.compile(r"([^\s:]+):(\d{1,5})")
_FIELDS = re.compile(r"[\r\n\0;|；]+|(?:, ?|，| +)(?=[A-Za-z_][\w.-]*=|[\u3400-\u9fff]+[=：])")
_PAIR = re.compile(r"([^=:：]{1,80})(?:=|：|:(?!//|\\))\s*(.+)")
_ELEMENT = re.compile(r"<([\w.-]{1,80})>([^<>]+)</\1>")


def kinds_for(label: str) -> list[str]:
    """The kinds that a value under this label could have, the likeliest first."""
    words = _words(label[-_LONGEST_LABEL:])
    while words[-1:] in _FILLER and words[-1:] not in _PHRASES:
        words = words[:-1]
    kinds = []
    for start in range(max(len(words) - 5, 0), len(words)):
        found = _PHRASES.get(words[start:], ())
        kinds += [kind for kind in found if not _rules_out(words[:start], kind)]
    return list(dict.fromkeys(kinds))


def kind_of(label: str, value: str) -> str | None:
    """The kind that `label` gives a value of this shape, if any."""
    if is_remark(value):
        return None
    fitting = (kind for kind in kinds_for(label) if _SHAPES.get(kind, _ANY_SHAPE).fullmatch(value))
    return next(fitting, None)


def is_remark(value: str) -> bool:
    return value.lower().strip("()<>[].!") in _REMARKS


def is_about(following: str) -> bool:
    """Whether the next word makes a report of the one before, as in "key 16 bytes"."""
    return _words(following[:20])[:1] in _ABOUT


def _runs(words: Words) -> set[Words]:
    return {words[i : i + size] for i in range(len(words)) for size in range(1, 6)}


def _rules_out(words: Words, kind: str) -> bool:
    runs = _runs(words)
    return bool(runs & _UNUSED or (kind in _PLACES and runs & (_INFORMATIONAL | _LOCAL)))


def withdraws(remark: str) -> bool:
    """Whether what follows a value says that it is not in use, as "(retired)" does."""
    words = _words(remark[:_LONGEST_LABEL])
    # The words before a later label, as in "old port", are about the next value.
    return bool(_runs(words[:6]) & _UNUSED) and not _runs(words[:6]) & _PHRASES.keys()


def unit_of(label: str, following: str) -> str | None:
    """The unit of an interval, if it is the next word or ends the label."""
    after, before = _words(following[:20]), _words(label[-20:])
    places = after[:1], after[:2], before[-2:], before[-1:]
    return next((_UNITS[words] for words in places if words in _UNITS), None)


def meanings(label: str, value: str) -> Iterator[tuple[str, str]]:
    """Each kind and value under one label: a server given as `host:port` has two."""
    endpoint = _ENDPOINT.fullmatch(value)
    if endpoint and kind_of(label, endpoint[1]) == "host" and kind_of("port", endpoint[2]):
        yield "host", endpoint[1]
        yield "port", endpoint[2]
    elif kind := kind_of(label, value):
        yield kind, value


def labelled(text: str) -> Iterator[tuple[str, str, str]]:
    """The kind, label and value of each pair in `text` whose label is of a known kind."""
    for label, value in pairs(text):
        for kind, part in meanings(label, value):
            yield kind, label, part


def pairs(text: str) -> Iterator[tuple[str, str]]:
    """Every label and value in JSON, XML, a query string, headers or `a=1;b=2`."""
    if text.lstrip().startswith(("{", "[")):
        try:
            yield from list(_leaves("", json.loads(text)))
        except (ValueError, RecursionError):
            pass  # a log line or an INI section can start the same way
        else:
            return
    if elements := _ELEMENT.findall(text):
        yield from ((label, value.strip()) for label, value in elements)
        return
    for field in _FIELDS.split(text):
        # An ampersand parts the fields of a form, but belongs to a URL that is a value.
        for piece in [field] if "://" in field else field.split("&"):
            if pair := _PAIR.fullmatch(piece.strip()):
                yield pair[1].strip(), pair[2].strip("\"' ")


def _leaves(label: str, node: object) -> Iterator[tuple[str, str]]:
    if isinstance(node, dict):
        for name, child in node.items():
            yield from _leaves(f"{label}.{name}" if label else name, child)
    elif isinstance(node, list):
        for child in node:
            yield from _leaves(label, child)
    elif isinstance(node, str | int) and not isinstance(node, bool):
        yield label, str(node)
