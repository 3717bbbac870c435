"""The pieces of a program that a scope names."""

from collections.abc import Iterator

from luduan_tools.contract.findings import Location, NotApplicable, Region, Skipped
from luduan_tools.programs.loader import headers_of
from luduan_tools.programs.mapped import Mapped, Span, guarded
from luduan_tools.programs.pe import layout
from luduan_tools.programs.pe.managed import managed_resources
from luduan_tools.programs.pe.metadata import is_managed, metadata
from luduan_tools.programs.pe.resources import resources

Piece = Region | Skipped | NotApplicable


def regions(data: bytes, scope: str) -> Iterator[Piece]:
    """For `section:NAME`, `resource:[TYPE/]NAME`, `resources`, `overlay` and `user-strings`."""
    empty = True
    for piece in guarded(f"scope {scope}", _pieces(data, scope)):
        empty = False
        yield piece
    if empty:
        yield NotApplicable(f"the file has nothing in scope {scope}")


def _pieces(data: bytes, scope: str) -> Iterator[Piece]:
    program = headers_of(data)
    if program is None:
        return
    kind, _, name = scope.partition(":")
    if kind == "section":
        yield from _sections(program, name)
    elif kind == "overlay":
        if program.truncated:
            yield Skipped(program.truncated)
        yield from (_region(program, piece) for piece in program.overlay)
    elif kind in ("resource", "resources") and isinstance(program, layout.Pe):
        yield from _resources(program, name)
    elif kind == "user-strings" and isinstance(program, layout.Pe) and is_managed(program):
        for offset, size in metadata(data).user_strings():
            yield Region(data[offset : offset + size], Location(offset=offset))


def _region(program: Mapped, span: Span, section: str | None = None) -> Region:
    content = program.data[span.offset : span.offset + span.size]
    program.spend(len(content))
    address = program.address_of(span.offset)
    address = None if address is None else program.base + address
    return Region(content, Location(offset=span.offset, address=address, section=section))


def _sections(program: Mapped, name: str) -> Iterator[Piece]:
    named = [section for section in program.sections if section.name == name]
    for section in named:
        if section.size:
            yield _region(program, Span(name, section.offset, section.size), name)
    cut = any(section.offset + section.size > len(program.data) for section in named)
    if program.truncated and (cut or not named):
        yield Skipped(program.truncated)


def _resources(pe: layout.Pe, name: str) -> Iterator[Piece]:
    found, faults = resources(pe.data)
    yield from faults
    wanted = name.casefold()
    for entry in found:
        if entry.size and wanted in ("", entry.name.casefold(), entry.span.name.casefold()):
            yield _region(pe, entry.span)
    for span in managed_resources(pe.data):
        if span.size and wanted in ("", span.name.casefold()):
            yield _region(pe, span)
