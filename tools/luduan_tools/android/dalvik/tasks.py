"""Runs what Android would run, in every order that matters.

What surely happens at start-up changes the heap for good. Any other event may or may not have
happened, so its changes are merged with what was there. A task runs again if a later one changes
what it read, so a default that other code overwrites is never taken for the only value.
"""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from luduan_tools.android.dalvik import platform
from luduan_tools.android.dalvik.control import OutOfSteps, Thrown
from luduan_tools.android.dalvik.fields import WRITTEN, Reads, held
from luduan_tools.android.dalvik.heap import Scope, contents
from luduan_tools.android.dalvik.program import Method
from luduan_tools.android.dalvik.values import (
    ALWAYS,
    Const,
    Obj,
    Text,
    Unknown,
    Value,
    class_of,
    options,
    same,
)
from luduan_tools.android.dex.file import dotted

if TYPE_CHECKING:
    from luduan_tools.android.dalvik.machine import Machine

GIVEN_INTENT = "given intent"  # in the state of a component that the app itself started

_ROUNDS = 3
_RESERVE = 0.3  # of the budget, for running tasks again
_LEAST_STEPS = 5_000
_MAX_TASKS = 20_000
_MAX_VARIANTS = 24


@dataclass(slots=True, eq=False)
class Task:
    key: object  # the same work, registered again, has the same key
    method: Method | None  # what is left unexplored if it does not run
    action: Callable[[], Value]
    repeats: bool = True
    event: bool = False
    concurrent: bool = False
    reads: Reads = field(default_factory=dict)
    left: Reads = field(default_factory=dict)


class Agenda:
    def __init__(self, m: "Machine") -> None:
        self.m = m
        self._soon: deque[Task] = deque()  # these follow the running task
        self._later: deque[Task] = deque()
        self.put_off: list[Task] = []  # the events that the running task has registered
        self.in_event = False  # start-up is over, so what runs now may not happen
        self.crashed: dict[object, str] = {}
        self._done: dict[object, Task] = {}
        self._registered: set[object] = set()  # in this round
        self._variants: dict[object, list[object]] = {}

    def soon(self, task: Task) -> None:
        self._add(task, self._soon)

    def later(self, task: Task) -> None:
        task.event = True
        self.put_off.append(task)
        self._add(task, self._later)

    def _add(self, task: Task, queue: deque[Task]) -> None:
        if task.key not in self._registered:
            if len(self._registered) < _MAX_TASKS:
                self._registered.add(task.key)
                queue.append(task)
            else:
                self._drop(task)

    def callback(self, obj: Obj, method: Method, key: object = None) -> Task:
        """A call of one of an object's methods, with unknown arguments."""
        sources = (platform.source_of(kind, "") for kind in method.parameters)
        given = [Unknown(source or f"an argument of {method.symbol}") for source in sources]
        if method.name in platform.LIFECYCLE and type(obj.state) is dict:
            for at, kind in enumerate(method.parameters):
                if kind == "Landroid/content/Intent;":
                    given[at] = obj.state.get(GIVEN_INTENT, given[at])
        return Task(
            self.key_of(obj, (method, key)), method, lambda: self.m.run(method, [obj, *given])
        )

    def key_of(self, value: Value, origin: object) -> object:
        """Objects from one place are the same work, unless they carry different known values."""
        alike = self._variants.setdefault(origin, [])
        carried = None if value in self.m.components else _carried(value, 3)
        if carried not in alike:
            if len(alike) == _MAX_VARIANTS:
                self.m.gaps["a callback is registered with more values than were tried"] = None
                return origin, 0
            alike.append(carried)
        return origin, alike.index(carried)

    def now(self, task: Task) -> None:
        self._registered.add(task.key)
        self._attempt(task)

    def _attempt(self, task: Task) -> None:
        """An app seldom crashes for sure, so a certain exception may be our own mistake."""
        try:
            task.action()
            self.crashed.pop(task.key, None)
        except Thrown as thrown:
            if (
                task.method
                and task.method in self.m.reach.promising
                and (name := class_of(thrown.value))
            ):
                self.crashed[task.key] = (
                    f"{task.method.symbol} was evaluated only as far as a {dotted(name)}"
                )

    def adopt(self, obj: Obj, key: object) -> None:
        """The platform holds this object now, and may call it back."""
        callbacks = self.m.program.callbacks(obj.cls)
        for method in sorted(callbacks, key=lambda one: _stage(one.name)):
            self.later(self.callback(obj, method, key))

    def start(self, task: Task) -> None:
        """Run a task that surely happens, and what it sets going."""
        self.soon(task)
        self._drain(self.m.budget * _RESERVE)

    def hurry(self) -> None:
        """The running task waits for its threads, so run them now."""
        for task in [task for task in self._soon if task.concurrent]:
            if task in self._soon:
                self._soon.remove(task)
                self.now(task)
        self.anticipate([task for task in self.put_off if task.concurrent])

    def anticipate(self, tasks: list[Task]) -> None:
        """These may have run by the time that the running task goes on."""
        self.put_off = [task for task in self.put_off if task not in tasks]
        for task in tasks:
            if all(frame.method is not task.method for frame in self.m.stack):
                self.perhaps(partial(self._attempt, task))

    def finish(self) -> None:
        """Run the events, then again whatever has become stale."""
        self.in_event = True
        for number in range(_ROUNDS):
            reserve = self.m.budget * _RESERVE / 3**number
            while self._later:
                self._soon.append(self._later.popleft())
                self.perhaps(partial(self._drain, reserve))
            self._registered.clear()
            self._variants.clear()
            for task in self._done.values() if number < _ROUNDS - 1 else ():
                if task.repeats and any(self._stale(task)):
                    self._add(task, self._later)
        for task in self._done.values():
            if task.repeats:
                self.m.sightings.distrust(task.key, dict(self._stale(task)))

    def perhaps(self, action: Callable[[], None], keep: bool = True) -> None:
        scope = Scope(self.m.heap)
        before = scope.capture()
        combine = self.m.combiner(ALWAYS, ALWAYS)

        def merge(old: Value, new: Value) -> Value:
            """An object that is made on first use is there for whoever comes next."""
            return new if old == 0 and type(new) is Obj else combine(old, new)

        try:
            action()
            scope.restore(scope.merge(before, scope.capture(), merge) if keep else before)
        finally:
            scope.close()
        self.m.pay_for_heap()

    def _drain(self, reserve: float) -> None:
        m = self.m
        while self._soon:
            task = self._soon.popleft()
            spare = m.fuel - int(reserve)
            if spare < 1_000:
                if task.key not in self._done:
                    self._drop(task)
                continue
            rivals = len(self._soon) + len(self._later)
            promising = not task.method or task.method in m.reach.promising
            share = spare // (2 + (rivals // 16 if promising else rivals))
            self.perform(task, min(spare, max(share, _LEAST_STEPS)))
            task.reads = {cell: seen for cell, seen in m.reads.items() if seen is not WRITTEN}
            task.left = {cell: held(*cell) for cell in task.reads}
            self._done[task.key] = task

    def perform(self, task: Task, steps: int) -> None:
        m = self.m
        scope = Scope(m.heap)
        m.started, m.reads, m.floor = m.heap.clock, {}, m.fuel - steps
        m.sightings.begin(task.key)
        self.put_off.clear()
        try:
            self._attempt(task)
        except OutOfSteps:
            self._drop(task)
        scope.close()

    def _drop(self, task: Task) -> None:
        if not task.method:
            self.m.gaps["the budget (max_steps) ran out before every component was started"] = None
        else:
            self.m.fields.abandon(task.method, [])
            if task.method in self.m.reach.relevant:
                self.m.unfinished[task.method] = None

    def _stale(self, task: Task) -> Iterator[tuple[object, Value]]:
        """Each field or container that may now hold something new, with what the task saw."""
        for (obj, key), seen in task.reads.items():
            now, left = held(obj, key), task.left[obj, key]
            stray = self.m.fields.stray.get(key, now) if key else now
            if now is seen and stray is now:
                continue
            # An event may come twice, and count; but a start-up that decodes in place comes once.
            counts = task.event and type(seen) is int
            met = [one for value in (seen, seen if counts else left) for one, _ in options(value)]
            if not any(type(one) is Unknown for one in met) and not all(
                any(same(one, other) for other in met)
                for value in (now, stray)
                for one, _ in options(value)
            ):
                yield key or obj, seen


def _carried(value: Value, depth: int) -> object:
    if type(value) is Obj:
        return depth and [_carried(one, depth - 1) for one in contents(value.state)[:16]]
    if type(value) is Const:
        return _carried(value.data, depth)
    if isinstance(value, tuple):
        return [_carried(one, depth) for one in value]
    return value.shown if type(value) is Text else value if type(value) is int else None


def _stage(name: str) -> int:
    return platform.LIFECYCLE.index(name) if name in platform.LIFECYCLE else len(platform.LIFECYCLE)
