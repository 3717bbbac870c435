"""Moves bytes of any length through Redis, which holds only a few chunks of them at a time."""

import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import redis

from luduan_workers.fleet.layout import LEASE, PIPE, milliseconds

CHUNK = 1 << 20
DEPTH = 3
_NUMBER = 4  # bytes after each chunk, so that a lost one is noticed. An empty chunk is the last
_PAUSE = 0.001


class TransferError(Exception):
    """The other end went away, or sent what it should not have."""


def send(client: Any, name: str, pieces: Iterable[bytes]) -> None:
    key = PIPE + name
    try:
        for number, chunk in enumerate(_chunks(pieces)):
            chunk += number.to_bytes(_NUMBER)
            with client.pipeline() as batch:
                depth, _ = batch.rpush(key, chunk).pexpire(key, milliseconds(2 * LEASE)).execute()
            start = time.monotonic()
            while depth >= DEPTH:
                if (waited := time.monotonic() - start) > LEASE:
                    raise TransferError("the other end stopped reading")
                time.sleep(max(_PAUSE, waited / 4))
                depth = client.llen(key)
    except BaseException:
        with suppress(redis.RedisError):
            client.unlink(key)
        raise


def receive(client: Any, name: str) -> Iterator[bytes]:
    number, last = 0, time.monotonic()
    while time.monotonic() - last < LEASE:
        if popped := client.blpop(PIPE + name, 1):
            chunk, mark = popped[1][:-_NUMBER], popped[1][-_NUMBER:]
            if mark != number.to_bytes(_NUMBER) or len(chunk) > CHUNK:
                raise TransferError("a chunk was lost")
            if not chunk:
                return
            yield chunk
            number, last = number + 1, time.monotonic()
    raise TransferError("the other end stopped sending")


def _chunks(pieces: Iterable[bytes]) -> Iterator[bytes]:
    held = bytearray()
    for piece in pieces:
        held += piece
        while len(held) >= CHUNK:
            yield bytes(held[:CHUNK])
            del held[:CHUNK]
    if held:
        yield bytes(held)
    yield b""


class Reader:
    """Takes exact lengths from a stream of chunks."""

    def __init__(self, chunks: Iterable[bytes | memoryview]) -> None:
        self._chunks = iter(chunks)
        self._rest = memoryview(b"")

    def take(self, size: int) -> Iterator[bytes]:
        while size:
            if not self._rest:
                self._rest = memoryview(next(self._chunks, b""))
                if not self._rest:
                    raise TransferError("it ended early")
            piece, self._rest = self._rest[:size], self._rest[size:]
            size -= len(piece)
            whole = piece.obj
            yield whole if isinstance(whole, bytes) and len(whole) == len(piece) else bytes(piece)

    def read(self, size: int) -> bytes:
        return b"".join(self.take(size))

    def finish(self) -> None:
        if self._rest or any(self._chunks):
            raise TransferError("it went on past its stated length")
