import gzip
import io
import struct
import zipfile

import pytest

from luduan_tools.archives.compressed import zstd
from luduan_tools.archives.zip import Zip
from tests.support.archives import (
    FILES,
    PNG,
    make_rar5,
    make_zip,
    overlapping_zip,
    patch_zip,
    prose,
    repacked_zip,
    with_7zip,
    zipcrypto_zip,
)

ALL = list(FILES.items())


def zip_by_7zip(*switches, files=FILES):
    return with_7zip(files, "-tzip", *switches, name="out.zip")


@pytest.mark.parametrize(
    "build",
    [
        make_zip,
        lambda: make_zip(method=zipfile.ZIP_STORED),
        lambda: make_zip(method=zipfile.ZIP_BZIP2),
        lambda: make_zip(method=zipfile.ZIP_LZMA),
        lambda: make_zip(streamed=True),
        lambda: make_zip(zip64=True),
        lambda: zip_by_7zip("-mm=Deflate64"),
        lambda: zip_by_7zip("-mm=PPMd"),
        lambda: zip_by_7zip("-mm=xz"),
        lambda: b"#!/bin/sh\nexit\n" + make_zip(),
        lambda: PNG + make_zip(),
        lambda: make_zip() + bytes(100_000),
        lambda: make_zip()[:-2] + b"\x08\0PK\5\6 bye",
    ],
)
def test_every_member_is_read(run_tool, build):
    ran = run_tool("unpack", build())
    assert ran.conclusive and ran.contents == ALL


def test_deflate64_reaches_back_past_32_kb(run_tool):
    content = prose("far", 2000) * 2
    ran = run_tool("unpack", zip_by_7zip("-mm=Deflate64", files={"far": content}))
    assert ran.conclusive and ran.contents == [("far", content)]


def test_zstd_entries_are_read(run_tool):
    ran = run_tool("unpack", repacked_zip(prose("z"), zstd.compress(prose("z")), method=93))
    assert ran.conclusive and ran.contents == [("x", prose("z"))]


def test_an_unknown_method_is_named(run_tool):
    assert "method" in run_tool("unpack", repacked_zip(b"content", b"packed", method=96)).causes[0]


@pytest.mark.parametrize("page", ["utf-8", "gbk", "shift_jis"])
def test_a_password_fits_in_the_code_page_of_its_maker(run_tool, page):
    data = zipcrypto_zip(b"content", "文件1".encode(page))
    ran = run_tool("unpack", data, user_passwords=["文件1"])
    assert ran.contents == [("x", b"content")] and ran.facts == {"password": "given"}


def test_an_empty_zip_is_fully_covered(run_tool):
    assert run_tool("unpack", make_zip({})).conclusive


def test_awkward_names_are_all_read_by_position(run_tool):
    files = [("a", b"1"), ("a", b"2"), ("a/", b""), ("a/b", b"3"), ("../../x", b"4"), ("d/", b"5")]
    ran = run_tool("unpack", make_zip(files))
    assert ran.conclusive and ran.contents == [pair for pair in files if pair[1]]


@pytest.mark.parametrize("codec", ["gbk", "shift_jis"])
def test_a_name_in_a_local_code_page_keeps_its_bytes(run_tool, codec):
    raw = "文件".encode(codec)
    ran = run_tool("unpack", make_zip({"NAME.txt": b"x"}).replace(b"NAME", raw))
    assert ran.conclusive
    assert ran.contents == [(raw.decode("utf-8", "backslashreplace") + ".txt", b"x")]


@pytest.mark.parametrize("cipher", ["ZipCrypto", "AES128", "AES256"])
@pytest.mark.parametrize("password", ["infected", "malware", "virus"])
def test_the_usual_passwords_are_tried_unasked(run_tool, cipher, password):
    ran = run_tool("unpack", zip_by_7zip(f"-p{password}", f"-mem={cipher}"))
    assert ran.conclusive and ran.contents == ALL and ran.facts == {"password": password}


@pytest.mark.parametrize("cipher", ["ZipCrypto", "AES256"])
def test_another_password_must_be_given_and_is_never_repeated(run_tool, cipher):
    data = zip_by_7zip("-pheron-42", f"-mem={cipher}")
    locked = run_tool("unpack", data, user_passwords=["wrong-one"])
    assert not locked.contents and len(locked.members) == 3
    assert all("--password" in member.unread for member in locked.members)
    opened = run_tool("unpack", data, user_passwords=["wrong-one", "heron-42"])
    assert opened.conclusive and opened.contents == ALL and opened.facts == {"password": "given"}
    said = locked.result.model_dump_json() + opened.result.model_dump_json()
    assert "heron" not in said and "wrong-one" not in said


def test_aes_data_that_looks_like_an_empty_deflate_stream_is_not_an_empty_file(run_tool):
    data = bytearray(zip_by_7zip("-pheron", "-mem=AES256", files={"a": prose("a")}))
    start = 30 + sum(struct.unpack_from("<HH", data, 26))
    data[start : start + 2] = b"\3\0"
    ran = run_tool("unpack", bytes(data))
    assert not ran.conclusive and not ran.contents


@pytest.mark.parametrize("real", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
@pytest.mark.parametrize(
    "lie", [{"flags": 1}, {"method": 0x1234}, {"method": 0, "flags": 1}, {"method": 8, "packed": 1}]
)
def test_false_flags_and_methods_are_read_through_as_android_does(run_tool, real, lie):
    data = patch_zip(make_zip(method=real), **lie)
    ran = run_tool("unpack", data)
    assert ran.conclusive and ran.contents == ALL and not ran.facts
    archive = Zip(data)
    assert archive.read(archive.entries[1]).content == FILES["docs/b.txt"]


def test_a_damaged_member_costs_only_itself(run_tool):
    data = bytearray(make_zip())
    data[Zip(bytes(data)).entries[2].offset - 100] ^= 0xFF
    ran = run_tool("unpack", bytes(data))
    assert [m.name for m in ran.members if m.unread] == ["docs/b.txt"]
    read = dict(ran.contents)
    assert read.pop("docs/b.txt (recovered part)").startswith(FILES["docs/b.txt"][:2000])
    assert read == {name: FILES[name] for name in ("a.txt", "docs/c.txt")}


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_a_truncated_zip_gives_what_it_has(run_tool, streamed, method):
    data = make_zip(method=method, streamed=streamed)
    ran = run_tool("unpack", data[: data.index(b"PK\1\2") - 300])
    assert ran.contents[:2] == ALL[:2] and "no central directory" in ran.causes[0]
    assert ran.contents[2][0] == "docs/c.txt (recovered part)"
    assert FILES["docs/c.txt"].startswith(ran.contents[2][1])


def test_the_directory_of_a_stored_zip_is_not_taken_for_a_lost_one(run_tool):
    data = make_zip({"inner.zip": make_zip(), "last": b"x"}, zipfile.ZIP_STORED)
    ran = run_tool("unpack", data[:-60])
    assert [name for name, _ in ran.contents] == ["inner.zip", "last"] and not ran.conclusive


def test_members_that_the_directory_leaves_out_are_read(run_tool):
    ran = run_tool("unpack", make_zip({"hidden": prose("h")}) + make_zip())
    assert dict(ran.contents) == FILES | {"hidden": prose("h")}


def test_an_archive_after_the_zip_is_a_member(run_tool):
    ran = run_tool("unpack", make_zip() + make_rar5())
    assert ran.contents[3][1] == make_rar5()


def test_a_member_that_understates_its_size_is_not_expanded_in_full(run_tool):
    ran = run_tool("unpack", patch_zip(make_zip({"x": bytes(20 << 20)}), size=10))
    assert ran.causes == ("x: damaged",) and len(ran.contents[0][1]) < 1 << 20


def test_overlapping_members_stop_early(run_tool):
    ran = run_tool("unpack", overlapping_zip(bytes(1 << 20), 2000), max_expanded=3 << 30)
    assert len(ran.contents) == 48
    assert "overlap" in ran.causes[0] and "--max-expanded" in ran.causes[0]


def test_ten_thousand_members_are_read(run_tool):
    files = {f"f{n}": b"%d" % n for n in range(10_000)}
    ran = run_tool("unpack", make_zip(files))
    assert ran.conclusive and [member.name for member in ran.members] == list(files)


def test_more_entries_than_the_old_end_record_can_count():
    archive = Zip(make_zip({f"{n}": b"" for n in range(66_000)}, zipfile.ZIP_STORED))
    assert len(archive.entries) == 66_000 and archive.fault is None


@pytest.mark.parametrize("place", ["comment", "extra"])
def test_a_file_in_an_entrys_comment_or_extra_field_is_a_member(run_tool, place):
    hidden, entry = gzip.compress(bytes(range(64))), zipfile.ZipInfo("a")
    setattr(entry, place, struct.pack("<HH", 0x9999, len(hidden)) + hidden)
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr(entry, "x")
    assert "carrier" in [member.type for member in run_tool("unpack", buffer.getvalue()).members]
