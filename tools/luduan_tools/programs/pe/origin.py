"""What the linker left about itself: the Rich header and the debug directory."""

import hashlib
import struct
from collections.abc import Iterator

from luduan_tools.programs.mapped import MAX_NAME, Damaged, text
from luduan_tools.programs.pe.layout import Directory, Pe

_DANS = int.from_bytes(b"DanS", "little")
_CODEVIEW = 2
_REPRODUCIBLE = 16
_PATH_AFTER = {b"RSDS": 24, b"NB10": 16}


def _rich_words(pe: Pe) -> list[int]:
    """The decoded words from "DanS" up to "Rich"."""
    end = pe.data.find(b"Rich", 0x40, min(pe.header, 0x1000))
    if end < 0 or end % 4:
        return []
    *masked, _, key = struct.unpack_from(f"<{end // 4 + 2}I", pe.data)
    words = [word ^ key for word in masked]
    return words[words.index(_DANS) :] if _DANS in words else []


def rich_header(pe: Pe) -> list[dict[str, int]]:
    words = _rich_words(pe)
    return [
        {"product": tool >> 16, "build": tool & 0xFFFF, "count": count}
        for tool, count in zip(words[4::2], words[5::2], strict=False)
    ]


def rich_hash(pe: Pe) -> str | None:
    words = _rich_words(pe)
    clear = struct.pack(f"<{len(words)}I", *words)
    return hashlib.md5(clear, usedforsecurity=False).hexdigest() if words else None


def _debug_entries(pe: Pe) -> Iterator[tuple[int, int, int]]:
    address, size = pe.directories[Directory.DEBUG]
    if address:
        yield from struct.iter_unpack("<12xII4xI", pe.read(address, size // 28 * 28))


def reproducible(pe: Pe) -> bool:
    """Whether the timestamp is a hash of the content."""
    return any(kind == _REPRODUCIBLE for kind, _, _ in _debug_entries(pe))


def pdb_path(pe: Pe) -> str | None:
    for kind, size, offset in _debug_entries(pe):
        if kind != _CODEVIEW:
            continue
        if offset + size > len(pe.data):
            raise Damaged("its record is past the end of the file")
        if skip := _PATH_AFTER.get(pe.data[offset : offset + 4]):
            record = pe.data[offset + skip : offset + min(size, MAX_NAME)]
            return text(record.partition(b"\0")[0]) or None
    return None


def tls_callbacks(pe: Pe) -> list[int]:
    address = pe.directories[Directory.TLS][0]
    table = pe.fields(4 * pe.word, address)[3] if address else 0
    return [callback - pe.base for callback in pe.pointers(table - pe.base)] if table else []
