"""The state of an evaluation, and the share of the budget that each call gets."""

from collections import Counter
from collections.abc import Callable, Sequence
from math import inf
from typing import Any

from luduan_tools.android.dalvik.calls import Calls
from luduan_tools.android.dalvik.control import Attempt, Frame, OutOfSteps, Thrown, Unpromising
from luduan_tools.android.dalvik.decoders import Decoders
from luduan_tools.android.dalvik.fields import Fields, Reads
from luduan_tools.android.dalvik.flow import Body
from luduan_tools.android.dalvik.heap import Combine, Heap, Scope, contents, vague
from luduan_tools.android.dalvik.paths import execute
from luduan_tools.android.dalvik.program import Class, Method, Program
from luduan_tools.android.dalvik.reach import Reach
from luduan_tools.android.dalvik.sightings import Case, Sightings
from luduan_tools.android.dalvik.tasks import Agenda
from luduan_tools.android.dalvik.values import (
    ALWAYS,
    Choice,
    Guard,
    Obj,
    Option,
    Text,
    Trace,
    Unknown,
    Value,
    blur,
    cause_of,
    choose,
    combinations,
    objects_in,
    same,
    trace_of,
)
from luduan_tools.android.damage import DAMAGE

NULL = "a field that no evaluated code has set"

_MAX_DEPTH = 300
_SHARED_DEPTH = 10  # down to here, a call must leave some of its caller's steps
_IDLE_FORKS = 60  # what a call that can reach no sink may spend on unknowns
_COSTLY = 2_000
_FORK_DOUBT = 4


class Machine:
    def __init__(self, program: Program, steps: int, may_load: bool) -> None:
        self.program = program
        self.apk = program.code.apk
        self.may_load = may_load
        self.heap = Heap()
        self.stack: list[Frame] = []
        self.budget = self.fuel = steps
        self.floor = 0  # the running call must end before the fuel falls to this
        self.doubt = 0  # grows with each undecided branch and unknown call
        self.risks = 0  # grows with each call that may throw
        self.attempt: Attempt | None = None  # the innermost
        self.forks = 0
        self.assumed: Guard = ALWAYS
        self.started = 0  # the heap's clock when the running task began
        self.reads: Reads = {}  # what it saw of older objects
        self.ran: set[Method] = set()
        self.instantiated: set[str] = set()
        self.unfinished: dict[Method, None] = {}
        self.gaps: dict[str, None] = {}
        self.components: set[Obj] = set()
        self.shared: set[Obj] = set()  # code that is not run may have kept these
        self.declared: set[Class] = set()  # the components that Android may start
        self.application_class: Class | None = None
        self.application: Obj | None = None
        self.stores: dict[str | None, Obj] = {}  # preferences by name, and system properties
        self.written: dict[str, list[bytearray]] = {}  # by name, each time that a file was opened
        self._fork_limit = inf
        self._merges = 0
        self._repeats: Counter[object] = Counter()
        self.sightings = Sightings()
        self.decoders = Decoders(self)
        self.fields = Fields(self)
        self.calls = Calls(self)
        self.agenda = Agenda(self)
        self.reach = Reach(program, self.calls.interest)

    def run(self, method: Method, arguments: list[Value]) -> Value:
        """Call a method that has code. If it cannot be finished, its effects become unknown."""
        relevant = method in self.reach.relevant
        habit = self._habit(method, arguments)
        if self._repeats[habit] >= 2 or self._recurses(method):
            return self._give_up(method, arguments, habit is not None and relevant)
        floor, fork_limit, fuel, assumed = self.floor, self._fork_limit, self.fuel, self.assumed
        if len(self.stack) < _SHARED_DEPTH:
            self.floor += (fuel - floor) // 10
        forks = self.forks
        if exempt := relevant or method.name == "<clinit>":
            self._fork_limit = inf
        if watching := not relevant and self._fork_limit == inf:
            self._fork_limit = self.forks + _IDLE_FORKS
        self.stack.append(frame := Frame(method, arguments, self.doubt))
        self.fuel -= 20
        try:
            if method.body is None:
                method.body = Body(method)
                self.fuel -= 10 * len(method.body.instructions)
            self.ran.add(method)
            return self._traced(execute(self, frame, method.body), method, arguments)
        except Unpromising:
            if not watching:
                raise
            return self._give_up(method, arguments, False)
        except (OutOfSteps, RecursionError):
            return self._give_up(method, arguments, True)
        except DAMAGE:
            self.gaps[f"{method.symbol} holds invalid code"] = None
            return self._give_up(method, arguments, False)
        finally:
            self.stack.pop()
            self.floor, self.assumed = floor, assumed
            self._fork_limit = fork_limit + exempt * (self.forks - forks)
            if habit and self.doubt != frame.doubt and fuel - self.fuel > _COSTLY:
                self._repeats[habit] += 1

    def _habit(self, method: Method, arguments: list[Value]) -> object:
        """Once the budget is tight, a costly call is not repeated with the same known arguments."""
        if self.fuel > self.budget * 0.8:
            return None
        inside = (contents(a.state)[:16] if type(a) is Obj else [a] for a in arguments)
        return method, *(v.shown for values in inside for v in values if type(v) is Text)

    def _recurses(self, method: Method) -> bool:
        """Recursion goes on only while everything is known."""
        if self.stack and self.stack[0].doubt != self.doubt:
            active = [frame for frame in self.stack if frame.method is method]
            self.fuel -= len(self.stack) // 8
            if len(active) > 1 and active[-2].doubt != self.doubt:
                return True
        return len(self.stack) >= _MAX_DEPTH

    def _give_up(self, method: Method, arguments: list[Value], for_budget: bool) -> Value:
        if for_budget and method.owner.own:
            self.unfinished[method] = None
        self.doubt += _FORK_DOUBT
        self.risks += 1
        unknown = self.fields.abandon(method, arguments)
        return 0 if method.descriptor.endswith("V") else unknown

    def _traced(self, result: Value, method: Method, arguments: list[Value]) -> Value:
        if type(result) is not Text or not method.owner.own or any(a is result for a in arguments):
            return result
        trace = Trace(f"returned by {method.symbol}", (*map(trace_of, arguments), result.trace))
        return Text(result.parts, trace, result.fields, result.interned)

    def fork(self) -> None:
        self.forks += 1
        self.doubt += _FORK_DOUBT
        self.fuel -= 30
        if self.forks > self._fork_limit:
            raise Unpromising

    def pay_for_heap(self) -> None:
        self.fuel -= self.heap.work
        self.heap.work = 0

    def combiner(self, left: Guard, right: Guard) -> Combine:
        """Merges two paths' values so that those from one side stay together."""
        self._merges += 1
        left, right = left | {self._merges}, right | {-self._merges}

        def combine(a: Value, b: Value) -> Value:
            if type(a) is not Unknown:
                if same(a, b):
                    return a
            elif type(b) is Unknown and not (a.aliases or b.aliases or a.least or b.least):
                self.fuel -= 12
                return a if a.cause in (b.cause, cause_of((a, b))) else b
            self.fuel -= 50 if Choice in (type(a), type(b)) else 12
            both = choose(((a, left), (b, right)))
            self.fuel -= len(getattr(both, "aliases", ())) // 4
            return both

        return combine

    def each(self, values: Sequence[Value], action: Callable[..., Value]) -> Value:
        """Do something that has effects for each combination of the values, and merge the ends."""
        if Choice not in map(type, values):
            return action(*values)
        if (cases := combinations(values, self.assumed)) is None:
            return action(*(blur([v]) if type(v) is Choice else v for v in values))
        if len(cases) == 1:
            return action(*cases[0][0])
        assumed, scope = self.assumed, Scope(self.heap)
        results: list[Option] = []
        start, thrown = scope.capture(), None
        merged, earlier = start, ALWAYS
        outer, seen = self.sightings.case, [Case() for _ in cases]
        try:
            for (chosen, guard), case in zip(cases, seen, strict=True):
                self.fuel -= 60
                self.assumed, self.sightings.case = assumed | guard, case
                scope.restore(start)
                try:
                    result = action(*chosen)
                except Thrown as error:
                    thrown = error
                    continue
                end = scope.capture()
                merged = scope.merge(merged, end, self.combiner(earlier, guard)) if results else end
                earlier = earlier & guard if results else guard
                results.append((result, guard))
            scope.restore(merged)
        finally:
            self.assumed, self.sightings.case = assumed, outer
            scope.close()
            if any(seen) and not self.sightings.note_rivals(seen) and self.stack:
                self.unfinished[self.stack[-1].method] = None
        self.pay_for_heap()
        if thrown and not results:
            raise thrown
        self.risks += bool(thrown)
        return choose((0 if result is None else result, guard) for result, guard in results)

    def instantiate(self, name: str) -> Obj:
        self.fuel -= 4
        if (cls := self.program.classes.get(name)) and not cls.opaque:
            self.fields.statics(cls)
            self.instantiated.add(name)
        return self.heap.new(name, {})

    def is_own(self, obj: Obj) -> bool:
        return obj.cls in self.program.classes and self.program.classes[obj.cls].own

    def is_run(self, value: Value) -> bool:
        """Whether this is an object of a class whose own code is run, rather than modelled."""
        cls = self.program.classes.get(value.cls) if type(value) is Obj else None
        return bool(cls and not cls.opaque)

    def state_of(self, obj: Obj) -> Any:
        if obj.born < self.started:
            self.reads.setdefault((obj, None), obj.state)
        if obj.copied and (now := self.state_of(obj.copied[0])) is not obj.copied[1]:
            return Unknown("a view of something that has changed", vague(contents(now)).aliases)
        return obj.state

    def dereference(self, value: Value) -> Value:
        """A null may only mean that we run things in another order, unless the code expects it."""
        if type(value) is not int:
            return value
        if self.stack and self.stack[-1].catches_null:
            raise Thrown("java.lang.NullPointerException")
        return Unknown(NULL)

    def spoil(self, value: Value, cause: str, keeping: Sequence[Value] = ()) -> None:
        """Forget what is in an array, builder, collection or stream, and in those that it holds."""
        pending, seen = list(objects_in(value)), set()
        while pending:
            obj = pending.pop()
            obj = obj.inner or obj
            self.fuel -= 1
            if obj in seen or self.is_run(obj):
                continue
            seen.add(obj)
            pending += filter(None, [obj.base])
            state = obj.state
            if type(state) is Unknown and not any(type(kept) is not int for kept in keeping):
                continue
            held = vague([*contents(state), *keeping]).aliases
            pending += () if keeping else held
            unknown = Unknown(cause, held)
            sized = obj.cls[0] == "[" and type(state) is list
            self.fuel -= 10 + len(contents(state)) // 8
            self.heap.assign(obj, [unknown] * len(state) if sized else unknown)
