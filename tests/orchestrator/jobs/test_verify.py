import json
import re
import shutil

import pytest

from luduan import ask, hunt, triage
from luduan.jobs.verify import verify_run
from luduan.settings import Settings
from tests.support.archives import zipcrypto_zip
from tests.support.capture import Capture, request, response
from tests.support.files import rule, write, zipped
from tests.support.programs import build_pe

PROGRAM = build_pe(data=b"needle http://a.example.org/x\0", pdb_path="right.pdb")
CAPTURE = Capture().http(request("GET", "right.example", "/"), response()).pcap()


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    work = tmp_path_factory.mktemp("runs")
    archive = zipped({"a.exe": PROGRAM, "b.txt": b"a needle", "c.txt": b"hay"})
    write(work, {"in/a.zip": archive, "in/b.pcap": CAPTURE, "r.yar": rule("sharp", "needle")})
    (work / "in/gone").symlink_to("nowhere")
    home, rules = work / "home", work / "r.yar"
    questions = ["What is the PDB path of a.exe?", "Which host was visited?", "What is the MVID?"]
    ask(work / "in", questions, home=home, output=work / "ask")
    triage(work / "in", rules=rules, home=home, output=work / "triage")
    hunt(work / "in", "absent", home=home)  # so that the next is served from the index in part
    hunt(work / "in", ["needle", "absent"], rules=rules, home=home, output=work / "hunt")
    rules.unlink()
    return work


def faults(run, **settings):
    return "\n".join(verify_run(run, Settings.of(**settings)).faults)


@pytest.mark.parametrize("command", ["ask", "triage", "hunt"])
def test_an_untouched_run_verifies(runs, command):
    assert faults(runs / command) == ""


@pytest.mark.parametrize(
    ("command", "files", "old", "new", "said"),
    [
        ("ask", "results", '"answer":"right.pdb"', '"answer":"wrong.pdb"', "line 1: answer is"),
        ("ask", "results", '"PARTIAL"', '"COMPLETE"', "line 3: status is"),
        ("ask", "results", r'"evidence":\["q1.e1"', '"evidence":["q2.e1"', r"evidence\[0\] is"),
        ("ask", "results", r"[^\n]*MVID[^\n]*\n", "", "line 3 is missing"),
        ("ask", "claims", "q1.e1", "q2.e1", "the claim 'right.pdb' of q1"),
        ("ask", "evidence", r'"packet":\d+', '"packet":99', "q2.e1: where.packet"),
        ("ask", "evidence", r"[^\n]*q1.e1[^\n]*\n", "", "q1.e1 is missing"),
        ("ask", "observations", '"no_match"|"match"', '"inconclusive"', "result is recorded"),
        ("ask", "*", "right.pdb", "wrong.pdb", r"\(pe\): facts.pdb_path"),
        ("ask", "journal", r'[^\n]*"proposed"[^\n]*\n', "", "does not replay"),
        ("triage", "results", "a.example.org/x", "b.example.org/x", r"indicators\[\d\].value"),
        ("triage", "results", r"[^\n]*pcap[^\n]*\n", "", "results.jsonl, line"),
        ("hunt", "results", '"no_match"', '"incomplete"', "outcome is"),
        ("hunt", "*", '"offset":2,', '"offset":3,', "where.offset is recorded as 3"),
    ],
)
def test_a_change_fails_and_is_named(runs, tmp_path, command, files, old, new, said):
    run = shutil.copytree(runs / command, tmp_path / "run")
    for file in run.glob(f"{files}.jsonl"):
        file.write_text(re.sub(old, new, file.read_text()))
    assert re.search(said, faults(run))


def test_changed_rules_fail(runs, tmp_path):
    run = shutil.copytree(runs / "triage", tmp_path / "run")
    next((run / "assets").iterdir()).write_bytes(b"other")
    assert "rules or terms, has changed" in faults(run)


def test_the_command_needs_the_password_and_the_same_exhibit(luduan):
    write(luduan.work, {"a.zip": zipcrypto_zip(PROGRAM, b"hunter22")})
    line = luduan("ask", "a.zip", "--find", "md5", "--password", "hunter22", "-o", "run", "--json")
    assert json.loads(line.stdout)["status"] == "COMPLETE"
    assert "give --password" in luduan("verify", "run", status=1).stderr
    assert "Verified" in luduan("verify", "run", "--password", "hunter22").stdout
    write(luduan.work, {"a.zip": b"changed"})
    assert "a.zip has changed since the run" in luduan("verify", "run", status=1).stderr
