import bz2
import gzip
import io
import lzma
import tracemalloc
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from luduan_tools.archives.compressed import members, zstd
from luduan_tools.archives.streams import Expanded, Fault, inflate
from luduan_tools.archives.unpack import Params
from tests.support.archives import PNG, make_cab, make_rar4, make_rar5, make_zip, prose, with_7zip

TEXT = prose("stream", 3000)
JOINABLE = [gzip.compress, bz2.compress, lzma.compress, zstd.compress]
ALL = [*JOINABLE, zlib.compress, lambda data: lzma.compress(data, lzma.FORMAT_ALONE)]


@pytest.mark.parametrize("compress", ALL)
def test_a_stream_is_one_member(run_tool, compress):
    ran = run_tool("unpack", compress(TEXT))
    assert ran.conclusive and ran.contents == [("(content)", TEXT)]


def test_gzip_gives_the_original_name(run_tool):
    with gzip.GzipFile("report.txt", "wb", fileobj=(out := io.BytesIO())) as file:
        file.write(b"x")
    assert run_tool("unpack", out.getvalue()).contents == [("report.txt", b"x")]


@pytest.mark.parametrize("compress", JOINABLE)
def test_streams_that_lie_end_to_end_are_joined(run_tool, compress):
    ran = run_tool("unpack", compress(b"one ") + compress(b"") + bytes(4) + compress(b"two"))
    assert ran.conclusive and ran.contents == [("(content)", b"one two")]


@pytest.mark.parametrize("compress", ALL)
def test_trailing_data_is_a_member_only_if_a_scan_cannot_cover_it(run_tool, compress):
    ran = run_tool("unpack", compress(TEXT) + b"a signature, in plain words, at the end")
    assert ran.conclusive and len(ran.contents) == 1
    assert run_tool("unpack", compress(TEXT) + make_zip()).contents[1][1] == make_zip()


@pytest.mark.parametrize("compress", ALL)
def test_a_truncated_stream_is_partial(run_tool, compress):
    ran = run_tool("unpack", compress(TEXT)[:-200])
    assert ran.causes == ("(content): cut short",)
    assert all(TEXT.startswith(content) for _, content in ran.contents)


def test_a_wrong_checksum_loses_no_content(run_tool):
    ran = run_tool("unpack", gzip.compress(TEXT)[:-8] + bytes(8))
    assert ran.contents == [("(content) (recovered part)", TEXT)] and not ran.conclusive


@pytest.mark.parametrize("compress", ALL)
def test_a_bomb_stops_at_the_limit(run_tool, compress):
    ran = run_tool("unpack", compress(bytes(3 << 20)), max_member_size=1 << 20)
    assert not ran.contents and "--max-member-size" in ran.causes[0]


def test_a_bomb_is_measured_without_being_kept():
    bomb = gzip.compress(bytes(8 << 20), 1) * 20
    tracemalloc.start()
    (unread,) = members(bomb, Params(max_member_size=128 << 20))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert "--max-member-size" in unread.cause and peak < 64 << 20


def test_a_stream_that_only_looks_like_a_bomb_is_read():
    (member,) = members(zstd.compress(bytes(40 << 20)), Params())
    assert member.content == bytes(40 << 20)


@given(st.binary(max_size=50), st.integers(1, 60_000), st.binary(max_size=9), st.integers(-1, 1))
def test_inflate_is_exact_at_its_limit(piece, repeats, rest, margin):
    content = piece * repeats
    packed, limit = zlib.compress(content, 1), max(0, len(content) + margin)
    read = inflate(packed + rest, limit, "zlib")
    if limit < len(content):
        assert (read.content, read.fault) == (content[:limit], Fault.TOO_LARGE)
    else:
        assert read == Expanded(content, len(packed))


@pytest.mark.parametrize("build", [with_7zip, make_rar4, make_rar5, make_cab])
def test_an_archive_behind_a_picture_is_cut_out(run_tool, build):
    archive = build()
    assert [content for _, content in run_tool("unpack", PNG + archive).contents] == [archive]


def test_each_stream_behind_a_script_is_expanded(run_tool):
    payloads = gzip.compress(b"one") + b"\n--\n" + bz2.compress(b"two") + lzma.compress(b"three")
    ran = run_tool("unpack", b"#!/bin/sh\ntail -n +3 $0 | zcat; exit\n" + payloads)
    assert ran.conclusive and [content for _, content in ran.contents] == [b"one", b"two", b"three"]
