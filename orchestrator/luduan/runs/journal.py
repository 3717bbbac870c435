"""The journal: every event of every case, from which a run replays or resumes."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, BinaryIO, Literal
from urllib.parse import quote_from_bytes, unquote_to_bytes

from pydantic import Field, TypeAdapter, ValidationError

from luduan.case.brief import Brief
from luduan.case.events import Event, Finished, Instruction
from luduan.case.machine import Case
from luduan.case.records import Record, Source
from luduan.inputs.files import Labelled
from luduan.runs.lines import as_line, whole_lines
from luduan.runs.scratch import Scratch
from luduan_tools.contract.actions import Execution, Result


class InputEntry(Record):
    entry: Literal["input"] = "input"
    sha256: str
    path: str  # absolute and percent-encoded, since a name may hold any bytes
    label: str | None = None  # what results call it, if not by its path

    @property
    def system_path(self) -> str:
        return os.fsdecode(unquote_to_bytes(self.path))


class BriefEntry(Record):
    entry: Literal["brief"] = "brief"
    number: int
    brief: Brief


class CaseEntry(Record):
    entry: Literal["case"] = "case"
    case: str
    brief: int
    samples: dict[str, str | None]


class EventEntry(Record):
    entry: Literal["event"] = "event"
    case: str
    key: str | None = None  # of the action that finished
    event: Event


Entry = InputEntry | BriefEntry | CaseEntry | EventEntry

_ENTRY: TypeAdapter[Entry] = TypeAdapter(Annotated[Entry, Field(discriminator="entry")])
_KEPT_BRIEFS = 8


class JournalWriter:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._briefs: list[tuple[Brief, int]] = []
        self._written = 0

    def input(self, path: str, sha256: str) -> None:
        quoted = quote_from_bytes(os.fsencode(os.path.abspath(path)))
        label = path.label if isinstance(path, Labelled) else None
        self._write(InputEntry(sha256=sha256, path=quoted, label=label))

    def case(self, case: Case) -> None:
        """A bulk run's cases share a brief, which is written once."""
        number = next((n for brief, n in self._briefs if brief is case.brief), None)
        if number is None:
            number = self._written = self._written + 1
            self._briefs = [(case.brief, number), *self._briefs[:_KEPT_BRIEFS]]
            self._write(BriefEntry(number=number, brief=case.brief))
        self._write(CaseEntry(case=case.name, brief=number, samples=case.ledger.types))

    def event(self, case: Case, event: Event, key: str | None = None) -> None:
        self._write(EventEntry(case=case.name, key=key, event=event))

    def _write(self, entry: Entry) -> None:
        self._file.write(as_line(entry, sparse=True))


def read_journal(path: Path) -> Iterator[Entry]:
    """Raises ValidationError at a damaged line."""
    return map(_ENTRY.validate_json, whole_lines(path))


def input_of(line: bytes) -> InputEntry | None:
    """Tells an input's line from any other without parsing it."""
    return InputEntry.model_validate_json(line) if b'"entry":"input"' in line[:40] else None


def replay(entries: Iterable[Entry]) -> Iterator[tuple[Case, Instruction]]:
    """Put each case's events through a new machine, and give what comes out."""
    briefs: dict[int, Brief] = {}
    cases: dict[str, Case] = {}
    for entry in entries:
        match entry:
            case BriefEntry():
                briefs[entry.number] = entry.brief
            case CaseEntry():
                cases[entry.case] = Case(entry.case, briefs[entry.brief], entry.samples)
            case EventEntry():
                case = cases[entry.case]
                yield from ((case, instruction) for instruction in case.handle(entry.event))
                if case.report:
                    del cases[entry.case]


class EarlierResults:
    """What earlier attempts at a run completed, by action key. Anything else is done again."""

    def __init__(self, journals: Iterable[Path]) -> None:
        self._lines = Scratch()
        self._any = False
        for line in (line for journal in journals for line in whole_lines(journal)):
            try:
                entry = _ENTRY.validate_json(line)
            except ValidationError:
                continue
            if isinstance(entry, EventEntry) and entry.key and _reusable(entry.event):
                self._lines.put(entry.key, line)
                self._any = True

    def get(self, key: str) -> Result | None:
        if self._any and (line := self._lines.get(key)):
            event = EventEntry.model_validate_json(line).event
            assert isinstance(event, Finished)
            return event.result
        return None

    def close(self) -> None:
        self._lines.close()


def _reusable(event: Event) -> bool:
    return (
        isinstance(event, Finished)
        and event.source is not Source.INDEX  # the index may say so again, but not under --fresh
        and event.result.execution is Execution.COMPLETED
    )
