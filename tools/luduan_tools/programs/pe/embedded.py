"""The files in a PE's resources, data and overlay, and what a raw scan of it cannot see."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from luduan_tools.contract.findings import Item, Skipped
from luduan_tools.contract.sharing import per_sample
from luduan_tools.programs.carve import Carver
from luduan_tools.programs.mapped import Span, guarded
from luduan_tools.programs.packers import packer_of, unopened
from luduan_tools.programs.pe.layout import Directory, parse
from luduan_tools.programs.pe.managed import binary_values, managed_resources
from luduan_tools.programs.pe.resources import resources

if TYPE_CHECKING:
    from luduan_tools.archives.unpack import Params


def members(data: bytes, params: "Params") -> Iterator[Item]:
    return guarded("program", _members(data, params.max_member_size))


@per_sample
def packer(data: bytes) -> str | None:
    pe = parse(data)
    return packer_of(pe, pe.overlay + [entry.span for entry in resources(data)[0] if entry.raw])


def _members(data: bytes, max_size: int) -> Iterator[Item]:
    pe = parse(data)
    if pe.truncated:
        yield Skipped(pe.truncated)
    if name := packer(data):
        yield unopened(name)
    carver = Carver(pe, max_size)
    found, faults = resources(data)
    yield from faults
    for entry in found:
        yield from carver.carve(_named(entry.span), deep=entry.raw)
    yield from guarded("managed resources", _managed(data, carver))
    yield from carver.among_sections(pe.sections)
    # No signature covers this table, so a payload can be added to a signed program there.
    if all(certificates := pe.directories[Directory.CERTIFICATES]):
        yield from carver.among(Span("certificates", *certificates))
    for piece in pe.overlay:
        # Searched, an installer's payload would come out as thousands of nameless scraps.
        yield from carver.carve(piece, deep=not name)


def _managed(data: bytes, carver: Carver) -> Iterator[Item]:
    for resource in managed_resources(data):
        parse(data).spend(resource.size)
        if resource.name.startswith("costura.") and resource.name.endswith(".compressed"):
            yield carver.inflated(_named(resource))
        else:
            for value in binary_values(data, resource):
                yield from carver.carve(_named(value))


def _named(span: Span) -> Span:
    return span._replace(name=f"resources/{span.name}")
