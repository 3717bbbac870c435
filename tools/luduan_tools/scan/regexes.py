"""Finds regular expressions, by reading a region in each encoding in turn."""

import re
from collections.abc import Iterator, Mapping

from luduan_tools.contract.findings import Region
from luduan_tools.scan.hits import Hits, Query
from luduan_tools.scan.scopes import place
from luduan_tools.scan.views import View

_WIDE_VIEWS = (("utf-16le", 0), ("utf-16le", 1), ("utf-16be", 0), ("utf-16be", 1))
_NAMES_A_CHARACTER = re.compile(r"[^\0-\x7f]|\\[uUN]")

Patterns = Mapping[Query, re.Pattern[str]]


class Regexes:
    def __init__(self, patterns: Patterns) -> None:
        self._all = patterns
        self._unicode = {q: p for q, p in patterns.items() if _NAMES_A_CHARACTER.search(p.pattern)}
        self._bytewise = {q: p for q, p in patterns.items() if q not in self._unicode}

    def search(self, regions: list[Region], hits: Hits) -> None:
        for region in regions if self._all else ():
            for codec, shift, patterns in self._views(region):
                if wanted := [query for query in patterns if hits.wants(query)]:
                    view = View(region.content, codec, shift)
                    for query in wanted:
                        for start, length, text in view.matches(patterns[query]):
                            hits.add(query, place(region, start, length, _label(codec, text)))
                            if not hits.wants(query):
                                break
                    del view  # before the next one is built

    def _views(self, region: Region) -> Iterator[tuple[str, int, Patterns]]:
        """Each codec and alignment that could show a match, with the patterns to try on it."""
        data = region.content
        if region.where.encoding == "utf-16le":
            yield "utf-16le", 0, self._all
            return
        yield "latin-1", 0, self._bytewise  # one character a byte, so that `\x90` is that byte
        # In `user=.{2};` a dot may stand for a character of several bytes.
        yield "utf-8", 0, self._unicode if data.isascii() else self._all
        yield "gbk", 0, self._unicode
        if wide := self._all if b"\0" in data else self._unicode:
            for codec, shift in _WIDE_VIEWS:
                yield codec, shift, wide


def _label(codec: str, text: str) -> str | None:
    if codec != "latin-1":
        return codec
    return "utf-8" if text.isascii() else None
