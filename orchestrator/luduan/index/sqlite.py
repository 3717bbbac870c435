"""The embedded index's store."""

import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from luduan.index.store import Row, StoreError

_SCHEMA = """
PRAGMA auto_vacuum = FULL;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS entries (
    key BLOB, field BLOB, value BLOB NOT NULL, expires REAL NOT NULL, PRIMARY KEY (key, field)
) WITHOUT ROWID;
"""
_DROP_OLDEST_QUARTER = """
DELETE FROM entries WHERE expires <= max(?, (
    SELECT expires FROM entries ORDER BY expires LIMIT 1 OFFSET (SELECT count(*) / 4 FROM entries)
))
"""


class SqliteStore:
    def __init__(self, path: Path, lifetime: float, capacity: int) -> None:
        self.name = str(path)
        self._path, self._lifetime, self._capacity = path, lifetime, capacity
        self._database: sqlite3.Connection | None = None

    def get(self, key: bytes) -> dict[bytes, bytes]:
        query = "SELECT field, value FROM entries WHERE key = ? AND expires > ?"
        with self._connected() as database:
            return dict(database.execute(query, (key, time.time())))

    def put(self, rows: Sequence[Row]) -> None:
        now = time.time()
        values = [(*row, now + self._lifetime) for row in rows]
        with self._connected() as database, database:
            database.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?, ?, ?)", values)
            # This reads every row, so the file notes the day on which it was last done.
            if database.execute("PRAGMA user_version").fetchone()[0] != (day := int(now // 86400)):
                database.execute("DELETE FROM entries WHERE expires <= ?", (now,))
                database.execute(f"PRAGMA user_version = {day}")
            while self.size() > self._capacity:
                if not database.execute(_DROP_OLDEST_QUARTER, (now,)).rowcount:
                    break

    def keys(self) -> Iterator[bytes]:
        query = "SELECT DISTINCT key FROM entries WHERE expires > ?"
        with self._connected() as database:
            yield from (key for (key,) in database.execute(query, (time.time(),)))

    def size(self) -> int:
        query = """SELECT (page_count - freelist_count) * page_size
            FROM pragma_page_count, pragma_freelist_count, pragma_page_size"""
        with self._connected() as database:
            return int(database.execute(query).fetchone()[0])

    def delete(self, key: bytes | None) -> None:
        if key is None:  # by file, so that a damaged index can be purged too
            self.close()
            for suffix in ("", "-wal", "-shm"):
                Path(f"{self._path}{suffix}").unlink(missing_ok=True)
            return
        with self._connected() as database, database:
            database.execute("DELETE FROM entries WHERE key = ?", (key,))

    def close(self) -> None:
        if self._database:
            self._database.close()
            self._database = None

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        try:
            if self._database is None:
                self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                if not self._path.exists():
                    self._path.touch(0o600)  # it holds the terms that were hunted
                database = sqlite3.connect(self._path, timeout=5)
                database.executescript(_SCHEMA)
                self._database = database
            yield self._database
        except (sqlite3.Error, OSError) as error:
            raise StoreError(f"{self.name}: {error}") from None
