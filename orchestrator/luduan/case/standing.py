"""What a result does to a requirement, and how far an `examine` requirement has come."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from luduan.case.brief import Check, Examine
from luduan.case.records import Evidence
from luduan_tools.catalogue import CATALOGUE
from luduan_tools.contract.actions import Action, Coverage, Execution, Result
from luduan_tools.contract.findings import Basis, Finding

SHOWN_CAUSES = 3

Admit = Callable[[str, str, Finding], Evidence]  # requirement, value, finding


@dataclass(slots=True)
class Change:
    """What one result did to the ledger."""

    conflict: bool = False
    evidence: bool = False
    fact: bool = False
    closed: bool = False  # it covered a check that the brief calls for
    relevant: bool = False  # it held something that a requirement accepts, new or not
    in_place: bool = False  # it looked where a requirement could be met
    query_hit: bool = False  # its own query was found, so it rules nothing out
    repeated: bool = False  # the case had already covered all that it covered
    admitted: list[Evidence] = field(default_factory=list)


def shortfall(tool: str, result: Result) -> str:
    causes = "; ".join(result.causes[:SHOWN_CAUSES])
    if (more := len(result.causes) - SHOWN_CAUSES) > 0:
        causes += f"; and {more} more"
    if result.execution is Execution.COMPLETED:
        return causes
    return f"{tool} did not complete ({result.execution}): {causes}"


class Examination:
    def __init__(self, requirement: Examine) -> None:
        self.requirement = requirement
        self.evidence: list[Evidence] = []
        self._values: set[tuple[str, str]] = set()
        self._checks = {check.tool: check for check in requirement.checks}
        self._owed = dict(self._checks)
        self._shortfalls: dict[str, str] = {}

    def check_for(self, action: Action) -> Check | None:
        check = self._checks.get(action.tool)
        return check if check and check.is_done_by(action) else None

    def fold(self, action: Action, result: Result, change: Change, admit: Admit) -> None:
        if self.check_for(action) is None:
            return
        change.in_place = True
        change.fact |= bool(result.facts or any(member.sha256 for member in result.members))
        change.relevant |= bool(result.findings) or change.fact
        for finding in result.findings:
            if (finding.kind, finding.value) not in self._values:
                self._values.add((finding.kind, finding.value))
                self.evidence.append(admit(self.requirement.name, finding.value, finding))
                change.evidence = True
        if change.conflict:
            self._shortfalls[action.tool] = f"{action.tool} contradicts an earlier result"
        elif result.execution is Execution.COMPLETED and result.coverage is not Coverage.PARTIAL:
            self._owed.pop(action.tool, None)
            change.closed = True
        else:
            self._shortfalls[action.tool] = shortfall(action.tool, result)

    def excuse(self, kind: str) -> None:
        """Drop the checks that do not read this type. An unknown type excuses none."""
        self._owed = {name: c for name, c in self._owed.items() if CATALOGUE[name].can_read(kind)}

    @property
    def due(self) -> Collection[Check]:
        return self._owed.values()

    def why_open(self) -> str | None:
        if not self._owed:
            return None
        known = [self._shortfalls[tool] for tool in self._owed if tool in self._shortfalls]
        return "; ".join(known) or "not examined"

    def claims(self) -> dict[str, list[Evidence]]:
        return by_value([e for e in self.evidence if e.basis is Basis.MATCH])


def by_value(evidence: list[Evidence]) -> dict[str, list[Evidence]]:
    grouped: dict[str, list[Evidence]] = {}
    for item in evidence:
        grouped.setdefault(item.supports, []).append(item)
    return grouped
