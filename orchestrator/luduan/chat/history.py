"""The history sanitiser: a stored turn is believed only as far as a run's journal bears it out."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import ValidationError

from luduan.case.events import Finished, Step, Stop
from luduan.case.records import Source
from luduan.chat.conversation import Asked, Conversation, Said, Sitting, Turn, Typed, Worked
from luduan.jobs.answer import answers_of
from luduan.planners.model.client import Message
from luduan.planners.model.guards import pretence_in
from luduan.planners.model.prompts import as_data, note
from luduan.report.escape import shortened
from luduan.runs.folder import JOURNAL
from luduan.runs.journal import Entry, EventEntry, InputEntry, read_journal, replay
from luduan_tools.catalogue import CATALOGUE
from luduan_tools.contract.actions import Execution, Result

SHOWN_TEXT = 1000
SHOWN_ANSWERS = 5

NEVER_RAN = "A reply here told of a run that the journal does not show. It never ran."


@dataclass(frozen=True, slots=True)
class Dropped:
    """Stands in the place of a turn that was not believed."""


@dataclass(slots=True)
class _Journal:
    inputs: set[str] = field(default_factory=set)
    ran: dict[str, set[str]] = field(default_factory=dict)  # tools, by case
    claims: dict[str, set[str]] = field(default_factory=dict)  # values, by case
    results: dict[str, Result] = field(default_factory=dict)  # by action key

    def read(self, path: Path) -> "_Journal":
        with suppress(OSError, ValidationError):  # what cannot be read shows nothing
            for case, instruction in replay(map(self._noting, read_journal(path))):
                match instruction:
                    case Step(action, result) if result.execution is Execution.COMPLETED:
                        self.ran.setdefault(case.name, set()).add(action.tool)
                    case Stop():
                        inquiries = case.ledger.inquiries
                        self.claims[case.name] = {a for i in inquiries for a in answers_of(i)}
        return self

    def shows(self, turn: Worked) -> bool:
        return (
            turn.case in self.claims
            and set(turn.ran) <= self.ran.get(turn.case, set())
            and set(turn.answers) <= self.claims[turn.case]
        )

    def _noting(self, entry: Entry) -> Entry:
        match entry:
            case InputEntry():
                self.inputs.add(entry.sha256)
            case EventEntry(key=str(key), event=Finished(result=result, source=source)):
                if source is not Source.INDEX and result.execution is Execution.COMPLETED:
                    self.results[key] = result
        return entry


class History:
    """The turns of a conversation that may be shown to the user, or to a model."""

    def __init__(self, conversation: Conversation, runs: Path) -> None:
        self.turns: list[Turn | Dropped] = []
        self.requests: dict[Asked, Worked | None] = {}  # the latest is last
        self.results: dict[str, Result] = {}  # what earlier sittings completed, by action key
        self._ran: set[str] = set()
        journal = _Journal()
        for entry in conversation.entries:
            if isinstance(entry, Sitting):
                journal = _Journal().read(runs / entry.run / JOURNAL)
                self.results |= journal.results
            else:
                self.add(entry, shown=not isinstance(entry, Worked) or journal.shows(entry))
        self.inputs = journal.inputs  # of the last sitting

    @property
    def dropped(self) -> int:
        return self.turns.count(Dropped())

    def add(self, turn: Turn, shown: bool = True) -> bool:
        """Whether it was kept. `shown` says that a journal shows the work that it tells of."""
        if isinstance(turn, Said):
            pretence = pretence_in(turn.text, CATALOGUE, self._ran)
            shown = not (pretence.faked or pretence.invented)
        elif isinstance(turn, Asked):
            self.requests.pop(turn, None)
            self.requests[turn] = None
        elif isinstance(turn, Worked) and shown and self.requests:
            self.requests[next(reversed(self.requests))] = turn
            self._ran.update(turn.ran)
        self.turns.append(turn if shown else Dropped())
        return shown

    def messages(self) -> list[list[Message]]:
        """In groups that each start with the user's words, so that old ones can be left out."""
        groups: list[list[Message]] = []
        for turn in self.turns:
            if isinstance(turn, Typed):
                groups.append([])
            if groups:
                groups[-1].extend(_as_messages(turn))
        return groups


def _as_messages(turn: Turn | Dropped) -> Iterator[Message]:
    match turn:
        case Typed(text=text):
            yield {"role": "user", "content": shortened(text, SHOWN_TEXT)}
        case Said(text=text):
            yield {"role": "assistant", "content": shortened(text, SHOWN_TEXT)}
        case Worked():
            answers = [
                shortened(answer, SHOWN_TEXT // 5) for answer in turn.answers[:SHOWN_ANSWERS]
            ]
            ran = ", ".join(dict.fromkeys(turn.ran)) or "no tool"
            yield note(f"{turn.status} ({turn.stop_reason}) after {ran}: {as_data(answers)}")
        case Dropped():
            yield note(NEVER_RAN)
