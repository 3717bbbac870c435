"""Builds small archives. Each builder takes a dict of names and contents, or a list of pairs."""

import hashlib
import io
import struct
import subprocess
import tarfile
import tempfile
import warnings
import zipfile
import zlib
from email.message import EmailMessage
from pathlib import Path

import pycdlib
from Crypto.Cipher import AES

PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(17) + b"\0\0\0\0IEND\xaeB`\x82"


def prose(seed, lines=200):
    """Text that compresses, and differs with the seed."""
    digests = (hashlib.sha256(f"{seed} {n}".encode()).hexdigest()[:12] for n in range(lines))
    return "".join(f"line {digest} of {seed}\n" for digest in digests).encode()


FILES = {"a.txt": prose("a"), "docs/b.txt": prose("b"), "docs/c.txt": prose("c")}


def _pairs(files):
    return list(files.items() if isinstance(files, dict) else files)


class _Pipe(io.BytesIO):
    def seek(self, *_):
        raise OSError


def make_zip(files=FILES, method=zipfile.ZIP_DEFLATED, *, streamed=False, zip64=False):
    out = _Pipe() if streamed else io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive, warnings.catch_warnings(action="ignore"):
        for name, content in _pairs(files):
            info = zipfile.ZipInfo(name)
            info.compress_type = method
            with archive.open(info, "w", force_zip64=zip64) as entry:
                entry.write(content)
    return out.getvalue()


def patch_zip(data, *, flags=None, method=None, packed=None, size=None):
    """Overwrite a field of every entry, in both of its headers."""
    out = bytearray(data)
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        central = archive.start_dir
        for info in archive.infolist():
            for value, at, code in (
                (flags, 6, "H"),
                (method, 8, "H"),
                (packed, 18, "I"),
                (size, 22, "I"),
            ):
                if value is not None:
                    struct.pack_into(f"<{code}", out, info.header_offset + at, value)
                    struct.pack_into(f"<{code}", out, central + at + 2, value)
            central += 46 + sum(struct.unpack_from("<HHH", out, central + 28))
    return bytes(out)


def zipcrypto_zip(content, password: bytes):
    """One stored member under a password in any code page: APPNOTE.TXT, 6.1."""
    keys = [0x12345678, 0x23456789, 0x34567890]

    def update(byte):
        keys[0] = zlib.crc32(bytes([byte]), keys[0] ^ 0xFFFFFFFF) ^ 0xFFFFFFFF
        keys[1] = ((keys[1] + (keys[0] & 0xFF)) * 134775813 + 1) & 0xFFFFFFFF
        keys[2] = zlib.crc32(bytes([keys[1] >> 24]), keys[2] ^ 0xFFFFFFFF) ^ 0xFFFFFFFF

    for byte in password:
        update(byte)
    packed = bytearray()
    for byte in bytes([zlib.crc32(content) >> 24]) * 12 + content:
        packed.append(byte ^ ((keys[2] | 2) * ((keys[2] | 2) ^ 1) >> 8) & 0xFF)
        update(byte)
    return repacked_zip(content, packed, flags=1)


def repacked_zip(content, packed, **fields):
    """One member whose packed bytes were made elsewhere."""
    data = make_zip({"x": packed}, zipfile.ZIP_STORED)
    data = data.replace(*(struct.pack("<I", zlib.crc32(c)) for c in (packed, content)))
    return patch_zip(data, size=len(content), **fields)


def overlapping_zip(content, copies):
    """Many directory entries that share one member's bytes."""
    one = make_zip({"x": content})
    start, end = one.rindex(b"PK\1\2"), one.rindex(b"PK\5\6")
    directory = one[start:end] * copies
    record = struct.pack("<4s4xHHIIH", b"PK\5\6", copies, copies, len(directory), start, 0)
    return one[:start] + directory + record


def with_7zip(files=FILES, *switches, name="out.7z"):
    """What the `7z` program makes of these files; the first volume, if it splits them."""
    with tempfile.TemporaryDirectory() as folder:
        for path, content in _pairs(files):
            Path(folder, "in", path).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, "in", path).write_bytes(content)
        command = ["7z", "a", "-mmt=1", *switches, f"../{name}", "."]
        subprocess.run(command, cwd=Path(folder, "in"), check=True, capture_output=True)
        return min(Path(folder).glob(f"{name}*")).read_bytes()


def make_tar(files=FILES, dialect=tarfile.PAX_FORMAT, **options):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w", format=dialect, **options) as archive:
        for name, content in _pairs(files):
            info = tarfile.TarInfo(name)
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return out.getvalue()


def make_rar4(files=FILES, *, comment=None, volume=False):
    def block(kind, flags, body):
        header = struct.pack("<BHH", kind, flags, 7 + len(body)) + body
        return struct.pack("<H", zlib.crc32(header) & 0xFFFF) + header

    def stored(kind, name, content):
        sizes = len(content), len(content), 3, zlib.crc32(content), 0, 29, 0x30, len(name), 0o100644
        return block(kind, 0x8000, struct.pack("<IIBIIBBHI", *sizes) + name) + content

    blocks = [stored(0x7A, b"CMT", comment)] if comment else []
    blocks += [stored(0x74, name.encode(), content) for name, content in _pairs(files)]
    return b"".join(
        (b"Rar!\x1a\x07\0", block(0x73, volume, bytes(6)), *blocks, block(0x7B, 0, b""))
    )


def _numbers(*values):
    out = bytearray()
    for value in values:
        while value > 0x7F:
            out.append(value & 0x7F | 0x80)
            value >>= 7
        out.append(value)
    return bytes(out)


def make_rar5(files=FILES, *, password=None, hard_links=()):
    def block(body):
        header = _numbers(len(body)) + body
        return struct.pack("<I", zlib.crc32(header)) + header

    def entry(name, content, packed, record):
        extra = _numbers(len(record)) + record if record else b""
        sizes = (3, len(extra), len(packed)) if extra else (2, len(packed))
        head = _numbers(2, *sizes, 4, len(content), 0o100644) + struct.pack(
            "<I", zlib.crc32(content)
        )
        return block(head + _numbers(0, 1, len(name.encode())) + name.encode() + extra) + packed

    out = b"Rar!\x1a\x07\1\0" + block(_numbers(1, 0, 0))
    for name, content in _pairs(files):
        packed, record = content, b""
        if password:
            salt, iv, rounds = b"s" * 16, b"i" * 16, 4
            key = hashlib.pbkdf2_hmac("sha256", password.encode(), salt, 1 << rounds)
            packed = AES.new(key, AES.MODE_CBC, iv).encrypt(content + bytes(-len(content) % 16))
            record = _numbers(1, 0, 0, rounds) + salt + iv
        out += entry(name, content, packed, record)
    for name, target in hard_links:
        record = _numbers(5, 4, 0, len(target)) + target.encode()
        out += entry(name, dict(files)[target], b"", record)
    return out + block(_numbers(5, 0, 0))


def make_cab(files=FILES):
    """One MSZIP folder."""
    listing, whole = b"", b""
    for name, content in _pairs(files):
        listing += struct.pack("<IIHHHH", len(content), len(whole), 0, 0x21, 0, 0x20)
        listing += name.replace("/", "\\").encode() + b"\0"
        whole += content
    blocks = []
    for at in range(0, len(whole), 0x8000):
        packed = b"CK" + zlib.compress(piece := whole[at : at + 0x8000], wbits=-15)
        blocks.append(struct.pack("<IHH", 0, len(packed), len(piece)) + packed)
    body = struct.pack("<IHH", 44 + len(listing), len(blocks), 1) + listing + b"".join(blocks)
    return struct.pack("<4s4xI4xI4xBBHH6x", b"MSCF", 36 + len(body), 44, 3, 1, 1, len(files)) + body


def make_cpio(files=FILES):
    out = b""
    for inode, (name, content) in enumerate([*_pairs(files), ("TRAILER!!!", b"")], 1):
        fields = inode, 0o100644, 0, 0, 1, 0, len(content), 0, 0, 0, 0, len(name) + 1, 0
        out += b"070701" + b"%08X" * 13 % fields + name.encode() + b"\0"
        out += bytes(-len(out) % 4) + content + bytes(-len(content) % 4)
    return out


def make_ar(files):
    return b"!<arch>\n" + b"".join(
        f"{name + '/':16}{0:<12}{0:<6}{0:<6}{644:<8}{len(content):<10}`\n".encode()
        + content
        + b"\n" * (len(content) % 2)
        for name, content in _pairs(files)
    )


def make_iso(files, extension, *, only_in_iso9660=None):
    """A disc whose long names are in "joliet", "rock_ridge" or "udf"."""
    disc = pycdlib.PyCdlib()
    disc.new(**{extension: {"joliet": 3, "rock_ridge": "1.09", "udf": "2.60"}[extension]})
    for number, (name, content) in enumerate(_pairs(files)):
        long = {"rr_name": name} if extension == "rock_ridge" else {f"{extension}_path": f"/{name}"}
        disc.add_fp(io.BytesIO(content), len(content), f"/F{number}.;1", **long)
    if only_in_iso9660:
        disc.add_fp(io.BytesIO(only_in_iso9660), len(only_in_iso9660), "/OLD.TXT;1")
    disc.write_fp(out := io.BytesIO())
    return out.getvalue()


def make_mail(attachments=FILES, body="See the files.\n", subject="Invoice", **encoding):
    message = EmailMessage()
    message["From"], message["To"], message["Subject"] = "a@example.org", "b@example.org", subject
    message.set_content(body, **encoding)
    for name, content in _pairs(attachments):
        message.add_attachment(content, "application", "octet-stream", filename=name)
    if attachments:
        message.set_boundary("boundary-1")
    return message.as_bytes()
