"""The Python API. Further keywords are settings, such as `jobs` or `redis`."""

import asyncio
from collections.abc import Coroutine, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from os import PathLike
from typing import Any, Generic, TypeVar

from luduan.inputs.files import AnyPath
from luduan.inputs.terms import gather
from luduan.jobs import Job
from luduan.jobs.hunt import Hunt
from luduan.jobs.perform import perform
from luduan.jobs.triage import Triage
from luduan.metrics.monitoring import monitoring
from luduan.runs.results import AskResult, HuntResult, ResultLine, TriageResult
from luduan.runs.watch import Watcher
from luduan.settings import Settings

R = TypeVar("R", bound=ResultLine)

Paths = AnyPath | Iterable[AnyPath]
Texts = AnyPath | Iterable[AnyPath]  # a path object names a saved list


def triage(paths: Paths, *, deep: bool = False, **settings: Any) -> list[TriageResult]:
    """Examine every file under `paths`. Gives one result for each, and for each member."""
    chosen = Settings.of(**settings)
    return _collect(Triage(paths, chosen, deep=deep), chosen, TriageResult)


def hunt(
    paths: Paths,
    terms: Texts = (),
    *,
    hex: Texts = (),
    regex: str | Iterable[str] = (),
    scope: str = "file",
    ignore_case: bool = False,
    **settings: Any,
) -> list[HuntResult]:
    """Search every file under `paths`, members included, for terms and for `rules`."""
    chosen = Settings.of(**settings)
    job = Hunt(
        paths,
        chosen,
        terms=_listed(terms),
        hex=_listed(hex),
        regex=[regex] if isinstance(regex, str) else regex,
        scope=scope,
        ignore_case=ignore_case,
    )
    return _collect(job, chosen, HuntResult)


def ask(
    paths: Paths, questions: Texts = (), *, find: Texts = (), **settings: Any
) -> list[AskResult]:
    """Answer questions about the exhibits under `paths`. `find` takes exact kinds."""
    from luduan.jobs.ask import Ask  # it loads the vocabulary

    chosen = Settings.of(**settings)
    return _collect(Ask(paths, chosen, _listed(questions), _listed(find)), chosen, AskResult)


class _Collector(Watcher, Generic[R]):
    def __init__(self, model: type[R]) -> None:
        self._model = model
        self.lines: list[R] = []

    def published(self, line: ResultLine) -> None:
        assert isinstance(line, self._model)
        self.lines.append(line)


def _collect(job: Job, settings: Settings, model: type[R]) -> list[R]:
    collector = _Collector(model)
    with monitoring(settings) as monitors:
        _run(perform(job, settings, [collector, *monitors]))
    return collector.lines


def _run(work: Coroutine[Any, Any, object]) -> None:
    """In a thread of its own, since a notebook's loop may be running in this one."""
    interrupted: Future[None] = Future()

    async def interruptible() -> None:
        task = asyncio.create_task(work)
        asyncio.wrap_future(interrupted).add_done_callback(lambda _: task.cancel())
        await task

    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(asyncio.run, interruptible())
        try:
            running.result()
        finally:
            if not running.done():  # Ctrl-C, as a rule
                interrupted.set_result(None)


def _listed(texts: Texts) -> list[str]:
    return list(gather([texts] if isinstance(texts, str | PathLike) else texts))
