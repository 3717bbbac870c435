"""The metrics and logs of a command that carries out one run."""

from collections.abc import Iterator
from contextlib import contextmanager

from luduan.runs.watch import Watcher
from luduan.settings import Settings


@contextmanager
def monitoring(settings: Settings) -> Iterator[list[Watcher]]:
    """The watchers that `--log` and `--metrics-port` ask for. Neither is loaded unless asked."""
    watchers: list[Watcher] = []
    if settings.log:
        from luduan.metrics.logbook import Logbook
        from luduan_workers.fleet.logs import log_to_stderr

        log_to_stderr(settings.log)
        watchers.append(Logbook())
    if not settings.metrics_port:
        yield watchers
        return
    from luduan.metrics.endpoint import Endpoint
    from luduan.metrics.prometheus import Metrics

    metrics, finished = Metrics(), False
    endpoint = Endpoint(metrics.registry, settings.metrics_host, settings.metrics_port)
    try:
        yield [*watchers, metrics.watcher()]
        finished = True
    finally:
        endpoint.close(wait=finished)
