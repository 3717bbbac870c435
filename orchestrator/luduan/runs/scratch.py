"""A map that spills to a temporary file, so that memory stays flat however long a run is."""

import sqlite3

_SCHEMA = """
PRAGMA journal_mode = OFF;
CREATE TABLE scratch (key TEXT PRIMARY KEY, value BLOB);
"""


class Scratch:
    def __init__(self) -> None:
        self._database = sqlite3.connect("")  # SQLite deletes a nameless database on closing
        self._database.executescript(_SCHEMA)

    def get(self, key: str) -> bytes | None:
        row = self._database.execute("SELECT value FROM scratch WHERE key = ?", (key,)).fetchone()
        return row[0] if row else None

    def put(self, key: str, value: bytes) -> None:
        self._database.execute("INSERT OR REPLACE INTO scratch VALUES (?, ?)", (key, value))

    def close(self) -> None:
        self._database.close()
