"""Plans a question by rule: the cheapest grounded action that could close the gap comes first."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial

from luduan.case.events import Concluded, Halted, Proposed
from luduan.case.gate import strategy_of
from luduan.case.inquiry import Inquiry
from luduan.case.machine import Case
from luduan.case.queries import identity_of
from luduan.planners.rules.advice import next_steps
from luduan.questions import Understanding
from luduan.runs.run import Planner
from luduan.runs.samples import Sample
from luduan_tools.catalogue import CATALOGUE, OUTSIDE
from luduan_tools.contract.actions import Action, Coverage

SAMPLES_FOR_LEADS = 2


class RulePlanner:
    """With `follow`, another planner takes over the case once the rules have nothing left."""

    def __init__(
        self,
        understanding: Understanding,
        samples: Mapping[str, Sample],
        offers: Callable[[str], bool],
        follow: Callable[[Case], Planner] | None = None,
    ) -> None:
        self._understanding, self._samples = understanding, samples
        self._offers, self._follow = offers, follow
        self._follower: Planner | None = None

    async def propose(self, case: Case) -> Proposed | Concluded | Halted:
        (inquiry,) = case.ledger.inquiries
        if self._follower is None:
            for stage in (_reach, _look_alikes, partial(_outside, self._offers)):
                if wave := _admissible(case, stage(case, inquiry)):
                    return Proposed(actions=wave)
            if self._follow and self._samples and not inquiry.met:
                self._follower = self._follow(case)
        event = await self._follower.propose(case) if self._follower else Concluded()
        if not isinstance(event, Concluded):
            return event
        advice = () if inquiry.met else next_steps(self._understanding, case, self._samples)
        because = "; ".join(filter(None, (self._understanding.because, event.because)))
        return Concluded(because=because or None, next_steps=(*event.next_steps, *advice))


def _admissible(case: Case, actions: Iterator[Action]) -> tuple[Action, ...]:
    """The next actions of one tool, so that what a cheap one learns is known before the next."""
    switching = case.budget.must_switch
    fresh = [
        action
        for action in actions
        if identity_of(action) not in case.gate.proposals
        and not (switching and strategy_of(action) in case.gate.tried)
    ]
    return tuple(action for action in fresh if action.tool == fresh[0].tool)[: case.budget.left]


def _reach(case: Case, inquiry: Inquiry) -> Iterator[Action]:
    """Every place that could hold an answer, or a further one."""
    yield from inquiry.requirement.reach


def _look_alikes(case: Case, inquiry: Inquiry) -> Iterator[Action]:
    """With nothing established and nothing in use to point to, strings of the right look."""
    for want in inquiry.requirement.wants if not (inquiry.met or inquiry.conflicts) else ():
        if want.tools == ("indicators",):
            for sample in want.samples[:SAMPLES_FOR_LEADS]:
                yield Action(tool="indicators", sample=sample)


def _outside(offers: Callable[[str], bool], case: Case, inquiry: Inquiry) -> Iterator[Action]:
    """FLOSS and capa are slow and give only leads: they run where emulation fell short."""
    if inquiry.met or inquiry.conflicts or inquiry.depends_on_input:
        return
    short = [
        step.action.sample
        for step in case.steps
        if step.action.tool == "emulate" and step.result.coverage is Coverage.PARTIAL
    ]
    for sample in short[:SAMPLES_FOR_LEADS]:
        for tool in sorted(OUTSIDE, reverse=True):
            if case.ledger.types[sample] in CATALOGUE[tool].reads and offers(tool):
                yield Action(tool=tool, sample=sample)
