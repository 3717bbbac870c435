"""The jobs that users ask for. Each is a brief and a planner over the one case machine."""

from collections.abc import Iterable
from os.path import abspath
from typing import Protocol

from luduan.inputs.files import Labelled, as_text
from luduan.runs.run import Run
from luduan.runs.summary import Order


class Job(Protocol):
    """Its constructor checks what the user gave, so a mistake leaves no run folder behind."""

    order: Order

    async def work(self, run: Run) -> None: ...


def absolute(paths: Iterable[str]) -> tuple[str, ...]:
    return tuple(p.label if isinstance(p, Labelled) else as_text(abspath(p)) for p in paths)
