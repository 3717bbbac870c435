"""Imports and exports, which are arrays that are read here as the loader reads them.

pefile stops in silence at an odd or repeated name, and at about 4,096 imports.
"""

from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

import ordlookup

from luduan_tools.programs.mapped import Damaged
from luduan_tools.programs.pe.layout import Directory, Pe

ROW_SIZE = {Directory.IMPORTS: 20, Directory.DELAY_IMPORTS: 32}
_HINT = 2  # bytes before a function's name
_COST = 32  # of an import, against the allowance for tables that overlap


class Library(NamedTuple):
    name: str
    functions: dict[int, str]  # by the address of its slot, a name or "#ordinal"
    table: int  # the address of its entries
    entries: list[int]  # each the address of a name, or an ordinal with the top bit set


class Export(NamedTuple):
    name: str  # or "#ordinal"
    address: int
    forwarded: bool  # the address is that of a name in another library


def imports(pe: Pe, which: Directory = Directory.IMPORTS) -> Iterator[Library]:
    at, width, top = pe.directories[which][0], pe.bits // 8, 1 << pe.bits - 1
    while at:
        if which is Directory.IMPORTS:
            table, name, slots = pe.fields("I8xII", at)
        else:
            name, slots, table = pe.fields("4xI4xII", at)
        if not (name and slots):
            return
        # Visual C++ 6 stored pointers in a delay table.
        base = pe.base if slots > pe.base and not pe.segment_at(slots) else 0
        table, slots = table and table - base, slots - base
        if not (entries := pe.pointers(table) if table and pe.segment_at(table) else []):
            entries = pe.pointers(table := slots)  # some linkers and packers keep only the slots
        pe.spend(_COST * len(entries))
        names = iter(pe.strings([entry - base + _HINT for entry in entries if entry < top]))
        functions = [next(names) if entry < top else f"#{entry & 0xFFFF}" for entry in entries]
        by_slot = dict(zip(count(slots, width), functions, strict=False))
        yield Library(pe.string(name - base), by_slot, table, entries)
        at += ROW_SIZE[which]


def ordinal_name(library: str, function: str) -> str:
    """The name of "#ordinal" in the few libraries whose ordinals are fixed; else as given."""
    if not (function.startswith("#") and function[1:].isdecimal() and len(function) < 7):
        return function
    known = ordlookup.ords.get(library.lower().encode(), {}).get(int(function[1:]))
    return known.decode() if known else function


def export_name(pe: Pe) -> str | None:
    table = pe.directories[Directory.EXPORTS][0]
    name = pe.fields("12xI", table)[0] if table else 0
    return pe.string(name) if name else None


def exports(pe: Pe) -> list[Export]:
    """The named ones in the order of their names, then those that have only an ordinal."""
    table, size = pe.directories[Directory.EXPORTS]
    if not table:
        return []
    base, total, named, at_addresses, at_names, at_indexes = pe.fields("16x6I", table)
    addresses = pe.array("I", total, at_addresses)
    indexes = pe.array("H", named, at_indexes)
    if indexes and max(indexes) >= total:
        raise Damaged("a name has no address")
    nameless = sorted(set(range(total)).difference(indexes))
    names = [*pe.strings(pe.array("I", named, at_names)), *[""] * len(nameless)]
    return [
        Export(name or f"#{base + index}", address, table <= address < table + size)
        for name, index in zip(names, (*indexes, *nameless), strict=True)
        if (address := addresses[index])
    ]
