"""Finds regular expressions, by reading a region in each encoding in turn."""

import codecs
import re
from collections.abc import Iterator, Mapping

from luduan_tools.contract.findings import Region
from luduan_tools.scan.hits import Hits, Query
from luduan_tools.scan.scopes import place

# Each codec with an error handler under which text encodes back to its length in the sample.
_ERRORS = {
    "latin-1": "strict",
    "utf-8": "surrogateescape",
    "gbk": "surrogateescape",
    "utf-16le": "replace",
    "utf-16be": "replace",
}
for _name in _ERRORS:
    codecs.lookup(_name)

_WIDE_VIEWS = (("utf-16le", 0), ("utf-16le", 1), ("utf-16be", 0), ("utf-16be", 1))
_NAMES_A_CHARACTER = re.compile(r"[^\0-\x7f]|\\[uUN]")


class Regexes:
    def __init__(self, patterns: Mapping[Query, re.Pattern[str]]) -> None:
        self._all = dict(patterns)
        self._unicode = {q: p for q, p in patterns.items() if _NAMES_A_CHARACTER.search(p.pattern)}
        self._bytewise = {q: p for q, p in patterns.items() if q not in self._unicode}

    def search(self, regions: list[Region], hits: Hits) -> None:
        for region in regions if self._all else ():
            for codec, shift, patterns in self._views(region):
                if wanted := [query for query in patterns if hits.wants(query)]:
                    text = str(memoryview(region.content)[shift:], codec, _ERRORS[codec])
                    for query in wanted:
                        for start, raw in _matches(patterns[query], text, codec):
                            where = place(region, shift + start, len(raw), _label(codec, raw))
                            hits.add(query, where)
                            if not hits.wants(query):
                                break

    def _views(self, region: Region) -> Iterator[tuple[str, int, dict[Query, re.Pattern[str]]]]:
        """Each codec and alignment that could show a match, with the patterns to try on it."""
        if region.where.encoding == "utf-16le":
            yield "utf-16le", 0, self._all
            return
        yield "latin-1", 0, self._bytewise  # one character a byte, so that `\x90` is that byte
        yield "utf-8", 0, self._unicode
        yield "gbk", 0, self._unicode
        if wide := self._all if b"\0" in region.content else self._unicode:
            for codec, shift in _WIDE_VIEWS:
                yield codec, shift, wide


def _matches(pattern: re.Pattern[str], text: str, codec: str) -> Iterator[tuple[int, bytes]]:
    """The offset and the bytes of each match."""
    offset = read = 0
    for found in pattern.finditer(text):
        offset += len(text[read : found.start()].encode(codec, _ERRORS[codec]))
        read = found.start()
        yield offset, found[0].encode(codec, _ERRORS[codec])


def _label(codec: str, raw: bytes) -> str | None:
    if codec != "latin-1":
        return codec
    return "utf-8" if raw.isascii() else None
