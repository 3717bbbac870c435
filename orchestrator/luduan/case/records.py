"""What a case records: gains, evidence, claims, observations, the gap and the stop report."""

from enum import StrEnum
from typing import Any, Literal

from luduan_tools.contract.actions import Coverage, Execution
from luduan_tools.contract.findings import Finding, Frozen, Location


class Gain(StrEnum):
    CONFLICT = "CONFLICT"
    NEW_EVIDENCE = "NEW_EVIDENCE"
    NEW_FACT = "NEW_FACT"
    SCOPE_REDUCTION = "SCOPE_REDUCTION"
    ZERO = "ZERO"


class ZeroReason(StrEnum):
    IRRELEVANT = "irrelevant"
    DUPLICATE = "duplicate"
    UNGROUNDED = "ungrounded"
    UNDEFINED_SCOPE = "undefined scope"
    INCOMPLETE = "incomplete"
    FAILED = "failed"
    REFUSED = "refused"


class Status(StrEnum):
    COMPLETE = "COMPLETE"
    PARTIAL = "PARTIAL"
    FAILED = "FAILED"


class StopReason(StrEnum):
    MET = "met"
    EXHAUSTED = "exhausted"
    BUDGET = "budget"
    HARD = "hard"
    STALLED = "stalled"
    TIMEOUT = "timeout"
    CANCELLED = "cancelled"


class Source(StrEnum):
    """Where an action's result came from."""

    LIVE = "live"
    INDEX = "index"
    JOURNAL = "journal"  # an earlier attempt at this run
    SHARED = "shared"  # another question of this run, or another run that had it under way
    GATE = "gate"  # the gate refused it, or handed back the case's own earlier result


class Outcome(StrEnum):
    MATCH = "match"
    NO_MATCH = "no_match"
    INCONCLUSIVE = "inconclusive"


class Record(Frozen):
    """A line of a run folder's file."""

    format: Literal[1] = 1


class Evidence(Record, Finding):
    """A finding that a requirement accepted, with the action that derives it."""

    id: str
    case: str
    requirement: str
    supports: str  # the value that the requirement takes from it
    sample: str
    tool: str
    params: dict[str, Any]
    action: str  # the id of its observation


class Claim(Record):
    case: str
    requirement: str
    value: str
    evidence: tuple[str, ...]


class Facts(Record):
    """The facts that one action established about a sample."""

    case: str
    sample: str
    tool: str
    action: str
    facts: dict[str, Any]


class Observation(Record):
    """What one method saw in one scope. A `no_match` never says that the file lacks a thing."""

    id: str
    case: str
    sample: str
    operation: str
    scope: str
    query: str | None
    result: Outcome
    execution: Execution
    coverage: Coverage
    causes: tuple[str, ...]
    information_gain: Gain
    zero_reason: ZeroReason | None
    source: Source
    remembered_from: str | None  # the run whose miss the index held
    seconds: float
    unresolved: int  # the gap after this action


class Lead(Frozen):
    """A value that was seen and is not established."""

    value: str
    why: str
    sample: str
    where: Location


class Conflict(Frozen):
    description: str
    evidence: tuple[str, ...]


class Unmet(Frozen):
    requirement: str
    reason: str


class Gap(Frozen):
    required: int
    confirmed: int
    unresolved: int
    reasons: tuple[Unmet, ...] = ()

    @classmethod
    def of(cls, required: int, *reasons: Unmet) -> "Gap":
        unresolved = len(reasons)
        confirmed = required - unresolved
        return cls(required=required, confirmed=confirmed, unresolved=unresolved, reasons=reasons)

    def __add__(self, other: "Gap") -> "Gap":
        return Gap.of(self.required + other.required, *self.reasons, *other.reasons)


class StopReport(Frozen):
    status: Status
    reason: StopReason
    gap: Gap
    ran: tuple[str, ...]  # the tools that completed, in order
    next_steps: tuple[str, ...]
