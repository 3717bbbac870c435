"""An action, the request that carries it to a sandbox, and its result."""

from enum import StrEnum
from typing import Annotated, Any

from pydantic import Field

from luduan_tools.contract.findings import Finding, Frozen

Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]


class Execution(StrEnum):
    COMPLETED = "completed"
    FAILED = "failed"
    TIMEOUT = "timeout"
    CRASHED = "crashed"
    LOST = "lost"
    REFUSED = "refused"


class Coverage(StrEnum):
    FULL = "full"
    PARTIAL = "partial"
    NOT_APPLICABLE = "not_applicable"


class Part(Frozen):
    """One of the plain members that lie end to end in a bundle."""

    name: str
    size: int = Field(ge=0)


class Action(Frozen):
    """One tool on one sample. It holds no secret, so it may be journalled."""

    tool: str
    sample: Digest
    params: dict[str, Any] = Field(default_factory=dict)
    asset: Digest | None = None  # a rule set or term list, which the zygote prepares once
    parts: tuple[Part, ...] = ()  # the sample is a bundle: run the tool on each part

    @property
    def scope(self) -> str:
        return str(self.params.get("scope", "file"))


class Request(Frozen):
    """An action with what running it needs."""

    action: Action
    timeout: float = Field(gt=0)
    passwords: tuple[str, ...] = Field(default=(), repr=False)


class MemberRecord(Frozen):
    """A member as the supervisor measured it, or why it is unread."""

    name: str
    sha256: Digest | None = None
    size: int | None = None
    type: str | None = None
    unread: str | None = None
    bundle: Digest | None = None  # the bundle of plain members that also holds it


class Result(Frozen):
    """Execution and coverage, never merged, and what was found."""

    execution: Execution
    coverage: Coverage
    causes: tuple[str, ...] = ()  # why it did not complete, or what it did not cover
    facts: dict[str, Any] = Field(default_factory=dict)
    findings: tuple[Finding, ...] = ()
    members: tuple[MemberRecord, ...] = ()
    seconds: float = Field(default=0.0, ge=0)

    @classmethod
    def unfinished(cls, execution: Execution, cause: str, seconds: float = 0.0) -> "Result":
        return cls(execution=execution, coverage=Coverage.PARTIAL, causes=(cause,), seconds=seconds)

    @property
    def conclusive(self) -> bool:
        """Whether the absence of a finding means that the tool looked and saw none."""
        return self.execution is Execution.COMPLETED and self.coverage is Coverage.FULL
