"""URLs, URIs, files and network addresses. Each is a constant that holds its text."""

import re
from functools import partial
from ipaddress import IPv4Address
from urllib.parse import parse_qs, urljoin, urlsplit

from luduan_tools.android.dalvik.display import single, to_text
from luduan_tools.android.dalvik.models.builders import join
from luduan_tools.android.dalvik.models.coding import percent_encode
from luduan_tools.android.dalvik.models.registry import (
    CONSTANTS,
    Call,
    NotKnown,
    identity,
    model,
    pure,
    table,
)
from luduan_tools.android.dalvik.readings import PRIVATE_FOLDER
from luduan_tools.android.dalvik.values import (
    Const,
    Obj,
    Text,
    Unknown,
    Value,
    lift,
    text,
    trace_of,
)

_URLS = "java.net.URL java.net.URI android.net.Uri okhttp3.HttpUrl"
_BUILDERS = "android.net.Uri$Builder okhttp3.HttpUrl$Builder"
_PARTS = re.compile(r"(?:([^:/?#]+)://)?([^/?#]*)([^?#]*)(?:\?([^#]*))?")
_AUTHORITY = re.compile(r"(?:.*@)?(\[.*\]|[^:]*):?(.*)")

for _name, _mark in (("separator", "/"), ("pathSeparator", ":")):
    CONSTANTS[f"java.io.File.{_name}"] = text(_mark)
    CONSTANTS[f"java.io.File.{_name}Char"] = ord(_mark)


def _holding(c: Call, value: Value, cls: str = "") -> Value:
    return lift(
        lambda one: Const(cls or c.result, one, trace_of(one)), [to_text(c.m, value)], c.m.assumed
    )


def _extends(c: Call, base: Value) -> Value:
    """Note that an address is only the start of the one in use."""
    shown = to_text(c.m, base)
    if type(shown) is Text and shown.known:
        c.m.sightings.superseded.update((shown.known, urlsplit(shown.known).path))
    return shown


@model(
    f"{_URLS} okhttp3.HttpUrl$Companion",
    "parse create get toURL toURI url uri",
    pure=True,
    splits=False,
)
@model("java.net.InetAddress", "getByName", pure=True, splits=False, fallible=True)
def _parse(c: Call, *given: Value) -> Value:
    return _holding(c, given[-1])


@model("java.net.InetAddress", "getByAddress", pure=True, telling=True)
def _by_address(c: Call, raw: Value) -> Value:
    a, b, third, d = c.plain(raw)
    c.see("host", address := text(f"{a}.{b}.{third}.{d}", c.trace(raw)))
    return _holding(c, address)


@pure("java.net.InetAddress", "getHostAddress")
def _numeric(host: str) -> str:
    return str(IPv4Address(host))


@model("java.net.URL java.net.URI", "<init>", pure=True, splits=False, telling=True)
def _construct(c: Call, this: Obj, *given: Value) -> Value:
    if len(given) == 1:
        c.m.risks += "://" not in single(to_text(c.m, given[0])).prefix
        return _holding(c, given[0])
    whole = c.m.each(given, lambda *chosen: _assemble(c, *chosen))
    c.see("~url", whole)
    return _holding(c, whole)


def _assemble(c: Call, *given: Value) -> Value:
    if len(given) == 2 and "URL" in c.parameters[0]:
        base, relative = _extends(c, given[0]), to_text(c.m, given[1])
        if relative.prefix.startswith("?"):  # runtimes differ on whether the file's name stays
            return Text((urljoin(c.plain(base), "."), Unknown("the device")), c.trace(base))
        joined = urljoin(c.plain(base), relative.prefix)
        return (
            Text(
                (joined, *relative.parts[bool(relative.prefix) :]),
                c.trace(base, relative),
                relative.fields,
            )
            if relative.prefix
            else relative
        )
    if "URL" in c.reference.owner:
        scheme, host, *port, path = given
        query = 0
    elif len(given) == 3:
        return join(c.m, [given[0], text(":"), given[1]])
    elif len(given) == 7:
        scheme, _, host, number, path, query, _ = given
        port = [number]
    else:
        (scheme, host, path, *rest), port = given, []
        query = rest[0] if len(rest) == 2 else 0
    ports = [text(":"), to_text(c.m, port[0], "I")] if port and port[0] != -1 else []
    return join(
        c.m,
        [
            scheme,
            text("://"),
            host,
            *ports,
            path or text(""),
            *([text("?"), query] if query else []),
        ],
    )


@model("java.net.URI", "resolve", pure=True, telling=True)
def _resolve(c: Call, base: Value, relative: Value) -> Value:
    whole = text(urljoin(c.plain(_extends(c, base)), c.plain(relative)), c.trace(base, relative))
    c.see("~uri", whole)
    return _holding(c, whole)


@model("android.net.Uri", "withAppendedPath", pure=True, telling=True)
def _with_path(c: Call, base: Value, segment: Value) -> Value:
    whole = _slashed(c, _extends(c, base), segment)
    c.see("~uri", whole)
    return _holding(c, whole)


def _slashed(c: Call, start: Value, rest: Value) -> Value:
    def joined(left: Value, right: Value) -> Value:
        ends, begins = left.shown.endswith("/"), right.prefix.startswith("/")
        if ends and begins:
            right = Text((right.prefix[1:], *right.parts[1:]), right.trace, right.fields)
        return join(c.m, [left, text("" if ends or begins else "/"), right])

    return lift(joined, [to_text(c.m, start), to_text(c.m, rest)], c.m.assumed)


@model(
    f"{_URLS} java.io.File",
    "toString toExternalForm toASCIIString getAbsolutePath getCanonicalPath",
    pure=True,
)
@model("java.io.File", "getPath", pure=True)
def _as_text(c: Call, this: Value) -> Value:
    return to_text(c.m, this)


@model(_URLS, "getHost host", pure=True)
def _host(c: Call, this: Value) -> Value:
    url = c.plain(this)
    host, port = _AUTHORITY.findall(urlsplit(url).netloc)[0]
    c.m.sightings.inspected[host] = url, host, port, urlsplit(url).path
    return c.wrap(host or None, c.result, c.trace(this))


@model("java.net.InetSocketAddress org.apache.http.HttpHost", "<init> createUnresolved", pure=True)
def _endpoint(c: Call, *given: Value) -> Const:
    parts = map(partial(to_text, c.m), given[not c.static :], c.parameters)
    return Const(c.result, tuple(single(part).shown for part in parts))


@model("java.net.Proxy", "<init>", pure=True)
@model("org.apache.http.params.HttpParams", "setParameter", pure=True)
@model("org.apache.http.client.config.RequestConfig$Builder", "setProxy", pure=True)
def _proxy(c: Call, *given: Value) -> None:
    if type(given[-1].data) is tuple:
        c.m.sightings.proxies.update(given[-1].data)
    raise NotKnown


table(
    _URLS,
    {
        "getPort": lambda url: urlsplit(url).port or -1,
        "getScheme getProtocol": lambda url: urlsplit(url).scheme or None,
        "getAuthority": lambda url: urlsplit(url).netloc or None,
        "getQueryParameter": lambda url, name: parse_qs(urlsplit(url).query).get(name, [None])[0],
    },
)
identity("java.io.File", "toPath getAbsoluteFile")
table("java.net.URL", {"getPath": lambda url: urlsplit(url).path})
table("java.io.File", {"getName": lambda path: path.rstrip("/").rpartition("/")[2]})


@model("java.io.File", "<init>", pure=True, splits=False, telling=True)
def _file(c: Call, this: Obj, first: Value, name: Value = None) -> Value:
    path = first if name is None else _slashed(c, _extends(c, first), name)
    c.see("~file", path)
    return _holding(c, path)


@model("*", "getFileStreamPath", pure=True)
def _private_file(c: Call, context: Value, name: Value) -> Value:
    return _holding(c, _slashed(c, Unknown(PRIVATE_FOLDER), name))


@model(_BUILDERS, "<init> clearQuery")
def _new_builder(c: Call, this: Obj) -> Value:
    if c.name == "clearQuery":
        c.edit(this, dict)["query"] = 0
        return this
    return c.m.heap.assign(this, {})


@model(_URLS, "buildUpon newBuilder", pure=True)
def _build_upon(c: Call, base: Value) -> Obj:
    found = _PARTS.fullmatch(c.plain(_extends(c, base)))
    if not found:
        raise NotKnown
    parts = dict(zip(("scheme", "authority", "path", "query"), found.groups(), strict=True))
    if c.name == "newBuilder":  # OkHttp sets the host and the port apart
        parts["authority"], parts["port"] = _AUTHORITY.findall(parts["authority"])[0]
    return c.m.heap.new(
        c.result, {k: text(part, c.trace(base)) for k, part in parts.items() if part}
    )


def _escaped(c: Call, value: Value, allowed: str = "") -> Value:
    def escape(one: Value) -> Value:
        plain = "ncoded" in c.name or one.known is None
        return one if plain else text(percent_encode(one.known, allowed), one.trace)

    return lift(escape, [to_text(c.m, value)], c.m.assumed)


@model(
    _BUILDERS,
    """scheme authority encodedAuthority host port path encodedPath appendPath appendEncodedPath
    addPathSegment addPathSegments""",
    splits=False,
)
def _set_part(c: Call, this: Obj, value: Value) -> Obj:
    state = c.edit(this, dict)
    if c.name.startswith(("append", "add")):
        allowed = "/" if c.name.endswith("s") else ""
        state["path"] = _slashed(c, state.get("path") or text(""), _escaped(c, value, allowed))
    elif c.name.lower().endswith("path"):
        state["path"] = _slashed(c, text(""), _escaped(c, value, "/"))
    else:
        part = c.name if c.name in ("scheme", "port") else "authority"
        state[part] = to_text(c.m, value, c.parameters[0])
    return this


@model(
    _BUILDERS,
    "appendQueryParameter addQueryParameter addEncodedQueryParameter",
    splits=False,
    telling=True,
)
def _add_query(c: Call, this: Value, name: Value, value: Value) -> Value:
    c.see("param", value, name=name)
    state = c.edit(this, dict)
    earlier = [state["query"], text("&")] if state.get("query") else []
    state["query"] = join(c.m, [*earlier, _escaped(c, name), text("="), _escaped(c, value)])
    return this


@model(_BUILDERS, "build toString", pure=True, telling=True)
def _build(c: Call, this: Obj) -> Value:
    state = c.state(this, dict)
    pieces = [state["scheme"], text("://"), state["authority"]]
    for mark, part in ((":", "port"), ("", "path"), ("?", "query")):
        if value := state.get(part):
            pieces.append(
                lift(
                    lambda one, mark=mark: join(c.m, [text(mark), one]) if one else text(""),
                    [value],
                    c.m.assumed,
                )
            )
    c.see("~uri", whole := join(c.m, pieces))
    return whole if c.name == "toString" else _holding(c, whole)
