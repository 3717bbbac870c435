"""How far a `find` requirement has come: its evidence, conflicts and leads, and why it is open."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from luduan.case.brief import Find
from luduan.case.queries import identity_of
from luduan.case.records import Conflict, Evidence, Lead
from luduan.case.standing import SHOWN_CAUSES, Admit, Change, by_value, shortfall
from luduan.case.wants import Taken, Want
from luduan_tools.contract.actions import Action, Coverage, Execution, Result
from luduan_tools.contract.findings import Basis, Finding

MAX_LEADS = 40


class _Held(NamedTuple):
    evidence: Evidence
    want: Want

    @property
    def by_label(self) -> bool:
        return self.evidence.basis is Basis.USED and "label" in self.evidence.about


class Inquiry:
    def __init__(self, requirement: Find) -> None:
        self.requirement = requirement
        self.needed: dict[tuple[str, str], Evidence] = {}
        self.conflicts: list[Conflict] = []
        self.shortfalls: dict[tuple[str, str], None] = {}  # a sample, and what of it was not read
        self._held: list[_Held] = []
        self._standing: list[_Held] = []
        self._leads: dict[tuple[str, bool], Lead] = {}
        self._near: set[tuple[str, bool]] = set()  # leads that matter only while nothing is met
        # By sample, kind and slot. None stands for any use by an API.
        self._unknown: dict[tuple[str, str, str | None], Finding] = {}
        self._seen: set[tuple[object, ...]] = set()
        self._disputed: dict[str, Evidence] = {}
        self._untried = set(map(identity_of, requirement.reach))
        self._unfinished = False

    def fold(
        self, action: Action, result: Result, change: Change, admit: Admit, disputed: set[str]
    ) -> None:
        """`disputed` holds the values that this method had missed in this scope."""
        requirement = self.requirement
        self._untried.discard(identity_of(action))
        for want in requirement.needs:
            for value, finding in self._sift(want, action, result):
                if finding.basis in want.bases:
                    change.relevant = True
                    if (finding.kind, value) not in self.needed:
                        self.needed[finding.kind, value] = admit(requirement.name, value, finding)
                        change.fact = True
        for want in requirement.wants:
            for value, finding in self._sift(want, action, result):
                if finding.basis in want.bases:
                    change.relevant = True
                    self._accept(want, action, (value, finding), change, admit, disputed)
                else:
                    self._note_lead(want, action.sample, value, finding)
        self._weigh(change)
        if action.tool in requirement.places:
            change.in_place = True
            self._unfinished |= result.execution is not Execution.COMPLETED
            if not result.conclusive and result.coverage is Coverage.PARTIAL:
                self.shortfalls[action.sample, shortfall(action.tool, result)] = None

    @property
    def answers(self) -> dict[str, list[Evidence]]:
        if self.conflicts or self._withheld():
            return {}
        return by_value([held.evidence for held in self._standing])

    @property
    def met(self) -> bool:
        return bool(self._standing) and not self.conflicts and not self._withheld()

    @property
    def depends_on_input(self) -> bool:
        """Whether the program was seen to use such a value, and it is not in the exhibits."""
        return bool(self._unknown)

    @property
    def leads(self) -> list[Lead]:
        """What was held and is no answer comes first, then what is used and not known."""
        answers, standing = self.answers, {held.evidence.supports for held in self._standing}
        leads: dict[tuple[str, bool], Lead] = {}
        for held in self._held if not self.conflicts else ():
            e, why = held.evidence, "found, but not shown to be the one asked for"
            if rival := self._unknown_rival(held):
                why = (
                    f"perhaps only a default: the value depends on {rival.about.get('depends_on')}"
                )
            elif e.supports not in standing:
                why = "another value has better evidence"
            lead = Lead(value=e.supports, why=why, sample=e.sample, where=e.where)
            leads.setdefault((e.supports, False), lead)
        for key in sorted(self._leads, key=lambda key: not key[1]):
            if not (answers and key in self._near):
                leads.setdefault(key, self._leads[key])
        shown = (
            lead for (value, unknown), lead in leads.items() if unknown or value not in answers
        )
        return list(shown)[:MAX_LEADS]

    def why_open(self) -> str | None:
        if self.met:
            return None
        if self.conflicts:
            return "; ".join(conflict.description for conflict in self.conflicts)
        if self._standing:
            return self._withheld()
        unknown = dict.fromkeys(lead.why for key, lead in self._leads.items() if key[1])
        reasons = [f"a value is used that {why}" for why in unknown] or ["no evidence was found"]
        causes = dict.fromkeys((*self.requirement.unread, *(why for _, why in self.shortfalls)))
        return "; ".join([*reasons[:SHOWN_CAUSES], *list(causes)[:SHOWN_CAUSES]])

    def claims(self) -> dict[str, list[Evidence]]:
        return self.answers

    def _withheld(self) -> str | None:
        """Why the values that stand cannot be given as the answer."""
        if self.requirement.doubt:
            return self.requirement.doubt
        if self._untried:
            return "not every exhibit that could hold an answer was looked at"
        if self.requirement.whole and (self.requirement.unread or self._unfinished):
            causes = [*self.requirement.unread, *(cause for _, cause in self.shortfalls)]
            return f"the answer depends on an exhibit that was not read: {causes[0]}"
        sole = [held.evidence for held in self._standing if held.want.sole]
        unshown = any(e.basis is Basis.STATED for e in sole) and bool(self._unknown)
        if len({e.supports for e in sole}) + unshown > 1:
            return "there are several values, and nothing shows which of them was asked for"
        return None

    def _sift(self, want: Want, action: Action, result: Result) -> Iterator[Taken]:
        if not want.samples or action.sample in want.samples:
            for value, finding in want.sift(action, result):
                if want.is_tied(finding, action.sample, self.needed.values()):
                    yield value, finding

    def _accept(
        self,
        want: Want,
        action: Action,
        taken: Taken,
        change: Change,
        admit: Admit,
        disputed: set[str],
    ) -> None:
        # The same value counts again only where it is stronger, or can raise or settle a conflict.
        value, finding = taken
        in_dispute = finding.value in disputed or value in self._disputed
        slot = (action.sample, finding.slot) if finding.slot else None
        strength = (finding.basis, want.rank, "label" in finding.about)
        key = (value, finding.kind, strength, slot, action.tool if in_dispute else None)
        if key in self._seen:
            return
        change.evidence |= (value,) not in self._seen
        self._seen |= {key, (value,)}
        evidence = admit(self.requirement.name, value, finding)
        self._held.append(_Held(evidence, want))
        if finding.value in disputed:
            self._disputed[value] = evidence

    def _note_lead(self, want: Want, sample: str, value: str, finding: Finding) -> None:
        unknown = finding.basis is Basis.UNKNOWN
        if unknown and want.bases:
            for slot in (finding.slot or "", "" if "label" in finding.about else None):
                self._unknown.setdefault((sample, finding.kind, slot), finding)
        if finding.about.get("boilerplate") or (len(self._leads) >= MAX_LEADS and not unknown):
            return
        why = "seen, with no use shown"
        if unknown:
            why = f"depends on {finding.about.get('depends_on', 'something unknown')}"
        elif finding.basis in (Basis.USED, Basis.STATED):
            why = f"a {finding.kind.replace('_', ' ')}, but not shown to be the one asked for"
        lead = Lead(value=value, why=why, sample=sample, where=finding.where)
        key = (f"{value} {why}" if unknown else value, unknown)
        if key not in self._leads:
            self._leads[key] = lead
            self._near |= set() if want.bases else {key}

    def _weigh(self, change: Change) -> None:
        """Derive what stands, and the conflicts, from all the evidence held."""
        standing, conflicts = self._rivalries(self._strongest())
        answers = by_value([held.evidence for held in standing])
        premise = self.requirement.premise
        if answers and premise and premise.casefold() not in map(str.casefold, answers):
            ids = tuple(held.evidence.id for held in standing)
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
        self.conflicts, self._standing = conflicts, standing

    def _strongest(self) -> list[_Held]:
        """The best rank. In one sample, a value that reaches an API beats a labelled one."""
        best = min((held.want.rank for held in self._held), default=0)
        ranked = [held for held in self._held if held.want.rank == best]
        better = [held.evidence.supports.lower() for held in ranked]
        ranked += (
            held
            for held in self._held
            if held.want.beside
            and held.want.rank == best + 1
            and not any(_overlap(held.evidence.supports.lower(), value) for value in better)
        )
        used = [held.evidence for held in ranked if not held.by_label]
        rivalled, values = {(e.sample, e.kind) for e in used}, {e.supports for e in used}
        return [
            held
            for held in ranked
            if (
                held.evidence.supports in values
                or (held.evidence.sample, held.evidence.kind) not in rivalled
            )
            and not self._unknown_rival(held)
        ]

    def _unknown_rival(self, held: _Held) -> Finding | None:
        """An unknown value that may take its place, or is in use while this is only labelled."""
        e = held.evidence
        shares_slot = self._unknown.get((e.sample, e.kind, e.slot)) if e.slot else None
        return shares_slot or (
            self._unknown.get((e.sample, e.kind, None)) if held.by_label else None
        )

    def _rivalries(self, candidates: list[_Held]) -> tuple[list[_Held], list[Conflict]]:
        """Among values that cannot both hold, one in use beats one that is only stated."""
        groups: dict[object, list[Evidence]] = defaultdict(list)
        for e, _ in candidates:
            if e.slot:
                groups[e.sample, e.kind, e.slot].append(e)
        used = {e.supports for e, _ in candidates if e.basis is Basis.USED}
        beaten: set[str] = set()
        conflicts = []
        for rivals in groups.values():
            values = dict.fromkeys(e.supports for e in rivals)
            left = [value for value in values if value in used] or list(values)
            beaten |= values.keys() - left
            if len(left) > 1:
                text = f"{' and '.join(left)} cannot both hold"
                conflicts.append(Conflict(description=text, evidence=tuple(e.id for e in rivals)))
        return [held for held in candidates if held.evidence.supports not in beaten], conflicts


def _overlap(one: str, other: str) -> bool:
    return one in other or other in one
