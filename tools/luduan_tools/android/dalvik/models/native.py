"""Native methods, which the emulator runs from the package's own libraries."""

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any

from luduan_tools.android.dalvik import sinks
from luduan_tools.android.dalvik.arithmetic import narrow
from luduan_tools.android.dalvik.models.registry import Call, NotKnown
from luduan_tools.android.dalvik.program import Class, Method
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


class Natives:
    def __init__(self, m: "Machine") -> None:
        self.m = m
        self._earlier: dict[Invocation, None] = {}
        self._outcomes: dict[object, tuple[str | None, Any]] = {}

    def call(self, method: Method, arguments: list[Value]) -> Value:
        m, earlier = self.m, self._earlier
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
        this = dotted(method.owner.name), method.name, method.descriptor, known
        key = this, tuple(one for one in earlier if one != this)
        if key not in self._outcomes:
            self._outcomes[key] = self._emulate(method, *key)
        member, outcome = self._outcomes[key]
        # A method that gives nothing, or only a status, is there for what it leaves in the library.
        if c.result in "VZI" and outcome and len(earlier) < _MAX_EARLIER:
            earlier[this] = None
        cause = cause_of(given, f"the native method {method.symbol}")
        for value in given:
            m.calls.release(value, f"the native method {method.symbol}")
            for obj in objects_in(value):
                self._distrust(method, m.program.defined(obj.cls))
        if outcome is None:
            m.gaps[f"the native method {method.symbol} could not be emulated"] = None
            return Unknown(cause)
        for finding in outcome.findings if m.stack else ():
            about = dict(finding.about) | {"native_library": str(member)}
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
        return (
            c.wrap(value, "[B", trace) if isinstance(value, bytes) else text(to_units(value), trace)
        )

    def _emulate(
        self, method: Method, this: Invocation, after: tuple[Invocation, ...]
    ) -> tuple[str | None, Any]:
        m, mark = self.m, method.name.encode("utf-8", "replace") + b"\0"
        for member, library in sorted(self._libraries, key=lambda pair: mark not in pair[1]):
            from luduan_tools.emulation import jni  # unicorn is loaded only for apps that need it

            if m.fuel - _CALL_COST < m.floor:
                break
            m.fuel -= _CALL_COST
            if outcome := jni.call(library, *this, after):
                self._distrust(method, [method.owner])
                return member, outcome
        return None, None

    @cached_property
    def _libraries(self) -> list[tuple[str, bytes]]:
        """One build of each."""
        apk, chosen = self.m.apk, {}
        for architecture in _ARCHITECTURES:
            for member in apk.native_libraries if apk else ():
                _, folder, name = member.split("/")
                if apk and folder == architecture and name not in chosen:
                    try:
                        chosen[name] = member, apk.read(member)
                    except DAMAGE:
                        self.m.gaps[f"{member} is damaged"] = None
        return list(chosen.values())

    def _distrust(self, method: Method, classes: Iterable[Class]) -> None:
        """Native code may set the fields that it names."""
        for field in (field for cls in classes for field in cls.fields.values()):
            mark = b"\0%s\0" % field.name.encode("utf-8", "replace")
            if any(mark in library for _, library in self._libraries):
                self.m.fields.add_stray(field.key, Unknown(f"the native method {method.symbol}"))


def _known(c: Call, value: Value, kind: str) -> int | str | bytes | None:
    if type(value) is int:
        return value
    try:
        plain = c.plain(value) if type(value) is not Obj or value.cls == "[B" else None
    except (NotKnown, TypeError):
        return None
    return paired(plain) if isinstance(plain, str) else plain if isinstance(plain, bytes) else None
