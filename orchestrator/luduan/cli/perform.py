"""Runs a job for the command line: progress, results, the closing report and the exit status."""

import asyncio
import gc
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress

import typer
from rich.console import Console

from luduan.case.records import Status
from luduan.cli.progress import progress_display
from luduan.errors import LuduanError
from luduan.inputs.files import as_text
from luduan.jobs import Job
from luduan.jobs.perform import perform
from luduan.metrics.monitoring import monitoring
from luduan.report.escape import visible
from luduan.report.text import TextReport
from luduan.runs.lines import as_line
from luduan.runs.results import ResultLine
from luduan.runs.run import Run
from luduan.runs.summary import State
from luduan.runs.watch import Watcher
from luduan.settings import Settings
from luduan_workers.sandbox.launch import Launched

CLOSING_ROWS = 20
PIPE_WIDTH = 200


def console(*, stderr: bool = False) -> Console:
    """Sample text is never read as markup, and a pipe is not held to a terminal's width."""
    stream = sys.stderr if stderr else sys.stdout
    width = None if stream.isatty() else PIPE_WIDTH
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, width=width)


class _JsonLines(Watcher):
    def published(self, line: ResultLine) -> None:
        sys.stdout.buffer.write(as_line(line))

    def ticked(self) -> None:
        with suppress(OSError):  # a closed pipe stops the run at a later write
            sys.stdout.buffer.flush()


class _Closing(TextReport):
    run: Run | None = None

    def ended(self, run: Run) -> None:
        self.run = run


def until_stopped(
    job: Job, settings: Settings, watchers: Sequence[Watcher], launched: Launched | None = None
) -> Run | None:
    """Gives None if Ctrl-C or SIGTERM interrupts the run."""

    async def work(monitors: Sequence[Watcher]) -> Run:
        task = asyncio.current_task()
        assert task
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
        return await perform(job, settings, [*watchers, *monitors], launched=launched)

    with suppress(KeyboardInterrupt, asyncio.CancelledError), monitoring(settings) as monitors:
        return asyncio.run(work(monitors))
    return None


def carry_out(job: Job, settings: Settings, launched: Launched | None, json: bool) -> None:
    gc.freeze()
    gc.set_threshold(20_000)
    gc.enable()
    sys.setswitchinterval(0.0005)  # a slot's thread must not wait long to start its next action
    closing = _Closing(CLOSING_ROWS)
    watchers = [progress_display(), closing, *([_JsonLines()] if json else [])]
    until_stopped(job, settings, watchers, launched)
    if not (run := closing.run):
        raise LuduanError("Stopped before the run began.")
    out = console(stderr=json)
    for part in closing.render(run.summary):
        out.print(part)
    folder = visible(as_text(run.path))
    out.print(f"Run folder: {folder}", soft_wrap=True)
    if run.summary.state is not State.FINISHED:
        raise LuduanError(f"Interrupted. Run the same command with -o {folder} to resume.")
    if settings.strict and any(n for s, n in run.summary.status.items() if s != Status.COMPLETE):
        raise typer.Exit(3)
