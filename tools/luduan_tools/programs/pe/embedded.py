"""The files in a PE's resources and overlay, and what a raw scan of it cannot see."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from luduan_tools.contract.findings import Item, Skipped
from luduan_tools.contract.sharing import per_sample
from luduan_tools.programs.carve import carve
from luduan_tools.programs.mapped import guarded
from luduan_tools.programs.packers import packer_of, unopened
from luduan_tools.programs.pe.layout import parse
from luduan_tools.programs.pe.resources import resources

if TYPE_CHECKING:
    from luduan_tools.archives.unpack import Params


def members(data: bytes, params: "Params") -> Iterator[Item]:
    return guarded("the program is", _members(data, params.max_member_size))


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
    found, faults = resources(data)
    yield from faults
    for entry in found:
        pe.spend(entry.size)
        span = entry.span._replace(name=f"resources/{entry.span.name}")
        yield from carve(data, span, max_size, deep=entry.raw)
    for piece in pe.overlay:
        yield from carve(data, piece, max_size, deep=not name)
