import bz2
import gzip
import lzma
import random
import struct
import zipfile
import zlib

import pytest

from luduan_tools.archives import signatures
from luduan_tools.formats import FORMATS, later_volume, misleading
from luduan_tools.scan.sniff import sniff
from tests.support.archives import PNG, make_mail, make_rar5, make_tar, make_zip, patch_zip, prose

PE = b"MZ\x90\0".ljust(0x3C, b"\0") + b"\x40\0\0\0PE\0\0" + bytes(20) + b"\x0b\1" + bytes(222)
CLR = PE[:0xB4] + b"\x10\0\0\0" + bytes(112) + b"\0\x20\0\0" + bytes(12)
OLE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1".ljust(30, b"\0") + b"\x09".ljust(482, b"\0")
DEX = b"dex\n035\0".ljust(32, b"\0") + struct.pack("<I", 112) + bytes(76)
MANIFEST = {"AndroidManifest.xml": b"\3\0\x08\0" + bytes(40)}
APK = make_zip(MANIFEST | {"classes.dex": DEX})
NOISE = random.Random(0).randbytes(4000)

CASES = [
    ("empty", b""),
    ("data", NOISE),
    ("data", bytes(4000)),
    ("data", b"\xca\xfe\xba\xbe\0\0\0\x3d" + NOISE),
    *(("text", "文件 text\n".encode(codec)) for codec in ("utf-8", "utf-8-sig", "gbk", "utf-16")),
    ("text", "plain words".encode("utf-16-le")),
    ("text", b"MZ is a pair of initials"),
    ("text", b"x^2 + y^2 = z^2, for whole numbers\n" * 9),
    ("text", b"BZh is how bzip2 starts, then BZh91AY&SY and more"),
    ("text", b"Date: today\nWeather: fine\n"),
    ("text", b"HTTP/1.1 200 OK\r\nDate: today\r\nContent-Type: text/html\r\n\r\n"),
    ("script", b"#!/bin/sh\n"),
    ("image", PNG),
    ("media", b"\0\0\0\x18ftypisom" + NOISE),
    ("pe", PE),
    ("pe", PE[:40]),
    ("pe", PE.replace(b"PE\0\0", b"\0\0\0\0")),
    ("pe", PE + make_zip()),
    ("dotnet", CLR),
    ("dex", DEX),
    ("apk", APK),
    ("apk", DEX + APK),
    ("apk", APK[: APK.index(b"PK\1\2")]),
    ("apk", patch_zip(APK, flags=1, method=77)),
    ("apk", make_zip(MANIFEST | {"lib/x86/a.so": b""})),
    ("zip", make_zip({"app.apk": APK}, zipfile.ZIP_STORED)),
    ("zip", make_zip({"app.apk": APK}, zipfile.ZIP_STORED)[:-30]),
    ("zip", make_zip({"app.apk": APK, "manifest.json": b"{}", "mail.eml": b"", "a.pcap": b""})),
    ("zip", make_zip({"AndroidManifest.xml": b"<?xml?>", "classes.jar": b""})),
    ("zip", make_zip({"[Content_Types].xml": b"", "lib/a.dll": b""})),
    ("zip", PNG + make_zip()),
    ("zip", NOISE + make_zip()[:-200]),
    ("jar", make_zip({"META-INF/MANIFEST.MF": b"", "a/B.class": b""})),
    ("apk_bundle", make_zip({"base.apk": APK, "split_config.en.apk": APK})),
    ("apk_bundle", make_zip({"manifest.json": b"{}", "com.example.apk": APK, "icon.png": PNG})),
    ("ooxml", make_zip({"[Content_Types].xml": b"", "xl/workbook.xml": b""})),
    ("odf", make_zip({"mimetype": b"", "content.xml": b""})),
    ("tar", make_tar({"MZ\x90": b"x"})),
    ("tar", make_tar({"%PDF-1.txt": b"x"})),
    ("gzip", gzip.compress(b"x")),
    ("bzip2", bz2.compress(b"")),
    ("lzma", lzma.compress(b"x", lzma.FORMAT_ALONE)),
    ("zlib", zlib.compress(b"x")),
    ("zlib", zlib.compress(prose("z"), wbits=10)),
    ("zlib", zlib.compress(prose("z"))[:600]),
    ("carrier", PNG + make_rar5()),
    ("carrier", NOISE + gzip.compress(b"x") + NOISE),
    ("eml", make_mail()),
    ("eml", b"MIME-Version: 1.0\nContent-Type: multipart/related; boundary=x\n\n"),
    ("mbox", b"From a@example.org Mon\n" + make_mail()),
    ("ole", OLE + bytes(512)),
    ("msi", OLE + bytes(80) + b"\x84" + signatures.INSTALLER_CLASS),
    ("pdf", b"a preamble\n%PDF-1.4\n1 0 obj\nendobj\n"),
    ("rtf", b"{\\rtf1 x}"),
    ("macho", b"\xca\xfe\xba\xbe\0\0\0\2"),
    ("odex", b"vdex027\0"),
    ("iso", bytes(0x8000) + b"\1CD001\1"),
    ("dmg", zlib.compress(NOISE) + b"koly\0\0\0\4".ljust(512, b"\0")),
    ("disk", bytes(446) + b"\x80\1\1\0\7".ljust(64, b"\0") + b"\x55\xaa"),
    ("disk", b"\xeb\x52\x90NTFS    " + NOISE),
    ("ace", b"\x12\x34\x31\0\0\0\x90**ACE**"),
    ("lzh", b"\x20\0-lh5-" + bytes(30)),
    ("arj", b"\x60\xea\x2a\0\x1e\x0b\1\2\x10\0\2"),
    ("squashfs", b"hsqs" + bytes(24) + b"\4\0"),
    ("encrypted", b"Salted__" + NOISE),
    ("encrypted", b"\x8c\x0d\4\x09\3\2" + NOISE),
    ("encrypted", b"\x85\1\x0c\3" + NOISE[:8] + b"\1\x08\0"),
    ("encrypted", b"-----BEGIN PGP MESSAGE-----\n"),
]


@pytest.mark.parametrize(("kind", "data"), CASES, ids=[kind for kind, _ in CASES])
def test_a_file_is_typed_by_its_content(kind, data):
    assert sniff(data) == kind


def test_no_mark_is_hidden_by_another():
    for kind, marks in signatures.PREFIXES.items():
        assert {sniff(mark + NOISE) for mark in marks} == {kind}


def test_every_mark_names_a_format():
    named = {kind for kind, *_ in (*signatures.PATTERNS, *signatures.AT_OFFSET, *signatures.INSIDE)}
    assert named | signatures.PREFIXES.keys() <= FORMATS.keys()


def test_chance_does_not_make_a_container():
    noise = random.Random(2)
    assert all(FORMATS[sniff(noise.randbytes(1200))].plain for _ in range(10_000))


def test_any_beginning_of_any_file_has_a_type():
    assert all(sniff(data[:size]) in FORMATS for _, data in CASES for size in range(70))


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("cat.JPG", "pe"),
        ("bill.pdf", "dotnet"),
        ("a.txt", "zip"),
        ("a.png", "carrier"),
        ("a.exe", "rar"),
    ],
)
def test_an_extension_that_misleads_is_noted(name, kind):
    assert FORMATS[kind].title in misleading(name, kind)


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        *(
            ("notes.foo", "text"),
            ("setup", "pe"),
            ("exe", "elf"),
            ("a.dat", "pe"),
            ("a.dll", "dotnet"),
        ),
        *(
            ("a.jpg", "image"),
            ("a.zip", "jar"),
            ("a.doc", "rtf"),
            ("a.pdf", "empty"),
            ("a.xml", "data"),
        ),
    ],
)
def test_an_ordinary_name_is_not(name, kind):
    assert misleading(name, kind) is None


def test_a_later_volume_is_known_by_its_name_alone():
    assert all(later_volume(name, "data") for name in ("a.7z.002", "A.Z02", "a.r00"))
    assert not any(later_volume(name, "data") for name in ("log.002", "a.7z", "a.r1"))
