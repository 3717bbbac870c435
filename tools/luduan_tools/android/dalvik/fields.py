"""Instance and static fields, and the initialisation of classes."""

from typing import TYPE_CHECKING, Any

from luduan_tools.android.dalvik import platform
from luduan_tools.android.dalvik.arithmetic import narrow
from luduan_tools.android.dalvik.control import Thrown
from luduan_tools.android.dalvik.heap import ANCIENT, Scope
from luduan_tools.android.dalvik.instructions import CLASS
from luduan_tools.android.dalvik.models.registry import CONSTANTS
from luduan_tools.android.dalvik.program import Class, Field, Method
from luduan_tools.android.dalvik.values import (
    ALWAYS,
    Choice,
    Const,
    Obj,
    Text,
    Trace,
    Unknown,
    Value,
    cause_of,
    either,
    lift,
    literal,
    not_null,
    objects_in,
    same,
)
from luduan_tools.android.damage import DAMAGE
from luduan_tools.android.dex.encoding import Encoded, Tag
from luduan_tools.android.dex.file import Reference, dotted

if TYPE_CHECKING:
    from luduan_tools.android.dalvik.machine import Machine

Reads = dict[tuple[Obj, str | None], Any]  # by field, or by None for a container's whole state

WRITTEN = object()  # in a task's reads: it set the field before it looked


def held(obj: Obj, key: str | None) -> Any:
    return obj.state.get(key, 0) if key and type(obj.state) is dict else obj.state


class Fields:
    def __init__(self, m: "Machine") -> None:
        self.m = m
        self._statics: dict[Class, Obj] = {}
        # What an initialiser read, if it may have run later.
        self._premises: dict[Class, Reads] = {}
        # What a field of any object may also hold, through an unknown reference or unrun code.
        self.stray: dict[str, Value] = {}
        self._rewritten: set[str] = set()  # those of them that running code has set since
        self.reflected: dict[Class, None] = {}  # an unknown handle may be any of their fields
        self._exposed: dict[str, Unknown] = {}  # unrun code may have changed what these refer to

    def get(self, holder: Value, field: Field) -> Value:
        m = self.m
        if type(holder) is Choice:
            m.fuel -= 20
            return lift(lambda one: self.get(one, field), [not_null(holder)], m.assumed)
        m.fuel -= 2
        if type(holder) is not Obj or type(holder.state) is not dict:
            holder = m.dereference(holder)
            unknown = Unknown(
                cause_of([holder], f"the field {field.name}"),
                tuple(objects_in(self.stray.get(field.key, 0))),
            )
            return either(unknown, *(self.get(o, field) for o in getattr(holder, "aliases", ())))
        key = field.key
        value = holder.state.get(key, 0 if field.owner and not field.owner.opaque else None)
        if value is None:
            return Unknown(f"the platform's field {field.name}")
        if key in self.stray and not (
            key in self._rewritten and m.reads.get((holder, key)) is WRITTEN
        ):
            value = either(value, self.stray[key])
        if holder.born < m.started:
            m.reads.setdefault((holder, key), value)
        if type(value) is Text:
            if not (value.trace and value.trace.field == key):
                trace = Trace(f"kept in the field {key.rpartition(':')[0]}", (value.trace,), key)
                return Text(value.parts, trace, value.fields, value.interned)
        elif key in self._exposed and type(value) is Obj and value.cls.startswith("Ljava/"):
            m.spoil(value, self._exposed[key].cause)
        return value

    def put(self, holder: Value, field: Field, value: Value) -> None:
        m = self.m
        m.fuel -= 2
        if type(holder) is Choice:
            m.each([not_null(holder)], lambda one: self.put(one, field, value))
        elif type(holder) is Obj and type(holder.state) is dict:
            if (attempt := m.attempt) and m.risks != attempt.risks and holder.born < attempt.began:
                attempt.replaced.setdefault((holder, field.key), held(holder, field.key))
            m.heap.edit(holder)[field.key] = value
            if holder.born < m.started or field.key in self.stray:
                m.reads.setdefault((holder, field.key), WRITTEN)
                self._rewritten.add(field.key)
        elif field.owner and not field.owner.opaque:
            self.add_stray(field.key, value)
        else:
            m.calls.release(value, "the platform")

    def forget(self, value: Value, cause: str) -> None:
        """An object that has nothing to call back is handed over to be filled in, or read."""
        for obj in objects_in(value):
            plain = self.m.is_own(obj) and not self.m.program.callbacks(obj.cls)
            if plain and type(obj.state) is dict and "ordinal" not in obj.state:
                fields = (f for cls in self.m.program.defined(obj.cls) for f in cls.fields.values())
                unknown = Unknown(cause)
                state = {
                    field.key: either(unknown, obj.state.get(field.key, 0)) for field in fields
                }
                self.m.heap.assign(obj, obj.state | state)

    def add_stray(self, key: str, value: Value) -> None:
        self._rewritten.discard(key)
        self.stray[key] = either(self.stray.get(key, value), value)

    def get_static(self, reference: Reference, field: Field) -> Value:
        name = f"{dotted(reference.owner)}.{reference.name}"
        if name in CONSTANTS:
            return CONSTANTS[name]
        if field.owner and not field.owner.opaque:
            return self.get(self.statics(field.owner), field)
        return Unknown(platform.source_of(reference.owner, field.name) or f"the field {name}")

    def put_static(self, field: Field, value: Value) -> None:
        if field.owner and not field.owner.opaque:
            self.put(self.statics(field.owner), field, value)

    def statics(self, cls: Class) -> Obj:
        """A class is initialised once for all paths, as if before any of them."""
        if not (holder := self._statics.get(cls)):
            return self._initialise(cls)
        if premises := self._premises.get(cls):
            self.m.fuel -= len(premises)
            if not all(same(held(*cell), seen) for cell, seen in premises.items()):
                del self._premises[cls]
                for field in cls.static_fields:
                    self.add_stray(field.key, Unknown(f"when {dotted(cls.name)} is initialised"))
        return holder

    def _initialise(self, cls: Class) -> Obj:
        m, heap = self.m, self.m.heap
        sure = not (m.agenda.in_event or m.assumed or any(frame.undecided for frame in m.stack))
        outer, reads, started = (heap.nursery, m.assumed), m.reads, m.started
        scope = Scope(heap)
        m.reads, m.started = {}, heap.clock
        born: list[Obj] = []
        heap.nursery, m.assumed = born, ALWAYS
        self._statics[cls] = holder = heap.new(CLASS, {})
        finished = False
        try:
            constants = cls.dex.constants_at(cls.definition.values_at)
            for field, constant in zip(cls.static_fields, constants, strict=False):
                holder.state[field.key] = self._constant(cls, field, constant)
            if (parent := m.program.classes.get(cls.parents[0])) and not parent.opaque:
                self.statics(parent)
            if initialiser := cls.methods.get(("<clinit>", "()V")):
                m.run(initialiser, [])
            finished = True
        except (*DAMAGE, Thrown):
            pass
        finally:
            if not finished:
                holder.state = Unknown(f"the unfinished initialiser of {dotted(cls.name)}")
            scope.close()
            heap.nursery, m.assumed = outer
            for obj in born:
                obj.born = obj.stamp = ANCIENT
            inner, m.reads, m.started = m.reads, reads, started
        for (obj, key), seen in inner.items():
            if obj.born < started:
                reads.setdefault((obj, key), seen)
            # What it changed itself is a cache, and any component serves as a context.
            if (
                not sure
                and same(held(obj, key), seen)
                and m.components.isdisjoint(objects_in(seen))
            ):
                heap.freeze(obj)
                self._premises.setdefault(cls, {})[obj, key] = seen
        return holder

    @staticmethod
    def _constant(cls: Class, field: Field, constant: Encoded) -> Value:
        if constant.tag == Tag.STRING:
            string = cls.dex.string(constant.value)
            return literal(string, Trace(f'constant "{string:.80}" in {dotted(cls.name)}'))
        if constant.tag == Tag.TYPE:
            return Const(CLASS, cls.dex.type(constant.value))
        if constant.tag <= Tag.DOUBLE or constant.tag >= Tag.NULL:
            return narrow(constant.value, field.type)
        return Unknown(f"the field {field.name}")

    def abandon(self, method: Method, arguments: list[Value]) -> Unknown:
        """Assume the worst of a call that was not run to its end."""
        m = self.m
        unknown = Unknown(f"{method.symbol}, which was not evaluated to its end")
        self._rewritten.clear()
        for field, written in m.reach.abandon(method):
            if written:
                self.add_stray(field.key, unknown)
            else:
                self._exposed[field.key] = unknown
        for argument in arguments:
            if method.owner.own:
                m.spoil(argument, unknown.cause)
            else:
                m.calls.release(argument, unknown.cause)
        if method.name == "<clinit>" and method.owner in self._statics:
            self._statics[method.owner].state = unknown
        elif not method.static and arguments:
            for obj in objects_in(arguments[0]):
                if method.name == "<init>" or not m.is_own(obj):
                    m.heap.assign(obj, unknown)
        return unknown
