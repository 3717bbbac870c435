"""What a client submits, what the server keeps of it, and what it tells of a run."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from luduan.case.records import Gain, Record, Status
from luduan_tools.contract.findings import Frozen

Binary = Annotated[bytes, Field(json_schema_extra={"contentMediaType": "application/octet-stream"})]


class Options(BaseModel):
    """Each has the meaning of the command line's option."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    command: Literal["triage", "hunt", "ask"] = "triage"
    deep: bool = Field(default=False, description="triage: also emulate programs")
    term: list[str] = Field(default=[], description="hunt: text to find")
    hex: list[str] = Field(default=[], description="hunt: bytes, such as `4d 5a ?? 00`")
    regex: list[str] = Field(default=[], description="hunt: a regular expression")
    scope: str = Field(default="file", description="hunt: where to look")
    ignore_case: bool = Field(default=False, description="hunt: match terms in any case")
    question: list[str] = Field(default=[], description="ask: a question")
    find: list[str] = Field(default=[], description="ask: a kind of value")
    fresh: bool = Field(default=False, description="Ignore the no-match index")
    max_actions: int | None = Field(default=None, gt=0, description="A hard cap for one case")


class Submission(Options):
    """The form of `POST /api/runs`. A list is a field that repeats."""

    files: list[Binary] = Field(min_length=1, description="The samples")
    rules: list[Binary] = Field(default=[], description="YARA files, without includes")
    terms: list[Binary] = Field(default=[], description="hunt: lists of terms, one a line")
    password: list[str] = Field(default=[], description="For archives. It is never stored")


class Upload(Frozen):
    """A file of a submission. Its place in the list, never its name, says where it is kept."""

    field: str
    name: str
    sha256: str
    sha1: str
    md5: str


class Ticket(Record):
    """All that a restart needs in order to carry a run on, but for its passwords."""

    options: Options
    uploads: tuple[Upload, ...]
    had_passwords: bool


class Phase(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    FINISHED = "finished"
    CANCELLED = "cancelled"
    FAILED = "failed"


class LiveGap(BaseModel):
    required: int = 0
    confirmed: int = 0
    unresolved: int = 0
    recent: list[Gain] = Field(default=[], description="The gains of the last actions")


class RunState(BaseModel):
    format: Literal[1] = 1
    id: str
    command: str
    submitted: datetime
    files: int
    names: list[str] = Field(description="Of the first few files")
    state: Phase = Phase.QUEUED
    gap: LiveGap = Field(default_factory=LiveGap)
    status: dict[Status, int] = Field(default={}, description="Results so far, by status")
    flagged: int = Field(default=0, description="Results with a rule match, a hit or an answer")
    has_report: bool = Field(default=False, description="It is over, and has results to give")
    error: str | None = Field(default=None, description="Why it failed, or why it waits")
    passwords_lost: bool = Field(default=False, description="It was resumed without its passwords")

    @property
    def over(self) -> bool:
        return self.state not in (Phase.QUEUED, Phase.RUNNING)


class Sighting(BaseModel):
    run: str
    path: str
    sha256: str


class Problem(BaseModel):
    detail: str
