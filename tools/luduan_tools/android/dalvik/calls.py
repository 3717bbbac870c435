"""Decides what a call is: the app's code, a library's, a sink, a model, or unknown."""

import re
from collections.abc import Collection
from functools import partial
from itertools import chain, repeat
from typing import TYPE_CHECKING, NamedTuple

from luduan_tools.android.dalvik import platform, sinks
from luduan_tools.android.dalvik.heap import contents
from luduan_tools.android.dalvik.models import dynamic, native
from luduan_tools.android.dalvik.models.registry import MODELS, Call, Model, NotKnown
from luduan_tools.android.dalvik.program import Class, Method, parameters_of, result_of
from luduan_tools.android.dalvik.reach import Interest
from luduan_tools.android.dalvik.tasks import GIVEN_INTENT
from luduan_tools.android.dalvik.values import (
    OBJECT,
    STRING,
    UNMODELLED,
    Choice,
    Const,
    Obj,
    Text,
    Unknown,
    Value,
    cause_of,
    class_of,
    either,
    not_null,
    objects_in,
    options,
)
from luduan_tools.android.dex.encoding import Encoded
from luduan_tools.android.dex.file import NATIVE, Dex, Reference, dotted

if TYPE_CHECKING:
    from luduan_tools.android.dalvik.machine import Machine

_MAX_TARGETS = 4
_COMMONPLACE = {"_", "tag", "log", "message", "interval", "name", "entry"}
# The models of these keep their state beside the fields of a subclass.
_SHARING = re.compile(
    r"L(java/lang/(?!String)|android/os/|dalvik/|java/util/concurrent/FutureTask)"
)
# Hostile or unusual code gives a model arguments that it does not expect.
_MISFIT = (NotKnown, TypeError, ValueError, LookupError, AttributeError, ArithmeticError)


class Outside(NamedTuple):
    """What is known of a method that is not the app's own."""

    reference: Reference  # its owner is the first class that is not the app's
    parameters: list[str]
    model: Model | None
    sink: sinks.Sink | None
    source: str | None
    fallible: bool


class Calls:
    def __init__(self, m: "Machine") -> None:
        self.m = m
        self._natives = native.Natives(m)
        self._outside: dict[tuple[str | None, Reference], Outside] = {}

    def outside(self, actual: str | None, reference: Reference) -> Outside:
        if found := self._outside.get((actual, reference)):
            return found
        program, (owner, name, descriptor) = self.m.program, reference
        lineage = [*program.lineage(actual or owner)[:-1], *program.lineage(owner), "*"]
        foreign = [c for c in lineage if not (c in program.classes and program.classes[c].own)]
        lineage = [owner] if name == "<init>" else foreign
        parameters = parameters_of(descriptor)
        model = next(filter(None, (MODELS.get((cls, name)) for cls in lineage)), None)
        sink = next(filter(None, (sinks.find(cls, name, parameters) for cls in lineage)), None)
        named = Reference(owner if owner in foreign else foreign[0], name, descriptor)
        source = platform.source_of(named.owner, name)
        found = Outside(
            named, parameters, model, sink, source, platform.is_fallible(named.owner, name)
        )
        self._outside[actual, reference] = found
        return found

    def interest(self, reference: Reference) -> Interest:
        found = self.outside(None, reference)
        roles = {role.name for role in found.sink.roles} if found.sink else set()
        if roles - _COMMONPLACE or reference.owner.startswith(("Ljavax/crypto/", "Ljava/net/")):
            return Interest.HIGH
        return Interest.LOW if roles or (found.model and found.model.telling) else Interest.NONE

    def invoke(self, kind: str, reference: Reference, arguments: list[Value]) -> Value:
        m = self.m
        if kind == "static":
            return self._dispatch(reference.owner, None, reference, arguments, static=True)
        receiver, rest = not_null(arguments[0]), arguments[1:]
        if type(receiver) is Choice:
            return m.each([receiver], lambda one: self.invoke(kind, reference, [one, *rest]))
        arguments = [receiver := m.dereference(receiver), *rest]
        if kind != "virtual":
            return self._dispatch(reference.owner, None, reference, arguments)
        if type(receiver) is Unknown:
            return self._on_unknown(reference, arguments)
        if type(receiver) is Const and isinstance(receiver.data, dynamic.Lambda):
            return receiver.data.call(m, reference, rest)
        actual = class_of(receiver)
        return self._dispatch(actual or reference.owner, actual, reference, arguments)

    def virtual(self, receiver: Value, name: str, descriptor: str, *arguments: Value) -> Value:
        reference = Reference(class_of(receiver) or OBJECT, name, descriptor)
        return self.invoke("virtual", reference, [receiver, *arguments])

    def _dispatch(
        self,
        start: str,
        actual: str | None,
        reference: Reference,
        arguments: list[Value],
        static: bool = False,
    ) -> Value:
        m = self.m
        method = m.program.method(start, reference.name, reference.descriptor)
        if method and method.owner.own:
            return self._own(method, arguments)
        outside = self.outside(actual, reference)
        if (
            method
            and method.code_at
            and not (outside.sink or (method.owner.name, method.name) in MODELS)
            and not (outside.model and method.owner.opaque)
            and _runs(method, arguments)
        ):
            m.fields.statics(method.owner)
            return m.run(method, arguments)
        if outside.sink:
            sinks.reach(m, outside.sink, outside.reference, outside.parameters, arguments)
        if not outside.model:
            return self._unknown(outside, arguments)
        call = Call(m, outside.reference, outside.parameters, static)
        stores = not (outside.model.splits or outside.model.pure)
        if not (stores or reference.descriptor.endswith("Z")):  # any other call fails on a null
            kinds = zip(["L"] * (not static) + outside.parameters, arguments, strict=False)
            arguments = [a if len(kind) == 1 else not_null(a) for kind, a in kinds]
        if outside.model.splits:
            return m.each(arguments, partial(self._model, outside, call))
        return self._model(outside, call, *arguments)

    def _own(self, method: Method, arguments: list[Value]) -> Value:
        m = self.m
        if method.static:
            m.fields.statics(method.owner)
        if method.flags & NATIVE:
            return m.each(arguments, lambda *chosen: self._natives.call(method, list(chosen)))
        if not method.code_at:
            return self._abstract(method, arguments)
        decodes = result_of(method.descriptor) in (STRING, "[B", "[C")
        if decodes or method.name == "<init>":
            m.decoders.read_all(arguments)
        if decodes and method not in m.reach.relevant:  # so that each input is decoded apart
            return m.each(arguments, lambda *chosen: m.run(method, list(chosen)))
        return m.run(method, arguments)

    def _abstract(self, method: Method, arguments: list[Value]) -> Value:
        remote = sinks.reach_remote(self.m, method, arguments[1:])
        cause = "the network" if remote else f"an unknown implementation of {method.symbol}"
        for argument in arguments[1:]:
            self.m.spoil(argument, cause)
        self.m.risks += 1
        return Unknown(cause)

    def _on_unknown(self, reference: Reference, arguments: list[Value]) -> Value:
        """Try each object that the receiver might be, else each class that has been created."""
        m, (receiver, *rest) = self.m, arguments
        fitting = [
            obj
            for obj in receiver.aliases
            if m.is_own(obj) and m.program.is_a(obj.cls, reference.owner)
        ]
        if fitting:
            some = either(Unknown(receiver.cause), *fitting[:_MAX_TARGETS])
            return m.each([some], lambda one: self.invoke("virtual", reference, [one, *rest]))
        declared = m.program.method(*reference)
        if not (declared and declared.owner.own):
            return self._dispatch(reference.owner, None, reference, arguments)
        created = [
            c for c in m.program.descendants.get(reference.owner, ()) if c.name in m.instantiated
        ]
        found = (m.program.method(cls.name, *reference[1:]) for cls in created)
        targets = list(dict.fromkeys(filter(None, found))) or [declared]
        if len(targets) > _MAX_TARGETS:
            for target in targets:
                m.fields.abandon(target, rest if target.static else arguments)
                if target in m.reach.relevant and target not in m.ran:
                    m.agenda.later(m.agenda.callback(receiver, target))
            return Unknown(receiver.cause)
        result = m.each(
            [either(*range(len(targets)))],
            lambda index: self._dispatch(targets[index].owner.name, None, reference, arguments),
        )
        # A class that is yet to be created may answer otherwise.
        return (
            result
            if len(m.reach.overrides(reference)) <= 1
            else either(result, Unknown(receiver.cause))
        )

    def _model(self, outside: Outside, call: Call, *arguments: Value) -> Value:
        m, model = self.m, outside.model
        assert model
        m.fuel -= 15
        constructs = outside.reference.name == "<init>"
        first: Value = arguments[0] if arguments and not call.static else None
        if constructs and m.is_run(first) and not _SHARING.match(owner := outside.reference.owner):
            if not owner.startswith("Ljava/util/") or owner.startswith("Ljava/util/zip"):
                return self._unknown(outside, list(arguments))  # it may override what we model
            first.inner = m.heap.new(owner, {})
        given = [(a.inner or a) if type(a) is Obj else a for a in arguments]
        try:
            result = model.function(call, *given)
        except _MISFIT:
            m.risks += model.fallible
            # An overload that fills an array gives back at most a count.
            fills = call.result in "VI" and any(kind[0] == "[" for kind in call.parameters)
            return self._unknown(outside, list(arguments), harmless=model.pure and not fills)
        return 0 if result is None else result

    def unmodelled(self, reference: Reference, arguments: list[Value]) -> Value:
        return self._unknown(self.outside(None, reference), arguments)

    def _unknown(self, outside: Outside, arguments: list[Value], harmless: bool = False) -> Value:
        m, (owner, name, descriptor) = self.m, outside.reference
        m.doubt += 2
        m.fuel -= 20
        m.risks += outside.fallible
        cause = outside.source or cause_of(arguments, f"{UNMODELLED}{dotted(owner)}.{name}")
        receiver = arguments[0] if len(arguments) > len(outside.parameters) else None
        reads = harmless or name in platform.READERS
        kinds = chain(outside.parameters, repeat(OBJECT))
        for argument, kind in zip(arguments[receiver is not None :], kinds, strict=False):
            if not (harmless or outside.sink or owner.endswith(("Exception;", "Error;"))):
                sinks.sent(m, argument, sinks.api_of(outside.reference))
            if not harmless:
                earlier = len(m.agenda.put_off)
                self.release(argument, cause, spoil=not (reads or outside.sink))
                if len(m.agenda.put_off) > earlier and platform.is_prompt(kind):
                    m.agenda.anticipate(m.agenda.put_off[earlier:])
            if not (reads or outside.sink or owner.startswith("Ljava/")):
                m.fields.forget(argument, cause)
        if not reads or name in ("<init>", "write", "print", "println", "printf", "format"):
            m.spoil(receiver, cause, keeping=arguments[1:] or [0])
        if m.is_run(receiver) and not reads and (name != "<init>" or outside.sink):
            self.release(receiver, cause, spoil=False)
        if name == "<init>":
            return Unknown(cause) if owner == STRING else 0
        if owner.startswith(self.own_prefix):
            m.gaps[f"the code of {dotted(owner)} is not in this file"] = None
        return 0 if descriptor.endswith("V") else Unknown(cause)

    @property
    def own_prefix(self) -> str:
        package = self.m.apk and self.m.apk.package
        return f"L{package.replace('.', '/')}/" if package else "\0"

    def context(self) -> tuple[tuple[Method, int], ...]:
        """The calls that led here. Recursion and depth must not make every visit a new one."""
        return tuple((frame.method, frame.at) for frame in self.m.stack[:1] + self.m.stack[-4:])

    def release(self, value: Value, cause: str, spoil: bool = True, depth: int = 2) -> None:
        """Hand a value to code that is not run: it may be changed, called back or instantiated."""
        m = self.m
        for one in [*(option for option, _ in options(value)), *getattr(value, "aliases", ())]:
            m.fuel -= 1
            if type(one) is Const:
                dynamic.release(m, one)
            elif type(one) is Obj and m.is_own(one):
                if one not in m.components:
                    # Objects that can hold nothing are the same work, wherever they are made.
                    holds = any(
                        c.members.instance_fields for c in m.program.defined(one.cls) if c.own
                    )
                    m.agenda.adopt(one, self.context() if holds else None)
            elif type(one) is Obj and depth:
                for held in contents(one.state)[:64]:
                    if type(held) is not int:
                        self.release(held, cause, False, depth - 1)
        if spoil and (objects := list(objects_in(value))):
            m.shared.update(obj.inner or obj for obj in objects)
            m.spoil(value, cause)

    def create(
        self, cls: Class, handlers: Collection[str] = (), intent: Value = 0, key: object = None
    ) -> Obj:
        """Make a component, a fragment or a worker, and start it as the platform would."""
        m = self.m
        obj, key = m.instantiate(cls.name), key or cls
        if intent:
            obj.state[GIVEN_INTENT] = intent
        m.components.add(obj)
        if m.application_class is cls:
            m.application = obj
        constructors = [one for one in cls.methods.values() if one.name == "<init>" and one.code_at]
        if constructors:
            m.agenda.now(m.agenda.callback(obj, min(constructors, key=lambda c: len(c.parameters))))
        callbacks = m.program.callbacks(cls.name)
        for name in platform.LIFECYCLE:
            for method in (one for one in callbacks if one.name == name):
                task = m.agenda.callback(obj, method, key)
                if name in ("attachBaseContext", "onAttach", "onCreate"):
                    m.agenda.now(task)  # these come once in an object's life
                else:
                    m.agenda.soon(task)
        m.agenda.adopt(obj, key)
        for method in m.program.methods_of(cls.name):
            if method.name in handlers and method.descriptor == "(Landroid/view/View;)V":
                m.agenda.later(m.agenda.callback(obj, method, key))
        return obj

    def link(self, dex: Dex, site: list[Encoded], captured: list[Value]) -> Value:
        return dynamic.link(self.m, dex, site, captured)


def _runs(method: Method, arguments: list[Value]) -> bool:
    """Of a library that is otherwise left unrun, a static decoder of known values still is."""
    if not method.owner.opaque:
        return True
    plain = all(
        type(a) is int
        or (type(a) is Text and a.known is not None)
        or (type(a) is Obj and a.cls in ("[B", "[C"))
        for a in arguments
    )
    return method.static and plain and result_of(method.descriptor) in (STRING, "[B", "[C")
