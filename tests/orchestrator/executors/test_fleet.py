"""The commands, on real workers."""

import random
import shutil
import socket
import subprocess

import pytest
import redis

from tests.support.archives import zipcrypto_zip
from tests.support.command import Command, wait_for
from tests.support.files import write, zipped
from tests.support.fleet import RULES, Fleet, Launcher, findings, leftovers, make_files
from tests.support.redis_server import RedisServer, free_port

OUT_OF_REACH = "Redis is out of reach; waiting"


def large(size=20 << 20):
    return random.Random(1).randbytes(size) + b" http://far-end.example.org/ beacon-7"


def test_two_workers_find_what_an_embedded_run_does_through_a_small_redis(luduan, tmp_path):
    pictures = {f"{n}.txt": b"see http://n%d.example.org/" % (n % 30) for n in range(40)}
    nested = zipped({"inner.zip": zipped(pictures), "large.bin": large(9 << 20)})
    write(make_files(tmp_path / "in", 25), {"large": large(), "nested.zip": nested, "empty": b""})
    (tmp_path / "rules.yar").write_text(RULES)
    command = ("triage", "in", "--rules", "rules.yar")
    with RedisServer(tmp_path, "--maxmemory", "16mb") as server, Fleet(luduan, server.url) as fleet:
        workers = fleet.workers(2, "--cache-size", "1MiB")
        run = fleet.run(*command)
        assert findings(run) == findings(luduan.run(*command))
        assert set(run.summary["status"].values()) == {0, len(run.results)}
        assert "seccomp" in run.summary["sandbox"]
        tasks = [worker.metric("luduan_worker_actions_total") for worker in workers]
        assert all(tasks) and sum(tasks) >= run.summary["actions"]["dispatched"]
        wait_for(lambda: not leftovers(server.client), 20)


def test_a_second_orchestrator_repeats_no_search_that_missed(fleet, tmp_path):
    make_files(tmp_path / "in", 21)
    (worker,) = fleet.workers(1)
    command = ("hunt", "in", "--term", "beacon-7", "--term", "absent")
    first = fleet.run(*command)
    tasks = worker.metric("luduan_worker_actions_total")
    second = fleet.run(*command, env={"LUDUAN_HOME": str(tmp_path / "other")})
    assert second.results == first.results
    live = [line for line in second.lines("observations") if line["source"] == "live"]
    assert {line["result"] for line in live if line["operation"] == "locate"} == {"match"}
    assert worker.metric("luduan_worker_actions_total") == tasks + len(live) < 1.5 * tasks


def test_a_worker_with_other_tools_never_answers_and_the_command_says_why(fleet, tmp_path):
    older = "from luduan_tools import fingerprint; fingerprint.parser_versions()['pefile'] = '1.0'"
    (worker,) = fleet.workers(1, luduan=Launcher(tmp_path, setup=older))
    (unconfined,) = fleet.workers(1, "--no-sandbox")
    write(tmp_path / "in", {"a": b"text"})
    command = fleet.start("triage", "in", "-o", "run")
    doctor = fleet.luduan("doctor", "--redis", fleet.url, status=1).stdout
    said = command.communicate(timeout=60)[1]
    assert command.returncode == 1 and not (tmp_path / "run").exists()
    for text in (said, doctor):
        assert "has other tools (pefile 1.0 for " in text and "runs with --no-sandbox" in text
    assert not any(w.metric("luduan_worker_actions_total") for w in (worker, unconfined))


def test_doctor_checks_eviction_memory_and_each_workers_sandbox(fleet, redis_server):
    fleet.workers(1)
    redis_server.client.config_set("maxmemory-policy", "allkeys-lru")
    redis_server.client.config_set("maxmemory", "20mb")
    lines = fleet.luduan("doctor", "--redis", fleet.url).stdout.splitlines()
    by_subject = {line[6:14].strip(): line for line in lines}
    assert by_subject["redis"].startswith("warn") and "allkeys-lru" in by_subject["redis"]
    assert by_subject["memory"].startswith("warn")
    assert "seccomp" in by_subject["worker"]


def test_tls_and_passwords_work_and_are_written_nowhere(luduan, tmp_path):
    if not shutil.which("openssl"):
        pytest.skip("needs openssl")
    key, certificate, port = tmp_path / "tls.key", tmp_path / "tls.crt", free_port()
    make = ["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=redis"]
    make += ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run(make, check=True, capture_output=True)
    tls = ["--tls-port", str(port), "--tls-cert-file", certificate, "--tls-key-file", key]
    tls += ["--tls-auth-clients", "no", "--requirepass", "rds/5ecret"]
    unchecked = f"rediss://:rds%2F5ecret@127.0.0.1:{port}/2"
    url = f"{unchecked}?ssl_ca_certs={certificate}"
    write(tmp_path / "in", {"locked.zip": zipcrypto_zip(b"http://in.example.org/", b"zip-5ecret")})
    with RedisServer(tmp_path, *tls), Fleet(luduan, url) as fleet:
        wary = fleet.worker(url=unchecked)
        (worker,) = fleet.workers(1, "--log", "debug")
        options = ("--password", "zip-5ecret", "--log", "debug", "--redis", url, "-o", "run")
        done = luduan("triage", "in", "--json", *options)
        assert "in.example.org" in done.stdout
        wrong = url.replace(":rds", ":bad")
        refusals = [luduan(*c, "--redis", wrong, status=1) for c in (["worker"], ["triage", "in"])]
        assert all("refused the user name or password" in each.stderr for each in refusals)
        assert (
            "certificate verify failed" in wait_for(lambda: wary.events(OUT_OF_REACH))[0]["cause"]
        )
        assert not wary.metric("luduan_worker_actions_total")
    action = worker.events("action")[0]
    assert action["action"] in (tmp_path / "run" / "journal.jsonl").read_text()
    assert f'"run": "{action["run"]}", "action": "{action["action"]}"' in done.stderr
    texts = [worker.text, wary.text, done.stdout, done.stderr, *(r.stderr for r in refusals)]
    texts += [path.read_text() for path in (tmp_path / "run").rglob("*") if path.is_file()]
    assert not any("5ecret" in text for text in texts)


@pytest.fixture
def s3(tmp_path):
    """The variables that lead to a real S3 server, which has the bucket `samples`."""
    s3fs = pytest.importorskip("s3fs")
    if not shutil.which("weed"):
        pytest.skip("needs SeaweedFS's weed")
    ports = {name: free_port() for name in ("master", "volume", "filer", "s3")}
    command = ["weed", "server", "-s3", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", f"-dir={tmp_path}"]
    command += ["-master.telemetry=false", "-master.volumeSizeLimitMB=64", "-s3.port.iceberg=0"]
    for name, port in ports.items():
        command += [f"-{name}.port={port}", f"-{name}.port.grpc={free_port()}"]
    keys = {"AWS_ACCESS_KEY_ID": "luduan", "AWS_SECRET_ACCESS_KEY": "s3-5ecret"}
    keys |= {"AWS_EC2_METADATA_DISABLED": "true"}
    endpoint = f"http://127.0.0.1:{ports['s3']}"
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=keys, executable=shutil.which("weed"), **quiet) as server:
        try:
            with socket.socket() as probe:
                wait_for(lambda: probe.connect_ex(("127.0.0.1", ports["s3"])) == 0)
            files = s3fs.S3FileSystem(key="luduan", secret="s3-5ecret", endpoint_url=endpoint)
            files.mkdir("samples")
            yield keys | {"AWS_ENDPOINT_URL": endpoint}, lambda: files.find("samples")
        finally:
            server.kill()


@pytest.mark.parametrize("kind", ["folder", "s3"])
def test_a_large_sample_goes_by_the_store_and_is_then_removed(request, kind, fleet, tmp_path):
    env, left = {}, lambda: list((tmp_path / "store").iterdir())
    if kind == "s3":
        env, left = request.getfixturevalue("s3")
    store = ("--store", "s3://samples/lab" if kind == "s3" else tmp_path / "store")
    write(tmp_path / "in", {"large": large()})
    fleet.workers(1, *store, env=env)
    run = fleet.run("hunt", "in", "--term", "far-end", *store, env=env)
    assert [line["outcome"] for line in run.results] == ["found"]
    assert redis.Redis.from_url(fleet.url).info()["total_net_input_bytes"] < 5 << 20
    assert not left()


def test_a_worker_whose_store_is_another_asks_through_redis(fleet, tmp_path):
    write(tmp_path / "in", {"large": large(5 << 20)})
    (worker,) = fleet.workers(1, "--store", tmp_path / "elsewhere")
    abandoned = tmp_path / "store" / f"luduan-{1:08x}{0:08x}"
    write(abandoned, {"sample": b"of a killed run"})
    write(tmp_path / "store", {"notes": b"not Luduan's"})
    run = fleet.run("hunt", "in", "--term", "far-end", "--store", tmp_path / "store")
    assert [line["outcome"] for line in run.results] == ["found"]
    assert worker.events("sample not in the store")
    assert [path.name for path in (tmp_path / "store").iterdir()] == ["notes"]


def test_a_malformed_url_is_wrong_usage_and_is_not_repeated(tmp_path):
    for command in (["worker"], ["triage", "."], ["index", "stats"]):
        said = Command(tmp_path)(*command, "--redis", "redis://:5ecret/x@127.0.0.1", status=2)
        assert "%2F" in said.stderr and "5ecret" not in said.stderr


def test_a_worker_ignores_the_variables_of_another_celery_app(fleet, tmp_path):
    write(tmp_path / "in", {"a": b"text"})
    fleet.workers(
        1,
        url=fleet.url.removesuffix("/0"),
        env={"CELERY_BROKER_URL": fleet.url.removesuffix("0") + "5"},
    )
    assert fleet.start("triage", "in").wait(30) == 0


def test_a_worker_says_why_redis_refuses_it(fleet):
    said = fleet.luduan("worker", "--redis", fleet.url.removesuffix("0") + "99", status=1).stderr
    assert "DB index is out of range" in said


def test_doctor_says_that_a_workers_account_is_too_narrow(luduan, redis_server):
    redis_server.client.execute_command("ACL", "SETUSER", "worker", "on", ">word", "+ping")
    url = redis_server.url.replace("//", "//worker:word@")
    assert "an orchestrator's account" in luduan("doctor", "--redis", url, status=1).stdout
