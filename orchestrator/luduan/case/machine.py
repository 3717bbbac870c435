"""Every transition of a case."""

from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from luduan.case.brief import Brief, Check
from luduan.case.budget import ZEROS_BEFORE_SWITCH, Budget
from luduan.case.events import (
    Concluded,
    Dispatch,
    Event,
    Finished,
    Halted,
    Instruction,
    Proposed,
    Step,
    Stop,
)
from luduan.case.gate import Gate, strategy_of
from luduan.case.ledger import Ledger, judge, outcome
from luduan.case.queries import identity_of, is_grounded, queries_of
from luduan.case.records import (
    Facts,
    Gain,
    Observation,
    Outcome,
    Source,
    Status,
    StopReason,
    StopReport,
    ZeroReason,
)
from luduan.case.standing import Change
from luduan_tools.contract.actions import Action, Execution, Result

PROPOSALS_BEFORE_STALL = 3
IDLE_ROUNDS_BEFORE_STALL = 4
WRAP_UP_WITH = 2

_ADVICE = {
    StopReason.BUDGET: "Ask a narrower question, or set --max-actions.",
    StopReason.HARD: "Raise --max-actions.",
    StopReason.TIMEOUT: "Raise --timeout.",
    StopReason.STALLED: "Ask again in other words, or name the kind of value with --find.",
    StopReason.CANCELLED: "Run the same command with the same -o to resume.",
}


@dataclass(frozen=True, slots=True)
class _Planned:
    action: Action
    identity: str
    check: Check | None  # set for one of the brief's own, mandatory checks
    grounded: bool


class Case:
    """Takes one event at a time. It wants a planner's event whenever no action is running."""

    def __init__(self, name: str, brief: Brief, samples: Mapping[str, str | None]) -> None:
        self.name, self.brief = name, brief
        self.ledger = Ledger(name, brief, samples)
        self.budget = Budget(brief)
        self.gate = Gate(self.ledger)
        self.steps: list[Step] = []
        self.notices: list[str] = []  # advice for the planner
        self.report: StopReport | None = None
        self._waiting: deque[_Planned] = deque()
        self._running: deque[_Planned] = deque()
        self._idle_rounds = 0

    def handle(self, event: Event) -> list[Instruction]:
        assert self.report is None, "the case has stopped"
        match event:
            case Halted():
                return [self._stop(event.reason, event.because)]
            case Concluded():
                return [self._stop(StopReason.EXHAUSTED, event.because, event.next_steps)]
            case Proposed():
                assert not self._running, "a wave is still running"
                self.budget.seconds += event.seconds
                self._idle_rounds += 1
                self._waiting.extend(map(self._plan, event.actions))
                return list(self._advance())
            case Finished():
                return [self._fold(self._running.popleft(), event), *self._advance()]

    def _plan(self, action: Action) -> _Planned:
        check = self.ledger.check_for(action)
        grounded = check is not None or is_grounded(action, self.ledger.grounds())
        return _Planned(action, identity_of(action), check, grounded)

    def _advance(self) -> Iterator[Instruction]:
        """Once nothing runs: refuse, dispatch or stop, until the case needs another event."""
        while not self._running and not self.report:
            if self.budget.renew():
                self.notices.append(f"Recent gain renewed the budget to {self.budget.allowed}.")
            if reason := self._reason_to_stop():
                yield self._stop(reason)
            elif not self._waiting:
                return
            elif verdict := self._verdict(self._waiting[0]):
                yield from self._turn_away(self._waiting.popleft(), verdict)
            else:
                yield from self._dispatch()

    def _reason_to_stop(self) -> StopReason | None:
        if self.brief.self_steering:
            return None
        if self.budget.time_left <= 0:
            mandatory = self._waiting[0].check if self._waiting else self.ledger.due()
            if not mandatory:
                return StopReason.TIMEOUT
        if not self._waiting and self._idle_rounds >= IDLE_ROUNDS_BEFORE_STALL:
            return StopReason.STALLED
        return self.budget.spent()

    def _verdict(self, planned: _Planned) -> Result | None:
        """The result that the gate gives in place of running the action, if it does."""
        if earlier := self.gate.results.get(planned.identity):
            return earlier
        switching = self.budget.must_switch and not (planned.check or self.brief.self_steering)
        objection = self.gate.objection(planned.action, switching)
        return Result.unfinished(Execution.REFUSED, objection) if objection else None

    def _dispatch(self) -> Iterator[Dispatch]:
        """Start as much of the wave as could pass the gate whatever its results turn out to be."""
        steering = self.brief.self_steering
        room = len(self._waiting) if steering else self.budget.left
        before_switch = max(ZEROS_BEFORE_SWITCH - self.budget.zeros, 1)
        while self._waiting and len(self._running) < room:
            planned = self._waiting[0]
            exempt = steering or planned.check
            if self._running and (
                (not exempt and (len(self._running) >= before_switch or self.budget.time_left <= 0))
                or any(planned.identity == other.identity for other in self._running)
                or self._verdict(planned)
            ):
                return
            self._running.append(self._waiting.popleft())
            self.gate.proposals[planned.identity] += 1
            self.gate.tried.add(strategy_of(planned.action))
            yield Dispatch(planned.action, self.budget.timeout if exempt else self.budget.time_left)

    def _turn_away(self, planned: _Planned, result: Result) -> Iterator[Instruction]:
        repeated = planned.identity in self.gate.results
        switching = self.budget.must_switch
        self.gate.proposals[planned.identity] += 1
        reason = ZeroReason.DUPLICATE if repeated else ZeroReason.REFUSED
        earlier = (s.observation.result for s in self.steps if s.result is result)
        seen = next(earlier, Outcome.INCONCLUSIVE)
        finished = Finished(result=result, source=Source.GATE)
        yield self._record(planned, finished, Change(), Gain.ZERO, reason, seen)
        if self.brief.self_steering:
            return
        if self.gate.proposals[planned.identity] >= PROPOSALS_BEFORE_STALL:
            yield self._stop(StopReason.STALLED, "the same action was proposed three times")
        elif switching and not self._waiting and not any(self.gate.untried()):
            yield self._stop(StopReason.EXHAUSTED, "no untried strategy is left")

    def _fold(self, planned: _Planned, event: Finished) -> Step:
        action, result = planned.action, event.result
        self.gate.results[planned.identity] = result
        if result.execution is Execution.COMPLETED:
            self._idle_rounds = 0
        change = self.ledger.fold(self._next_id(), action, result)
        gain, reason = judge(change, result, planned.grounded)
        return self._record(planned, event, change, gain, reason, outcome(action, change, result))

    def _record(
        self,
        planned: _Planned,
        event: Finished,
        change: Change,
        gain: Gain,
        reason: ZeroReason | None,
        seen: Outcome,
    ) -> Step:
        action, result = planned.action, event.result
        seconds = result.seconds if event.source is Source.LIVE else 0.0
        self.budget.charge(gain, seconds)
        observation = Observation(
            id=self._next_id(),
            case=self.name,
            sample=action.sample,
            operation=action.tool,
            scope=action.scope,
            query=self._query(planned),
            result=seen,
            execution=result.execution,
            coverage=result.coverage,
            causes=result.causes,
            information_gain=gain,
            zero_reason=reason,
            source=event.source,
            remembered_from=event.remembered_from,
            seconds=seconds,
            unresolved=self.ledger.unresolved(),
        )
        facts = None
        if result.facts and event.source is not Source.GATE:
            facts = Facts(
                case=self.name,
                sample=action.sample,
                tool=action.tool,
                action=observation.id,
                facts=result.facts,
            )
        step = Step(action, result, observation, tuple(change.admitted), facts, event.saved)
        self.steps.append(step)
        if self.budget.zeros == ZEROS_BEFORE_SWITCH:
            self.notices.append("The last three actions gained nothing: switch strategy.")
        if self.budget.left == WRAP_UP_WITH:
            self.notices.append(f"Wrap up: {WRAP_UP_WITH} actions are left in the budget.")
        return step

    def _query(self, planned: _Planned) -> str | None:
        if planned.check:
            return planned.check.query
        sought = (inquiry.requirement.name for inquiry in self.ledger.inquiries)
        return ", ".join(queries_of(planned.action) or sought) or None

    def _next_id(self) -> str:
        return f"{self.name}.a{len(self.steps) + 1}"

    def _stop(
        self, reason: StopReason, because: str | None = None, next_steps: tuple[str, ...] = ()
    ) -> Stop:
        gap = self.ledger.gap(because)
        timed_out = any(step.result.execution is Execution.TIMEOUT for step in self.steps)
        if not gap.unresolved:
            reason, next_steps = StopReason.MET, ()
        elif reason is StopReason.EXHAUSTED and timed_out:
            reason = StopReason.TIMEOUT
        ran = (s for s in self.steps if s.observation.source is not Source.GATE)
        self.report = StopReport(
            status=Status.PARTIAL if gap.unresolved else Status.COMPLETE,
            reason=reason,
            gap=gap,
            ran=tuple(s.action.tool for s in ran if s.result.execution is Execution.COMPLETED),
            next_steps=(*next_steps, *([_ADVICE[reason]] if reason in _ADVICE else [])),
        )
        self._waiting.clear()
        self._running.clear()
        return Stop(self.report, self.ledger.claims())
