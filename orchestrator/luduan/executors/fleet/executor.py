"""The fleet's executor. A wave that is in no queue and under no lease is sent again."""

import asyncio
import logging
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import count

import redis

from luduan.errors import LuduanError, UsageError
from luduan.executors import Caller, Load
from luduan.executors.fleet.broker import Audit, Broker
from luduan.executors.fleet.census import Census
from luduan.executors.fleet.inbox import Inbox
from luduan.executors.fleet.outbox import Outbox
from luduan.executors.fleet.uploads import Uploads
from luduan.executors.fleet.waves import Visit, Wave
from luduan_tools.catalogue import CATALOGUE, OUTSIDE
from luduan_tools.contract.actions import Execution, Request, Result
from luduan_workers.blobs import Blob, Spool
from luduan_workers.fleet import layout
from luduan_workers.fleet.connection import AddressError, connect
from luduan_workers.fleet.layout import BEAT, LEASE, Lane
from luduan_workers.fleet.logs import log
from luduan_workers.fleet.messages import MAX_INLINE, Ticket
from luduan_workers.fleet.store import new_session
from luduan_workers.sandbox.intake import Reply

START_WAIT = 10.0  # for Redis and a worker, which may have been started at the same moment
LAPSE = 4  # audits in a row that miss a wave: a worker names one only at its next beat
MAX_DEATHS = 2  # of workers that ran a sample alone, after the one that made it suspect
MAX_RESENDS = 30  # to workers that live on and never answer
GATHER = 0.004  # seconds for answers to pile up, while every slot has work in hand
MIN_REDIS = 7

_SET_ASIDE = f"set aside: {MAX_DEATHS} workers died while each ran only this sample"


class FleetExecutor:
    def __init__(self, url: str, confined: bool, store: str | None = None) -> None:
        try:
            self._client = connect(url)
        except AddressError as error:
            raise UsageError(str(error)) from None
        self.capacity = 1
        self._session, self._tools = new_session(), layout.toolset(confined)
        self._uploads = Uploads(store, self._session, self._client) if store else None
        self._broker = Broker(url, self._session, self._tools)
        self._waves: dict[str, Wave] = {}
        self._visits: dict[str, Visit] = {}
        self._outbox = Outbox(self._broker, self._tools, self._outage)
        self._inbox = Inbox(self._client, self._tools, self._waves, self._heard)
        self._latest = Audit(Census(self._tools), {}, set())
        self._numbers = count()
        self._loops: list[asyncio.Task[None]] = []
        self._failure: Exception | None = None  # of the latest audit
        self._fault: Exception | None = None  # that ended one of the loops
        self._told: set[tuple[str, str]] = set()  # run, and what it was told of this outage

    async def start(self) -> list[str]:
        if not self._loops:
            work = (self._outbox.serve(), self._receive(), self._watch())
            self._loops = [asyncio.create_task(loop) for loop in work]
            for loop in self._loops:
                loop.add_done_callback(self._broke)
        give_up = time.monotonic() + START_WAIT
        while not self._latest.census.serving:
            if isinstance(self._failure, redis.AuthenticationError):
                raise LuduanError("Redis refused the user name or password in --redis.")
            if isinstance(self._failure, LuduanError):
                raise self._failure
            if time.monotonic() > give_up:
                raise LuduanError(
                    f"Redis cannot be used: {self._failure}"
                    if self._failure
                    else f"{self._latest.census.absence()} Start one with `luduan worker --redis "
                    "URL` from the same installation, or leave out --redis to run here."
                )
            await asyncio.sleep(0.002)
        return self._latest.census.sandbox()

    def offers(self, tool: str) -> bool:
        return tool not in OUTSIDE or tool in self._latest.census.lanes

    def load(self) -> Load:
        census, depths = self._latest.census, self._latest.depths
        queued = {lane: depth + self._outbox.backlog(lane) for lane, depth in depths.items()}
        return Load(len(census.serving), census.slots, queued)

    async def run(
        self, requests: Sequence[Request], blobs: Mapping[str, Blob], spool: Spool, caller: Caller
    ) -> list[Reply]:
        """Light actions go as one wave, to share a child. Each heavy one goes by itself."""
        light = Lane.LIGHT if caller.urgent else Lane.BULK
        lanes = [layout.lane_of(request.action.tool, caller.urgent) for request in requests]
        if all(lane == light for lane in lanes):
            return await self._run(requests, light, blobs, spool, caller)
        together = [n for n, lane in enumerate(lanes) if lane == light]
        groups = [together] * bool(together) + [[n] for n in range(len(lanes)) if n not in together]
        runs = (
            self._run([requests[n] for n in g], lanes[g[0]], blobs, spool, caller) for g in groups
        )
        replies: dict[int, Reply] = {}
        for group, answers in zip(groups, await asyncio.gather(*runs), strict=True):
            replies.update(zip(group, answers, strict=True))
        return [replies[n] for n in range(len(requests))]

    def release(self, sample: str) -> None:
        visit = self._visits.pop(sample, None)
        if visit and visit.upload and self._uploads:
            self._uploads.remove(sample, visit.upload)

    async def close(self) -> None:
        """Takes back whatever is still queued."""
        for loop in self._loops:
            loop.cancel()
        await asyncio.gather(*self._loops, return_exceptions=True)
        self._inbox.close()
        if self._loops and not self._failure:
            with suppress(redis.RedisError):
                await self._broker.leave([*self._waves, *self._outbox.withdrawn])
        if self._uploads:
            await self._uploads.close()
        await self._broker.close()
        self._client.close()

    async def _run(
        self,
        requests: Sequence[Request],
        lane: str,
        blobs: Mapping[str, Blob],
        spool: Spool,
        caller: Caller,
    ) -> list[Reply]:
        sample = blobs[requests[0].action.sample]
        visit = self._visits.setdefault(sample.sha256, Visit())
        if visit.deaths >= MAX_DEATHS:
            return [Reply(Result.unfinished(Execution.LOST, _SET_ASIDE))] * len(requests)
        if self._latest.census.serving and not self.offers(lane):
            return [Reply(Result.unfinished(Execution.REFUSED, f"no worker has {lane}"))]
        if self._uploads and sample.size > MAX_INLINE and not visit.upload:
            visit.upload = self._uploads.add(sample, caller)
        stored = bool(visit.upload and await asyncio.shield(visit.upload))
        if self._fault:
            raise self._fault
        id_ = f"{self._session}.{next(self._numbers)}"
        tickets = [
            Ticket(
                id=f"{id_}.{position}",
                run=caller.run,
                key=caller.key(action := request.action),
                tools=self._tools,
                request=request,
                sizes={name: blobs[name].size for name in (action.sample, action.asset) if name},
                stored=stored,
                flight=CATALOGUE[action.tool].search and not caller.fresh,
            )
            for position, request in enumerate(requests)
        ]
        done = asyncio.get_running_loop().create_future()
        wave = Wave(
            id_, lane, caller, sample, visit, blobs, spool, {t.id: t for t in tickets}, done
        )
        self._waves[id_] = wave
        self._outbox.add(wave)
        try:
            await done
        finally:
            del self._waves[id_]
            self._outbox.remove(wave, withdraw=bool(wave.unanswered) or wave.resends > 0)
        return [wave.replies[ticket.id] for ticket in tickets]

    async def _receive(self) -> None:
        while True:
            try:
                for entry in await self._broker.receive():
                    self._inbox.take(entry)
                if len(self._waves) > 2 * self.capacity:
                    await asyncio.sleep(GATHER)
            except redis.RedisError:
                await asyncio.sleep(BEAT)

    def _heard(self, wave: Wave) -> None:
        wave.unseen = 0
        self._outbox.collected(wave)

    async def _watch(self) -> None:
        sized = False
        while True:
            sent = [wave for wave in self._waves.values() if wave.sent]
            flights = [(t.id, t.key) for w in sent for t in w.unanswered.values() if t.flight]
            try:
                sized = sized or await self._size_up()
                self._latest, self._failure = await self._broker.audit(flights), None
            except (redis.RedisError, LuduanError) as error:
                self._latest, self._failure = Audit(Census(self._tools), {}, set()), error
                self._outage(error)
            else:
                self._review(sent)
            await asyncio.sleep(BEAT if self._latest.census.serving else BEAT / 4)

    async def _size_up(self) -> bool:
        info = await self._broker.info()
        if int((version := info["redis_version"]).partition(".")[0]) < MIN_REDIS:
            raise LuduanError(f"A fleet needs Redis {MIN_REDIS} or later. This is {version}.")
        if limit := int(info.get("maxmemory", 0)):
            free = max(limit - int(info["used_memory"]), 0)
            self._outbox.max_cargo = min(self._outbox.max_cargo, free // 4)
        return True

    def _review(self, sent: Sequence[Wave]) -> None:
        census, waiting = self._latest.census, self._latest.waiting
        self.capacity = self._outbox.slots = census.slots or self.capacity
        unserved = [wave for wave in self._waves.values() if wave.lane not in census.lanes]
        for wave in unserved:
            self._tell(wave.caller, f"{census.absence(wave.lane)} Waiting for one.")
        if not unserved:
            self._told.clear()
        for wave in sent:
            if wave.done.done() or not wave.sent:
                continue
            in_hand = wave.id in waiting or wave.id in census.held or wave.receiving
            if in_hand or waiting.issuperset(wave.unanswered):
                wave.unseen = 0
            elif census.serving:  # after a restart of Redis, workers need a moment to say so
                wave.unseen += 1
                # A worker that said it began, and then died, seems alive until its lease ends.
                if wave.unseen >= LAPSE + (LEASE / BEAT if wave.runner in census.alive else 0):
                    self._resend(wave, census)

    def _resend(self, wave: Wave, census: Census) -> None:
        if wave.runner and wave.runner not in census.alive:
            wave.visit.deaths += 1
        given_up = wave.visit.deaths >= MAX_DEATHS
        for ticket in wave.unanswered.values():
            event = "sample set aside" if given_up else "action sent again"
            log(
                logging.WARNING, event, run=ticket.run, action=ticket.key, sample=wave.sample.sha256
            )
            wave.caller.count("set_aside" if given_up else "resend")
        if given_up:
            wave.end(Execution.LOST, _SET_ASIDE)
        elif wave.resends >= MAX_RESENDS:
            wave.end(Execution.LOST, f"no answer in {MAX_RESENDS} tries. {wave.trouble}".strip())
        else:
            wave.suspect()
            self._outbox.add(wave)

    def _outage(self, error: Exception) -> None:
        text = "Redis is out of reach. Waiting for it."
        if isinstance(error, redis.OutOfMemoryError):
            text = "Redis is out of memory. Waiting for it."
        elif isinstance(error, redis.ResponseError | redis.AuthenticationError):
            text = f"Redis refuses the work. Waiting for it. It says: {error}"
        for wave in self._waves.values():
            wave.unseen, wave.runner = 0, None  # a lease that lapses now says nothing of a sample
            self._tell(wave.caller, text)

    def _tell(self, caller: Caller, text: str) -> None:
        if (caller.run, text) not in self._told:
            self._told.add((caller.run, text))
            caller.warn(text)

    def _broke(self, loop: "asyncio.Task[None]") -> None:
        """A fault in one of the loops must end the runs, which would otherwise wait for ever."""
        if not loop.cancelled() and isinstance(error := loop.exception(), Exception):
            self._fault = error
            for wave in self._waves.values():
                wave.fail(error)
