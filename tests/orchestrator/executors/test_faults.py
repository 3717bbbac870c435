"""Real workers and a real Redis, struck in mid-run."""

import os
import signal

import pytest

from luduan_workers.fleet import layout
from tests.support import fleet_faults
from tests.support.command import wait_for
from tests.support.files import sha256, write
from tests.support.fleet import Launcher, leftovers


@pytest.mark.parametrize("fault", fleet_faults.ANYWHERE + fleet_faults.AS_ROOT)
def test_a_fault_leaves_the_findings_of_a_quiet_run(trial, fault):
    if fault in fleet_faults.AS_ROOT and (reason := fleet_faults.why_not_root()):
        pytest.skip(reason)
    fault(trial)
    assert trial.finish() == trial.workload.expected


def test_a_worker_that_is_told_to_stop_loses_nothing(trial):
    trial.under_way()
    assert trial.workers[0].drain() == 0
    assert trial.finish() == trial.workload.expected
    assert "resend" not in trial.folder.summary["events"]
    assert trial.redis.client.scard(layout.ROSTER) == 1


def test_ctrl_c_takes_back_what_is_queued_and_the_run_resumes(trial):
    trial.under_way()
    for worker in trial.workers:
        worker.freeze_at_work()
    wait_for(lambda: any(":queue:" in key for key in leftovers(trial.redis.client)))
    trial.run.send_signal(signal.SIGINT)
    assert trial.run.wait(60) == 1
    assert {key for key in leftovers(trial.redis.client) if layout.FLIGHT not in key} == set()
    for worker in trial.workers:
        worker.thaw()
    trial.begin()
    assert trial.finish() == trial.workload.expected
    assert trial.folder.summary["actions"]["resumed"] > 0


def test_a_sample_that_keeps_killing_workers_is_set_aside_alone(fleet, tmp_path):
    write(tmp_path / "in", {"fatal": b"fatal", **{f"{n}": b"plain %d" % n for n in range(8)}})
    fragile = f"""
import os
from luduan_workers.sandbox.supervisor import Sandbox
run = Sandbox.run
Sandbox.run = lambda s, r, b, p: os._exit(9) if {sha256(b"fatal")!r} in b else run(s, r, b, p)
"""
    workers = fleet.workers(4, jobs=2, luduan=Launcher(tmp_path, setup=fragile))
    results = {line["path"]: line for line in fleet.run("triage", "in").results}
    fatal = results.pop("in/fatal")
    assert fatal["status"] == "PARTIAL"
    assert "set aside" in fatal["gap"]["reasons"][0]["reason"]
    assert [line["status"] for line in results.values()] == ["COMPLETE"] * 8
    assert sum(worker.process.poll() is None for worker in workers) == 1


def test_the_time_for_which_a_worker_was_frozen_is_not_a_timeout(trial):
    trial.set_up()
    trial.begin("--timeout", 2)
    trial.reach(1)
    for worker in trial.workers:
        child = worker.freeze_at_work()
        os.kill(child, signal.SIGSTOP)
    trial.hear("Waiting for one")
    for worker in trial.workers:
        worker.thaw()
    assert trial.finish() == trial.workload.expected
