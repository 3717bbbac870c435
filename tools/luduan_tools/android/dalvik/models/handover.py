"""Values that an app hands to itself: through preferences, system properties and intents."""

from functools import partial

from luduan_tools.android.dalvik.display import BOXES, single, to_text
from luduan_tools.android.dalvik.heap import ANCIENT
from luduan_tools.android.dalvik.models.maps import boxed
from luduan_tools.android.dalvik.models.registry import Call, NotKnown, identity, model
from luduan_tools.android.dalvik.program import Field
from luduan_tools.android.dalvik.tasks import GIVEN_INTENT, Task
from luduan_tools.android.dalvik.values import Const, Obj, Text, Unknown, Value, either, lift

_PREFERENCES = "android.content.SharedPreferences"
_EDITOR = f"{_PREFERENCES}$Editor"
_INTENT = "android.content.Intent"
_TARGET = ("target",)  # a key that no extra can have


def _store(c: Call, name: str | None) -> Obj:
    """One object on every path. It holds only what this run wrote; 0 stands for anything else."""
    fresh = Obj("Landroid/content/SharedPreferences;", {}, ANCIENT, ANCIENT)
    return c.m.stores.setdefault(name, fresh)


def _cell(key: str) -> Field:
    return Field(f'stored as "{key}":', key, "L", None)


def _recall(c: Call, store: Value, key: Value, otherwise: Value) -> Value:
    if type(store) is not Obj or type(store.state) is not dict or type(key) is not Text:
        return otherwise
    if (cell := _cell(key.shown)).key not in store.state:
        return otherwise
    held = c.m.fields.get(store, cell)
    return lift(lambda one: otherwise if one == 0 else _unboxed(one), [held], c.m.assumed)


def _unboxed(value: Value) -> Value:
    return value.data if type(value) is Const and value.cls in BOXES else value


@model("*", "getSharedPreferences", pure=True)
def _preferences(c: Call, context: Value, name: Value, mode: Value) -> Obj:
    return _store(c, c.plain(name))


@model(
    "android.preference.PreferenceManager androidx.preference.PreferenceManager",
    "getDefaultSharedPreferences",
    pure=True,
)
def _default_preferences(c: Call, context: Value) -> Obj:
    return _store(c, f"{c.m.apk and c.m.apk.package}_preferences")


@model(_PREFERENCES, "edit", pure=True)
def _edit(c: Call, store: Value) -> Value:
    return c.m.heap.new(c.result, {}, base=store) if type(store) is Obj else store


@model(_EDITOR, "putString putInt putLong putBoolean", splits=False)
def _put(c: Call, editor: Value, key: Value, value: Value) -> Value:
    name, value = c.plain(key), boxed(value, c.parameters[1])
    if type(editor) is Obj:
        c.m.heap.assign(editor, c.state(editor, dict) | {name: value})
    else:
        c.m.fields.add_stray(_cell(name).key, value)
    return editor


@model(_EDITOR, "apply commit")
def _commit(c: Call, editor: Obj) -> int:
    c.state(editor.base, dict)
    for name, value in c.state(editor, dict).items():
        c.m.fields.put(editor.base, _cell(name), value)
    c.m.heap.assign(editor, {})
    return 1


@model(_PREFERENCES, "getString getInt getLong getBoolean", pure=True, splits=False, telling=True)
def _preference(c: Call, preferences: Value, key: Value, default: Value) -> Value:
    """The default is kept beside the unknown, so that it shows as a lead wherever it goes."""
    if c.result != "Z":
        c.see("lead", default, c.result, name=key)
    c.m.doubt += 2
    return _recall(c, preferences, key, either(Unknown("stored preferences"), default))


@model("java.lang.System", "setProperty")
def _set_property(c: Call, key: Value, value: Value) -> Value:
    c.m.fields.put(_store(c, None), _cell(c.plain(key)), value)
    return Unknown("the device")


@model("java.lang.System", "getProperty", pure=True)
def _property(c: Call, key: Value, *default: Value) -> Value:
    c.m.doubt += 2
    return _recall(c, _store(c, None), key, Unknown("the device"))


@model(_INTENT, "<init>", telling=True)
def _intent(c: Call, this: Obj, *given: Value) -> None:
    if c.parameters == ["Ljava/lang/String;", "Landroid/net/Uri;"]:
        _browse(c, this, given[1])
    if c.parameters != ["Landroid/content/Context;", "Ljava/lang/Class;"]:
        raise NotKnown
    c.m.heap.assign(this, {_TARGET: given[1]})


@model(_INTENT, "setData setDataAndType", telling=True)
def _browse(c: Call, this: Value, uri: Value, *kind: Value) -> None:
    if type(this) is not Obj or type(this.state) is not dict or _TARGET not in this.state:
        c.m.sightings.shown_elsewhere(single(to_text(c.m, uri)).shown)
        c.see("uri:role=opened in the browser", uri)
    raise NotKnown


identity(_INTENT, "addFlags setFlags")


@model(_INTENT, "putExtra", splits=False)
def _put_extra(c: Call, this: Obj, key: Value, value: Value) -> Obj:
    if len(kind := c.parameters[1]) > 1 and kind != "Ljava/lang/String;":
        raise NotKnown
    c.edit(this, dict)[c.plain(key)] = boxed(value, kind)
    return this


@model(_INTENT, "getStringExtra getIntExtra getLongExtra getBooleanExtra", pure=True)
def _extra(c: Call, this: Obj, key: Value, default: Value = 0) -> Value:
    held = c.state(this, dict).get(c.plain(key), 0)
    return lift(lambda one: default if one == 0 else _unboxed(one), [held], c.m.assumed)


@model(_INTENT, "getAction getData getDataString getExtras hasExtra getFlags", pure=True)
def _unread(c: Call, *given: Value) -> Value:
    raise NotKnown


@model("*", "startActivity startService startForegroundService sendBroadcast", pure=True)
def _start(c: Call, context: Value, intent: Obj) -> Value:
    """Every declared component also starts with an unknown intent, so only known text is news."""
    m, extras = c.m, c.state(intent, dict)
    cls = m.program.classes[extras[_TARGET].data]
    if cls in m.declared and any(type(one) is Text and one.prefix for one in extras.values()):
        sent = m.heap.new(intent.cls, extras.copy())
        key = m.agenda.key_of(sent, (cls, m.calls.context()))
        m.agenda.later(Task(key, None, partial(m.calls.create, cls, (), sent, key)))
    return Unknown("the device")


@model("*", "getIntent", pure=True)
def _given_intent(c: Call, component: Obj) -> Value:
    return component.state[GIVEN_INTENT]
