"""Carries accepted runs through one shared executor, and takes them up again after a restart."""

import asyncio
import logging
import secrets
import sqlite3
from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress
from datetime import UTC, datetime
from pathlib import Path

from luduan.errors import LuduanError
from luduan.executors import open_executor
from luduan.inputs.files import as_text
from luduan.inputs.rules import load_rules
from luduan.jobs.perform import perform
from luduan.jobs.window import abandon
from luduan.metrics.logbook import Logbook
from luduan.metrics.prometheus import Metrics
from luduan.runs.folder import REPORT, RunFolder
from luduan.runs.gauge import GapGauge
from luduan.runs.results import AskResult, HuntResult, ResultLine, TriageResult
from luduan.runs.run import Run
from luduan.runs.summary import State
from luduan.settings import Settings
from luduan.web.models import LiveGap, Phase, RunState, Ticket
from luduan.web.orders import prepare
from luduan.web.registry import Registry

AT_ONCE = 4  # bulk runs, and as many that ask, so that a question never waits behind bulk work
NAMED_FILES = 5
RETRY = 2.0


class Runner:
    """An async context. A run that it leaves unfinished is resumed by the next."""

    def __init__(self, settings: Settings, registry: Registry) -> None:
        self.settings, self.registry = settings, registry
        self.stopping = False
        self._live: dict[str, _Live] = {}
        self._lanes = {asks: asyncio.Semaphore(AT_ONCE) for asks in (False, True)}

    async def __aenter__(self) -> "Runner":
        load_rules(self.settings.rules)  # a mistyped --rules stops the server, and not each run
        async with AsyncExitStack() as stack:
            self._executor = open_executor(self.settings)
            stack.push_async_callback(self._executor.close)
            stack.push_async_callback(self.stop)
            self.metrics = Metrics(self._executor)
            self._starting = asyncio.create_task(self._executor.start())
            if not self.settings.redis:  # workers may come later; a sandbox will not
                await self._starting
            for state in self.registry.unfinished():
                self._begin(state, None)
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()

    async def accept(self, ticket: Ticket, staged: Path, passwords: Sequence[str]) -> RunState:
        await asyncio.to_thread(prepare, ticket, staged, passwords, self.settings)
        now = datetime.now(UTC)
        names = [upload.name for upload in ticket.uploads if upload.field == "files"]
        state = RunState(
            id=f"{now:%Y%m%d-%H%M%S}-{secrets.token_hex(4)}",
            command=ticket.options.command,
            submitted=now,
            files=len(names),
            names=names[:NAMED_FILES],
        )
        await asyncio.to_thread(self.registry.accept, state, ticket, staged)
        self._begin(state, passwords)
        return state

    def current(self, stored: RunState) -> RunState:
        return live.now() if (live := self._live.get(stored.id)) else stored

    async def state(self, run: str) -> RunState | None:
        if live := self._live.get(run):
            return live.now()
        return await asyncio.to_thread(self.registry.state, run)

    async def wait(self, run: str, seconds: float | None) -> None:
        if live := self._live.get(run):
            await asyncio.wait([live.task], timeout=seconds)

    async def cancel(self, run: str) -> None:
        if (live := self._live.get(run)) and not live.cancelled:
            live.cancelled = True
            live.work.cancel()
        await self.wait(run, None)

    async def stop(self) -> None:
        """Interrupt every run, which also ends the requests that wait on one."""
        self.stopping = True
        await abandon([self._starting, *(live.task for live in self._live.values())])

    def told(self, error: Exception) -> str:
        """An error as a client may read it, with no path of the server's."""
        text = str(error).partition(" Mend that")[0]
        return text.replace(as_text(self.settings.home), "LUDUAN_HOME")

    def _begin(self, state: RunState, passwords: Sequence[str] | None) -> None:
        live = self._live[state.id] = _Live(state)
        live.work = asyncio.create_task(self._work(live, passwords))
        live.task = asyncio.create_task(self._conclude(live))

    async def _work(self, live: "_Live", passwords: Sequence[str] | None) -> None:
        """`passwords` is None after a restart."""
        state, output = live.state, self.registry.output(live.state.id)
        async with self._lanes[state.command == "ask"]:
            with suppress(LuduanError):
                if (folder := RunFolder(output)).summary.state is State.FINISHED:
                    await asyncio.to_thread(live.recount, folder)  # stopped just before saying so
                    return
            ticket = await asyncio.to_thread(self.registry.ticket, state.id)
            state.passwords_lost = ticket.had_passwords and passwords is None
            uploads = self.registry.uploads(state.id)
            own = self.settings.model_copy(update={"output": output})
            job, settings = await asyncio.to_thread(prepare, ticket, uploads, passwords or (), own)
            await self._await_workers(state)
            watchers = [Logbook(), self.metrics.watcher(), live]
            await perform(job, settings, watchers, executor=self._executor, name=state.id)

    async def _await_workers(self, state: RunState) -> None:
        while True:
            try:
                await self._executor.start()
            except LuduanError as error:
                state.error = self.told(error)
                await asyncio.sleep(RETRY)
            else:
                state.error = None
                return

    async def _conclude(self, live: "_Live") -> None:
        phase, error = Phase.FINISHED, None
        try:
            await live.work
        except asyncio.CancelledError:
            if not live.cancelled:
                raise  # the server is stopping
            phase = Phase.CANCELLED
        except (LuduanError, OSError) as fault:
            phase, error = Phase.FAILED, self.told(fault)
        except Exception:
            logging.getLogger("uvicorn.error").exception("Run %s failed", live.state.id)
            phase, error = Phase.FAILED, "A fault in Luduan. The server's log has the details."
        ended = live.now().model_copy(update={"state": phase, "error": error})
        try:
            await asyncio.to_thread(self._record, ended)
        except (OSError, sqlite3.OperationalError):
            live.state = ended  # told from memory until a restart, which records it
        else:
            del self._live[ended.id]

    def _record(self, state: RunState) -> None:
        output = self.registry.output(state.id)
        state.has_report = (output / REPORT).exists()
        if state.has_report:
            with suppress(LuduanError):
                self.registry.note_results(state.id, RunFolder(output).results())
        self.registry.save(state)


class _Live(GapGauge):
    work: "asyncio.Task[None]"
    task: "asyncio.Task[None]"  # which outlasts the work, until its end is recorded

    def __init__(self, state: RunState) -> None:
        super().__init__()
        self.state, self.cancelled = state, False

    def began(self, run: Run) -> None:
        self.state.state = Phase.RUNNING
        run.summary.settings["rules"] = [as_text(path.name) for path in run.settings.rules]
        if self.state.passwords_lost:
            run.warn(
                "The server restarted, and passwords are never stored. If an archive is left "
                "unread, submit it again with its password."
            )

    def published(self, line: ResultLine) -> None:
        self.state.status[line.status] = self.state.status.get(line.status, 0) + 1
        match line:
            case TriageResult(yara=found) | HuntResult(hits=found) | AskResult(answers=found):
                self.state.flagged += bool(found)

    def recount(self, folder: RunFolder) -> None:
        for line in folder.results():
            self.published(line)
            self.required += line.gap.required
            self.unresolved += line.gap.unresolved

    def now(self) -> RunState:
        gap = LiveGap(
            required=self.required,
            confirmed=self.confirmed,
            unresolved=self.unresolved,
            recent=list(self.recent),
        )
        return self.state.model_copy(update={"gap": gap, "status": dict(self.state.status)})
