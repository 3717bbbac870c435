"""What a text means in each role that a sink can give it."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple

from luduan_tools.android.dalvik.sightings import Reading
from luduan_tools.android.dalvik.values import GAP, Site, Text, Unknown, cause_of
from luduan_tools.meaning.labels import kind_of, meanings, pairs

PRIVATE_FOLDER = "the app's private folder"

_URL = re.compile(
    r"(?:jdbc:)?(?P<scheme>[A-Za-z][\w+.-]*)://(?:(?P<user>[^/?#@:]*)(?::(?P<secret>[^/?#@]*))?@)?"
    r"(?P<host>\[[\w:.]*\]|[^\s/?#:]*)(?::(?P<port>[^/?#]*))?(?P<path>/[^?#]*)?(?:[?#].*)?",
    re.DOTALL,
)
_HOLE = "\uffff"  # stands for a gap while a URL is taken apart, since `{?}` holds a question mark
_LOCAL_SCHEMES = ("content", "file", "android.resource", "market", "package", "jar", "intent")
_NAME = r"[A-Za-z_][\w.\[\]-]{0,63}"
_FORM = re.compile(
    rf"(?:^\S*\?|^|(?P<logged>[ :]))[&{_HOLE}]*(?P<form>{_NAME}=[^&\s=]*=*(?:&[^&\s]*)*)$"
)
_FORM_NAME = re.compile(rf"(?:^|&)({_NAME})=")
_JSON_NAME = re.compile(rf'"({_NAME})"\s*:')
_OPEN_FIELD = re.compile(rf'(?:^|[?& :])({_NAME})=$|"({_NAME})"\s*:\s*"?$')
_TOKEN_HEADER = re.compile(r"(?i)(?:bearer|token) +(\S+)")
_SHAPED = ("url", "host", "port", "email", "phone", "wallet", "url_path")
_SPACED = ("user_agent", "command")
_PROBES = ("http://a.example/", "1", "a")
_MAX_READ = 4_096


class Role(NamedTuple):
    name: str
    about: dict[str, str]
    tentative: bool = False


class Seen(NamedTuple):
    text: Text
    encoding: str | None
    label: str | None
    api: str
    site: Site
    author_of: Callable[[str], Site]

    @property
    def holed(self) -> str:
        return "".join(part if isinstance(part, str) else _HOLE for part in self.text.parts)

    def reading(self, kind: str, value: str, tentative: bool = False, **about: str) -> Reading:
        cause = cause_of([self.text]) if _HOLE in value else None
        details: dict[str, str | int | bool] = {"api": self.api, **about}
        if self.encoding:
            details["encoding"] = self.encoding
        shown = value.replace(_HOLE, GAP)
        return Reading(kind, shown, self.site, details, self.text.trace, cause, tentative)


def open_field(left: str) -> str | None:
    """The name of the field whose value comes next, after a text such as `a=1&b=`."""
    found = _OPEN_FIELD.search(left, max(0, len(left) - 80)) if left[-1:] in '=":  ' else None
    return found and (found[1] or found[2])


def mentions(string: str, name: str) -> bool:
    return name in string and name in re.split(r'[?&="{},: ]', string[:_MAX_READ])


def read(role: Role, seen: Seen) -> Iterator[Reading]:
    if seen.holed:
        yield from _ROLES.get(role.name, _plain)(role, seen)
    elif role.name == "param":
        yield from _param(role, seen)


def _plain(role: Role, seen: Seen) -> Iterator[Reading]:
    value, parts = seen.holed, seen.text.parts
    if isinstance(parts[0], Unknown) and parts[0].cause == PRIVATE_FOLDER and value[1:2] == "/":
        yield seen.reading(role.name, value[2:], role.tentative, folder="private", **role.about)
    elif not (role.name in ("port", "interval", "iterations") and value[0] in "0-"):
        yield seen.reading(role.name, value, role.tentative, **role.about)


def _url(role: Role, seen: Seen) -> Iterator[Reading]:
    value = seen.holed.strip()
    url = _URL.fullmatch(value[:_MAX_READ])
    if url and url["scheme"].lower() in _LOCAL_SCHEMES:
        return
    if url and url["host"]:
        yield seen.reading("url", value, role.tentative, **role.about)
        names = {
            "host": "host",
            "port": "port",
            "path": "url_path",
            "user": "username",
            "secret": "password",
        }
        for group, kind in names.items():
            if url[group] and url[group] != "/":
                open_ended = kind == "url_path" and value.endswith(url[group])
                partial = role.tentative and (open_ended or kind in ("host", "port"))
                part = seen.reading(kind, url[group].strip("[]"), partial, **role.about)
                if group == "host" or _HOLE not in url["host"] or part.depends_on:
                    yield part
    elif _HOLE in value and (role.name == "url" or value.startswith(_HOLE)):
        yield seen.reading("url", value)
    elif found := re.fullmatch(r"(tel|smsto|sms|mailto):([^?]+).*", value):
        yield seen.reading("email" if found[1] == "mailto" else "phone", found[2])
    if "?" in value:
        yield from _fields(seen)


def _fields(seen: Seen, logged: bool = False) -> Iterator[Reading]:
    """One `name=` in a log is a label. Two, joined as a form, are a request."""
    value, authors = seen.holed[:_MAX_READ], dict(reversed(seen.text.fields))
    names: list[str] = []
    if "=" in value and (form := _FORM.search(value[-1_000:] if logged else value.rstrip("\r\n"))):
        names = _FORM_NAME.findall(form["form"])
        if len(names) < 2 and (logged or form["logged"] or not (authors or "?" in value)):
            names = []
    elif authors and '{"' in value.replace(" ", ""):
        names = _JSON_NAME.findall(value)
    for name in dict.fromkeys(names):
        site = authors.get(name) or next(iter(authors.values()), None) or seen.author_of(name)
        yield seen._replace(site=site).reading("field", name, logged)


@lru_cache(maxsize=1_024)
def _kind_of_unknown(label: str) -> str | None:
    return next(filter(None, (kind_of(label, probe) for probe in _PROBES)), None)


def _labelled(seen: Seen, label: str, value: str) -> Iterator[Reading]:
    if _HOLE in value:
        if kind := _kind_of_unknown(label):
            yield seen.reading(kind, value, label=label)
        return
    for kind, part in meanings(label, value):
        if kind in _SPACED or kind in _SHAPED or not re.search(r"\s|^(null|true|false|\*+)$", part):
            yield seen.reading(kind, part, True, label=label)
            if kind == "url":
                for found in _url(
                    Role("url", {}), seen._replace(text=Text((part,), seen.text.trace))
                ):
                    if found.kind in ("host", "port"):
                        found.about["label"], found.tentative = label, True
                        yield found


def _log(role: Role, seen: Seen) -> Iterator[Reading]:
    value = seen.holed[:_MAX_READ]
    if _HOLE not in value:
        yield seen.reading("output", seen.holed)
    built = {name for name, _ in seen.text.fields}
    found = [(label, part) for label, part in pairs(value) if _HOLE not in label]
    for label, part in found:
        # In "Login: failed", the word after the colon is no account name.
        deliberate = (
            f"{label}=" in value
            or bool(built)
            or seen.text.trace is None
            or bool(seen.text.trace.parents)
        )
        for reading in _labelled(seen, label, part):
            if deliberate or reading.kind in _SHAPED:
                yield reading
    if not found:
        label, _, last = value.rpartition(" ")
        label = label or seen.label or ""
        yield from (r for r in _labelled(seen, label, last) if r.kind in _SHAPED)
    yield from _fields(seen, logged=True)


def _entry(role: Role, seen: Seen) -> Iterator[Reading]:
    if seen.label:
        found = list(_labelled(seen, seen.label, seen.holed))
        yield from found
        if not found and _HOLE not in seen.holed:
            yield seen.reading("setting", seen.holed, label=seen.label)


def _param(role: Role, seen: Seen) -> Iterator[Reading]:
    if seen.label:
        yield seen._replace(site=seen.author_of(seen.label)).reading("field", seen.label)
        yield from _entry(role, seen) if seen.holed else ()


def _header(role: Role, seen: Seen) -> Iterator[Reading]:
    value, name = seen.holed, seen.label or GAP
    yield seen.reading("http_header", value, name=name)
    if name.lower() == "user-agent":
        yield seen.reading("user_agent", value)
    elif token := _TOKEN_HEADER.fullmatch(value):
        yield seen.reading("token", token[1])
    else:
        yield from (r for r in _labelled(seen, name, value) if r.kind not in _SHAPED)


def _body(role: Role, seen: Seen) -> Iterator[Reading]:
    fields = list(_fields(seen))
    yield from fields
    for label, part in pairs(seen.holed[:_MAX_READ]) if fields else ():
        yield from _labelled(seen, label, part) if _HOLE not in part else ()


def _lead(role: Role, seen: Seen) -> Iterator[Reading]:
    for reading in (
        _entry(role, seen) if seen.label else [seen.reading(role.about["kind"], seen.holed)]
    ):
        reading.lead = True
        yield reading


_ROLES: dict[str, Callable[[Role, Seen], Iterator[Reading]]] = {
    "url": _url,
    "uri": _url,
    "log": _log,
    "entry": _entry,
    "param": _param,
    "header": _header,
    "body": _body,
    "lead": _lead,
}
