"""One sitting of a conversation: a run, and the prompt that feeds it."""

import asyncio
import signal
import sys
import threading
from collections.abc import Awaitable, Callable, Coroutine, Iterator, Sequence
from concurrent.futures import Future
from contextlib import AsyncExitStack
from io import FileIO
from typing import Any

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.history import InMemoryHistory

from luduan.chat.conversation import Conversation, Sitting, new_conversation
from luduan.chat.dialogue import COMMANDS, Dialogue
from luduan.chat.history import History
from luduan.chat.screen import Screen
from luduan.inputs.files import as_text, existing
from luduan.jobs import absolute
from luduan.jobs.exhibits import Inventory, take_inventory
from luduan.planners.model.assistant import assisting
from luduan.planners.model.endpoint import Endpoint
from luduan.planners.model.guards import Guard
from luduan.questions.subjects import SUBJECTS
from luduan.runs.run import Run
from luduan.runs.summary import Order
from luduan.settings import Settings

FIRST_EXHIBITS = 5
RECALLED_TURNS = 18


class Chat:
    def __init__(
        self, paths: Sequence[str], settings: Settings, screen: Screen, earlier: Conversation | None
    ) -> None:
        """With no `paths`, a conversation goes on with the exhibits that it had last."""
        self._paths = existing(paths or (earlier.sittings[-1].system_paths if earlier else ()))
        self._endpoint = Endpoint(settings) if settings.model else None
        self._screen, self.conversation = screen, earlier
        self.order = Order(command="chat", inputs=absolute(self._paths))

    async def work(self, run: Run) -> None:
        screen, home = self._screen, run.settings.home
        with screen.turn():
            inventory = await take_inventory(run, self._paths)
        screen.samples = inventory.samples
        conversation = self.conversation = self.conversation or new_conversation(home, run.id)
        history = History(conversation, home / "runs")
        conversation.add(Sitting.of(run.id, run.summary.started, self._paths))
        async with AsyncExitStack() as stack:
            assistant = None
            if self._endpoint:
                opening = assisting(run, self._endpoint, inventory.samples.values())
                assistant = await stack.enter_async_context(opening)
            dialogue = Dialogue(run, inventory, assistant, conversation, history, screen)
            screen.say(f"Conversation {conversation.id}. /help lists the commands.", "dim")
            dialogue.list_exhibits(FIRST_EXHIBITS)
            self._catch_up(run, conversation, history, inventory)
            read = _terminal(conversation, inventory) if sys.stdin.isatty() else _piped
            while not dialogue.over and (text := await read()) is not None:
                if text := as_text(text).strip():
                    with screen.turn():
                        finished = await _until_interrupted(dialogue.take(text))
                    if not (finished or screen.case):
                        screen.say('Cancelled before any tool ran. "go on" takes it up again.')

    def _catch_up(
        self, run: Run, conversation: Conversation, history: History, inventory: Inventory
    ) -> None:
        assert run.dispatcher.shared is not None
        run.dispatcher.shared |= history.results
        for _ in range(history.dropped):
            run.count(Guard.HISTORY)
        for turn in history.turns[-RECALLED_TURNS:]:
            self._screen.recall(turn)
        if conversation.damaged:
            run.warn(f"Damaged lines of the conversation were passed over: {conversation.damaged}.")
        if history.inputs - inventory.samples.keys():
            run.warn("The exhibits have changed. The answers above are about the earlier ones.")


async def _until_interrupted(turn: Coroutine[Any, Any, None]) -> bool:
    """Whether the turn ran to its end. Ctrl-C cancels it, and nothing else."""
    loop, task = asyncio.get_running_loop(), asyncio.create_task(turn)
    loop.add_signal_handler(signal.SIGINT, task.cancel)
    try:
        await task
    except asyncio.CancelledError:
        if (current := asyncio.current_task()) and current.cancelling():
            raise
    finally:
        loop.add_signal_handler(signal.SIGINT, lambda: None)  # a second one must not end it all
    return not task.cancelled()


async def _piped() -> str | None:
    """Read in the loop's own time, so that the run's files are kept up to date meanwhile."""
    asyncio.get_running_loop().remove_signal_handler(signal.SIGINT)
    line: Future[bytes] = Future()

    def read() -> None:
        if line.set_running_or_notify_cancel():
            line.set_result(FileIO(sys.stdin.fileno(), closefd=False).readline())

    threading.Thread(target=read, daemon=True).start()  # a pool's thread would hold up the exit
    return (await asyncio.wrap_future(line)).decode("utf-8-sig", "backslashreplace") or None


def _terminal(
    conversation: Conversation, inventory: Inventory
) -> Callable[[], Awaitable[str | None]]:
    names = [exhibit.name for exhibit in inventory.exhibits if exhibit.name.isprintable()]
    session: PromptSession[str] = PromptSession(
        "luduan> ",
        history=InMemoryHistory(conversation.typed),
        completer=_Words(names),
        complete_while_typing=False,
    )

    async def read() -> str | None:
        try:
            return await session.prompt_async()
        except KeyboardInterrupt:
            return ""
        except EOFError:
            return None

    return read


class _Words(Completer):
    """Completes commands, the kinds after /find, and the exhibits' names."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = dict.fromkeys(names, "")

    def get_completions(self, document: Document, _: CompleteEvent) -> Iterator[Completion]:
        *before, word = document.text_before_cursor.split(" ")
        words = COMMANDS if word.startswith("/") and not before else self._names
        if before == ["/find"]:
            words = {kind: subject.title for kind, subject in SUBJECTS.items()}
        for each, meaning in words.items():
            if each.lower().startswith(word.lower()):
                yield Completion(each, -len(word), display_meta=meaning)
