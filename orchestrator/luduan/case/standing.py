"""How far one requirement has come: its evidence, its conflicts, and why it is still open."""

from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from luduan.case.brief import Check, Examine, Find
from luduan.case.records import Conflict, Evidence, Lead
from luduan_tools.catalogue import CATALOGUE
from luduan_tools.contract.actions import Action, Coverage, Execution, Result
from luduan_tools.contract.findings import Basis, Finding

MAX_LEADS = 40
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
        return _by_value([e for e in self.evidence if e.basis is Basis.MATCH])


class Inquiry:
    def __init__(self, requirement: Find) -> None:
        self.requirement = requirement
        self.evidence: list[Evidence] = []
        self.needed: dict[tuple[str, str], Evidence] = {}
        self.leads: dict[str, Lead] = {}
        self.conflicts: list[Conflict] = []
        self.answers: dict[str, list[Evidence]] = {}
        self._seen: set[tuple[object, ...]] = set()
        self._disputed: dict[str, Evidence] = {}
        self._shortfalls: dict[str, None] = {}

    def fold(
        self, action: Action, result: Result, change: Change, admit: Admit, disputed: set[str]
    ) -> None:
        """`disputed` holds the values that this method had missed in this scope."""
        requirement = self.requirement
        was_open = not (requirement.single and self.met)
        for want in requirement.needs:
            for value, finding in want.sift(action.sample, result):
                if finding.basis in want.bases:
                    change.relevant = True
                    if (finding.kind, value) not in self.needed:
                        self.needed[finding.kind, value] = admit(requirement.name, value, finding)
                        change.fact |= was_open
        for want in requirement.wants:
            for value, finding in want.sift(action.sample, result):
                if finding.basis in want.bases:
                    change.relevant = True
                    self._accept(action, value, finding, change, admit, disputed)
                else:
                    self._note_lead(action.sample, value, finding)
        self._weigh(change)
        if was_open and action.tool in requirement.places:
            change.in_place = True
            if not result.conclusive and result.coverage is Coverage.PARTIAL:
                self._shortfalls[shortfall(action.tool, result)] = None

    @property
    def met(self) -> bool:
        return bool(self.answers)

    def why_open(self) -> str | None:
        if self.met:
            return None
        if self.conflicts:
            return "; ".join(conflict.description for conflict in self.conflicts)
        unknown = dict.fromkeys(v.why for v in self.leads.values() if v.why.startswith("depends"))
        reasons = [f"a value is used that {why}" for why in unknown] + list(self._shortfalls)
        return "; ".join(reasons[:SHOWN_CAUSES]) or "no evidence was found"

    def claims(self) -> dict[str, list[Evidence]]:
        return self.answers

    def _accept(
        self,
        action: Action,
        value: str,
        finding: Finding,
        change: Change,
        admit: Admit,
        disputed: set[str],
    ) -> None:
        # The same value counts again only where it can raise or settle a conflict.
        in_dispute = finding.value in disputed or value in self._disputed
        slot = (action.sample, finding.slot) if finding.slot else None
        key = (value, finding.basis, slot, action.tool if in_dispute else None)
        if key in self._seen:
            return
        change.evidence |= (value,) not in self._seen
        self._seen |= {key, (value,)}
        self.evidence.append(evidence := admit(self.requirement.name, value, finding))
        if finding.value in disputed:
            self._disputed[value] = evidence

    def _note_lead(self, sample: str, value: str, finding: Finding) -> None:
        unknown = finding.basis is Basis.UNKNOWN
        if finding.about.get("boilerplate") or (len(self.leads) >= MAX_LEADS and not unknown):
            return
        why = "seen, with no use shown"
        if unknown:
            why = f"depends on {finding.about.get('depends_on', 'something unknown')}"
        lead = Lead(value=value, why=why, sample=sample, where=finding.where)
        self.leads.setdefault(f"{value} {why}", lead)

    def _weigh(self, change: Change) -> None:
        """Derive answers and conflicts from all the evidence held."""
        standing, conflicts = self._rivalries()
        answers = _by_value(standing)
        if answers and (premise := self.requirement.premise) and premise not in answers:
            ids = tuple(e.id for e in standing)
            conflicts.append(
                Conflict(description=f"the evidence contradicts {premise}", evidence=ids)
            )
        for value, hit in self._disputed.items():
            if all(e.tool == hit.tool for e in answers.get(value, ())):
                text = f"{hit.tool} both missed and found {value} in one scope"
                conflicts.append(Conflict(description=text, evidence=(hit.id,)))
        before, after = ({c.description for c in cs} for cs in (self.conflicts, conflicts))
        change.conflict |= bool(after - before)
        change.evidence |= bool(before - after)
        self.conflicts = conflicts
        self.answers = {} if conflicts else answers

    def _rivalries(self) -> tuple[list[Evidence], list[Conflict]]:
        """Among values that cannot both hold, one in use beats one that is only stated."""
        groups: dict[object, list[Evidence]] = defaultdict(list)
        for e in self.evidence:
            if self.requirement.single or e.slot:
                groups[self.requirement.single or (e.sample, e.slot)].append(e)
        used = {e.supports for e in self.evidence if e.basis is Basis.USED}
        beaten: set[str] = set()
        conflicts = []
        for rivals in groups.values():
            values = dict.fromkeys(e.supports for e in rivals)
            left = [value for value in values if value in used] or list(values)
            beaten |= values.keys() - left
            if len(left) > 1:
                text = f"{' and '.join(left)} cannot both hold"
                conflicts.append(Conflict(description=text, evidence=tuple(e.id for e in rivals)))
        return [e for e in self.evidence if e.supports not in beaten], conflicts


def _by_value(evidence: list[Evidence]) -> dict[str, list[Evidence]]:
    grouped: dict[str, list[Evidence]] = {}
    for item in evidence:
        grouped.setdefault(item.supports, []).append(item)
    return grouped
