"""Resolves a scope to the bytes that it names, and maps places in them back to the sample."""

from bisect import bisect_right
from collections.abc import Generator, Iterator, Sequence
from itertools import accumulate
from typing import Annotated

from pydantic import AfterValidator, Field

from luduan_tools.contract.findings import Location, NotApplicable, Region, Skipped
from luduan_tools.scan.scope_names import ANDROID_SCOPES, FORMS, check_scope, parse_range


def _checked(text: str) -> str:
    check_scope(text)
    return text


Scope = Annotated[str, AfterValidator(_checked), Field(description=f"Where to look: {FORMS}")]

_START = Location(offset=0)


def resolve(data: bytes, scope: str) -> Generator[Skipped | NotApplicable, None, list[Region]]:
    """Yield what stands in the way, and return the regions: `found = yield from resolve(...)`."""
    regions = []
    explained = False
    for item in _regions(data, scope):
        if not isinstance(item, Region):
            explained = True
            yield item
        elif item.content or scope == "file":  # an empty file has hashes, and rules can match it
            regions.append(item)
    if not regions and not explained:
        yield NotApplicable(f"there is nothing in {scope}")
    return regions


def _regions(data: bytes, scope: str) -> Iterator[Region | Skipped | NotApplicable]:
    if scope == "file":
        yield Region(data, _START)
    elif scope.startswith("range:"):
        start, end = parse_range(scope)
        yield Region(data[start:end], Location(offset=start))
    elif scope in ANDROID_SCOPES:
        from luduan_tools.android.regions import regions as android_regions

        yield from android_regions(data, scope)
    else:
        from luduan_tools.programs.regions import regions as program_regions

        yield from program_regions(data, scope)


def place(region: Region, start: int, length: int, encoding: str | None = None) -> Location:
    """The location of `region.content[start : start + length]`."""
    where = region.where
    return Location(
        offset=None if where.offset is None else where.offset + start,
        length=length,
        encoding=encoding,
        address=None if where.address is None else where.address + start,
        section=where.section,
        member=where.member,
        packet=where.packet,
        symbol=where.symbol,
    )


class Joined:
    """Regions laid end to end, so that one pass scans any number of them."""

    _GAP = b"\xff\xff\0\0\n"  # ends a string in every encoding

    def __init__(self, regions: Sequence[Region]) -> None:
        self.regions = regions
        self.content = self._GAP.join([region.content for region in regions])
        sizes = (len(region.content) + len(self._GAP) for region in regions)
        self._starts = list(accumulate(sizes, initial=0))

    def region_at(self, start: int, length: int) -> tuple[Region, int] | None:
        """The one region that holds all of these bytes, and where they start in it."""
        index = bisect_right(self._starts, start) - 1
        region, inside = self.regions[index], start - self._starts[index]
        return (region, inside) if inside + length <= len(region.content) else None

    def place(self, start: int, length: int, encoding: str | None = None) -> Location | None:
        held = self.region_at(start, length)
        return place(*held, length, encoding) if held else None
