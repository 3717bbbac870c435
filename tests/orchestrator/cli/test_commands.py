import json
import os
import pty
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from tests.support.files import sha256, write, zipped
from tests.support.programs import build_pe

NAMES = ["报告.txt", "evil\u202etxt.exe", "two\nlines", "red\x1b[31m", "[bold]markup", "c1\x9b"]


def test_awkward_names_are_analysed_and_shown_escaped(luduan, tmp_path):
    folder = write(tmp_path / "in", {name: name for name in NAMES})
    with open(os.fsencode(folder) + b"/latin\xe9", "w") as file:
        file.write("text")
    done = luduan("triage", "in", "-o", "run", "--json")
    paths = [json.loads(line)["path"] for line in done.stdout.splitlines()]
    assert sorted(paths) == sorted(f"in/{name}" for name in [*NAMES, "latin\\xe9"])
    assert done.stdout.encode() == (tmp_path / "run/results.jsonl").read_bytes()
    shown = done.stdout + done.stderr + luduan("report", "run").stdout
    assert not set(shown) & set("\u202e\x1b\x9b")
    for text in ("报告.txt", "evil\\u202etxt.exe", "two\\nlines", "[bold]markup"):
        assert text in done.stderr


def test_suspicious_files_lead_the_closing_table(luduan, tmp_path):
    files = {f"plain{n}.exe": build_pe(bytes([n])) for n in range(30)}
    files["x-invoice.pdf"] = build_pe()
    files["y.bat"] = (
        "vssadmin delete shadows /all /quiet\r\nbcdedit /set {default} recoveryenabled no"
    )
    rows = [
        r
        for r in luduan("triage", write(tmp_path / "in", files)).stdout.splitlines()
        if "/in/" in r
    ]
    assert all(row == row.rstrip() for row in rows)
    assert {"x-invoice.pdf", "y.bat"} == {row.split("/in/")[1].split()[0] for row in rows[:2]}


def test_exit_status_says_whether_the_run_finished_and_strict_whether_it_is_complete(
    luduan, tmp_path
):
    write(tmp_path, {"a.pdf": b"%PDF-1.4\n", "b": "text"})
    luduan("triage", "a.pdf")
    luduan("triage", "a.pdf", "--strict", status=3)
    luduan("triage", "a.pdf", env={"LUDUAN_STRICT": "1"}, status=3)
    luduan("triage", "b", "--strict")
    assert "No such file" in luduan("triage", "typo", status=2).stderr
    assert "LUDUAN_JOBS" in luduan("triage", "b", env={"LUDUAN_JOBS": "many"}, status=2).stderr
    assert "not a run folder" in luduan("report", ".", status=2).stderr


def test_a_term_list_from_notepad_gives_the_same_hits_as_a_clean_one(luduan, tmp_path):
    saved = " hxxp://a[.]example/x \r\n\r\nneedle\r\n".encode("utf-16")
    write(tmp_path, {"in": "needle http://a.example/x", "notepad.txt": saved})
    clean = luduan.run("hunt", "in", "--terms", "-", stdin="http://a.example/x\nneedle\n")
    assert len(clean.results[0]["hits"]) == 2
    assert luduan.run("hunt", "in", "--terms", "notepad.txt").results == clean.results


def test_a_terminal_shows_the_gap_live_and_a_pipe_in_plain_lines(luduan, tmp_path):
    write(tmp_path, {"a": "text"})
    piped = luduan("triage", "a").stderr
    assert "Required evidence: 5 | Confirmed: 5 | Unresolved: 0" in piped
    assert "\x1b" not in piped
    ours, theirs = pty.openpty()
    shown = b""
    with luduan.start("triage", "a", stderr=theirs, env={"TERM": "xterm"}), suppress(OSError):
        os.close(theirs)
        while chunk := os.read(ours, 4096):
            shown += chunk
    os.close(ours)
    assert b"Required evidence: 5\r\nConfirmed: 5\r\nUnresolved: 0" in shown


def test_extract_saves_a_nested_member_under_its_hash(luduan, tmp_path):
    write(tmp_path, {"a.zip": zipped({"b.zip": zipped({"../escape": "inner"})})})
    run, digest = luduan.run("hunt", "a.zip", "--term", "x").path, sha256(b"inner")
    luduan("extract", run, digest[:10])
    assert (tmp_path / f"{digest}.bin").read_bytes() == b"inner"
    assert "exists already" in luduan("extract", run, digest, status=1).stderr
    write(tmp_path, {"a.zip": "replaced"})
    assert "has changed" in luduan("extract", run, digest, "-o", "out", status=1).stderr


def test_the_index_can_be_counted_listed_and_purged(luduan, tmp_path):
    write(tmp_path, {"a": "hay"})
    name = luduan.run("hunt", "a", "--term", "needle").summary["run"]
    assert json.loads(luduan("index", "stats", "--json").stdout)["samples"] == 1
    assert f"locate missed in file for 1 term, in run {name}" in luduan("index", "show", "a").stdout
    assert not any(file.stat().st_mode & 0o077 for file in luduan.home.glob("index*"))
    luduan("index", "purge")
    assert luduan.run("hunt", "a", "--term", "needle").summary["actions"]["index_hits"] == 0


def test_doctor_names_what_is_wrong_and_how_to_mend_it(luduan, tmp_path):
    said = luduan("doctor", env={"LUDUAN_RULE": "x"}).stdout
    assert "seccomp" in said
    assert "The nearest is LUDUAN_RULES" in said
    write(tmp_path, {"bad.yar": "rule {"})
    said = luduan("doctor", "--rules", "bad.yar", status=1).stdout
    assert "bad.yar" in said
    assert "Mend or remove" in said


def test_running_without_a_sandbox_is_recorded(luduan, tmp_path):
    write(tmp_path, {"a": "text"})
    assert "seccomp" in luduan.run("triage", "a").summary["sandbox"]
    assert luduan.run("triage", "a", "--no-sandbox").summary["sandbox"] == []


def test_help_and_the_orchestrator_load_no_parser():
    script = (
        "import sys, luduan.cli.app; print(*sys.modules); import luduan.api; print(*sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()
    at_help, at_work = (set(line.split()) for line in printed)
    assert not at_help & {"pydantic", "asyncio", "rich"}
    assert not at_work & {"pefile", "yara", "unicorn", "numpy", "celery", "redis", "fastapi"}


def test_a_list_given_as_a_term_is_refused(luduan, tmp_path):
    write(tmp_path, {"iocs.txt": "bad-site.com", "a": "see bad-site.com and notes.txt"})
    assert "--terms" in luduan("hunt", "a", "--term", "iocs.txt", status=2).stderr
    assert '"outcome":"found"' in luduan("hunt", "a", "--term", "notes.txt", "--json").stdout


def test_a_second_file_after_one_option_is_not_taken_for_a_sample(luduan, tmp_path):
    write(tmp_path, {"in/a": "two", "lists/1.txt": "one", "lists/2.txt": "two"})
    both = ("lists/1.txt", "lists/2.txt")
    for words in (("in", "--terms", *both), ("--rules", *both, "in")):
        assert "lists/2.txt would be examined" in luduan("hunt", *words, status=2).stderr
    assert "1 no_match" in luduan("hunt", "--terms", *both).stdout


def test_a_terminal_that_lacks_a_names_letters_gets_escapes(luduan, tmp_path):
    write(tmp_path / "in", {"报告": "text"})
    assert "\\u62a5" in luduan("triage", "in", env={"PYTHONIOENCODING": "ascii"}).stdout


def test_a_closed_standard_error_does_not_stop_a_run(luduan, tmp_path):
    write(tmp_path, {"a": "text"})
    luduan.program = ("sh", "-c", '"$0" "$@" 2>&-', *luduan.program)
    assert "1 COMPLETE" in luduan("triage", "a").stdout


def test_a_run_needs_no_standard_stream(luduan, tmp_path):
    write(tmp_path, {"a": "text"})
    command = [
        "sh",
        "-c",
        '"$0" triage a -o run <&- >&- 2>&-',
        Path(sys.executable).with_name("luduan"),
    ]
    subprocess.run(command, cwd=tmp_path, env={"LUDUAN_HOME": tmp_path / "home"}, check=True)
    assert '"status":"COMPLETE"' in (tmp_path / "run/results.jsonl").read_text()


def test_a_folder_of_rules_may_come_before_the_samples(luduan, tmp_path):
    write(tmp_path, {"rules/a.yar": "rule a {condition: true}", "in/a": "a", "b.txt": "b"})
    assert luduan("hunt", "--rules", "rules", "in", "b.txt", "--json").stdout.count('"found"') == 2
    refused = luduan("hunt", "in", "--term", "a", "--scope", "member:\udcff", status=2)
    assert "not valid text" in refused.stderr
