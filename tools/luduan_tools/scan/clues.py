"""Finds the few stretches of text that could hold an indicator, without reading the others."""

import re
from array import array
from collections.abc import Iterator

import hyperscan

from luduan_tools.scan.hosts import LAST_LABELS
from luduan_tools.scan.shapes import UNIX_ROOTS

# Every indicator holds one of these. They are loose, which keeps them quick to compile and scan.
_DOTTED = rb"[a-zA-Z0-9]\.[a-z][a-z]"
_NARROW = (
    rb"://",
    rb"\.(?:COM|NET|ORG)",
    rb"\d\.\d\d?\d?\.\d",
    rb"[A-Za-z0-9][%:]\\[\w$%.{\\]",
    rb"\\\\[\w.?][\w.\\-][\w.\\?-][\w.\\:-]",
    rb"HK[ELCU][A-Z\\:]",
    rb"(?i:ware|stem|stry)\\",
    b"/(?:%b)/" % "|".join(UNIX_ROOTS).encode(),
    rb"[23f][0-9a-f]{3}:[0-9a-f:]",
    rb"(?:^|[^a-zA-Z0-9])[1348T][1-9A-HJ-NP-Za-km-z]{32}",
    rb"c1[qp][a-z0-9]{8}",
    rb"0x[0-9a-fA-F]{16}",
)
_WIDE = (
    rb"[\w%.?]\0[\\:]\0[\w/\\$%.{:]\0[ -~]\0",
    rb"[a-zA-Z0-9]\0\.\0[a-zA-Z]\0[a-zA-Z]",
    rb"\d\0\.\0\d\0[\d.]\0",
    rb"/\0(?:%b)" % "|".join(r"\0".join(root[:3]) for root in UNIX_ROOTS).encode(),
    # A wallet follows a NUL, a byte-order mark or its length in .NET. A looser start is slow.
    rb"(?:\0[01348T]|[CE\xfe][13T]|U0|\xbf[48])\0(?:[a-zA-Z0-9]\0){7}",
)
_GO_OR_RUST = (rb"\xff Go buildinf:", rb"Go build ID: ", rb"/rustc/")

_IS_NARROW, _IS_WIDE, _IS_DOTTED, _IS_MARK = range(4)
_PATTERNS = {
    _DOTTED: _IS_DOTTED,
    **dict.fromkeys(_NARROW, _IS_NARROW),
    **dict.fromkeys(_WIDE, _IS_WIDE),
    **dict.fromkeys(_GO_OR_RUST, _IS_MARK),
}
_DATABASE = hyperscan.Database(mode=hyperscan.HS_MODE_VECTORED)  # compiles five times as fast
_DATABASE.compile(list(_PATTERNS), ids=list(_PATTERNS.values()))

_LAST_LABELS = frozenset(label.encode() for label in LAST_LABELS)
_LABEL = re.compile(rb"[a-z0-9-]{2,30}+(?![A-Z_(]|\.\w)")

_REACH = 300  # characters on each side of a clue; beyond them, only the last word is finished
_UTF8 = rb"[\xc3-\xdf][\x80-\xbf]|[\xe1-\xec\xef][\x80-\xbf]{2}"
_UTF8_BACKWARDS = rb"[\x80-\xbf][\xc3-\xdf]|[\x80-\xbf]{2}[\xe1-\xec\xef]"
_FORWARDS = (
    re.compile(rb"(?>[\t -~]++|%b)*+" % _UTF8),
    re.compile(rb"(?>[\t -~]\0)*+"),
)
_REST_OF_WORD = (re.compile(rb"[!#-&(-~]{0,8192}"), re.compile(rb"(?:[!#-&(-~]\0){0,8192}"))
_BACKWARDS = (
    re.compile(rb"(?>[\t -~]++|%b)*+" % _UTF8_BACKWARDS),
    re.compile(rb"(?>\0[\t -~])*+"),
)
# Nearly any two bytes are a CJK character, so other scripts count only if a terminator follows.
# Between two .NET strings stand a flag, 0 or 1, and a length, which must not be read as one.
_WIDE_LETTER = rb"[\xc0-\xff]\0|[\x02-\xff][\x04\x30\x4e-\x9f]|\0\x4e(?![ -~]\0)"
_WIDE_TAIL = re.compile(
    rb"(?:%b)(?>[ -~]\0|%b){0,300}+(?=[\0\r\n]\0|\x01|\Z)" % ((_WIDE_LETTER,) * 2)
)
_LONGEST_STRETCH = 1 << 20


class Survey:
    """One pass over the data, which notes where each stretch with a clue starts and ends."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self.go_or_rust = False
        self._bounds = (array("q"), array("q"))  # of narrow and of wide stretches
        self._settled = [0, 0]  # a clue that ends no later than this adds nothing
        _DATABASE.scan([data], self._on_clue)  # type: ignore[type-var]

    def stretches(self) -> Iterator[tuple[int, int, bool]]:
        """The start and end of each, and whether it is UTF-16."""
        for wide, bounds in enumerate(self._bounds):
            numbers = iter(bounds)
            for start, end in zip(numbers, numbers, strict=True):
                yield start, end, bool(wide)

    def _on_clue(self, clue: int, _start: int, end: int, _flags: int, _context: object) -> None:
        if clue == _IS_MARK:
            self.go_or_rust = True
        elif end <= self._settled[clue == _IS_WIDE]:
            return
        elif clue == _IS_DOTTED:  # by far the most common, and mostly a file name or a symbol
            label = _LABEL.match(self._data, end - 2)
            if label and label[0] in _LAST_LABELS:
                self._take(end, 0)
        else:
            self._take(end, clue == _IS_WIDE)

    def _take(self, at: int, wide: int) -> None:
        data, bounds, reach = self._data, self._bounds[wide], _REACH << wide
        if wide and data[at - 1]:  # the clue ends in the middle of a character
            at -= 1
        start = at - _end(_BACKWARDS[wide], data[max(0, at - reach) : at][::-1], 0)
        end = _end(_FORWARDS[wide], data, at, at + 2 * reach)
        if end < at + 2 * reach - 2:
            self._settled[wide] = end = _end(_WIDE_TAIL, data, end) if wide else end
        else:
            self._settled[wide], end = at + reach, _end(_REST_OF_WORD[wide], data, end)
        if bounds and start < bounds[-1] and (end - bounds[-1]) % (1 + wide) == 0:
            if bounds[-1] - bounds[-2] < _LONGEST_STRETCH:
                bounds[-1] = max(end, bounds[-1])
                return
            start = bounds[-1]
        elif at - start > reach - 3:  # leave out the word that the reach cut through
            word_end = _end(_REST_OF_WORD[wide], data, start, at)
            start = word_end if word_end < at else start
        if start < end:
            bounds.extend((start, end))


def _end(pattern: re.Pattern[bytes], data: bytes, at: int, limit: int = 1 << 62) -> int:
    return found.end() if (found := pattern.match(data, at, limit)) else at
