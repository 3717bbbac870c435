"""Builds small .NET assemblies in memory."""

import struct

from tests.support.programs import DATA, build_pe, pad

MVID = "01234567-89ab-cdef-0123-456789abcdef"
_MVID_STORED = bytes.fromhex("67452301ab89efcd0123456789abcdef")
ECMA_KEY = bytes(8) + b"\4" + bytes(7)  # its token is b77a5c561934e089


def build_dotnet(user_strings=(), *, pinvoke=(), resources=None, **options):
    """`pinvoke` holds (library, function) pairs, and `resources` is {name: bytes}."""
    strings = bytearray(b"\0")

    def name(value):
        strings.extend(value.encode() + b"\0")
        return len(strings) - len(value.encode()) - 1

    stored, listed = b"", []
    for label, content in (resources or {}).items():
        listed.append(struct.pack("<IIHH", len(stored), 1, name(label), 0))
        stored += pad(struct.pack("<I", len(content)) + content, 8)
    tables = {
        0x00: [struct.pack("<5H", 0, name("Sample.dll"), 1, 0, 0)],
        0x1A: [struct.pack("<H", name(library)) for library, _ in pinvoke],
        0x1C: [struct.pack("<4H", 0, 0, name(f), n) for n, (_, f) in enumerate(pinvoke, 1)],
        0x20: [struct.pack("<I4HI3H", 0x8004, 1, 2, 3, 4, 1, 1, name("Sample"), 0)],
        0x23: [struct.pack("<4HI4H", 4, 0, 0, 0, 0, 0, name("mscorlib"), 0, 0)],
        0x28: listed,
    }
    tables = {number: rows for number, rows in tables.items() if rows}
    header = struct.pack("<4xBBBBQ8x", 2, 0, 0, 1, sum(1 << number for number in tables))
    header += b"".join(struct.pack("<I", len(rows)) for rows in tables.values())
    streams = {
        "#~": header + b"".join(row for rows in tables.values() for row in rows),
        "#Strings": bytes(strings),
        "#US": b"\0" + b"".join(_counted(s.encode("utf-16-le") + b"\0") for s in user_strings),
        "#GUID": _MVID_STORED,
        "#Blob": b"\0" + _counted(ECMA_KEY),
    }
    root = b"BSJB" + struct.pack("<HHII12sHH", 1, 1, 0, 12, b"v4.0.30319", 0, len(streams))
    start = len(root) + sum(8 + len(label) // 4 * 4 + 4 for label in streams)
    body = b""
    for label, content in streams.items():
        place = struct.pack("<II", start + len(body), len(pad(content, 4)))
        root += place + pad(label.encode() + b"\0", 4)
        body += pad(content, 4)
    metadata = root + body
    fields = DATA + 72, len(metadata), 1, 0, DATA + 72 + len(metadata), len(stored)
    content = struct.pack("<IHH6I40x", 72, 2, 5, *fields) + metadata + stored
    return build_pe(data=content, machine="x86", directories={14: (DATA, 72)}, **options)


def _counted(value):
    size = len(value)
    return (bytes([size]) if size < 0x80 else (0x8000 | size).to_bytes(2)) + value


def resource_set(arrays):
    """A `.resources` file of {name: bytes}."""
    names = values = b""
    positions = []
    for label, content in arrays.items():
        positions.append(len(names))
        names += (
            bytes([2 * len(label)]) + label.encode("utf-16-le") + struct.pack("<I", len(values))
        )
        values += b"\x20" + struct.pack("<I", len(content)) + content
    head = pad(struct.pack("<6I", 0xBEEFCACE, 1, 0, 2, len(arrays), 0), 8) + bytes(4 * len(arrays))
    head += struct.pack(f"<{len(arrays)}I", *positions)
    return head + struct.pack("<I", len(head) + 4 + len(names)) + names + values
