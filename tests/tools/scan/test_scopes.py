import sys
from pathlib import Path

import pytest

from luduan_tools.scan.scope_names import check_scope


def test_a_range_is_searched_alone_and_gives_offsets_in_the_file(run_tool):
    ran = run_tool("locate", b"key.key.key.key", terms=["key"], scope="range:0x4-10")
    assert [f.where.offset for f in ran.findings] == [4]


def test_a_section_is_named_in_its_hits(run_tool):
    program = Path(sys.executable).read_bytes()
    (hit,) = run_tool("locate", program, terms=["/ld-"], scope="section:.interp").findings
    assert hit.where.section == ".interp"
    assert program.startswith(b"/ld-", hit.where.offset)


@pytest.mark.parametrize("scope", ["range:100-200", "section:.text", "overlay", "app-strings"])
@pytest.mark.parametrize(
    ("tool", "params"), [("locate", {"terms": ["x"]}), ("strings", {}), ("decode", {})]
)
def test_a_scope_with_nothing_in_it_is_not_applicable(run_tool, scope, tool, params):
    assert run_tool(tool, b"plain text", scope=scope, **params).coverage == "not_applicable"


@pytest.mark.parametrize("scope", ["", "sections", "section:", "member:*.dll"])
def test_an_unknown_scope_is_answered_with_the_forms(scope):
    with pytest.raises(ValueError, match="section:NAME"):
        check_scope(scope)


@pytest.mark.parametrize("scope", ["range:9-3", "range:4", "range:a-b"])
def test_a_bad_range_is_explained(scope):
    with pytest.raises(ValueError, match="START below END"):
        check_scope(scope)
