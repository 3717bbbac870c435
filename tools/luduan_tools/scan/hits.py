"""Collects the places where queries occur, up to a cap for each query."""

from collections.abc import Iterator
from typing import NamedTuple

from luduan_tools.contract.findings import Basis, Finding, Location

MAX_LOCATIONS = 20  # of one query in one sample
_MAX_REPEATS = 10_000  # locations after a query's first, of all queries together


class Query(NamedTuple):
    kind: str  # term, hex or regex
    text: str


class Hits:
    def __init__(self) -> None:
        self._places: dict[Query, list[Location]] = {}
        self._repeats = 0

    def wants(self, query: Query) -> bool:
        held = self._places.get(query)
        return not held or (len(held) < MAX_LOCATIONS and self._repeats < _MAX_REPEATS)

    def add(self, query: Query, where: Location | None) -> None:
        if where is None:
            return
        held = self._places.setdefault(query, [])
        if not any(_same_place(where, other) for other in held):
            self._repeats += bool(held)
            held.append(where)

    def findings(self) -> Iterator[Finding]:
        for query in sorted(self._places):
            for where in sorted(self._places[query], key=lambda w: (w.member or "", w.offset or 0)):
                yield Finding(kind=query.kind, value=query.text, basis=Basis.MATCH, where=where)


def _same_place(one: Location, other: Location) -> bool:
    """UTF-16 text of one byte order also reads as the other, a byte away."""
    if one.offset is None or other.offset is None:
        return one == other
    slack = {one.encoding, other.encoding} == {"utf-16le", "utf-16be"}
    beside = abs(one.offset - other.offset) <= slack
    return beside and (one.member, one.symbol) == (other.member, other.symbol)
