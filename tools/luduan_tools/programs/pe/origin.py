"""What the linker left about itself: the Rich header, the debug directory and TLS callbacks."""

import hashlib
from typing import Any

from luduan_tools.contract.sharing import per_sample
from luduan_tools.programs.mapped import MAX_NAME, Damaged, text
from luduan_tools.programs.pe.layout import Directory, Pe, parse

_CODEVIEW = 2
_REPRODUCIBLE = 16
_DEBUG_ROW = 28


@per_sample
def _rich(data: bytes) -> dict[str, Any] | None:
    try:
        rich = parse(data).parsed.read_rich_header()
    except IndexError:
        raise Damaged("it is cut off") from None
    return dict(rich) if rich else None


def rich_header(pe: Pe) -> list[dict[str, int]]:
    words = rich["values"] if (rich := _rich(pe.data)) else []
    return [
        {"product": tool >> 16, "build": tool & 0xFFFF, "count": count}
        for tool, count in zip(words[::2], words[1::2], strict=True)
    ]


def rich_hash(pe: Pe) -> str | None:
    rich = _rich(pe.data)
    return hashlib.md5(rich["clear_data"], usedforsecurity=False).hexdigest() if rich else None


def _debug_entries(pe: Pe) -> list[Any]:
    address, size = pe.directories[Directory.DEBUG]
    if address:
        pe.read(address, size // _DEBUG_ROW * _DEBUG_ROW)  # pefile would list none of a cut table
    return list(pe.directory(Directory.DEBUG) or ())


def reproducible(pe: Pe) -> bool:
    """Whether the timestamp is a hash of the content."""
    return any(row.struct.Type == _REPRODUCIBLE for row in _debug_entries(pe))


def pdb_path(pe: Pe) -> str | None:
    for row in _debug_entries(pe):
        if row.struct.Type == _CODEVIEW:
            if row.struct.PointerToRawData + row.struct.SizeOfData > len(pe.data):
                raise Damaged("its record is past the end of the file")
            if path := getattr(row.entry, "PdbFileName", None):
                return text(path[:MAX_NAME].partition(b"\0")[0]) or None
    return None


def tls_callbacks(pe: Pe) -> list[int]:
    if not pe.directories[Directory.TLS][0]:
        return []
    if not (tls := pe.directory(Directory.TLS)):
        raise Damaged("the table is cut off")
    table = tls.struct.AddressOfCallBacks
    return [callback - pe.base for callback in pe.pointers(table - pe.base)] if table else []
