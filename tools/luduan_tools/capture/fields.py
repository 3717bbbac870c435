"""The named values in queries, forms, cookies, JSON and multipart bodies."""

import json
import re
from base64 import b64decode, urlsafe_b64decode
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import unquote_to_bytes

from luduan_tools.capture.codings import Wire
from luduan_tools.capture.messages import HEAD_END, MAX_HEAD, Headers, parameter, read_headers
from luduan_tools.capture.record import About, typed

MAX_TEXT = 16 << 20  # of a body whose escapes are undone and whose fields are listed

_LAYERS = 3  # of escapes within escapes
_ESCAPES = re.compile(rb'(?>\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])++')
_ESCAPED = re.compile(rb"[%+\\]")
_PAIR = re.compile(rb"[^&]+")
_BASE64 = re.compile(rb"[A-Za-z0-9+/]{10,}={0,2}")
JSON_START = re.compile(rb"(?:\xef\xbb\xbf)?\s{0,64}[\[{]")
# Numbers stay as they were written, and repeated keys are all kept.
_JSON = json.JSONDecoder(
    object_pairs_hook=tuple, parse_int=str, parse_float=str, parse_constant=str, strict=False
)
JSON_IN_BASE64 = "eyJ"
_SPACE = re.compile(r"[\s\ufeff]*")


class Field(NamedTuple):
    source: str
    name: str
    value: str
    json_path: str = ""

    def about(self, direction: str) -> About:
        about: About = {"name": self.name, "source": self.source, "direction": direction}
        return about | {"json_path": self.json_path} if self.json_path else about


class Part(NamedTuple):
    name: str
    file_name: str | None
    headers: Headers
    start: int
    end: int
    whole: bool


def reveal(keep: Callable[[bytes], None], raw: bytes, plus: bool = True) -> None:
    """Make text searchable with its percent and JSON escapes undone."""
    spellings = [raw]
    if not _ESCAPED.search(raw):
        return
    if plus and b"+" in raw:
        spellings.append(raw.replace(b"+", b" "))
        keep(spellings[1])
    for _ in range(_LAYERS):
        plainer = [unquote_to_bytes(each) for each in spellings if b"%" in each]
        plainer += [_ESCAPES.sub(_unescape, each) for each in spellings if b"\\" in each]
        spellings = [each for each in dict.fromkeys(plainer) if each not in spellings]
        for each in spellings:
            keep(each)
        if not any(map(_ESCAPED.search, spellings)):
            return


def _unescape(escapes: re.Match[bytes]) -> bytes:
    plain: str = json.loads(b'"%b"' % escapes[0])
    return plain.encode("utf-8", "surrogatepass")


def unquote(raw: bytes) -> str:
    return typed(unquote_to_bytes(raw) if b"%" in raw else raw)


def pairs(raw: bytes, source: str) -> Iterator[Field]:
    for pair in _PAIR.finditer(raw):
        name, _, value = pair[0].partition(b"=")
        if b"+" in value and not _is_base64(value):
            value = value.replace(b"+", b" ")
        yield from nested(Field(source, unquote(name.replace(b"+", b" ")), unquote(value)))


def _is_base64(value: bytes) -> bool:
    """Programs often send it unescaped, and its `+` is then no space."""
    if len(value) % 4 or not _BASE64.fullmatch(value) or value in (value.lower(), value.upper()):
        return False
    unlike_words = len(value) >= 40 and value.count(b"+") * 12 < len(value) and b"/" in value
    return value.endswith(b"=") or unlike_words or b64decode(value).isascii()


def cookies(header: str, only_first: bool = False) -> Iterator[Field]:
    """After the first pair, a Set-Cookie header has only attributes."""
    for pair in header.split(";")[: 1 if only_first else None]:
        name, equals, value = pair.partition("=")
        if equals:
            plain = unquote(value.strip().strip('"').encode())
            yield from nested(Field("cookie", name.strip(), plain))


def nested(field: Field, depth: int = 0) -> Iterator[Field]:
    """A field, and those of the JSON that is its value, in base64 or not."""
    yield field
    if field.value.startswith(("{", "[", JSON_IN_BASE64)) and depth < _LAYERS:
        yield from json_fields(field.value, field.name, field.json_path or field.name, depth + 1)


def json_fields(content: str, name: str = "", path: str = "", depth: int = 0) -> Iterator[Field]:
    """The leaves of a JSON text, or of several on end. Text that is not JSON has none."""
    at = 0
    if content.startswith(JSON_IN_BASE64) and "." not in content:  # a dot marks a signed token
        with suppress(ValueError):
            content = typed(urlsafe_b64decode(content.strip().replace(" ", "+") + "=="))
    while (space := _SPACE.match(content, at)) and content.startswith(("{", "["), space.end()):
        try:
            tree, at = _JSON.raw_decode(content, space.end())
        except (ValueError, RecursionError):
            return
        yield from _leaves(tree, name, path, depth)


def _leaves(tree: Any, name: str, path: str, depth: int) -> Iterator[Field]:
    stack = [iter([(name, path, tree)])]
    while stack:
        for name, path, node in stack[-1]:
            if isinstance(node, tuple | list):
                stack.append(_children(node, name, path[-1024:]))
                break
            value = node if isinstance(node, str) else json.dumps(node)
            yield from nested(Field("json", name, value, path), depth)
        else:
            stack.pop()


def _children(node: tuple[Any, ...] | list[Any], name: str, path: str) -> Iterator[Any]:
    if isinstance(node, list):
        return ((name, f"{path}[{index}]", item) for index, item in enumerate(node))
    return ((key, f"{path}.{key}" if path else key, item) for key, item in node)


def parts(body: Wire, boundary: str) -> Iterator[Part]:
    """The parts of a multipart body (RFC 7578)."""
    mark = re.escape(b"--" + boundary.encode())
    delimiter = re.compile(rb"\n%b(?=--|[ \t]{0,64}\r?\n|\Z)" % mark)
    following = re.search(mark, body)
    while following and body[(at := following.end()) : at + 2] != b"--":
        following = delimiter.search(body, at)
        end = following.start() + 1 if following else len(body)
        if blank := HEAD_END.search(body, at, min(end, at + MAX_HEAD)):
            headers = read_headers(bytes(body[at : blank.start()]))
            disposition = headers.first.get("content-disposition")
            name, file_name = parameter(disposition, "name"), parameter(disposition, "filename")
            if following:
                end = max(blank.end(), end - 1 - (body[end - 2] == 0x0D))
            yield Part(name or "", file_name, headers, blank.end(), end, bool(following))
