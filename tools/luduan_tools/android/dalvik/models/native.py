"""Native methods, which the emulator runs from the package's own libraries."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from luduan_tools.android.dalvik import sinks
from luduan_tools.android.dalvik.arithmetic import narrow
from luduan_tools.android.dalvik.models.registry import Call, NotKnown
from luduan_tools.android.dalvik.program import Field, Method
from luduan_tools.android.dalvik.sightings import Reading
from luduan_tools.android.dalvik.values import (
    Obj,
    Trace,
    Unknown,
    Value,
    cause_of,
    objects_in,
    text,
    to_units,
    trace_of,
)
from luduan_tools.android.damage import DAMAGE
from luduan_tools.android.dex.encoding import paired
from luduan_tools.android.dex.file import Reference, dotted
from luduan_tools.contract.findings import Basis

if TYPE_CHECKING:
    from luduan_tools.android.dalvik.machine import Machine

_ARCHITECTURES = ("x86_64", "arm64-v8a", "x86")
_CALL_COST = 100_000
_MAX_EARLIER = 8

Invocation = tuple[str, str, str, tuple[int | str | bytes | None, ...]]


def call(m: "Machine", method: Method, arguments: list[Value]) -> Value:
    c = Call(
        m,
        Reference(method.owner.name, method.name, method.descriptor),
        method.parameters,
        method.static,
    )
    given = arguments[not method.static :]
    known = tuple(
        _known(c, value, kind) for value, kind in zip(given, method.parameters, strict=False)
    )
    # A method that gives nothing, or only a status, is there for what it leaves in the library.
    earlier = m.singletons.setdefault("native calls", {})
    this = dotted(method.owner.name), method.name, method.descriptor, known
    key = this, tuple(one for one in earlier if one != this)
    if key not in m.singletons:
        m.singletons[key] = _emulate(m, method, *key)
    member, outcome = m.singletons[key]
    if c.result in "VZI" and outcome and len(earlier) < _MAX_EARLIER:
        earlier[this] = None
    cause = cause_of(given, f"the native method {method.symbol}")
    for value in given:
        m.calls.release(value, f"the native method {method.symbol}")
        for field in (
            f
            for o in objects_in(value)
            for k in m.program.defined(o.cls)
            for f in k.fields.values()
        ):
            _distrust(m, method, field)
    if outcome is None:
        m.gaps[f"the native method {method.symbol} could not be emulated"] = None
        return Unknown(cause)
    for finding in outcome.findings if m.stack else ():
        about = dict(finding.about) | {"native_library": member}
        depends_on = str(about["depends_on"]) if finding.basis is Basis.UNKNOWN else None
        site = sinks.own_site(m)._replace(symbol=method.symbol)
        reading = Reading(
            finding.kind, finding.value, site, about, None, depends_on, steps=finding.chain
        )
        reading.lead = finding.basis is Basis.SEEN
        sinks.record(m, finding.slot or (finding.kind, finding.value), [([reading], True)])
    if outcome.value is None:
        return Unknown(cause if None in known else outcome.depends_on or cause)
    trace = Trace("", tuple(map(trace_of, given)))
    for step in (f"the member {member}", *outcome.chain):
        trace = Trace(step, (trace,))
    value = outcome.value
    if isinstance(value, int):
        return narrow(value, c.result) if c.result in "ZBCSIJ" else Unknown(cause)
    return c.wrap(value, "[B", trace) if isinstance(value, bytes) else text(to_units(value), trace)


def _known(c: Call, value: Value, kind: str) -> int | str | bytes | None:
    if type(value) is int:
        return value
    try:
        plain = c.plain(value) if type(value) is not Obj or value.cls == "[B" else None
    except (NotKnown, TypeError):
        return None
    return paired(plain) if isinstance(plain, str) else plain if isinstance(plain, bytes) else None


def _emulate(
    m: "Machine", method: Method, this: Invocation, after: tuple[Invocation, ...]
) -> tuple[str | None, Any]:
    for member, library in _libraries(m, method):
        from luduan_tools.emulation import jni  # unicorn is loaded only for apps that need it

        if m.fuel - _CALL_COST < m.floor:
            break
        m.fuel -= _CALL_COST
        if outcome := jni.call(library, *this, after):
            for field in method.owner.fields.values():
                _distrust(m, method, field)
            return member, outcome
    return None, None


def _libraries(m: "Machine", method: Method) -> Iterator[tuple[str, bytes]]:
    """One build of each library, those that name the method first."""
    if m.apk and "libraries" not in m.singletons:
        chosen: dict[str, tuple[str, bytes]] = {}
        for architecture in _ARCHITECTURES:
            for member in m.apk.native_libraries:
                _, folder, name = member.split("/")
                if folder == architecture and name not in chosen:
                    try:
                        chosen[name] = member, m.apk.read(member)
                    except DAMAGE:
                        m.gaps[f"{member} is damaged"] = None
        m.singletons["libraries"] = list(chosen.values())
    mark = method.name.encode("utf-8", "replace") + b"\0"
    return iter(sorted(m.singletons.get("libraries", ()), key=lambda pair: mark not in pair[1]))


def _distrust(m: "Machine", method: Method, field: Field) -> None:
    """Native code may set the fields that it names."""
    mark = b"\0%s\0" % field.name.encode("utf-8", "replace")
    if any(mark in library for _, library in m.singletons.get("libraries", ())):
        m.fields.add_stray(field.key, Unknown(f"the native method {method.symbol}"))
