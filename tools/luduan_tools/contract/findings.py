"""What a tool yields: facts, located findings, members, and what it could not cover."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict, Field


class Frozen(BaseModel):
    """Base of every model that crosses a boundary."""

    model_config = ConfigDict(frozen=True, strict=True, extra="forbid")


class Basis(StrEnum):
    """Why a finding has its kind. Only STATED and USED can answer a question about a value."""

    SEEN = "seen"  # it looks like one
    MATCH = "match"  # a term or rule that was searched for is here
    STATED = "stated"  # a structure says so: a manifest, a header, a field of a request
    USED = "used"  # it reaches an API, or the running program gives it a label
    UNKNOWN = "unknown"  # one is used here, but it depends on `about["depends_on"]`


class Location(Frozen):
    """Where a finding is in its sample. A tool fills what it knows."""

    offset: int | None = None
    length: int | None = None
    encoding: str | None = None
    address: int | None = None
    section: str | None = None
    member: str | None = None
    packet: int | None = None
    symbol: str | None = None  # a function, or `com.example.Class.method`


class Finding(Frozen):
    """A value at a place. `meaning/kinds.py` lists the kinds."""

    kind: str
    value: str
    basis: Basis
    where: Location
    about: dict[str, str | int | bool] = Field(default_factory=dict)
    chain: tuple[str, ...] = ()  # how the value came to be, a step a line
    slot: str | None = None  # two values in one slot of one sample cannot both hold


class Fact(NamedTuple):
    """A property of the whole sample. The value is plain JSON data."""

    name: str
    value: Any


@dataclass(frozen=True, slots=True)
class Member:
    """A file inside the sample."""

    name: str
    content: bytes


@dataclass(frozen=True, slots=True)
class Unread:
    """A file inside the sample that could not be read. Coverage becomes partial."""

    name: str
    cause: str


@dataclass(frozen=True, slots=True)
class Skipped:
    """Something that the tool should have looked at and did not. Coverage becomes partial."""

    cause: str


@dataclass(frozen=True, slots=True)
class NotApplicable:
    """The sample has nothing that the tool reads, or the scope names nothing in it."""

    cause: str


Item = Finding | Fact | Member | Unread | Skipped | NotApplicable


@dataclass(frozen=True, slots=True)
class Region:
    """A piece of a scope. `where` is the place of its first byte."""

    content: bytes
    where: Location
