"""Lists the const-strings and calls of Dalvik code by class and method."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Literal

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


Row = tuple[str, str, str | None, str, int]  # kind, value, member, symbol, instruction's offset


def _callee(dex: Dex, index: int) -> str:
    owner, name, descriptor = dex.method(index)
    return f"{dotted(owner)}.{name}{descriptor}"


_KINDS: dict[str, tuple[str, list[int], Callable[[Dex, int], str]]] = {
    "strings": ("string", opcodes.CONST_STRINGS, Dex.string),
    "calls": ("call", opcodes.INVOKES, _callee),
}


def run(data: bytes, params: Params) -> Iterator[Item]:
    code = code_of(data)
    yield from code.shortfalls()
    gaps: list[Skipped] = []
    found = rows(code, params, gaps)
    end = params.start + params.limit
    for kind, value, member, symbol, offset in islice(found, params.start, end):
        yield Finding(
            kind=kind,
            value=value,
            basis=Basis.MATCH if params.containing else Basis.SEEN,
            where=Location(member=member, symbol=symbol, offset=offset),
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

    for item in code.sweeps(wanted if params.class_name or params.scope == "app-strings" else None):
        if isinstance(item, Skipped):
            gaps.append(item)
        else:
            for shown in _KINDS if params.show == "both" else [params.show]:
                yield from _matching(*item, shown, params.containing.casefold(), gaps)


def _matching(
    member: str | None, swept: Sweep, shown: str, needle: str, gaps: list[Skipped]
) -> Iterator[Row]:
    kind, codes, describe = _KINDS[shown]
    dex, (methods, offsets, indexes) = swept.dex, (one.tolist() for one in swept.select(codes))
    values = {}
    for index in dict.fromkeys(indexes):
        try:
            text = describe(dex, index)
        except DAMAGE:
            gaps.append(Skipped(f"{member or 'the DEX file'}: some {shown} could not be read"))
            continue
        if not needle or needle in text.casefold():
            values[index] = text
    for method, offset, index in zip(methods, offsets, indexes, strict=True):
        if index in values:
            yield kind, values[index], member, symbol_of(dex, method), offset
