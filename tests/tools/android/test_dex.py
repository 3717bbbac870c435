"""The DEX reader, through `dex`, `dex_code` and the string scopes."""

import struct

import pytest

from luduan_tools.android.dex.file import CODE_HEADER, Dex
from luduan_tools.android.regions import regions
from luduan_tools.contract.findings import NotApplicable, Region
from tests.support.android.packages import apk, assemble, binary_xml, manifest_text


def method(name, code):
    return f".method public static {name}()V\n.locals 2\n{code}\nreturn-void\n.end method\n"


def smali(name, *members):
    return f".class public L{name};\n.super Ljava/lang/Object;\n" + "".join(members)


CLASSES = [
    smali(
        "a/Own",
        '.field static KEPT:Ljava/lang/String; = "in a field"\n',
        method(
            "first",
            r'const-string v0, "\ud83d\ude00 \u0000 \u4e2d"'
            + "\n"
            + r'const-string/jumbo v0, "\ud800"',
        ),
        method(
            "second",
            """fill-array-data v0, :data\nconst-wide v0, 0x1a001a001a001aL\nconst-string v0, "after"
            invoke-static {}, Lokhttp3/Lib;->go()V\nreturn-void
            :data\n.array-data 2\n0x1a 0x1a 0x1a\n.end array-data""",
        ),
    ),
    smali("okhttp3/Lib", method("go", 'const-string v0, "of a library"')),
    smali(
        "okhttp3x/Many",
        *(method(f"m{n}", "nop\n" * n + f'const-string v1, "s{n}"') for n in range(70)),
    ),
]


@pytest.fixture(scope="module")
def dex(tmp_path_factory):
    return assemble(tmp_path_factory.mktemp("dex"), CLASSES)


def rows(ran):
    return [(f.where.symbol, f.value) for f in ran.findings]


def scope(data, name):
    return {
        r.content.decode("utf-8", "replace"): r.where
        for r in regions(data, name)
        if type(r) is Region
    }


def test_const_strings_are_listed_by_method_and_decoded_as_mutf8(run_tool, dex):
    ran = run_tool("dex_code", dex, class_name="a.Own")
    assert ran.conclusive
    assert rows(ran) == [
        ("a.Own.first", "😀 \0 中"),
        ("a.Own.first", "\\ud800"),
        ("a.Own.second", "after"),
    ]


def test_every_method_of_a_large_class_is_read(run_tool, dex):
    found = rows(run_tool("dex_code", dex, class_name="okhttp3x"))
    assert sorted(found) == sorted((f"okhttp3x.Many.m{n}", f"s{n}") for n in range(70))


def test_calls_are_filtered_by_their_text(run_tool, dex):
    ran = run_tool("dex_code", dex, show="both", containing="LIB.GO")
    assert rows(ran) == [("a.Own.second", "okhttp3.Lib.go()V")]


def test_a_page_says_where_the_next_begins(run_tool, dex):
    first, second = (run_tool("dex_code", dex, start=start, limit=50) for start in (0, 50))
    assert first.causes == ("24 more rows; ask again with start=50",)
    assert rows(first) + rows(second) == rows(run_tool("dex_code", dex))


def test_the_overview_sets_libraries_apart(run_tool, dex):
    facts = run_tool("dex", dex).facts
    assert (facts["dex_version"], facts["class_count"]) == ("039", 3)
    assert facts["app_packages"] == {"a": 1, "okhttp3x": 1}
    assert facts["library_packages"] == {"okhttp3": 1}


def test_app_strings_leave_out_known_libraries(dex):
    data = apk({"classes2.dex": dex})
    every, own = scope(data, "dex-strings"), scope(data, "app-strings")
    assert set(every) - set(own) == {"of a library"}
    where = own["in a field"]
    assert (where.member, where.symbol) == ("classes2.dex", "a.Own.KEPT")
    assert dex[where.offset :].startswith(b"in a field\0")


def test_the_manifests_package_is_the_apps_own_whatever_its_name(dex):
    data = apk({"classes.dex": dex}, binary_xml(manifest_text(package="okhttp3")))
    assert "of a library" in scope(data, "app-strings")


def test_a_sample_without_code_has_no_such_scope():
    assert [type(item) for item in regions(b"plain text", "app-strings")] == [NotApplicable]


@pytest.mark.parametrize("junk", [b"\x3e\0", b"\x1a\0\xff\xff", b"\0\x03\xff\xff\xff\xff"])
def test_a_junk_method_costs_only_itself(run_tool, dex, junk):
    parsed = Dex(dex)
    at = parsed.members(parsed.classes[0]).methods[0].code_at + CODE_HEADER
    ran = run_tool("dex_code", dex[:at] + junk + dex[at + len(junk) :])
    assert rows(ran) == rows(run_tool("dex_code", dex))[2:]
    assert ran.causes == ("1 of 73 methods hold invalid code and were left unread: a.Own.first",)


def test_hidden_api_flags_do_not_disturb_the_code(run_tool, tmp_path):
    flagged = smali("b/Flag", method("blacklist run", 'const-string v0, "flagged"'))
    assert rows(run_tool("dex_code", assemble(tmp_path, [flagged], 29))) == [
        ("b.Flag.run", "flagged")
    ]


def test_each_part_of_a_version_41_container_is_read(run_tool, dex):
    """Both headers are longer than before, and their offsets count from the container's start."""
    classes_at, size = struct.unpack_from("<I", dex, 0x64)[0], len(dex)
    string_ids = dex[0x70 : 0x70 + 4 * Dex(dex).string_count]
    total = size + 0x78 + len(string_ids)

    def header(start, length, count, first):
        made = bytearray(dex[:0x70] + struct.pack("<II", total, start))
        made[4:7] = b"041"
        struct.pack_into("<II", made, 0x20, length, 0x78)
        struct.pack_into("<I", made, 0x3C, size + 0x78)
        struct.pack_into("<II", made, 0x60, count, classes_at + 32 * first)
        return bytes(made)

    container = header(0, size, 1, 0) + dex[0x78:] + header(size, total - size, 2, 1) + string_ids
    ran = run_tool("dex_code", container)
    assert ran.conclusive
    assert rows(ran) == rows(run_tool("dex_code", dex))


@pytest.mark.parametrize("tool", ["dex", "dex_code", "evaluate"])
def test_a_truncated_file_is_never_fully_covered(run_tool, dex, tool):
    assert "cut short" in run_tool(tool, dex[:-40]).causes[0]
