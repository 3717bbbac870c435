"""Reflection and lambdas."""

import re
from typing import TYPE_CHECKING, NamedTuple

from luduan_tools.android.dalvik.display import BOX_OF, to_text
from luduan_tools.android.dalvik.instructions import CLASS
from luduan_tools.android.dalvik.models.builders import join
from luduan_tools.android.dalvik.models.registry import Call, NotKnown, harmless, model
from luduan_tools.android.dalvik.program import parameters_of, result_of
from luduan_tools.android.dalvik.tasks import Task
from luduan_tools.android.dalvik.values import OBJECT, Const, Text, Unknown, Value, lift, text
from luduan_tools.android.dex.encoding import Encoded, Tag
from luduan_tools.android.dex.file import Dex, Reference, descriptor_of, dotted

if TYPE_CHECKING:
    from luduan_tools.android.dalvik.machine import Machine

_CLASS, _REFLECT = "java.lang.Class", "java.lang.reflect"
_HANDLE_KINDS = {4: "static", 5: "virtual", 6: "new", 7: "direct", 8: "virtual"}
# Android starts these only if the manifest names them.
_DECLARED = re.compile(r"Landroid.*(Activity|Service|Receiver);")
# What reflection does not state: the results of platform methods that do not give an object.
_RESULTS = {
    "decode": "[B", "getBytes": "[B", "doFinal": "[B", "digest": "[B", "toCharArray": "[C",
    "toByteArray": "[B", "getEncoded": "[B", "parseInt": "I", "length": "I", "charAt": "C",
}  # fmt: skip


class Lambda(NamedTuple):
    name: str
    kind: str
    target: Reference
    captured: tuple[Value, ...]

    def call(self, m: "Machine", reference: Reference, arguments: list[Value]) -> Value:
        if reference.name != self.name:
            return Unknown(f"the default method {reference.name}")
        given = [*self.captured, *arguments]
        return _invoke(m, self.kind, self.target, given, len(result_of(reference.descriptor)) > 1)


def _invoke(
    m: "Machine", kind: str, target: Reference, given: list[Value], boxed: bool = True
) -> Value:
    """Call with arguments that may be boxed."""
    given = [m.instantiate(target.owner), *given] if kind == "new" else given
    kinds = ["L"] * (kind != "static") + parameters_of(target.descriptor)
    if len(kinds) != len(given):
        return Unknown("a call with the wrong arguments")
    plain = [
        lift(lambda one: one.data if type(one) is Const else one, [value], m.assumed)
        if kind in BOX_OF
        else value
        for value, kind in zip(given, kinds, strict=True)
    ]
    result = m.calls.invoke("direct" if kind == "new" else kind, target, plain)
    if kind == "new":
        return result or given[0]
    box = BOX_OF.get(result_of(target.descriptor))
    return Const(box, result) if box and boxed else result


def link(m: "Machine", dex: Dex, site: list[Encoded], captured: list[Value]) -> Value:
    """`invoke-custom`, for the two factories that javac uses."""
    factory = dex.method(dex.method_handle(site[0].value)[1]).name
    signature = dex.prototype(site[2].value)
    if factory in ("metafactory", "altMetafactory"):
        kind, index = dex.method_handle(site[4].value)
        made = Lambda(
            dex.string(site[1].value), _HANDLE_KINDS[kind], dex.method(index), tuple(captured)
        )
        return Const(result_of(signature), made)
    if factory == "makeConcatWithConstants" and site[3].tag == Tag.STRING and len(site) == 4:
        values = (
            to_text(m, *pair) for pair in zip(captured, parameters_of(signature), strict=True)
        )
        pieces = re.split("(\1)", dex.string(site[3].value))
        return join(m, [next(values, 0) if piece == "\1" else text(piece) for piece in pieces])
    return m.calls.unmodelled(Reference(OBJECT, factory, signature), captured)


def release(m: "Machine", value: Const) -> None:
    """A lambda that a library is given may be called, and a class may be instantiated."""
    if isinstance(made := value.data, Lambda):
        count = len(parameters_of(made.target.descriptor)) + (made.kind in ("virtual", "direct"))
        given = [
            *made.captured,
            *[Unknown("an argument of a callback")] * (count - len(made.captured)),
        ]
        key, method = (
            m.agenda.key_of(value, (made.target, m.calls.context())),
            m.program.method(*made.target),
        )
        m.agenda.later(Task(key, method, lambda: _invoke(m, made.kind, made.target, given)))
    elif (
        value.cls == CLASS
        and (cls := m.program.classes.get(value.data))
        and cls.own
        and cls.concrete
    ):
        lineage = m.program.lineage(cls.name)
        if m.program.callbacks(cls.name) and not any(map(_DECLARED.fullmatch, lineage)):
            m.agenda.later(Task(cls, None, lambda: m.calls.create(cls)))


@model(
    f"{_CLASS} java.lang.ClassLoader dalvik.system.DexFile",
    "forName loadClass",
    pure=True,
    fallible=True,
)
def _for_name(c: Call, *given: Value) -> Const:
    name = descriptor_of(c.plain(given[not c.static]))
    if (cls := c.m.program.classes.get(name)) and not cls.opaque and c.static:
        c.m.fields.statics(cls)
    c.m.risks += cls is None and not name.startswith(("Ljava/", "Ljavax/", "Landroid/util/"))
    return Const(CLASS, name)


model(_CLASS, "getName", pure=True)(lambda c, cls: text(dotted(cls.data)))
model(_CLASS, "getSimpleName", pure=True)(
    lambda c, cls: text(re.split(r"[.$]", dotted(cls.data))[-1])
)
model(_CLASS, "desiredAssertionStatus", pure=True)(lambda c, cls: 0)
harmless(
    f"{_REFLECT}.AccessibleObject {_REFLECT}.Method {_REFLECT}.Field {_REFLECT}.Constructor",
    "setAccessible",
)


@model(
    _CLASS,
    "getMethod getDeclaredMethod getConstructor getDeclaredConstructor",
    pure=True,
    telling=True,
)
def _get_method(c: Call, cls: Const, *given: Value) -> Const:
    name = c.plain(given[0]) if len(given) == 2 else "<init>"
    start = f"({''.join(c.plain(given[-1]) or ())})"
    defined = (key for owner in c.m.program.defined(cls.data) for key in owner.methods)
    found = next((d for n, d in defined if n == name and d.startswith(start)), None)
    guessed = (
        "V"
        if name == "<init>"
        else cls.data
        if name == "getInstance"
        else _RESULTS.get(name, OBJECT)
    )
    return Const(c.result, Reference(cls.data, name, found or start + guessed))


@model(f"{_REFLECT}.Method", "invoke", telling=True, fallible=True)
def _invoke_method(c: Call, method: Value, receiver: Value, array: Value) -> Value:
    if type(method) is not Const:
        c.m.gaps["the app calls, by reflection, a method whose name is not known"] = None
    given, target = list(c.state(array, list)) if array else [], method.data
    defined = c.m.program.method(*target)
    if (
        defined.static
        if defined
        else receiver == 0 or getattr(receiver, "cls", None) == CLASS != target.owner
    ):
        return _invoke(c.m, "static", target, given)
    return _invoke(c.m, "virtual", target, [receiver, *given])


@model(f"{_CLASS} {_REFLECT}.Constructor", "newInstance", telling=True)
def _new_instance(c: Call, maker: Const, array: Value = 0) -> Value:
    target = Reference(maker.data, "<init>", "()V") if maker.cls == CLASS else maker.data
    return _invoke(c.m, "new", target, list(c.state(array, list)) if array else [])


@model(_CLASS, "getField getDeclaredField getFields getDeclaredFields", pure=True)
def _get_field(c: Call, cls: Const, name: Value = None) -> Const:
    if type(name) is not Text or name.known is None:
        c.m.fields.reflected |= {one: None for one in c.m.program.defined(cls.data) if one.own}
        raise NotKnown
    wanted = c.plain(name)
    kinds = (k for owner in c.m.program.defined(cls.data) for n, k in owner.fields if n == wanted)
    return Const(c.result, Reference(cls.data, wanted, next(kinds, OBJECT)))


@model(
    f"{_REFLECT}.Field", "get getInt getLong getBoolean set setInt setLong setBoolean", splits=False
)
def _access(c: Call, handle: Value, holder: Value, *new: Value) -> Value:
    fields = c.m.fields
    if new and type(handle) is not Const:
        for cls in list(fields.reflected):
            c.pay(8 * len(cls.fields))
            fields.statics(cls)
            for field in cls.fields.values():
                fields.add_stray(field.key, Unknown("a field that reflection sets"))
    field = c.m.program.field(handle.data)
    static = holder == 0 or bool(field.owner and field in field.owner.static_fields)
    box = BOX_OF.get(field.type) if len(c.name) == 3 else None
    if not new:
        value = fields.get_static(handle.data, field) if static else fields.get(holder, field)
        return Const(box, value) if box else value
    value = new[0].data if box and type(new[0]) is Const else new[0]
    return fields.put_static(field, value) if static else fields.put(holder, field, value)
