"""Takes one message at a time, and replies directly or works with tools."""

import asyncio
from collections import Counter

from luduan.case.records import StopReason
from luduan.chat.conversation import Asked, Conversation, Said, Turn, Typed, Worked
from luduan.chat.history import Dropped, History
from luduan.chat.onward import OnwardPlanner
from luduan.chat.policy import Intent, intent_of, is_short
from luduan.chat.screen import Screen
from luduan.chat.talk import direct_reply, request_meant
from luduan.errors import UsageError
from luduan.jobs.ask import Inquest
from luduan.jobs.exhibits import Inventory
from luduan.planners.model.assistant import Assistant
from luduan.planners.model.guards import Guard
from luduan.planners.model.replies import Fault
from luduan.questions import Understanding, exact, understand
from luduan.runs.results import AskResult
from luduan.runs.run import Run

SHOWN_EXHIBITS = 30

COMMANDS = {
    "/find": "KIND: ask for an exact kind of value; Tab completes it",
    "/evidence": "the last result again, with its evidence",
    "/gap": "the questions that are still open",
    "/exhibits": "what is being examined",
    "/history": "the conversation so far",
    "/help": "this list",
    "/quit": "or Ctrl-D. Ctrl-C stops only the turn under way",
}
_HELP = 'Ask about the exhibits in English or Chinese. "go on" takes the last question further.'
_UNFINISHED = (StopReason.CANCELLED, StopReason.TIMEOUT)


class Dialogue:
    def __init__(
        self,
        run: Run,
        inventory: Inventory,
        assistant: Assistant | None,
        conversation: Conversation,
        history: History,
        screen: Screen,
    ) -> None:
        self._run, self._exhibits, self._assistant = run, inventory.exhibits, assistant
        self._conversation, self._history, self._screen = conversation, history, screen
        self._inquest = Inquest(run, inventory, assistant.interpret if assistant else None)
        self._last: tuple[AskResult, tuple[str, ...]] | None = None
        self.over = False
        if assistant:
            assistant.history = lambda: history.messages()[:-1]

    async def take(self, text: str) -> None:
        if self._assistant:
            self._assistant.client.down = None  # the user may have mended it since the last turn
        command, _, rest = text.partition(" ")
        try:
            if command in ("/find", "--find"):
                exact(rest, ())
                self._keep(Typed(text=text))
                await self._work(Asked(question=rest.strip(), exact=True))
            elif command.startswith("/") and command[1:].isalpha():
                self._obey(command[1:])
            else:
                await self._respond(text)
        except UsageError as error:
            self._screen.say(str(error), "red")

    async def _respond(self, text: str) -> None:
        intent = intent_of(text)
        if intent not in (Intent.QUESTION, Intent.GO_ON, Intent.DEFINITION):
            return self._obey(intent)
        self._keep(Typed(text=text))
        if intent is Intent.DEFINITION:
            return await self._define()
        request = self._request(text) if intent is Intent.QUESTION else None
        return await (self._work(request) if request else self._go_on(text))

    def _request(self, text: str) -> Asked | None:
        """None for a few words that ask nothing new, in a conversation that has asked before."""
        alone = understand(text, self._exhibits)
        if alone.sure or not (self._history.requests and is_short(text)):
            return Asked(question=text)
        if not (last := next(reversed(self._history.requests))).exact:
            joined = f"{last.question} ({text.strip(' ?？')})"
            before, after = (understand(each, self._exhibits) for each in (last.question, joined))
            if after.sure and after.kind == before.kind and after.find != before.find:
                return Asked(question=joined)  # "in hex", or "the backup"
        return Asked(question=text) if alone.nearest else None

    async def _go_on(self, text: str) -> None:
        typed = self._conversation.typed
        earlier = [Asked(question=each) for each in typed if intent_of(each) is not Intent.GO_ON]
        if not (requests := list(self._history.requests) or earlier):
            self._screen.say(f"There is nothing to go on with yet. {_HELP}")
            return
        request = requests[-1]
        if self._assistant:
            request = await request_meant(self._assistant, text, requests)
        await self._work(request, further=True)

    async def _work(self, request: Asked, further: bool = False) -> None:
        read = exact if request.exact else understand
        understanding = read(request.question, self._exhibits)
        follow = self._assistant.follow if self._assistant else None
        self._inquest.follow = (lambda _: OnwardPlanner(follow)) if further else follow
        if further:
            self._forget(understanding, self._history.requests.get(request))
        self._keep(request)
        words = f"--find {request.question}" if request.exact else request.question
        try:
            self._report(await self._inquest.answer(words, understanding))
        except asyncio.CancelledError:
            if (case := self._screen.case) and case.report:
                self._run.publish(result := self._inquest.result(case))
                self._report(result)
            raise

    def _forget(self, understanding: Understanding, before: Worked | None) -> None:
        """Work that was cut short resumes. Work that ended runs again, since the user says so."""
        shared = self._run.dispatcher.shared
        assert shared is not None
        ended = before and before.stop_reason not in _UNFINISHED
        own = {self._run.keys.action(action) for action in understanding.find.reach if ended}
        for key in [
            key for key, result in shared.items() if key in own or result.execution != "completed"
        ]:
            del shared[key]

    def _report(self, result: AskResult) -> None:
        case = self._screen.case
        assert case and case.report
        self._last = result, case.report.ran
        self._keep(
            Worked(
                case=result.case,
                status=result.status,
                stop_reason=result.stop_reason,
                ran=case.report.ran,
                answers=result.answers,
            )
        )
        self._screen.result(*self._last)

    async def _define(self) -> None:
        if not self._assistant:
            self._screen.say(f"Explaining a term takes a model (--model). {_HELP}")
            return
        seconds = self._run.settings.question_timeout
        reply = await direct_reply(self._assistant, self._history.messages(), seconds)
        if isinstance(reply, Fault):
            self._run.warn(reply.told)
        elif not reply.text:
            self._screen.say("The model said nothing.", "yellow")
        elif self._keep(said := Said(text=reply.text)):
            self._screen.recall(said)
        else:
            self._run.count(Guard.INVENTED)
            self._screen.recall(Dropped())

    def _keep(self, turn: Turn) -> bool:
        self._conversation.add(turn)
        return self._history.add(turn)

    def _obey(self, command: str) -> None:
        screen = self._screen
        match command:
            case "quit" | "exit":
                self.over = True
            case "evidence" if self._last:
                screen.result(*self._last)
            case "evidence":
                screen.say('Nothing has been asked in this sitting. "go on" repeats a question.')
            case "gap":
                requests = self._history.requests.items()
                open_ = [each.question for each, done in requests if not (done and done.answers)]
                screen.say("\n".join([f"Unresolved: {len(open_)} of {len(requests)}", *open_]))
            case "exhibits":
                self.list_exhibits(SHOWN_EXHIBITS)
            case "history":
                for turn in self._history.turns:
                    screen.recall(turn)
            case Intent.GREETING | Intent.THANKS:
                screen.say(_HELP)
            case _:
                screen.say("\n".join([_HELP, *(f"  {c:<10} {h}" for c, h in COMMANDS.items())]))

    def list_exhibits(self, limit: int) -> None:
        for exhibit in self._exhibits[:limit]:
            unread = f"  (not read: {exhibit.unread})" if exhibit.unread else ""
            self._screen.line(f"  {exhibit.type:<8} {exhibit.path}{unread}")
        if rest := Counter(exhibit.type for exhibit in self._exhibits[limit:]):
            kinds = ", ".join(f"{number:,} {kind}" for kind, number in rest.most_common(5))
            self._screen.say(f"  and {rest.total():,} more: {kinds}")
