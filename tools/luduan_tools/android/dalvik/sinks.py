"""Finds the calls in `sinks.toml`, and records the values that reach them."""

import tomllib
from collections.abc import Callable, Iterator
from functools import cache, partial
from importlib.resources import files
from typing import TYPE_CHECKING, NamedTuple

from luduan_tools.android.dalvik import readings
from luduan_tools.android.dalvik.display import display, single, to_text
from luduan_tools.android.dalvik.heap import contents
from luduan_tools.android.dalvik.program import Class, Method
from luduan_tools.android.dalvik.readings import Role, Seen
from luduan_tools.android.dalvik.sightings import Alternatives, Reading
from luduan_tools.android.dalvik.values import Const, Obj, Site, Text, Unknown, Value, options, text
from luduan_tools.android.dex.file import Reference, descriptor_of, dotted

if TYPE_CHECKING:
    from luduan_tools.android.dalvik.machine import Machine


class Sink(NamedTuple):
    signature: str  # what the parameters begin with, such as `String,int,`
    roles: list[Role]
    on_receiver: bool


@cache
def role(word: str) -> Role:
    name, _, detail = word.lstrip("@~").partition(":")
    key, _, value = detail.partition("=")
    return Role(name, {key: value} if key else {}, word.startswith("~"))


def _load() -> dict[tuple[str, str], list[Sink]]:
    table = tomllib.loads(files(__package__).joinpath("sinks.toml").read_text("utf-8"))
    found: dict[tuple[str, str], list[Sink]] = {}
    for classes, calls in table.items():
        owners = [name if name == "*" else descriptor_of(name) for name in classes.split()]
        for methods, roles in calls.items():
            for name, _, start in (method.partition("(") for method in methods.split()):
                start = (
                    start.replace(")", ",)").lstrip(",") if ")" in start else start and f"{start},"
                )
                sink = Sink(start, list(map(role, roles.split())), roles.startswith("@"))
                for owner in owners:
                    found.setdefault((owner, name), []).append(sink)
    return {key: sorted(sinks, key=lambda s: -len(s.signature)) for key, sinks in found.items()}


_SINKS = _load()
_PRIMITIVES = {"B": "byte", "C": "char", "I": "int", "J": "long", "Z": "boolean"}
_EVERY_INTERFACE = ("0.0.0.0", "::")  # where the app listens, and no server of its own
_VERBS = ("GET", "POST", "PUT", "DELETE", "PATCH", "HEAD")
_REMOTE_PARAMETERS = {"Field": "param", "Query": "param", "Part": "param", "Header": "header"}


def _simple(descriptor: str) -> str:
    element = descriptor.lstrip("[")
    name = _PRIMITIVES.get(element) or dotted(element).rpartition(".")[2]
    return name + "[]" * (len(descriptor) - len(element))


def find(owner: str, name: str, parameters: list[str]) -> Sink | None:
    if (owner, name) not in _SINKS:
        return None
    signature = "".join(f"{_simple(parameter)}," for parameter in parameters) + ")"
    return next((s for s in _SINKS[owner, name] if signature.startswith(s.signature)), None)


@cache
def api_of(reference: Reference) -> str:
    return dotted(reference.owner) + ("" if reference.name == "<init>" else f".{reference.name}")


def reach(
    m: "Machine", sink: Sink, reference: Reference, parameters: list[str], arguments: list[Value]
) -> None:
    given = list(zip(arguments[len(arguments) - len(parameters) :], parameters, strict=True))
    if sink.on_receiver:
        given = [(arguments[0], reference.owner)]
    name = None
    for one, (value, kind) in zip(sink.roles, given, strict=False):
        if one.name in ("name", "tag"):
            name = value
        elif one.name == "host" and single(to_text(m, value)).known in _EVERY_INTERFACE:
            return
        elif one.name != "_":
            see(m, one, value, api_of(reference), kind, name)


def see(
    m: "Machine", what: Role, value: Value, api: str, kind: str = "L", name: Value = None
) -> None:
    """Record a value in a role. `name` is the label that the call gives it, if any."""
    if not m.stack:
        return None
    m.fuel -= 60
    site = own_site(m)
    labels = [label.known for label, _ in options(name, m.assumed) if type(label) is Text]
    for label in labels or [None]:
        alternatives = []
        for option, _ in options(value, m.assumed):
            for shown, encoding in display(m, option, kind, what.name):
                seen = Seen(shown, encoding, label, api, site, partial(author_of, m))
                alternatives.append((list(readings.read(what, seen)), shown.known is not None))
        if what.name == "param" and label and not alternatives:
            return see(m, what, Unknown("a null value"), api, name=text(label))
        record(m, (what.name, label), alternatives)
    return None


def record(m: "Machine", key: object, alternatives: Alternatives) -> None:
    """A library or an unknown vendor's code acts for itself, unless on the app's own value."""
    readings = [reading for found, _ in alternatives for reading in found]
    ownership, owner = m.program.code.ownership, m.stack[-1].method.owner
    if not owner.own:
        for reading in _unbidden(m, readings, lambda cls: not cls.own):
            reading.lead = True
    elif vendor := ownership.vendor_of(owner.name):
        for reading in _unbidden(m, readings, lambda cls: ownership.vendor_of(cls.name) == vendor):
            reading.about["vendor"] = vendor
    route = key, *((frame.method, frame.at) for frame in m.stack)
    if not m.sightings.note(route, alternatives):
        m.unfinished[m.stack[-1].method] = None


def _unbidden(
    m: "Machine", readings: list[Reading], is_theirs: Callable[[Class], bool]
) -> list[Reading]:
    """The readings that are in no argument of the outermost call into someone else's code."""
    theirs = next(frame.arguments for frame in m.stack if is_theirs(frame.method.owner))
    given = [single(to_text(m, a)).shown for a in theirs if type(a) in (Text, Const)]
    return [reading for reading in readings if not any(reading.value in one for one in given)]


def own_site(m: "Machine") -> Site:
    return next((f for f in reversed(m.stack) if f.method.owner.own), m.stack[-1]).site


def author_of(m: "Machine", name: str) -> Site:
    return m.sightings.authors.get(name) or chooser_of(m, name)


def chooser_of(m: "Machine", name: str) -> Site:
    """The code that chose a field's name, rather than a helper that was handed it."""
    for frame in reversed(m.stack):
        given = _texts(frame.arguments[not frame.method.static :], 2)
        if frame.method.owner.own and not any(readings.mentions(one, name) for one in given):
            return frame.site
    return m.stack[0].site


def _texts(values: list[Value], depth: int) -> Iterator[str]:
    """The strings among some arguments, or in arrays of pairs among them."""
    for value in values[:32]:
        if type(value) is Text:
            yield value.shown
        elif type(value) is Obj and depth and (depth == 1 or type(value.state) is list):
            yield from _texts(contents(value.state), depth - 1)


def sent(m: "Machine", value: Value, api: str) -> None:
    """A value that leaves the app's code, and so may be a request's body."""
    for one, _ in options(value, m.assumed):
        if type(one) is Text and one.fields:
            see(m, role("body"), one, api)


def reach_remote(m: "Machine", method: Method, arguments: list[Value]) -> bool:
    """Record a call of an interface that Retrofit implements, if it is one."""
    annotations = method.owner.annotations
    (marks,) = annotations.get(("method", method.index), [{}])
    found = {_simple(name): elements.get("value") for name, elements in marks.items()}
    if not (verb := next((verb for verb in _VERBS if verb in found), None)):
        return False
    see(m, role("http_method"), text(verb), method.symbol)
    if isinstance(path := found[verb], str) and "{" not in path:
        see(m, role("url" if "://" in path else "url_path"), text(path), method.symbol)
    for header in found.get("Headers") or ():
        name, _, value = str(header).partition(":")
        see(m, role("header"), text(value.strip()), method.symbol, name=text(name))
    each = annotations.get(("parameters", method.index), [])
    for marks, value, kind in zip(each, arguments, method.parameters, strict=False):
        for mark, elements in marks.items():
            word = _REMOTE_PARAMETERS.get(
                _simple(mark), "url" if mark.endswith("/Url;") else "body"
            )
            see(m, role(word), value, method.symbol, kind, text(str(elements.get("value", ""))))
    return True
