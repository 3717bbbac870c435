import pytest

from luduan.inputs.rules import read_rules
from luduan_tools.scan.rules import prepare


@pytest.fixture
def folder(tmp_path):
    def save(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_rules([tmp_path])

    return save


def rule(name, condition="true"):
    return f"rule {name} {{ condition: {condition} }}\n"


def matched(ran):
    return [(f.about["rule_file"], f.value) for f in ran.findings]


def test_a_match_keeps_its_place_tags_and_metadata(run_tool, folder):
    source = 'rule found : a b { meta: author = "李" score = 7 strings: $s = "key" condition: $s }'
    ran = run_tool("yara", b"..key", asset=folder({"x.yar": source}).content)
    (finding,) = ran.findings
    assert ran.conclusive
    assert (finding.kind, finding.where.offset, finding.where.length) == ("rule", 2, 3)
    assert finding.about == {"author": "李", "score": 7, "rule_file": "x.yar", "tags": "a b"}


def test_a_community_folder_loads_each_good_rule_once(run_tool, folder):
    rules = folder(
        {
            "index.yar": 'include "./a/one.yar"\ninclude "broken.yar"\ninclude "b\\two.yara"\n'
            'include "gone.yar"',
            "a/one.yar": rule("same"),
            "b/two.yara": rule("same"),
            "broken.yar": rule("fine") + "\nrule bad { condition: and }",
            "README.md": "These rule files are ours.",
            "._one.yar": b"\0\5\x16\7",
        }
    )
    ran = run_tool("yara", b"data", asset=rules.content)
    assert matched(ran) == [("a/one.yar", "same"), ("b/two.yara", "same")]
    assert ran.coverage == "partial"
    missing, broken = ran.causes
    assert 'index.yar, line 4: the included file "gone.yar" is missing' in missing
    assert "broken.yar, line 3: syntax error" in broken


def test_rules_may_lean_on_the_rules_and_imports_of_other_files(run_tool, folder):
    rules = folder(
        {
            "index.yar": 'import "math"\ninclude "z.yar"\ninclude "m.yar"\ninclude "a.yar"\n',
            "a.yar": rule("top", "middle and base and math.entropy(0, filesize) > 0"),
            "decoy.yar": rule("base", "false"),
            "m.yar": "private " + rule("middle", "base"),
            "sets.yar": 'include "z.yar"\n' + rule("some", "any of (ba*)"),
            "z.yar": rule("base"),
        }
    )
    ran = run_tool("yara", b"data", asset=rules.content)
    assert ran.conclusive, ran.causes
    assert matched(ran) == [("a.yar", "top"), ("sets.yar", "some"), ("z.yar", "base")]


def test_a_global_rule_binds_only_the_files_that_include_it(run_tool, folder):
    files = {
        "g.yar": "global " + rule("large", "filesize > 100"),
        "bound.yar": 'include "g.yar"\n' + rule("bound"),
        "free.yar": rule("free"),
    }
    assert run_tool("yara", b"data", asset=folder(files).content).values("rule") == ["free"]


def test_files_that_need_each_other_are_named(run_tool, folder):
    rules = folder({"a.yar": rule("a", "b"), "b.yar": rule("b", "a"), "c.yar": rule("c")})
    ran = run_tool("yara", b"data", asset=rules.content)
    assert ran.values("rule") == ["c"]
    assert ["undefined identifier" in cause for cause in ran.causes] == [True, True]


def test_rules_can_use_the_path_and_type_of_a_file(run_tool, folder):
    condition = 'filename == "a.PDF" and extension == ".pdf" and filepath contains "box.zip"'
    rules = folder({"x.yar": rule("named", f'{condition} and filetype == "PDF" and owner == ""')})
    for path, expected in (("box.zip!docs/a.PDF", ["named"]), ("a.txt", [])):
        ran = run_tool("yara", b"%PDF-1.7\n", asset=rules.content, externals=rules.externals(path))
        assert (ran.values("rule"), ran.conclusive) == (expected, True)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16le", "cp1252"])
def test_a_file_saved_on_windows_loads(run_tool, folder, encoding):
    source = '// © us\r\nrule saved {\r\n strings: $s = "café" condition: $s\r\n}\r\n'
    data = "café".encode("cp1252" if encoding == "cp1252" else "utf-8")
    ran = run_tool("yara", data, asset=folder({"x.YAR": source.encode(encoding)}).content)
    assert (ran.values("rule"), ran.conclusive) == (["saved"], True)


def test_a_million_decoys_make_coverage_partial(run_tool, folder):
    source = 'rule last { strings: $s = "AAAA" condition: $s at filesize - 4 }'
    ran = run_tool("yara", b"A" * 1_100_000, asset=folder({"x.yar": source}).content)
    assert ran.coverage == "partial"
    assert "$s in rule last (x.yar)" in ran.causes[0]


def test_console_output_goes_nowhere(run_tool, folder):
    rules = folder({"x.yar": 'import "console"\n' + rule("loud", 'console.log("x")')})
    assert run_tool("yara", b"data", asset=rules.content).values("rule") == ["loud"]


def test_an_include_that_the_bundle_does_not_hold_is_not_read(folder, tmp_path):
    (tmp_path / "other.bak").write_text(rule("outside"))
    rules = folder({"x.yar": f'include /* hidden */ "{tmp_path}/other.txt"\n' + rule("x")})
    with pytest.raises(ValueError, match=r"x\.yar, line 1"):
        prepare(rules.content)


def test_a_scope_limits_the_scan(run_tool, folder):
    asset = folder({"x.yar": 'rule k { strings: $s = "key" condition: $s at 0 }'}).content
    (finding,) = run_tool("yara", b"....key", asset=asset, scope="range:4-7").findings
    assert finding.where.offset == 4


def test_a_set_in_which_nothing_loads_is_an_error(folder):
    with pytest.raises(ValueError, match=r"no YARA rule loads: x\.yar, line 2"):
        prepare(folder({"x.yar": "\nrule x {"}).content)
