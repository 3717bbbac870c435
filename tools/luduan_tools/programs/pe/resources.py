"""The resource tree and the version resource."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from luduan_tools.contract.findings import Skipped
from luduan_tools.contract.sharing import per_sample
from luduan_tools.programs.mapped import Damaged, Span, guarded, text
from luduan_tools.programs.pe.layout import Directory, Pe, by_pefile, parse
from luduan_tools.programs.pe.reader import pefile

TYPES = {number: name.removeprefix("RT_") for name, number in pefile.resource_type}
# Windows gives these a meaning. Any other type holds whatever its author likes.
_INTERPRETED = frozenset(TYPES.values()) - {"RCDATA", "HTML"}


class Resource(NamedTuple):
    type: str
    name: str
    language: int
    offset: int
    size: int

    @property
    def span(self) -> Span:
        return Span(f"{self.type}/{self.name}", self.offset, self.size)

    @property
    def raw(self) -> bool:
        return self.type not in _INTERPRETED


@per_sample
def resources(data: bytes) -> tuple[list[Resource], list[Skipped]]:
    """Those that can be read, and why the others cannot."""
    pe = parse(data)
    items = (
        list(guarded("resources", _leaves(pe))) if pe.directories[Directory.RESOURCES][0] else []
    )
    faults = [item for item in items if isinstance(item, Skipped)]
    return [item for item in items if isinstance(item, Resource)], faults[:10]


def _leaves(
    pe: Pe, branch: Any = None, path: tuple[int | str, ...] = ()
) -> Iterator[Resource | Skipped]:
    if not (branch := branch or pe.directory(Directory.RESOURCES)):
        raise Damaged("the tree is malformed, or wider than pefile's 4,096 entries")
    for entry in branch.entries:
        label = entry.id if entry.name is None else text(entry.name.string or b"")
        if hasattr(entry, "directory"):
            yield from _leaves(pe, entry.directory, (*path, label))
        else:
            yield from _leaf(pe, entry.data.struct, (*path, label))
    # pefile leaves a branch at its first fault, and at a loop does not even warn.
    if len(branch.entries) < branch.struct.NumberOfNamedEntries + branch.struct.NumberOfIdEntries:
        yield Skipped("resources not read in full: the tree loops, is malformed or is too large")


def _leaf(pe: Pe, place: Any, path: tuple[int | str, ...]) -> Iterator[Resource | Skipped]:
    kind, name, language, *_ = *path, 0, 0
    kind, size = TYPES.get(kind, str(kind)), place.Size
    try:
        start, end = pe.locate(place.OffsetToData) if size else (0, 0)
    except Damaged as damage:
        yield Skipped(f"resource {kind}/{name} not read: {damage}")
        return
    stored = max(0, min(size, min(end, len(pe.data)) - start))
    if stored < size:
        yield Skipped(f"resource {kind}/{name} is not all in the file")
    if stored or not size:
        yield Resource(kind, str(name), language if isinstance(language, int) else 0, start, stored)


def version_info(data: bytes) -> dict[str, str] | None:
    """The strings of the first VS_VERSIONINFO. Its numeric versions stand in for missing ones."""
    found, faults = resources(data)
    parsed = parse(data).parsed
    by_pefile(parsed.read_versions)
    if not hasattr(parsed, "VS_FIXEDFILEINFO"):
        if faults or any(entry.type == "VERSION" for entry in found):
            raise Damaged("the resources are damaged")
        return None
    strings: dict[str, str] = {}
    for block in next(iter(getattr(parsed, "FileInfo", ())), ()):
        for table in getattr(block, "StringTable", ()):
            for name, value in table.entries.items():
                strings.setdefault(text(name), text(value))
    fixed = parsed.VS_FIXEDFILEINFO[0]
    for name in ("FileVersion", "ProductVersion"):
        halves = (divmod(getattr(fixed, name + half), 1 << 16) for half in ("MS", "LS"))
        strings.setdefault(name, ".".join(str(number) for half in halves for number in half))
    return strings
