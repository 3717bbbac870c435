"""A run's model: everything that it is asked, and the record of it in the run folder."""

from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import asynccontextmanager
from typing import Any

from luduan.case.machine import Case
from luduan.planners.model import intent
from luduan.planners.model.client import Client, Compose, Exchange, Message
from luduan.planners.model.endpoint import Endpoint
from luduan.planners.model.guards import Guard, pretence_in
from luduan.planners.model.planner import ModelPlanner
from luduan.planners.model.replies import Fault
from luduan.planners.model.toolbox import Toolbox
from luduan.questions import Exhibit, Understanding
from luduan.questions.understanding import MAX_QUESTION
from luduan.runs.lines import as_line
from luduan.runs.run import Run
from luduan.runs.samples import Sample
from luduan_tools.catalogue import CATALOGUE

EXCHANGES = "model.jsonl"


class Assistant:
    def __init__(self, run: Run, endpoint: Endpoint, samples: Iterable[Sample]) -> None:
        self._run = run
        self.client = Client(endpoint, run.settings.context_tokens, self._record)
        self._toolbox = Toolbox(run, samples)
        self.history: Callable[[], Sequence[list[Message]]] = list

    async def interpret(
        self, question: str, unsure: Understanding, exhibits: Sequence[Exhibit]
    ) -> Understanding:
        if len(question) > MAX_QUESTION or not self._toolbox.samples:
            return unsure
        choice = await self.choose(
            "intent", lambda room: intent.menu(question, unsure.nearest, room), intent.CHOICE
        )
        understanding = intent.weighed(question, unsure, choice, exhibits)
        if choice.get("kind", intent.NONE) != intent.NONE and not understanding.sure:
            self._run.count(Guard.MAPPING)
        return understanding

    def follow(self, case: Case) -> ModelPlanner:
        return ModelPlanner(case, self._run, self.client, self._toolbox, self.history())

    async def choose(self, purpose: str, compose: Compose, function: Message) -> dict[str, Any]:
        """The arguments that the model gives one function. It is asked once; it may give none."""
        name, settings = function["function"]["name"], self._run.settings
        reply = await self.client.complete(purpose, compose, [function], settings.question_timeout)
        if isinstance(reply, Fault):
            self._run.warn(reply.told)
            return {}
        pretence = pretence_in(reply.text, [name, *CATALOGUE], ran=())
        salvaged = pretence.calls if settings.salvage_fake_tools and not reply.calls else ()
        chosen = [c.arguments for c in (*reply.calls, *salvaged) if c.name == name and c.arguments]
        fired = {
            Guard.FAKE_CALL: pretence.faked,
            Guard.INVENTED: pretence.invented,
            Guard.SALVAGED: bool(salvaged and chosen),
        }
        for guard in filter(fired.__getitem__, fired):
            self._run.count(guard)
        return chosen[0] if chosen else {}

    def _record(self, exchange: Exchange) -> None:
        self._run.count("model_fault" if exchange.fault else "model_reply")
        with (self._run.path / EXCHANGES).open("ab") as file:
            file.write(as_line(exchange))


@asynccontextmanager
async def assisting(
    run: Run, endpoint: Endpoint, samples: Iterable[Sample]
) -> AsyncIterator[Assistant]:
    assistant = Assistant(run, endpoint, samples)
    try:
        yield assistant
    finally:
        await assistant.client.close()
