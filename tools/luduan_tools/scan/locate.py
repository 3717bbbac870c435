"""Finds text, hex or regular expressions in a scope: one query, or a list of 100,000."""

import hashlib
import re
from collections.abc import Iterator
from functools import lru_cache

from pydantic import Field, ValidationError, ValidationInfo, field_validator

from luduan_tools.contract.findings import Frozen, Item, Location
from luduan_tools.contract.invoke import explain
from luduan_tools.scan.hits import Hits, Query
from luduan_tools.scan.literals import Literals
from luduan_tools.scan.queries import parse_hex, parse_regex
from luduan_tools.scan.regexes import Regexes
from luduan_tools.scan.scopes import Joined, Scope, resolve

_DIGESTS = {32: "md5", 40: "sha1", 64: "sha256", 128: "sha512"}  # by their length in hex
_HEX = re.compile("[0-9a-fA-F]+")


class Queries(Frozen):
    terms: tuple[str, ...] = Field(
        default=(), description="Text, found as UTF-8, UTF-16 or GBK; or the hash of the file"
    )
    hex: tuple[str, ...] = Field(default=(), description="Bytes, such as '4d 5a ?? 00'")
    regex: tuple[str, ...] = Field(default=(), description="Python regular expressions")
    ignore_case: bool = Field(default=False, description="For terms and regular expressions")

    @field_validator("terms", "hex", "regex")
    @classmethod
    def _well_formed(cls, queries: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
        if "" in queries:
            raise ValueError("a query is empty")
        for text in queries if info.field_name != "terms" else ():
            (parse_hex if info.field_name == "hex" else parse_regex)(text)
        return queries


class Params(Queries):
    scope: Scope = "file"


class Search:
    """Queries, compiled."""

    def __init__(self, queries: Queries) -> None:
        terms, fold = dict.fromkeys(queries.terms), queries.ignore_case
        self.empty = not (terms or queries.hex or queries.regex)
        self.literals = Literals(terms, dict.fromkeys(queries.hex), fold)
        patterns = {Query("regex", text): parse_regex(text, fold) for text in queries.regex}
        for term in filter(_cased_beyond_ascii, terms if fold else ()):
            patterns[Query("term", term)] = parse_regex(re.escape(term), ignore_case=True)
        self.regexes = Regexes(patterns)
        self.digests: dict[str, dict[str, list[str]]] = {}
        for term in terms:
            if len(term) in _DIGESTS and _HEX.fullmatch(term):
                listed = self.digests.setdefault(_DIGESTS[len(term)], {})
                listed.setdefault(term.lower(), []).append(term)

    def match_digests(self, data: bytes, hits: Hits) -> None:
        for name, listed in self.digests.items():
            for term in listed.get(hashlib.new(name, data, usedforsecurity=False).hexdigest(), ()):
                hits.add(Query("term", term), Location(offset=0, length=len(data), encoding=name))


def _cased_beyond_ascii(term: str) -> bool:
    """Whether a term has letters whose case cannot be folded a byte at a time."""
    return not term.isascii() and any(c.lower() != c.upper() for c in term if not c.isascii())


def prepare(asset: bytes) -> Search:
    try:
        return Search(Queries.model_validate_json(asset))
    except ValidationError as error:
        raise ValueError(explain(error)) from None


_inline = lru_cache(maxsize=1)(Search)  # the parts of a bundle share one compilation


def run(data: bytes, params: Params, listed: Search | None) -> Iterator[Item]:
    searches = [search for search in (listed, _inline(params)) if search and not search.empty]
    if not searches:
        raise ValueError("nothing to search for: give terms, hex or regex")
    regions = yield from resolve(data, params.scope)
    scope, hits = Joined(regions), Hits()
    for search in searches:
        if params.scope == "file":
            search.match_digests(data, hits)
        search.literals.search(scope, hits)
        search.regexes.search(regions, hits)
    yield from hits.findings()
