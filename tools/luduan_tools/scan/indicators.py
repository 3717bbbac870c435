"""URLs, hosts, addresses, registry keys, paths and wallets among a sample's strings."""

from collections.abc import Iterator
from typing import NamedTuple

from luduan_tools.contract.findings import Basis, Finding, Frozen, Item, Location, Skipped
from luduan_tools.scan.candidates import Candidate, candidates
from luduan_tools.scan.shapes import Shape, shapes

MAX_INDICATORS = 200_000

_LEAD = 40  # bytes before a string that may hold its label, such as `FileVersion`
_REMEMBERED = 50_000  # short strings, so that a repeated one is read once
_BREAKS = frozenset(" \n\t\"'<>()[]`")


class Params(Frozen):
    pass


class _Sighting(NamedTuple):
    inexact: bool
    routine: bool  # a host is routine only if it never appears otherwise
    offset: int
    encoding: str


def run(data: bytes, params: Params) -> Iterator[Item]:
    return indicators(data)


def indicators(data: bytes) -> Iterator[Finding | Skipped]:
    """Each distinct indicator, at its most telling place."""
    best: dict[tuple[str, str], _Sighting] = {}
    read: set[tuple[str, bool, bool]] = set()
    settled: set[str] = set()  # values of which no later sighting could say more
    for candidate in candidates(data):
        if (key := (candidate.text, candidate.framed, candidate.glued)) in read:
            continue
        if (
            len(read) < _REMEMBERED
            and len(candidate.text) < 200
            and not candidate.text[0].isdigit()
        ):
            read.add(key)
        for shape, sighting in _sightings(data, candidate, settled):
            held = best.setdefault((shape.kind, shape.value), sighting)
            if sighting < held:
                best[shape.kind, shape.value] = sighting
            if not sighting.inexact and (shape.kind == "url" or not shape.routine):
                settled.add(shape.value)
        if len(best) > MAX_INDICATORS:
            yield Skipped(f"stopped at the limit of {MAX_INDICATORS:,} indicators")
            break
    for (kind, value), sighting in sorted(best.items(), key=lambda item: item[1].offset):
        yield _finding(kind, value, sighting)


def _sightings(
    data: bytes, candidate: Candidate, settled: set[str]
) -> Iterator[tuple[Shape, _Sighting]]:
    offset, text, encoding, framed, glued = candidate
    lead = ""
    if text[0].isdigit():
        lead = data[max(0, offset - _LEAD) : offset].replace(b"\0", b"").decode("latin-1") + " "
    measured = 0
    for shape in shapes(text, lead, framed, settled):
        offset += len(text[measured : shape.start].encode(encoding, "surrogateescape"))
        measured = shape.start
        inexact = glued and not _stands_clear(shape, text)
        yield shape, _Sighting(inexact, shape.routine, offset, encoding)


def _stands_clear(shape: Shape, text: str) -> bool:
    """Whether the text around a value shows where it ends, though strings run together here."""
    before = text[max(0, shape.start - 2) : shape.start]
    after = text[shape.start + len(shape.value) :][:2].lstrip(".,")[:1]
    if shape.kind in ("url", "path", "registry"):  # these show where they start
        return after in _BREAKS or shape.value.endswith((".pdb", ".rs", ".go"))
    if before == "//":
        return after in _BREAKS or after in ("/", ":")
    return before[-1:] in _BREAKS and after in _BREAKS


def _finding(kind: str, value: str, sighting: _Sighting) -> Finding:
    about: dict[str, str | int | bool] = {}
    if sighting.routine:
        about["boilerplate"] = True
    if sighting.inexact:
        about["exact"] = False
    length = len(value.encode(sighting.encoding, "surrogateescape"))
    where = Location(offset=sighting.offset, length=length, encoding=sighting.encoding)
    return Finding(kind=kind, value=value, basis=Basis.SEEN, where=where, about=about)
