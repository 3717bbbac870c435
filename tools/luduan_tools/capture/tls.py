"""Recognises TLS, and reads the server name in a ClientHello (RFC 8446; RFC 6066, 3)."""

import re
import struct

from luduan_tools.capture.record import Ends, Record, text
from luduan_tools.capture.streams import Stream

RECORD = re.compile(rb"[\x14-\x17]\x03[\x00-\x04][\x00-\x48]|[\x80-\x83].\x01\x03", re.DOTALL)
CLIENT_HELLO = re.compile(rb"\x16\x03[\x00-\x04]..\x01", re.DOTALL)

_SHORT = struct.Struct(">H").unpack_from
_LONGEST_HELLO = 1 << 16


def read(record: Record, ends: Ends, up: Stream, down: Stream) -> None:
    record.skip("encrypted TLS connections", (up if up.content else down).packet(0))
    try:
        name = _server_name(_handshake(up.content[: min(up.run_end(0), _LONGEST_HELLO)]))
    except (struct.error, IndexError):
        return  # no whole ClientHello; the connection is already counted as unread
    if name:
        host, packet = text(name).lower(), up.packet(0)
        record.name(host, packet)
        record.state("tls_server_name", host, packet, ends._replace(protocol="tls"), {"host": host})


def _handshake(content: bytes) -> bytes:
    """A handshake message may be spread over several records."""
    pieces, at = [], 0
    while content.startswith(b"\x16\3", at) and at + 5 <= len(content):
        end = at + 5 + _SHORT(content, at + 3)[0]
        pieces.append(content[at + 5 : end])
        at = end
    return b"".join(pieces)


def _server_name(hello: bytes) -> bytes | None:
    if hello[0] != 1:
        return None
    hello = hello[: 4 + int.from_bytes(hello[1:4])]
    at = 39 + hello[38]  # past the version, random bytes and session
    at += 2 + _SHORT(hello, at)[0]  # cipher suites
    at += 1 + hello[at] + 2  # compression methods, and the length of the extensions
    while _SHORT(hello, at)[0]:
        at += 4 + _SHORT(hello, at + 2)[0]
    size = _SHORT(hello, at + 7)[0]
    name = hello[at + 9 : at + 9 + size]
    return name if len(name) == size else None
