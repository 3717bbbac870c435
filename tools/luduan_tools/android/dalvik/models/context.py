"""What an app reads of itself: assets, resources and its manifest."""

from typing import Any

from luduan_tools.android.apk import Apk
from luduan_tools.android.chunks import ResourceId
from luduan_tools.android.dalvik.display import BOXES, by_configuration
from luduan_tools.android.dalvik.models import maps, streams
from luduan_tools.android.dalvik.models.builders import formatted
from luduan_tools.android.dalvik.models.registry import Call, NotKnown, model
from luduan_tools.android.dalvik.values import (
    MAX_OPTIONS,
    STRING,
    Choice,
    Const,
    Obj,
    Text,
    Trace,
    Unknown,
    Value,
    text,
    to_units,
)
from luduan_tools.android.damage import DAMAGE
from luduan_tools.android.signers import certificates

_ASSETS = "android.content.res.AssetManager"
_MISSING = "a file that is not in the package"


def _apk(c: Call) -> Apk:
    if not c.m.apk:
        raise NotKnown
    return c.m.apk


def _open(c: Call, name: str) -> Value:
    if not c.m.apk or name not in c.m.apk.names:
        c.m.risks += 1  # another split of the app may hold it
        return Unknown(f"{_MISSING}, {name:.200}")
    try:
        return streams.opened(c, c.m.apk.read(name), Trace(f"the member {name}"))
    except DAMAGE:
        c.m.gaps[f"{name}, which the app reads, is damaged"] = None
        raise NotKnown from None


@model(_ASSETS, "open", pure=True, telling=True, fallible=True)
def _open_asset(c: Call, manager: Value, name: Value, *mode: Value) -> Value:
    c.see("file:access=read", name)
    return _open(c, f"assets/{c.plain(name)}")


@model(_ASSETS, "list", pure=True)
def _list_assets(c: Call, manager: Value, folder: Value) -> Value:
    prefix = f"assets/{c.plain(folder)}".rstrip("/") + "/"
    c.pay(len(_apk(c).names))
    below = (name.removeprefix(prefix) for name in _apk(c).names if name.startswith(prefix))
    return c.wrap(sorted({name.partition("/")[0] for name in below}), c.result)


@model("java.lang.Class java.lang.ClassLoader", "getResourceAsStream", pure=True)
def _open_member(c: Call, owner: Value, name: Value) -> Value:
    path = c.plain(name)
    if c.reference.owner == "Ljava/lang/Class;" and not path.startswith("/"):
        path = owner.data[1 : owner.data.rfind("/") + 1] + path
    return _open(c, path.lstrip("/"))


def _resource(c: Call, number: Value) -> list[Any]:
    if c.parameters[:1] != ["I"] or type(number) is not int or number >> 24 < 2:
        raise NotKnown
    return _apk(c).resources.alternatives(ResourceId(number))


@model("*", "getString getText getInteger getBoolean getStringArray getIntArray", pure=True)
def _get_resource(c: Call, context: Value, number: Value, *arguments: Obj) -> Value:
    def wrap(found: Any, kind: str) -> Value:
        if isinstance(found, list):
            c.pay(8 * len(found))
            each = map(_apk(c).resources.alternatives, found)
            items = [by_configuration([wrap(one, kind[1:]) for one in item]) for item in each]
            return c.m.heap.new(kind, items, trace)
        if len(kind) == 1:
            return c.wrap(found, kind)
        string = text(to_units(found), trace)
        return formatted(c, string, arguments[0]) if arguments else string

    variants, trace = _resource(c, number), Trace(f"the resource {number:#x}")
    return by_configuration([wrap(one, c.result) for one in variants[: MAX_OPTIONS + 1]])


@model("android.content.res.Resources", "openRawResource", pure=True)
def _open_raw(c: Call, resources: Value, number: Value) -> Value:
    return by_configuration([_open(c, name) for name in _resource(c, number)[: MAX_OPTIONS + 1]])


@model("android.content.res.Resources", "getIdentifier", pure=True)
def _identifier(c: Call, resources: Value, name: Value, kind: Value, package: Value) -> int:
    return _apk(c).resources.names(c.plain(kind))[c.plain(name)]


@model("*", "getPackageName", pure=True)
def _package_name(c: Call, context: Value) -> Value:
    if not c.reference.owner.endswith(
        ("Context;", "Wrapper;", "Activity;", "Service;", "Application;")
    ):
        raise NotKnown
    return text(_apk(c).package or "", Trace("the manifest's package"))


@model("*", "getApplicationContext getApplication", pure=True, splits=False)
def _application(c: Call, context: Value) -> Value:
    return c.m.application or Unknown("the application's context")


@model("android.content.pm.PackageManager", "getApplicationInfo getPackageInfo", pure=True)
def _package_info(c: Call, manager: Value, package: Value, flags: Value) -> Obj:
    apk, new = _apk(c), c.m.heap.new
    if c.plain(package) != apk.package:
        raise NotKnown
    trace = Trace("the manifest's meta-data")
    entries = {
        name: maps.from_json(c, value, trace) for name, value in apk.manifest.meta_data().items()
    }
    fields = {"packageName": package, "metaData": new("Landroid/os/Bundle;", entries, trace)}
    application = new("Landroid/content/pm/ApplicationInfo;", fields)
    if c.name == "getApplicationInfo":
        return application
    facts = {fact[0]: fact[1] for fact in apk.manifest.facts() if isinstance(fact, tuple)}
    fields = {"packageName": package, "applicationInfo": application}
    if isinstance(name := facts.get("version_name"), str):
        fields["versionName"] = text(name, Trace("the manifest's version"))
    if isinstance(code := facts.get("version_code"), int):
        fields["versionCode"] = code
    if len(signed := certificates(apk)) == 1:
        signature = Const(
            "Landroid/content/pm/Signature;", next(iter(signed)), Trace("the app's certificate")
        )
        fields["signatures"] = new("[Landroid/content/pm/Signature;", [signature])
    return new(c.result, fields)


@model("*", "getApplicationInfo", pure=True)
def _own_info(c: Call, context: Value) -> Obj:
    return _package_info(c, context, _package_name(c, context), 0)


@model("android.content.pm.Signature", "toByteArray toCharsString", pure=True)
def _signature(c: Call, this: Const) -> Value:
    return c.wrap(this.data if c.result == "[B" else this.data.hex(), c.result, this.trace)


@model("android.os.Bundle", "<init>")
def _bundle(c: Call, this: Obj) -> None:
    c.m.heap.assign(this, {})


@model("android.os.BaseBundle", "putString", splits=False)
def _put_string(c: Call, bundle: Obj, key: Value, value: Value) -> None:
    c.edit(bundle, dict)[c.plain(key)] = value


@model("android.os.BaseBundle", "get getString getInt getLong getBoolean", pure=True, telling=True)
def _bundled(c: Call, bundle: Obj, key: Value, default: Value = 0) -> Value:
    """A value of another type gives the default."""
    value = maps.lookup(c, bundle, key)
    if c.name == "get" or type(value) is Unknown:
        return value
    if type(value) is Choice:
        raise NotKnown
    if type(value) is Text and c.result == STRING:
        return value
    return value.data if type(value) is Const and BOXES[value.cls] == c.result else default
