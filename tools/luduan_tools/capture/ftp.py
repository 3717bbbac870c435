"""FTP commands and logins, and the files on its data connections (RFC 959, RFC 2428)."""

import re
from bisect import bisect_right, insort
from collections import defaultdict
from dataclasses import dataclass

from luduan_tools.capture.dialogue import Replies, Reply
from luduan_tools.capture.flows import Flow
from luduan_tools.capture.record import Ends, Record, known, typed
from luduan_tools.capture.streams import Cursor, Stream

_SIX_NUMBERS = re.compile(rb"(?<!\d)" + rb", ?".join([rb"(\d{1,3})"] * 6))
_EXTENDED = re.compile(rb"\|(\d{1,5})\|(?:\)|$)")
_DIRECTIONS = {"RETR": "download", "STOR": "upload", "STOU": "upload", "APPE": "upload"}
_LISTINGS = ("LIST", "NLST", "MLSD")


@dataclass(slots=True)
class _Channel:
    """A data connection that was agreed on, and what it is for."""

    packet: int
    ends: Ends
    command: str = ""
    path: str = ""
    codings: tuple[str, ...] = ()
    resumed: bool = False
    status: int | None = None


class Ftp:
    """Control connections come first in a capture, and say what later connections carry."""

    def __init__(self, record: Record) -> None:
        self._record = record
        self._channels: defaultdict[tuple[str, int], list[_Channel]] = defaultdict(list)

    def control(self, ends: Ends, up: Stream, down: Stream) -> None:
        record, commands, replies = self._record, Cursor(up), Replies(down)
        user: tuple[str, int] | None = None
        channel = _Channel(0, ends)
        compressed = resumed = False
        while commands:
            if user and up.run_end(commands.at - 1) == commands.at:  # past a gap, it may be another
                self._unfinished(ends, user)
                user = None
            packet, line = commands.packet, commands.line()
            if not line:
                continue
            verb, _, argument = typed(line).partition(" ")
            verb, reply = verb.upper(), replies.to(packet, commands)
            status = reply and reply.code
            about = known(command=verb, argument=argument, status=status)
            record.state("ftp_command", typed(line), packet, ends, about)
            if verb in ("USER", "PASS"):
                user = self._login(ends, user, verb, (argument, packet), status)
            elif verb in ("PASV", "EPSV", "PORT", "EPRT"):
                channel = self._agree(ends, verb, line, reply, packet)
            elif verb == "MODE" and status == 200:
                compressed = argument.upper() == "Z"
            elif verb == "REST":
                resumed = argument != "0"
            elif verb in _DIRECTIONS or verb in _LISTINGS:
                if not channel.command or (channel.status or 0) >= 500:  # a refusal leaves it open
                    channel.command, channel.path, channel.status = verb, argument, status
                    channel.codings = ("deflate",) if compressed else ()
                    channel.resumed = resumed or verb == "APPE"
                resumed = False
        if user:
            self._unfinished(ends, user)

    def _unfinished(self, ends: Ends, user: tuple[str, int]) -> None:
        self._record.login(user[1], ends, known(username=user[0], mechanism="password"))

    def _login(
        self,
        ends: Ends,
        user: tuple[str, int] | None,
        verb: str,
        given: tuple[str, int],
        status: int | None,
    ) -> tuple[str, int] | None:
        """Give the name and packet of a USER command that still waits for its password."""
        if verb == "USER" and status in (None, 331):
            return given
        name, packet = given if verb == "USER" else user or ("", given[1])
        password = given[0] if verb == "PASS" else None
        outcome = None if status is None or 300 <= status < 400 else status < 300
        about = known(username=name, password=password, succeeded=outcome, mechanism="password")
        self._record.login(packet, ends, about)
        return None

    def _agree(
        self, ends: Ends, verb: str, line: bytes, reply: Reply | None, packet: int
    ) -> _Channel:
        passive = verb.endswith("SV")
        said = (reply.line if reply else b"") if passive else line
        channel = _Channel(packet, ends)
        addresses = [ends.server if passive else ends.client]  # behind NAT, it names another
        if numbers := _SIX_NUMBERS.search(said):
            port = int(numbers[5]) << 8 | int(numbers[6])
            addresses.append(typed(b".".join(numbers.groups()[:4])))
        elif extended := _EXTENDED.search(said):
            port = int(extended[1])
        else:
            return channel
        for address in dict.fromkeys(addresses):
            insort(self._channels[address, port], channel, key=lambda each: each.packet)
        return channel

    def data(self, flow: Flow, streams: list[Stream]) -> bool:
        """Take the file from a connection, if it was agreed on, and say whether it was."""
        for side in (1, 0):
            agreed = self._channels.get((flow.addresses[side], flow.ports[side]), [])
            index = bisect_right(agreed, flow.packet, key=lambda each: each.packet)
            if not index or not agreed[index - 1].command:
                continue
            channel = agreed[index - 1]
            if flow.addresses[1 - side] in (channel.ends.client, channel.ends.server):
                self._keep(channel, max(streams, key=lambda stream: len(stream.content)))
                channel.command = ""  # a channel serves once
                return True
        return False

    def _keep(self, channel: _Channel, stream: Stream) -> None:
        record, packet = self._record, stream.packet(0)
        content = record.expand(stream.content, channel.codings, packet)
        ended = channel.status == 226 or (stream.closed and channel.status in (None, 250))
        whole = stream.unbroken and ended and not (stream.cut or channel.resumed)
        stream.carved.append((0, len(stream.content)))
        if channel.command in _LISTINGS:
            record.keep(content, "listing", packet, whole)
        else:
            direction = _DIRECTIONS[channel.command]
            record.transfer(content, channel.path, direction, packet, channel.ends, whole)
