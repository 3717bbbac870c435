"""The deployment files, checked by their own tools and by running their commands."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
import redis
import yaml

from tests.support.files import write, zipped
from tests.support.fleet import Fleet
from tests.support.redis_server import RedisServer

ROOT = Path(__file__).parents[2]
COMPOSE = yaml.safe_load((ROOT / "docker-compose.yml").read_text())
ALERT_TESTS = "deploy/prometheus/alerts.test.yml"
PASSWORDS = {"REDIS_PASSWORD": "one", "WORKER_PASSWORD": "two", "GRAFANA_PASSWORD": "three"}


def tool(*command, **env):
    if not shutil.which(command[0]):
        pytest.skip(f"needs {command[0]}")
    return subprocess.run(command, cwd=ROOT, env=os.environ | env, capture_output=True, text=True)


def filled(text):
    return re.sub(r"\$[{(](\w+)[^})]*[})]", lambda found: PASSWORDS[found[1]], text)


def test_promtool_accepts_the_configuration_and_the_alerts_pass_their_tests():
    for command in ("check config deploy/prometheus/prometheus.yml", f"test rules {ALERT_TESTS}"):
        done = tool("promtool", *command.split())
        assert done.returncode == 0, done.stdout + done.stderr
    alerts = re.findall(r"alert: (\w+)", (ROOT / "deploy/prometheus/alerts.yml").read_text())
    assert set(alerts) == set(re.findall(r"alertname: (\w+)", (ROOT / ALERT_TESTS).read_text()))


def test_compose_accepts_its_file_only_with_every_password():
    check = ("docker-compose", "--env-file", os.devnull, "config", "--quiet")
    assert tool(*check, **PASSWORDS).returncode == 0
    for name in PASSWORDS:
        assert name in tool(*check, **PASSWORDS | {name: ""}).stderr


def test_every_container_is_hardened_and_workers_have_no_route_out():
    for service in COMPOSE["services"].values():
        assert service["read_only"] and service["cap_drop"] == ["ALL"]
        assert int(service["user"].partition(":")[0]) > 0
        assert all(port.startswith("127.0.0.1:") for port in service.get("ports", ()))
    networks = COMPOSE["services"]["worker"]["networks"]
    assert all(COMPOSE["networks"][name]["internal"] for name in networks)


def test_kubernetes_starts_redis_as_compose_does():
    deployment, _ = yaml.safe_load_all((ROOT / "deploy/kubernetes/redis.yaml").read_text())
    arguments = deployment["spec"]["template"]["spec"]["containers"][0]["args"]
    assert list(map(filled, arguments)) == shlex.split(
        filled(COMPOSE["services"]["redis"]["command"])
    )


def test_a_worker_can_do_its_work_under_its_account_and_cannot_touch_the_index(luduan, tmp_path):
    services = COMPOSE["services"]
    write(tmp_path / "in", {"a.zip": zipped({"large": b"needle" + bytes(5 << 20)}), "b": b"hay"})
    with RedisServer(tmp_path, *shlex.split(filled(services["redis"]["command"]))[1:]) as server:
        theirs, ours = (
            filled(services[name]["environment"]["LUDUAN_REDIS"]).removesuffix("redis")
            + f"127.0.0.1:{server.port}"
            for name in ("worker", "orchestrator")
        )
        with Fleet(luduan, ours) as fleet:
            worker = fleet.worker(url=theirs)
            run = fleet.run("hunt", "in", "--term", "needle")
            assert [line["outcome"] for line in run.results] == ["found", "no_match"]
            assert worker.drain() == 0
        admin = redis.Redis.from_url(ours)
        assert [entry for entry in admin.acl_log() if "client" not in str(entry["object"])] == []
        with pytest.raises(redis.exceptions.NoPermissionError):
            redis.Redis.from_url(theirs, protocol=2).hset(admin.keys("luduan:index:*")[0], "a", "b")
