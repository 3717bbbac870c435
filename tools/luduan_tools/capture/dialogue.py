"""Matches commands with the numbered replies of FTP and SMTP (RFC 959, 4.2; RFC 5321, 4.2)."""

import re
from typing import NamedTuple

from luduan_tools.capture.streams import Cursor, Stream

_REPLY = re.compile(rb"([1-5]\d\d)(-| |$)")
_GREETINGS = (120, 220)


class Reply(NamedTuple):
    code: int
    line: bytes
    packet: int


class Replies:
    def __init__(self, down: Stream) -> None:
        self._cursor = Cursor(down)
        self._next = self._read()
        while self._next and self._next.code in _GREETINGS:
            self._next = self._read()

    def to(self, packet: int, commands: Cursor) -> Reply | None:
        """The final reply to the command that started in this packet and has just been read."""
        while self._next and (self._next.packet < packet or self._next.code < 200):
            self._next = self._read()
        reply = self._next
        if reply and self._cursor.stream.gaps and commands and reply.packet > commands.packet:
            return None  # it may answer a later command, this one's reply being lost
        self._next = self._read()
        return reply

    def _read(self) -> Reply | None:
        cursor, opening = self._cursor, None
        while cursor:
            packet, line = cursor.packet, cursor.line()
            if (reply := _REPLY.match(line)) and opening in (None, reply[1]):
                if reply[2] != b"-":
                    return Reply(int(reply[1]), line, packet)
                opening = reply[1]
        return None
