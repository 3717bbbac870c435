"""The Python API. Further keywords are settings, such as `jobs` or `redis`."""

import asyncio
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from os import PathLike, fspath
from typing import Any, Generic, TypeVar

from luduan.inputs.files import AnyPath
from luduan.inputs.terms import read_lines
from luduan.jobs import Job
from luduan.jobs.hunt import Hunt
from luduan.jobs.perform import perform
from luduan.jobs.triage import Triage
from luduan.runs.results import AskResult, HuntResult, ResultLine, TriageResult
from luduan.runs.watch import Watcher
from luduan.settings import Settings

R = TypeVar("R", bound=ResultLine)

Paths = AnyPath | Iterable[AnyPath]
Texts = str | Sequence[str] | PathLike[str]  # a path object names a saved list


def triage(paths: Paths, *, deep: bool = False, **settings: Any) -> list[TriageResult]:
    """Examine every file under `paths`. Gives one result for each, and for each member."""
    chosen = Settings.of(**settings)
    return _collect(Triage(paths, chosen, deep=deep), chosen, TriageResult)


def hunt(
    paths: Paths,
    terms: Texts = (),
    *,
    hex: Texts = (),
    regex: Texts = (),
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
        regex=_listed(regex),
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
    work = perform(job, settings, [collector])
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:  # a notebook's own loop is running in this thread
        with ThreadPoolExecutor(1) as thread:
            thread.submit(asyncio.run, work).result()
        return collector.lines
    asyncio.run(work)
    return collector.lines


def _listed(texts: Texts) -> Sequence[str]:
    if isinstance(texts, PathLike):
        return read_lines(fspath(texts))
    return [texts] if isinstance(texts, str) else texts
