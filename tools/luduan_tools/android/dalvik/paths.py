"""Runs one method. Where a branch is undecided it runs every side, and merges them as they meet."""

from dataclasses import dataclass
from math import inf
from typing import TYPE_CHECKING

from luduan_tools.android.dalvik.control import Attempt, Edge, Frame, OutOfSteps, Thrown
from luduan_tools.android.dalvik.flow import EXIT, Block, Body, Rank
from luduan_tools.android.dalvik.heap import Scope, Snapshot
from luduan_tools.android.dalvik.instructions import compile_block
from luduan_tools.android.dalvik.values import (
    ALWAYS,
    Guard,
    Unknown,
    Value,
    class_of,
    either,
    same,
    widen,
)

if TYPE_CHECKING:
    from luduan_tools.android.dalvik.machine import Machine

# A loop is unrolled until it has met this much doubt. Then what it changes becomes unknown.
_PATIENCE = 800
_DOUBTFUL_EXIT = 50
_MAX_WIDENINGS = 12
_EXCEPTION = Unknown("an exception")
_CATCH_ALL = (None, "Ljava/lang/Throwable;", "Ljava/lang/Exception;")
_NULL_POINTER = "Ljava/lang/NullPointerException;"


@dataclass(slots=True)
class Path:
    at: int
    registers: list[Value]  # the last one holds a call's result, or the exception being handled
    heap: Snapshot
    assumed: Guard
    handling: bool = False  # it exists only because a call might throw


@dataclass(slots=True)
class Lap:
    """How far a loop has got."""

    limit: float
    last: Path | None = None
    widenings: int = 0


def execute(m: "Machine", frame: Frame, body: Body) -> Value:
    registers: list[Value] = [0] * (body.registers + 1)
    method, place = frame.method, body.registers - body.arguments
    for kind, value in zip(
        ["L"] * (not method.static) + method.parameters, frame.arguments, strict=False
    ):
        registers[place] = value
        place += 2 if kind in "JD" else 1
    block, paths, outer = body.blocks[0], None, m.attempt
    try:
        while True:
            risks, m.attempt = m.risks, outer
            if block.handlers and body.catchers(block):
                m.heap.clock += 1
                m.attempt = Attempt(risks, m.heap.clock, {})
            to = _run_block(m, frame, body, block, registers)
            may_throw = m.risks != risks and bool(block.handlers)
            simple = type(to) is int and not may_throw
            if (
                paths is None
                and simple
                and (to > block.start or to == EXIT or m.doubt == frame.doubt)
            ):
                if to == EXIT:
                    return registers[-1]
            elif paths is None and type(to) is Thrown:
                raise to
            else:
                paths = paths or Paths(m, frame, body)
                if may_throw and any(
                    kind in _CATCH_ALL and at in body.catchers(block) for kind, at in block.handlers
                ):
                    m.risks = risks
                to, registers = paths.follow(block, to, registers, may_throw)
                if to == EXIT:
                    return registers[-1]
            block = body.blocks[to]
    finally:
        m.attempt = outer
        if paths:
            paths.scope.close()


def _run_block(
    m: "Machine", frame: Frame, body: Body, block: Block, registers: list[Value]
) -> Value:
    """Where control goes: an address, the edges of an undecided branch, or out by a throw."""
    steps = block.steps or compile_block(m, frame.method, body, block)
    m.fuel -= len(steps)
    if m.fuel < m.floor:
        raise OutOfSteps
    frame.catches_null = bool(block.handlers) and any(k == _NULL_POINTER for k, _ in block.handlers)
    try:
        for step in steps:
            to = step(m, registers)
    except ZeroDivisionError:
        return _catch(m, block, registers, Thrown("java.lang.ArithmeticException"))
    except Thrown as thrown:
        return _catch(m, block, registers, thrown)
    return to


def _catch(m: "Machine", block: Block, registers: list[Value], thrown: Thrown) -> Value:
    registers[-1] = thrown.value
    actual = class_of(thrown.value)
    possible = []
    for kind, to in block.handlers:
        caught = kind in (None, "Ljava/lang/Throwable;") or (
            actual and m.program.is_a(actual, kind or "")
        )
        if caught is not False:
            possible.append(to)
        if caught:
            break
    if len(possible) > 1:
        return [Edge(to, {}, ALWAYS) for to in possible]
    return possible[0] if possible else thrown


class Paths:
    """The paths of one call that wait their turn, at most one at each rank."""

    def __init__(self, m: "Machine", frame: Frame, body: Body) -> None:
        self.m, self.frame, self.body = m, frame, body
        self.ranks = body.ranks
        self.scope = Scope(m.heap)
        self.waiting: dict[Rank, Path] = {}
        self.laps: dict[int, Lap] = {}
        self.thrown: Thrown | None = None

    def follow(
        self, block: Block, to: int | list[Edge] | Thrown, registers: list[Value], may_throw: bool
    ) -> tuple[int, list[Value]]:
        """Take the path that has just left `block`, and give the one to run next."""
        m = self.m
        m.fuel -= 3
        if may_throw:
            self._explore_handlers(block, registers)
        if isinstance(to, Thrown):
            self.thrown = to
        elif isinstance(to, int):
            rank = self._rank(block, to)
            if (not self.waiting or rank < min(self.waiting)) and self._unrolls(to, rank):
                return self._leave(to, registers)
            self._park(rank, Path(to, registers, self.scope.capture(), m.assumed))
        else:
            self._fork(block, to, registers)
        while self.waiting:
            path: Path | None = self.waiting.pop(rank := min(self.waiting))
            if path and not self._unrolls(path.at, rank):
                path = self._widened(path)
            if path:
                self.scope.restore(path.heap)
                m.assumed = path.assumed
                m.pay_for_heap()
                self.frame.undecided = any(not other.handling for other in self.waiting.values())
                return self._leave(path.at, path.registers)
        raise self.thrown or Thrown(Unknown("a loop that never ends"))

    def _leave(self, to: int, registers: list[Value]) -> tuple[int, list[Value]]:
        if to == EXIT and self.thrown:
            self.m.risks += 1
        return to, registers

    def _rank(self, block: Block, to: int) -> Rank:
        """A path that goes round again waits for the others in its loop."""
        rank = self.ranks[to]
        return (*rank[:-1], inf) if self.body.is_back_edge(block.start, to) else rank

    def _explore_handlers(self, block: Block, registers: list[Value]) -> None:
        # A `finally` alone runs on the normal path too, so it has nothing more to show.
        if not (catchers := self.body.catchers(block)):
            return
        m, heap = self.m, self.scope.capture()
        for (obj, key), old in m.attempt.replaced.items() if m.attempt else ():
            if type(state := heap.states.get(obj, obj.state)) is dict:
                heap.states[obj] = state | {key: either(state.get(key, 0), old)}
                m.heap.edit(obj)  # so that the scope can restore it
        for to in catchers:
            if (rank := self._rank(block, to)) not in self.waiting:
                m.fork()
            caught = [*registers[:-1], _EXCEPTION]
            self._park(rank, Path(to, caught, heap, m.assumed, True))

    def _fork(self, block: Block, edges: list[Edge], registers: list[Value]) -> None:
        self.m.fork()
        for head, loop in self.body.loops.items():
            if block.start in loop.blocks and any(edge.to not in loop.blocks for edge in edges):
                lap = self._lap(head)
                lap.limit = -inf if block.start in loop.tests else lap.limit - _DOUBTFUL_EXIT
        heap = self.scope.capture()
        for edge in edges:
            own = registers.copy()
            for register, value in edge.narrowed.items():
                own[register] = value
            self._park(
                self._rank(block, edge.to), Path(edge.to, own, heap, self.m.assumed | edge.guard)
            )

    def _park(self, rank: Rank, path: Path) -> None:
        if path.at == EXIT:
            path.registers = path.registers[-1:]
        if other := self.waiting.get(rank):
            combine = self.m.combiner(other.assumed, path.assumed)
            pairs = zip(other.registers, path.registers, strict=True)
            path.registers = [a if a is b else combine(a, b) for a, b in pairs]
            path.heap = self.scope.merge(other.heap, path.heap, combine)
            path.assumed &= other.assumed
        self.m.fuel -= 10 + len(path.registers) // 8
        self.waiting[rank] = path

    def _lap(self, head: int) -> Lap:
        if head not in self.laps:
            self.laps[head] = Lap(self.frame.doubt + _PATIENCE)
        return self.laps[head]

    def _unrolls(self, to: int, rank: Rank) -> bool:
        """Whether a path may enter this block with its values as they are."""
        if to not in self.body.loops:
            return True
        if rank[-1] != inf:
            self.laps[to] = Lap(self.m.doubt + _PATIENCE)
        return self.m.doubt < self._lap(to).limit

    def _widened(self, path: Path) -> Path | None:
        """Forget what differs from the last time round. None if the loop has no more to show."""
        lap, scope = self._lap(path.at), self.scope
        if last := lap.last:
            lap.widenings += 1
            if lap.widenings > _MAX_WIDENINGS:
                raise OutOfSteps
            path.registers = list(map(widen, last.registers, path.registers))
            path.heap = scope.merge(last.heap, path.heap, widen)
            path.assumed &= last.assumed
            self.m.fuel -= 4 * len(path.registers)
            if same(last.registers, path.registers) and all(
                same(scope.state_in(last.heap, obj), state)
                for obj, state in path.heap.states.items()
                if scope.exists_in(last.heap, obj)
            ):
                return None
        lap.last = Path(path.at, path.registers.copy(), path.heap, path.assumed)
        return path
