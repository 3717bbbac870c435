"""Ask: answers questions about one set of exhibits, each in a case of its own."""

import hashlib
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from luduan.case.brief import Brief
from luduan.case.machine import Case
from luduan.errors import UsageError
from luduan.inputs.files import AnyPath, as_text, existing
from luduan.jobs import absolute
from luduan.jobs.answer import result_of
from luduan.jobs.excerpts import with_excerpts
from luduan.jobs.exhibits import Inventory, take_inventory
from luduan.planners.model.endpoint import Endpoint
from luduan.planners.rules import RulePlanner
from luduan.questions import Exhibit, Understanding, exact, understand
from luduan.runs.results import AskResult
from luduan.runs.run import Planner, Run
from luduan.runs.samples import Sample
from luduan.runs.summary import Order
from luduan.settings import Settings
from luduan_tools.formats import FORMATS

if TYPE_CHECKING:
    from luduan.inputs.rules import RuleSet

MAX_QUESTIONS = 1000
PLAIN_IN_REACH = 200  # an app's thousands of pictures are of no use to a planner

Interpret = Callable[[str, Understanding, Sequence[Exhibit]], Awaitable[Understanding]]
Follow = Callable[[Case], Planner]


def _rules(settings: Settings) -> "RuleSet":
    from luduan.inputs.rules import load_rules  # few questions need it

    return load_rules(settings.rules)


class Inquest:
    """Puts any number of questions to one inventory.

    `interpret` is asked about a question that the rules are unsure of. `follow` makes the planner
    that takes over a case that the rules leave open.
    """

    def __init__(
        self,
        run: Run,
        inventory: Inventory,
        interpret: Interpret | None = None,
        follow: Follow | None = None,
    ) -> None:
        self.run, self.inventory = run, inventory
        self._interpret, self.follow = interpret, follow
        self._asked = 0
        self.used_rules = False

    async def answer(self, question: str, understanding: Understanding | None = None) -> AskResult:
        exhibits = self.inventory.exhibits
        understanding = understanding or understand(question, exhibits)
        if self._interpret and not understanding.sure:
            understanding = await self._interpret(question, understanding, exhibits)
        if understanding.kind == "rule":
            understanding, self.used_rules = self._with_rules(understanding), True
        samples = self._in_reach(understanding)
        self._asked += 1
        planner = RulePlanner(understanding, samples, self.run.executor.offers, self.follow)
        brief = self.brief(question, understanding)
        try:
            case = await self.run.drive(f"q{self._asked}", brief, samples, planner)
        finally:
            self.inventory.samples |= samples
        result = await with_excerpts(self.result(case), self.run, self.inventory.samples.values())
        self.run.publish(result)
        return result

    def brief(self, question: str, understanding: Understanding) -> Brief:
        settings = self.run.settings
        return Brief(
            requirements=(understanding.find,),
            words=question,
            max_actions=settings.max_actions,
            timeout=settings.question_timeout,
        )

    def result(self, case: Case) -> AskResult:
        return result_of(case, {s.sha256: s.path for s in self.inventory.samples.values()})

    def _with_rules(self, understanding: Understanding) -> Understanding:
        rules, find = _rules(self.run.settings), understanding.find
        asset, reach = self.run.assets.add(rules.content), []
        for action in find.reach:
            path = self.inventory.samples[action.sample].path
            params = {"externals": rules.externals(path)} if rules.uses_names else {}
            reach.append(action.model_copy(update={"asset": asset, "params": params}))
        return replace(understanding, find=find.model_copy(update={"reach": tuple(reach)}))

    def _in_reach(self, understanding: Understanding) -> dict[str, Sample]:
        samples = self.inventory.samples
        plain = [s.sha256 for s in samples.values() if s.type and FORMATS[s.type].plain]
        left_out = set(plain[PLAIN_IN_REACH:]) - {a.sample for a in understanding.find.reach}
        return {sha256: sample for sha256, sample in samples.items() if sha256 not in left_out}


class Ask:
    def __init__(
        self,
        paths: AnyPath | Iterable[AnyPath],
        settings: Settings,
        questions: Iterable[str] = (),
        finds: Iterable[str] = (),
        *,
        listed: Iterable[str] = (),
    ) -> None:
        """`listed` holds the questions of a file, which may change between attempts at a run."""
        self._paths = existing(paths)
        self._endpoint = Endpoint(settings) if settings.model else None
        typed, self._finds = list(map(as_text, questions)), list(map(as_text, finds))
        self._questions = [*typed, *listed]
        if not (count := len(self._questions) + len(self._finds)):
            raise UsageError("Nothing is asked. Give -q, --questions or --find.")
        if count > MAX_QUESTIONS:
            raise UsageError(f"There are {count:,} questions, and the limit is {MAX_QUESTIONS:,}.")
        if not all(map(str.strip, self._questions)):
            raise UsageError("A question is empty.")
        for kind in self._finds:
            exact(kind, ())
        rules = _rules(settings).content if settings.rules else b""
        self.order = Order(
            command="ask",
            inputs=absolute(self._paths),
            questions=(*typed, *(f"--find {kind}" for kind in self._finds)),
            asked=hashlib.sha256("\n".join(self._questions).encode() + rules).hexdigest(),
        )

    async def work(self, run: Run) -> None:
        inventory = await take_inventory(run, self._paths)
        if not self._endpoint:
            return await self._put(Inquest(run, inventory))
        from luduan.planners.model.assistant import assisting

        async with assisting(run, self._endpoint, inventory.samples.values()) as model:
            return await self._put(Inquest(run, inventory, model.interpret, model.follow))

    async def _put(self, inquest: Inquest) -> None:
        for question in self._questions:
            await inquest.answer(question)
        for kind in self._finds:
            await inquest.answer(f"--find {kind}", exact(kind, inquest.inventory.exhibits))
        if inquest.run.settings.rules and not inquest.used_rules:
            inquest.run.warn("No question was about --rules. Add --find rule to see which match.")
