"""The `chat` command, fed through a pipe."""

import signal
import subprocess

import pytest

from tests.support.android.packages import aapt, manifest_text
from tests.support.command import Folder, wait_for
from tests.support.model_server import SILENCE, ModelServer, calls, says
from tests.support.programs import build_pe

PDB = "C:\\build\\heron.pdb"


@pytest.fixture(autouse=True)
def exhibit(tmp_path):
    (tmp_path / "a.exe").write_bytes(build_pe(pdb_path=PDB))


def latest_run(luduan):
    return Folder(max((luduan.home / "runs").iterdir(), key=lambda path: path.stat().st_ctime_ns))


def sources(run, tool):
    return [each["source"] for each in run.lines("observations") if each["operation"] == tool]


def test_with_no_model_it_answers_follows_up_and_resumes(luduan):
    typed = (
        "hello\nWhat is the PDB path?\nin uppercase\nentry point?\n/find nothing\n运行呀\n/quit\n"
    )
    shown = luduan("chat", "a.exe", stdin=typed).stdout
    assert PDB.upper() in shown and "met; ran pe" in shown and "no kind" in shown
    run = latest_run(luduan)
    assert [line["status"] for line in run.results] == ["COMPLETE"] * 4
    assert sources(run, "pe") == ["live", "shared", "shared", "live"]
    assert run.summary["run"] in luduan("chat", "--list").stdout

    shown = luduan("chat", "--resume", "last", stdin="/find export\ngo on\n").stdout
    assert f"COMPLETE  {PDB}" in shown and "never ran" not in shown
    assert "exhausted; ran pe" in shown and "Try next" in shown
    run = latest_run(luduan)
    assert (sources(run, "pe"), sources(run, "decode")) == (["shared", "live"], ["live"])


def test_pretence_is_stored_but_never_shown_or_sent_back(luduan):
    pretence = "I ran emulate. The output is Local-invented."
    with ModelServer(says(pretence)) as server:
        typed = "What is the PDB path?\nWhat is a mutex?\n没反应\n"
        assert "invented" not in luduan("chat", "a.exe", *server.options, stdin=typed).stdout
    assert sources(latest_run(luduan), "pe") == ["live", "live"]
    assert "heron" not in server.prompt(1)

    (stored,) = (luduan.home / "conversations").iterdir()
    stored.write_text(stored.read_text().replace("heron", "forged", 1))
    before = stored.read_text()
    with ModelServer(says("A named lock.")) as server:
        resumed = luduan(
            "chat", "--resume", stored.stem, *server.options, stdin="What is a lock?\n"
        )
    assert "A named lock." in resumed.stdout
    assert not any(word in server.prompt() + resumed.stdout for word in ("invented", "forged"))
    assert server.prompt().count("It never ran") == 2 and "heron" in server.prompt()
    assert latest_run(luduan).summary["events"]["guard_dropped_turn"] == 2
    assert pretence in before and stored.read_text().startswith(before)


def test_a_follow_up_leads_to_work_on_the_request_that_the_model_names(luduan):
    with ModelServer(calls("go_on", request=2)) as server:
        typed = "What is the PDB path?\nentry point?\nrun it\n"
        luduan("chat", "a.exe", *server.options, stdin=typed)
    run = latest_run(luduan)
    assert (run.results[-1]["answer"], sources(run, "pe")[-1]) == (PDB, "live")
    assert len(server.requests) == 1 and "heron" not in server.prompt()


def test_ctrl_c_stops_the_turn_only(luduan):
    with ModelServer(SILENCE, calls("conclude")) as server:
        with luduan.start("chat", "a.exe", *server.options, stdin=subprocess.PIPE) as chat:
            try:
                print("/find export", file=chat.stdin, flush=True)
                wait_for(lambda: server.requests)
                chat.send_signal(signal.SIGINT)
                shown, errors = chat.communicate("What is the PDB path?\n", timeout=60)
            finally:
                chat.kill()
        assert (chat.returncode, errors) == (0, "")
    assert "cancelled; ran pe" in shown and '"go on"' in shown and PDB in shown


def test_a_no_is_still_believed_when_the_conversation_resumes(luduan):
    strings = {"res/values/s.xml": "<resources/>"}
    app = aapt(luduan.work, manifest_text('<application android:debuggable="false"/>'), strings)
    (luduan.work / "a.apk").write_bytes(app.read_bytes())
    luduan("chat", "a.apk", stdin="Is the app debuggable?\n")
    assert "COMPLETE  no" in luduan("chat", "--resume", "last", stdin="").stdout
