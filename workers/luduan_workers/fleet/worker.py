"""A worker's life: it proves its sandbox, renews its lease, takes tasks, and drains when told."""

import logging
import os
import re
import secrets
import signal
import socket
import threading
import time
from collections.abc import Sequence
from contextlib import suppress

import redis

from luduan_tools.contract.actions import Action, Execution, Request
from luduan_tools.fingerprint import parser_versions
from luduan_workers.blobs import Spool
from luduan_workers.fleet import app, layout
from luduan_workers.fleet.cache import Cache
from luduan_workers.fleet.connection import connect
from luduan_workers.fleet.desk import Desk
from luduan_workers.fleet.layout import BEAT, Lane
from luduan_workers.fleet.logs import log
from luduan_workers.fleet.messages import Presence
from luduan_workers.fleet.metrics import WorkerMetrics
from luduan_workers.fleet.post import Post
from luduan_workers.fleet.slots import Slots
from luduan_workers.fleet.store import SampleStore
from luduan_workers.sandbox import outside
from luduan_workers.sandbox.handles import SandboxError
from luduan_workers.sandbox.supervisor import Sandbox

STUCK_AFTER = 2.0  # seconds with no task begun, after which what waits for this worker goes back
PAUSE = 3 * BEAT  # a longer gap between beats means that the process was frozen


class Worker:
    def __init__(
        self,
        url: str,
        *,
        jobs: int,
        lanes: Sequence[Lane],
        confined: bool,
        cache_size: int,
        store: SampleStore | None,
    ) -> None:
        host = re.sub(r"[^0-9A-Za-z-]", "-", socket.gethostname())[:60]
        self.id = f"{host}-{os.getpid()}-{secrets.token_hex(2)}"
        self.metrics = WorkerMetrics()
        self._url, self._tools = url, layout.toolset(confined)
        self._post = Post(connect(url), self.id)
        self._slots, self._cache = Slots(jobs), Cache(cache_size)
        self._sandbox = Sandbox(confined=confined, idle_children=4 * jobs + 4)
        self._desk = Desk(
            self.id,
            self._tools,
            self._post,
            self._sandbox,
            self._cache,
            store,
            self.metrics,
            self._paused_since,
        )
        optional = [
            name for name in outside.TOOLS if Lane.HEAVY in lanes and outside.installed(name)
        ]
        self._lanes = [*(lane for lane in lanes if lane is not Lane.BULK), *optional]
        self._lanes += [lane for lane in lanes if lane is Lane.BULK]
        self._queues = [layout.queue(self._tools, lane) for lane in self._lanes]
        self._drained = threading.Event()
        self._last_beat = self._last_pause = time.monotonic()
        self._outage: str | None = None

    def serve(self) -> int:
        """Run until SIGTERM or SIGINT, and finish what is under way. A second one exits at once."""
        with self._sandbox:
            presence = Presence(
                id=self.id,
                tools=self._tools,
                versions=parser_versions(),
                sandbox=self._prove_sandbox(),
                lanes=tuple(map(str, self._lanes)),
                slots=self._slots.count,
            )
            self._check_access()
            self.metrics.slots.set(self._slots.count)
            self.metrics.busy.set_function(lambda: self._slots.busy)
            self.metrics.cached.set_function(lambda: self._cache.size)
            for number in (signal.SIGTERM, signal.SIGINT):
                signal.signal(number, self._on_signal)
            log(logging.INFO, "worker ready", **presence.model_dump(exclude={"held", "versions"}))
            threading.Thread(target=self._beat, args=[presence], daemon=True).start()
            queues = [self._post.own_queue, *self._queues]
            status = app.consume(self._url, self.id, queues, self._slots, self._desk.perform)
        log(logging.ERROR if status else logging.INFO, "worker stopped", id=self.id)
        return status

    def _prove_sandbox(self) -> tuple[str, ...]:
        layers, spool = self._sandbox.layers(), Spool()
        sample = spool.add_bytes(b"luduan")
        trial = Request(action=Action(tool="identify", sample=sample.sha256), timeout=60.0)
        (reply,) = self._sandbox.run([trial], {sample.sha256: sample}, spool)
        self._sandbox.release(sample.sha256)
        if reply.result.execution is not Execution.COMPLETED:
            raise SandboxError("; ".join(reply.result.causes))
        return tuple(layers)

    def _check_access(self) -> None:
        try:
            self._post.client.ping()
        except redis.AuthenticationError:
            raise PermissionError("Redis refused the user name or password in --redis.") from None
        except (redis.ConnectionError, redis.TimeoutError):
            pass  # Redis may come up later
        except redis.RedisError as error:
            raise PermissionError(f"Redis cannot be used: {error}") from None

    def _on_signal(self, *_: object) -> None:
        if self._slots.closed:
            os._exit(1)  # the zygotes end with their sockets
        self._slots.closed = True
        threading.Thread(target=self._drain, daemon=True).start()

    def _drain(self) -> None:
        log(logging.INFO, "draining", id=self.id)
        time.sleep(app.POLL + 0.1)  # a request for a task may be on its way
        self._slots.wait()
        self._drained.set()

    def _beat(self, presence: Presence) -> None:
        while True:
            now = time.monotonic()
            if now - self._last_beat > PAUSE:
                self._last_pause = now
            self._last_beat = now
            self._renew(presence)
            self._desk.tidy()
            if self._drained.wait(BEAT):
                break
        with suppress(redis.RedisError):
            self._post.leave()
        app.stop()

    def _renew(self, presence: Presence) -> None:
        slots, outage = self._slots, None
        try:
            state = {"held": tuple(slots.held()), "draining": slots.closed}
            self._post.renew(presence.model_copy(update=state))
            if slots.closed or time.monotonic() - slots.last_start > STUCK_AFTER:
                self._post.hand_back()
            for lane, depth in zip(self._lanes, self._post.depths(self._queues), strict=True):
                self.metrics.queued.labels(lane).set(depth)
        except redis.RedisError as error:
            outage = str(error)
        if outage and not self._outage:
            log(logging.WARNING, "Redis is out of reach; waiting", id=self.id, cause=outage)
        elif self._outage and not outage:
            log(logging.INFO, "Redis is back", id=self.id)
        self._outage = outage
        self.metrics.connected.set(not outage)

    def _paused_since(self, moment: float) -> bool:
        return self._last_pause > moment or time.monotonic() - self._last_beat > PAUSE
