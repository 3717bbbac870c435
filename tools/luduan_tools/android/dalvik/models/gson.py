"""Gson, which binds JSON to the fields of the app's own classes."""

import re
from collections.abc import Iterator

from luduan_tools.android.dalvik.display import BOXES, gap
from luduan_tools.android.dalvik.models import maps
from luduan_tools.android.dalvik.models.containers import LIST
from luduan_tools.android.dalvik.models.registry import Call, NotKnown, model
from luduan_tools.android.dalvik.program import Class, Field
from luduan_tools.android.dalvik.values import (
    OBJECT,
    STRING,
    Const,
    Obj,
    Text,
    Unknown,
    Value,
    cause_of,
    text,
)

_GSON = "com.google.gson.Gson"
_OWN_RULES = "Gson's own rules"  # for names and types
_MAX_DEPTH = 3
_LEFT_OUT = 0x1080  # transient and synthetic fields
_ORDERED = "Ljava/util/LinkedHashMap;"
_VARIABLE = re.compile(r"(?<![\w/$])T\w+;")


def _signature(cls: Class, target: tuple[str, int] = ("class", 0)) -> str:
    """A type with its generic arguments, such as `Ljava/util/List<TT;>;`, if the DEX keeps it."""
    (marks,) = cls.annotations.get(target, [{}])
    return "".join(marks.get("Ldalvik/annotation/Signature;", {}).get("value", ()))


def _taken_apart(kind: str) -> tuple[str, list[str]]:
    """A generic type's class and arguments."""
    raw, _, inside = kind.removesuffix(">;").partition("<")
    arguments, start, depth = [], 0, 0
    for at, char in enumerate(inside, 1):
        depth += (char == "<") - (char == ">")
        if char in ";*" and not depth:
            arguments.append(inside[start:at].lstrip("+"))
            start = at
    return raw + ";" * bool(inside), arguments


def _members(c: Call, name: str) -> Iterator[tuple[list[str], Field, str]]:
    """Each field that Gson sees, with its names in JSON and its generic type."""
    for cls in c.m.program.defined(name):
        fields, members = list(cls.fields.values())[len(cls.static_fields) :], cls.members
        for index, flags, field in zip(
            members.instance_fields, members.instance_flags, fields, strict=False
        ):
            (marks,) = cls.annotations.get(("field", index), [{}])
            renamed = marks.get("Lcom/google/gson/annotations/SerializedName;", {})
            names = [str(renamed.get("value", field.name)), *renamed.get("alternate", ())]
            if not flags & _LEFT_OUT:
                yield names, field, _signature(cls, ("field", index)) or field.type


@model("com.google.gson.reflect.TypeToken", "getType", pure=True)
def _type(c: Call, token: Obj) -> Const:
    _, (kind,) = _taken_apart(_signature(c.m.program.classes[token.cls]))
    return Const(c.result, kind)


def _require_usual(gson: Value) -> None:
    if cause_of([gson]) == _OWN_RULES:
        raise NotKnown


@model(_GSON, "fromJson", pure=True, telling=True, fallible=True)
def _from_json(c: Call, gson: Value, source: Value, target: Const) -> Value:
    _require_usual(gson)
    return _bind(c, maps.parse(c, source), target.data)


def _bind(c: Call, node: Value, kind: str) -> Value:
    if (node := maps.or_null(node)) == 0:
        return 0
    raw, arguments = _taken_apart(kind)
    new, is_a, last = c.m.heap.new, c.m.program.is_a, [OBJECT, *arguments][-1]
    if type(node) is not Obj:
        if kind in BOXES:
            return Const(kind, maps.coerce(c, node, BOXES[kind]))
        if len(kind) == 1 or kind == STRING or (kind == OBJECT and type(node) is Text):
            return maps.coerce(c, node, kind)
    elif type(node.state) is list:
        if raw[0] == "[":
            return new(raw, [_bind(c, item, kind[1:]) for item in node.state], node.trace)
        if is_a(LIST, raw):
            return new(LIST, [_bind(c, item, last) for item in node.state], node.trace)
    elif is_a(_ORDERED, raw) and arguments[:1] in ([], [STRING]):
        entries = {key: _bind(c, value, last) for key, value in node.state.items()}
        return new(raw if raw.endswith("HashMap;") else _ORDERED, entries, node.trace)
    elif (cls := c.m.program.classes.get(raw)) and cls.own:
        return _object(c, node, cls, arguments)
    return Unknown("a type that Gson fills in")


def _object(c: Call, node: Obj, cls: Class, arguments: list[str]) -> Obj:
    obj = c.m.instantiate(cls.name)
    if constructor := cls.methods.get(("<init>", "()V")):
        c.m.run(constructor, [obj])
    variables = (f"T{name};" for name in re.findall(r"(\w+):", _signature(cls)))
    bound = dict(zip(variables, arguments, strict=False))
    for names, field, generic in _members(c, cls.name):
        kind = (
            _VARIABLE.sub(lambda v: bound.get(v[0], v[0]), generic)
            if field.owner is cls
            else generic
        )
        for name, value in node.state.items():
            if name in names and (maps.or_null(value) != 0 or len(kind) > 1):
                c.m.fields.put(obj, field, _bind(c, value, kind))
        c.pay(len(node.state))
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
            (text(names[0]), c.m.fields.get(value, field))
            for names, field, _ in _members(c, value.cls)
        ]
    else:
        pairs = maps.entries(c, value)
    for name, member in pairs:
        if member != 0:
            c.see(
                "param", member if type(member) is Text else Unknown(cause_of([member])), name=name
            )
            _report(c, member, depth - 1)
