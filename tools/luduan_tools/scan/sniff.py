"""Tells a file's type from its content. `formats.py` lists the types."""

import re

from luduan_tools.archives import signatures
from luduan_tools.archives.inside import places
from luduan_tools.archives.streams import Fault, inflate
from luduan_tools.archives.zip_layout import LOCAL_HEADER, content_start, read_layout
from luduan_tools.contract.limits import MAX_MEMBERS
from luduan_tools.formats import FORMATS, USUAL_STARTS

_HEAD = 4096
_MAIL_HEAD = 1 << 16
_BLOCK = 512

_PREFIXES: dict[bytes, list[tuple[bytes, str]]] = {}
for _kind, _marks in signatures.PREFIXES.items():
    for _mark in _marks:
        _PREFIXES.setdefault(_mark[:2], []).append((_mark, _kind))
_PATTERNS = re.compile(b"|".join(b"(%b)" % mark for _, mark in signatures.PATTERNS), re.DOTALL)
_DISKS = re.compile(b"|".join(signatures.DISKS), re.DOTALL)
_LZMA = re.compile(rb"[\0-\xe0]\0[\0-\xff]..(?:\xff{8}|....\0\0\0\0)\0", re.DOTALL)
_HEADERS = re.compile(rb"(From [^\n]*\n)?((?>[!-9;-~]+:[^\n]*\n(?>[ \t][^\n]*\n)*+)++)")
_HEADER_NAME = re.compile(rb"^([!-9;-~]+):", re.MULTILINE)
_IN_BUNDLE = re.compile(r"^META-INF/|(?:/|\.(?:apk|json|pb|png|obb|dm|url))$")
_PRINTABLE = bytes([*b"\a\b\t\n\v\f\r\x1a\x1b", *range(0x20, 0x100)])
_WIDE_MARKS = (b"\xff\xfe", b"\xfe\xff", b"\0\0\xfe\xff")


def sniff(data: bytes) -> str:
    if not data:
        return "empty"
    kind = _windows(data) or _tar(data) or _marked(data)
    if kind == "zip":
        return _zip(data)
    if kind == "dex" and _number(data, 32) < len(data) and LOCAL_HEADER.search(data):
        return _zip(data)  # Android runs such a file as code and verifies it as a package
    if kind == "ole":
        root = (_number(data, 48) + 1) << min(_number(data, 30, 2), 12)
        return "msi" if data.startswith(signatures.INSTALLER_CLASS, root + 81) else "ole"
    if kind and not FORMATS[kind].plain:
        return kind
    return _hidden(data, kind) or kind or ("text" if _is_text(data[:_HEAD]) else "data")


def _number(data: bytes, offset: int, size: int = 4) -> int:
    return int.from_bytes(data[offset : offset + size], "little")


def _windows(data: bytes) -> str | None:
    if not data.startswith(b"MZ"):
        return None
    header = _number(data, 0x3C)
    if not data.startswith(b"PE\0\0", header):  # cut short, wiped, or older than PE
        stub = b"DOS mode" in data[:0x100] or b"under Win" in data[:0x100]
        return "pe" if data[:4] in USUAL_STARTS or (stub and b"\0" in data[:0x40]) else None
    directories = header + 24 + (112 if _number(data, header + 24, 2) == 0x20B else 96)
    managed = _number(data, directories - 4) > 14 and _number(data, directories + 14 * 8)
    return "dotnet" if managed else "pe"


def _tar(data: bytes) -> str | None:
    """A tar starts with a name, which may look like any other mark, so its checksum comes first."""
    stated = data[148:156].strip(b" \0")
    if stated.isdigit() and b"\0" in data[:_BLOCK]:
        total = sum(data[:148]) + 8 * 32 + sum(data[156:_BLOCK])
        if stated.lstrip(b"0") == b"%o" % total:
            return "tar"
    return None


def _marked(data: bytes) -> str | None:
    for kind, offset, mark in signatures.AT_OFFSET:
        if len(data) >= _BLOCK and data.startswith(mark, offset) and not _starts_container(data):
            return kind
    for mark, kind in _PREFIXES.get(data[:2], ()):
        if data.startswith(mark):
            return kind
    found = _PATTERNS.match(data, 0, _HEAD)
    return signatures.PATTERNS[found.lastindex - 1][0] if found and found.lastindex else None


def _starts_container(data: bytes) -> bool:
    """Whether a mark further in may be that of a stored member."""
    return data.startswith((b"PK\3\4", b"Rar!", b"7z\xbc\xaf", b"\x7fELF"))


def _hidden(data: bytes, plain: str | None) -> str | None:
    """A container whose mark is weak, or that follows a picture, a script or other bytes."""
    if data.startswith((b"ustar\0", b"ustar  \0"), 257):
        return "tar"
    if not plain:
        if kind := _mail(data):
            return kind
        if _is_zlib(data):
            return "zlib"
        if _is_lzma(data):
            return "lzma"
    if plain != "image" and _DISKS.match(data):
        return "disk"
    if b"%PDF-1." in data[:1024] and b"endobj" in data:  # readers allow a preamble
        return "pdf"
    if b"\3" in data and LOCAL_HEADER.search(data):  # the first test spares text the second
        return _zip(data)
    return "carrier" if any(places(data)) else None


def _is_zlib(data: bytes) -> bool:
    if data[0] & 0x8F != 8 or len(data) < 8 or int.from_bytes(data[:2]) % 31:
        return False
    read = inflate(data, 1 << 16, "zlib")
    if read.fault in (None, Fault.TOO_LARGE):
        return True
    # Text such as "x^2" can pass for the start of a stream, and so can a few random bytes.
    return data[0] == 0x78 and len(read.content) >= 64 and not _is_text(data[:_HEAD])


def _is_lzma(data: bytes) -> bool:
    """The header is only parameters, so it must hold the values that encoders really write."""
    if not _LZMA.match(data) or len(data) < 18:
        return False
    window = _number(data, 1)
    usual = window >= 1 << 12 and (window.bit_count() == 1 or window % 3 == 0)
    known = data[0] == 0x5D or (data[5:13] == b"\xff" * 8 and data[0] > 0)
    return usual and known and _number(data, 5, 8) > 0 and any(data[14:18])


def _mail(data: bytes) -> str | None:
    head = data[:_MAIL_HEAD]
    if head.startswith(_WIDE_MARKS):
        head = head.replace(b"\0", b"")
    if b"\n" not in head:
        head = head.replace(b"\r", b"\n")
    found = _HEADERS.match(head.lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n"))
    if not found:
        return None
    names = {name.lower() for name in _HEADER_NAME.findall(found[2])}
    known = names & signatures.MAIL_HEADERS
    mime = b"mime-version" in known or b"content-transfer-encoding" in known
    if mime or len(known) >= 2 or (b"content-type" in known and b"boundary=" in found[2]):
        return "mbox" if found[1] else "eml"
    return None


def _is_text(head: bytes) -> bool:
    if head.startswith(_WIDE_MARKS) or not head.translate(None, _PRINTABLE):
        return True
    halves = sorted((head[0::2], head[1::2]))  # UTF-16 without its mark
    return not any(halves[0]) and not halves[1].translate(None, _PRINTABLE)


def _zip(data: bytes) -> str:
    entries = {entry.name: entry for entry in read_layout(data, MAX_MEMBERS).entries}
    if manifest := entries.get("AndroidManifest.xml"):
        start = content_start(data, manifest) or 0
        head = data[start : start + _BLOCK]
        head = inflate(head, 8, "deflate").content if manifest.method else head
        # A source tree or a library has its manifest as text.
        if "classes.dex" in entries or not head.lstrip(b"\xef\xbb\xbf \r\n").startswith(b"<"):
            return "apk"
    if "[Content_Types].xml" in entries and any(
        name.startswith(("word/", "xl/", "ppt/", "visio/", "Documents/")) for name in entries
    ):
        return "ooxml"
    if "mimetype" in entries and "content.xml" in entries:
        return "odf"
    packages = [name.rpartition("/")[2] for name in entries if name.endswith(".apk")]
    splits = any(name.startswith(("split_", "config.", "base-")) for name in packages)
    listed = not entries.keys().isdisjoint(("toc.pb", "manifest.json", "info.json"))
    bundled = bool(packages) and (listed or (splits and len(packages) > 1))
    if "BundleConfig.pb" in entries or (bundled and all(map(_IN_BUNDLE.search, entries))):
        return "apk_bundle"
    java = "META-INF/MANIFEST.MF" in entries or any(name.endswith(".class") for name in entries)
    return "jar" if java else "zip"
