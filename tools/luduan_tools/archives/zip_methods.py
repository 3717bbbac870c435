"""Zip entries that are encrypted, or packed by a method other than deflate."""

import codecs
import struct
from collections.abc import Iterator
from contextlib import closing, suppress

from luduan_tools.archives.passwords import Passwords
from luduan_tools.archives.sevenzip import Archive
from luduan_tools.archives.streams import Expanded, Fault
from luduan_tools.archives.zip_layout import CENTRAL, DESCRIBED_AFTER, ENCRYPTED, END, LOCAL, Entry

_CODE_PAGES = [
    codecs.lookup(name)
    for name in ("gbk", "cp950", "cp932", "cp949", "cp1251", "cp866", "cp1252", "cp850")
]
_RAW_BYTE = 0xEF00  # 7-Zip's escape for a byte that is not UTF-8: CPP/Common/UTFConvert.cpp
_VERSION = 63
_MAX_SIZE = 0xFFFF0000  # without zip64


def decode(entry: Entry, packed: memoryview, limit: int, passwords: Passwords) -> Expanded | None:
    """The entry's content, or None if no password fits."""
    if entry.crc is None or entry.size is None or len(packed) < entry.packed:
        return Expanded(b"", 0, Fault.CUT)
    if max(entry.size, entry.packed) > _MAX_SIZE:
        return Expanded(b"", 0, Fault.UNSUPPORTED)
    with Archive("zip", _alone(entry, packed)) as archive:
        for password, spelling in _spellings(passwords):
            archive.password = spelling
            read = Expanded(b"", 0, Fault.DAMAGED)
            if archive.opened:
                with closing(archive.extract([0], lambda: limit)) as extracted:
                    _, read = next(extracted, (0, read))
            if not entry.flags & ENCRYPTED or read.fault is Fault.UNSUPPORTED:
                return read._replace(used=len(packed))
            if read.fault is None:
                if read.content:  # one wrong password in 256 opens an empty file
                    passwords.worked(password)
                return read._replace(used=len(packed))
    return None


def _spellings(passwords: Passwords) -> Iterator[tuple[str, str]]:
    """A zip's password is bytes, in whatever code page its maker's machine had."""
    for password in passwords.candidates:
        yield password, password
        for page in () if password.isascii() else _CODE_PAGES:
            with suppress(UnicodeEncodeError):
                raw, _ = page.encode(password)
                yield password, "".join(chr(b if b < 0x80 else _RAW_BYTE + b) for b in raw)


def _alone(entry: Entry, packed: memoryview) -> bytes:
    """A well-formed zip of this one entry, so that no damage elsewhere can get in its way."""
    sizes = entry.crc, entry.packed, entry.size
    shared = _VERSION, entry.flags, entry.method, entry.modified, *sizes, 1, len(entry.extra)
    local = LOCAL.pack(b"PK\3\4", *shared) + b"x" + entry.extra
    after = b"PK\7\x08" + struct.pack("<III", *sizes) if entry.flags & DESCRIBED_AFTER else b""
    central = CENTRAL.pack(b"PK\1\2", _VERSION, *shared, 0, 0, 0, 0, 0) + b"x" + entry.extra
    start = len(local) + len(packed) + len(after)
    end = END.pack(b"PK\5\6", 0, 0, 1, 1, len(central), start, 0)
    return b"".join((local, packed, after, central, end))
