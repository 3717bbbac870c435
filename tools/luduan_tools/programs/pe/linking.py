"""Imports and their hash as pefile reads them, checked for what it passes over; and exports."""

from collections.abc import Iterator
from typing import NamedTuple

import ordlookup

from luduan_tools.programs.mapped import Damaged, text
from luduan_tools.programs.pe.layout import Directory, Pe
from luduan_tools.programs.pe.reader import pefile

# A table's rows: the form of the two fields that give a library's name and slots, and their size.
_ROWS = {Directory.IMPORTS: ("12xII", 20), Directory.DELAY_IMPORTS: ("4xI4xI", 32)}


class Library(NamedTuple):
    name: str
    functions: dict[int, str]  # by the address of its slot, a name or "#ordinal"


class Export(NamedTuple):
    name: str  # or "#ordinal"
    address: int
    forwarded: bool  # the address is that of a name in another library


def imports(pe: Pe, table: Directory = Directory.IMPORTS) -> Iterator[Library]:
    """Every library that pefile reads; then Damaged, if the file has more imports than that."""
    missing = _declared(pe, table)
    for entry in pe.directory(table) or ():
        functions = {
            each.address - pe.base: f"#{each.ordinal}"
            if each.import_by_ordinal
            else text(each.name)
            for each in entry.imports
        }
        missing -= len(entry.imports)
        yield Library(text(entry.dll), functions)
    if missing > 0:
        raise Damaged(f"pefile leaves out {missing:,}: odd names, or past its limit of about 4,096")


def _declared(pe: Pe, table: Directory) -> int:
    """How many slots the loader would fill."""
    (form, size), address, count = _ROWS[table], pe.directories[table][0], 0
    rows = 0
    while address and all(row := pe.fields(form, address)):
        slots = row[1] - pe.base if row[1] > pe.base > 0 and not pe.segment_at(row[1]) else row[1]
        count += len(pe.pointers(slots))  # Visual C++ 6 stored pointers in a delay table
        address += size
        rows += 1
    if table is Directory.IMPORTS:
        pe.parsed.few_imports = 4 * (count + rows) < pefile.MAX_IMPORT_SYMBOLS
    return count


def ordinal_name(library: str, function: str) -> str:
    """The name of "#ordinal" in the few libraries whose ordinals are fixed; else as given."""
    if not (function.startswith("#") and function[1:].isdecimal() and len(function) < 7):
        return function
    known = ordlookup.ords.get(library.lower().encode(), {}).get(int(function[1:]))
    return known.decode() if known else function


def imphash(pe: Pe) -> str | None:
    """pefile defines it, whatever pefile leaves out. Of a cut table it would be a wrong one."""
    declared = _declared(pe, Directory.IMPORTS)
    if entries := pe.directory(Directory.IMPORTS):
        pe.parsed.DIRECTORY_ENTRY_IMPORT = entries
    if pe.truncated and sum(len(entry.imports) for entry in entries or ()) < declared:
        raise Damaged("the imports are cut off")
    return str(pe.parsed.get_imphash()) or None


def export_name(pe: Pe) -> str | None:
    table = pe.directories[Directory.EXPORTS][0]
    name = pe.fields("12xI", table)[0] if table else 0
    return pe.string(name) if name else None


def exports(pe: Pe) -> list[Export]:
    """The named ones in the order of their names, then those that have only an ordinal.

    The table is three arrays, read here. pefile stops in silence at an odd or repeated name.
    """
    table, size = pe.directories[Directory.EXPORTS]
    if not table:
        return []
    base, count, named, at_addresses, at_names, at_indexes = pe.fields("16x6I", table)
    addresses = pe.array("I", count, at_addresses)
    indexes = pe.array("H", named, at_indexes)
    if indexes and max(indexes) >= count:
        raise Damaged("a name has no address")
    nameless = sorted(set(range(count)).difference(indexes))
    names = [*pe.strings(pe.array("I", named, at_names)), *[""] * len(nameless)]
    return [
        Export(name or f"#{base + index}", address, table <= address < table + size)
        for name, index in zip(names, (*indexes, *nameless), strict=True)
        if (address := addresses[index])
    ]
