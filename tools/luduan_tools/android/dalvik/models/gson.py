"""Gson, which binds JSON to the fields of the app's own classes."""

from collections.abc import Iterator

from luduan_tools.android.dalvik.display import gap
from luduan_tools.android.dalvik.models import maps
from luduan_tools.android.dalvik.models.containers import LIST
from luduan_tools.android.dalvik.models.registry import Call, NotKnown, model
from luduan_tools.android.dalvik.program import Field
from luduan_tools.android.dalvik.values import Const, Obj, Text, Unknown, Value, cause_of, text

_GSON = "com.google.gson.Gson"
_OWN_RULES = "Gson's own rules"  # for names and types
_MAX_DEPTH = 3


def _members(c: Call, name: str) -> Iterator[tuple[str, Field]]:
    """Each instance field, with its name in JSON."""
    for cls in c.m.program.defined(name):
        fields = list(cls.fields.values())[len(cls.static_fields) :]
        for index, field in zip(cls.members.instance_fields, fields, strict=False):
            (marks,) = cls.annotations.get(("field", index), [{}])
            renamed = marks.get("Lcom/google/gson/annotations/SerializedName;", {})
            yield str(renamed.get("value", field.name)), field


def _require_usual(gson: Value) -> None:
    if cause_of([gson]) == _OWN_RULES:
        raise NotKnown


@model(_GSON, "fromJson", pure=True, telling=True, fallible=True)
def _from_json(c: Call, gson: Value, source: Value, target: Const) -> Value:
    _require_usual(gson)
    return _bind(c, maps.parse(c, source), target.data)


def _bind(c: Call, node: Value, kind: str) -> Value:
    node = maps.or_null(node)
    if type(node) is not Obj:
        return node if node == 0 and len(kind) > 1 else maps.coerce(c, node, kind)
    cls = c.m.program.classes.get(kind)
    if type(node.state) is list:
        items = [_bind(c, item, kind[1:] if kind[0] == "[" else "L") for item in node.state]
        return c.m.heap.new(kind if kind[0] == "[" else LIST, items, node.trace)
    if not (cls and cls.own):
        return Unknown("a generic type that Gson fills in")
    obj = c.m.instantiate(kind)
    if constructor := cls.methods.get(("<init>", "()V")):
        c.m.run(constructor, [obj])
    for name, field in _members(c, kind):
        if name in node.state:
            c.m.fields.put(obj, field, _bind(c, node.state[name], field.type))
    return obj


@model(_GSON, "toJson", pure=True, telling=True)
def _to_json(c: Call, gson: Value, source: Value) -> Value:
    _require_usual(gson)
    _report(c, source, _MAX_DEPTH)
    return gap(source, otherwise="the JSON that Gson writes")


def _report(c: Call, value: Value, depth: int) -> None:
    if not depth or type(value) is not Obj or type(value.state) is not dict:
        return
    if c.m.is_own(value):
        pairs = [
            (text(name), c.m.fields.get(value, field)) for name, field in _members(c, value.cls)
        ]
    else:
        pairs = maps.entries(c, value)
    for name, member in pairs:
        if member != 0:
            c.see(
                "param", member if type(member) is Text else Unknown(cause_of([member])), name=name
            )
            _report(c, member, depth - 1)
