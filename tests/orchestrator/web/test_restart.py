import json
import signal
from concurrent.futures import ThreadPoolExecutor

from tests.support.archives import zipcrypto_zip
from tests.support.command import wait_for
from tests.support.fleet import Worker
from tests.support.report import SLOW_RULE, Server, notes

SLOW = {"slow.yar": SLOW_RULE.encode()}


def test_every_run_that_twenty_clients_had_accepted_finishes_after_a_kill(luduan):
    with Server(luduan) as server:

        def client(number):
            return server.submit(notes(1, number) | {"same.txt": "in all"}, rules=SLOW)

        with ThreadPoolExecutor(20) as clients:
            runs = list(clients.map(client, range(20)))
        token = server.token
        assert {"queued", "running"} & {
            run["state"] for run in server.client.get("/api/runs").json()
        }
        server.stop(signal.SIGKILL)
        server.start()
        assert server.token == token
        for run in runs:
            state = server.state(run, wait=100)
            assert (state["state"], state["status"]) == ("finished", {"COMPLETE": 2})
            assert len(server.client.get(f"{run}/results").content.splitlines()) == 2


def test_a_stopped_run_resumes_from_its_journal_and_says_that_its_password_is_lost(luduan):
    files = notes(30) | {"locked.zip": zipcrypto_zip(b"secret" * 9, b"unguessable")}
    with Server(luduan) as server:
        run = server.submit(files, rules=SLOW, password="unguessable")
        wait_for(lambda: server.state(run)["status"])
        with server.client.stream("GET", f"{run}/events") as follower:
            server.process.terminate()
            assert b'"running"' in follower.read()
        assert server.stop() == 0
        state = server.start().state(run, wait=100)
        assert (state["state"], state["passwords_lost"]) == ("finished", True)
        assert state["status"] == {"COMPLETE": 30, "PARTIAL": 1}
        summary = server.client.get(f"{run}/summary").json()
        assert summary["actions"]["resumed"] > 0
        assert "passwords are never stored" in summary["warnings"][0]


def test_with_redis_a_run_waits_for_a_worker(luduan, redis_server):
    with Server(luduan, "--redis", redis_server.url) as server:
        run = server.submit(notes(1))
        assert server.state(run, wait=0.3)["state"] == "queued"
        with Worker(luduan, redis_server.url, "--jobs", 1, metrics=False).process as worker:
            try:
                assert server.state(run, wait=100)["state"] == "finished"
            finally:
                worker.terminate()
        line = json.loads(server.client.get(f"{run}/results").content)
        assert "http://host0.example.org/a" in {seen["value"] for seen in line["indicators"]}
