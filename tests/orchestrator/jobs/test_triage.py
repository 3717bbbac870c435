import asyncio
import hashlib
import json
import os
import subprocess

import pytest

from luduan import UsageError, triage
from tests.support.files import rule, sha256, write, zipped
from tests.support.programs import build_pe


@pytest.fixture
def run(tmp_path):
    def run_(files, **settings):
        found = triage(write(tmp_path / "in", files), home=tmp_path / "home", **settings)
        return {line.path.removeprefix(f"{tmp_path}/in/"): line for line in found}

    return run_


def actions(output):
    return json.loads((output / "summary.json").read_bytes())["actions"]


def test_a_program_is_typed_by_content_and_a_misleading_name_is_noted(run):
    program = build_pe() + b"\0http://update.example.com/gate\0"
    line = run({"holiday.jpg": program})["holiday.jpg"]
    assert (line.status, line.stop_reason, line.gap.unresolved) == ("COMPLETE", "met", 0)
    assert (line.sha256, line.facts["md5"]) == (sha256(program), hashlib.md5(program).hexdigest())
    assert line.facts["type"] == "pe"
    assert line.facts["sections"]
    assert line.facts["misleading_extension"] in line.attention.reasons
    (url,) = (indicator for indicator in line.indicators if indicator.kind == "url")
    assert program[url.where.offset :].startswith(url.value.encode())


def test_identical_files_are_analysed_once_and_listed_under_each_path(run, tmp_path):
    library = build_pe()
    files = {f"{n}.zip": zipped({"lib.dll": library, "id": f"{n}"}) for n in range(50)}
    lines = run(files | {"loose.dll": library}, output=tmp_path / "run")
    assert sum(line.sha256 == sha256(library) for line in lines.values()) == 51
    assert lines["7.zip!lib.dll"].parent == lines["7.zip"].sha256
    observed = map(json.loads, (tmp_path / "run/observations.jsonl").read_bytes().splitlines())
    assert sum(line["operation"] == "pe" for line in observed) == 1


def test_plain_members_are_scanned_together_and_findings_name_the_member(run, tmp_path):
    members = {f"doc{n}.txt": f"page {n}" for n in range(300)}
    members["doc150.txt"] = "see http://hidden.example.org/x"
    lines = run({"many.zip": zipped(members)}, output=tmp_path / "run")
    assert list(lines) == ["many.zip"]
    assert len(lines["many.zip"].members) == 300
    (url,) = (i for i in lines["many.zip"].indicators if i.kind == "url")
    assert (url.where.member, url.where.offset) == ("doc150.txt", 4)
    assert actions(tmp_path / "run")["planned"] < 10


def test_a_container_is_no_more_complete_than_its_members(run):
    lines = run({"a.zip": zipped({"b.zip": zipped({"c.pdf": b"%PDF-1.7\n"})})})
    assert {line.status for line in lines.values()} == {"PARTIAL"}
    assert "b.zip: c.pdf: Luduan has no reader" in lines["a.zip"].gap.reasons[0].reason


@pytest.mark.parametrize(
    ("setting", "option"),
    [
        ({"max_depth": 1}, "--max-depth"),
        ({"max_members": 5}, "--max-members"),
        ({"max_expanded": 25_000}, "--max-expanded"),
    ],
)
def test_limits_count_every_depth_together_and_name_their_option(run, setting, option):
    inner = {f"{n}.zip": zipped({f"{m}": f"{n}{m}" * 2500 for m in range(3)}) for n in range(3)}
    assert run({"a.zip": zipped(inner)})["a.zip"].status == "COMPLETE"
    line = run({"a.zip": zipped(inner)}, **setting)["a.zip"]
    assert line.status == "PARTIAL"
    assert option in line.gap.reasons[0].reason


def test_a_bomb_of_nested_copies_is_cut_short(run):
    bomb = zipped({"leaf": "text"})
    for _ in range(6):
        bomb = zipped({f"{n}.zip": bomb for n in range(16)})
    lines = run({"a.zip": bomb})
    assert "as in a bomb" in lines["a.zip"].gap.reasons[0].reason
    assert len(lines) < 3000


def test_odd_files_get_one_line_each_and_the_run_goes_on(run, tmp_path):
    folder = write(tmp_path / "in", {"empty": b"", "good": "text", "huge": bytes(2000)})
    os.mkfifo(folder / "pipe")
    for name, target in {"dangling": "nowhere", "loop": "loop", "up": "."}.items():
        (folder / name).symlink_to(target)
    lines = run({}, max_size=1000)
    causes = {name: line.gap.reasons[0].reason for name, line in lines.items() if line.gap.reasons}
    assert causes == {
        "dangling": "a link to nothing",
        "huge": "larger than 1,000 bytes; raise --max-size",
        "loop": "a loop of links",
        "pipe": "a named pipe, not a file",
        "up": "a link to a folder; name it to have it followed",
    }
    assert {lines[name].status for name in causes} == {"FAILED"}
    assert (lines["empty"].facts["type"], lines["good"].status) == ("empty", "COMPLETE")


def test_a_later_volume_of_a_split_archive_is_partial_by_its_name(run):
    lines = run({"a.7z.002": bytes(range(256)), "a.bin": bytes(range(256))})
    assert (lines["a.7z.002"].status, lines["a.bin"].status) == ("PARTIAL", "COMPLETE")


def test_rules_that_use_a_name_run_once_a_path(run, tmp_path):
    write(
        tmp_path, {"r.yar": 'rule named { condition: filename == "b.txt" }' + rule("both", "same")}
    )
    lines = run({"a.txt": "same", "b.txt": "same"}, rules=tmp_path / "r.yar")
    matched = {name: sorted(match.rule for match in line.yara) for name, line in lines.items()}
    assert matched == {"a.txt": ["both"], "b.txt": ["both", "named"]}


def test_a_broken_rule_file_is_named_and_leaves_coverage_partial(run, tmp_path):
    write(tmp_path / "rules", {"good.yar": rule("good", "text"), "bad.yar": "\nrule { oops"})
    line = run({"a": "text"}, rules=tmp_path / "rules")["a"]
    assert (line.status, [match.rule for match in line.yara]) == ("PARTIAL", ["good"])
    assert "bad.yar" in line.gap.reasons[0].reason
    with pytest.raises(UsageError, match=r"bad\.yar"):
        run({}, rules=tmp_path / "rules/bad.yar")


def test_a_password_opens_an_archive_and_is_written_nowhere(run, tmp_path):
    write(tmp_path, {"note.txt": "inside", "in/.keep": ""})
    subprocess.run(["zip", "-qP", "s3cr3t-word", "in/a.zip", "note.txt"], cwd=tmp_path, check=True)
    assert "--password" in run({})["a.zip"].gap.reasons[0].reason
    assert run({}, password=["s3cr3t-word"])["a.zip!note.txt"].sha256 == sha256(b"inside")
    stored = [path for path in (tmp_path / "home").rglob("*") if path.is_file()]
    assert not [path for path in stored if b"s3cr3t-word" in path.read_bytes()]


def test_the_api_works_inside_a_running_event_loop(run):
    async def notebook_cell():
        return run({"a": "text"})

    assert asyncio.run(notebook_cell())["a"].status == "COMPLETE"
