"""The server's durable record: each accepted run, and the hashes that its runs have seen."""

import os
import shutil
import sqlite3
import threading
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from luduan.errors import LuduanError
from luduan.inputs.files import as_text
from luduan.runs.results import AskResult, HuntResult, ResultLine, TriageResult
from luduan.web.models import RunState, Sighting, Ticket

FORMAT = 1
BATCH = 2000
_SCHEMA = f"""
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
PRAGMA foreign_keys = ON;
CREATE TABLE IF NOT EXISTS runs (id TEXT UNIQUE, over INTEGER, state TEXT, ticket TEXT);
CREATE TABLE IF NOT EXISTS sightings (
    run TEXT REFERENCES runs (id) ON DELETE CASCADE, path TEXT, sha256 TEXT, sha1 TEXT, md5 TEXT,
    UNIQUE (run, sha256, path)
);
CREATE INDEX IF NOT EXISTS by_sha256 ON sightings (sha256);
CREATE INDEX IF NOT EXISTS by_sha1 ON sightings (sha1);
CREATE INDEX IF NOT EXISTS by_md5 ON sightings (md5);
PRAGMA user_version = {FORMAT};
"""
_SIGHT = "INSERT OR IGNORE INTO sightings VALUES (?, ?, ?, ?, ?)"

Seen = tuple[str, str | None, str | None, str | None]  # path, SHA-256, SHA-1, MD5


class Registry:
    """Its methods block, and may be called from any thread."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.incoming = folder, folder / "incoming"
        self._lock = threading.Lock()
        path = folder / "runs.sqlite"
        try:
            self._database = sqlite3.connect(path, check_same_thread=False)
            if self._database.execute("PRAGMA user_version").fetchone()[0] > FORMAT:
                raise LuduanError(f"{as_text(path)} was written by a newer Luduan.")
            self._database.executescript(_SCHEMA)
        except sqlite3.Error as error:
            raise LuduanError(f"{as_text(path)} cannot be used: {error}.") from None
        shutil.rmtree(self.incoming, ignore_errors=True)  # uploads that were never accepted
        for each in (self.incoming, folder / "uploads", folder / "runs"):
            each.mkdir(exist_ok=True)

    def uploads(self, run: str) -> Path:
        return self.folder / "uploads" / run

    def output(self, run: str) -> Path:
        return self.folder / "runs" / run

    def accept(self, state: RunState, ticket: Ticket, staged: Path) -> None:
        """Once this returns, the run survives a kill or a loss of power."""
        kept = staged.rename(self.uploads(state.id))
        for path in (*kept.iterdir(), kept, kept.parent):
            descriptor = os.open(path, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
        row = (state.id, state.model_dump_json(), ticket.model_dump_json())
        samples = (upload for upload in ticket.uploads if upload.field == "files")
        with self._lock, self._database as database:
            database.execute("INSERT INTO runs VALUES (?, 0, ?, ?)", row)
            database.executemany(
                _SIGHT, ((state.id, u.name, u.sha256, u.sha1, u.md5) for u in samples)
            )

    def save(self, state: RunState) -> None:
        change = "UPDATE runs SET over = ?, state = ? WHERE id = ?"
        self._ask(change, state.over, state.model_dump_json(), state.id)

    def note_results(self, run: str, lines: Iterable[ResultLine]) -> None:
        seen = ((run, *each) for line in lines for each in _seen(line) if each[1])
        while batch := list(islice(seen, BATCH)):
            with self._lock, self._database as database:
                database.executemany(_SIGHT, batch)

    def delete(self, run: str) -> None:
        for folder in (self.uploads(run), self.output(run)):
            shutil.rmtree(folder, ignore_errors=True)
        self._ask("DELETE FROM runs WHERE id = ?", run)

    def state(self, run: str) -> RunState | None:
        return next(iter(self._states("WHERE id = ?", run)), None)

    def newest(self, limit: int, offset: int) -> list[RunState]:
        return self._states("ORDER BY rowid DESC LIMIT ? OFFSET ?", limit, offset)

    def unfinished(self) -> list[RunState]:
        return self._states("WHERE NOT over ORDER BY rowid")

    def ticket(self, run: str) -> Ticket:
        ((text,),) = self._ask("SELECT ticket FROM runs WHERE id = ?", run)
        return Ticket.model_validate_json(text)

    def sightings(self, digest: str, limit: int) -> list[Sighting]:
        """An MD5 or SHA-1 that one run gave also finds the runs that only know the SHA-256."""
        query = """SELECT run, path, sha256 FROM sightings WHERE sha256 IN
            (SELECT sha256 FROM sightings WHERE sha256 = ?1 OR sha1 = ?1 OR md5 = ?1)
            ORDER BY rowid DESC LIMIT ?2"""
        rows = self._ask(query, digest, limit)
        return [Sighting(run=run, path=path, sha256=sha256) for run, path, sha256 in rows]

    def close(self) -> None:
        with self._lock:
            self._database.close()

    def _states(self, clause: str, *values: object) -> list[RunState]:
        rows = self._ask(f"SELECT state FROM runs {clause}", *values)
        return [RunState.model_validate_json(text) for (text,) in rows]

    def _ask(self, statement: str, *values: object) -> list[tuple[str, ...]]:
        with self._lock, self._database as database:
            return database.execute(statement, values).fetchall()


def _seen(line: ResultLine) -> Iterator[Seen]:
    match line:
        case TriageResult():
            yield line.path, line.sha256, line.identity.get("sha1"), line.identity.get("md5")
            for member in line.members:
                if member.bundle or member.unread:  # any other has a line of its own
                    yield f"{line.path}!{member.name}", member.sha256, None, None
        case HuntResult():
            for hit in line.hits:
                if hit.member:
                    yield f"{line.path}!{hit.member}", hit.sha256, None, None
        case AskResult():
            yield from ((path, sha256, None, None) for sha256, path in line.paths.items())
