"""Pairs the requests and responses of an HTTP/1 connection, and says what each exchange holds."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple, cast

from luduan_tools.capture import fields, logins
from luduan_tools.capture.fields import Field
from luduan_tools.capture.messages import REQUEST, RESPONSE, Message, Reader, parameter
from luduan_tools.capture.record import (
    About,
    Ends,
    Record,
    authority,
    base_name,
    is_text,
    known,
    text,
)
from luduan_tools.capture.streams import Stream

_TARGET = re.compile(rb"(?:([A-Za-z]+)://(?:[^/?@]*@)?([^/?]*))?([^?]*)\??(.*)", re.DOTALL)
_RANGE = re.compile(r"bytes 0-(\d{1,18})/(\d{1,18})")
_FORM = re.compile(rb"[\w.\[\]%+-]{1,128}=")
_REQUEST_KEYS = {"user-agent": "user_agent", "referer": "referer", "cookie": "cookie"}
_RESPONSE_KEYS = {"server": "server_header", "location": "location"}


class Handover(NamedTuple):
    """The rest of a connection that another protocol takes over."""

    protocol: str  # "tunnel" after CONNECT, or what the Upgrade header names
    up: Stream
    down: Stream


def read(record: Record, ends: Ends, up: Stream, down: Stream) -> Handover | None:
    requests, responses = Reader(record, up, REQUEST), Reader(record, down, RESPONSE)
    for request, response in _exchanges(requests, responses):
        _Exchange(record, ends, request, response, up, down).report()
        if response and (protocol := _new_protocol(request, response)):
            return Handover(protocol, up.after(requests.at), down.after(response.end))
    return None


def _new_protocol(request: Message | None, response: Message) -> str | None:
    status = response.line[1]
    if status == b"101":
        return response.headers.first.get("upgrade", "").lower() or "tunnel"
    return "tunnel" if request and request.line[0] == b"CONNECT" and status[0] == 0x32 else None


def _exchanges(
    requests: Reader, responses: Reader
) -> Iterator[tuple[Message | None, Message | None]]:
    """Responses come in the order of their requests. Where some may be lost, nothing is guessed."""
    up, down = requests.stream, responses.stream
    waiting: deque[Message] = deque()

    def take() -> bool:
        if request := requests.head():
            requests.body(request)
            waiting.append(request)
        return bool(request)

    sure = up.unbroken and down.unbroken
    breaks = 0 if up.opened and down.opened else -1
    while response := responses.head():
        status = response.line[1]
        if status.startswith(b"1") and status != b"101":
            continue
        if sure:
            take()
        else:
            while requests.at < len(up.content) and up.packet(requests.at) <= response.packet:
                take()
            lost = responses.breaks + requests.breaks != breaks
            breaks = responses.breaks + requests.breaks
            if lost and len(waiting) > 1:
                yield from ((request, None) for request in waiting)
                waiting.clear()
        answered = waiting and (sure or waiting[0].packet <= response.packet)
        request = waiting.popleft() if answered else None
        is_head = request and request.line[0].upper() == b"HEAD"
        if not (is_head or status in (b"204", b"304") or _new_protocol(request, response)):
            responses.body(response)
        yield request, response
    while waiting or take():
        yield waiting.popleft(), None


class _Exchange:
    def __init__(
        self,
        record: Record,
        ends: Ends,
        request: Message | None,
        response: Message | None,
        up: Stream,
        down: Stream,
    ) -> None:
        self.record, self.ends = record, ends
        self.request, self.response = request, response
        self.up, self.down = up, down
        self.place: About = {}  # method, host, path and url
        self.sent: dict[str, str] = {}  # the request's fields, which may be a login
        self.status: About = {"status": int(response.line[1])} if response else {}

    def report(self) -> None:
        record, request, response = self.record, self.request, self.response
        about = self._request(request) if request else {}
        if response:
            about |= self._response(response)
        if request and record.wants("http_request"):
            last = self.up.packet(request.end - 1)
            first = known(end_packet=last, response_packet=response.packet if response else None)
            url = str(self.place["url"])
            record.state("http_request", url, request.packet, self.ends, about, first=first)

    def _request(self, request: Message) -> About:
        record, headers, packet = self.record, request.headers.first, request.packet
        query = self._locate(request)
        fields.reveal(record, request.line[1])
        self._fields(fields.pairs(query, "query"), "request", packet)
        self._headers(request, "request")
        if request.end > request.start:
            self._body(request, self.up, "request")
        for login in logins.from_http(record, headers, self.sent, self.response):
            record.login(packet, self.ends, {**login, **self.place})
        about = {key: headers[name] for name, key in _REQUEST_KEYS.items() if name in headers}
        return self.place | about | known(query=text(query), content_type=_media_type(request))

    def _locate(self, request: Message) -> bytes:
        """Work out what the request is for, and give its query."""
        method, target = text(request.line[0]), request.line[1]
        scheme, named, path, query = cast(re.Match[bytes], _TARGET.match(target)).groups()
        if method == "CONNECT":
            scheme, named, path = b"connect", target, b""
        server = text(named) if named else request.headers.first.get("host")
        if not server:
            server = authority(self.ends.server, self.ends.server_port).removesuffix(":80")
        url = text(target) if scheme else f"http://{server}{text(target).removeprefix('*')}"
        host = server[1:].partition("]")[0] if server[0] == "[" else server.partition(":")[0]
        host = host.lower().rstrip(".")
        self.record.name(host, request.packet)
        if method != "CONNECT":
            self.record.indicate("url", url, request.packet)
            if "%" in url:
                self.record.note(fields.unquote(url.encode()).encode())
        self.place = known(method=method, host=host, path=text(path), url=url)
        return query

    def _response(self, response: Message) -> About:
        headers = response.headers.first
        self._headers(response, "response")
        about = {key: headers[name] for name, key in _RESPONSE_KEYS.items() if name in headers}
        has_body = response.end > response.start
        if not (has_body or response.whole):
            self.record.skip("transfers that were not captured whole", response.packet)
        body = self._body(response, self.down, "response") if has_body else {}
        return self.status | about | known(response_type=_media_type(response)) | body

    def _headers(self, message: Message, direction: str) -> None:
        record, packet = self.record, message.packet
        wanted = record.wants("http_header", direction)
        for name, value in message.headers.listed:
            if wanted:
                about = {"name": name, "direction": direction, **self.place}
                record.state("http_header", value, packet, self.ends, about)
            if "%" in value or "\\" in value:
                fields.reveal(record, value.encode())
            if name in ("cookie", "set-cookie"):
                self._fields(fields.cookies(value, name != "cookie"), direction, packet)

    def _fields(self, found: Iterable[Field], direction: str, packet: int) -> None:
        record, is_request = self.record, direction == "request"
        for source, name, value, json_path in found:
            if is_request and source != "cookie":
                self.sent.setdefault(name.lower(), value)
            if record.wants("http_field", direction):
                about = {"name": name, "source": source, "direction": direction, **self.place}
                about |= known(json_path=json_path)
                record.state("http_field", value, packet, self.ends, about)
            elif not is_request or len(self.sent) > 64:
                return

    def _body(self, message: Message, stream: Stream, direction: str) -> About:
        record, packet, codings = self.record, message.packet, message.headers.codings
        wire = memoryview(stream.content)[message.start : message.end]
        content = record.expand(wire, codings, packet)
        if not content.plain:
            return {}
        if content.sound and codings in ((), ("chunked",)) and len(wire) > 1 << 16:
            stream.carved.append((message.start, message.end))
        kind = _media_type(message)
        is_form = self._read_fields(message, content.plain, direction)
        if is_form and direction == "request" and len(wire) <= 1 << 16 and message.whole:
            if codings:
                record.note(bytes(content.plain))
            return {}
        name = parameter(message.headers.first.get("content-disposition"), "filename")
        path = str(self.place.get("path", ""))
        if direction == "response" or self.place["method"] == "PUT":
            name = name or fields.unquote(path.encode())
        name = base_name(name or "")
        whole = message.whole and not _is_piece(message)
        about = record.keep(content, name or f"{direction}-body", packet, whole)
        about |= known(file_name=name)
        if direction == "response" and message.line[1].startswith(b"2"):
            self._transfer(about, "download", kind, packet)
        elif direction == "request" and not (is_form or kind.startswith("multipart/")):
            self._transfer(about, "upload", kind, packet)
        return about

    def _transfer(self, described: About, direction: str, kind: str, packet: int) -> None:
        about = described | self.place | self.status | known(direction=direction, content_type=kind)
        name = about.get("file_name") or about.get("path") or about["member"]
        self.record.state("transfer", str(name), packet, self.ends, about)

    def _read_fields(self, message: Message, plain: bytes | memoryview, direction: str) -> bool:
        """List the fields of a body, and say whether it is text that holds nothing else."""
        record, packet, kind = self.record, message.packet, _media_type(message)
        if kind.startswith("multipart/"):
            self._multipart(message, bytes(plain), direction)
            return False
        is_json = bool(fields.JSON_START.match(plain))
        is_form = "urlencoded" in kind or (direction == "request" and bool(_FORM.match(plain)))
        escaped = direction == "request" or "json" in kind or "javascript" in kind
        if not (is_json or is_form or escaped) or not is_text(bytes(plain[:4096])):
            return False
        if len(plain) > fields.MAX_TEXT:
            record.skip(f"text bodies too long to decode, past {fields.MAX_TEXT:,} bytes", packet)
            return False
        body = bytes(plain)
        fields.reveal(record, body, plus=is_form)
        if message.whole and is_json:
            self._fields(fields.json_fields(text(body)), direction, packet)
        elif is_form:  # of a cut body, the last value would be wrong
            held = body.rstrip(b"\r\n") if message.whole else body.rpartition(b"&")[0]
            self._fields(fields.pairs(held, "form"), direction, packet)
        return (is_json or is_form) and self.place.get("method") != "PUT" and is_text(body)

    def _multipart(self, message: Message, body: bytes, direction: str) -> None:
        record, packet = self.record, message.packet
        boundary = parameter(message.headers.first["content-type"], "boundary")
        count = 0
        for count, (part, whole) in enumerate(fields.parts(body, boundary or ""), 1):  # noqa: B007
            encoding = part.headers.first.get("content-transfer-encoding", "").lower()
            codings = (encoding,) if encoding in ("base64", "quoted-printable") else ()
            content = record.expand(part.content, codings, packet)
            plain = bytes(content.plain)
            is_field = part.file_name is None and is_text(plain) and len(plain) <= fields.MAX_TEXT
            if is_field:
                fields.reveal(record, plain, plus=False)
            if plain and (codings or not is_field):
                name = base_name(part.file_name or "")
                about = record.keep(content, name or part.name, packet, whole)
                way = "upload" if direction == "request" else "download"
                kind = part.headers.first.get("content-type", "")
                self._transfer(about | known(file_name=name), way, kind, packet)
            if part.file_name is not None or (is_field and whole):
                value = text(plain) if part.file_name is None else part.file_name
                self._fields(fields.nested(Field("multipart", part.name, value)), direction, packet)
        if not count:
            record.skip("multipart bodies with no parts", packet)


def _media_type(message: Message) -> str:
    return message.headers.first.get("content-type", "").partition(";")[0].strip().lower()


def _is_piece(message: Message) -> bool:
    """Whether a body is only a range of its file."""
    if "content-range" not in message.headers.first:
        return message.line[1] == b"206"
    span = _RANGE.match(message.headers.first["content-range"])
    return not span or int(span[1]) + 1 != int(span[2])
