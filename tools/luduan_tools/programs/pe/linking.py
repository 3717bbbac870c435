"""Imports, exports and the import hash."""

import hashlib
import re
from collections.abc import Iterator
from typing import NamedTuple

import ordlookup
import pefile

from luduan_tools.programs.mapped import Damaged
from luduan_tools.programs.pe.layout import Directory, Pe

# What pefile accepts unchanged. It drops or renames the rest, and the hash must follow it.
_USUAL_LIBRARY = re.compile(r"[\w.+-]{1,500}", re.ASCII)
_USUAL_NAMES = re.compile(r"(?:(?:[\w.?@$()<>]{1,500}|#[1-9]\d*)\0)+", re.ASCII)
_EXTENSION = re.compile(r"\.(?:dll|ocx|sys)$")
_USUAL_REPEATS = 15


class Library(NamedTuple):
    name: str
    slots: int  # the address of the first function's slot
    functions: list[str]  # names, or "#ordinal"
    regular: bool  # its two tables are equally long, and only ordinals have a "#"


class Export(NamedTuple):
    name: str  # or "#ordinal"
    address: int
    forwarded: bool  # the address is that of a name in another library


def imports(pe: Pe) -> Iterator[Library]:
    address = pe.directories[Directory.IMPORTS][0]
    while address:
        lookup, _, _, name, slots = pe.fields("5I", address)
        if not (name and slots):  # the loader stops here too
            return
        thunks = pe.pointers(slots)
        named = pe.pointers(lookup) if lookup and pe.segment_at(lookup) else []
        regular, thunks = len(named) in (0, len(thunks)), named or thunks
        functions = _functions(pe, thunks)
        if marked := "".join(functions).count("#"):
            regular &= marked == sum(thunk >> pe.bits - 1 for thunk in thunks)
        yield Library(pe.string(name), slots, functions, regular)
        address += 20


def delay_imports(pe: Pe) -> Iterator[Library]:
    address = pe.directories[Directory.DELAY_IMPORTS][0]
    while address:
        relative, name, _, slots, lookup = pe.fields("5I", address)
        if not name:
            return
        base = 0 if relative & 1 or name < pe.base else pe.base  # Visual C++ 6 stored pointers
        functions = _functions(pe, pe.pointers(lookup - base), base)
        yield Library(pe.string(name - base), slots - base, functions, True)
        address += 32


def _functions(pe: Pe, thunks: list[int], base: int = 0) -> list[str]:
    by_ordinal = 1 << pe.bits - 1
    names = iter(pe.strings([thunk - base + 2 for thunk in thunks if thunk < by_ordinal]))
    return [next(names) if thunk < by_ordinal else f"#{thunk & 0xFFFF}" for thunk in thunks]


def ordinal_name(library: str, function: str) -> str:
    """The name of "#ordinal" in the few libraries whose ordinals are fixed; else as given."""
    if not (function.startswith("#") and function[1:].isdecimal() and len(function) < 7):
        return function
    known = ordlookup.ords.get(library.lower().encode(), {}).get(int(function[1:]))
    return known.decode() if known else function


def imphash(pe: Pe, libraries: list[Library]) -> str | None:
    """Equal to pefile's, which defines it. Any unusual table is left to pefile itself."""
    if not libraries:
        return None
    count = sum(len(library.functions) + 1 for library in libraries)
    if 2 * count > pefile.MAX_IMPORT_SYMBOLS or not all(map(_usual, libraries)):
        return _imphash_by_pefile(pe.data)
    parts = []
    for library in libraries:
        prefix = _EXTENSION.sub("", library.name.lower()) + "."
        names = [ordinal_name(library.name, f) if f[0] == "#" else f for f in library.functions]
        parts.append(prefix + f",{prefix}".join(names).lower().replace("#", "ord"))
    return hashlib.md5(",".join(parts).encode(), usedforsecurity=False).hexdigest()


def _usual(library: Library) -> bool:
    return bool(
        library.regular
        and _USUAL_LIBRARY.fullmatch(library.name)
        and _USUAL_NAMES.fullmatch("\0".join(library.functions) + "\0")
        and len(library.functions) - len(set(library.functions)) < _USUAL_REPEATS
    )


def _imphash_by_pefile(data: bytes) -> str | None:
    try:
        parsed = pefile.PE(data=data, fast_load=True)
        parsed.parse_data_directories([Directory.IMPORTS])
        return str(parsed.get_imphash()) or None
    except pefile.PEFormatError as error:
        raise Damaged(str(error.value)) from None


def export_name(pe: Pe) -> str | None:
    table = pe.directories[Directory.EXPORTS][0]
    name = pe.fields("12xI", table)[0] if table else 0
    return pe.string(name) if name else None


def exports(pe: Pe) -> list[Export]:
    """The named ones in the order of their names, then those that have only an ordinal."""
    table, size = pe.directories[Directory.EXPORTS]
    if not table:
        return []
    first, count, named, at_addresses, at_names, at_indexes = pe.fields("16x6I", table)
    addresses = pe.array("I", count, at_addresses)
    indexes = pe.array("H", named, at_indexes)
    if indexes and max(indexes) >= count:
        raise Damaged("a name has no address")
    rows = list(zip(pe.strings(pe.array("I", named, at_names)), indexes, strict=True))
    nameless = sorted(set(range(count)).difference(indexes))
    rows += [(f"#{first + index}", index) for index in nameless if addresses[index]]
    return [Export(name, addresses[i], 0 <= addresses[i] - table < size) for name, i in rows]
