"""Damaged copies of sound containers. An opener may not raise, nor pass off damage as complete."""

import bz2
import gzip
import lzma
import random
import zipfile
import zlib
from functools import cache

import pytest

from luduan_tools.archives.unpack import Params, run
from luduan_tools.contract.findings import Member, Skipped, Unread
from luduan_tools.scan.sniff import sniff
from tests.support import archives

SMALL = {name: content[:120] for name, content in archives.FILES.items()}
TEXT = SMALL["a.txt"]

# Those with a checksum on every member come first.
CHECKED = {
    "zip": lambda: archives.make_zip(SMALL),
    "zip streamed": lambda: archives.make_zip(SMALL, zipfile.ZIP_STORED, streamed=True),
    "zip64": lambda: archives.make_zip(SMALL, zip64=True),
    "zip lzma": lambda: archives.make_zip(SMALL, zipfile.ZIP_LZMA),
    "zip encrypted": lambda: archives.with_7zip(SMALL, "-pinfected", "-mtm=off", name="out.zip"),
    "7z": lambda: archives.with_7zip(SMALL, "-mtm=off"),
    "rar4": lambda: archives.make_rar4(SMALL, comment=b"note"),
    "rar5": lambda: archives.make_rar5(SMALL, password="virus"),
    "gzip": lambda: gzip.compress(TEXT, mtime=0),
    "xz": lambda: lzma.compress(TEXT, preset=0),
    "bzip2": lambda: bz2.compress(TEXT, 1),
    "zlib": lambda: zlib.compress(TEXT),
}
SEEDS = CHECKED | {
    "cab": lambda: archives.make_cab(SMALL),
    "cpio": lambda: archives.make_cpio(SMALL),
    "tar": lambda: archives.make_tar(SMALL | {"深" * 60: b"x"})[:6144],
    "mail": lambda: archives.make_mail(SMALL | {"发票": b"x"}, "文件", "紧急", charset="gbk"),
    "mbox": lambda: (b"From a\n" + archives.make_mail(SMALL)) * 2,
    "carrier": lambda: archives.PNG + gzip.compress(TEXT, mtime=0) + archives.make_rar5(SMALL),
}


def mutate(data, noise):
    out = bytearray(data)
    for _ in range(noise.choice((1, 1, 2, 4))):
        at, other = noise.randrange(len(out)), noise.randrange(len(out))
        match noise.randrange(6):
            case 0:
                del out[at + 1 :]
            case 1:
                out[at:at] = out[other : other + noise.randrange(100)]
            case 2:
                out[at : at + 4] = noise.choice((b"\0", b"\xff")) * 4
            case 3:
                out[at] ^= 1 << noise.randrange(8)
            case _:
                out[at] = noise.randrange(256)
    return bytes(out)


@cache
def sound(seed):
    data = SEEDS[seed]()
    return data, {item.content for item in run(data, Params()) if isinstance(item, Member)}


def check(seed, number):
    original, contents = sound(seed)
    data = mutate(original, random.Random(number))
    items = list(run(data, Params(max_member_size=1 << 20)))
    complete = not any(isinstance(item, Skipped | Unread) for item in items)
    if complete and seed in CHECKED and sniff(data) == sniff(original):
        read = {item.content for item in items if isinstance(item, Member)}
        assert all(content in read or content in data for content in contents), number


@pytest.mark.parametrize("seed", SEEDS)
def test_damage_is_reported_and_never_raises(seed):
    for number in range(150):
        check(seed, number)
