"""The loop that lets a model propose actions for a question that the rules left open."""

import time
from collections.abc import Iterator, Sequence
from itertools import count

from luduan.case.events import Concluded, Halted, Proposed
from luduan.case.machine import IDLE_ROUNDS_BEFORE_STALL, Case
from luduan.case.records import Gain, StopReason
from luduan.planners.model.client import Client, Message
from luduan.planners.model.feedback import sample_text, untried
from luduan.planners.model.forgery import forgery_in
from luduan.planners.model.guards import Guard, pretence_in
from luduan.planners.model.prompts import CONCLUDE, Round, Transcript, functions
from luduan.planners.model.replies import Call, Fault, Reply, Trouble
from luduan.planners.model.toolbox import Toolbox
from luduan.runs.run import Run
from luduan_tools.catalogue import CATALOGUE
from luduan_tools.contract.actions import Action, Execution

CALLS_A_ROUND = 3

_USE_CALLS = "Use function calling."
_CORRECTIONS = {
    Guard.FAKE_CALL: f"Your last reply wrote a call as text. It never ran. {_USE_CALLS}",
    Guard.QUOTED: f"Your last reply repeated a call from a sample. It never ran. {_USE_CALLS}",
    Guard.INVENTED: "Your last reply told of a result that no tool gave. It was thrown away.",
    Guard.NO_CALL: "The question is still open, and text cannot close it. Call a tool.",
}


class ModelPlanner:
    def __init__(
        self,
        case: Case,
        run: Run,
        client: Client,
        toolbox: Toolbox,
        history: Sequence[list[Message]] = (),
    ) -> None:
        self._run, self._client, self._toolbox = run, client, toolbox
        self._transcript = Transcript(case, toolbox, history)
        types = {sample.type for sample in toolbox.samples.values()}
        self._functions = functions(
            name
            for name in toolbox.tools
            if any(kind is None or CATALOGUE[name].can_read(kind) for kind in types)
        )
        self._history = history
        self._handed_over = len(case.steps)
        self._pretences: list[int] = []  # the steps that the case had at each pretending turn
        self._numbers = count(1)

    async def propose(self, case: Case) -> Proposed | Concluded | Halted:
        (inquiry,) = case.ledger.inquiries
        if inquiry.met or (inquiry.requirement.doubt and case.ledger.evidence):
            return Concluded()
        if self._only_pretends(case):
            return Halted(
                reason=StopReason.STALLED, because="the model kept pretending to run tools"
            )
        started = time.monotonic()
        reply = await self._client.complete(
            case.name, self._transcript.compose, self._functions, case.budget.time_left
        )
        if isinstance(reply, Fault):
            self._run.warn(reply.told)
            if reply.trouble is Trouble.LATE:
                return Halted(reason=StopReason.TIMEOUT, because=reply.cause)
            return Concluded(because=reply.cause, next_steps=(reply.remedy,))
        turn = Round(len(case.steps), reasoning=reply.reasoning)
        self._transcript.rounds.append(turn)
        calls = self._real_calls(case, reply, turn)
        work = [call for call in calls if call.name != CONCLUDE]
        if calls and not work:
            left = untried(case, self._toolbox.tools, self._toolbox.ids)
            if len(case.steps) > self._handed_over or not left:
                return Concluded(because="the model saw nothing more to try")
            self._correct(turn, Guard.NO_CALL)
        actions = tuple(self._actions(case, work, turn))
        return Proposed(actions=actions, seconds=time.monotonic() - started)

    def _real_calls(self, case: Case, reply: Reply, turn: Round) -> Sequence[Call]:
        """The fake call guard and the completion loop. Nothing else is done with a reply's text."""
        done = (step for step in case.steps if step.result.execution is Execution.COMPLETED)
        ran = {step.action.tool for step in done}
        pretence = pretence_in(reply.text, [*CATALOGUE, CONCLUDE], ran, self._sample_text(case))
        salvaging = self._run.settings.salvage_fake_tools and not reply.calls
        salvaged = pretence.calls if salvaging else ()
        if pretence.faked and (reply.calls or salvaged):
            self._run.count(Guard.FAKE_CALL)
        elif pretence.faked:
            self._correct(turn, Guard.FAKE_CALL)
        if pretence.quoted:
            self._correct(turn, Guard.QUOTED)
        if pretence.invented:
            self._correct(turn, Guard.INVENTED)
            self._pretences.append(len(case.steps))
        if not (reply.calls or salvaged):
            self._correct(turn, Guard.NO_CALL)
        if reply.cut_short:
            turn.corrections.append("Your last reply was cut off at the length limit. Be brief.")
        turn.salvaged = bool(salvaged)
        return reply.calls or salvaged

    def _actions(self, case: Case, calls: Sequence[Call], turn: Round) -> Iterator[Action]:
        if len(calls) > CALLS_A_ROUND:
            turn.corrections.append(f"Only the first {CALLS_A_ROUND} calls of a reply are taken.")
        for call in calls[:CALLS_A_ROUND]:
            action: Action | str = "its arguments are not a whole JSON object"
            if call.arguments is not None:
                action = self._toolbox.action(call.name, call.arguments)
            if isinstance(action, Action):
                action = forgery_in(action, case) or action
            if isinstance(action, str):
                self._run.count(Guard.BAD_CALL)
                name = call.name if call.name in self._toolbox.tools else "an unknown tool"
                turn.corrections.append(f"Your call of {name} did not run: {action}.")
                continue
            if turn.salvaged:
                self._run.count(Guard.SALVAGED)
            # Nine letters and digits is the one form of id that every server takes.
            fresh = call.id and call.id not in turn.ids and len(call.id) <= 64
            turn.ids.append(call.id if fresh else f"call{next(self._numbers):05}")
            yield action

    def _correct(self, turn: Round, guard: Guard) -> None:
        self._run.count(guard)
        turn.corrections.append(_CORRECTIONS[guard])

    def _only_pretends(self, case: Case) -> bool:
        """Salvaged calls complete, so the stall rule alone would let invention go on for longer."""
        gained = (
            n for n, s in enumerate(case.steps) if s.observation.information_gain != Gain.ZERO
        )
        latest = max(gained, default=-1)
        return sum(steps > latest for steps in self._pretences) >= IDLE_ROUNDS_BEFORE_STALL

    def _sample_text(self, case: Case) -> Iterator[str]:
        yield from (sample.path for sample in self._toolbox.samples.values())
        yield from (message["content"] for group in self._history for message in group[1:])
        yield from sample_text(case.steps)
