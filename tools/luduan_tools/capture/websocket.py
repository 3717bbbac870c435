"""Unmasks and inflates WebSocket messages (RFC 6455, RFC 7692)."""

import zlib

from luduan_tools.capture import fields
from luduan_tools.capture.record import Ends, Record, is_text, typed
from luduan_tools.capture.streams import Stream

_FINAL, _COMPRESSED, _CONTROL, _MASKED = 0x80, 0x40, 0x08, 0x80
_LOST = "WebSocket streams that are cut, damaged or expand too far"


def read(record: Record, stream: Stream, ends: Ends, direction: str) -> None:
    content, limit = stream.content, stream.run_end(0)
    inflater = zlib.decompressobj(-15)
    message, start, at = bytearray(), 0, 0
    while at < limit and (frame := _frame(content, at, limit)):
        flags, (payload, end) = content[at], frame
        if flags & _CONTROL:
            record.note(payload)
        else:
            start = at if flags & 15 else start  # an opcode of 0 continues a message
            message += payload
        at = end
        if flags & _FINAL and not flags & _CONTROL:
            plain = bytes(message)
            if content[start] & _COMPRESSED:
                try:
                    plain = inflater.decompress(plain + b"\0\0\xff\xff", fields.MAX_TEXT)
                except zlib.error:
                    break
                if len(plain) == fields.MAX_TEXT or not record.afford(len(plain)):
                    break
                if inflater.eof:
                    inflater = zlib.decompressobj(-15)
            _keep(record, plain, stream.packet(start), ends, direction)
            message.clear()
    if message or at < len(content):
        record.unwrap(bytes(message))
        record.skip(_LOST, stream.packet(start))


def _frame(content: bytes, at: int, limit: int) -> tuple[bytes, int] | None:
    if at + 2 > limit:
        return None
    size, masked = content[at + 1] & 0x7F, content[at + 1] & _MASKED
    width = {126: 2, 127: 8}.get(size, 0)
    size = int.from_bytes(content[at + 2 : at + 2 + width]) if width else size
    start = at + 2 + width + (4 if masked else 0)
    if start + size > limit:
        return None
    payload = content[start : start + size]
    if masked:
        key = (content[start - 4 : start] * (size // 4 + 1))[:size]
        payload = (int.from_bytes(payload) ^ int.from_bytes(key)).to_bytes(size)
    return payload, start + size


def _keep(record: Record, message: bytes, packet: int, ends: Ends, direction: str) -> None:
    if len(message) <= fields.MAX_TEXT and is_text(message):
        record.unwrap(message)
        fields.reveal(record.note, message, plus=False)
        if record.wants("http_field", direction):
            for field in fields.json_fields(typed(message)):
                record.state("http_field", field.value, packet, ends, field.about(direction))
    else:
        record.keep(record.expand(message, (), packet), "websocket-message", packet)
