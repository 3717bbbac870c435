"""Makes an `Image` of a PE or ELF file."""

import struct
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from luduan_tools.contract.findings import NotApplicable, Skipped
from luduan_tools.programs import elf_layout
from luduan_tools.programs.elf_linking import FUNCTION_TYPES, Linking, Symbols, Tag
from luduan_tools.programs.image import Image, Import
from luduan_tools.programs.mapped import Damaged, Mapped, text, unpack, whole
from luduan_tools.programs.operands import among
from luduan_tools.programs.pe import layout, linking, origin
from luduan_tools.programs.pe.layout import Directory

_POINTER_RELOCATIONS = (3, 10)  # IMAGE_REL_BASED_HIGHLOW and _DIR64
_COFF_FUNCTION = 0x20
_CHAINED = 0x20  # UNW_FLAG_CHAININFO: a piece of another function
# The ELF relocations that store an address: absolute, GLOB_DAT, JUMP_SLOT and RELATIVE.
_STORES_ADDRESS = {
    "x86": (1, 6, 7, 8),
    "x86-64": (1, 6, 7, 8),
    "arm": (2, 21, 22, 23),
    "arm64": (257, 1025, 1026, 1027),
}


def headers_of(data: bytes) -> Mapped | None:
    """The parse that the tools of one sample share."""
    if layout.is_pe(data):
        return layout.parse(data)
    return elf_layout.parse(data) if elf_layout.is_elf(data) else None


def load(data: bytes) -> Image | Skipped | NotApplicable:
    if layout.is_pe(data):
        return whole("headers", lambda: _PeImage(layout.Pe(data)))
    if elf_layout.is_elf(data):
        return whole("headers", lambda: _ElfImage(elf_layout.Elf(data)))
    return NotApplicable("not a PE or ELF program")


class _PeImage(Image):
    format = "pe"
    file: layout.Pe

    def _imports(self) -> Iterator[tuple[int, Import]]:
        for table in (Directory.IMPORTS, Directory.DELAY_IMPORTS):
            for name, functions, *_ in linking.imports(self.file, table):
                for slot, function in functions.items():
                    yield self.base + slot, Import(name, linking.ordinal_name(name, function))

    def _exports(self) -> Iterator[tuple[str, int]]:
        for name, address, forwarded in linking.exports(self.file):
            if not forwarded:
                yield name, self.base + address

    def _symbols(self) -> Iterator[tuple[str, int]]:
        pe, auxiliary = self.file, 0
        table = pe.data[pe.symbols : pe.names] if pe.symbols else b""
        table = table[: len(table) // layout.SYMBOL_SIZE * layout.SYMBOL_SIZE]
        for name, value, section, kind, following in struct.iter_unpack("<8sIhHxB", table):
            if auxiliary:
                auxiliary -= 1
                continue
            auxiliary = following
            if kind == _COFF_FUNCTION and 0 < section <= len(pe.sections):
                if name.startswith(b"\0\0\0\0"):
                    start = pe.names + int.from_bytes(name[4:], "little")
                    name = pe.data[start : start + 512]
                address = self.base + pe.sections[section - 1].address + value
                yield text(name.partition(b"\0")[0]), address

    def _relocations(self) -> Iterator[tuple[int, int]]:
        pe, at = self.file, 0
        table = pe.table(Directory.RELOCATIONS)
        while at + 8 <= len(table):
            page, size = unpack("<II", table, at)
            if size < 8:
                return
            content = self.read(self.base + page, 4096 + 8)
            for entry in unpack(f"<{(size - 8) // 2}H", table, at + 8):
                if entry >> 12 in _POINTER_RELOCATIONS:
                    place = entry & 0xFFF
                    word = content[place : place + self.bits // 8]
                    yield self.base + page + place, int.from_bytes(word, "little")
            at += size

    def _initialisers(self) -> Iterator[int]:
        yield from (self.base + callback for callback in origin.tls_callbacks(self.file))

    def _functions(self) -> Iterator[tuple[int, int | None]]:
        for section in self.sections:
            if section.name in (".eh_frame", ".eh_fram"):
                yield from self._unwound(section.address)
                break
        table, base = self.file.table(Directory.EXCEPTIONS), self.base
        if self.architecture == "x86-64":
            first = last = 0
            for start, end, unwind in struct.iter_unpack("<3I", table[: len(table) // 12 * 12]):
                if start != last or not self.read(base + unwind, 1).ljust(1, b"\0")[0] & _CHAINED:
                    first = start
                last = end
                yield base + first, base + end
        elif self.architecture == "arm64":
            for start, unwind in struct.iter_unpack("<2I", table[: len(table) // 8 * 8]):
                packed = unwind & 3
                words = (
                    unwind >> 2 & 0x7FF if packed else self.file.fields("I", unwind)[0] & 0x3FFFF
                )
                yield base + start, base + start + 4 * words


class _ElfImage(Image):
    format = "elf"
    file: elf_layout.Elf

    def __init__(self, file: elf_layout.Elf) -> None:
        if not file.segments:
            raise Damaged("it has no loadable segments, so its code has no addresses")
        super().__init__(file)
        self._linking = Linking(file)

    def _pointers(self) -> Iterator[tuple[int, int, int | None]]:
        """The place, symbol index and addend of each relocation that stores an address."""
        kinds = _STORES_ADDRESS.get(self.architecture)
        if not kinds:
            raise Damaged(f"Luduan does not know the relocations of {self.architecture}")
        for places, types, symbols, addends in self._linking.relocations():
            chosen = among(types, np.array(kinds, np.uint64))
            added = [None] * int(chosen.sum()) if addends is None else addends[chosen].tolist()
            yield from zip(places[chosen].tolist(), symbols[chosen].tolist(), added, strict=True)

    def _imports(self) -> Iterator[tuple[int, Import]]:
        table = self._linking.symbols
        indexes = table.external(defined=False)
        imported = map(Import, self._linking.libraries_of(indexes), table.names(indexes))
        by_index = dict(zip(indexes.tolist(), imported, strict=True))
        for place, symbol, _ in self._pointers():
            if symbol in by_index:
                yield place, by_index[symbol]

    def _exports(self) -> Iterator[tuple[str, int]]:
        table = self._linking.symbols
        indexes = table.external(defined=True)
        for name, value in zip(
            table.names(indexes), table.rows["value"][indexes].tolist(), strict=True
        ):
            if value:
                yield name, value

    def _symbols(self) -> Iterator[tuple[str, int]]:
        if not self.file.section_fault:
            table = self._linking.static_symbols
            chosen = _defined_functions(table)
            yield from zip(table.names(chosen), table.rows["value"][chosen].tolist(), strict=True)

    def _relocations(self) -> Iterator[tuple[int, int]]:
        rows, mask = self._linking.symbols.rows, (1 << self.bits) - 1
        for place, symbol, addend in self._pointers():
            if not symbol:
                yield place, self._word(place) if addend is None else addend
            elif symbol < len(rows) and rows["section"][symbol]:
                yield place, int(rows["value"][symbol]) + (addend or 0) & mask
        for place in self._linking.packed_relocations():
            yield place, self._word(place)

    def _word(self, address: int) -> int:
        return int(self.file.fields(self.file.word, address)[0])

    def _initialisers(self) -> Iterator[int]:
        tags, width = self._linking.tags, self.bits // 8
        if tags.get(Tag.INIT):
            yield tags[Tag.INIT]
        start, size = tags.get(Tag.INIT_ARRAY, 0), tags.get(Tag.INIT_ARRAYSZ, 0)
        arrays = ((s.address, s.size) for s in self.sections if s.name == ".init_array")
        start, size = (start, size) if start else next(arrays, (0, 0))
        for index, stored in enumerate(self.file.array(self.file.word, size // width, start)):
            target = self.relocations.get(start + index * width, stored)
            if target and self.is_code(target):
                yield target

    def _functions(self) -> Iterator[tuple[int, int | None]]:
        elf = self.file
        frames = [section.address for section in self.sections if section.name == ".eh_frame"]
        for header in elf.program_headers:
            if header.type == elf_layout.PT_GNU_EH_FRAME and header.size and not frames:
                frames = [header.address + 4 + elf.fields("4xi", header.address)[0]]
        if frames:
            yield from self._unwound(frames[0])
        tables = [self._linking.symbols]
        tables += [] if elf.section_fault else [self._linking.static_symbols]
        for table in tables:
            for start, size in table.rows[_defined_functions(table)][["value", "size"]].tolist():
                if size:
                    yield start, start + size


def _defined_functions(table: Symbols) -> NDArray[np.intp]:
    rows = table.rows
    return np.flatnonzero(
        among(rows["info"] & 15, np.array(FUNCTION_TYPES)) & (rows["section"] != 0)
    )
