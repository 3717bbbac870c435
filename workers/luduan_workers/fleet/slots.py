"""A Celery pool of threads that share one sandbox, and give each sample's tasks to one slot."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

from celery.concurrency.base import BasePool, apply_target
from pydantic import ValidationError

from luduan_tools.catalogue import CATALOGUE
from luduan_workers.fleet.messages import Ticket


@dataclass(frozen=True, slots=True)
class _Task:
    ticket: Ticket | None
    run: Callable[[], object]


class Slots:
    """Tasks on one sample run in turn, since they can then share one confined child."""

    def __init__(self, count: int) -> None:
        self.count = count
        self.closed = False
        self.on_room: Callable[[], object] = lambda: None
        self.last_start = time.monotonic()
        self._lines: dict[str, deque[_Task]] = {}  # by sample; the first of each is under way
        self._alone: str | None = None
        self._changed = threading.Condition()
        self._threads = ThreadPoolExecutor(count, "slot")

    @property
    def busy(self) -> int:
        return min(len(self._lines), self.count)

    @property
    def have_room(self) -> bool:
        """Nothing is fetched ahead, so no task waits here that another worker could run."""
        return len(self._lines) < self.count and self._alone is None and not self.closed

    def held(self) -> set[str]:
        with self._changed:
            return {t.ticket.wave for line in self._lines.values() for t in line if t.ticket}

    def add(self, task: _Task) -> None:
        sample = _line_of(task.ticket) if task.ticket else ""
        with self._changed:
            if task.ticket and task.ticket.suspect:
                self._alone = sample
            line = self._lines.setdefault(sample, deque())
            line.append(task)
            if len(line) == 1:
                self._threads.submit(self._work, sample, line)

    def wait(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._lines)

    def _work(self, sample: str, line: deque[_Task]) -> None:
        task = line[0]
        if task.ticket and task.ticket.suspect:
            with self._changed:
                self._changed.wait_for(lambda: len(self._lines) == 1)
        self.last_start = time.monotonic()
        try:
            task.run()
        finally:
            self._advance(sample, line)

    def _advance(self, sample: str, line: deque[_Task]) -> None:
        with self._changed:
            line.popleft()
            if line:
                self._threads.submit(self._work, sample, line)
            else:
                del self._lines[sample]
                if self._alone == sample:
                    self._alone = None
                self._changed.notify_all()
                self.on_room()


class SlotPool(BasePool):  # type: ignore[misc]
    body_can_be_buffer = True
    signal_safe = False

    def register_with_event_loop(self, loop: Any) -> None:
        self.app.slots.on_room = partial(loop.call_soon, lambda: None)  # wakes it, to fetch

    def on_apply(
        self,
        target: Callable[..., object],
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        callback: Callable[[object], None],
        accept_callback: Callable[..., None],
        **_: object,
    ) -> None:
        name, id_, request, *_rest = args
        ticket = read_ticket(request["args"])
        # Celery gets the checked ticket, and none of the callbacks that a message may ask for.
        body: tuple[Any, ...] = ([ticket, request.get("lead") is True], {}, None)
        checked = (name, id_, {"id": id_, "task": name, "headers": {}}, body, None, None)
        accept_callback(os.getpid(), time.monotonic())
        self.app.slots.add(_Task(ticket, partial(apply_target, target, checked, kwargs, callback)))


def _line_of(ticket: Ticket) -> str:
    """A heavy task has a line of its own: beside it, a fork costs nothing."""
    action = ticket.request.action
    tool = CATALOGUE.get(action.tool)
    return ticket.id if tool and tool.heavy else action.sample


def read_ticket(arguments: Any) -> Ticket | None:
    try:
        return Ticket.model_validate_json(arguments[0])
    except (ValidationError, LookupError, TypeError):
        return None
