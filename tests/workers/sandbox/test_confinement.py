import hashlib
import os
import signal
import subprocess
import sys
import tempfile
import threading
from functools import partial
from pathlib import Path

import pytest

from luduan_tools.contract.actions import Action, Request
from luduan_workers.blobs import Blob, Spool
from luduan_workers.sandbox.launch import launch
from luduan_workers.sandbox.supervisor import MODULES, Leash, Sandbox
from tests.support.tools import run_in

WITH_HOSTILE = MODULES | {"hostile": "tests.support.hostile_tool"}
FORBIDDEN = [
    *("read a file", "write a file", "list a folder", "read /proc"),
    *("open a TCP socket", "open a UDP socket", "open a Unix socket"),
    *("exec", "fork", "signal its parent"),
]
NOBODY = 65534


def as_plain_user(monkeypatch):
    """Start the zygote without root. It may still read, since Python may live in root's home."""
    dropped = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
    dropped += ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]
    if subprocess.run([*dropped, "true"], check=False).returncode:
        pytest.skip("this root may not change user")
    popen = subprocess.Popen
    monkeypatch.setattr(subprocess, "Popen", lambda argv, **kw: popen([*dropped, *argv], **kw))


@pytest.fixture(scope="module", params=["this user", "a plain user"])
def run(request):
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("LUDUAN_API_KEY", "a secret")
        if request.param == "a plain user":
            if os.geteuid():
                pytest.skip("this user is a plain one")
            as_plain_user(monkeypatch)
        launched = launch(confined=True)
    with Sandbox(launched=launched, modules=WITH_HOSTILE) as sandbox:
        yield partial(run_in, sandbox)


@pytest.fixture
def target():
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        (path := Path(folder, "secret")).write_text("secret")
        path.chmod(0o666)
        yield str(path)


def goes_on(run):
    return run("identify", b"next").facts["size"] == 4


@pytest.mark.parametrize("deed", FORBIDDEN)
def test_a_tool_cannot_reach_outside(run, target, deed):
    ran = run("hostile", b"x", deed=deed, target=target)
    assert (ran.execution, ran.facts) == ("failed", {})
    assert "PermissionError" in ran.causes[0]
    assert goes_on(run)


def test_the_same_deeds_succeed_unconfined(target):
    with Sandbox(confined=False, modules=WITH_HOSTILE) as sandbox:
        for deed in FORBIDDEN:
            ran = run_in(sandbox, "hostile", b"x", deed=deed, target=target)
            assert ran.execution == ("crashed" if deed == "exec" else "completed"), deed


def test_a_tool_has_no_environment_and_one_descriptor(run):
    assert run("hostile", b"x", deed="read the environment").facts == {"got": {}}
    assert run("hostile", b"x", deed="count descriptors").facts == {"got": 1}


def test_a_child_never_serves_a_second_sample(run):
    for sample in ("one", "two", "one"):
        assert run("hostile", sample.encode(), deed="remember samples").facts == {"got": [sample]}


@pytest.mark.parametrize(
    ("deed", "execution", "cause"),
    [
        ("spin", "timeout", "raise --timeout"),
        ("eat memory", "failed", "out of memory"),
        ("crash", "crashed", "Segmentation fault"),
        ("send noise", "crashed", "no known kind"),
        ("send a huge reply", "crashed", "size limit"),
        ("send a malformed reply", "crashed", "malformed"),
        ("name a member's hash", "crashed", "did not send"),
        ("ask for any module", "crashed", "out of turn"),
    ],
)
def test_a_runaway_or_lying_tool_costs_only_its_action(run, deed, execution, cause):
    ran = run("hostile", b"x", deed=deed, timeout=0.3 if deed == "spin" else 60)
    assert (ran.execution, ran.coverage) == (execution, "partial")
    assert cause in ran.causes[0]
    assert goes_on(run)


def test_a_failed_tool_keeps_what_it_found_and_claims_no_coverage(run):
    ran = run("hostile", b"x", deed="fail midway")
    assert (ran.execution, ran.coverage, ran.values("string")) == ("failed", "partial", ["first"])


def test_a_lone_surrogate_is_spelled_out(run):
    assert run("hostile", b"x", deed="speak in surrogates").facts == {"got": "a\\ud800b"}


def test_bad_parameters_are_refused_without_echoing_passwords(run):
    ran = run("unpack", b"x", max_members=-1, user_passwords=["hunter2"])
    assert ran.execution == "refused"
    assert "max_members" in ran.causes[0]
    assert "hunter2" not in ran.causes[0]


@pytest.mark.parametrize(("count", "bundles"), [(3, 0), (2500, 3)])
def test_the_supervisor_hashes_members_and_bundles_many_plain_ones(run, count, bundles):
    ran = run("hostile", b"x", deed="give members", target=str(count))
    assert ran.contents == [(f"m{n}", b"text %d" % n) for n in range(count)]
    assert [m.sha256 for m in ran.members] == [
        hashlib.sha256(c).hexdigest() for _, c in ran.contents
    ]
    assert len({member.bundle for member in ran.members} - {None}) == bundles


def test_a_tool_that_cannot_be_imported_fails_with_the_cause():
    with Sandbox(modules=MODULES | {"absent": "luduan_tools.nonesuch"}) as sandbox:
        ran = run_in(sandbox, "absent", b"x")
        assert (ran.execution, "No module named" in ran.causes[0]) == ("failed", True)
        assert goes_on(partial(run_in, sandbox))


def test_a_killed_zygote_is_replaced():
    launched = launch(confined=True)
    with Sandbox(launched=launched) as sandbox:
        run = partial(run_in, sandbox)
        assert goes_on(run)
        os.killpg(launched.process.pid, signal.SIGKILL)
        launched.process.wait()
        assert goes_on(run)


def test_a_file_that_changes_after_hashing_is_not_analysed_under_the_old_hash(tmp_path):
    (path := tmp_path / "sample").write_bytes(b"before")
    blob = Blob.of_file(str(path))
    path.write_bytes(b"and after")
    request = Request(action=Action(tool="identify", sample=blob.sha256), timeout=60.0)
    with Sandbox() as sandbox:
        (reply,) = sandbox.run([request], {blob.sha256: blob}, Spool())
    assert (reply.result.execution, reply.result.facts) == ("failed", {})
    assert "changed" in reply.result.causes[0]


def test_the_zygote_imports_nothing_from_the_working_folder(tmp_path):
    (tmp_path / "landlock.py").write_text("raise SystemExit")
    script = (
        "from luduan_workers.sandbox.supervisor import Sandbox\nwith Sandbox() as s: s.layers()"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_a_wave_that_is_no_longer_wanted_ends_and_frees_its_slot():
    spool, leash = Spool(), Leash()
    blob = spool.add_bytes(b"x")
    action = Action(tool="hostile", sample=blob.sha256, params={"deed": "spin"})
    with Sandbox(modules=WITH_HOSTILE) as sandbox:
        threading.Timer(1, leash.pull).start()
        wave = [Request(action=action, timeout=60.0)] * 2
        replies = sandbox.run(wave, {blob.sha256: blob}, spool, leash)
        assert {reply.result.execution for reply in replies} <= {"crashed", "lost"}
        assert goes_on(partial(run_in, sandbox))
