"""What 7-Zip's library passes over in silence in a RAR 4 archive: its comment, and some damage."""

import struct
import zlib

SIGNATURE = b"Rar!\x1a\x07\0"

_BLOCK = struct.Struct("<HBHH")  # checksum, type, flags, size
_MAIN, _FILE, _SERVICE, _END = 0x73, 0x74, 0x7A, 0x7B
_HAS_DATA, _LARGE, _ENCRYPTED_HEADERS = 0x8000, 0x100, 0x80
_FIRST_BLOCK = 20
_VERSION_WITH_END = 29


def comment_as_file(data: bytes) -> bytes:
    """A comment is packed like a file, and differs from one only in its block's type."""
    at = _FIRST_BLOCK
    if not data.startswith(b"CMT", at + 32):
        return data
    checksum, kind, _, size = _BLOCK.unpack_from(data, at)
    if kind != _SERVICE or checksum != _checksum(data[at + 2 : at + size]):
        return data
    header = bytes([_FILE]) + data[at + 3 : at + size]
    rest = memoryview(data)[at + size :]
    return b"".join((data[:at], struct.pack("<H", _checksum(header)), header, rest))


def is_whole(data: bytes) -> bool:
    """Whether the chain of blocks runs unbroken to the archive's end."""
    at, recent = len(SIGNATURE), False
    while at + _BLOCK.size <= len(data):
        checksum, kind, flags, size = _BLOCK.unpack_from(data, at)
        header = data[at + 2 : at + size]
        if size < _BLOCK.size or not _MAIN <= kind <= _END:
            return False
        # Before RAR 3, a checksum covered more or less than the header in the other types.
        if (recent or kind >= _SERVICE) and checksum != _checksum(header):
            return False
        if kind == _END or (kind == _MAIN and flags & _ENCRYPTED_HEADERS):
            return True
        at += size + (int.from_bytes(header[5:9], "little") if flags & _HAS_DATA else 0)
        if kind in (_FILE, _SERVICE):
            at += int.from_bytes(header[30:34], "little") << 32 if flags & _LARGE else 0
            recent |= int.from_bytes(header[22:23]) >= _VERSION_WITH_END
    return at == len(data) > _FIRST_BLOCK and not recent


def _checksum(header: bytes) -> int:
    return zlib.crc32(header) & 0xFFFF
