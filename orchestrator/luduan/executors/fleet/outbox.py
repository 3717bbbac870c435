"""Sends waves to Redis in batches, and keeps what Redis holds of them within a window."""

import asyncio
import time
from collections import deque
from collections.abc import Callable

import redis

from luduan.executors.fleet.broker import Broker, Command
from luduan.executors.fleet.waves import Wave
from luduan_tools.contract.actions import Execution
from luduan_workers.blobs import UnavailableError
from luduan_workers.fleet import layout
from luduan_workers.fleet.layout import BEAT, Lane
from luduan_workers.fleet.messages import MAX_INLINE, MAX_TICKET

MAX_CARGO = 32 << 20  # samples that wait in Redis. Past this, workers ask for them when ready
WAVES_PER_SLOT = 4


class Outbox:
    def __init__(self, broker: Broker, tools: str, outage: Callable[[Exception], None]) -> None:
        self.slots = 1
        self.max_cargo = MAX_CARGO
        self.withdrawn: list[str] = []
        self._broker, self._tools, self._outage = broker, tools, outage
        self._first: deque[Wave] = deque()
        self._waiting: dict[str, deque[Wave]] = {}  # by lane
        self._admitted: dict[str, set[Wave]] = {}
        self._cargo = 0
        self._due = asyncio.Event()

    def backlog(self, lane: str) -> int:
        return len(self._waiting.get(lane, ()))

    def add(self, wave: Wave) -> None:
        """A wave that is sent again, or whose sample a worker has, does not wait for the window."""
        admitted = self._admitted.setdefault(wave.lane, set())
        if wave.visit.worker or wave in admitted:
            admitted.add(wave)
            self._first.append(wave)
        else:
            self._waiting.setdefault(wave.lane, deque()).append(wave)
        wave.sent, wave.unseen = None, 0
        self._due.set()

    def collected(self, wave: Wave) -> None:
        self._cargo -= wave.cargo
        wave.cargo = 0

    def remove(self, wave: Wave, withdraw: bool) -> None:
        self._admitted[wave.lane].discard(wave)
        self.collected(wave)
        if withdraw:
            self.withdrawn.append(wave.id)
        if withdraw or self.backlog(wave.lane):
            self._due.set()

    async def serve(self) -> None:
        while True:
            await self._due.wait()
            self._due.clear()
            waves, withdrawn = self._batch(), self.withdrawn[:]
            commands = [command for wave in waves for command in self._commands(wave)]
            if withdrawn:
                commands.append(self._broker.withdrawal(withdrawn))
            if not commands:
                continue
            try:
                await self._broker.send(commands)
                del self.withdrawn[: len(withdrawn)]
            except redis.RedisError as error:
                self._outage(error)
                if isinstance(error, redis.OutOfMemoryError):
                    self.max_cargo //= 2
                await asyncio.sleep(BEAT)
                self._due.set()
                for wave in waves:
                    if not wave.done.done():
                        self.add(wave)

    def _batch(self) -> list[Wave]:
        waves, self._first = list(self._first), deque()
        for lane, waiting in self._waiting.items():
            admitted = self._admitted[lane]
            while waiting and len(admitted) < WAVES_PER_SLOT * (self.slots + 1):
                if not (wave := waiting.popleft()).done.done():
                    admitted.add(wave)
                    waves.append(wave)
        return [wave for wave in waves if not wave.done.done()]

    def _commands(self, wave: Wave) -> list[Command]:
        queue, commands = layout.queue(self._tools, wave.lane), []
        worker = wave.visit.worker if wave.lane in (Lane.LIGHT, Lane.BULK) else None
        tasks = [
            (ticket.id, ticket.key if ticket.flight else "", ticket.as_task(queue))
            for ticket in wave.unanswered.values()
        ]
        if any(len(message) > MAX_TICKET for _, _, message in tasks):
            wave.end(Execution.REFUSED, "the action is too large to send to a worker")
            return []
        self.collected(wave)
        size = wave.sample.size
        if not worker and size <= min(MAX_INLINE, self.max_cargo - self._cargo):
            try:
                commands.append(self._broker.cargo(wave.id, wave.sample.read()))
            except UnavailableError as error:
                wave.end(Execution.FAILED, str(error))
                return []
            except OSError as error:
                wave.fail(error)
                return []
            wave.cargo, self._cargo = size, self._cargo + size
        wave.sent = time.monotonic()
        wave.first_sent = wave.first_sent or wave.sent
        return [*commands, self._broker.submission(wave.id, queue, worker, tasks)]
