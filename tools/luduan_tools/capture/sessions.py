"""Tells the protocol of each TCP connection from what was said on it, and has it read."""

import re

from luduan_tools.capture import dns, mail, messages, tls, web, websocket
from luduan_tools.capture.flows import Flow
from luduan_tools.capture.ftp import Ftp
from luduan_tools.capture.hosts import address_text
from luduan_tools.capture.record import Ends, Record, is_text, known, text
from luduan_tools.capture.streams import Stream
from luduan_tools.formats import FORMATS
from luduan_tools.scan.sniff import sniff

MAX_HANDOVERS = 4  # tunnels within tunnels

# Protocol, how its client starts, and how its server does.
_OPENINGS = tuple(
    (name, re.compile(client, re.DOTALL), re.compile(server, re.DOTALL))
    for name, client, server in (
        ("smtp", rb"(?i)(EHLO|HELO|LHLO)[ \r]|MAIL FROM:", rb"\d{3}[ -]"),
        ("pop3", rb"(?i)(USER|CAPA|APOP|AUTH|STLS|RETR|STAT|LIST|UIDL)[ \r\n]", rb"\+OK"),
        (
            "ftp",
            rb"(?i)(USER|AUTH|FEAT|OPTS|SYST|HOST|CLNT|[EP]A?SV|TYPE|PWD)[ \r\n]",
            rb"\d{3}[ -]",
        ),
        ("imap", rb"(?i)[\w.]{1,32} [a-z]{2,12}[ \r\n]", rb"\* (OK|PREAUTH|CAPABILITY) "),
        ("ssh", rb"SSH-", rb"SSH-"),
        ("http2", rb"PRI \* HTTP/2", rb"\x00..\x04"),
        ("smb", rb"[\x00\x81]...([\xfc-\xff]SMB| [A-P]{32})", rb"\x82|\x00...[\xfc-\xff]SMB"),
        ("rdp", rb"\x03\x00...\xe0", rb"\x03\x00...\xd0"),
        ("socks", rb"\x05[\x01-\x04][\x00-\x03\x80]|\x04\x01.{6}", rb"\x05[\x00\x02]|\x00\x5a"),
    )
)
# For a connection whose start is missing, or that only one side spoke on.
# fmt: off
_PORTS = {
    21: "ftp", 22: "ssh", 25: "smtp", 80: "http", 110: "pop3", 143: "imap", 443: "tls", 445: "smb",
    465: "tls", 587: "smtp", 993: "tls", 995: "tls", 3389: "rdp", 8080: "http",
}
# fmt: on
_UNREAD = {
    "ssh": "encrypted SSH connections",
    "rdp": "encrypted RDP connections",
    "http2": "HTTP/2 connections, searched raw",
    "h2c": "HTTP/2 connections, searched raw",
    "smb": "SMB connections, whose files are not taken out",
}
_MAIL = {"smtp": mail.smtp, "pop3": mail.pop3, "imap": mail.imap}
_NAMING = {53: "dns", 5353: "mdns", 5355: "llmnr"}
_START_TLS = re.compile(rb"(?i:STARTTLS|STLS|AUTH (?:TLS|SSL)(?:-[CP])?)\r?\n(?=\x16\x03)")
_SERVER_HELLO = re.compile(rb"\n(?=[\x15\x16]\x03)")
_TELNET_COMMAND = re.compile(
    rb"\xff(?:[\xf1-\xf9]|[\xfb-\xfe].|\xfa[^\xff]{0,512}\xff\xf0)|\0", re.DOTALL
)


class Sessions:
    def __init__(self, record: Record) -> None:
        self._record = record
        self._ftp = Ftp(record)

    def read(self, flow: Flow, streams: list[Stream]) -> None:
        """Read a connection that carried something, and note its protocol and client on it."""
        if self._ftp.data(flow, streams):
            flow.protocol = "ftp_data"
            return
        client = flow.likely_client()
        for side in (client, 1 - client):  # the side that connected need not be the one that asks
            if protocol := _by_content(streams[side], streams[1 - side], flow.ports[1 - side]):
                client = side
                break
        else:
            up, down = streams[client], streams[1 - client]
            is_partial = not (up.opened and down.opened and up.content and down.content)
            protocol = _PORTS.get(flow.ports[1 - client], "") if is_partial else ""
            if protocol in ("http", "tls") and up.opened and down.opened:
                protocol = ""
        flow.protocol = protocol
        flow.client = client if flow.client is None else flow.client
        self._follow(flow.ends(client, protocol), streams[client], streams[1 - client], 0)

    def _follow(self, ends: Ends, up: Stream, down: Stream, depth: int) -> None:
        record, protocol = self._record, ends.protocol
        if not (up.content or down.content):
            return
        packet = min(stream.packet(0) for stream in (up, down) if stream.content)
        rest = None
        if depth > MAX_HANDOVERS:
            record.skip(f"connections with more than {MAX_HANDOVERS} tunnels", packet)
        elif protocol == "http":
            rest = web.read(record, ends, up, down)
        elif protocol == "socks":
            rest = self._socks(ends, up, down, packet)
        elif protocol == "tls":
            tls.read(record, ends, up, down)
        elif protocol == "ftp" or protocol in _MAIL:
            self._lines(ends, up, down)
        elif protocol in _UNREAD:
            record.skip(_UNREAD[protocol], packet)
        else:
            self._one_way(up, ends, "upload")
            self._one_way(down, ends, "download")
        if rest:
            named = rest.protocol in ("websocket", "h2c")
            inner = rest.protocol if named else _by_content(rest.up, rest.down, 0)
            self._follow(ends._replace(protocol=inner), rest.up, rest.down, depth + 1)

    def _lines(self, ends: Ends, up: Stream, down: Stream) -> None:
        if secured := _START_TLS.search(up.content):
            hello = _SERVER_HELLO.search(down.content)
            tls.read(self._record, ends, up.after(secured.end()), Stream())
            up, down = up.before(secured.end()), down.before(hello.end()) if hello else down
        if ends.protocol == "ftp":
            self._ftp.control(ends, up, down)
        else:
            _MAIL[ends.protocol](self._record, ends, up, down)

    def _one_way(self, stream: Stream, ends: Ends, direction: str) -> None:
        record, content = self._record, stream.content
        if not content:
            return
        packet = stream.packet(0)
        if ends.protocol == "websocket":
            websocket.read(record, stream, ends, "request" if direction == "upload" else "response")
        elif ends.protocol in _NAMING.values():
            at, sent = 0, ends if direction == "upload" else ends.turned()
            while at < len(content):
                end = min(at + 2 + int.from_bytes(content[at : at + 2]), stream.run_end(at))
                dns.read(record, content[at + 2 : end], stream.packet(at), sent)
                at = end
        elif _is_file(content):
            stream.carved.append((0, len(content)))
            about = record.keep(record.expand(content, (), packet), "sent", packet, not stream.gaps)
            record.state(
                "transfer", str(about["member"]), packet, ends, about | {"direction": direction}
            )
        elif not is_text(content):
            typed = _TELNET_COMMAND.sub(b"", content) if b"\xff" in content[:64] else content
            if typed is not content and is_text(typed):
                record.unwrap(typed)
            else:
                record.skip("TCP streams of an unknown binary protocol, searched raw", packet)

    def _socks(self, ends: Ends, up: Stream, down: Stream, packet: int) -> web.Handover | None:
        """SOCKS 4 and 4a; version 5 with its passwords (RFC 1928, RFC 1929)."""
        asked, told = up.content, down.content
        try:
            if asked[0] == 4:
                at, back = asked.index(0, 8) + 1, 8
                host = address_text(asked[4:8])
                if host.startswith("0.0.0."):
                    host, at = text(asked[at : asked.index(0, at)]), asked.index(0, at) + 1
            else:
                at, back = 2 + asked[1], 2
                if told[1] == 2:
                    user, at = _counted(asked, at + 1)
                    password, at = _counted(asked, at)
                    about = known(username=user, password=password, succeeded=told[3] == 0)
                    self._record.login(packet, ends, about | {"mechanism": "password"})
                    back = 4
                (host, at), (_, back) = _socks_address(asked, at), _socks_address(told, back)
        except (IndexError, ValueError):
            self._record.skip("SOCKS connections that are cut or malformed", packet)
            return None
        self._record.name(host.lower(), packet)
        return web.Handover("tunnel", up.after(at), down.after(back))


def _is_file(content: bytes) -> bool:
    """Whether a stream is a file with no protocol around it."""
    kind = sniff(content)
    has_prefix = kind == "carrier" or (kind == "zip" and not content.startswith(b"PK"))
    return kind == "image" or not (FORMATS[kind].plain or has_prefix)


def _counted(content: bytes, at: int) -> tuple[str, int]:
    end = at + 1 + content[at]
    return text(content[at + 1 : end]), end


def _socks_address(content: bytes, at: int) -> tuple[str, int]:
    """The address in a request or reply, and where that ends."""
    if content[at + 3] == 3:
        host, end = _counted(content, at + 4)
        return host, end + 2
    end = at + (8 if content[at + 3] == 1 else 20)
    return address_text(content[at + 4 : end]), end + 2


def _by_content(up: Stream, down: Stream, port: int) -> str:
    asked, told = up.content, down.content
    if messages.REQUEST.match(asked) or messages.RESPONSE.match(told):
        return "http"
    if tls.CLIENT_HELLO.match(asked):
        return "tls"
    if any(name == _PORTS.get(port) and server.match(told) for name, _, server in _OPENINGS):
        return _PORTS[port]
    for name, client, server in _OPENINGS:
        if client.match(asked) and (server.match(told) if told else name in ("smtp", "http2")):
            return name
    if port in _NAMING and len(asked or told) >= 14 and not is_text((asked or told)[:14]):
        return _NAMING[port]
    if port and tls.RECORD.match(asked or told) and not tls.CLIENT_HELLO.match(told):
        return "tls" if port in (443, 8443) or not up.opened else ""
    found = messages.find(up, messages.REQUEST) or messages.find(down, messages.RESPONSE)
    return "http" if found else ""
