"""`Object`, `Enum`, and the null checks and helpers that compilers put everywhere."""

from luduan_tools.android.dalvik.control import Thrown
from luduan_tools.android.dalvik.display import to_text
from luduan_tools.android.dalvik.instructions import CLASS, identical
from luduan_tools.android.dalvik.models.builders import join
from luduan_tools.android.dalvik.models.registry import (
    Call,
    NotKnown,
    harmless,
    identity,
    model,
    table,
)
from luduan_tools.android.dalvik.values import (
    OBJECT,
    Choice,
    Const,
    Obj,
    Text,
    Unknown,
    Value,
    class_of,
)
from luduan_tools.android.dex.file import dotted

_OBJECT, _INTRINSICS = "java.lang.Object", "kotlin.jvm.internal.Intrinsics"
_THROWABLES = """java.lang.Throwable java.lang.Exception java.lang.RuntimeException
    java.lang.IllegalStateException java.lang.IllegalArgumentException"""

harmless(_OBJECT, "<init> notify notifyAll")
identity("java.util.Objects", "requireNonNull")
harmless(
    _INTRINSICS,
    """checkNotNull checkNotNullParameter checkNotNullExpressionValue checkParameterIsNotNull
    checkExpressionValueIsNotNull throwUninitializedPropertyAccessException""",
)
harmless("kotlin.io.CloseableKt", "closeFinally")
harmless("java.lang.Throwable", "printStackTrace addSuppressed")
model("java.util.Objects", "toString", pure=True)(lambda c, value: to_text(c.m, value))
model(_INTRINSICS, "stringPlus", pure=True, splits=False)(lambda c, *pieces: join(c.m, pieces))


@model(_OBJECT, "getClass", pure=True)
def _get_class(c: Call, this: Value) -> Const:
    if not (name := class_of(this)):
        raise NotKnown
    return Const(CLASS, name)


@model(_OBJECT, "clone", pure=True)
def _clone(c: Call, this: Obj) -> Obj:
    c.pay(len(c.state(this, object)))
    return c.m.heap.new(this.cls, this.state.copy(), this.trace)


@model(_OBJECT, "equals", pure=True)
def _equals(c: Call, a: Value, b: Value) -> int:
    if type(a) is type(b) is Const and Choice in (type(a.data), type(b.data)):
        raise NotKnown
    by_value = type(a) is Obj and a.cls[0] != "[" and not c.m.is_own(a)
    if (
        (found := identical(a, b)) is None
        or by_value
        or (type(a) is Const and type(a.data) not in (int, str))
    ):
        raise NotKnown
    return int(found)


@model("java.util.Objects", "equals", pure=True)
@model(_INTRINSICS, "areEqual", pure=True)
def _are_equal(c: Call, a: Value, b: Value) -> Value:
    return _equals(c, a, b) if a == 0 else c.m.calls.virtual(a, "equals", f"({OBJECT})Z", b)


@model("java.lang.Enum", "<init>")
def _enum(c: Call, this: Obj, name: Text, ordinal: int) -> None:
    c.edit(this, dict).update(name=name, ordinal=ordinal)


model("java.lang.Enum", "name toString", pure=True)(lambda c, this: this.state["name"])
model("java.lang.Enum", "ordinal", pure=True)(lambda c, this: this.state["ordinal"])


@model("java.lang.Enum", "valueOf", pure=True)
def _constant(c: Call, cls: Const, name: Value) -> Value:
    for value in c.m.fields.statics(c.m.program.classes[cls.data]).state.values():
        if (
            type(value) is Obj
            and type(value.state) is dict
            and c.plain(value.state.get("name", 0)) == c.plain(name)
        ):
            return value
    raise Thrown("java.lang.IllegalArgumentException")


@model(_THROWABLES, "<init>", splits=False)
def _throwable(c: Call, this: Obj, message: Value = 0, *cause: Value) -> None:
    if c.parameters[:1] == ["Ljava/lang/String;"]:
        c.edit(this, dict)["message"] = message
    c.edit(this, dict)["stack"] = _stack(c)


def _stack(c: Call) -> Obj:
    """Obfuscators make keys from their callers' names. The platform's own frames are unknown."""
    c.pay(16 * len(c.m.stack))
    frames = [Const("Ljava/lang/StackTraceElement;", f.method) for f in reversed(c.m.stack)]
    return c.m.heap.new("[Ljava/lang/StackTraceElement;", [*frames, *[Unknown("the platform")] * 8])


model("java.lang.Throwable", "getStackTrace", pure=True)(lambda c, this: this.state["stack"])
table(
    "java.lang.StackTraceElement",
    {
        "getMethodName": lambda method: method.name,
        "getClassName": lambda method: dotted(method.owner.name),
    },
)

model("java.lang.Throwable", "getMessage", pure=True)(lambda c, this: this.state["message"])
