"""What goes into a case, and what comes out."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from luduan.case.records import Claim, Evidence, Facts, Observation, Source, StopReason, StopReport
from luduan_tools.contract.actions import Action, Result
from luduan_tools.contract.findings import Frozen


class Proposed(Frozen):
    """One round of a planner: a wave of independent actions, or none."""

    event: Literal["proposed"] = "proposed"
    actions: tuple[Action, ...]
    seconds: float = 0.0  # the planner's own time, which is charged to the case


class Finished(Frozen):
    """The result of the earliest dispatched action that has none yet."""

    event: Literal["finished"] = "finished"
    result: Result
    source: Source = Source.LIVE
    remembered_from: str | None = None
    saved: float = 0.0  # the seconds that the remembered search took


class Concluded(Frozen):
    """The planner has nothing more to try."""

    event: Literal["concluded"] = "concluded"
    because: str | None = None  # why a `find` requirement is still open
    next_steps: tuple[str, ...] = ()


class Halted(Frozen):
    """Stopped from outside."""

    event: Literal["halted"] = "halted"
    reason: StopReason
    because: str | None = None


Event = Annotated[Proposed | Finished | Concluded | Halted, Field(discriminator="event")]


@dataclass(frozen=True, slots=True)
class Dispatch:
    action: Action
    timeout: float


@dataclass(frozen=True, slots=True)
class Step:
    """One action, folded into the ledger."""

    action: Action
    result: Result
    observation: Observation
    evidence: tuple[Evidence, ...] = ()
    facts: Facts | None = None
    saved: float = 0.0


@dataclass(frozen=True, slots=True)
class Stop:
    report: StopReport
    claims: tuple[Claim, ...]


Instruction = Dispatch | Step | Stop
