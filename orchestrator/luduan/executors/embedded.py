"""Runs requests with no server: a thread for each slot, each driving its own zygote."""

import asyncio
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from enum import IntEnum
from itertools import count
from queue import PriorityQueue

from luduan.errors import LuduanError
from luduan.executors import Caller, Load
from luduan_tools.catalogue import OUTSIDE
from luduan_tools.contract.actions import Request
from luduan_workers.blobs import Blob, Spool
from luduan_workers.sandbox.handles import SandboxError
from luduan_workers.sandbox.intake import Reply
from luduan_workers.sandbox.launch import Launched
from luduan_workers.sandbox.supervisor import Leash, Sandbox


class _Rank(IntEnum):
    CLOSING = 0
    FOLLOW_UP = 1  # its sample's child is still there, which spares a fork
    NEW_SAMPLE = 2


class EmbeddedExecutor:
    def __init__(self, jobs: int, confined: bool, launched: Launched | None = None) -> None:
        self.capacity = jobs
        self._sandbox = Sandbox(
            confined=confined, at_once=jobs, idle_children=2 * jobs + 4, launched=launched
        )
        self._queue: PriorityQueue[tuple[_Rank, int, Callable[[], None] | None]] = PriorityQueue()
        self._order = count()
        self._begun: set[str] = set()
        slots = range(jobs + 1)  # the spare one forks ahead, so that no core waits for a child
        self._threads = [threading.Thread(target=self._serve, daemon=True) for _ in slots]
        for thread in self._threads:
            thread.start()

    async def start(self) -> list[str]:
        try:
            return self._sandbox.layers()
        except SandboxError as error:
            raise LuduanError(
                f"Tools cannot be confined here: {error}. `luduan doctor` says how to mend it; "
                "--no-sandbox runs them unconfined."
            ) from None

    async def run(
        self, requests: Sequence[Request], blobs: Mapping[str, Blob], spool: Spool, caller: Caller
    ) -> list[Reply]:
        loop = asyncio.get_running_loop()
        done: asyncio.Future[list[Reply] | Exception] = loop.create_future()
        leash = Leash()
        queued = begun = time.monotonic()

        def wave() -> None:
            nonlocal begun
            begun = time.monotonic()
            outcome: list[Reply] | Exception
            try:
                outcome = self._sandbox.run(requests, blobs, spool, leash)
            except Exception as error:
                outcome = error
            if not leash.pulled:
                loop.call_soon_threadsafe(deliver, outcome)

        def deliver(outcome: list[Reply] | Exception) -> None:
            if not done.cancelled():
                done.set_result(outcome)

        sample = requests[0].action.sample
        self._put(_Rank.FOLLOW_UP if sample in self._begun else _Rank.NEW_SAMPLE, wave)
        self._begun.add(sample)
        try:
            replies = await done
        except asyncio.CancelledError:
            leash.pull()  # or its slot stays taken until the tool ends
            raise
        if isinstance(replies, Exception):
            raise replies
        caller.waited(begun - queued)
        return replies

    def offers(self, tool: str) -> bool:
        if tool not in OUTSIDE:
            return True
        from luduan_workers.sandbox.outside import installed

        return installed(tool) is not None

    def load(self) -> Load:
        return Load(1, self.capacity, {"embedded": self._queue.qsize()})

    def release(self, sample: str) -> None:
        if sample in self._begun:
            self._begun.remove(sample)
            self._sandbox.release(sample)

    async def close(self) -> None:
        for _ in self._threads:
            self._put(_Rank.CLOSING, None)
        self._sandbox.close()
        for thread in self._threads:
            thread.join()

    def _put(self, rank: _Rank, work: Callable[[], None] | None) -> None:
        self._queue.put((rank, next(self._order), work))

    def _serve(self) -> None:
        while work := self._queue.get()[2]:
            work()
            del work  # it holds a wave's spool
