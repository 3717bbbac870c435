import signal

import pytest

from luduan.case.events import Step, Stop
from luduan.case.records import Claim, Evidence, Observation
from luduan.runs.folder import RunFolder
from luduan.runs.journal import replay
from tests.support.command import Folder, wait_for
from tests.support.files import rule, write, zipped
from tests.support.programs import build_pe

FILES = {
    "a.zip": zipped({"p.exe": build_pe(), "n.txt": "http://one.example.com/x"}),
    "b.pdf": b"%PDF-1.4\n",
    "c.txt": "a needle",
}


def test_a_journal_replays_exactly(luduan, tmp_path):
    write(tmp_path, {"r.yar": rule("r", "needle")})
    for _ in ("cold", "warm"):
        run = luduan.run("triage", write(tmp_path / "in", FILES), "--rules", "r.yar")
        folder = RunFolder(run.path)
        replayed = [instruction for _, instruction in replay(folder.journal())]
        steps = [step for step in replayed if isinstance(step, Step)]
        claims = [claim for stop in replayed if isinstance(stop, Stop) for claim in stop.claims]
        assert [step.observation for step in steps] == list(folder.records(Observation))
        assert [e for step in steps for e in step.evidence] == list(folder.records(Evidence))
        assert claims == list(folder.records(Claim))
        assert [claim.value for claim in claims] == ["r"]


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM])
def test_a_stopped_run_resumes_and_repeats_no_finished_action(luduan, tmp_path, stop):
    write(tmp_path / "in", {f"{n:03}": f"text {n}" for n in range(300)})
    run = Folder(tmp_path / "run")
    journal = run.path / "journal.jsonl"
    with luduan.start("triage", "in", "-o", run.path, "--jobs", 1) as process:
        wait_for(lambda: journal.exists() and b'"finished"' in journal.read_bytes())
        process.send_signal(stop)
        _, errors = process.communicate()
    assert process.returncode == (-stop if stop == signal.SIGKILL else 1)
    assert "Traceback" not in errors
    assert "The run is" in luduan("report", run.path).stdout
    luduan.run("triage", "in", output=run.path)
    assert [line["path"] for line in run.results] == [f"in/{n:03}" for n in range(300)]
    assert {line["status"] for line in run.results} == {"COMPLETE"}
    actions = run.summary["actions"]
    assert actions["resumed"] > 0
    assert actions["resumed"] + actions["dispatched"] + actions["index_hits"] == 900
    assert len(run.lines("observations")) == 900


def test_the_same_command_does_again_only_what_a_change_affects(luduan, tmp_path):
    write(tmp_path, {"r.yar": rule("r", "absent")})
    command = ("triage", write(tmp_path / "in", FILES), "--rules", "r.yar")
    run = luduan.run(*command)
    before = run.results
    assert luduan.run(*command, output=run.path).results == before
    assert run.summary["actions"]["dispatched"] == 0
    assert not (run.path / "earlier").exists()
    write(tmp_path / "in", {"c.txt": "another text"})
    assert luduan.run(*command, output=run.path).summary["actions"]["dispatched"] == 3
    earlier, name = run.results, run.summary["run"]
    write(tmp_path, {"r.yar": rule("r", "one.example")})
    luduan.run(*command, output=run.path)
    assert {o["operation"] for o in run.lines("observations") if o["source"] == "live"} == {"yara"}
    assert any(line["yara"] for line in run.results if line["path"].endswith("!n.txt"))
    assert Folder(run.path / "earlier" / name).results == earlier
    luduan("verify", run.path / "earlier" / name)


def test_the_results_of_files_that_have_since_gone_are_kept(luduan, tmp_path):
    run = luduan.run("triage", write(tmp_path / "in", {"a": "one", "b": "two"}))
    before, name = run.results, run.summary["run"]
    (tmp_path / "in/a").unlink()
    assert len(luduan.run("triage", "in", output=run.path).results) == 1
    assert Folder(run.path / "earlier" / name).results == before


def test_a_different_command_never_overwrites_a_run_or_other_files(luduan, tmp_path):
    write(tmp_path / "in", FILES)
    run = luduan.run("triage", "in/c.txt")
    before = {path: path.read_bytes() for path in run.path.rglob("*.*")}
    for command in (("triage", "in/b.pdf"), ("hunt", "in/c.txt", "--term", "x")):
        assert "different command" in luduan(*command, "-o", run.path, status=2).stderr
    assert {path: path.read_bytes() for path in run.path.rglob("*.*")} == before
    assert "holds other files" in luduan("triage", "in/c.txt", "-o", "in", status=2).stderr
    assert "is a file" in luduan("triage", "in/c.txt", "-o", "in/b.pdf", status=2).stderr


def test_a_run_inside_its_input_does_not_examine_itself(luduan, tmp_path):
    run = luduan.run("triage", write(tmp_path / "in", {"a": "x"}), output=tmp_path / "in/run")
    assert len(run.results) == 1
