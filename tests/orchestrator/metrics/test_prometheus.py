"""A real Prometheus scrapes real runs."""

import json
import shutil
import subprocess
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import urlopen

import pytest

from luduan.metrics.prometheus import MAX_EVENT_NAMES, Metrics
from tests.support.command import Folder, wait_for
from tests.support.fleet import Fleet, make_files
from tests.support.redis_server import free_port

DEPLOY = Path(__file__).parents[3] / "deploy"


class Prometheus:
    def __init__(self, work, targets):
        self._port, self._since = free_port(), time.time()
        job = {"job_name": "luduan", "static_configs": [{"targets": targets}]}
        config = {"global": {"scrape_interval": "250ms"}, "scrape_configs": [job]}
        (work / "prometheus.yml").write_text(json.dumps(config))
        command = ["prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=series"]
        command += [f"--web.listen-address=127.0.0.1:{self._port}"]
        self.process = subprocess.Popen(command, cwd=work, stderr=subprocess.DEVNULL)

    def history(self, query):
        """The last value of each series that the query has given since the start."""
        span = {"query": query, "start": self._since, "end": time.time() + 0.1, "step": 0.1}
        with suppress(OSError):
            url = f"http://127.0.0.1:{self._port}/api/v1/query_range?{urlencode(span)}"
            with urlopen(url, timeout=10) as reply:
                series = json.load(reply)["data"]["result"]
            numbers = [(s, [float(v) for _, v in s["values"] if v != "NaN"]) for s in series]
            return [(s["metric"], values[-1]) for s, values in numbers if values]
        return []

    def by(self, label, metric):
        totals = self.history(f"sum by ({label}) (last_over_time({metric}[5m]))")
        return Counter({labels[label]: value for labels, value in totals})


def test_the_counters_equal_the_summary_and_every_panel_has_data(luduan, redis_server, tmp_path):
    if not shutil.which("prometheus"):
        pytest.skip("needs prometheus")
    port, run = free_port(), Folder(tmp_path / "run")
    (make_files(tmp_path / "in", 60) / "cut.zip").write_bytes(b"PK\x03\x04 and no more")
    with Fleet(luduan, redis_server.url) as fleet:
        worker = fleet.worker()
        server = Prometheus(tmp_path, [f"127.0.0.1:{p}" for p in (port, worker.port)])
        try:
            fleet.run("hunt", "in", "--term", "beacon-7")
            wait_for(lambda: server.history("luduan_worker_slots"))
            worker.freeze()  # until Prometheus has seen the second run at its start
            make_files(tmp_path / "in" / "more", 150, seed=1)
            command = ("hunt", "in", "--term", "beacon-7", "--metrics-port", port, "-o", run.path)
            hunt = fleet.start(*command)
            wait_for(lambda: server.history("luduan_runs"))
            worker.thaw()
            assert hunt.wait(120) == 0
            summary, actions = run.summary, run.summary["actions"]
            wait_for(lambda: server.history(f'up{{instance="127.0.0.1:{port}"}}')[0][1] == 0)
            for name in ("gain", "execution"):
                assert server.by(name, "luduan_actions_total") == Counter(summary[name])
            for name in ("status", "stop_reason"):
                assert server.by(name, "luduan_cases_total") == Counter(summary[name])
            sources = server.by("source", "luduan_actions_total")
            assert (sources["live"], sources.total()) == (actions["dispatched"], actions["planned"])
            assert (
                server.by("job", "luduan_index_hits_total")["luduan"] == actions["index_hits"] > 0
            )
            saved = server.by("job", "luduan_index_saved_seconds_total")["luduan"]
            assert saved == pytest.approx(actions["seconds_saved"])
            dashboard = json.loads((DEPLOY / "grafana/dashboards/luduan.json").read_text())
            queries = [target["expr"] for p in dashboard["panels"] for target in p["targets"]]
            empty = [q for q in queries if not server.history(q.replace("$__rate_interval", "1m"))]
            assert queries and not empty
        finally:
            server.process.kill()
            server.process.wait()


def test_the_names_of_events_cannot_make_labels_without_bound():
    metrics = Metrics()
    for number in range(500):
        metrics.watcher().counted(f"event {number}")
    (events,) = (family for family in metrics.registry.collect() if family.name == "luduan_events")
    counts = [sample.value for sample in events.samples if sample.name.endswith("_total")]
    assert sum(counts) == 500 and len(counts) <= MAX_EVENT_NAMES
