"""The headers of a PE file: where its sections, tables and overlay are."""

import struct
from collections.abc import Callable
from enum import IntEnum
from typing import Any

from luduan_tools.contract.sharing import per_sample
from luduan_tools.programs.mapped import Damaged, Mapped, Section, text
from luduan_tools.programs.pe.reader import Reader, pefile

SYMBOL_SIZE = 18
_PAGE = 0x1000
_SECTOR = 0x200
_SECTION_ROW = 40
# By the top three bits of a section's characteristics: write, read, execute.
_FLAGS = ("---", "--x", "r--", "r-x", "-w-", "-wx", "rw-", "rwx")
_MACHINES = {
    number: name.removeprefix("IMAGE_FILE_MACHINE_").lower()
    for name, number in pefile.machine_types
} | {0x14C: "x86", 0x8664: "x86-64", 0x1C4: "arm"}


class Directory(IntEnum):
    EXPORTS = 0
    IMPORTS = 1
    RESOURCES = 2
    EXCEPTIONS = 3
    CERTIFICATES = 4  # the only one given by file offset
    RELOCATIONS = 5
    DEBUG = 6
    TLS = 9
    DELAY_IMPORTS = 13
    CLR = 14


_PARSERS = {
    Directory.IMPORTS: "parse_import_directory",
    Directory.RESOURCES: "parse_resources_directory",
    Directory.DEBUG: "parse_debug_directory",
    Directory.TLS: "parse_directory_tls",
}


def by_pefile(read: Callable[..., Any], *arguments: int) -> Any:
    try:
        return read(*arguments)
    except (pefile.PEFormatError, struct.error, AttributeError, TypeError) as error:
        raise Damaged(f"pefile cannot read it: {error}") from None


def is_pe(data: bytes) -> bool:
    return data.startswith(b"MZ") and data.startswith(b"PE\0\0", _header_offset(data))


def _header_offset(data: bytes) -> int:
    return int.from_bytes(data[0x3C:0x40], "little")


class Pe(Mapped):
    """pefile's reading of the headers, as a map. Addresses are RVAs."""

    def __init__(self, data: bytes) -> None:
        if not is_pe(data):
            raise Damaged("there is no PE signature: it is truncated, wiped, or a DOS program")
        self.data = data
        try:
            self.parsed = Reader(data)
        except pefile.PEFormatError as error:
            raise Damaged(self.truncation(_header_offset(data) + 120) or error.value) from None
        coff, optional = self.parsed.FILE_HEADER, self.parsed.OPTIONAL_HEADER
        self.architecture = _MACHINES.get(coff.Machine, f"{coff.Machine:#x}")
        self.characteristics: int = coff.Characteristics
        self.symbols: int = coff.PointerToSymbolTable
        self.names: int = self.symbols + SYMBOL_SIZE * coff.NumberOfSymbols  # the string table
        self.bits = 64 if self.parsed.PE_TYPE == pefile.OPTIONAL_HEADER_MAGIC_PE_PLUS else 32
        self.base, self.entry = optional.ImageBase, optional.AddressOfEntryPoint
        listed = [(entry.VirtualAddress, entry.Size) for entry in optional.DATA_DIRECTORY]
        self.directories: list[tuple[int, int]] = listed + [(0, 0)] * (16 - len(listed))
        sections = self._sections()
        first = min((section.address for section in sections), default=len(data))
        size = min(first, len(data), max(optional.SizeOfHeaders, _PAGE))
        loaded = [s for s in sections if s.size or s.virtual_size]
        super().__init__(data, sections, [Section("headers", 0, size, 0, first, "r--"), *loaded])
        stored_end = max([self._table_end, *(s.offset + s.size for s in sections if s.size)])
        trailers = self._trailers(stored_end)
        self.overlay = self.uncovered(max(stored_end, optional.SizeOfHeaders), trailers)
        self.extent: int = max([stored_end, *map(sum, trailers)])
        self.truncated = self.truncation(self.extent)
        self._tables: dict[Directory, Any] = {}

    def directory(self, which: Directory) -> Any:
        """pefile's reading of a table, or None if the file has none.

        pefile passes over what it cannot read, at best with a warning, so each caller checks what
        it is given against the counts in the file.
        """
        address, size = self.directories[which]
        if not address:
            return None
        if which not in self._tables:
            self.read(address, 1)
            self._tables[which] = by_pefile(getattr(self.parsed, _PARSERS[which]), address, size)
        return self._tables[which]

    @property
    def _table_end(self) -> int:
        coff = self.parsed.FILE_HEADER
        optional = self.parsed.OPTIONAL_HEADER.get_file_offset()
        return int(optional + coff.SizeOfOptionalHeader + _SECTION_ROW * coff.NumberOfSections)

    def _sections(self) -> list[Section]:
        if cut := self.truncation(self._table_end):
            raise Damaged(cut)
        unread = self.parsed.FILE_HEADER.NumberOfSections - len(self.parsed.sections)
        if any(self.data[self._table_end - _SECTION_ROW * unread : self._table_end][:_SECTION_ROW]):
            raise Damaged(f"pefile gives up on the last {unread:,} sections, which are malformed")
        sections = []
        for row in self.parsed.sections:
            offset = row.PointerToRawData
            size = row.SizeOfRawData if offset else 0
            # The loader reads whole sectors, unless the file is mapped as it lies.
            paged = self.parsed.OPTIONAL_HEADER.SectionAlignment >= _PAGE
            slack = offset % _SECTOR if size and paged else 0
            place = offset - slack, size + slack, row.VirtualAddress, row.Misc_VirtualSize
            sections.append(
                Section(self._name(row.Name), *place, _FLAGS[row.Characteristics >> 29])
            )
        return sections

    def _name(self, field: bytes) -> str:
        name = field.partition(b"\0")[0]
        if name.startswith(b"/") and name[1:].isdigit() and self.symbols:
            start = self.names + int(name[1:])
            name = self.data[start : start + 256].partition(b"\0")[0] or name
        return text(name)

    def table(self, directory: Directory) -> bytes:
        address, size = self.directories[directory]
        return self.read(address, size) if address else b""

    def _trailers(self, stored_end: int) -> list[tuple[int, int]]:
        """The tables that lawfully follow the sections."""
        tables = [self.directories[Directory.CERTIFICATES]]
        if self.symbols >= stored_end:
            size = int.from_bytes(self.data[self.names : self.names + 4], "little")
            tables.append((self.symbols, self.names - self.symbols + size))
        return [(offset, size) for offset, size in tables if offset and size]


parse = per_sample(Pe)
