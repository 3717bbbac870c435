"""What the index holds, for people."""

import json
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cache

from luduan.index.nomatch import ID_SIZE, NO_TERMS, NOTE, Miss, read_term_set
from luduan.index.store import Store
from luduan.index.termsets import TermSet
from luduan_tools.contract.findings import Frozen


class Stats(Frozen):
    store: str
    samples: int
    entries: int
    bytes: int


class Entry(Frozen):
    sample: str
    tool: str
    scope: str
    terms: int | None  # how many missed, in a search for terms
    run: str
    expires: datetime


def stats(store: Store) -> Stats:
    counts = [count for key in _samples(store) if (count := len(store.get(key)))]
    return Stats(store=store.name, samples=len(counts), entries=sum(counts), bytes=store.size())


def entries(store: Store, sample: str | None = None) -> Iterator[Entry]:
    @cache
    def term_set(id_: bytes) -> TermSet | None:
        return read_term_set(store.get(id_), id_)

    @cache
    def search(id_: bytes) -> list[str]:
        return list(json.loads(store.get(id_).get(NOTE, b'["unknown", "unknown"]')))

    for key in [bytes.fromhex(sample)] if sample else _samples(store):
        for field, value in sorted(store.get(key).items()):
            miss, terms = Miss.unpack(value), term_set(field[ID_SIZE:])
            if miss.expires > time.time() and (terms or field.endswith(NO_TERMS)):
                tool, scope = search(field[:ID_SIZE])
                yield Entry(
                    sample=key.hex(),
                    tool=tool,
                    scope=scope,
                    terms=len(terms.queries) - len(miss.hits) if terms else None,
                    run=miss.run,
                    expires=datetime.fromtimestamp(miss.expires, UTC),
                )


def _samples(store: Store) -> Iterator[bytes]:
    return (key for key in store.keys() if len(key) > ID_SIZE)  # noqa: SIM118
