"""The threads that run a worker's tasks. They share one sandbox, so rules compile once."""

import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from luduan_tools.catalogue import CATALOGUE
from luduan_workers.fleet.messages import Ticket

_Line = deque[tuple[Ticket, Callable[[], object]]]


class Slots:
    """Tasks on one sample run in turn, since they can then share one confined child."""

    def __init__(self, count: int) -> None:
        self.count = count
        self.closed = False
        self.on_room: Callable[[], object] = lambda: None
        self.last_start = time.monotonic()
        self._lines: dict[str, _Line] = {}  # the first task of each is under way
        self._alone: str | None = None
        self._changed = threading.Condition()
        self._threads = ThreadPoolExecutor(count, "slot")

    @property
    def busy(self) -> int:
        return min(len(self._lines), self.count)

    @property
    def have_room(self) -> bool:
        """Nothing is fetched ahead, so no wave waits here that another worker could run."""
        return len(self._lines) < self.count and self._alone is None and not self.closed

    def held(self) -> set[str]:
        with self._changed:
            return {ticket.wave for line in self._lines.values() for ticket, _ in line}

    def add(self, ticket: Ticket, run: Callable[[], object]) -> None:
        """`run` must not raise."""
        action = ticket.request.action
        tool = CATALOGUE.get(action.tool)
        name = ticket.id if tool and tool.heavy else action.sample  # beside it, a fork is nothing
        with self._changed:
            if ticket.suspect:
                self._alone = name
            line = self._lines.setdefault(name, deque())
            line.append((ticket, run))
            if len(line) == 1:
                self._threads.submit(self._work, name, line)

    def wait(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._lines)

    def _work(self, name: str, line: _Line) -> None:
        while True:
            ticket, run = line[0]
            if ticket.suspect:
                with self._changed:
                    self._changed.wait_for(lambda: len(self._lines) == 1)
            self.last_start = time.monotonic()
            run()
            with self._changed:
                line.popleft()
                if not line:
                    del self._lines[name]
                    if self._alone == name:
                        self._alone = None
                    self._changed.notify_all()
                    break
        self.on_room()
