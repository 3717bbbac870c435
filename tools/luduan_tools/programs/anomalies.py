"""Oddities of layout that PE and ELF programs share."""

from collections.abc import Iterator
from typing import Any

from luduan_tools.programs.mapped import Mapped

_RANDOM = 7.5
_TELLING = 1024  # the entropy of fewer bytes says little


def odd_layout(program: Mapped, facts: dict[str, Any]) -> Iterator[str]:
    for segment in program.segments:
        if segment.flags.endswith("wx"):
            yield f"{segment.name or 'a nameless section'} is writable and executable"
    if program.entry and program.segments:
        start = program.segment_at(program.entry)
        if start is None:
            yield "the entry point is outside the program"
        elif "x" not in start.flags:
            yield f"the entry point is in {start.name}, which is not code"
    for section in facts.get("sections", ()):
        if "x" in section["flags"] and _random(section):
            yield f"the code in {section['name']} looks compressed or encrypted"
    if (overlay := facts.get("overlay")) and _random(overlay):
        yield f"{overlay['size']:,} bytes that look compressed or encrypted are appended"


def _random(piece: dict[str, Any]) -> bool:
    return bool(piece["size"] >= _TELLING and piece["entropy"] > _RANDOM)
