"""Turns a table of readers into facts, so that damage costs only the facts that it touches."""

from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import Any

from luduan_tools.contract.findings import Fact, Skipped
from luduan_tools.programs.mapped import Mapped, whole
from luduan_tools.programs.packers import RANDOM

Readers = dict[str, Callable[[], Any]]

_MAX_ANOMALIES = 20
_UNPROVEN_IF_CUT = [Fact(name, None) for name in ("overlay", "packer", "go")]
_TELLING = 1024  # the entropy of fewer bytes says little


def read_facts(readers: Readers) -> Iterator[Fact | Skipped]:
    """A fact that the file lacks is null or empty. One that cannot be read is left out."""
    for name, reader in readers.items():
        value = whole(name, reader)
        yield value if isinstance(value, Skipped) else Fact(name, value)


def program_facts(
    program: Mapped, readers: Readers, oddities: Callable[[dict[str, Any]], Iterator[str]]
) -> Iterator[Fact | Skipped]:
    """The facts, then `anomalies`: those of any program, and the `oddities` of its format."""
    if program.truncated:
        yield Skipped(program.truncated)
    items = list(read_facts(readers))
    if program.truncated:
        items = [item for item in items if item not in _UNPROVEN_IF_CUT]
    yield from items
    facts = dict(item for item in items if isinstance(item, Fact))
    found = chain(_odd_layout(program, facts), oddities(facts))
    yield Fact("anomalies", list(islice(found, _MAX_ANOMALIES)))


def _odd_layout(program: Mapped, facts: dict[str, Any]) -> Iterator[str]:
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
    return bool(piece["size"] >= _TELLING and piece["entropy"] > RANDOM)
