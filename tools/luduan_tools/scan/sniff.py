"""Tells a file's type from its content. `formats.py` lists the types."""

_MAGIC = (
    (b"\x7fELF", "elf"),
    (b"dex\n", "dex"),
    (b"\x0a\x0d\x0d\x0a", "pcapng"),
    ((b"\xd4\xc3\xb2\xa1", b"\xa1\xb2\xc3\xd4", b"\x4d\x3c\xb2\xa1", b"\xa1\xb2\x3c\x4d"), "pcap"),
    (b"%PDF-", "pdf"),
    ((b"\x89PNG\r\n", b"\xff\xd8\xff", b"GIF8"), "image"),
)


def sniff(data: bytes) -> str:
    if not data:
        return "empty"
    if data.startswith(b"PK\3\4"):
        return "apk" if b"AndroidManifest.xml" in data else "zip"
    return _windows(data) or next(
        (name for magic, name in _MAGIC if data.startswith(magic)), "data"
    )


def _windows(data: bytes) -> str | None:
    def number(offset: int, size: int = 4) -> int:
        return int.from_bytes(data[offset : offset + size], "little")

    header = number(0x3C)
    if not data.startswith(b"MZ") or data[header : header + 4] != b"PE\0\0":
        return None
    directories = header + 24 + (112 if number(header + 24, 2) == 0x20B else 96)
    managed = number(directories - 4) > 14 and number(directories + 14 * 8)
    return "dotnet" if managed else "pe"
