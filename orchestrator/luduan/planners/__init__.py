"""Planners propose actions. The case machine decides which run, and what each was worth."""

from typing import Protocol

from luduan.case.events import Concluded, Halted, Proposed
from luduan.case.machine import Case


class Planner(Protocol):
    async def propose(self, case: Case) -> Proposed | Concluded | Halted:
        """The next round. A planner reads the case and never changes it."""
