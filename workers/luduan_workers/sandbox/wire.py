"""Tagged, length-prefixed frames on a socket pair. Nothing here trusts the other end."""

import socket
import struct
import time
from collections.abc import Iterator, Sequence
from enum import Enum

_HEADER = struct.Struct("<cQ")
_CHUNK = 1 << 18

ORDER = struct.Struct("<3Q")  # for a child: its sample's offset and size, and its memory


class Tag(bytes, Enum):
    # supervisor to zygote
    IMPORT = b"i"  # a module's name; no reply
    PREPARE = b"p"  # JSON [module, digest], then CONTENT
    FORGET = b"g"  # an asset's digest
    WARM = b"w"  # get ready for many children; no reply
    SPLIT = b"s"  # with the socket of a new zygote
    FORK = b"f"  # an ORDER, with the child's socket and the sample
    END = b"e"  # a child's process id; no reply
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
    def __init__(self, connection: socket.socket) -> None:
        self.socket = connection
        self.deadline: float | None = None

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

    def header_with_descriptors(self) -> tuple[Tag, int, list[int]]:
        start, descriptors, _, _ = socket.recv_fds(self.socket, _HEADER.size, 2)
        return *_parse(start + self.read(_HEADER.size - len(start))), descriptors

    def receive(self) -> tuple[Tag, bytes]:
        """One whole frame, from an end that is trusted with its size."""
        tag, size = self.header()
        return tag, self.read(size)

    def read(self, size: int) -> bytes:
        return b"".join(self.chunks(size))

    def chunks(self, size: int) -> Iterator[bytes]:
        while size:
            self._arm()
            chunk = self.socket.recv(min(size, _CHUNK))
            if not chunk:
                raise EOFError
            size -= len(chunk)
            yield chunk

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
