import random

import pytest

from luduan_tools.archives.native import members
from luduan_tools.archives.sevenzip import Archive
from luduan_tools.archives.unpack import Params
from tests.support.archives import (
    FILES,
    make_ar,
    make_cab,
    make_cpio,
    make_iso,
    make_rar4,
    make_rar5,
    make_zip,
    prose,
    with_7zip,
)

BCJ2 = ("-m0=BCJ2", "-m1=LZMA", "-m2=LZMA", "-m3=LZMA", "-mb0:1", "-mb0s1:2", "-mb0s2:3")


@pytest.mark.parametrize(
    "build",
    [
        with_7zip,
        lambda: with_7zip(FILES, "-ms=off"),
        lambda: with_7zip(FILES, *BCJ2),
        lambda: with_7zip(FILES, "-m0=PPMd"),
        lambda: with_7zip(FILES, "-m0=BZip2"),
        lambda: with_7zip(FILES, name="out.wim"),
        make_rar4,
        make_rar5,
        make_cab,
        make_cpio,
    ],
)
def test_every_member_is_read(run_tool, build):
    ran = run_tool("unpack", build())
    assert ran.conclusive and dict(ran.contents).items() >= FILES.items()


def test_a_debian_package_is_an_ar_archive(run_tool):
    files = {"debian-binary": b"2.0\n", "data.tar": b"odd"}
    ran = run_tool("unpack", make_ar(files))
    assert ran.conclusive and ran.contents[-1] == ("data.tar", b"odd")


def test_names_may_be_in_any_script(run_tool):
    files = {"样本 😀.txt": b"x"}
    assert dict(run_tool("unpack", with_7zip(files)).contents) == files


@pytest.mark.parametrize("extension", ["joliet", "rock_ridge", "udf"])
def test_a_disc_gives_its_long_names(run_tool, extension):
    files = {"A long name.document": prose("a"), "setup.exe": prose("b")}
    ran = run_tool("unpack", make_iso(files, extension))
    assert ran.conclusive and ran.contents == list(files.items())


def test_both_file_systems_of_a_disc_are_read(run_tool):
    ran = run_tool("unpack", make_iso({"new.txt": b"new"}, "udf", only_in_iso9660=b"old"))
    assert ran.conclusive and ran.contents == [("new.txt", b"new"), ("OLD.TXT", b"old")]


ENCRYPTED = [
    lambda password: with_7zip(FILES, f"-p{password}"),
    lambda password: with_7zip(FILES, f"-p{password}", "-mhe=on"),
    lambda password: with_7zip(FILES, f"-p{password}", "-mx=0"),
    lambda password: make_rar5(password=password),
]


@pytest.mark.parametrize("build", ENCRYPTED)
def test_a_usual_password_is_tried_unasked(run_tool, build):
    ran = run_tool("unpack", build("virus"))
    assert ran.conclusive and dict(ran.contents) == FILES and ran.facts == {"password": "virus"}


@pytest.mark.parametrize("build", ENCRYPTED)
def test_another_password_must_be_given(run_tool, build):
    data = build("苍鹭-42")
    locked = run_tool("unpack", data)
    assert not locked.contents and "--password" in locked.causes[0]
    opened = run_tool("unpack", data, user_passwords=["苍鹭-42"])
    assert opened.conclusive and dict(opened.contents) == FILES
    assert opened.facts == {"password": "given"}


def test_a_damaged_member_costs_only_itself(run_tool):
    ran = run_tool("unpack", make_rar5().replace(b"of b", b"of B", 1))
    assert ran.causes == ("docs/b.txt: damaged",)
    assert {"a.txt", "docs/c.txt"} < dict(ran.contents).keys()


def test_damage_in_a_solid_block_names_every_member_that_it_costs(run_tool):
    data = bytearray(with_7zip())
    data[len(data) // 2] ^= 0xFF
    ran = run_tool("unpack", bytes(data))
    assert ran.contents[0] == ("a.txt", FILES["a.txt"])
    assert [m.name for m in ran.members if m.unread] == ["docs/b.txt", "docs/c.txt"]


@pytest.mark.parametrize("build", [with_7zip, make_rar4, make_rar5, make_cab, make_cpio])
@pytest.mark.parametrize("kept", [0.01, 0.5, 0.98])
def test_a_truncated_archive_is_partial(run_tool, build, kept):
    data = build()
    ran = run_tool("unpack", data[: int(len(data) * kept)])
    assert ran.execution == "completed" and ran.coverage == "partial"


@pytest.mark.parametrize(
    "build", [lambda: with_7zip(FILES, "-v1k"), lambda: make_rar4(volume=True)]
)
def test_one_volume_of_several_says_so(run_tool, build):
    assert "volume" in run_tool("unpack", build()).causes[0]


def test_a_rar_4_that_breaks_off_between_members_is_partial(run_tool):
    data = make_rar4()
    second = data.index(b"docs/b.txt") - 32
    for broken in (data[:second], data[:second] + bytes(7) + data[second + 7 :]):
        ran = run_tool("unpack", broken)
        assert ran.contents == [("a.txt", FILES["a.txt"])] and not ran.conclusive


def test_a_rar_comment_is_a_member(run_tool):
    ran = run_tool("unpack", make_rar4(comment=b"Setup=run.exe"))
    assert ran.conclusive and ran.contents[0] == ("CMT", b"Setup=run.exe")


def test_a_hard_link_is_not_damage(run_tool):
    ran = run_tool("unpack", make_rar5(hard_links=[("again.txt", "a.txt")]))
    assert ran.conclusive and dict(ran.contents) == FILES


def test_an_archive_after_the_end_is_a_member(run_tool):
    assert run_tool("unpack", with_7zip() + make_zip()).contents[-1][1] == make_zip()


def test_a_solid_archive_is_read_through_once(monkeypatch):
    noise = random.Random(1)
    data = with_7zip({f"{n}": noise.randbytes(2000) for n in range(200)}, "-mx=1")
    asked, read = [], Archive.read
    monkeypatch.setattr(
        Archive,
        "read",
        lambda self, to, size, done: read(self, to, size, done) or asked.append(done[0]),
    )
    assert len(list(members(data, Params()))) == 200
    assert len(data) * 0.9 < sum(asked) < len(data) * 1.1


def test_reading_may_stop_half_way():
    reader = members(with_7zip(), Params())
    assert next(reader).name == "a.txt"
    reader.close()
    assert not Archive.living


def test_a_member_behind_a_huge_one_in_a_solid_block_counts_it_against_the_limit(run_tool):
    data = with_7zip({"a": bytes(4 << 20), "b": b"small"}, "-mx=1")
    ran = run_tool("unpack", data, max_member_size=1 << 20, max_expanded=2 << 20)
    assert not ran.contents and "--max-expanded" in ran.causes[1]
