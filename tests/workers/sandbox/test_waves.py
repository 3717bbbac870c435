import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from luduan_tools.contract.actions import Action, Request
from luduan_workers.blobs import Spool
from luduan_workers.sandbox.supervisor import MODULES, Sandbox

WITH_HOSTILE = MODULES | {"hostile": "tests.support.hostile_tool"}
IDENTIFY = ("identify", {})


def run_wave(sandbox, content, *calls, timeout=60.0):
    blob = (spool := Spool()).add_bytes(content)
    actions = [Action(tool=tool, sample=blob.sha256, params=params) for tool, params in calls]
    wave = [Request(action=action, timeout=timeout) for action in actions]
    return [reply.result for reply in sandbox.run(wave, {blob.sha256: blob}, spool)]


@pytest.fixture(scope="module")
def sandbox():
    with Sandbox(modules=WITH_HOSTILE, at_once=1) as sandbox:
        yield sandbox


@pytest.mark.parametrize(
    ("deed", "execution"),
    [
        ("crash", "crashed"),
        ("send noise", "crashed"),
        ("fail midway", "failed"),
        ("spin", "timeout"),
    ],
)
def test_a_fault_in_mid_wave_costs_only_its_own_action(sandbox, deed, execution):
    calls = [IDENTIFY, ("hostile", {"deed": deed}), ("peek", {}), ("absent", {}), IDENTIFY]
    first, faulty, peeked, absent, last = run_wave(sandbox, b"ab", *calls, timeout=1.5)
    assert (faulty.execution, absent.execution) == (execution, "refused")
    assert (first.facts["size"], peeked.findings[0].value, last.facts["size"]) == (2, "6162", 2)


def test_large_requests_behind_large_replies_do_not_jam_the_wave(sandbox):
    content = b"".join(b"string %d\0" % n for n in range(5000))
    terms = [f"absent {n}" * 30 for n in range(1000)] + ["string 4999"]
    calls = [("strings", {}), ("locate", {"terms": terms})] * 2
    results = run_wave(sandbox, content, *calls)
    assert [result.execution for result in results] == ["completed"] * 4
    assert results[3].findings[0].value == "string 4999"


def test_further_threads_wait_their_turn_and_are_not_charged_for_it(sandbox):
    def spin(content):
        return run_wave(sandbox, content, ("hostile", {"deed": "spin"}), timeout=0.5)[0]

    start = time.monotonic()
    with ThreadPoolExecutor(2) as threads:
        results = list(threads.map(spin, [b"one", b"two"]))
    assert time.monotonic() - start >= sum(result.seconds for result in results) >= 1
