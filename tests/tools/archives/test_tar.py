import tarfile

import pytest

from tests.support.archives import FILES, make_tar, make_zip

ALL = list(FILES.items())


@pytest.mark.parametrize("dialect", [tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_every_member_is_read(run_tool, dialect):
    files = FILES | {"深/" * 30 + "long": b"x", "../up": b"y"}
    ran = run_tool("unpack", make_tar(files, dialect))
    assert ran.conclusive and ran.contents == list(files.items())


def test_a_global_header_is_not_damage(run_tool):
    ran = run_tool("unpack", make_tar(pax_headers={"comment": "0" * 40}))
    assert ran.conclusive and ran.contents == ALL


def test_archives_that_lie_end_to_end_are_both_read(run_tool):
    ran = run_tool("unpack", make_tar() + make_tar({"more": b"x"}))
    assert ran.conclusive and ran.contents == [*ALL, ("more", b"x")]


@pytest.mark.parametrize("name", ["a.txt", "docs/b.txt"])
def test_a_damaged_header_costs_only_its_member(run_tool, name):
    ran = run_tool("unpack", make_tar().replace(name.encode(), name.upper().encode()))
    assert ran.contents == [pair for pair in ALL if pair[0] != name]
    assert "damaged" in ran.causes[0]


@pytest.mark.parametrize("size", [5120, 5200, 6000])
def test_a_truncated_archive_gives_what_it_has(run_tool, size):
    ran = run_tool("unpack", make_tar()[:size])
    assert ran.contents[0] == ALL[0] and "cut short" in ran.causes[0]


def test_an_archive_after_the_end_is_a_member(run_tool):
    assert run_tool("unpack", make_tar() + make_zip()).contents[3][1].endswith(make_zip())


def sparse(extents, size):
    headers = {"GNU.sparse.map": extents, "GNU.sparse.size": str(size)}
    info = tarfile.TarInfo("holes")
    info.size, info.pax_headers = 4, headers
    return info.tobuf() + b"abcd".ljust(2048, b"\0")


def test_a_sparse_file_has_its_holes_filled(run_tool):
    assert run_tool("unpack", sparse("0,2,8,2", 10)).contents == [("holes", b"ab\0\0\0\0\0\0cd")]


def test_a_sparse_file_counts_at_its_full_size(run_tool):
    assert "--max-member-size" in run_tool("unpack", sparse("0,4", 1 << 40)).causes[0]
