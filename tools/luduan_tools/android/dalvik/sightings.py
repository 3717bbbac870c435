"""Gathers what reached each sink, and decides what of it is established."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import zip_longest

from luduan_tools.android.dalvik.values import Site, Trace, Value, options
from luduan_tools.android.dex.encoding import paired
from luduan_tools.contract.findings import Basis, Finding, Location

Alternatives = list[tuple[list["Reading"], bool]]  # each one's readings, and if it is wholly known
Case = dict[object, list[Alternatives]]  # the visits by each route, for one option of a value

_MAX_CHAIN = 12
_MAX_VISITS = 256  # of one sink by one route, in one run of a task
_MAX_VALUE = 8_192
_ENDPOINTS = ("java.net.Inet", "org.apache.http.HttpHost")


@dataclass(slots=True)
class Reading:
    """What one value means at one sink."""

    kind: str
    value: str
    site: Site
    about: dict[str, str | int | bool]
    trace: Trace | None = None
    depends_on: str | None = None
    tentative: bool = False  # it stands only if nothing better is built from it
    lead: bool = False
    steps: tuple[str, ...] = ()


@dataclass(slots=True)
class Visit:
    """The readings of one kind for the values that a sink may get at one time."""

    run: int
    readings: list[Reading]
    open: bool  # it may also get a value that is not known


@dataclass(slots=True)
class Sightings:
    leads_only: bool = False
    authors: dict[str, Site] = field(default_factory=dict)  # who last put each name in a map
    superseded: set[str] = field(default_factory=set)  # bases of longer URLs, and encoded values
    inspected: dict[str, tuple[str, ...]] = field(default_factory=dict)  # URLs' parts, by host
    proxies: set[str] = field(default_factory=set)  # their hosts and ports
    case: Case | None = None  # holds visits back until the other options have been tried
    _task: object = None
    _run: int = 0
    _visits: dict[tuple[object, object, str], list[Visit]] = field(default_factory=dict)
    _doubted: dict[object, dict[object, Value]] = field(default_factory=dict)

    def begin(self, task: object) -> None:
        self._task = task
        self._run += 1
        self.authors.clear()

    def note(self, route: object, alternatives: Alternatives) -> bool:
        """False if this sink has been visited too often to record more."""
        if self.case is not None:
            (waiting := self.case.setdefault(route, [])).append(alternatives)
            return len(waiting) <= _MAX_VISITS
        kinds = {_topic(r): None for readings, _ in alternatives for r in readings}
        for topic in kinds:
            each = [
                ([r for r in found if _topic(r) == topic], known) for found, known in alternatives
            ]
            is_open = any(
                any(r.depends_on for r in found) or not (found or known) for found, known in each
            )
            readings = [reading for found, _ in each for reading in found]
            for reading in readings:
                reading.lead |= self.leads_only
            visits = self._visits.setdefault((self._task, route, topic), [])
            if len(visits) >= _MAX_VISITS and visits[-_MAX_VISITS].run == self._run:
                return False
            visits.append(Visit(self._run, readings, is_open))
        return True

    def note_rivals(self, cases: list[Case]) -> bool:
        """What reaches one sink for different options of a value cannot all hold."""
        noted = [
            self.note(route, [one for visit in visits for one in visit or ()])
            for route in dict.fromkeys(route for case in cases for route in case)
            for visits in zip_longest(*(case.get(route, ()) for case in cases))
        ]
        return all(noted)

    def shown_elsewhere(self, url: str) -> None:
        """A URL that is parsed only for another app to open is no server of this one."""
        self.superseded.update((url, *re.split(r"[/:?#]+", url)[1:3]))

    def distrust(self, task: object, stale: dict[object, Value]) -> None:
        """These fields changed after the task's last run."""
        if stale:
            self._doubted[task] = stale

    def findings(self, secrets: Callable[[list[Reading]], Iterable[Reading]]) -> Iterator[Finding]:
        """`secrets` gives the keys that decoded some readings."""
        judged = [
            one
            for (task, _, _), visits in self._visits.items()
            for one in self._judge(task, visits)
        ]
        used = [r for r, basis, _ in judged if basis is Basis.USED and not r.tentative]
        firm = {(r.kind, r.value) for r in used}
        if any(kind == "url" for kind, _ in firm):  # one that is only taken apart is no server too
            for host, parts in self.inspected.items():
                self.superseded.update(() if ("host", host) in firm else parts)
        ingredients = {(r.kind, t) for r in used if r.trace for t in r.trace.history()}
        sent = {r.value for r in used if r.kind == "field"}
        settled = [r for r, basis, slot in judged if basis is Basis.USED and not slot]
        judged += [(r, Basis.USED, None) for r in secrets(settled) if (r.kind, r.value) not in firm]
        found: dict[object, Finding] = {}
        for reading, basis, slot in judged:
            kind, value = reading.kind, reading.value
            if value in self.proxies and str(reading.about.get("api")).startswith(_ENDPOINTS):
                reading.about["role"] = "proxy"
            if basis is Basis.USED and reading.tentative:
                outdone = (kind, reading.trace) in ingredients and (kind, value) not in firm
                if value in sent if kind == "field" else outdone or value in self.superseded:
                    basis, slot = Basis.SEEN, None
            key = kind, value, basis, reading.site.symbol, slot, reading.about.get("api")
            found.setdefault(key, _finding(reading, basis, slot))
        yield from _tidy(list(found.values()))

    def _judge(
        self, task: object, visits: list[Visit]
    ) -> Iterator[tuple[Reading, Basis, str | None]]:
        """The last run has seen the most. What only an earlier one saw is an alternative."""
        last = [visit for visit in visits if visit.run == visits[-1].run]
        final = {r.value for visit in last for r in visit.readings}
        earlier = [
            reading
            for visit in visits[: -len(last)]
            for reading in visit.readings
            if not reading.depends_on and reading.value not in final
        ]
        for visit in last:
            readings = visit.readings + (earlier if visit is last[0] else [])
            rivals = len({r.value for r in readings if not r.depends_on}) > 1
            for reading in readings:
                if reading.depends_on:
                    if not reading.lead:
                        yield reading, Basis.UNKNOWN, None
                elif reading.lead or (visit.open and reading.kind != "field"):
                    yield reading, Basis.SEEN, None
                elif self._is_stale(task, reading):
                    reading.about["depends_on"] = "a field that other code may change"
                    yield reading, Basis.SEEN, None
                else:
                    exclusive = rivals and reading.kind not in _PLURAL
                    site = reading.site
                    slot = (
                        f"{reading.kind} at {site.symbol}+{site.offset:#x}" if exclusive else None
                    )
                    yield reading, Basis.USED, slot

    def _is_stale(self, task: object, reading: Reading) -> bool:
        if not (stale := self._doubted.get(task)) or reading.kind == "field":
            return False
        history = reading.trace.history() if reading.trace else []
        seen = [one for value in stale.values() for one, _ in options(value)]
        return any(step.field in stale for step in history) or any(
            str(one) == reading.value
            if type(one) is int
            else getattr(one, "trace", None) in history
            for one in seen
        )


_PLURAL = ("field", "output", "decoded", "message")


def _topic(reading: Reading) -> str:
    """Readings compete only if they give the same thing."""
    name = reading.value if reading.kind == "field" else reading.about.get("label", "")
    return f"{reading.kind} {name}"


def _finding(reading: Reading, basis: Basis, slot: str | None) -> Finding:
    member, symbol, offset = reading.site
    about = reading.about | {"class": symbol.rpartition(".")[0]}
    if reading.depends_on:
        about["depends_on"] = reading.depends_on
    history = reading.trace.history() if reading.trace else []
    steps = list(dict.fromkeys(trace.step for trace in history if trace.step))
    if len(steps) > _MAX_CHAIN:
        steps[_MAX_CHAIN // 2 : -_MAX_CHAIN // 2] = ["..."]
    ending = [f"reaches {about['api']} in {symbol}"] if "api" in about else []
    if reading.lead and ending:
        ending.append("the app was not seen to run this itself")
    if len(reading.value) > _MAX_VALUE:
        basis, about["cut"] = Basis.UNKNOWN if reading.depends_on else Basis.SEEN, True
    return Finding(
        kind=reading.kind,
        value=paired(reading.value[:_MAX_VALUE]),
        basis=basis,
        where=Location(member=member, symbol=symbol, offset=offset),
        about=about,
        chain=(*steps, *reading.steps, *ending),
        slot=slot,
    )


def _tidy(findings: list[Finding]) -> Iterator[Finding]:
    """Leave out a lead that is established elsewhere, and a decoded string whose use is known."""
    used = {(f.kind, f.value) for f in findings if f.basis is Basis.USED and f.kind != "field"}
    placed = {f.value for f in findings if f.kind != "decoded"}
    for finding in findings:
        if finding.kind == "decoded":
            if finding.value not in placed:
                yield finding
        elif finding.basis is not Basis.SEEN or (finding.kind, finding.value) not in used:
            yield finding
