import json
from itertools import count

import pytest

from luduan import UsageError, hunt
from luduan.index import inspect
from luduan.index.store import open_store
from luduan.settings import Settings
from tests.support.archives import with_7zip
from tests.support.command import Folder
from tests.support.files import rule, sha256, write, zipped
from tests.support.programs import build_pe


@pytest.fixture
def run(tmp_path):
    numbers = count()

    def run_(files, *terms, **options):
        output = tmp_path / f"run{next(numbers)}"
        folder = write(tmp_path / "in", files)
        found = hunt(folder, terms, home=tmp_path / "home", output=output, **options)
        return {line.path.removeprefix(f"{folder}/"): line for line in found}, Folder(output)

    return run_


def dispatched(folder):
    live = (line for line in folder.lines("observations") if line["source"] == "live")
    return sorted(line["operation"] for line in live)


def test_each_file_is_found_no_match_or_incomplete(run):
    inner = "..needle".encode("utf-16-le")
    files = {"a.zip": zipped({"d/b.zip": zipped({"c": inner})}), "hay": "hay", "doc": b"%PDF-1.4\n"}
    lines, _ = run(files | {"empty": b""}, "needle")
    outcomes = {name: line.outcome for name, line in lines.items()}
    assert outcomes == {
        "a.zip": "found",
        "doc": "incomplete",
        "empty": "no_match",
        "hay": "no_match",
    }
    (hit,) = lines["a.zip"].hits
    assert (hit.term, hit.member, hit.offset, hit.sha256) == (
        "needle",
        "d/b.zip!c",
        4,
        sha256(inner),
    )


def test_a_hit_among_many_plain_members_names_its_member(run):
    members = {f"m{n}": "hay" for n in range(2100)} | {"m2099": "a needle", "blank": ""}
    lines, _ = run({"a.zip": zipped(members)}, "needle")
    assert [(h.member, h.offset, h.sha256) for h in lines["a.zip"].hits] == [
        ("m2099", 2, sha256(b"a needle"))
    ]
    assert run({}, "absent")[0]["a.zip"].outcome == "no_match"


def test_a_term_never_matches_across_two_members(run):
    lines, _ = run({"a.zip": zipped({f"m{n}": "dle nee" for n in range(40)})}, "needle")
    assert lines["a.zip"].outcome == "no_match"


def test_a_truncated_program_is_never_a_no_match(run):
    for _ in range(2):
        assert (
            run({"cut.exe": build_pe(bytes(4096))[:-2000]}, "needle")[0]["cut.exe"].outcome
            == "incomplete"
        )


def test_a_repeat_dispatches_no_search_that_missed_and_finds_the_same(run, tmp_path):
    write(tmp_path, {"r.yar": rule("r", "absent")})
    files = {"a.exe": build_pe(), "b": "hay", "c": "thread needle"}
    options = {"rules": tmp_path / "r.yar"}
    cold, first = run(files, "needle", "thread", "pin", **options)
    warm, second = run({}, "needle", "thread", "pin", **options)
    fresh, third = run({}, "needle", "thread", "pin", fresh=True, **options)
    assert cold == warm == fresh
    assert (len(dispatched(first)), dispatched(second), len(dispatched(third))) == (
        9,
        ["locate"],
        9,
    )
    assert second.summary["gain"] == first.summary["gain"]
    remembered = {line["remembered_from"] for line in second.lines("observations")}
    assert remembered == {first.summary["run"], None}


def test_an_edited_rule_or_an_added_term_searches_again(run, tmp_path):
    rules = write(tmp_path, {"r.yar": rule("r", "absent")}) / "r.yar"
    run({"a": "some hay"}, "needle", rules=rules)
    rules.write_text(rule("r", "some"))
    lines, folder = run({}, "needle", rules=rules)
    assert (dispatched(folder), lines["a"].hits[0].rule) == (["yara"], "r")
    lines, folder = run({}, "needle", "hay")
    assert (dispatched(folder), [hit.term for hit in lines["a"].hits]) == (["locate"], ["hay"])


def test_a_timeout_is_incomplete_and_is_not_remembered(run, tmp_path):
    slow = "rule slow { condition: for all i in (0..2000000000): (i >= 0) }"
    lines, _ = run({"a": "hay"}, rules=write(tmp_path, {"r.yar": slow}) / "r.yar", timeout=1)
    assert (lines["a"].outcome, lines["a"].stop_reason) == ("incomplete", "timeout")
    store = open_store(Settings(home=tmp_path / "home"))
    assert "yara" not in {entry.tool for entry in inspect.entries(store)}
    store.close()


def test_a_scope_narrows_the_search_and_an_absent_one_is_no_no_match(run):
    files = {"a.zip": zipped({"keep/x.txt": "needle", "y.log": "needle"}), "b": "needle"}
    lines, _ = run(files, "needle", scope="member:*.txt")
    assert [hit.member for hit in lines["a.zip"].hits] == ["keep/x.txt"]
    assert lines["b"].outcome == "incomplete"
    lines, folder = run({"c.exe": build_pe() + b"needle"}, "needle", scope="section:.text")
    assert (lines["c.exe"].outcome, lines["c.exe"].scope) == ("no_match", "section:.text")
    assert lines["b"].outcome == "incomplete"
    assert "section:.text" in json.dumps(folder.lines("observations"))


@pytest.mark.parametrize(
    "options", [{}, {"hex": "4g"}, {"regex": "("}, {"regex": "a", "scope": "nowhere"}, {"jobs": 0}]
)
def test_a_mistake_is_refused_before_a_run_begins(run, tmp_path, options):
    with pytest.raises(UsageError):
        run({"a": "hay"}, **options)
    assert not (tmp_path / "run0").exists()


def test_a_name_that_its_archive_packs_is_found(run):
    lines, _ = run({"a.7z": with_7zip({"needle.txt": b"hay", "b.txt": b"hay"})}, "needle")
    assert [hit.member for hit in lines["a.7z"].hits] == ["(member names)"]
