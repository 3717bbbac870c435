"""Matches a pattern against bytes read as text, and says where in the bytes each match lies."""

import codecs
import re
from collections.abc import Iterator

# Each codec with an error handler under which text encodes back to its length in the sample.
_ERRORS = {
    "latin-1": "strict",
    "utf-8": "surrogateescape",
    "gbk": "surrogateescape",
    "utf-16le": "replace",
    "utf-16be": "replace",
}
for _name in _ERRORS:
    codecs.lookup(_name)  # a confined child cannot load one


class View:
    """Data read in one encoding, from byte `shift` on."""

    def __init__(self, data: bytes, codec: str, shift: int = 0) -> None:
        self._codec, self._errors, self._shift = codec, _ERRORS[codec], shift
        self._text = str(memoryview(data)[shift:], codec, self._errors)

    def matches(self, pattern: re.Pattern[str]) -> Iterator[tuple[int, int, str]]:
        """The offset, length in bytes and text of each match."""
        offset, read = self._shift, 0
        for found in pattern.finditer(self._text):
            offset += self._size(self._text[read : found.start()])
            read = found.start()
            yield offset, self._size(found[0]), found[0]

    def _size(self, text: str) -> int:
        return len(text.encode(self._codec, self._errors))
