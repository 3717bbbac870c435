"""`summary.json`: what was asked, under which settings, and counts of what came of it."""

from collections import Counter
from datetime import datetime
from enum import StrEnum
from typing import Any, Literal

from pydantic import BaseModel, Field

from luduan.case.events import Step
from luduan.case.machine import Case
from luduan.case.records import Gain, Source, Status
from luduan.runs.results import HuntResult, ResultLine
from luduan.runs.watch import Watcher
from luduan_tools.contract.findings import Frozen


class State(StrEnum):
    RUNNING = "running"  # or killed
    INTERRUPTED = "interrupted"
    FINISHED = "finished"


class Order(Frozen):
    """The command that a run folder belongs to."""

    command: str
    inputs: tuple[str, ...]  # absolute
    questions: tuple[str, ...] = ()  # those typed on the command line
    asked: str = ""  # a digest of its terms, rules and listed questions

    @property
    def bulk(self) -> bool:
        return self.command in ("triage", "hunt")


class ActionCounts(BaseModel):
    planned: int = 0
    dispatched: int = 0
    index_hits: int = 0
    resumed: int = 0  # taken from an earlier attempt's journal
    shared: int = 0  # taken from another question, or from a run that had it under way
    turned_away: int = 0  # refused by the gate, or repeated
    seconds: float = 0.0
    seconds_saved: float = 0.0  # by the index


class Summary(BaseModel):
    format: Literal[1] = 1
    run: str = Field(pattern=r"^[\w-]+$")  # it names files in the folder
    order: Order
    state: State = State.RUNNING
    started: datetime
    seconds: float = 0.0
    sandbox: list[str] = Field(default_factory=list)  # empty under --no-sandbox
    settings: dict[str, Any] = Field(default_factory=dict)
    versions: dict[str, str] = Field(default_factory=dict)
    actions: ActionCounts = Field(default_factory=ActionCounts)
    gain: dict[str, int] = Field(default_factory=lambda: dict.fromkeys(map(str, Gain), 0))
    status: dict[str, int] = Field(default_factory=lambda: dict.fromkeys(map(str, Status), 0))
    execution: Counter[str] = Field(default_factory=Counter)
    stop_reason: Counter[str] = Field(default_factory=Counter)
    outcome: Counter[str] = Field(default_factory=Counter)
    events: Counter[str] = Field(default_factory=Counter)
    warnings: list[str] = Field(default_factory=list)


_COUNTED_AS = {
    Source.LIVE: "dispatched",
    Source.INDEX: "index_hits",
    Source.JOURNAL: "resumed",
    Source.SHARED: "shared",
    Source.GATE: "turned_away",
}


class Counting(Watcher):
    def __init__(self, summary: Summary) -> None:
        self._summary = summary
        self._actions = vars(summary.actions)

    def stepped(self, case: Case, step: Step) -> None:
        observation, actions = step.observation, self._actions
        actions["planned"] += 1
        actions[_COUNTED_AS[observation.source]] += 1
        actions["seconds"] += observation.seconds
        actions["seconds_saved"] += step.saved
        self._summary.gain[observation.information_gain] += 1
        self._summary.execution[observation.execution] += 1

    def published(self, line: ResultLine) -> None:
        self._summary.status[line.status] += 1
        self._summary.stop_reason[line.stop_reason] += 1
        if isinstance(line, HuntResult):
            self._summary.outcome[line.outcome] += 1

    def counted(self, name: str) -> None:
        self._summary.events[name] += 1

    def warned(self, text: str) -> None:
        if text not in self._summary.warnings:
            self._summary.warnings.append(text)
