"""Shows a few bytes of a sample as hex."""

from collections.abc import Iterator

from pydantic import Field

from luduan_tools.contract.findings import Basis, Finding, Frozen, Item, Location, NotApplicable


class Params(Frozen):
    offset: int = Field(default=0, ge=0, description="Where to start")
    length: int = Field(default=64, gt=0, le=4096, description="How many bytes")


def run(data: bytes, params: Params) -> Iterator[Item]:
    if piece := data[params.offset : params.offset + params.length]:
        where = Location(offset=params.offset, length=len(piece), encoding="hex")
        yield Finding(kind="bytes", value=piece.hex(), basis=Basis.SEEN, where=where)
    else:
        yield NotApplicable(f"the sample has only {len(data):,} bytes")
