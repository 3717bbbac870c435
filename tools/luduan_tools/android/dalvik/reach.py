"""A call graph of the app's own code: what can reach a sink, and what unrun code could change."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from enum import IntEnum
from functools import cache, partial
from typing import TypeVar

from luduan_tools.android.dalvik.flow import Body
from luduan_tools.android.dalvik.program import Field, Method, Program
from luduan_tools.android.dalvik.values import OBJECT
from luduan_tools.android.damage import DAMAGE
from luduan_tools.android.dex import opcodes
from luduan_tools.android.dex.file import ABSTRACT, NATIVE, Dex, Reference
from luduan_tools.android.dex.sweep import Sweep
from luduan_tools.contract.findings import Skipped

T = TypeVar("T")

_READS, _WRITES = opcodes.opcodes("54 62"), opcodes.opcodes("59-5f 67-6d")
_CREATES = opcodes.opcodes("1c 22")
_COPIES, _RESULTS, _STORES = map(opcodes.opcodes, ("07-09 46", "0c 23", "4b-51"))
_MAX_OVERRIDES = 64


class Interest(IntEnum):
    """How much a call may tell an analyst."""

    NONE = 0
    LOW = 1
    HIGH = 2


class Reach:
    def __init__(self, program: Program, interest: Callable[[Reference], Interest]) -> None:
        self.program = program
        self.gaps: list[Skipped] = []
        self._interest = interest
        self._calls: dict[Method, dict[Method, None]] = {}
        self._reads: dict[Method, list[Field]] = {}
        self._writes: dict[Method, list[Field]] = {}
        self.with_sinks: dict[Method, Interest] = {}
        self._abandoned: set[Method] = set()
        for item in program.code.sweeps(program.code.ownership.owns):
            if isinstance(item, Skipped):
                self.gaps.append(item)
            else:
                self._add(item[1])
        callers: dict[Method, list[Method]] = {}
        for caller, callees in self._calls.items():
            for callee in callees:
                callers.setdefault(callee, []).append(caller)
        high = [method for method, level in self.with_sinks.items() if level is Interest.HIGH]
        self.relevant, self.promising = (
            set(_closure(starts, lambda method: callers.get(method, ()), set()))
            for starts in (self.with_sinks, high)
        )

    def _add(self, swept: Sweep) -> None:
        dex = swept.dex
        own = [cls for cls in self.program.own if cls.dex is dex]
        methods = {method.index: method for cls in own for method in cls.methods.values()}

        def uses(codes: list[int], resolve: Callable[[int], T]) -> Iterator[tuple[Method, T]]:
            resolve = cache(resolve)
            for caller, _, index in swept.rows(codes):
                if caller in methods:
                    try:
                        yield methods[caller], resolve(index)
                    except DAMAGE:
                        continue  # running the method reports it

        for method, (sink, targets) in uses(opcodes.INVOKES, partial(self._targets, dex)):
            if sink:
                self.with_sinks[method] = max(sink, self.with_sinks.get(method, sink))
            if targets:
                self._calls.setdefault(method, {}).update(targets)
        for method, targets in uses(_CREATES, lambda i: self._on_creation(dex.type(i))):
            self._calls.setdefault(method, {}).update(targets)
        for codes, table in ((_READS, self._reads), (_WRITES, self._writes)):
            for method, field in uses(codes, lambda i: self.program.field(dex.field(i))):
                table.setdefault(method, []).append(field)

    def _targets(self, dex: Dex, index: int) -> tuple[Interest, dict[Method, None]]:
        reference = dex.method(index)
        declared = self.program.method(*reference)
        if declared and declared.owner.own:
            remote = (
                declared.flags & ABSTRACT
                and ("method", declared.index) in declared.owner.annotations
            )
            found = [declared, *self.overrides(reference)] if declared.overridable else [declared]
            return (
                Interest.HIGH if remote or declared.flags & NATIVE else Interest.NONE,
                dict.fromkeys(found),
            )
        called_back = self.overrides(reference) if reference.owner != OBJECT else []
        return self._interest(reference), dict.fromkeys(called_back)

    def overrides(self, reference: Reference) -> list[Method]:
        """The app's methods that a virtual call may run."""
        owner, name, descriptor = reference
        below = self.program.descendants.get(owner, [])[:_MAX_OVERRIDES]
        found = (self.program.method(cls.name, name, descriptor) for cls in below)
        return list(dict.fromkeys(m for m in found if m and m.code_at and m.owner.own))

    def _on_creation(self, name: str) -> dict[Method, None]:
        cls = self.program.classes.get(name)
        return dict.fromkeys(self.program.callbacks(name)) if cls and cls.own else {}

    def abandon(self, method: Method) -> Iterator[tuple[Field, bool]]:
        """Each field that a method or its callees use, and whether they write it, once in all."""
        for one in _closure([method], lambda m: self._calls.get(m, ()), self._abandoned):
            yield from ((field, False) for field in self._reads.get(one, ()))
            for field in [*self._writes.get(one, ()), *self._filled(one)]:
                fresh = one.name == "<init>" and field.owner is one.owner
                if not fresh or field in one.owner.static_fields:
                    yield field, True

    def _filled(self, method: Method) -> Iterator[Field]:
        """The fields into whose arrays a method stores. Those that it only looks in are tables."""
        if not any(field.type[0] == "[" for field in self._reads.get(method, ())):
            return
        held: dict[int, Field | None] = {}
        with suppress(*DAMAGE):
            for _, opcode, operands, _ in (method.body or Body(method)).instructions:
                if opcode in _READS:
                    held[operands[0]] = self.program.field(method.owner.dex.field(operands[-1]))
                elif opcode in _COPIES or opcode in _RESULTS:
                    held[operands[0]] = held.get(operands[1]) if opcode in _COPIES else None
                elif opcode in _STORES and (field := held.get(operands[1])):
                    yield field


def _closure(
    starts: Iterable[Method], following: Callable[[Method], Iterable[Method]], seen: set[Method]
) -> Iterator[Method]:
    pending = list(starts)
    while pending:
        if (method := pending.pop()) not in seen:
            seen.add(method)
            pending += following(method)
            yield method
