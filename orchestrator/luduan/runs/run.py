"""One run: its folder, index and executor, and the loop that drives a case through them."""

import asyncio
import secrets
import time
from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Protocol

from luduan.case.brief import Brief
from luduan.case.events import Concluded, Dispatch, Event, Halted, Proposed, Step, Stop
from luduan.case.machine import Case
from luduan.case.records import StopReason
from luduan.executors import Caller, Executor, open_executor
from luduan.index.assets import Assets
from luduan.index.keys import Keys
from luduan.index.nomatch import NoMatchIndex
from luduan.index.store import open_store
from luduan.runs.dispatch import Dispatcher
from luduan.runs.recorder import Recorder
from luduan.runs.results import ResultLine
from luduan.runs.samples import Sample
from luduan.runs.summary import Counting, Order, State, Summary
from luduan.runs.watch import Watcher
from luduan.settings import Settings
from luduan_tools.fingerprint import fingerprint, parser_versions
from luduan_workers.sandbox.launch import Launched

TICK = 0.25


class Planner(Protocol):
    async def propose(self, case: Case) -> Proposed | Concluded | Halted:
        """The next round. A planner reads the case and never changes it."""


class Run:
    """An async context. It borrows an `executor` that is given, and otherwise opens its own."""

    def __init__(
        self,
        order: Order,
        settings: Settings,
        watchers: Sequence[Watcher] = (),
        *,
        executor: Executor | None = None,
        launched: Launched | None = None,
        name: str | None = None,
    ) -> None:
        started = datetime.now(UTC)
        self.id = name or f"{started:%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"
        self.settings = settings
        self.path = settings.output or settings.home / "runs" / self.id
        self.assets, self.keys = Assets(), Keys(settings.passwords)
        self.summary = Summary(
            run=self.id,
            order=order,
            started=started,
            settings=settings.recorded(),
            versions={"luduan": version("luduan"), "tools": fingerprint(), **parser_versions()},
        )
        self._watchers = [Counting(self.summary), *watchers]
        self._borrowed, self._launched = executor, launched
        self._start = time.monotonic()

    async def __aenter__(self) -> "Run":
        async with AsyncExitStack() as stack:
            self.executor = self._borrowed or open_executor(self.settings, self._launched)
            if not self._borrowed:
                stack.push_async_callback(self.executor.close)
            self.summary.sandbox = await self.executor.start()
            self._recorder = Recorder(self.path, self.summary)
            self._watchers.insert(0, self._recorder)
            stack.callback(self._recorder.close)
            store, keys = open_store(self.settings), self.keys
            stack.callback(store.close)
            lifetime, fresh = self.settings.index_days * 86400, self.settings.fresh
            self._index = NoMatchIndex(
                store, keys, self.assets, self.id, lifetime, fresh, self.warn
            )
            stack.callback(self._index.flush)
            urgent = not self.summary.order.bulk
            caller = Caller(
                self.id, urgent, fresh, keys.action, self.warn, self.count, self._waited
            )
            self.dispatcher = Dispatcher(
                self.settings,
                self.executor,
                self._index,
                caller,
                self.assets,
                self._recorder.earlier,
            )
            for watcher in self._watchers:
                watcher.began(self)
            self._stack = stack.pop_all()
        self._ticker = asyncio.get_running_loop().call_later(TICK, self._tick)
        return self

    async def __aexit__(self, error: type[BaseException] | None, *_: object) -> None:
        self._ticker.cancel()
        self.summary.state = State.INTERRUPTED if error else State.FINISHED
        self.summary.seconds = round(time.monotonic() - self._start, 3)
        try:
            await self._stack.aclose()
        finally:
            for watcher in self._watchers:
                watcher.ended(self)

    async def drive(
        self, name: str, brief: Brief, samples: dict[str, Sample], planner: Planner
    ) -> Case:
        """Run a case to its stop. The members that a question turns up are added to `samples`."""
        case = self.open_case(name, brief, samples)
        try:
            while case.report is None:
                await self.feed(case, await planner.propose(case), samples)
        except asyncio.CancelledError:
            if case.report is None:
                with suppress(OSError):
                    self._handle(case, Halted(reason=StopReason.CANCELLED), samples)
            raise
        finally:
            for sample in {step.action.sample for step in case.steps}:
                self.executor.release(sample)
        return case

    def open_case(self, name: str, brief: Brief, samples: dict[str, Sample]) -> Case:
        case = Case(name, brief, {sha256: sample.type for sha256, sample in samples.items()})
        for watcher in self._watchers:
            watcher.opened(case)
        return case

    async def feed(self, case: Case, event: Event, samples: dict[str, Sample]) -> None:
        """Give a case one round, and run all that it lets through."""
        wave = self._handle(case, event, samples)
        while wave:
            finished, wave = await self.dispatcher.resolve(wave, samples), []
            for key, result in finished:
                wave += self._handle(case, result, samples, key)

    def note_input(self, path: str, sha256: str) -> None:
        self._recorder.journal.input(path, sha256)

    def publish(self, line: ResultLine) -> None:
        for watcher in self._watchers:
            watcher.published(line)

    def count(self, name: str) -> None:
        for watcher in self._watchers:
            watcher.counted(name)

    def warn(self, text: str) -> None:
        for watcher in self._watchers:
            watcher.warned(text)

    def _waited(self, seconds: float) -> None:
        for watcher in self._watchers:
            watcher.waited(seconds)

    def _handle(
        self, case: Case, event: Event, samples: dict[str, Sample], key: str | None = None
    ) -> list[Dispatch]:
        self._recorder.journal.event(case, event, key)
        wave = []
        for instruction in case.handle(event):
            match instruction:
                case Dispatch():
                    wave.append(instruction)
                case Step(action, result):
                    if result.members and case.ledger.inquiries:
                        for member in samples[action.sample].members(action, result.members):
                            samples.setdefault(member.sha256, member)
                    for watcher in self._watchers:
                        watcher.stepped(case, instruction)
                case Stop():
                    for watcher in self._watchers:
                        watcher.stopped(case, instruction)
        return wave

    def _tick(self) -> None:
        self._ticker = asyncio.get_running_loop().call_later(TICK, self._tick)
        self.summary.seconds = round(time.monotonic() - self._start, 3)
        self._index.flush()
        for watcher in self._watchers:
            watcher.ticked()
