"""A run's structured log. It names samples by hash, and holds none of their text."""

import logging

from luduan.case.events import Step
from luduan.case.machine import Case
from luduan.runs.run import Run
from luduan.runs.watch import Watcher
from luduan_tools.contract.actions import Execution
from luduan_workers.fleet.logs import log
from luduan_workers.fleet.metrics import tool_label


class Logbook(Watcher):
    _run: Run

    def began(self, run: Run) -> None:
        self._run = run
        log(logging.INFO, "run began", run=run.id, command=run.summary.order.command)

    def stepped(self, case: Case, step: Step) -> None:
        seen = step.observation
        level = logging.DEBUG if seen.execution is Execution.COMPLETED else logging.INFO
        if logging.getLogger("luduan").isEnabledFor(level):
            known = tool_label(step.action.tool) == step.action.tool
            log(
                level,
                "action",
                run=self._run.id,
                action=self._run.keys.action(step.action) if known else None,
                observation=seen.id,
                sample=seen.sample,
                tool=tool_label(step.action.tool),
                execution=seen.execution,
                gain=seen.information_gain,
                source=seen.source,
                seconds=seen.seconds,
            )

    def warned(self, text: str) -> None:
        log(logging.WARNING, "warning", run=self._run.id, text=text)

    def ended(self, run: Run) -> None:
        summary = run.summary
        log(logging.INFO, "run ended", run=run.id, state=summary.state, status=summary.status)
