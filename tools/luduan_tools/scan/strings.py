"""Lists the strings in a scope, a page at a time."""

import heapq
from collections.abc import Iterator
from itertools import islice
from typing import Literal, get_args

from pydantic import Field

from luduan_tools.contract.findings import Basis, Finding, Frozen, Item, Region, Skipped
from luduan_tools.scan import runs
from luduan_tools.scan.runs import Run
from luduan_tools.scan.scope_names import STRING_SCOPES
from luduan_tools.scan.scopes import Scope, place, resolve

Encoding = Literal["ascii", "utf-8", "utf-16", "gbk"]

MAX_STRING = 1 << 16  # characters of one finding; a longer string is given in pieces


class Params(Frozen):
    scope: Scope = "file"
    containing: str = Field(default="", description="Only strings that hold this, in any case")
    min_length: int = Field(
        default=5, ge=2, le=1000, description="An East Asian character counts as two"
    )
    encodings: tuple[Encoding, ...] = Field(default=get_args(Encoding), min_length=1)
    skip: int = Field(default=0, ge=0, le=1 << 40, description="Strings to pass over, for paging")
    limit: int = Field(default=2000, ge=1, le=200_000, description="The most strings to list")


def run(data: bytes, params: Params) -> Iterator[Item]:
    regions = yield from resolve(data, params.scope)
    wanted = params.containing.casefold()
    # A short string that is asked for by its text is not to be hidden by the default length.
    shortest = params.min_length
    if wanted and "min_length" not in params.model_fields_set:
        shortest = max(2, min(shortest, runs.width(wanted)))
    listing = (
        (region, piece)
        for region in regions
        for found in _strings(region, params, shortest)
        if wanted in found.text.casefold()
        for piece in _pieces(found)
    )
    end = params.skip + params.limit
    for region, found in islice(listing, params.skip, end):
        where = place(region, found.start, found.length, found.encoding)
        yield Finding(kind="string", value=found.text, basis=Basis.SEEN, where=where)
    if next(listing, None):
        yield Skipped(f"stopped at the limit of {params.limit:,} strings; skip={end} gives more")


def _strings(region: Region, params: Params, shortest: int) -> Iterator[Run]:
    data, encodings = region.content, params.encodings
    if params.scope in STRING_SCOPES:
        codec = "utf-16le" if params.scope == "user-strings" else "utf-8"
        if runs.width(text := data.decode(codec, "surrogatepass")) >= shortest:
            yield Run(0, len(data), codec, text)
        return
    sources = []
    if "ascii" in encodings or "utf-8" in encodings:
        sources.append(runs.narrow(data, shortest, "utf-8" in encodings))
    if "gbk" in encodings:
        sources.append(runs.gbk(data, shortest))
    if "utf-16" in encodings:
        codec = "utf-16be" if data.startswith(b"\xfe\xff") else "utf-16le"
        sources += [runs.wide(data, shortest, codec, shift) for shift in (0, 1)]
    covered = 0
    for found in heapq.merge(*sources, key=lambda found: (found.start, -found.length)):
        if found.start + found.length > covered:  # else it is a piece of another, misread
            covered = found.start + found.length
            yield found


def _pieces(found: Run) -> Iterator[Run]:
    if len(found.text) <= MAX_STRING:
        yield found
        return
    start = found.start
    for at in range(0, len(found.text), MAX_STRING):
        text = found.text[at : at + MAX_STRING]
        length = len(text.encode(found.encoding, "replace"))
        yield Run(start, length, found.encoding, text)
        start += length
