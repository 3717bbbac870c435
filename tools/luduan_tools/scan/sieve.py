"""Tells which of many byte strings occur in a piece of data."""

from collections.abc import Iterable, Sequence

import hyperscan
from ahocorasick_rs import BytesAhoCorasick

# Hyperscan scans ten times as fast as an automaton, but takes ten times as long to compile, and
# loses its lead as its hash tables fill.
MOST_FOR_HYPERSCAN = 12_000
_MATCHES_PER_PATTERN_BUILT = 100  # reporting this many costs about as much as building one pattern


class Sieve:
    def __init__(self, patterns: Sequence[bytes], caseless: bool = False) -> None:
        """With `caseless`, the patterns are in lower case and are found in any."""
        self.patterns, self._caseless = patterns, caseless
        self._surplus = 0
        self._database: hyperscan.Database | None = None
        if len(patterns) > MOST_FOR_HYPERSCAN:
            self._automaton = BytesAhoCorasick(patterns)
        elif patterns:
            # The binding's literal mode cuts a pattern at its first NUL, so these are escaped.
            escaped = [
                b"\\x" + pattern.hex(" ").encode().replace(b" ", b"\\x") for pattern in patterns
            ]
            self._database = hyperscan.Database(mode=hyperscan.HS_MODE_VECTORED)  # quicker to build
            flags = hyperscan.HS_FLAG_SINGLEMATCH | caseless * hyperscan.HS_FLAG_CASELESS
            self._database.compile(escaped, flags=flags)

    def present(self, data: bytes | memoryview) -> list[bytes]:
        found: set[int] = set()
        if self._database:
            self._database.scan([data], lambda index, *_: found.add(index))  # type: ignore[type-var]
        elif self.patterns:
            data = bytes(data).lower() if self._caseless else data
            matches = self._automaton.find_matches_as_indexes(data, overlapping=True)
            found.update([match[0] for match in matches])
            self._surplus += len(matches) - len(found)
        return [self.patterns[index] for index in sorted(found)]

    @property
    def clogged(self) -> bool:
        """Whether repeats have cost more than building a sieve without their patterns would."""
        return self._surplus > len(self.patterns) * _MATCHES_PER_PATTERN_BUILT

    def without(self, spent: Iterable[bytes]) -> "Sieve":
        self._surplus = 0
        gone = set(spent)
        return Sieve([p for p in self.patterns if p not in gone], self._caseless) if gone else self
