"""One task: fetch what it needs, run it in the sandbox, and send the answer."""

import logging
import secrets
import time
from collections.abc import Callable
from contextlib import suppress

import redis

from luduan_tools.contract.actions import Execution, Result
from luduan_workers.blobs import Blob, Spool
from luduan_workers.fleet import pipes
from luduan_workers.fleet.cache import Cache
from luduan_workers.fleet.layout import BEAT, LEASE
from luduan_workers.fleet.logs import log
from luduan_workers.fleet.messages import MAX_INLINE, Answer, Started, Ticket, Trouble, Want
from luduan_workers.fleet.metrics import WorkerMetrics
from luduan_workers.fleet.parcels import pack
from luduan_workers.fleet.pipes import TransferError
from luduan_workers.fleet.post import Post
from luduan_workers.fleet.store import SampleStore, SampleStoreError
from luduan_workers.sandbox.intake import Reply
from luduan_workers.sandbox.supervisor import Sandbox

TRIES = 3  # of an action whose child died, as something other than the sample may have killed it
IDLE_CHILD = 3.0  # seconds that a child waits for a further action on its sample


class _UnwantedError(Exception):
    """The task's orchestrator has gone."""


class Desk:
    def __init__(
        self,
        worker: str,
        tools: str,
        post: Post,
        sandbox: Sandbox,
        cache: Cache,
        store: SampleStore | None,
        metrics: WorkerMetrics,
        paused_since: Callable[[float], bool],
    ) -> None:
        self._worker, self._tools, self._post, self._sandbox = worker, tools, post, sandbox
        self._cache, self._store, self._metrics = cache, store, metrics
        self._paused_since = paused_since
        self._last_used: dict[str, float] = {}

    def perform(self, ticket: Ticket, lead: bool) -> None:
        """`lead` marks the first task of a wave. Whatever is dropped here is sent again."""
        if ticket.tools != self._tools:
            log(logging.WARNING, "malformed task discarded")
            return
        action = ticket.request.action
        ids = {"run": ticket.run, "action": ticket.key, "sample": action.sample}
        try:
            result = self._perform(ticket, lead)
        except _UnwantedError:
            log(logging.INFO, "task dropped", **ids, cause="its orchestrator has gone")
        except (redis.RedisError, TransferError) as error:
            log(logging.WARNING, "task dropped", **ids, cause=str(error))
        except Exception as error:  # a full disk, as a rule
            cause = error.strerror if isinstance(error, OSError) else None
            trouble = Trouble(worker=self._worker, cause=cause or type(error).__name__)
            log(logging.ERROR, "task given up", **ids, cause=trouble.cause)
            self._cache.clear()
            with suppress(redis.RedisError):
                self._post.tell(ticket, trouble)
            time.sleep(BEAT)  # or a broken worker would outrun the sound ones to every task
        else:
            level = logging.DEBUG if result.execution is Execution.COMPLETED else logging.INFO
            how = {"execution": result.execution, "seconds": result.seconds}
            log(level, "action", **ids, tool=action.tool, **how)

    def tidy(self) -> None:
        self._cache.trim()
        for sample, used in list(self._last_used.items()):
            if time.monotonic() - used > IDLE_CHILD:
                self._last_used.pop(sample, None)
                self._sandbox.release(sample)

    def _perform(self, ticket: Ticket, lead: bool) -> Result:
        start, action = time.monotonic(), ticket.request.action
        wanted, cargo = self._post.claim(ticket) if lead else (True, None)
        if not wanted:
            raise _UnwantedError
        if ticket.suspect and not self._post.tell(ticket, Started(worker=self._worker)):
            raise _UnwantedError
        blobs = {action.sample: self._blob(ticket, action.sample, cargo)}
        if action.asset:
            blobs[action.asset] = self._blob(ticket, action.asset, None)
        reply = self._run(ticket, blobs)
        for blob in blobs.values():
            self._cache.used(blob)
        self._last_used[action.sample] = time.monotonic()
        self._send(ticket, reply, time.monotonic() - start)
        return reply.result

    def _blob(self, ticket: Ticket, sha256: str, cargo: bytes | None) -> Blob:
        if blob := self._cache.get(sha256):
            return blob
        size = ticket.sizes[sha256]
        if cargo is not None:
            return self._cache.add(sha256, size, [cargo])
        if self._store and ticket.stored and sha256 == ticket.request.action.sample:
            try:
                return self._cache.add(sha256, size, self._store.get(ticket.session, sha256))
            except (SampleStoreError, TransferError) as error:
                log(logging.WARNING, "sample not in the store", run=ticket.run, cause=str(error))
        want = Want(sha256=sha256, pipe=secrets.token_hex(12))
        if not self._post.tell(ticket, want):
            raise _UnwantedError
        return self._cache.add(sha256, size, pipes.receive(self._post.client, want.pipe))

    def _run(self, ticket: Ticket, blobs: dict[str, Blob]) -> Reply:
        for _ in range(TRIES):
            start = time.monotonic()
            (reply,) = self._sandbox.run([ticket.request], blobs, Spool())
            execution = reply.result.execution
            self._metrics.ran(ticket.request.action.tool, reply.result)
            frozen = execution is Execution.TIMEOUT and self._paused_since(start)
            if execution not in (Execution.CRASHED, Execution.LOST) and not frozen:
                break
        return reply

    def _send(self, ticket: Ticket, reply: Reply, seconds: float) -> None:
        size, pieces = pack(reply)
        pipe = secrets.token_hex(12) if size > MAX_INLINE else None
        note = Answer(
            ticket=ticket.id,
            key=ticket.key,
            tools=self._tools,
            worker=self._worker,
            seconds=seconds,
            pipe=pipe,
        )
        parcel = b"" if pipe else b"".join(pieces)
        shareable = not pipe and reply.result.execution is Execution.COMPLETED
        give_up = time.monotonic() + LEASE
        while True:
            try:
                self._post.answer(ticket, note, parcel, shareable)
                break
            except redis.RedisError:
                if time.monotonic() > give_up:
                    raise
                time.sleep(BEAT / 2)
        if pipe:
            pipes.send(self._post.client, pipe, pieces)
