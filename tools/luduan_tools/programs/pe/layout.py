"""The headers of a PE file: where its sections, tables and overlay are."""

import struct
from enum import IntEnum

import pefile

from luduan_tools.contract.sharing import per_sample
from luduan_tools.programs.mapped import Damaged, Mapped, Section, text, unpack

SYMBOL_SIZE = 18
_PAGE = 0x1000
_SECTOR = 0x200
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
    LOAD_CONFIG = 10
    DELAY_IMPORTS = 13
    CLR = 14


def is_pe(data: bytes) -> bool:
    return data.startswith(b"MZ") and data.startswith(b"PE\0\0", _header_offset(data))


def _header_offset(data: bytes) -> int:
    return int.from_bytes(data[0x3C:0x40], "little")


class Pe(Mapped):
    """Addresses are RVAs."""

    def __init__(self, data: bytes) -> None:
        if not is_pe(data):
            raise Damaged("there is no PE signature: it is truncated, wiped, or a DOS program")
        self.data = data
        self.header = _header_offset(data)
        optional = self.header + 24
        if len(data) < optional + 96:
            raise Damaged(f"the file is truncated: it ends after {len(data):,} bytes")
        coff = unpack("<HHIIIHH", data, self.header + 4)
        self.machine, count, self.timestamp, self.symbols, self.symbol_count = coff[:5]
        self.architecture = _MACHINES.get(self.machine, f"{self.machine:#x}")
        self.characteristics: int = coff[6]
        magic, major, minor, self.entry = unpack("<HBB12xI", data, optional)
        self.linker_version = f"{major}.{minor}"
        self.bits = 64 if magic == 0x20B else 32
        (self.base,) = unpack("<Q" if self.bits == 64 else "<4xI", data, optional + 24)
        rest = unpack("<I20xIIIHH", data, optional + 32)
        self.alignment, self.image_size, self.headers_size, self.checksum = rest[:4]
        self.subsystem, self.dll_characteristics = rest[4:]
        table = optional + (112 if self.bits == 64 else 96)
        listed = min(unpack("<I", data, table - 4)[0], 16)
        raw = data[table : table + 8 * listed].ljust(128, b"\0")
        self.directories: list[tuple[int, int]] = list(struct.iter_unpack("<II", raw))
        self._table_end = optional + coff[5] + 40 * count
        if cut := self.truncation(max(self._table_end, table + 8 * listed)):
            raise Damaged(cut)
        sections = self._sections(data[optional + coff[5] : self._table_end])
        first = min((section.address for section in sections), default=len(data))
        headers = Section(
            "headers", 0, min(first, len(data), max(self.headers_size, _PAGE)), 0, first, "r--"
        )
        loaded = [s for s in sections if s.size or s.virtual_size]
        super().__init__(data, sections, [headers, *loaded])
        trailers = self._trailers()
        self.overlay = self.uncovered(max(self._stored_end, self.headers_size), trailers)
        self.extent: int = max([self._stored_end, *map(sum, trailers)])
        self.truncated = self.truncation(self.extent)

    def _sections(self, table: bytes) -> list[Section]:
        sections = []
        self._stored_end = self._table_end
        for row in struct.iter_unpack("<8sIIII12xI", table):
            name, virtual_size, address, size, offset, flags = row
            if not any(row[1:]) and not any(name):
                break
            size = size if offset else 0
            if size:
                self._stored_end = max(self._stored_end, offset + size)
            # The loader reads whole sectors, unless the file is mapped as it lies.
            slack = offset % _SECTOR if size and self.alignment >= _PAGE else 0
            place = offset - slack, size + slack, address, virtual_size
            sections.append(Section(self._name(name), *place, _FLAGS[flags >> 29]))
        return sections

    def _name(self, field: bytes) -> str:
        name = field.partition(b"\0")[0]
        if name.startswith(b"/") and name[1:].isdigit() and self.symbols:
            start = self.names + int(name[1:])
            name = self.data[start : start + 256].partition(b"\0")[0] or name
        return text(name)

    @property
    def names(self) -> int:
        """The offset of the COFF string table."""
        return int(self.symbols + SYMBOL_SIZE * self.symbol_count)

    def table(self, directory: Directory) -> bytes:
        address, size = self.directories[directory]
        return self.read(address, size) if address else b""

    def _trailers(self) -> list[tuple[int, int]]:
        """The tables that lawfully follow the sections."""
        tables = [self.directories[Directory.CERTIFICATES]]
        if self.symbols >= self._stored_end:
            size = int.from_bytes(self.data[self.names : self.names + 4], "little")
            tables.append((self.symbols, self.names - self.symbols + size))
        return [(offset, size) for offset, size in tables if offset and size]


parse = per_sample(Pe)
