"""The scopes `dex-strings` and `app-strings`: the strings that Dalvik code holds as constants."""

from collections.abc import Callable, Iterator

from luduan_tools.android.code import code_of, symbol_of
from luduan_tools.android.damage import DAMAGE
from luduan_tools.android.dex.encoding import Tag
from luduan_tools.android.dex.file import Dex, dotted
from luduan_tools.android.dex.opcodes import CONST_STRINGS
from luduan_tools.android.dex.sweep import Sweep
from luduan_tools.contract.findings import Location, NotApplicable, Region, Skipped


def regions(data: bytes, scope: str) -> Iterator[Region | Skipped | NotApplicable]:
    """One region, in UTF-8, for each string of each method or static field.

    `where.offset` is that of the string's own bytes in its DEX file.
    """
    code = code_of(data)
    yield from code.shortfalls()
    wanted = code.ownership.owns if scope == "app-strings" else None
    empty = True
    for item in code.sweeps(wanted):
        for region in [item] if isinstance(item, Skipped) else _strings(*item, wanted):
            empty = False
            yield region
    if empty and code.files:
        yield NotApplicable(f"the scope {scope} holds no string")


def _strings(
    member: str | None, swept: Sweep, wanted: Callable[[str], bool] | None
) -> Iterator[Region | Skipped]:
    dex = swept.dex
    methods, _, strings = swept.select(CONST_STRINGS)
    symbols = {method: symbol_of(dex, method) for method in set(methods.tolist())}
    uses: list[tuple[str, int | None]] = list(
        zip(map(symbols.__getitem__, methods.tolist()), strings.tolist(), strict=True)
    )
    unread = 0
    for symbol, index in dict.fromkeys([*uses, *_field_values(dex, wanted)]):
        try:
            if index is not None:
                content = dex.string(index).encode("utf-8", "surrogatepass")
                where = Location(member=member, symbol=symbol, offset=dex.string_span(index)[0])
                yield Region(content, where)
                continue
        except DAMAGE:
            pass
        unread += 1
    if unread:
        yield Skipped(f"{member or 'the DEX file'}: {unread:,} constants could not be read")


def _field_values(
    dex: Dex, wanted: Callable[[str], bool] | None
) -> Iterator[tuple[str, int | None]]:
    """Dexers move `static String a = "b"` out of the code. None stands for an unreadable value."""
    for name, definition in dex.named_classes():
        if name and definition.values_at and (not wanted or wanted(name)):
            try:
                values = dex.constants_at(definition.values_at)
                if any(value.tag == Tag.STRING for value in values):
                    for field, value in zip(dex.members(definition)[0], values, strict=False):
                        if value.tag == Tag.STRING:
                            yield f"{dotted(name)}.{dex.field(field).name}", value.value
            except DAMAGE:
                yield dotted(name), None
