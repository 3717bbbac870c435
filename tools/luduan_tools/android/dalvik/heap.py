"""Objects change in place, and a scope can take them back to run another path.

An object's state is copied at its first change after a snapshot, so a snapshot costs only as
much as what has changed since the scope opened.
"""

from bisect import bisect_right
from collections.abc import Callable
from typing import Any, NamedTuple

from luduan_tools.android.dalvik.values import Obj, Trace, Unknown, Value, blur

Combine = Callable[[Value, Value], Value]

ANCIENT = -1  # the birth of what exists on every path, such as a class's static fields


class Snapshot(NamedTuple):
    states: dict[Obj, Any]
    history: int  # a bit for each stretch of the scope's time that lies on this path


class Heap:
    def __init__(self) -> None:
        self.clock = 0
        self.stamp = 0  # when the last snapshot that is still alive was taken
        self.originals: dict[Obj, Any] = {}
        self.nursery: list[Obj] | None = None
        self.work = 0  # elements copied and compared, which the budget pays for

    def new(self, cls: str, state: Any, trace: Trace | None = None, base: Obj | None = None) -> Obj:
        obj = Obj(cls, state, self.clock, self.clock, trace, None, base)
        if self.nursery is not None:
            self.nursery.append(obj)
        return obj

    def edit(self, obj: Obj) -> Any:
        """The object's state, ready to be changed in place."""
        if obj.stamp < self.stamp:
            state = obj.state
            if type(state) in (list, dict):
                self.work += len(state) // 64
                state = state.copy()
            self.assign(obj, state)
        return obj.state

    def assign(self, obj: Obj, state: Any) -> None:
        if obj.born < self.stamp:
            self.originals.setdefault(obj, obj.state)
        obj.state, obj.stamp = state, self.clock

    def freeze(self, obj: Obj) -> Any:
        """The object's state, which any later change will replace rather than alter."""
        obj.stamp = ANCIENT
        return obj.state

    def tick(self) -> int:
        self.clock += 1
        self.stamp = self.clock
        return self.clock


class Scope:
    """A stretch of execution with several paths. Scopes nest, and close in reverse order."""

    def __init__(self, heap: Heap) -> None:
        self.heap = heap
        self._outer = heap.originals, heap.stamp
        self._originals: dict[Obj, Any] = {}
        heap.originals = self._originals
        self._stretches = [heap.tick()]
        self._history = 1

    def capture(self) -> Snapshot:
        self.heap.tick()
        self.heap.work += len(self._originals) // 4
        changed = {o: o.state for o, first in self._originals.items() if o.state is not first}
        return Snapshot(changed, self._history)

    def restore(self, snapshot: Snapshot) -> None:
        for obj, first in self._originals.items():
            obj.state = snapshot.states.get(obj, first)
        self._history = snapshot.history | 1 << len(self._stretches)
        self._stretches.append(self.heap.tick())
        self.heap.work += len(self._originals) // 4

    def state_in(self, snapshot: Snapshot, obj: Obj) -> Any:
        return snapshot.states.get(obj, self._originals[obj])

    def exists_in(self, snapshot: Snapshot, obj: Obj) -> bool:
        stretch = bisect_right(self._stretches, obj.born) - 1
        return stretch < 0 or bool(snapshot.history >> stretch & 1)

    def merge(self, a: Snapshot, b: Snapshot, combine: Combine) -> Snapshot:
        states = a.states | b.states
        self.heap.work += len(states)
        for obj in states:
            left, right = self.state_in(a, obj), self.state_in(b, obj)
            if left is not right and self.exists_in(a, obj) and self.exists_in(b, obj):
                self.heap.work += len(left) // 4 if type(left) in (list, dict) else 0
                states[obj] = _merge_states(left, right, combine)
        return Snapshot(states, a.history | b.history)

    def close(self) -> None:
        heap = self.heap
        heap.originals, heap.stamp = self._outer
        for obj, first in self._originals.items():
            obj.stamp = ANCIENT  # its state may be one that an outer snapshot shares
            if obj.born < heap.stamp and obj.state is not first:
                heap.originals.setdefault(obj, first)


def _merge_states(a: Any, b: Any, combine: Combine) -> Any:
    if type(a) is dict and type(b) is dict:
        pairs = ((key, a.get(key, 0), b.get(key, 0)) for key in a | b)
        return {key: x if x is y else combine(x, y) for key, x, y in pairs}
    if type(a) is list and type(b) is list and len(a) == len(b):
        return [x if x is y else combine(x, y) for x, y in zip(a, b, strict=True)]
    if {type(a), type(b)} & {list, dict, tuple}:
        return a if a == b else vague([*contents(a), *contents(b)])
    return combine(a, b)


def contents(state: Any) -> list[Value]:
    if type(state) is dict:
        return list(state.values())
    return state if type(state) is list else [state]


def vague(values: list[Value]) -> Unknown:
    """The state of a container that may hold any of these."""
    unknown: Unknown = blur([1, *(value for value in values if type(value) is not int)])
    return unknown
