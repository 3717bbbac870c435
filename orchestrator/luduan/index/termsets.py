"""Sets of search terms, which the index stores once and refers to."""

import hashlib
import json
import zlib
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

from luduan_tools.contract.findings import Finding

# Each parameter of `locate`, by the kind of finding that its hits have.
_PARAMETERS = {"term": "terms", "hex": "hex", "regex": "regex"}

Query = tuple[str, str]  # parameter, pattern


def query_of(hit: Finding) -> Query:
    return _PARAMETERS[hit.kind], hit.value


class TermSet:
    def __init__(self, queries: Iterable[Query]) -> None:
        self.queries = frozenset(queries)

    @classmethod
    def of(cls, params: Mapping[str, Any]) -> "TermSet":
        return cls((name, query) for name in _PARAMETERS.values() for query in params.get(name, ()))

    @classmethod
    def unpack(cls, packed: bytes) -> "TermSet":
        return cls.of(json.loads(zlib.decompress(packed)))

    @cached_property
    def ordered(self) -> list[Query]:
        return sorted(self.queries)

    @cached_property
    def positions(self) -> dict[Query, int]:
        return {query: position for position, query in enumerate(self.ordered)}

    @cached_property
    def params(self) -> dict[str, list[str]]:
        listed: dict[str, list[str]] = {}
        for name, query in self.ordered:
            listed.setdefault(name, []).append(query)
        return listed

    @cached_property
    def id(self) -> bytes:
        return hashlib.sha256(json.dumps(self.params).encode()).digest()[:16]

    def pack(self) -> bytes:
        return zlib.compress(json.dumps(self.params).encode(), 1)

    def asset(self, ignore_case: bool) -> bytes:
        """The form that `locate` prepares."""
        return json.dumps({**self.params, "ignore_case": ignore_case}).encode()
