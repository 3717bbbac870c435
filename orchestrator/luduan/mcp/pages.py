"""Keeps every reply within a size, and the rest of it within reach."""

from collections.abc import Callable, Iterable
from itertools import islice

from luduan.errors import UsageError
from luduan.planners.model.feedback import Row, page

PAGE = 12_000  # bytes of rows in one reply
WIDTH = 2000  # characters of one string


class Pages:
    def __init__(self) -> None:
        self._replies: list[tuple[Row, Callable[[], Iterable[Row]]]] = []

    def first(self, head: Row, rows: Callable[[], Iterable[Row]]) -> Row:
        """`head` stands on every page. `rows` gives the same rows each time."""
        self._replies.append((head, rows))
        return self.at(f"{len(self._replies) - 1}:0")

    def at(self, cursor: str) -> Row:
        try:
            number, start = map(int, cursor.split(":"))
            head, rows = self._replies[number]
            shown, more = page(islice(rows(), start, None), PAGE)
        except (ValueError, IndexError):
            raise UsageError("The cursor must be the `next` of an earlier reply.") from None
        return head | {"rows": shown, "next": f"{number}:{start + len(shown)}" if more else None}
