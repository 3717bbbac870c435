"""What "go on" adds to the rules: a longer run of the code, and what decodes by itself."""

from collections.abc import Iterator

from luduan.case.events import Concluded, Halted, Proposed
from luduan.case.machine import Case
from luduan.jobs.ask import Follow
from luduan.planners.model.toolbox import schema_of
from luduan.runs.run import Planner
from luduan_tools.catalogue import CATALOGUE
from luduan_tools.contract.actions import Action, Coverage

LONGER = 8
SAMPLES = 2


class OnwardPlanner:
    """One wave, and then the model's turn if there is a model."""

    def __init__(self, then: Follow | None) -> None:
        self._then = then
        self._begun = False
        self._follower: Planner | None = None

    async def propose(self, case: Case) -> Proposed | Concluded | Halted:
        if not self._begun:
            self._begun = True
            return Proposed(actions=tuple(_further(case)))
        if self._then and case.ledger.unresolved():
            self._follower = self._follower or self._then(case)
            return await self._follower.propose(case)
        return Concluded()


def _further(case: Case) -> Iterator[Action]:
    for step in case.steps:
        action = step.action
        if CATALOGUE[action.tool].family == "run-time" and step.result.coverage is Coverage.PARTIAL:
            usual = schema_of(action.tool)["properties"]["max_steps"]["default"]
            yield action.model_copy(update={"params": {"max_steps": LONGER * usual}})
    (inquiry,) = case.ledger.inquiries
    meant = dict.fromkeys(sample for want in inquiry.requirement.wants for sample in want.samples)
    for sample in list(meant or case.ledger.types)[:SAMPLES]:
        yield Action(tool="decode" if meant else "indicators", sample=sample)
