"""Tagged, length-prefixed frames on a socket pair. Nothing here trusts the other end."""

import socket
import struct
import time
from collections.abc import Iterator, Sequence
from enum import Enum

_HEADER = struct.Struct("<cQ")
_CHUNK = 1 << 18
_AHEAD = 1 << 14
_ROOM_FOR_DESCRIPTORS = socket.CMSG_LEN(2 * 4)

ORDER = struct.Struct("<4Q")  # a child's number, its sample's offset and size, and its memory


class Tag(bytes, Enum):
    # supervisor to zygote
    IMPORT = b"i"  # a module's name; no reply
    PREPARE = b"p"  # JSON [module, digest], then CONTENT
    FORGET = b"g"  # an asset's digest
    WARM = b"w"  # get ready for many children; no reply
    SPLIT = b"s"  # with the socket of a new zygote
    FORK = b"f"  # an ORDER, with the child's socket and the sample; only the child replies
    END = b"e"  # a child's number; no reply
    AUTOPSY = b"a"  # the same, answered with its exit code
    # supervisor to child
    RUN = b"r"  # a module's name, a newline, a request
    # replies
    OK = b"o"
    ERROR = b"x"
    NEED = b"n"  # the name of a module that the child cannot import for itself
    MEMBER = b"m"  # JSON [name, type], then CONTENT
    CONTENT = b"c"
    RESULT = b"z"


_TAGS = {tag.value: tag for tag in Tag}


class ProtocolError(Exception):
    """The other end sent what it may not."""


class Wire:
    def __init__(self, connection: socket.socket, reads_ahead: bool = False) -> None:
        """Reading ahead spares calls, but would lose the descriptors that come with a frame."""
        self.socket = connection
        self.deadline: float | None = None
        self._least = _AHEAD if reads_ahead else 0
        self._held = b""

    def send(self, tag: Tag, payload: bytes = b"", descriptors: Sequence[int] = ()) -> None:
        header = _HEADER.pack(tag, len(payload))
        self._arm()
        if descriptors:
            socket.send_fds(self.socket, [header + payload], descriptors)
        elif len(payload) < _CHUNK:
            self.socket.sendall(header + payload)
        else:
            self.socket.sendall(header)
            self.socket.sendall(payload)

    def send_each(self, tag: Tag, payloads: Sequence[bytes]) -> None:
        self._arm()
        self.socket.sendall(b"".join(_HEADER.pack(tag, len(each)) + each for each in payloads))

    def header(self) -> tuple[Tag, int]:
        return _parse(self.read(_HEADER.size))

    def receive(self) -> tuple[Tag, bytes]:
        """One whole frame, from an end that is trusted with its size."""
        tag, size = self.header()
        return tag, self.read(size)

    def receive_with_descriptors(self) -> tuple[Tag, bytes, list[int]]:
        """`socket.recv_fds` runs more Python, and a zygote pays for each page that it touches."""
        start, extras, _, _ = self.socket.recvmsg(_HEADER.size, _ROOM_FOR_DESCRIPTORS)
        tag, size = _parse(start + self.read(_HEADER.size - len(start)))
        return tag, self.read(size), memoryview(extras[0][2]).cast("i").tolist() if extras else []

    def read(self, size: int) -> bytes:
        first = self._some(size) if size else b""
        return first if len(first) == size else b"".join([first, *self.chunks(size - len(first))])

    def chunks(self, size: int) -> Iterator[bytes]:
        while size:
            size -= len(chunk := self._some(size))
            yield chunk

    def _some(self, most: int) -> bytes:
        if not (held := self._held):
            self._arm()
            if not (held := self.socket.recv(min(max(most, self._least), _CHUNK))):
                raise EOFError
        self._held = held[most:]
        return held[:most]

    def _arm(self) -> None:
        if self.deadline is not None:
            left = self.deadline - time.monotonic()
            if left <= 0:
                raise TimeoutError
            self.socket.settimeout(left)


def _parse(header: bytes) -> tuple[Tag, int]:
    tag, size = _HEADER.unpack(header)
    if tag not in _TAGS:
        raise ProtocolError("a frame of no known kind")
    return _TAGS[tag], size
