"""Puts fragmented IPv4 and IPv6 datagrams together (RFC 791, RFC 8200)."""

from dataclasses import dataclass, field

from luduan_tools.capture.record import Record

MAX_WAITING = 50_000
_INCOMPLETE = "IP datagrams with missing or conflicting fragments"


@dataclass(slots=True)
class _Datagram:
    packet: int
    pieces: dict[int, bytes] = field(default_factory=dict)
    covered: int = 0  # a bit for each unit of eight bytes
    size: int | None = None


class Fragments:
    def __init__(self, record: Record) -> None:
        self._record = record
        self._waiting: dict[bytes, _Datagram] = {}

    def add(self, key: bytes, offset: int, piece: bytes, more: bool, packet: int) -> bytes | None:
        """Take a fragment, and give the datagram's payload if it is now whole."""
        datagram = self._waiting.get(key)
        held = datagram.pieces.get(offset, b"") if datagram else b""
        if datagram and not (piece.startswith(held) or held.startswith(piece)):
            self._record.skip(_INCOMPLETE, datagram.packet)  # its identifier is in use again
            datagram, held = None, b""
        if not datagram:
            if len(self._waiting) == MAX_WAITING:
                self.close()
            datagram = self._waiting[key] = _Datagram(packet)
        datagram.pieces[offset] = max(piece, held, key=len)
        units = (len(piece) + (0 if more else 7)) // 8
        datagram.covered |= ((1 << units) - 1) << offset // 8
        if not more:
            datagram.size = offset + len(piece)
        if datagram.size is None or ~datagram.covered & (1 << (datagram.size + 7) // 8) - 1:
            return None
        del self._waiting[key]
        return self._join(datagram)

    def _join(self, datagram: _Datagram) -> bytes:
        whole = bytearray()
        for offset, piece in sorted(datagram.pieces.items()):
            shared = whole[offset : offset + len(piece)]
            if not piece.startswith(shared):
                self._record.skip(_INCOMPLETE, datagram.packet)
            whole += piece[len(shared) :]
        payload = bytes(whole)
        self._record.note(payload)
        return payload

    def close(self) -> None:
        for datagram in self._waiting.values():
            self._record.skip(_INCOMPLETE, datagram.packet)
        self._waiting.clear()
