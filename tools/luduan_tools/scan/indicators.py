"""URLs, hosts, addresses, registry keys, paths and wallets among a sample's strings."""

from collections.abc import Iterator

from luduan_tools.contract.findings import Basis, Finding, Frozen, Item, Location, Skipped
from luduan_tools.scan.candidates import Candidate, Survey
from luduan_tools.scan.shapes import shapes

MAX_INDICATORS = 200_000


class Params(Frozen):
    pass


def run(data: bytes, params: Params) -> Iterator[Item]:
    seen: dict[tuple[str, str], Finding] = {}
    for candidate in Survey(data).candidates():
        for finding in _findings(data, candidate):
            seen.setdefault((finding.kind, finding.value), finding)
        if len(seen) > MAX_INDICATORS:
            yield Skipped(f"stopped at the limit of {MAX_INDICATORS:,} indicators")
            break
    yield from seen.values()


def _findings(data: bytes, candidate: Candidate) -> Iterator[Finding]:
    offset, text, encoding, framed = candidate
    lead = data[max(0, offset - 40) : offset].replace(b"\0", b"").decode("latin-1")
    for kind, value, start, routine in shapes(text, lead + " ", framed):
        at = offset + len(text[:start].encode(encoding, "surrogateescape"))
        where = Location(
            offset=at, length=len(value.encode(encoding, "surrogateescape")), encoding=encoding
        )
        about: dict[str, str | int | bool] = {"boilerplate": True} if routine else {}
        yield Finding(kind=kind, value=value, basis=Basis.SEEN, where=where, about=about)
