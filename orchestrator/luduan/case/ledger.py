"""The ledger of a case, and the gain that each change to it is worth."""

from collections.abc import Iterator, Mapping
from typing import Any

from luduan.case.brief import Brief, Check, Examine, Find
from luduan.case.inquiry import Inquiry
from luduan.case.queries import method_of, queries_of
from luduan.case.records import Claim, Evidence, Gain, Gap, Outcome, Unmet, ZeroReason
from luduan.case.standing import Change, Examination
from luduan_tools.catalogue import CATALOGUE
from luduan_tools.contract.actions import Action, Coverage, Execution, Result
from luduan_tools.contract.findings import Basis, Finding


class Ledger:
    def __init__(self, case: str, brief: Brief, samples: Mapping[str, str | None]) -> None:
        """`samples` maps each SHA-256 in reach to its type, if known. `examine` is of the first."""
        self.case, self.brief = case, brief
        self.types = dict(samples)
        self.subject = next(iter(samples), "")
        self.examinations = [Examination(r) for r in brief.requirements if isinstance(r, Examine)]
        self.inquiries = [Inquiry(r) for r in brief.requirements if isinstance(r, Find)]
        self.evidence: list[Evidence] = []
        self._facts: dict[str, dict[str, Any]] = {}
        self._misses: dict[tuple[str, str], set[str]] = {}
        self._covered: set[tuple[str, str, str]] = set()
        if kind := self.types.get(self.subject):
            self._learn_type(self.subject, kind)

    def check_for(self, action: Action) -> Check | None:
        """The brief's own check that this action is, if it is one."""
        if action.sample == self.subject:
            for examination in self.examinations:
                if check := examination.check_for(action):
                    return check
        return None

    def due(self) -> list[Check]:
        return [check for examination in self.examinations for check in examination.due]

    def grounds(self) -> Iterator[str]:
        """Every text that a query can be traced to."""
        yield self.brief.words
        yield from self.brief.profile
        for evidence in self.evidence:
            yield from (evidence.supports, evidence.value, *map(str, evidence.about.values()))

    def fold(self, action_id: str, action: Action, result: Result) -> Change:
        change = Change()

        def admit(requirement: str, value: str, finding: Finding) -> Evidence:
            evidence = Evidence(
                **vars(finding),
                id=f"{self.case}.e{len(self.evidence) + 1}",
                case=self.case,
                requirement=requirement,
                supports=value,
                sample=action.sample,
                tool=action.tool,
                params=action.params,
                action=action_id,
            )
            self.evidence.append(evidence)
            change.admitted.append(evidence)
            return evidence

        disputed = self._hold_misses(action, result, change)
        change.conflict = self._hold_facts(action.sample, result) or bool(disputed)
        if action.sample == self.subject:
            for examination in self.examinations:
                examination.fold(action, result, change, admit)
        for inquiry in self.inquiries:
            inquiry.fold(action, result, change, admit, disputed)
        return change

    def unresolved(self) -> int:
        unexamined = [examination for examination in self.examinations if examination.due]
        return len(unexamined) + len([inquiry for inquiry in self.inquiries if not inquiry.met])

    def gap(self, because: str | None = None) -> Gap:
        reasons = [(e.requirement.name, e.why_open()) for e in self.examinations]
        for inquiry in self.inquiries:
            why = inquiry.why_open()
            reasons.append(
                (inquiry.requirement.name, why and "; ".join(filter(None, (because, why))))
            )
        unmet = (Unmet(requirement=name, reason=why) for name, why in reasons if why)
        return Gap.of(len(reasons), *unmet)

    def claims(self) -> tuple[Claim, ...]:
        standings: list[Examination | Inquiry] = [*self.examinations, *self.inquiries]
        return tuple(
            Claim(
                case=self.case,
                requirement=standing.requirement.name,
                value=value,
                evidence=tuple(e.id for e in evidence),
            )
            for standing in standings
            for value, evidence in standing.claims().items()
        )

    def _hold_facts(self, sample: str, result: Result) -> bool:
        """Keep the plain facts, and say whether one contradicts a fact already held."""
        if not (result.facts or result.members):
            return False
        held = self._facts.setdefault(sample, {})
        plain = ((k, v) for k, v in result.facts.items() if isinstance(v, (str, int)))
        contradicted = [name for name, value in plain if held.setdefault(name, value) != value]
        if isinstance(kind := held.get("type"), str) and kind != self.types.get(sample):
            self._learn_type(sample, kind)
        if self.inquiries:
            for member in result.members:
                if member.sha256:
                    self.types.setdefault(member.sha256, member.type)
        return bool(contradicted)

    def _learn_type(self, sample: str, kind: str) -> None:
        self.types[sample] = kind
        if sample == self.subject:
            for examination in self.examinations:
                examination.excuse(kind)

    def _hold_misses(self, action: Action, result: Result, change: Change) -> set[str]:
        """Keep what this action covered, and give its hits that the same method had missed."""
        if not (queries := set(queries_of(action))):
            place = (action.sample, action.tool, action.scope)
            change.repeated = place in self._covered
            if result.conclusive:
                self._covered.add(place)
            return set()
        misses = self._misses.setdefault((action.sample, method_of(action)), set())
        hits = {finding.value for finding in result.findings if finding.basis is Basis.MATCH}
        change.repeated = queries <= misses
        change.query_hit = bool(result.findings)
        disputed = hits & misses
        if result.conclusive and (hits or not result.findings):
            misses |= queries - hits
        return disputed


def judge(change: Change, result: Result, grounded: bool) -> tuple[Gain, ZeroReason | None]:
    """The first rule that holds wins. A guess that hits is evidence; one that misses is nothing."""
    if change.conflict:
        return Gain.CONFLICT, None
    if change.evidence:
        return Gain.NEW_EVIDENCE, None
    if change.fact:
        return Gain.NEW_FACT, None
    ruled_out = result.conclusive and not (change.relevant or change.query_hit or change.repeated)
    if change.closed or (ruled_out and change.in_place and grounded):
        return Gain.SCOPE_REDUCTION, None
    reasons = (
        (result.execution is Execution.REFUSED, ZeroReason.REFUSED),
        (result.execution is not Execution.COMPLETED, ZeroReason.FAILED),
        (change.relevant or change.repeated, ZeroReason.DUPLICATE),
        (not grounded, ZeroReason.UNGROUNDED),
        (result.coverage is Coverage.NOT_APPLICABLE, ZeroReason.UNDEFINED_SCOPE),
        (result.coverage is Coverage.PARTIAL, ZeroReason.INCOMPLETE),
    )
    return Gain.ZERO, next((reason for holds, reason in reasons if holds), ZeroReason.IRRELEVANT)


def outcome(action: Action, change: Change, result: Result) -> Outcome:
    """What the action observed of its own query or, lacking one, of what the case looks for."""
    if change.relevant:
        return Outcome.MATCH
    has_query = CATALOGUE[action.tool].search or bool(queries_of(action))
    if has_query and (result.findings or any(member.sha256 for member in result.members)):
        return Outcome.MATCH
    if result.conclusive and (has_query or change.in_place):
        return Outcome.NO_MATCH
    return Outcome.INCONCLUSIVE
