"""The lines of `results.jsonl`, which the Python API also returns."""

from enum import StrEnum
from typing import Any

from pydantic import Field

from luduan.case.records import Conflict, Evidence, Gap, Lead, Record, Status, StopReason
from luduan_tools.contract.actions import MemberRecord
from luduan_tools.contract.findings import Finding, Frozen, Location

_IDENTITY = {"type": str, "size": int, "md5": str, "sha1": str, "imphash": str}


class ResultLine(Record):
    status: Status
    stop_reason: StopReason
    gap: Gap


class Indicator(Frozen):
    kind: str
    value: str
    where: Location
    boilerplate: bool = False
    exact: bool = True  # false where its end could not be told from its neighbour


class RuleMatch(Frozen):
    rule: str
    metadata: dict[str, str | int | bool]
    where: Location


class Attention(Frozen):
    """How much a file is worth a look, and why. It orders a list and is no verdict."""

    score: int = 0
    reasons: tuple[str, ...] = ()


class TriageResult(ResultLine):
    path: str
    sha256: str | None = None
    parent: str | None = None
    attention: Attention = Attention()
    facts: dict[str, Any] = Field(default_factory=dict)
    indicators: tuple[Indicator, ...] = ()
    yara: tuple[RuleMatch, ...] = ()
    members: tuple[MemberRecord, ...] = ()
    findings: tuple[Finding, ...] = ()  # the rest of what its readers located

    @property
    def identity(self) -> dict[str, Any]:
        """The facts that files are listed by, less any to which a parser gave another type."""
        return {n: v for n, kind in _IDENTITY.items() if isinstance(v := self.facts.get(n), kind)}


class HuntOutcome(StrEnum):
    FOUND = "found"
    NO_MATCH = "no_match"
    INCOMPLETE = "incomplete"


class Hit(Frozen):
    term: str | None
    rule: str | None
    member: str | None  # its path inside the input; null for the input itself
    sha256: str | None  # of that member
    offset: int | None
    encoding: str | None
    section: str | None
    symbol: str | None
    metadata: dict[str, str | int | bool]


class HuntResult(ResultLine):
    path: str
    sha256: str | None = None
    outcome: HuntOutcome
    scope: str
    hits: tuple[Hit, ...] = ()


class Excerpt(Frozen):
    sample: str
    offset: int
    content: str  # in hex


class AskResult(ResultLine):
    question: str
    understood_as: str
    case: str  # the name that its observations, evidence and claims carry
    answers: tuple[str, ...] = ()  # every established value
    answer: str | None = None  # that value, if there is just one
    evidence: tuple[str, ...] = ()  # the ids of the evidence for the answers
    leads: tuple[Lead, ...] = ()
    conflicts: tuple[Conflict, ...] = ()
    cited: tuple[Evidence, ...] = ()  # for the answers and conflicts, and the facts on the way
    ruled_out: tuple[str, ...] = ()  # observations: what a method did not find, and where
    caveats: tuple[str, ...] = ()  # what was not read, and could hold a further answer
    next_steps: tuple[str, ...] = ()
    paths: dict[str, str] = Field(default_factory=dict)  # of each sample looked at, by SHA-256
    excerpts: dict[str, Excerpt] = Field(default_factory=dict)  # by the id of their evidence


RESULT_MODELS: dict[str, type[ResultLine]] = {
    "triage": TriageResult,
    "hunt": HuntResult,
    "ask": AskResult,
    "chat": AskResult,
    "mcp": AskResult,
}
