"""The imphash, which pefile defines, with all that pefile leaves out of an odd table."""

import re
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

from luduan_tools.programs.mapped import Damaged, whole
from luduan_tools.programs.pe.layout import Directory, Pe
from luduan_tools.programs.pe.linking import ROW_SIZE, Library
from luduan_tools.programs.pe.reader import pefile

_LIBRARY = re.compile(r"[\w.+-]{1,255}", re.ASCII)
_FUNCTIONS = re.compile(r"(?>[\w.?@$()<>]{1,500}+\0)*+", re.ASCII)
_NEAR = 1 << 20


def imphash(pe: Pe, libraries: Callable[[], Sequence[Library]]) -> str | None:
    """pefile is slow to read a table, so it is handed one that is in good order."""
    read = whole("imports", libraries)
    if isinstance(read, list) and _in_good_order(pe, read):
        entries = [_as_pefile_has_it(library, 1 << pe.bits - 1) for library in read]
    elif pe.truncated and not isinstance(read, list):
        raise Damaged("the imports are cut off")
    else:
        entries = pe.directory(Directory.IMPORTS)
    if not entries:
        return None
    return str(pefile.PE.get_imphash(SimpleNamespace(DIRECTORY_ENTRY_IMPORT=entries)))


def _as_pefile_has_it(library: Library, top: int) -> SimpleNamespace:
    functions = [
        SimpleNamespace(name=entry < top and name, ordinal=entry - top)
        for entry, name in zip(library.entries, library.functions.values(), strict=True)
    ]
    return SimpleNamespace(dll=library.name.encode(), imports=functions)


def _in_good_order(pe: Pe, libraries: Sequence[Library]) -> bool:
    """Whether pefile would read it all, and no more."""
    start, size = pe.directories[Directory.IMPORTS][0], ROW_SIZE[Directory.IMPORTS]
    end = start + size * len(libraries)
    return (
        2 * sum(len(library.entries) + 1 for library in libraries) < pefile.MAX_IMPORT_SYMBOLS
        and not (start and any(pe.read(end, size)))
        and all(map(_is_aligned, pe.parsed.sections))
        and all(_is_regular(pe, library, range(start, end + size)) for library in libraries)
    )


def _is_aligned(section: Any) -> bool:
    """pefile rounds a section's place in ways of its own."""
    return bool(section.get_offset_from_rva(section.VirtualAddress) == section.PointerToRawData)


def _is_regular(pe: Pe, library: Library, rows: range) -> bool:
    name, functions, table, entries = library
    top, length = 1 << pe.bits - 1, pe.bits // 8 * len(entries)
    places = [entry for entry in entries if entry < top]
    names = "".join(f"{n}\0" for e, n in zip(entries, functions.values(), strict=True) if e < top)
    return bool(
        0 < len(set(entries)) == len(entries)
        and _LIBRARY.fullmatch(name)
        and _FUNCTIONS.fullmatch(names)
        and all(top < entry <= top + 0xFFFF for entry in entries if entry >= top)
        and all(at + length < rows.start or at >= rows.stop for at in (table, min(functions)))
        and (not places or table + length < min(places) <= max(places) < table + _NEAR)
    )
