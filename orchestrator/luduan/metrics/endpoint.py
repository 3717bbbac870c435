"""Serves a registry to Prometheus, and lets a run wait for its last counts to be taken."""

import threading
import time
from collections.abc import Iterable

from prometheus_client import CollectorRegistry, Metric, start_http_server
from prometheus_client.registry import Collector

from luduan.errors import LuduanError

LAST_SCRAPE = 16.0  # seconds: a little over the usual interval
_REPLY = 0.25  # for the reply to that scrape to be written


class Endpoint(Collector):
    def __init__(self, registry: CollectorRegistry, host: str, port: int) -> None:
        self._registry = registry
        self._scraped = threading.Event()
        outer = CollectorRegistry(support_collectors_without_names=True)
        outer.register(self)
        try:
            self._server, _ = start_http_server(port, host, outer)
        except OSError as error:
            raise LuduanError(f"--metrics-port {port}: {error.strerror}") from None

    def collect(self) -> Iterable[Metric]:
        self._scraped.set()
        return self._registry.collect()

    def close(self, wait: bool) -> None:
        """With `wait`, whoever has been scraping gets one more turn."""
        if wait and self._scraped.is_set():
            self._scraped.clear()
            if self._scraped.wait(LAST_SCRAPE):
                time.sleep(_REPLY)
        self._server.shutdown()
        self._server.server_close()
