import sqlite3
import time
from contextlib import closing

from luduan.index.sqlite import SqliteStore
from luduan.index.store import Row


def test_expired_terms_leave_the_file_at_a_later_days_first_write(tmp_path, monkeypatch):
    with closing(SqliteStore(tmp_path / "index", 60, 1 << 20)) as store:
        store.put([Row(b"old", b"note", b"terms")])
        tomorrow = time.time() + 86400
        monkeypatch.setattr(time, "time", lambda: tomorrow)
        store.put([Row(b"new", b"note", b"terms")])
    with closing(sqlite3.connect(tmp_path / "index")) as database:
        assert database.execute("SELECT key FROM entries").fetchall() == [(b"new",)]
