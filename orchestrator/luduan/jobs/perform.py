"""Carries out one job as one run."""

import sqlite3
from collections.abc import Sequence

from luduan.errors import LuduanError
from luduan.executors import Executor
from luduan.jobs import Job
from luduan.runs.run import Run
from luduan.runs.watch import Watcher
from luduan.settings import Settings
from luduan_workers.sandbox.launch import Launched


async def perform(
    job: Job,
    settings: Settings,
    watchers: Sequence[Watcher] = (),
    *,
    executor: Executor | None = None,
    launched: Launched | None = None,
    name: str | None = None,
) -> Run:
    run = Run(job.order, settings, watchers, executor=executor, launched=launched, name=name)
    try:
        async with run:
            await job.work(run)
    except BrokenPipeError:
        raise
    except (OSError, sqlite3.OperationalError) as error:
        raise LuduanError(
            f"The run could not go on: {error}. Mend that, and run the same command with "
            f"-o {run.path} to resume."
        ) from None
    return run
