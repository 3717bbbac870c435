"""Dynamic tags, symbols and relocations of an ELF file.

They are read through the program headers, as the loader does, so section headers may be missing.
"""

import struct
from collections.abc import Iterator
from enum import IntEnum
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from luduan_tools.programs.elf_layout import PT_DYNAMIC, SHT_DYNSYM, SHT_SYMTAB, Elf
from luduan_tools.programs.mapped import Damaged, text

FUNCTION_TYPES = (2, 10)  # STT_FUNC, STT_GNU_IFUNC
_SYMBOL = {
    32: "name:u4 value:u4 size:u4 info:u1 other:u1 section:u2",
    64: "name:u4 info:u1 other:u1 section:u2 value:u8 size:u8",
}


class Tag(IntEnum):
    NEEDED = 1
    PLTRELSZ = 2
    HASH = 4
    STRTAB = 5
    SYMTAB = 6
    RELA = 7
    RELASZ = 8
    STRSZ = 10
    INIT = 12
    SONAME = 14
    RPATH = 15
    REL = 17
    RELSZ = 18
    PLTREL = 20
    JMPREL = 23
    INIT_ARRAY = 25
    INIT_ARRAYSZ = 27
    RUNPATH = 29
    RELRSZ = 35
    RELR = 36
    GNU_HASH = 0x6FFFFEF5
    VERSYM = 0x6FFFFFF0
    FLAGS_1 = 0x6FFFFFFB
    VERNEED = 0x6FFFFFFE
    MIPS_SYMTABNO = 0x70000011


class Relocations(NamedTuple):
    """The columns of one table. Without addends, each is the word already at its place."""

    places: NDArray[np.uint64]
    types: NDArray[np.uint64]
    symbols: NDArray[np.uint64]
    addends: NDArray[np.uint64] | None


class Symbols:
    def __init__(self, elf: Elf, table: bytes, strings: bytes) -> None:
        fields = (field.split(":") for field in _SYMBOL[elf.bits].split())
        row = np.dtype([(name, elf.order + code) for name, code in fields])
        self.rows: NDArray[Any] = np.frombuffer(table, row, len(table) // row.itemsize)
        self._elf, self._strings = elf, strings

    def names(self, chosen: NDArray[Any]) -> list[str]:
        return _names(self._elf, self._strings, self.rows["name"][chosen].tolist())

    def external(self, defined: bool) -> NDArray[np.intp]:
        """The indexes of the named symbols that are not local."""
        rows = self.rows
        shared = (rows["info"] >> 4 != 0) & (rows["name"] != 0)
        return np.flatnonzero(shared & ((rows["section"] != 0) == defined))


def _names(elf: Elf, strings: bytes, starts: list[int]) -> list[str]:
    names = []
    for start in starts:
        end = strings.find(0, start)
        if end < 0:
            raise Damaged("a name is outside the string table")
        if end - start > 64:
            elf.spend(end - start)
        names.append(text(strings[start:end]))
    return names


class Linking:
    def __init__(self, elf: Elf) -> None:
        self.elf = elf

    @cached_property
    def _entries(self) -> list[tuple[int, int]]:
        elf, entries = self.elf, list[tuple[int, int]]()
        header = next((h for h in elf.program_headers if h.type == PT_DYNAMIC), None)
        if header is None:
            return entries
        table, width = elf.content(header), elf.bits // 4
        for entry in struct.iter_unpack(
            elf.order + 2 * elf.word, table[: len(table) // width * width]
        ):
            if not entry[0]:
                return entries
            entries.append(entry)
        if len(table) < header.size:
            raise Damaged("the dynamic section is past the end of the file")
        return entries

    @cached_property
    def tags(self) -> dict[int, int]:
        return dict(self._entries)

    def table(self, address: Tag, size: Tag) -> bytes:
        present = address in self.tags and self.tags.get(size)
        return self.elf.read(self.tags[address], self.tags[size]) if present else b""

    @cached_property
    def _strings(self) -> bytes:
        return self.table(Tag.STRTAB, Tag.STRSZ)

    def named(self, *tags: Tag) -> list[str]:
        return _names(self.elf, self._strings, [at for tag, at in self._entries if tag in tags])

    @cached_property
    def static_symbols(self) -> Symbols:
        elf, headers = self.elf, self.elf.section_headers
        header = next((h for h in headers if h.type == SHT_SYMTAB), None)
        if header is None:
            if elf.section_fault:
                raise Damaged(elf.section_fault)
            return Symbols(elf, b"", b"")
        table = elf.content(header)
        if len(table) < header.size or header.link >= len(headers):
            raise Damaged("the symbol table is not all in the file")
        return Symbols(elf, table, elf.content(headers[header.link]))

    @cached_property
    def symbols(self) -> Symbols:
        """Those that it shares with other files. An object file has only static ones."""
        elf = self.elf
        if Tag.SYMTAB not in self.tags:
            return Symbols(elf, b"", b"") if elf.segments else self.static_symbols
        address, width = self.tags[Tag.SYMTAB], 24 if elf.bits == 64 else 16
        sizes = (
            h.size for h in elf.section_headers if (h.type, h.address) == (SHT_DYNSYM, address)
        )
        size = next(sizes, 0) or width * self._symbol_count()
        return Symbols(elf, elf.read(address, size), self._strings)

    def _symbol_count(self) -> int:
        """No tag gives it. The hash table covers the exports, and relocations name the imports."""
        elf, tags = self.elf, self.tags
        if elf.architecture == "mips" and Tag.MIPS_SYMTABNO in tags:
            return tags[Tag.MIPS_SYMTABNO]
        count = max((int(table.symbols.max()) + 1 for table in self.relocations()), default=0)
        if Tag.GNU_HASH in tags:
            size, first, bloom = elf.fields("3I", tags[Tag.GNU_HASH])
            buckets = tags[Tag.GNU_HASH] + 16 + bloom * elf.bits // 8
            last = max(elf.array("I", size, buckets), default=0)
            while (
                last >= max(first, 1)
                and not elf.fields("I", buckets + 4 * (size + last - first))[0] & 1
            ):
                elf.spend(64)
                last += 1
            return int(max(count, first, last + 1))
        return int(max(count, elf.fields("2I", tags[Tag.HASH])[1])) if Tag.HASH in tags else count

    def libraries_of(self, indexes: NDArray[np.intp]) -> list[str]:
        """The library that each import's version names, or "*" for whichever has it."""
        elf, files = self.elf, dict[int, str]()
        if not (Tag.VERSYM in self.tags and Tag.VERNEED in self.tags):
            return ["*"] * len(indexes)
        address, step = self.tags[Tag.VERNEED], -1
        while step:
            count, file, first, step = elf.fields("2xHIII", address)
            (library,) = _names(elf, self._strings, [file])
            elf.spend(64 * count)
            for _ in range(count):
                version, following = elf.fields("6xH4xI", address + first)
                files[version & 0x7FFF] = library
                first += following
            address += step
        versions = elf.array("H", len(self.symbols.rows), self.tags[Tag.VERSYM])
        return [files.get(versions[index] & 0x7FFF, "*") for index in indexes.tolist()]

    def relocations(self) -> Iterator[Relocations]:
        elf = self.elf
        shift = np.uint64(32 if elf.bits == 64 else 8)
        for address, size, columns in (
            (Tag.RELA, Tag.RELASZ, 3),
            (Tag.REL, Tag.RELSZ, 2),
            (Tag.JMPREL, Tag.PLTRELSZ, 3 if self.tags.get(Tag.PLTREL) == Tag.RELA else 2),
        ):
            table = self.table(address, size)
            if count := len(table) // (columns * elf.bits // 8):
                words = np.frombuffer(table, f"{elf.order}u{elf.bits // 8}", count * columns)
                places, info, *addends = words.astype(np.uint64).reshape(count, columns).T
                symbols = info >> shift
                yield Relocations(
                    places, info - (symbols << shift), symbols, next(iter(addends), None)
                )

    def packed_relocations(self) -> Iterator[int]:
        """The places in DT_RELR: an address, then bitmaps of the words that follow it."""
        elf, width, place = self.elf, self.elf.bits // 8, 0
        table = self.table(Tag.RELR, Tag.RELRSZ)
        for (entry,) in struct.iter_unpack(
            elf.order + elf.word, table[: len(table) // width * width]
        ):
            if entry & 1:
                elf.spend(entry.bit_count() * width)
                yield from (place + n * width for n in range(elf.bits - 1) if entry >> n + 1 & 1)
                place += (elf.bits - 1) * width
            else:
                yield entry
                place = entry + width
