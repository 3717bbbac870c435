"""The headers of an ELF file, for any class, byte order and machine (System V gABI, chapter 4)."""

import struct
from typing import NamedTuple

from luduan_tools.contract.sharing import per_sample
from luduan_tools.programs.mapped import FAR, MAX_NAME, Damaged, Mapped, Section, text, unpack

PT_LOAD, PT_DYNAMIC, PT_INTERP, PT_NOTE = 1, 2, 3, 4
PT_GNU_EH_FRAME = 0x6474E550
SHT_SYMTAB, SHT_NOTE, SHT_NOBITS, SHT_DYNSYM = 2, 7, 8, 11
SHF_COMPRESSED = 0x800
_EXTENDED = 0xFFFF  # the real number is in the first section header

# fmt: off
_MACHINES = {
    2: "sparc", 3: "x86", 4: "m68k", 8: "mips", 10: "mips", 15: "parisc", 18: "sparc",
    20: "powerpc", 21: "powerpc64", 22: "s390", 40: "arm", 42: "superh", 43: "sparc64", 50: "ia64",
    62: "x86-64", 83: "avr", 92: "openrisc", 93: "arc", 94: "xtensa", 113: "nios2", 183: "arm64",
    189: "microblaze", 195: "arc", 243: "riscv", 247: "bpf", 252: "csky", 258: "loongarch",
    0x9026: "alpha",
}
# fmt: on


class ProgramHeader(NamedTuple):
    type: int
    flags: int
    offset: int
    address: int
    size: int
    virtual_size: int
    alignment: int


class SectionHeader(NamedTuple):
    name: int
    type: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    info: int
    alignment: int


def is_elf(data: bytes) -> bool:
    return data.startswith(b"\x7fELF")


def permissions(flags: int) -> str:
    return ("---", "--x", "-w-", "-wx", "r--", "r-x", "rw-", "rwx")[flags & 7]


class Elf(Mapped):
    """Addresses are those that the file was linked for."""

    def __init__(self, data: bytes) -> None:
        if len(data) < 52:
            raise Damaged(f"the file is truncated: it ends after {len(data):,} bytes")
        self.data = data
        self._identify()
        fields = unpack(f"{self.order}HH4x3{self.word}4x6H", data, 16)
        self.type, self.machine, self.entry, at_programs, at_sections, _ = fields[:6]
        self.architecture = _MACHINES.get(self.machine, f"{self.machine:#x}")
        self._end = 64 if self.bits == 64 else 52
        self.section_fault: str | None = None
        self.section_headers = self._section_headers(at_sections, *fields[8:10])
        count = fields[7]
        if count == _EXTENDED and self.section_headers:
            count = self.section_headers[0].info
        self.program_headers = self._program_headers(at_programs, count)
        if len(self.program_headers) < count:
            raise Damaged(self.truncation(self._end))
        sections = self._sections(fields[10])
        loads = [header for header in self.program_headers if header.type == PT_LOAD]
        segments = [
            Section(
                f"segment {n}",
                min(h.offset, FAR),
                h.size,
                h.address,
                h.virtual_size,
                permissions(h.flags),
            )
            for n, h in enumerate(loads)
            if h.size or h.virtual_size
        ]
        super().__init__(data, sections, segments)
        stored: list[Section | ProgramHeader] = [*sections, *self.program_headers]
        end = max([self._end, *(piece.offset + piece.size for piece in stored if piece.size)])
        self.truncated = self.truncation(end)
        self.overlay = self.uncovered(end, ())

    def _identify(self) -> None:
        """Linux ignores the class and byte order fields, so malware falsifies them."""
        data = self.data
        self.order = (
            ">" if (data[5] == 2 if bool(data[16]) == bool(data[17]) else data[17]) else "<"
        )
        narrow, wide = (unpack(self.order + "H", data.ljust(64)[:64], at)[0] for at in (42, 54))
        self.bits = 64 if (data[4] == 2 if (wide == 56) == (narrow == 32) else wide == 56) else 32

    def _rows(self, form: str, offset: int, count: int) -> list[tuple[int, ...]]:
        size = struct.calcsize(form)
        if count:
            self._end = max(self._end, offset + size * count)
        table = self.data[offset : offset + size * count]
        return list(struct.iter_unpack(form, table[: len(table) // size * size]))

    def _program_headers(self, offset: int, count: int) -> list[ProgramHeader]:
        if self.bits == 64:
            return [ProgramHeader(*r) for r in self._rows(self.order + "IIQQ8xQQQ", offset, count)]
        rows = self._rows(self.order + "III4xIIII", offset, count)
        return [ProgramHeader(r[0], r[5], r[1], r[2], r[3], r[4], r[6]) for r in rows]

    def _section_headers(self, offset: int, width: int, count: int) -> list[SectionHeader]:
        form = self.order + ("IIQQQQIIQ8x" if self.bits == 64 else "9I4x")
        if not offset:
            return []
        if width != struct.calcsize(form):
            self.section_fault = f"section headers cannot be {width} bytes long"
            return []
        if not count:
            count = next((SectionHeader(*row).size for row in self._rows(form, offset, 1)), 1)
        rows = self._rows(form, offset, count)
        if len(rows) < count:
            self.section_fault = "the section headers are past the end of the file"
            return []
        return [SectionHeader(*row) for row in rows]

    def _sections(self, names_index: int) -> list[Section]:
        headers = self.section_headers
        if names_index == _EXTENDED and headers:
            names_index = headers[0].link
        names = self.content(headers[names_index]) if 0 < names_index < len(headers) else b""
        return [
            Section(
                text(names[h.name : h.name + MAX_NAME // 16].partition(b"\0")[0]),
                min(h.offset, FAR),
                0 if h.type in (0, SHT_NOBITS) else h.size,
                h.address,
                h.size,
                permissions((h.flags & 2) << 1 | (h.flags & 1) << 1 | (h.flags & 4) >> 2),
            )
            for h in headers[1:]
        ]

    def content(self, header: SectionHeader | ProgramHeader) -> bytes:
        return self.data[header.offset : header.offset + header.size]


parse = per_sample(Elf)
