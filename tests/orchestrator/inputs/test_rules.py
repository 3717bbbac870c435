import json

import pytest

from luduan.inputs.rules import read_rules


def save(folder, text, name="x.yar"):
    folder.mkdir(exist_ok=True)
    (folder / name).write_text(text)
    return folder


def test_the_bundle_depends_on_the_rules_and_not_on_where_they_lie(tmp_path):
    texts = ["rule a { condition: true }"] * 2 + ["rule a { condition: false }"]
    one, moved, edited = (read_rules([save(tmp_path / str(n), t)]) for n, t in enumerate(texts))
    assert one.content == moved.content != edited.content


def test_a_file_given_twice_loads_once(tmp_path):
    folder = save(tmp_path, "rule a { condition: true }")
    (folder / "loop").symlink_to(folder)
    assert read_rules([folder, folder / "x.yar"]).content == read_rules([folder / "x.yar"]).content


def test_names_count_only_in_a_condition(tmp_path):
    decoys = """// filename
    rule a { meta: filename = "x" strings: $filename = "filepath \\" extension" $r = /filename\\//
    condition: any of them /* filepath */ and pe.extension }"""
    assert not read_rules([save(tmp_path, decoys)]).uses_names
    rules = read_rules([save(tmp_path, 'rule a { condition: filename matches /a"}/ }')])
    assert rules.uses_names
    assert rules.externals("/case/outer.zip!inner.exe") == {"filename": "inner.exe"}


def test_an_included_file_that_is_not_rules_stays_on_this_machine(tmp_path):
    save(tmp_path, "token=private", "settings.ini")
    rules = read_rules([save(tmp_path, 'include "settings.ini"\nrule a { condition: true }')])
    assert b"private" not in rules.content
    assert b"holds no YARA rule" in rules.content


def test_a_path_without_rules_is_an_error(tmp_path):
    with pytest.raises(ValueError, match="holds no YARA rules"):
        read_rules([save(tmp_path, "notes", "README.md")])
    with pytest.raises(ValueError, match="there is no rule file"):
        read_rules([tmp_path / "gone"])


def test_a_rule_file_is_known_by_its_content_whatever_its_name(tmp_path):
    header = '/* licence */\n// note\nimport "pe"\nprivate '
    for name in ("pasted.txt", "bare", "old.yar.bak", "off.disabled"):
        save(tmp_path, f"{header}rule {name.partition('.')[0]} : tag {{ condition: true }}", name)
    save(tmp_path, "Write each one as\nrule example { condition: true }", "README.md")
    files = json.loads(read_rules([tmp_path]).content)["files"]
    assert [file["name"] for file in files] == ["bare", "pasted.txt"]


def test_spaces_from_a_web_page_are_mended_outside_strings(tmp_path):
    save(tmp_path, 'rule a {\xa0strings: $a = "x\xa0y"\xa0condition: $a }')
    (file,) = json.loads(read_rules([tmp_path]).content)["files"]
    assert file["text"] == 'rule a { strings: $a = "x\xa0y" condition: $a }'


def test_a_mistyped_rule_after_a_comment_is_a_fault_and_comments_alone_are_none(tmp_path):
    save(tmp_path, "// from a document\nRule a { condition: true }", "a.yar")
    save(tmp_path, "/* withdrawn */\n// for now\n", "b.yar")
    files = json.loads(read_rules([tmp_path]).content)["files"]
    assert [file["faults"] for file in files] == [[": it holds no YARA rule"], []]
