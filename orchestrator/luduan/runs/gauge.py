"""The evidence gap of a whole run, as it stands."""

from collections import deque

from luduan.case.events import Step, Stop
from luduan.case.machine import Case
from luduan.case.records import Gain
from luduan.runs.results import ResultLine
from luduan.runs.watch import Watcher

RECENT = 3


class GapGauge(Watcher):
    def __init__(self) -> None:
        self.required = self.unresolved = self.results = 0
        self.recent: deque[Gain] = deque(maxlen=RECENT)
        self._open: dict[str, int] = {}
        self._asking = False

    @property
    def confirmed(self) -> int:
        return self.required - self.unresolved

    def opened(self, case: Case) -> None:
        if case.ledger.inquiries and not self._asking:
            # The gap of a question is its own. Opening the exhibits only led up to it.
            self._asking, self.required, self.unresolved = True, 0, 0
        if case.ledger.inquiries or not self._asking:
            self.required += len(case.brief.requirements)
            self._open[case.name] = 0
            self._set(case, case.ledger.unresolved())

    def stepped(self, case: Case, step: Step) -> None:
        self.recent.append(step.observation.information_gain)
        self._set(case, step.observation.unresolved)

    def stopped(self, case: Case, stop: Stop) -> None:
        self._open.pop(case.name, None)

    def published(self, line: ResultLine) -> None:
        self.results += 1

    def lines(self) -> list[str]:
        lines = [
            f"Required evidence: {self.required:,}",
            f"Confirmed: {self.confirmed:,}",
            f"Unresolved: {self.unresolved:,}",
        ]
        if self.recent:
            idle = all(gain is Gain.ZERO for gain in self.recent)
            gains = "zero gain" if idle else ", ".join(self.recent)
            count = f"{len(self.recent)} actions" if len(self.recent) > 1 else "action"
            lines.append(f"Last {count}: {gains}")
        return lines

    def _set(self, case: Case, unresolved: int) -> None:
        if case.name in self._open:
            self.unresolved += unresolved - self._open[case.name]
            self._open[case.name] = unresolved
