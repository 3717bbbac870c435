"""What an HTTP request and its response hold: a URL, headers, fields, logins and files."""

import re
from collections.abc import Iterable
from typing import cast

from luduan_tools.capture import fields, layouts, logins
from luduan_tools.capture.codings import Wire
from luduan_tools.capture.fields import Field
from luduan_tools.capture.messages import Message, parameter
from luduan_tools.capture.record import (
    NOT_WHOLE,
    About,
    Ends,
    Record,
    authority,
    base_name,
    is_text,
    known,
    text,
    typed,
)
from luduan_tools.capture.streams import Stream

_TARGET = re.compile(rb"(?:([A-Za-z]+)://(?:[^/?@]*@)?([^/?]*))?([^?]*)\??(.*)", re.DOTALL)
_RANGE = re.compile(r"bytes 0-(\d{1,18})/(\d{1,18})")
_FORM = re.compile(rb"[\w.\[\]%+-]{1,128}=(?!=*\s*$)")  # the padding of base64 makes no form
_ESCAPE = re.compile(rb"%[0-9a-fA-F]{2}|\\")
_PAGE_TYPE = re.compile(r"html|css|javascript|font|icon")
_FILE_TYPES = ("application/octet-stream", "application/x-", "application/vnd", "image/")
_SCRIPT = re.compile(r"(?i)\.(html?|php|aspx?|jsp|cgi|do|action)$")
_MAX_SHOWN = 2_000  # bytes of a body that is given as a value
_LOGIN_FIELDS = 200  # of a query or body, among which a login is looked for
_UNSHOWN = "a body that is empty, long, binary or not captured whole"
_SENDING = (b"POST", b"PUT")
_TRAVEL = {"request": "upload", "response": "download"}
_REQUEST_KEYS = {"user-agent": "user_agent", "referer": "referer", "cookie": "cookie"}
_RESPONSE_KEYS = {"server": "server_header", "location": "location"}


class Exchange:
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
        query = self._request(request) if request else b""
        body: About = {}
        if response:
            self._headers(response, "response")
            body = self._body(response, self.down, "response")
        if not (request and record.wants("http_request")):
            return
        about = self.place | _chosen(request, _REQUEST_KEYS)
        about |= known(query=text(query), content_type=request.headers.media_type)
        about |= known(headers_cut=request.cut or None, fields=" ".join(self.sent))
        first: About = {"end_packet": self.up.packet(request.end - 1)}
        if response:
            about |= self.status | _chosen(response, _RESPONSE_KEYS) | body
            about |= known(response_type=response.headers.media_type)
            first["response_packet"] = response.packet
        url = str(self.place.get("url") or text(request.line[1]))
        record.state("http_request", url, request.packet, self.ends, about, first=first)

    def _request(self, request: Message) -> bytes:
        """Give its query."""
        record, packet = self.record, request.packet
        query = self._locate(request)
        if query and self._wants_fields(query, "request"):
            self._fields(fields.pairs(query, "query"), "request", packet)
        self._headers(request, "request")
        if request.end > request.start or not request.whole or request.line[0] in _SENDING:
            self._body(request, self.up, "request")
        for login in logins.from_http(record, request.headers.first, self.sent, self.response):
            record.login(packet, self.ends, login | self.place)
        return query

    def _locate(self, request: Message) -> bytes:
        """Work out what the request is for, and give its query."""
        method, target = request.line[0].decode(), request.line[1]
        scheme, named, path, query = cast(re.Match[bytes], _TARGET.match(target)).groups()
        if method == "CONNECT":
            scheme, named, path = b"connect", target, b""
        server = text(named) if named else request.headers.first.get("host")
        if not server and request.cut:  # the Host header may be among those that are missing
            self.place = {"method": method, "path": text(path)}
            fields.reveal(self.record.note, target)
            return query
        if not server:
            server = authority(self.ends.server, self.ends.server_port).removesuffix(":80")
        whole = target if scheme else b"http://" + server.encode() + target.removeprefix(b"*")
        host = server[1:].partition("]")[0] if server[0] == "[" else server.partition(":")[0]
        host, url = host.lower().rstrip("."), text(whole)
        self.record.name(host, request.packet)
        if method != "CONNECT":
            self.record.indicate("url", url, request.packet)
        fields.reveal(self.record.note, whole)
        self.place = {"method": method, "host": host, "path": text(path), "url": url}
        return query

    def _headers(self, message: Message, direction: str) -> None:
        record, packet, headers = self.record, message.packet, message.headers
        if record.wants("http_header", direction):
            for name, value in headers.listed:
                about = {"name": name, "direction": direction, **self.place}
                record.state("http_header", value, packet, self.ends, about)
        if headers.has_escapes:
            for _, value in headers.listed:
                if "%" in value or "\\" in value:
                    fields.reveal(record.note, value.encode())
        cookie = "cookie" if direction == "request" else "set-cookie"
        if cookie in headers.first and record.wants("http_field", direction):
            for value in (value for name, value in headers.listed if name == cookie):
                self._fields(fields.cookies(value, direction == "response"), direction, packet)

    def _wants_fields(self, raw: bytes, direction: str) -> bool:
        """Once no more fields are listed, only those that may be a login are worth reading."""
        if self.record.wants("http_field", direction):
            return True
        return (
            direction == "request" and len(raw) <= layouts.SMALL and logins.may_hold_password(raw)
        )

    def _fields(self, found: Iterable[Field], direction: str, packet: int) -> None:
        record, is_request = self.record, direction == "request"
        for count, field in enumerate(found):
            if is_request and field.source != "cookie" and count < _LOGIN_FIELDS:
                self.sent.setdefault(field.name.lower(), field.value)
            if record.wants("http_field", direction):
                about = field.about(direction) | self.place
                record.state("http_field", field.value, packet, self.ends, about)
            elif count >= _LOGIN_FIELDS:
                return

    def _body(self, message: Message, stream: Stream, direction: str) -> About:
        """Read a body, and describe it if it is a member."""
        record, packet, kind = self.record, message.packet, message.headers.media_type
        wire = memoryview(stream.content)[message.start : message.end]
        content = record.expand(wire, message.headers.codings if wire else (), packet)
        whole = message.whole and content.sound
        self._show(content.plain if whole and not _is_piece(message) else None, direction, packet)
        if wire and (content.sound or not content.plain):  # a bomb must not go off again
            stream.carved.append((message.start, message.end))
        if not content.plain:
            if not message.whole:
                record.skip(NOT_WHOLE, packet)
            return {}
        if kind.startswith("multipart/") and self._multipart(message, content.plain, direction):
            return {}
        only_fields = self._read_fields(message, content.plain, direction, whole)
        if only_fields and direction == "request" and len(wire) <= layouts.SMALL and whole:
            record.unwrap(bytes(content.plain))  # so small a body of fields is no member of its own
            return {}
        name = parameter(message.headers.first.get("content-disposition"), "filename")
        if not name and (direction == "response" or self.place["method"] == "PUT"):
            name = str(self.place.get("path", ""))
        name = base_name(fields.unquote((name or "").encode()))  # as browsers do
        whole = message.whole and not _is_piece(message)
        about = record.keep(content, name or f"{direction}-body", packet, whole)
        if name:
            about["file_name"] = name
        if message.line[1].startswith(b"2") if direction == "response" else not only_fields:
            self._transfer(about, direction, kind, packet)
        return about

    def _show(self, plain: Wire | None, direction: str, packet: int) -> None:
        """Every body is listed, so that a short one is not taken for the only one or the first."""
        about, value = {"direction": direction, **self.place, **self.status}, ""
        if plain is not None and len(plain) <= _MAX_SHOWN and is_text(plain):
            value = typed(bytes(plain)).strip("\r\n")
        about |= {"size": len(plain or b"")} if value else {"depends_on": _UNSHOWN}
        self.record.state("http_body", value or "{?}", packet, self.ends, about)

    def _transfer(self, described: About, direction: str, kind: str, packet: int) -> None:
        if not self.record.wants("transfer", _TRAVEL[direction]):
            return
        about = described | self.place | self.status
        about |= known(direction=_TRAVEL[direction], content_type=kind)
        if direction == "response" and self._is_page(str(about.get("file_name", "")), kind):
            about.setdefault("content", "page")
        name = about.get("file_name") or about.get("path") or about["member"]
        self.record.state("transfer", str(name), packet, self.ends, about)

    def _is_page(self, name: str, kind: str) -> bool:
        """Whether a response is a part of a site or an API's reply, rather than a file to keep."""
        assert self.response
        if "attachment" in self.response.headers.first.get("content-disposition", "").lower():
            return False
        if _PAGE_TYPE.search(kind):
            return True
        return not kind.startswith(_FILE_TYPES) and ("." not in name or bool(_SCRIPT.search(name)))

    def _read_fields(self, message: Message, plain: Wire, direction: str, whole: bool) -> bool:
        """List the fields of a body, and say whether it is text that holds nothing else."""
        record, packet, kind = self.record, message.packet, message.headers.media_type
        laid_out = []
        if whole and len(plain) <= layouts.SMALL and "urlencoded" not in kind:
            laid_out = layouts.fields_of(bytes(plain), kind)
            self._fields(laid_out, direction, packet)
        is_json = bool(fields.JSON_START.match(plain))
        is_form = "urlencoded" in kind or (direction == "request" and bool(_FORM.match(plain)))
        is_form = is_form and not is_json
        escaped = direction == "request" or "json" in kind or "javascript" in kind
        if not ("urlencoded" in kind or ((is_json or escaped) and is_text(bytes(plain[:4096])))):
            return False
        if len(plain) > fields.MAX_TEXT:
            if _ESCAPE.search(plain) or is_json or is_form:
                limit = f"the limit of {fields.MAX_TEXT:,} bytes"
                record.skip(f"text bodies whose fields and escapes are past {limit}", packet)
            return False
        body = bytes(plain)
        fields.reveal(record.unwrap if direction == "request" else record.note, body, is_form)
        if not is_text(body):
            return False
        wanted = not laid_out and self._wants_fields(body, direction)
        if wanted and is_json and whole:
            self._fields(fields.json_fields(typed(body)), direction, packet)
        elif wanted and is_form:  # of a cut body, the last value would be wrong
            held = body.rstrip(b"\r\n") if whole else body.rpartition(b"&")[0]
            self._fields(fields.pairs(held, "form"), direction, packet)
        has_fields = is_json or (is_form and b"=" in body)
        return has_fields and self.place.get("method") != "PUT"

    def _multipart(self, message: Message, plain: Wire, direction: str) -> bool:
        """Take a body apart, and say whether it had parts. What is not a file is kept as text."""
        record, packet = self.record, message.packet
        boundary = parameter(message.headers.first["content-type"], "boundary")
        rest, at, found = bytearray(), 0, False
        for part in fields.parts(plain, boundary) if boundary else ():
            found, headers = True, part.headers.first
            coding = headers.get("content-transfer-encoding", "").lower()
            codings = (coding,) if coding in ("base64", "quoted-printable") else ()
            content = record.expand(memoryview(plain)[part.start : part.end], codings, packet)
            value = part.file_name
            if value is None and len(content.plain) <= fields.MAX_TEXT and is_text(content.plain):
                record.unwrap(bytes(content.plain) if codings else b"")
                fields.reveal(record.unwrap, bytes(content.plain), plus=False)
                value = typed(bytes(content.plain)) if part.whole else None
            elif content.plain:
                name = base_name(value or "")
                whole = part.whole and "content-range" not in headers
                about = record.keep(content, name or part.name, packet, whole)
                kind = headers.get("content-type", "")
                self._transfer(about | known(file_name=name), direction, kind, packet)
                rest += plain[at : part.start]
                at = part.end
                record.note(fields.unquote(name.encode()).encode())
            if value is not None:
                self._fields(fields.nested(Field("multipart", part.name, value)), direction, packet)
        if found:
            record.unwrap(bytes(rest + plain[at:]))
            if not message.whole:
                record.skip(NOT_WHOLE, packet)
        return found


def _chosen(message: Message, keys: dict[str, str]) -> About:
    headers = message.headers.first
    return {key: headers[name] for name, key in keys.items() if name in headers}


def _is_piece(message: Message) -> bool:
    """Whether a body is only a range of its file."""
    if "content-range" not in message.headers.first:
        return message.line[1] == b"206"
    span = _RANGE.match(message.headers.first["content-range"])
    return not span or int(span[1]) + 1 != int(span[2])
