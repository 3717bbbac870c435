"""Finds terms and hex strings. A sieve says which occur in a window; only those are looked for."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cache
from itertools import groupby

from luduan_tools.scan.addresses import ADDRESS, is_host
from luduan_tools.scan.hits import Hits, Query
from luduan_tools.scan.queries import parse_hex
from luduan_tools.scan.scopes import Joined
from luduan_tools.scan.sieve import MOST_FOR_HYPERSCAN, Sieve

_WINDOW = 64 << 10
_LONGEST_ANCHOR = 160

# ASCII text in UTF-16 is the same in both byte orders, but for a NUL before or after it.
_WIDE = "utf-16"
_WIDE_TEXT = re.compile(rb"(?:\0[^\0]){0,2000}")
_ASTRAL = re.compile("[\U00010000-\U0010ffff]")

# An encoding (None for hex), and the bytes to find or a pattern for them.
Needle = tuple[str | None, bytes | re.Pattern[bytes]]


class Literals:
    def __init__(self, terms: Collection[str], hexes: Collection[str], ignore_case: bool) -> None:
        self._caseless = frozenset(terms if ignore_case else filter(_has_no_case, terms))
        # A long list is sifted without NULs, so that one anchor serves UTF-8 and UTF-16 alike.
        self._squeeze = 2 * len(terms) + len(hexes) > MOST_FOR_HYPERSCAN
        self._queries: dict[bytes, list[Query]] = {}
        self._longest = 6 * max(map(len, terms), default=0)  # an emoji is 6 bytes in MUTF-8
        for term in terms:
            plain = self._squeeze and term.isascii() and "\0" not in term
            for raw in (term.encode(),) if plain else _spellings(term):
                self._add(raw, Query("term", term))
        for text in hexes:
            pairs = parse_hex(text)
            self._add(_anchor(pairs), Query("hex", text))
            self._longest = max(self._longest, len(pairs))
        self._sieve = Sieve([anchor for anchor in self._queries if anchor], bool(self._caseless))

    def _add(self, raw: bytes, query: Query) -> None:
        anchor = self._sifted(raw[-_LONGEST_ANCHOR:])
        self._queries.setdefault(anchor.lower() if self._caseless else anchor, []).append(query)

    def _sifted(self, raw: bytes) -> bytes:
        return raw.translate(None, b"\0") if self._squeeze else raw

    def _folds(self, query: Query) -> bool:
        return query.kind == "term" and query.text in self._caseless

    def search(self, scope: Joined, hits: Hits) -> None:
        sieve, step = self._sieve, max(_WINDOW, 4 * self._longest)
        spent: set[bytes] = set()
        for base in range(0, len(scope.content) if self._queries else 0, step):
            raw = scope.content[base : base + step + self._longest]
            suspects = list(self._queries.get(b"", ()))  # nothing but NULs, which the sieve lacks
            for anchor in sieve.present(self._sifted(raw)):
                if wanted := list(filter(hits.wants, self._queries[anchor])):
                    suspects += wanted
                else:
                    spent.add(anchor)
            folded = raw.lower() if self._caseless and suspects else raw
            for query in dict.fromkeys(suspects):
                window = folded if self._folds(query) else raw
                for encoding, sought in self._needles(query):
                    for start, end in _occurrences(sought, window, step):
                        if not hits.wants(query):
                            break
                        self._record(scope, hits, query, encoding, base + start, end - start)
            if sieve.clogged:
                sieve = sieve.without(spent)

    def _needles(self, query: Query) -> list[Needle]:
        if query.kind == "hex":
            return [(None, _hex_pattern(query.text))]
        forms = _spellings(query.text).items()
        return [(encoding, raw.lower() if self._folds(query) else raw) for raw, encoding in forms]

    def _record(
        self, scope: Joined, hits: Hits, query: Query, encoding: str | None, at: int, length: int
    ) -> None:
        if not (held := scope.region_at(at, length)):
            return
        region, inside = held
        if encoding == _WIDE:
            if not (encoding := _byte_order(region.content, inside, inside + length)):
                return
            at, length = at - (encoding == "utf-16be"), length + 1
        elif self._folds(query) and encoding in ("utf-16le", "utf-16be", "gbk"):
            # Folding also changed bytes that are halves of other characters.
            found = scope.content[at : at + length].decode(encoding, "replace")
            if found.lower() != query.text.lower():
                return
        hits.add(query, scope.place(at, length, encoding))


def _has_no_case(term: str) -> bool:
    """A host's name has none, alone or in an address with no path."""
    if not (term.isascii() and (found := ADDRESS.fullmatch(term))):
        return False
    return found["host"].islower() and found["path"] in (None, "/") and is_host(found["host"])


def _spellings(term: str) -> dict[bytes, str]:
    """A term's bytes in each encoding that gives different ones."""
    if term.isascii() and "\0" not in term:
        return {term.encode("utf-16le")[:-1]: _WIDE, term.encode(): "utf-8"}
    forms = {term.encode(name, "surrogatepass"): name for name in ("utf-16be", "utf-16le")}
    with suppress(UnicodeEncodeError):
        forms[term.encode("gbk")] = "gbk"
    paired = _ASTRAL.sub(_surrogates, term)
    forms[paired.encode("utf-8", "surrogatepass").replace(b"\0", b"\xc0\x80")] = "mutf-8"
    with suppress(UnicodeEncodeError):
        forms[term.encode()] = "utf-8"
    return forms


def _surrogates(found: re.Match[str]) -> str:
    high, low = divmod(ord(found[0]) - 0x10000, 0x400)
    return chr(0xD800 + high) + chr(0xDC00 + low)


def _byte_order(data: bytes, start: int, end: int) -> str | None:
    """The encoding of ASCII characters parted by NULs, if a NUL also stands beside them."""
    little = data.startswith(b"\0", end)
    if not start or data[start - 1]:
        return "utf-16le" if little else None
    if not little or start % 2 == 0:
        return "utf-16le" if little else "utf-16be"
    # Both fit. Only big-endian text has a NUL before its first character and none after its last.
    earlier = data[max(0, start - 4000) : start][::-1]
    first, last = _WIDE_TEXT.match(earlier), _WIDE_TEXT.match(data, end)
    assert first and last
    big = earlier.startswith(b"\0", first.end()) and not data.startswith(b"\0", last.end())
    return "utf-16be" if big or data.startswith(b"\xfe\xff") else "utf-16le"


def _anchor(pairs: list[str]) -> bytes:
    """The run of whole bytes that is least likely to occur by chance."""
    runs = (run for wild, run in groupby(pairs, lambda pair: "?" in pair) if not wild)
    return max((bytes.fromhex("".join(run)) for run in runs), key=lambda r: (len(set(r)), len(r)))


@cache
def _hex_pattern(text: str) -> re.Pattern[bytes]:
    def one(pair: str) -> str:
        if "?" not in pair:
            return rf"\x{pair}"
        if pair == "??":
            return "."
        return "[" + "".join(rf"\x{pair}".replace("?", d) for d in "0123456789abcdef") + "]"

    return re.compile("".join(map(one, parse_hex(text))).encode(), re.DOTALL)


def _occurrences(
    sought: bytes | re.Pattern[bytes], window: bytes, before: int
) -> Iterator[tuple[int, int]]:
    """Every occurrence that starts below `before`; later ones belong to the next window."""
    at = -1
    if isinstance(sought, bytes):
        while 0 <= (at := window.find(sought, at + 1)) < before:
            yield at, at + len(sought)
    else:
        while (found := sought.search(window, at + 1)) and (at := found.start()) < before:
            yield found.span()
