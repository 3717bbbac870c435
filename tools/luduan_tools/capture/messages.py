"""Cuts a stream into HTTP/1 messages (RFC 9112).

It is more lenient than a server's parser, since hand-made clients break the rules and are the
interesting ones.
"""

import re
from collections import deque
from dataclasses import dataclass
from email.message import Message as MimeHeaders
from functools import lru_cache
from typing import NamedTuple

from luduan_tools.archives.charsets import parameter_text
from luduan_tools.capture.codings import chunks
from luduan_tools.capture.record import Record, typed
from luduan_tools.capture.streams import Stream

MAX_HEAD = 1 << 20

_REQUEST_LINE = rb" ++([^\r\n\0]{1,65536}?) HTTP/1\.[01] *+\r?\n"
_METHODS = rb"GET|POST|HEAD|PUT|DELETE|OPTIONS|PATCH|CONNECT"
REQUEST = re.compile(rb"[\r\n]{0,8}([A-Za-z][A-Za-z_-]{1,23})" + _REQUEST_LINE)
RESPONSE = re.compile(rb"[\r\n]{0,8}HTTP/(1\.[01]) +(\d{3})[^\r\n]{0,1024}\r?\n")
# To find the next message after bytes that are none. Neither looks far from where it starts.
_NEXT = {
    REQUEST: re.compile(rb"(?:%b) (?:/|https?://)[^ \r\n]{0,8192} HTTP/1\.[01]\r?\n" % _METHODS),
    RESPONSE: re.compile(rb"HTTP/1\.[01] \d{3}[^\r\n]{0,128}\r?\n"),
}
HEAD_END = re.compile(rb"\n\r?\n")
_FOLD = re.compile(rb"\r?\n[ \t]+")
_NO_CODING = ("", "identity", "none", "utf-8", "utf8", "binary")  # some name a charset by mistake


class Headers(NamedTuple):
    listed: tuple[tuple[str, str], ...]  # names are in lower case
    first: dict[str, str]
    codings: tuple[str, ...]  # in the order in which they are undone
    media_type: str
    has_escapes: bool
    unfolded: bytes  # empty if no header ran over several lines


@dataclass(slots=True)
class Message:
    """A request's `line` is its method and target; a response's, its version and status."""

    line: tuple[bytes, bytes]
    headers: Headers
    packet: int
    start: int  # of its body
    end: int
    whole: bool
    cut: bool  # its headers do not end


def read_headers(block: bytes) -> Headers:
    return _remembered(block) if len(block) < 2048 else _read_headers(block)


def _read_headers(block: bytes) -> Headers:
    unfolded = _FOLD.sub(b" ", block) if b"\n " in block or b"\n\t" in block else b""
    lines = (line.partition(":") for line in typed(unfolded or block).split("\n"))
    listed = tuple((name.strip().lower(), value.strip()) for name, colon, value in lines if colon)
    first = dict(reversed(listed))
    names = [
        coding.strip().lower()
        for header in ("content-encoding", "transfer-encoding")
        if header in first
        for coding in ",".join(value for name, value in listed if name == header).split(",")
    ]
    codings = tuple(name for name in reversed(names) if name not in _NO_CODING)
    media_type = first.get("content-type", "").partition(";")[0].strip().lower()
    return Headers(listed, first, codings, media_type, b"%" in block or b"\\" in block, unfolded)


_remembered = lru_cache(maxsize=1024)(_read_headers)


def parameter(header: str | None, name: str) -> str | None:
    """A parameter of a header, such as a file name. The form of RFC 8187 comes first."""
    if not header or name not in header.lower():
        return None
    headers = MimeHeaders()
    headers["header"] = header[:2048]
    try:
        values = [value for key, value in headers.get_params([], "header") if key.lower() == name]
    except (TypeError, ValueError):  # clashing continuations
        return None
    if not values:
        return None
    value = values[-1] if isinstance(values[-1], tuple) else values[0]
    return parameter_text(value) if name.endswith("name") else str(value)


def find(stream: Stream, pattern: re.Pattern[bytes]) -> bool:
    """Whether a stream has such messages, perhaps after a start that was not captured."""
    content = stream.content
    return bool(pattern.match(content) or (not stream.opened and _NEXT[pattern].search(content)))


class Reader:
    """Gives the requests, or the responses, of a stream: first a head, then `body` to finish it."""

    def __init__(self, record: Record, stream: Stream, pattern: re.Pattern[bytes]) -> None:
        self.stream = stream
        self.at = 0
        self.breaks = 0  # how often it has passed a place where messages may be missing
        self._record = record
        self._pattern = pattern

    def head(self) -> Message | None:
        stream, content = self.stream, self.stream.content
        while self.at < len(content):
            limit = stream.run_end(self.at)
            line = self._pattern.match(content, self.at, limit)
            if not line:
                self._pass_over()
                continue
            self.breaks += self.at > 0 and stream.run_end(self.at - 1) == self.at
            limit = min(limit, line.end() + MAX_HEAD)
            blank = HEAD_END.search(content, line.end() - 1, limit)
            packet = stream.packet(line.start(1))
            if blank:
                end, self.at = blank.start(), blank.end()
            else:
                end, self.at = content.rfind(b"\n", self.at, limit), limit
                self._record.skip("HTTP messages whose headers do not end", packet)
            headers = read_headers(content[line.end() : end])
            if headers.unfolded:
                self._record.note(headers.unfolded)
            return Message(
                (line[1], line[2].rstrip()),
                headers,
                packet,
                self.at,
                self.at,
                bool(blank),
                not blank,
            )
        return None

    def _pass_over(self) -> None:
        content = self.stream.content
        following = _NEXT[self._pattern].search(content, self.at + 1)
        end = following.start() if following else len(content)
        if end - self.at > 8 or content[self.at : end].strip(b"\r\n\0"):
            what = "stretches of HTTP connections that belong to no message"
            self._record.skip(what, self.stream.packet(self.at))
            self.breaks += 1
        self.at = end

    def body(self, message: Message) -> None:
        if not message.whole:
            return
        stream, headers, start = self.stream, message.headers, message.start
        limit = stream.run_end(start - 1)
        length = headers.first.get("content-length", "").partition(",")[0]
        if "chunked" in headers.codings:
            last = deque(chunks(stream.content, start, limit), maxlen=1)
            message.whole = bool(last) and last[0][0] == last[0][1]
            message.end = last[0][1] if last else start
        elif length.isascii() and length.isdigit() and len(length) < 20:
            message.whole = start + int(length) <= limit
            message.end = min(start + int(length), limit)
        elif self._pattern is RESPONSE:
            message.whole, message.end = stream.closed and limit == len(stream.content), limit
        elif message.line[0] in (b"POST", b"PUT") and not REQUEST.match(stream.content, start):
            following = _NEXT[REQUEST].search(stream.content, start, limit)
            message.end = following.start() if following else limit
            message.whole = bool(following) or stream.closed or start == limit
        self.at = message.end
