import pytest

from tests.support.archives import (
    FILES,
    make_cab,
    make_mail,
    make_rar5,
    make_tar,
    make_zip,
    with_7zip,
)

BUILDERS = [make_zip, make_tar, with_7zip, make_rar5, make_cab, make_mail]
SIZE = len(FILES["a.txt"])


@pytest.mark.parametrize("build", BUILDERS)
@pytest.mark.parametrize(
    ("limit", "enough", "read"),
    [("max_members", 3, 2), ("max_member_size", SIZE, 0), ("max_expanded", 3 * SIZE, 2)],
)
def test_each_limit_is_exact_and_names_its_option(run_tool, build, limit, enough, read):
    data = build()
    assert run_tool("unpack", data, **{limit: enough}).conclusive
    ran = run_tool("unpack", data, **{limit: enough - 1})
    assert ran.execution == "completed" and len(ran.contents) == read
    assert f"--{limit.replace('_', '-')}" in ran.causes[0]


@pytest.mark.parametrize("build", BUILDERS)
def test_a_member_past_the_limit_costs_only_itself(run_tool, build):
    ran = run_tool("unpack", build({"a": bytes(5000), "b": b"small"}), max_member_size=100)
    assert ran.contents == [("b", b"small")]


def test_a_container_known_to_be_past_a_limit_is_only_sampled(run_tool):
    ran = run_tool("unpack", make_zip({f"{n}": b"x" for n in range(3000)}), max_members=2999)
    assert len(ran.contents) == 1000 and "--max-members" in ran.causes[0]


def test_names_are_listed_on_request_if_a_scan_would_miss_them(run_tool):
    listed = run_tool("unpack", with_7zip(), names=True).contents
    assert listed[3:] == [("(member names)", "\n".join(FILES).encode())]
    for build in (make_zip, make_tar, make_rar5, make_mail):
        assert dict(run_tool("unpack", build(), names=True).contents) == FILES


def test_a_format_without_a_reader_is_partial(run_tool):
    assert "PDF" in run_tool("unpack", b"%PDF-1.7\n").causes[0]


def test_an_office_document_is_opened_and_still_partial(run_tool):
    ran = run_tool(
        "unpack", make_zip({"[Content_Types].xml": b"<a/>", "word/document.xml": b"<b/>"})
    )
    assert len(ran.contents) == 2 and "Office" in ran.causes[0]
