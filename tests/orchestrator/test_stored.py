"""What users stored in each format still opens whole. Never regenerate tests/stored."""

import json
import shutil
from pathlib import Path

import httpx
import pytest

from luduan.case.events import Step
from luduan.case.records import Claim, Evidence, Facts, Observation
from luduan.runs.folder import RunFolder
from luduan.runs.journal import replay
from tests.support.command import wait_for
from tests.support.files import sha256
from tests.support.redis_server import free_port

STORED = Path(__file__).parents[1] / "stored/1"


@pytest.mark.parametrize(
    ("command", "results", "shown"),
    [("triage", 4, "rule needle"), ("hunt", 2, "in note.txt"), ("ask", 2, "Global\\luduan-demo")],
)
def test_a_run_folder_reads_replays_and_renders(luduan, command, results, shown):
    folder = RunFolder(STORED / command)
    assert len(list(folder.results())) == results
    assert list(folder.records(Evidence))
    assert list(folder.records(Claim))
    assert bool(list(folder.records(Facts))) == (command != "hunt")
    steps = [step for _, step in replay(folder.journal()) if isinstance(step, Step)]
    assert [step.observation for step in steps] == list(folder.records(Observation))
    assert shown in luduan("report", folder.path).stdout
    for form in ("html", "csv", "stix"):
        assert luduan("report", folder.path, "--format", form).stdout


def test_an_index_lists_its_searches(luduan):
    shutil.copytree(STORED / "home", luduan.home)
    listed = luduan("index", "show", sha256(b"hay"), "--json").stdout.splitlines()
    assert {json.loads(line)["tool"] for line in listed} == {"yara", "locate", "unpack"}


def test_a_server_lists_its_runs_and_knows_their_hashes(luduan):
    shutil.copytree(STORED / "home", luduan.home)
    port, token = free_port(), "sixteen-characters"
    client = httpx.Client(
        base_url=f"http://127.0.0.1:{port}/api",
        headers={"Authorization": f"Bearer {token}"},
        transport=httpx.HTTPTransport(retries=8),
    )
    with luduan.start("serve", "--port", port, env={"LUDUAN_TOKEN": token}) as server, client:
        try:
            places = wait_for(lambda: client.get(f"/hashes/{sha256(b'hay')}").text)
            (run,) = (path.name for path in (luduan.home / "server/runs").iterdir())
            assert run in places
            assert client.get(f"/runs/{run}").json()["state"] == "finished"
            assert json.loads(client.get(f"/runs/{run}/results").text)["path"] == "b.txt"
        finally:
            server.terminate()


def test_a_newer_format_is_named_and_not_misread(luduan, tmp_path):
    run = shutil.copytree(STORED / "hunt", tmp_path / "run")
    results = run / "results.jsonl"
    results.write_bytes(results.read_bytes().replace(b'"format":1', b'"format":2'))
    assert "newer Luduan" in luduan("report", run, status=1).stderr
