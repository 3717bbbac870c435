"""Serves a client's calls as self-steering cases: it is told gain, advised, and never stopped.

While a question is open, an action is judged against it. Otherwise it is judged against a full
examination of its sample.
"""

import sys
from collections.abc import Iterator
from typing import Any

from luduan.case.brief import Check
from luduan.case.events import Concluded, Proposed
from luduan.case.machine import Case
from luduan.case.records import Gain
from luduan.errors import UsageError
from luduan.jobs.answer import result_of
from luduan.jobs.ask import Inquest
from luduan.jobs.examine import brief_of
from luduan.jobs.exhibits import Inventory
from luduan.mcp.pages import PAGE, WIDTH, Pages
from luduan.planners.model import feedback
from luduan.planners.model.feedback import Row
from luduan.planners.model.forgery import forgery_in
from luduan.planners.model.toolbox import Toolbox
from luduan.questions import exact
from luduan.report.escape import shortened, visible
from luduan.runs.results import AskResult
from luduan.runs.run import Run
from luduan.runs.samples import Sample
from luduan.runs.watch import Watcher
from luduan_tools.catalogue import CATALOGUE
from luduan_tools.contract.actions import Action, Coverage, Execution

_SWITCH = "The last three actions gained nothing: switch to another tool or scope."


class Observer(Watcher):
    latest: Case | None = None

    def opened(self, case: Case) -> None:
        self.latest = case

    def warned(self, text: str) -> None:
        print(visible(text), file=sys.stderr, flush=True)


class Desk:
    def __init__(self, run: Run, inventory: Inventory, observer: Observer) -> None:
        self._run, self._inventory, self._observer = run, inventory, observer
        self._inquest = Inquest(run, inventory)
        self._toolbox = Toolbox(run, inventory.samples.values())
        self._samples = dict(inventory.samples)  # and what the client's own actions bring forth
        self._pages = Pages()
        self._examinations: dict[str, Case] = {}
        self._left_open: Case | None = None  # the last question, if the rules did not answer it
        self._question: Case | None = None  # the client's go at it

    async def call(self, name: str, arguments: dict[str, Any]) -> Row:
        """Raises UsageError for a call that cannot be made."""
        if name == "exhibits":
            return self._exhibits()
        if name == "more":
            return self._pages.at(str(arguments.get("cursor")))
        if name == "ask":
            return await self._ask(arguments.get("question"), arguments.get("find"))
        if isinstance(action := self._toolbox.action(name, arguments), str):
            raise UsageError(f"The call did not run: {action}.")
        return await self._act(action)

    async def close(self) -> None:
        await self._close_question()
        for case in self._examinations.values():
            await self._run.feed(case, Concluded(), self._samples)

    def _exhibits(self) -> Row:
        ids, exhibits = self._toolbox.ids, self._inventory.exhibits
        unread = {exhibit.sha256: exhibit.unread for exhibit in exhibits}
        rows = [
            {"id": ids[s.sha256], "path": s.path, "type": s.type, "size": s.size}
            | {"sha256": s.sha256, "unread": unread.get(s.sha256)}
            for s in self._toolbox.samples.values()
        ]
        rows += ({"path": e.path, "unread": e.unread} for e in exhibits if not e.sha256)
        coverage = Coverage.PARTIAL if any(unread.values()) else Coverage.FULL
        head = {"exhibits": len(rows), "coverage": coverage}
        return self._pages.first(head, lambda: (feedback.short(row, WIDTH) for row in rows))

    async def _ask(self, question: Any, find: Any) -> Row:
        given = [text for text in (question, find) if text not in (None, "")]
        if len(given) != 1 or not isinstance(given[0], str) or not given[0].strip():
            raise UsageError("Give either `question` or `find`, as text.")
        understanding = exact(find, self._inventory.exhibits) if find else None
        await self._close_question()
        result = await self._inquest.answer(question or f"--find {find}", understanding)
        case = self._observer.latest
        assert case
        self._samples = self._inventory.samples | self._samples
        self._toolbox.adopt(self._inventory.samples.values())  # what a program unpacked as it ran
        if result.gap.unresolved and case.ledger.inquiries[0].requirement.wants:
            self._left_open = case
        gains = {step.observation.information_gain for step in case.steps}
        executions = [step.result.execution for step in case.steps]
        whole = case.steps and all(step.result.coverage != Coverage.PARTIAL for step in case.steps)
        head = _answered(result) | {
            "execution": next((e for e in executions if e != "completed"), Execution.COMPLETED),
            "coverage": Coverage.FULL if whole and not result.caveats else Coverage.PARTIAL,
            "information_gain": next((gain for gain in Gain if gain in gains), Gain.ZERO),
            "gap": feedback.gap_of(result.gap),
            "next_steps": [shortened(step, WIDTH // 4) for step in result.next_steps[:6]],
        }
        return self._pages.first(head, lambda: self._grounds(result))

    def _grounds(self, result: AskResult) -> Iterator[Row]:
        def rows() -> Iterator[Row]:
            yield from ({"answer": answer} for answer in result.answers)
            for e in result.cited:
                cited = {
                    "evidence": e.id,
                    "sample": self._toolbox.ids.get(e.sample),
                    "tool": e.tool,
                }
                yield cited | feedback.finding_row(e)
            yield from ({"conflict": conflict.description} for conflict in result.conflicts)
            yield from ({"lead": lead.value, "why": lead.why} for lead in result.leads)
            yield from ({"observed": text} for text in result.ruled_out)
            yield from ({"not_read": text} for text in result.caveats)

        return (feedback.short(row, WIDTH) for row in rows())

    async def _act(self, action: Action) -> Row:
        case, ids = await self._case_for(action), self._toolbox.ids
        await self._run.feed(case, Proposed(actions=(action,)), self._samples)
        step = case.steps[-1]
        for member in self._samples[action.sample].members(action, step.result.members):
            self._toolbox.adopt([self._samples.setdefault(member.sha256, member)])
        head = feedback.verdict(step, ids) | {
            "causes": feedback.causes(step.result),
            "findings": len(step.result.findings),
            "gap": feedback.gap_of(case.ledger.gap()),
            "no_matches": feedback.no_matches(case, ids),
        }
        if case.budget.must_switch:
            left = feedback.untried(case, self._toolbox.tools, ids)
            due = [f"{check.tool} on {ids[action.sample]}" for check in case.ledger.due()]
            head |= {"advice": _SWITCH, "untried": left + due}
        if case is self._question and not case.ledger.unresolved():
            await self._close_question()
            head |= _answered(self._result(case))
        return self._pages.first(head, lambda: feedback.rows(step.result, ids, WIDTH))

    async def _case_for(self, action: Action) -> Case:
        if asked := self._left_open:
            self._left_open = None
            brief = asked.brief.model_copy(update={"self_steering": True})
            in_reach = {sha256: self._inventory.samples[sha256] for sha256 in asked.ledger.types}
            self._question = self._run.open_case(f"{asked.name}-client", brief, in_reach)
            done = tuple(step.action for step in asked.steps)
            await self._run.feed(self._question, Proposed(actions=done), self._samples)
        case = self._question
        given = action.sample in self._inventory.samples  # and not of the client's making
        if case and given and action.sample in case.ledger.types and not forgery_in(action, case):
            return case
        if action.sample not in self._examinations:
            self._examinations[action.sample] = self._examination(self._samples[action.sample])
        return self._examinations[action.sample]

    def _examination(self, sample: Sample) -> Case:
        id_, checks = self._toolbox.ids[sample.sha256], {}
        for tool in CATALOGUE.values():
            owed = tool.mandatory or tool.family in ("members", "run-time")
            readable = owed and tool.can_read(sample.type or "")
            plain = self._toolbox.action(tool.name, {"sample": id_}) if readable else None
            if isinstance(plain, Action):
                checks[tool.name] = (Check(tool=tool.name, params=plain.params, asset=plain.asset),)
        brief = brief_of(self._run.settings, checks).model_copy(update={"self_steering": True})
        return self._run.open_case(id_, brief, {sample.sha256: sample})

    async def _close_question(self) -> None:
        case, self._question, self._left_open = self._question, None, None
        if case:
            await self._run.feed(case, Concluded(), self._samples)
            self._run.publish(self._result(case))

    def _result(self, case: Case) -> AskResult:
        return result_of(case, {sha256: sample.path for sha256, sample in self._samples.items()})


def _answered(result: AskResult) -> Row:
    """A value too long for the head is not cut short there, where it would pass for the answer."""
    fitting = len(result.answers) <= 20 and sum(map(len, result.answers)) <= PAGE // 4
    return {
        "status": result.status,
        "stop_reason": result.stop_reason,
        "understood_as": shortened(result.understood_as, WIDTH),
        "answer_count": len(result.answers),
        **({"answer": result.answer, "answers": list(result.answers)} if fitting else {}),
        "evidence": list(result.evidence[:20]),
    }
