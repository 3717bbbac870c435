"""Lists the const-strings and calls of Dalvik code by class and method."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Literal, NamedTuple

from pydantic import Field

from luduan_tools.android.code import Code, code_of, symbol_of
from luduan_tools.android.damage import DAMAGE
from luduan_tools.android.dex import opcodes
from luduan_tools.android.dex.file import Dex, dotted
from luduan_tools.android.dex.sweep import Sweep
from luduan_tools.contract.findings import Basis, Finding, Frozen, Item, Location, Skipped


class Params(Frozen):
    show: Literal["strings", "calls", "both"] = Field(default="strings", description="What to list")
    containing: str = Field(default="", description="Only values with this text, in any case")
    class_name: str = Field(default="", description="Only this class, or the classes of a package")
    scope: Literal["file", "dex-strings", "app-strings"] = Field(
        default="file", description="app-strings leaves out known libraries"
    )
    start: int = Field(default=0, ge=0, description="Rows to pass over")
    limit: int = Field(default=500, gt=0, description="Rows to give")


class Row(NamedTuple):
    kind: str
    value: str
    member: str | None
    dex: Dex
    method: int
    offset: int  # of the instruction


def _callee(dex: Dex, index: int) -> str:
    owner, name, descriptor = dex.method(index)
    return f"{dotted(owner)}.{name}{descriptor}"


_KINDS: dict[str, tuple[str, list[int], Callable[[Dex, int], str]]] = {
    "strings": ("string", [opcodes.CONST_STRING, opcodes.CONST_STRING_JUMBO], Dex.string),
    "calls": ("call", opcodes.INVOKES, _callee),
}


def run(data: bytes, params: Params) -> Iterator[Item]:
    code = code_of(data)
    yield from code.shortfalls()
    gaps: list[Skipped] = []
    found = rows(code, params, gaps)
    end = params.start + params.limit
    for row in islice(found, params.start, end):
        symbol = symbol_of(row.dex, row.method)
        yield Finding(
            kind=row.kind,
            value=row.value,
            basis=Basis.MATCH if params.containing else Basis.SEEN,
            where=Location(member=row.member, symbol=symbol, offset=row.offset),
            about={"class": symbol.rpartition(".")[0]},
        )
    if rest := sum(1 for _ in found):
        yield Skipped(f"{rest:,} more rows; ask again with start={end}")
    yield from gaps


def rows(code: Code, params: Params, gaps: list[Skipped]) -> Iterator[Row]:
    within = tuple(params.class_name + mark for mark in ".$")

    def wanted(descriptor: str) -> bool:
        if params.class_name and not f"{dotted(descriptor)}.".startswith(within):
            return False
        return params.scope != "app-strings" or code.ownership.owns(descriptor)

    for item in code.sweeps(wanted):
        if isinstance(item, Skipped):
            gaps.append(item)
        else:
            for shown in _KINDS if params.show == "both" else [params.show]:
                yield from _matching(*item, shown, params.containing.casefold(), gaps)


def _matching(
    member: str | None, swept: Sweep, shown: str, needle: str, gaps: list[Skipped]
) -> Iterator[Row]:
    kind, codes, describe = _KINDS[shown]
    values: dict[int, str | None] = {}
    for method, offset, index in swept.rows(codes):
        if index not in values:
            try:
                text = describe(swept.dex, index)
                values[index] = text if not needle or needle in text.casefold() else None
            except DAMAGE:
                values[index] = None
                gaps.append(Skipped(f"{member or 'the DEX file'}: some {shown} could not be read"))
        if (value := values[index]) is not None:
            yield Row(kind, value, member, swept.dex, method, offset)
