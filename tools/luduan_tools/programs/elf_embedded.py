"""The files inside or after an ELF program, and what a raw scan of it cannot see."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from luduan_tools.contract.findings import Item, Skipped
from luduan_tools.programs.carve import Carver
from luduan_tools.programs.elf_layout import SHF_COMPRESSED, parse
from luduan_tools.programs.mapped import Span, guarded
from luduan_tools.programs.packers import packer_of, unopened

if TYPE_CHECKING:
    from luduan_tools.archives.unpack import Params


def members(data: bytes, params: "Params") -> Iterator[Item]:
    return guarded("program", _members(data, params.max_member_size))


def _members(data: bytes, max_size: int) -> Iterator[Item]:
    elf = parse(data)
    if elf.truncated:
        yield Skipped(elf.truncated)
    if packer := packer_of(elf, elf.overlay):
        yield unopened(packer)
    carver = Carver(elf, max_size)
    # A section that is not loaded is ELF's resource: `objcopy --add-section` makes one.
    for section, header in zip(elf.sections, elf.section_headers[1:], strict=True):
        if "r" not in section.flags and not header.flags & SHF_COMPRESSED:
            span = Span(f"sections/{section.name}", section.offset, section.size)
            yield from carver.carve(span, deep=False)
    if not packer:
        loaded = [section for section in elf.sections if "r" in section.flags]
        yield from carver.among_sections(loaded or elf.segments)
    for piece in elf.overlay:
        yield from carver.carve(piece, deep=not packer)
