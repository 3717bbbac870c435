"""A stored conversation: one file of JSON lines, which is only ever added to."""

import os
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import quote_from_bytes, unquote_to_bytes

from pydantic import Field, TypeAdapter, ValidationError

from luduan.case.records import Record, Status, StopReason
from luduan.errors import LuduanError, UsageError
from luduan.runs.lines import as_line, whole_lines

FOLDER = "conversations"
LATEST = "last"


class Sitting(Record):
    """The start of the conversation, or of a return to it. Each has a run of its own."""

    entry: Literal["sitting"] = "sitting"
    run: Annotated[str, Field(pattern=r"^[\w-]+$")]
    started: datetime
    paths: tuple[str, ...]  # absolute and percent-encoded, since a name may hold any bytes

    @classmethod
    def of(cls, run: str, started: datetime, paths: Sequence[str]) -> "Sitting":
        encoded = (quote_from_bytes(os.fsencode(os.path.abspath(path))) for path in paths)
        return cls(run=run, started=started, paths=tuple(encoded))

    @property
    def system_paths(self) -> list[str]:
        return [os.fsdecode(unquote_to_bytes(path)) for path in self.paths]


class Typed(Record):
    entry: Literal["user"] = "user"
    text: str


class Said(Record):
    """A model's direct reply, as it came."""

    entry: Literal["model"] = "model"
    text: str


class Asked(Record):
    """The work that a message led to. It is stored first, so that it outlasts an interruption."""

    entry: Literal["request"] = "request"
    question: str
    exact: bool = False  # it is a kind, as `--find` takes it


class Worked(Record):
    """The case of the sitting's run that served the last request, and how it ended."""

    entry: Literal["work"] = "work"
    case: str
    status: Status
    stop_reason: StopReason
    ran: tuple[str, ...]
    answers: tuple[str, ...]


Turn = Typed | Said | Asked | Worked

_ENTRY: TypeAdapter[Sitting | Turn] = TypeAdapter(
    Annotated[Sitting | Turn, Field(discriminator="entry")]
)


class Conversation:
    def __init__(self, path: Path) -> None:
        """Reads it, if it exists. A damaged line costs only itself."""
        self.path, self.id = path, path.stem
        self.entries: list[Sitting | Turn] = []
        self.damaged = 0
        for line in whole_lines(path) if path.exists() else ():
            try:
                self.entries.append(_ENTRY.validate_json(line))
            except ValidationError as error:
                if any(fault["loc"][-1:] == ("format",) for fault in error.errors()):
                    message = f"Conversation {self.id} was written by a newer Luduan."
                    raise LuduanError(message) from None
                self.damaged += 1

    @property
    def sittings(self) -> list[Sitting]:
        return [entry for entry in self.entries if isinstance(entry, Sitting)]

    @property
    def typed(self) -> list[str]:
        return [entry.text for entry in self.entries if isinstance(entry, Typed)]

    def add(self, entry: Sitting | Turn) -> None:
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with self.path.open("a+b") as file:
            torn = file.tell() and os.pread(file.fileno(), 1, file.tell() - 1) != b"\n"
            file.write(b"\n" * bool(torn) + as_line(entry))
        self.entries.append(entry)


def new_conversation(home: Path, id_: str) -> Conversation:
    return Conversation(home / FOLDER / f"{id_}.jsonl")


def stored(home: Path) -> Iterator[Path]:
    """The one that was used last comes first."""
    yield from sorted((home / FOLDER).glob("*.jsonl"), key=lambda path: -path.stat().st_mtime_ns)


def find_conversation(home: Path, name: str) -> Conversation:
    """`name` is an id, a part of one that no other has, or `last`."""
    paths = list(stored(home))
    found = paths[:1] if name == LATEST else [path for path in paths if name in path.stem]
    if len(found) != 1:
        many = "Several conversations match" if found else "There is no conversation"
        raise UsageError(f"{many} {name!r}. `luduan chat --list` shows them.")
    if not (conversation := Conversation(found[0])).sittings:
        raise LuduanError(f"Conversation {conversation.id} is damaged: it names no exhibits.")
    return conversation
