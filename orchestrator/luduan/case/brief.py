"""A brief: the requirements of a case, fixed before its first action."""

from typing import Any, Literal

from pydantic import Field

from luduan.case.wants import Want
from luduan_tools.contract.actions import Action
from luduan_tools.contract.findings import Frozen


class Check(Frozen):
    """An action that an `examine` requirement calls for, on the case's sample."""

    tool: str
    params: dict[str, Any] = Field(default_factory=dict)
    asset: str | None = None
    query: str | None = None  # what the asset holds, in words

    def is_done_by(self, action: Action) -> bool:
        return (self.tool, self.asset, self.params) == (action.tool, action.asset, action.params)


class Examine(Frozen):
    """Met by full coverage of each check whose tool reads the sample."""

    mode: Literal["examine"] = "examine"
    name: str
    checks: tuple[Check, ...]


class Find(Frozen):
    """Met by evidence."""

    mode: Literal["find"] = "find"
    name: str
    wants: tuple[Want, ...]
    needs: tuple[Want, ...] = ()  # facts on the way to it
    places: tuple[str, ...] = ()  # the tools whose reach is a place where it could be met
    premise: str | None = None  # the value that the user says it has
    reach: tuple[Action, ...] = ()  # cheapest first. Each could give a further answer, so all run
    unread: tuple[str, ...] = ()  # exhibits that could hold a further answer, and why each is shut
    whole: bool = False  # the answer depends on every exhibit, as a count or "the program" does
    affirm: str | None = None  # the answer to a yes-or-no question, once there is evidence
    doubt: str | None = None  # why it may not be what the user asked. Its values stay leads


Requirement = Examine | Find


class Brief(Frozen):
    requirements: tuple[Requirement, ...]
    words: str = ""  # the user's own, which ground a query
    profile: tuple[str, ...] = ()  # queries that a rule or profile grounds
    max_actions: int | None = None
    timeout: float = 60.0
    self_steering: bool = False  # its planner is advised, and never refused or stopped
