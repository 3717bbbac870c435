"""The orchestrator's metrics. No label holds text from a sample, a user or a model."""

from collections.abc import Callable, Iterator

from prometheus_client import CollectorRegistry, Counter, Histogram, Metric
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from luduan.case.events import Step
from luduan.case.machine import Case
from luduan.case.records import Source
from luduan.executors import Executor, Load
from luduan.runs.gauge import GapGauge
from luduan.runs.results import ResultLine
from luduan.runs.run import Run
from luduan.runs.watch import Watcher
from luduan_workers.fleet.metrics import KILLS, SECONDS, tool_label

MAX_EVENT_NAMES = 64


class Metrics(Collector):
    """One for a process. Give each run a `watcher()`, and expose `registry`."""

    def __init__(self, executor: Executor | None = None) -> None:
        """An `executor` that outlives its runs is reported on between them too."""
        self.executor = executor
        self.runs: list[_RunMetrics] = []
        registry = self.registry = CollectorRegistry(auto_describe=True)

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"luduan_{name}", meaning, labels, registry=registry)

        def histogram(name: str, meaning: str, *labels: str) -> Histogram:
            return Histogram(f"luduan_{name}", meaning, labels, buckets=SECONDS, registry=registry)

        self.actions = counter("actions", "Actions folded", "tool", "execution", "gain", "source")
        self.seconds = histogram("action_seconds", "Time in a sandbox", "tool")
        self.wait = histogram("queue_wait_seconds", "Time before a slot took a wave")
        self.index_hits = counter("index_hits", "Searches that the no-match index spared")
        self.saved = counter("index_saved_seconds", "The time that those searches once took")
        self.closed = counter("gap_closed", "Requirements met")
        self.cases = counter("cases", "Lines of results.jsonl", "status", "stop_reason")
        self.kills = counter("sandbox_kills", "Actions that ended in a kill or crash", "cause")
        self._events = counter("events", "Other things that a summary counts", "name")
        self._named = {
            "resend": counter("resends", "Tasks sent again after a lease lapsed"),
            "set_aside": counter("set_aside", "Actions given up since their sample kills workers"),
        }
        for cause in KILLS:
            self.kills.labels(cause)
        registry.register(self)

    def watcher(self) -> Watcher:
        return _RunMetrics(self)

    def event(self, name: str) -> Counter:
        if name not in self._named and len(self._named) < MAX_EVENT_NAMES:
            self._named[name] = self._events.labels(name)
        return self._named.get(name) or self._events.labels("other")

    def collect(self) -> Iterator[Metric]:
        runs = self.runs[:]
        load = self.executor.load() if self.executor else Load(0, 0, {})
        gauges: dict[str, tuple[str, Callable[[_RunMetrics], int]]] = {
            "runs": ("Runs under way", lambda _: 1),
            "evidence_required": ("Requirements of those runs", lambda run: run.required),
            "evidence_confirmed": ("Those that are met", lambda run: run.confirmed),
            "evidence_unresolved": ("Those that are not: the gap", lambda run: run.unresolved),
        }
        for name, (meaning, of) in gauges.items():
            yield GaugeMetricFamily(f"luduan_{name}", meaning, sum(map(of, runs)))
        yield GaugeMetricFamily("luduan_workers", "Live workers with the same tools", load.workers)
        yield GaugeMetricFamily("luduan_slots", "Actions that can run at once", load.slots)
        depth = GaugeMetricFamily("luduan_queue_depth", "Waves that wait", labels=["queue"])
        for queue, waves in load.queued.items():
            depth.add_metric([queue], waves)
        yield depth


class _RunMetrics(GapGauge):
    def __init__(self, metrics: Metrics) -> None:
        super().__init__()
        self._metrics = metrics

    def began(self, run: Run) -> None:
        self._metrics.executor = run.executor
        self._metrics.runs.append(self)

    def stepped(self, case: Case, step: Step) -> None:
        before = self.unresolved
        super().stepped(case, step)
        metrics, seen = self._metrics, step.observation
        tool = tool_label(step.action.tool)
        metrics.actions.labels(tool, seen.execution, seen.information_gain, seen.source).inc()
        if self.unresolved < before:
            metrics.closed.inc(before - self.unresolved)
        if seen.source is Source.INDEX:
            metrics.index_hits.inc()
            metrics.saved.inc(step.saved)
        elif seen.source is Source.LIVE:
            metrics.seconds.labels(tool).observe(seen.seconds)
            if seen.execution in KILLS:
                metrics.kills.labels(seen.execution).inc()

    def published(self, line: ResultLine) -> None:
        self._metrics.cases.labels(line.status, line.stop_reason).inc()

    def waited(self, seconds: float) -> None:
        self._metrics.wait.observe(seconds)

    def counted(self, name: str) -> None:
        self._metrics.event(name).inc()

    def ended(self, run: Run) -> None:
        self._metrics.runs.remove(self)
