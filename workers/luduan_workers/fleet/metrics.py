"""A worker's metrics. Labels come from the catalogue and from enums, never from a task."""

from functools import cache

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

from luduan_tools.catalogue import CATALOGUE
from luduan_tools.contract.actions import Execution, Result

SECONDS = (0.002, 0.01, 0.05, 0.25, 1, 5, 15, 60)
KILLS = (Execution.TIMEOUT, Execution.CRASHED)


def tool_label(tool: str) -> str:
    return tool if tool in CATALOGUE else "unknown"


class WorkerMetrics:
    def __init__(self) -> None:
        registry = self.registry = CollectorRegistry()
        self._actions = Counter(
            "luduan_worker_actions", "Actions run", ["tool", "execution"], registry=registry
        )
        self._seconds = Histogram(
            "luduan_worker_action_seconds",
            "Time in the sandbox",
            ["tool"],
            buckets=SECONDS,
            registry=registry,
        )
        self._kills = Counter(
            "luduan_worker_sandbox_kills", "Children stopped or dead", ["cause"], registry=registry
        )
        self._series = cache(
            lambda tool, how: (self._actions.labels(tool, how), self._seconds.labels(tool))
        )
        for cause in KILLS:
            self._kills.labels(cause)
        self.slots = Gauge("luduan_worker_slots", "Actions that can run at once", registry=registry)
        self.busy = Gauge("luduan_worker_busy_slots", "Actions under way", registry=registry)
        self.cached = Gauge("luduan_worker_cache_bytes", "Samples and assets", registry=registry)
        self.connected = Gauge("luduan_worker_connected", "Holds its lease", registry=registry)
        self.queued = Gauge(
            "luduan_worker_queue_depth", "Waves in a shared queue", ["queue"], registry=registry
        )

    def ran(self, tool: str, result: Result) -> None:
        count, seconds = self._series(tool_label(tool), result.execution)
        count.inc()
        seconds.observe(result.seconds)
        if result.execution in KILLS:
            self._kills.labels(result.execution).inc()
