"""Headers, sections, segments, symbols and libraries of an ELF program."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from luduan_tools.contract.findings import Frozen, Item, NotApplicable, Skipped
from luduan_tools.programs import go
from luduan_tools.programs.elf_layout import (
    PT_INTERP,
    PT_NOTE,
    SHT_NOTE,
    Elf,
    ProgramHeader,
    SectionHeader,
    is_elf,
    parse,
    permissions,
)
from luduan_tools.programs.elf_linking import Linking, Tag
from luduan_tools.programs.entropy import describe_overlay, describe_sections
from luduan_tools.programs.facts import program_facts
from luduan_tools.programs.mapped import Damaged, text, unpack, whole
from luduan_tools.programs.packers import packer_of

_KINDS = {1: "object", 2: "executable", 3: "shared", 4: "core"}
_SEGMENT_TYPES = dict(
    enumerate(("NULL", "LOAD", "DYNAMIC", "INTERP", "NOTE", "SHLIB", "PHDR", "TLS"))
)
_SEGMENT_TYPES |= enumerate(
    ("GNU_EH_FRAME", "GNU_STACK", "GNU_RELRO", "GNU_PROPERTY", "GNU_SFRAME"), 0x6474E550
)
_MACHINE_SEGMENT_TYPES = {
    ("arm", 0x70000001): "EXIDX",
    ("mips", 0x70000000): "REGINFO",
    ("mips", 0x70000003): "ABIFLAGS",
    ("riscv", 0x70000003): "RISCV_ATTRIBUTES",
}
_PIE = 0x8000000
_BUILD_ID = 3


class Params(Frozen):
    pass


def run(data: bytes, params: Params) -> Iterator[Item]:
    if not is_elf(data):
        yield NotApplicable("not an ELF file")
        return
    elf = whole("headers", lambda: parse(data))
    if isinstance(elf, Skipped):
        yield elf
    else:
        yield from program_facts(elf, _readers(elf), partial(_oddities, elf))


def _readers(elf: Elf) -> dict[str, Callable[[], Any]]:
    linking = Linking(elf)
    return {
        "machine": lambda: elf.architecture,
        "bits": lambda: elf.bits,
        "endian": lambda: "big" if elf.order == ">" else "little",
        "elf_kind": lambda: _kind(elf, linking),
        "entry_point": lambda: elf.entry,
        "sections": lambda: _sections(elf),
        "segments": lambda: [_segment(elf, header) for header in elf.program_headers],
        "interpreter": lambda: _interpreter(elf),
        "needed": lambda: linking.named(Tag.NEEDED),
        "soname": lambda: next(iter(linking.named(Tag.SONAME)), None),
        "run_path": lambda: ":".join(linking.named(Tag.RPATH, Tag.RUNPATH)) or None,
        "build_id": lambda: _build_id(elf),
        "imports": lambda: _imports(linking),
        "exports": lambda: linking.symbols.names(linking.symbols.external(defined=True)),
        "symbol_count": lambda: len(linking.static_symbols.rows),
        "overlay": lambda: describe_overlay(elf.data, elf.overlay),
        "packer": lambda: packer_of(elf, elf.overlay),
        "go": lambda: go.build_information(elf),
    }


def _kind(elf: Elf, linking: Linking) -> str:
    kind = _KINDS.get(elf.type, f"{elf.type:#x}")
    return "executable" if kind == "shared" and linking.tags.get(Tag.FLAGS_1, 0) & _PIE else kind


def _sections(elf: Elf) -> list[dict[str, Any]]:
    if elf.section_fault:
        raise Damaged(elf.section_fault)
    return describe_sections(elf)


def _segment(elf: Elf, header: ProgramHeader) -> dict[str, Any]:
    special = _MACHINE_SEGMENT_TYPES.get((elf.architecture, header.type), f"{header.type:#x}")
    return {
        "type": _SEGMENT_TYPES.get(header.type, special),
        "offset": header.offset,
        "size": header.size,
        "address": header.address,
        "virtual_size": header.virtual_size,
        "flags": permissions(header.flags),
    }


def _stored(elf: Elf, header: ProgramHeader | SectionHeader) -> bytes:
    content = elf.content(header)
    if len(content) < header.size:
        raise Damaged("it is past the end of the file")
    elf.spend(len(content))
    return content


def _interpreter(elf: Elf) -> str | None:
    paths = (_stored(elf, h) for h in elf.program_headers if h.type == PT_INTERP)
    return text(next(paths, b"").partition(b"\0")[0]) or None


def _build_id(elf: Elf) -> str | None:
    headers: list[ProgramHeader | SectionHeader]
    headers = [h for h in elf.program_headers if h.type == PT_NOTE]
    headers += [h for h in elf.section_headers if h.type == SHT_NOTE]
    for header in headers:
        notes, at, alignment = _stored(elf, header), 0, 8 if header.alignment == 8 else 4
        while at + 12 <= len(notes):
            owner, size, kind = unpack(elf.order + "3I", notes, at)
            start = at + 12 + owner + -(12 + owner) % alignment
            if kind == _BUILD_ID and notes[at + 12 : at + 12 + owner] == b"GNU\0":
                return notes[start : start + size].hex()
            at = start + size + -size % alignment
    return None


def _imports(linking: Linking) -> dict[str, list[str]]:
    indexes = linking.symbols.external(defined=False)
    imports: dict[str, list[str]] = {}
    for library, name in zip(
        linking.libraries_of(indexes), linking.symbols.names(indexes), strict=True
    ):
        imports.setdefault(library, []).append(name)
    return imports


def _oddities(elf: Elf, facts: dict[str, Any]) -> Iterator[str]:
    if facts.get("sections") == [] and facts.get("elf_kind") != "core":
        yield "the section headers have been removed"
    if elf.data[4:6] != bytes([elf.bits // 32, 1 + (elf.order == ">")]):
        yield "the header misstates its class or byte order"
