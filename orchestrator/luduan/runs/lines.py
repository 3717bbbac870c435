"""JSON lines that are safe to print, and that survive a kill in mid-write."""

import re
from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel

# UTF-8 for C1 controls, line and paragraph separators, and marks that reorder text.
# Each pattern starts with a literal, which `re` skips to quickly.
_UNRULY = (
    re.compile(rb"\xc2[\x80-\x9f]"),
    re.compile(rb"\xd8\x9c"),
    re.compile(rb"\xe2(?:\x80[\x8e\x8f\xa8-\xae]|\x81[\xa6-\xa9])"),
)


def as_line(model: BaseModel, *, sparse: bool = False) -> bytes:
    line = model.__pydantic_serializer__.to_json(model, exclude_none=sparse)
    for unruly in () if line.isascii() else _UNRULY:
        line = unruly.sub(lambda found: rb"\u%04x" % ord(found[0].decode()), line)
    return line + b"\n"


def whole_lines(path: Path) -> Iterator[bytes]:
    """Each line that was written to its end."""
    with path.open("rb") as file:
        yield from (line for line in file if line.endswith(b"\n"))
