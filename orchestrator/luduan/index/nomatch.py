"""Which searches need not run again, and which results are worth remembering.

Under a sample's SHA-256, each field is a search's id and a term set's id. Its value names the run,
the expiry, the time taken, and the positions in the set of the terms that hit. Term sets and
descriptions of searches are notes, stored once under their ids.
"""

import json
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from luduan.index.assets import Assets
from luduan.index.keys import Keys
from luduan.index.store import Row, Store, StoreError
from luduan.index.termsets import Query, TermSet, query_of
from luduan_tools.catalogue import CATALOGUE
from luduan_tools.contract.actions import Action, Result

ID_SIZE = 16
NO_TERMS = bytes(ID_SIZE)
NOTE = b"note"
BATCH = 500
RETRY_AFTER = 5.0


class Miss(NamedTuple):
    run: str
    expires: int
    seconds: float
    hits: tuple[int, ...]

    @classmethod
    def unpack(cls, value: bytes) -> "Miss":
        run, expires, milliseconds, *hits = value.decode().split()
        return cls(run, int(expires), int(milliseconds) / 1000, tuple(map(int, hits)))

    def pack(self) -> bytes:
        fields = (self.run, self.expires, round(self.seconds * 1000), *self.hits)
        return " ".join(map(str, fields)).encode()


@dataclass(frozen=True, slots=True)
class Remainder:
    """The part of a search that the index does not cover."""

    action: Action
    search: bytes
    new_terms: TermSet | None = None  # of a term search, those that no earlier one tried


class NoMatchIndex:
    def __init__(
        self,
        store: Store,
        keys: Keys,
        assets: Assets,
        run: str,
        lifetime: float,
        fresh: bool,
        warn: Callable[[str], None],
    ) -> None:
        self._store, self._keys, self._assets = store, keys, assets
        self._run, self._lifetime, self._fresh, self._warn = run, lifetime, fresh, warn
        self._sets: dict[bytes, TermSet | None] = {}
        self._untried: dict[tuple[bytes, ...], TermSet] = {}
        self._noted: set[bytes] = set()
        self._rows: list[Row] = []
        self._last: tuple[str, dict[bytes, bytes]] = ("", {})
        self._down_until = 0.0

    def recall(self, action: Action) -> Miss | Remainder | None:
        """A miss of the whole search, or what is left to run. None if it is no search."""
        if not CATALOGUE[action.tool].search:
            return None
        terms = self._assets.terms_of(action)
        search = self._keys.search(action, by_term=terms is not None)
        misses = dict(self._misses(action.sample, search))
        if terms is None:
            return misses.get(NO_TERMS) or Remainder(action, search)
        known = [(tried, miss) for id_, miss in misses.items() if (tried := self._term_set(id_))]
        known = [pair for pair in known if self._overlap(terms, pair[0])]
        if not known:
            return Remainder(action, search, terms)
        new = self._less(terms, *(tried for tried, _ in known))
        again = {tried.ordered[i] for tried, miss in known for i in miss.hits} & terms.queries
        if not new.queries and not again:
            return max((miss for _, miss in known), key=lambda miss: miss.expires)
        return Remainder(self._narrow(action, new, again), search, new)

    def remember(self, ran: Remainder, result: Result) -> None:
        """Store the misses of a completed, fully covered search. Anything less proves nothing."""
        if not result.conclusive or result.facts or result.members:
            return
        terms = ran.new_terms
        hits: tuple[int, ...] = ()
        if terms is not None:
            positions = {terms.positions.get(query_of(hit)) for hit in result.findings}
            hits = tuple(sorted(position for position in positions if position is not None))
            if len(hits) == len(terms.queries):
                return
            self._note(terms.id, terms.pack)
        elif result.findings:
            return
        action = ran.action
        self._note(ran.search, lambda: json.dumps([action.tool, action.scope]).encode())
        miss = Miss(self._run, int(time.time() + self._lifetime) + 1, result.seconds, hits)
        field = ran.search + (terms.id if terms else NO_TERMS)
        self._rows.append(Row(bytes.fromhex(action.sample), field, miss.pack()))
        if len(self._rows) >= BATCH:
            self.flush()

    def flush(self) -> None:
        rows, self._rows = self._rows, []
        if rows and self._up():
            try:
                return self._store.put(rows)
            except StoreError as error:
                self._fail(error)
        if rows:
            self._noted.clear()  # the notes may have been among them
        return None

    def _misses(self, sample: str, search: bytes) -> Iterator[tuple[bytes, Miss]]:
        if self._fresh:
            return
        if self._last[0] != sample:  # one read serves a sample's whole wave
            self._last = sample, self._get(bytes.fromhex(sample))
        now = time.time()
        for field, value in self._last[1].items():
            if field.startswith(search):
                with suppress(ValueError):  # a damaged entry is no entry
                    if (miss := Miss.unpack(value)).expires > now:
                        yield field[ID_SIZE:], miss

    def _term_set(self, id_: bytes) -> TermSet | None:
        if id_ not in self._sets:
            self._sets[id_] = self._assets.term_sets.get(id_) or read_term_set(self._get(id_), id_)
        return self._sets[id_]

    def _overlap(self, terms: TermSet, tried: TermSet) -> bool:
        return len(self._less(terms, tried).queries) < len(terms.queries)

    def _less(self, terms: TermSet, *tried: TermSet) -> TermSet:
        key = (terms.id, *sorted(earlier.id for earlier in tried))
        if key not in self._untried:
            self._untried[key] = TermSet(terms.queries.difference(*(t.queries for t in tried)))
        return self._untried[key]

    def _narrow(self, action: Action, new: TermSet, again: set[Query]) -> Action:
        """Most samples share the new terms, which compile once. Their own old hits go inline."""
        query = CATALOGUE[action.tool].query
        params = {name: value for name, value in action.params.items() if name not in query}
        asset = None
        if action.asset is None:
            again = again | new.queries
        elif new.queries:
            asset = self._assets.add_terms(new, bool(params.get("ignore_case")))
        return action.model_copy(update={"asset": asset, "params": params | TermSet(again).params})

    def _note(self, id_: bytes, content: Callable[[], bytes]) -> None:
        if id_ not in self._noted:
            self._noted.add(id_)
            self._rows.append(Row(id_, NOTE, content()))

    def _get(self, key: bytes) -> dict[bytes, bytes]:
        if self._up():
            try:
                return self._store.get(key)
            except StoreError as error:
                self._fail(error)
        return {}

    def _up(self) -> bool:
        return time.monotonic() >= self._down_until

    def _fail(self, error: StoreError) -> None:
        if not self._down_until:
            self._warn(f"The no-match index is out of reach, so searches run in full. {error}")
        self._down_until = time.monotonic() + RETRY_AFTER


def read_term_set(fields: dict[bytes, bytes], id_: bytes) -> TermSet | None:
    """The set in a note, unless it has expired or is damaged."""
    with suppress(KeyError, ValueError, zlib.error):
        if (terms := TermSet.unpack(fields[NOTE])).id == id_:
            return terms
    return None
