"""The resource tree and the version resource."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

import pefile

from luduan_tools.contract.findings import Skipped
from luduan_tools.contract.sharing import per_sample
from luduan_tools.programs.mapped import Damaged, Span, guarded, unpack, wide_text
from luduan_tools.programs.pe.layout import Directory, Pe, parse

_TYPES = {number: name.removeprefix("RT_") for name, number in pefile.resource_type}
# Windows gives these a meaning. Any other type holds whatever its author likes.
_INTERPRETED = frozenset(_TYPES.values()) - {"RCDATA", "HTML"}
_BRANCH = 1 << 31
_MAX_DEPTH = 8  # Windows uses three levels: type, name, language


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
    tree = _Tree(parse(data))
    if tree.root:
        tree.descend(0, ())
    return tree.found, tree.faults[:10]


class _Tree:
    def __init__(self, pe: Pe) -> None:
        self.pe = pe
        self.root = pe.directories[Directory.RESOURCES][0]
        self.found: list[Resource] = []
        self.faults: list[Skipped] = []
        self.seen: set[int] = set()

    def descend(self, link: int, path: tuple[int | str, ...]) -> None:
        for entry in guarded("resources", self.entries(link, path)):
            if isinstance(entry, Skipped):
                self.faults.append(entry)
            elif entry[1] & _BRANCH:
                self.descend(entry[1] ^ _BRANCH, (*path, entry[0]))
            else:
                self.leaf(entry[1], (*path, entry[0]))

    def entries(self, link: int, path: tuple[int | str, ...]) -> Iterator[tuple[int | str, int]]:
        if link in self.seen or len(path) > _MAX_DEPTH:
            raise Damaged("the tree loops")
        self.seen.add(link)
        count = sum(self.pe.fields("12xHH", self.root + link))
        self.pe.spend(8 * count)
        table = self.pe.read(self.root + link + 16, 8 * count) if count else b""
        for label, target in struct.iter_unpack("<II", table):
            yield self.name(label ^ _BRANCH) if label & _BRANCH else label, target

    def name(self, link: int) -> str:
        size = 2 * self.pe.fields("H", self.root + link)[0]
        self.pe.spend(size)
        return wide_text(self.pe.read(self.root + link + 2, size))

    def leaf(self, link: int, path: tuple[int | str, ...]) -> None:
        kind, name, language, *_ = *path, 0, 0
        kind = _TYPES.get(kind, str(kind))
        try:
            address, size = self.pe.fields("II", self.root + link)
            start, end = self.pe.locate(address) if size else (0, 0)
        except Damaged as damage:
            self.faults.append(Skipped(f"resource {kind}/{name} not read: {damage}"))
            return
        stored = max(0, min(size, min(end, len(self.pe.data)) - start))
        if stored < size:
            self.faults.append(Skipped(f"resource {kind}/{name} is not all in the file"))
        if stored or not size:
            language = language if isinstance(language, int) else 0
            self.found.append(Resource(kind, str(name), language, start, stored))


def version_info(data: bytes) -> dict[str, str] | None:
    """The strings of the first VS_VERSIONINFO. Its numeric versions stand in for missing ones."""
    found, faults = resources(data)
    version = next((entry for entry in found if entry.type == "VERSION"), None)
    if version is None:
        if faults:
            raise Damaged("the resources are damaged")
        return None
    block = data[version.offset : version.offset + min(version.size, 0x10000)]
    strings: dict[str, str] = {}
    for _, value, end in _blocks(block, 0, 1):
        fixed = unpack("<2xH", block)[0]
        for key, tables, tables_end in _blocks(block, value + fixed, end):
            for _, first, last in (
                _blocks(block, tables, tables_end) if key == "StringFileInfo" else ()
            ):
                for name, start, stop in _blocks(block, first, last):
                    strings.setdefault(name, _terminated(block, start, stop)[0])
        if fixed >= 24:
            numbers = unpack("<8x8H", block, value)
            for name, (minor, major, revision, build) in (
                ("FileVersion", numbers[:4]),
                ("ProductVersion", numbers[4:]),
            ):
                strings.setdefault(name, f"{major}.{minor}.{build}.{revision}")
    return strings


def _blocks(block: bytes, start: int, end: int) -> Iterator[tuple[str, int, int]]:
    """The key of each block that starts in a range, and the range of its value and children."""
    while (start := start + -start % 4) < end and start + 6 <= len(block):
        stop = min(start + unpack("<H", block, start)[0], len(block))
        if stop <= start + 6:
            return
        stop = min(stop, end) if start else stop
        key, after = _terminated(block, start + 6, stop)
        yield key, after + -after % 4, stop
        start = stop


def _terminated(block: bytes, start: int, end: int) -> tuple[str, int]:
    stop = block.find(b"\0\0", start, end)
    while stop >= 0 and (stop - start) % 2:
        stop = block.find(b"\0\0", stop + 1, end)
    stop = stop if stop >= 0 else max(start, end - (end - start) % 2)
    return wide_text(block[start:stop]), stop + 2
