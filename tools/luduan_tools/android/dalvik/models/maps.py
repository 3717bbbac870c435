"""Maps, properties and JSON. The state of each is a dict, in which 0 stands for no entry."""

import json
import re
from functools import partial
from typing import Any

from luduan_tools.android.dalvik import sinks
from luduan_tools.android.dalvik.arithmetic import bits_of
from luduan_tools.android.dalvik.control import Thrown
from luduan_tools.android.dalvik.display import BOX_OF, BOXES, gap, to_text
from luduan_tools.android.dalvik.heap import contents, vague
from luduan_tools.android.dalvik.instructions import CLASS
from luduan_tools.android.dalvik.models import streams
from luduan_tools.android.dalvik.models.builders import join
from luduan_tools.android.dalvik.models.containers import (
    elements,
    in_hash_order,
    key_of,
    sought,
)
from luduan_tools.android.dalvik.models.registry import Call, NotKnown, model
from luduan_tools.android.dalvik.values import (
    OBJECT,
    STRING,
    Choice,
    Const,
    Obj,
    Text,
    Trace,
    Unknown,
    Value,
    cause_of,
    class_of,
    lift,
    not_null,
    text,
    to_units,
)

JSON_OBJECT, JSON_ARRAY = "Lorg/json/JSONObject;", "Lorg/json/JSONArray;"
_MAP = "java.util.Map android.util.SparseArray"
_JSON = "org.json.JSONObject com.google.gson.JsonObject com.alibaba.fastjson.JSONObject"
_MAPS = """java.util.HashMap java.util.LinkedHashMap java.util.TreeMap java.util.Hashtable
    java.util.concurrent.ConcurrentHashMap android.util.ArrayMap android.util.SparseArray
    java.util.Properties java.util.EnumMap"""
_IN_ORDER = ("Ljava/util/LinkedHashMap;", JSON_OBJECT)
_VIEW = "Ljava/util/LinkedHashSet;"
_CAPACITY = ("capacity",)  # a key that no entry can have; it decides the order of a HashMap
_NULL = Const(OBJECT, None)  # the value of an entry that is there, and null
_TABLE = 48  # a map with this many entries is a look-up table, and its keys are no labels
_PROPERTY = re.compile(r"\s*((?:\\.|[^\s=:\\])+)\s*[=:]?\s*(.*)")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "f": "\f"}


def boxed(value: Value, kind: str) -> Value:
    return Const(BOX_OF[kind], value) if kind in BOX_OF else value


def or_null(value: Value) -> Value:
    return 0 if value is _NULL else value


def entries(c: Call, this: Obj) -> list[tuple[Value, Value]]:
    pairs = [pair for pair in c.state(this, dict).items() if pair[1] != 0 and pair[0] != _CAPACITY]
    c.pay(16 * len(pairs))
    if any(not_null(value) is not value for _, value in pairs):
        raise NotKnown  # only some paths made this entry
    capacity = this.state.get(_CAPACITY, 16)
    if this.cls == "Ljava/util/TreeMap;":
        pairs.sort(key=lambda pair: getattr(pair[0], "data", pair[0]))
    elif this.cls == "Ljava/util/HashMap;" and type(capacity) is int:
        pairs = in_hash_order(pairs, [key for key, _ in pairs], capacity)
    elif len(pairs) > 1 and (this.cls not in _IN_ORDER or type(capacity) is not int):
        raise NotKnown
    return [(text(key) if isinstance(key, str) else key, or_null(value)) for key, value in pairs]


@model(_MAPS, "<init>")
def _construct(c: Call, this: Obj, source: Value = 0, *rest: Value) -> None:
    if c.parameters[:1] in ([], ["I"], [CLASS]):
        c.reset(this, {_CAPACITY: Unknown("a load factor") if rest else source or 16})
    elif c.parameters == ["Ljava/util/Comparator;"]:
        raise NotKnown
    else:
        c.m.heap.assign(this, {_CAPACITY: len(entries(c, source)) * 4 // 3 + 1})
        _put_all(c, this, source)


@model(f"{_MAP} {_JSON}", "put putOpt setProperty addProperty", splits=False, telling=True)
def _put(c: Call, this: Value, key: Value, value: Value) -> Value:
    """A name that is given a value from outside is a request's field, as is any in JSON."""
    is_json = "json" in c.reference.owner.lower() or "gson" in c.reference.owner
    value = boxed(value, c.parameters[1])
    held = this.state.values() if type(this) is Obj and type(this.state) is dict else ()
    if len(held) == _TABLE:
        c.m.sightings.superseded.update(one.shown for one in held if type(one) is Text)
    if type(key) is Text and key.known and len(held) < _TABLE and c.m.stack[-1].method.owner.own:
        c.m.sightings.authors[key.known] = sinks.chooser_of(c.m, key.known)
        unknown = type(value) in (Unknown, Text) and cause_of([value], "") != ""
        if is_json or unknown or type(value) in (Text, Const, Choice):
            shown = gap() if type(value) is Obj else value
            c.see("param" if is_json or unknown else "entry", shown, name=key)
    state = c.edit(this, dict)
    old, state[key_of(key)] = state.get(sought(c, key), 0), value if is_json else value or _NULL
    return this if c.result == JSON_OBJECT else _nulled(c, old)


@model("java.util.Map", "putIfAbsent", telling=True)
def _put_if_absent(c: Call, this: Obj, key: Value, value: Value) -> Value:
    if type(old := lookup(c, this, key)) in (Choice, Unknown):
        raise NotKnown
    return old or _put(c, this, key, value)


def _nulled(c: Call, held: Value) -> Value:
    return lift(or_null, [held], c.m.assumed) if type(held) is Choice else or_null(held)


@model("java.util.Map", "of", pure=True, telling=True)
@model("java.util.Collections", "singletonMap emptyMap", pure=True, telling=True)
def _of(c: Call, *given: Value) -> Obj:
    pairs = list(zip(given[::2], given[1::2], strict=True))
    for key, value in pairs:
        c.see("entry", value, name=key)
    return c.m.heap.new("Ljava/util/Map;", {key_of(key): value for key, value in pairs})


@model(_MAP, "putAll")
def _put_all(c: Call, this: Obj, other: Obj) -> None:
    c.edit(this, dict).update((key_of(key), value) for key, value in entries(c, other))


def lookup(c: Call, this: Value, key: Value) -> Value:
    state = c.state(this, object)
    if type(state) is Unknown:
        return state
    value = _nulled(c, state.get(sought(c, key), 0))
    if type(value) is Text and type(key) is Text and this.trace:
        value = Text(
            value.parts, Trace(f'the entry "{key.shown:.80}"', (this.trace,)), value.fields
        )
    # It was parsed, so no `put` has shown its label.
    if this.trace and type(value) in (Text, Const):
        c.see("entry", value, name=key)
    return value


@model(_MAP, "get getProperty getOrDefault", pure=True)
def _get(c: Call, this: Value, key: Value, default: Value = 0) -> Value:
    if type(key) is Unknown:
        return Unknown(key.cause, vague(contents(c.state(this, dict))).aliases)
    return lift(lambda value: default if value == 0 else value, [lookup(c, this, key)], c.m.assumed)


@model(f"{_MAP} {_JSON}", "containsKey has isNull", pure=True)
def _has(c: Call, this: Obj, key: Value) -> Value:
    def present(value: Value) -> Value:
        if type(value) is Unknown:
            return value
        return int(or_null(value) == 0 if c.name == "isNull" else value != 0)

    return lift(present, [c.state(this, dict).get(sought(c, key), 0)], c.m.assumed)


model(f"{_MAP} {_JSON}", "remove")(
    lambda c, this, key: _nulled(c, c.edit(this, dict).pop(sought(c, key), 0))
)
model(_MAP, "clear")(_construct)
model(f"{_MAP} {_JSON}", "size length", pure=True)(lambda c, this: len(entries(c, this)))
model(_MAP, "isEmpty", pure=True)(lambda c, this: int(not entries(c, this)))
model("java.util.Map$Entry", "getKey", pure=True)(lambda c, entry: c.state(entry, list)[0])
model("java.util.Map$Entry", "getValue", pure=True)(lambda c, entry: c.state(entry, list)[1])


@model("java.util.Map$Entry", "setValue", splits=False)
def _set_value(c: Call, entry: Obj, value: Value) -> Value:
    key, old = c.state(entry, list)
    c.edit(entry.base, dict)[key_of(key)] = value or _NULL
    c.m.heap.assign(entry, [key, value])
    return old


@model("java.util.Map", "forEach")
def _for_each(c: Call, this: Obj, action: Value) -> None:
    for pair in entries(c, this):
        c.m.calls.virtual(action, "accept", f"({OBJECT}{OBJECT})V", *pair)


@model(f"{_MAP} {_JSON}", "keySet values entrySet keys stringPropertyNames", pure=True)
def _view(c: Call, this: Obj) -> Obj:
    pairs, new = entries(c, this), partial(c.m.heap.new, base=this)
    if c.name == "entrySet":
        items = [new("Ljava/util/Map$Entry;", list(pair)) for pair in pairs]
    else:
        items = [pair[c.name == "values"] for pair in pairs]
    return new(c.result, items[::-1]) if c.name == "keys" else c.view(new(_VIEW, items), this)


@model("java.util.Properties", "load")
def _load(c: Call, this: Obj, stream: Obj) -> None:
    def unescape(string: str) -> str:
        pattern = r"\\(?:u([0-9a-fA-F]{4})|(.))"
        return re.sub(
            pattern, lambda e: chr(int(e[1], 16)) if e[1] else _ESCAPES.get(e[2], e[2]), string
        )

    content = streams.drain(c, stream)
    string = content if isinstance(content, str) else content.decode("latin-1")
    this.trace, state = c.trace(stream), c.edit(this, dict)
    for line in re.split(r"[\r\n]+", re.sub(r"(?<!\\)\\\r?\n\s*", "", string)):
        if (found := _PROPERTY.match(line)) and found[1][0] not in "#!":
            state[unescape(found[1])] = text(unescape(found[2]), this.trace)


def from_json(c: Call, node: Any, trace: Trace) -> Value:
    c.m.fuel -= 5
    if isinstance(node, dict):
        members = {to_units(k): from_json(c, value, trace) or _NULL for k, value in node.items()}
        return c.m.heap.new(JSON_OBJECT, members, trace)
    if isinstance(node, list):
        return c.m.heap.new(JSON_ARRAY, [from_json(c, item, trace) for item in node], trace)
    if isinstance(node, float):
        return boxed(bits_of(node, "D"), "D")
    if isinstance(node, int):
        return boxed(
            int(node), "Z" if isinstance(node, bool) else "I" if abs(node) < 1 << 31 else "J"
        )
    return 0 if node is None else text(to_units(node), trace)


def parse(c: Call, source: Value) -> Value:
    is_stream = type(source) is Obj and isinstance(source.state, streams.Source)
    content = streams.drain(c, source) if is_stream else c.plain(source)
    c.pay(len(content))
    return from_json(c, json.loads(content.removeprefix("\ufeff"), strict=False), c.trace(source))


@model(f"{_JSON} org.json.JSONArray", "<init>", fallible=True)
def _new_json(c: Call, this: Obj, source: Value = None) -> Value:
    if source is None:
        return c.m.heap.assign(this, [] if this.cls == JSON_ARRAY else {})
    if type(source) is Obj and this.cls == JSON_ARRAY:
        return c.m.heap.assign(this, elements(c, source))
    if type(source) is Obj:
        for key, value in entries(c, source):
            c.see("param", gap() if type(value) is Obj else value, name=key)
        c.m.heap.assign(this, {})
        return _put_all(c, this, source)
    return parse(c, source)


def coerce(c: Call, value: Value, kind: str) -> Value:
    """As org.json and Gson turn a member into the type that is asked for."""
    if type(value) is Unknown or (kind not in BOX_OF and kind != STRING):
        return value
    if kind == STRING:
        return to_text(c.m, value)
    known = c.plain(value)
    if isinstance(known, str):
        known = (
            known.lower() == "true" if kind == "Z" else float(known) if "." in known else int(known)
        )
    return c.wrap(known, kind)


_GETTERS = " ".join(
    verb + noun
    for verb in ("get", "opt")
    for noun in ("", "String", "Int", "Long", "Boolean", "Double", "JSONObject", "JSONArray")
)


@model("org.json.JSONObject org.json.JSONArray", _GETTERS, pure=True, telling=True, fallible=True)
def _member(c: Call, this: Obj, key: Value, *default: Value) -> Value:
    if c.parameters[0] == "I":
        value = c.state(this, list)[key] if 0 <= key < len(c.state(this, list)) else 0
    else:
        value = lookup(c, this, key)
    return c.m.each([value], lambda one: _typed(c, one, *default))


def _typed(c: Call, value: Value, *default: Value) -> Value:
    if value == 0 or (
        c.result in (JSON_OBJECT, JSON_ARRAY) and class_of(value) not in (None, c.result)
    ):
        if c.name.startswith("get"):
            raise Thrown("org.json.JSONException")
        return default[0] if default else text("") if c.result == STRING else 0
    return coerce(c, value, c.result)


model("org.json.JSONArray", "length", pure=True)(lambda c, this: len(c.state(this, list)))


@model("org.json.JSONArray", "put", splits=False)
def _push(c: Call, this: Obj, value: Value) -> Obj:
    c.edit(this, list).append(boxed(value, c.parameters[0]))
    return this


@model("org.json.JSONObject org.json.JSONArray", "toString", pure=True)
def _write(c: Call, value: Value, depth: int = 0) -> Value:
    if c.parameters or depth > 8:
        raise NotKnown
    if type(value) is Obj and value.cls == JSON_ARRAY:
        items = [_write(c, item, depth + 1) for item in c.state(value, list)]
        return join(c.m, [text("["), join(c.m, items, text(",")), text("]")])
    if type(value) is Obj and value.cls == JSON_OBJECT:
        members = [
            join(c.m, [_write(c, key), text(":"), _write(c, member, depth + 1)])
            for key, member in entries(c, value)
        ]
        return join(c.m, [text("{"), join(c.m, members, text(",")), text("}")])
    if type(value) is Text and value.known is not None:
        return text(json.dumps(value.known, ensure_ascii=False).replace("/", "\\/"), value.trace)
    return to_text(c.m, value) if type(value) is Const and value.cls in BOXES else gap(value)
