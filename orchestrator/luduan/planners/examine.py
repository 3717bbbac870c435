"""Plans the checks of a brief that examines one sample."""

from luduan.case.events import Concluded, Proposed
from luduan.case.machine import Case
from luduan_tools.catalogue import CATALOGUE
from luduan_tools.contract.actions import Action, Part
from luduan_tools.formats import USUAL_STARTS


class ExaminePlanner:
    def __init__(self, parts: tuple[Part, ...], head: bytes) -> None:
        self._parts, self._likely = parts, USUAL_STARTS.get(head, "")

    async def propose(self, case: Case) -> Proposed | Concluded:
        sample = case.ledger.subject
        tried = {step.action.tool for step in case.steps}
        due = [check for check in case.ledger.due() if check.tool not in tried]
        # Readers wait for the type, but for the likely one's.
        # A brief that does not ask for the type runs them blind.
        asks_type = "identify" in tried or any(check.tool == "identify" for check in due)
        if asks_type and case.ledger.types[sample] is None:
            due = [check for check in due if CATALOGUE[check.tool].can_read(self._likely)]
        actions = tuple(
            Action(tool=c.tool, sample=sample, params=c.params, asset=c.asset, parts=self._parts)
            for c in due
        )
        return Proposed(actions=actions) if actions else Concluded()
