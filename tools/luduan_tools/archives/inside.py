"""Finds the containers and encoded files that lie within text, a picture or other plain bytes."""

import heapq
import re
from collections.abc import Iterator
from typing import NamedTuple

from luduan_tools.archives.signatures import ENCODED, INSIDE
from luduan_tools.archives.streams import Fault, inflate
from luduan_tools.scan.sieve import Sieve

_TRIAL = 4096
_MARKS: dict[bytes, tuple[str, re.Pattern[bytes]]] = {
    start: (kind, re.compile(re.escape(start) + rest, re.DOTALL))
    for kind, start, rest in (*INSIDE, *ENCODED)
}
_SIEVE = Sieve(list(_MARKS))


class Place(NamedTuple):
    at: int
    kind: str
    mark_end: int


def places(data: bytes) -> Iterator[Place]:
    """In order. One pass for the start of every mark usually leaves none to search for."""
    return heapq.merge(*(_places(data, *_MARKS[start]) for start in _SIEVE.present(data)))


def _places(data: bytes, kind: str, mark: re.Pattern[bytes]) -> Iterator[Place]:
    for found in mark.finditer(data):
        at = found.start()
        head = data[at : at + _TRIAL]
        if kind != "gzip" or inflate(head, _TRIAL, "gzip").fault is not Fault.DAMAGED:
            yield Place(at, kind, found.end())
