"""The values that are to be reported, and how they bear on one another."""

import re
from dataclasses import dataclass, field
from itertools import combinations

from luduan_tools.contract.findings import Basis
from luduan_tools.emulation.agreement import Value
from luduan_tools.emulation.record import CONVERTED, Run, Use

# A program has many of these, and uses different ones on different paths.
MANY = frozenset(
    {"output", "message", "file", "directory", "library", "function", "environment", "decoded"}
    | {"field", "http_header", "http_method", "algorithm", "window", "process", "registry_value"}
    | {"interval", "setting"}
)
_NOBODY = re.compile(r"0\.0\.0\.0|255\..*|::")  # any address, or a mask
_NO_RIVALS = frozenset({"output", "function", "library"})


@dataclass(eq=False)
class Entry:
    """A value of a reportable kind, with every path on which it was met."""

    use: Use
    basis: Basis
    value: Value
    runs: set[Run] = field(default_factory=set)
    sites: dict[int, str] = field(default_factory=dict)  # and the API at each
    slot: str | None = None


def related(entries: list[Entry]) -> list[Entry]:
    """The entries, with their roles and slots."""
    _promote_endpoint(entries)
    _demote_checks(entries)
    _mark_parents(entries)
    _assign_slots(entries)
    return entries


def _promote_endpoint(entries: list[Entry]) -> None:
    """A program's only host and only port are its server's, though no path gets to connect."""
    named = [e for e in entries if e.use.kind in ("host", "port", "url")]
    named = [e for e in named if not _NOBODY.fullmatch(e.use.value)]
    if sorted(e.use.kind for e in named) != ["host", "port"]:
        return
    reached = all(e.value.known and not e.value.trial.script.start.midway for e in named)
    if reached and all(dict(e.use.about).get("role") in (None, CONVERTED) for e in named):
        for entry in (e for e in named if ("role", CONVERTED) in e.use.about):
            entry.use, entry.basis = entry.use._replace(about=()), Basis.USED


def _demote_checks(entries: list[Entry]) -> None:
    """A URL that only tests the connection is a lead, if the program uses another."""
    urls = [e for e in entries if e.use.kind == "url" and e.basis is not Basis.SEEN]
    checks = [entry for entry in urls if ("role", "checked") in entry.use.about]
    for entry in checks if len(checks) < len(urls) else ():
        entry.basis = Basis.SEEN


def _mark_parents(entries: list[Entry]) -> None:
    """Say so of a registry key that is opened only on the way to one below it."""
    keys = [entry for entry in entries if entry.use.kind == "registry"]
    parents = {
        entry.use.value[:at]
        for entry in keys
        for at, mark in enumerate(entry.use.value)
        if mark == "\\"
    }
    for entry in keys:
        if entry.use.value in parents and not any("Value" in api for api in entry.sites.values()):
            entry.use = entry.use._replace(about=(*entry.use.about, ("role", "parent")))


def _assign_slots(entries: list[Entry]) -> None:
    """Values of one kind share a slot if the program can use either, and no run used both."""
    by_kind: dict[str, list[Entry]] = {}
    for entry in entries:
        if entry.basis is not Basis.SEEN and entry.use.kind not in _NO_RIVALS:
            by_kind.setdefault(entry.use.kind, []).append(entry)
    for kind, group in by_kind.items():
        starts = {
            e: {f for run in e.runs for f in run.world.script.start.functions or (0,)}
            for e in group
        }
        for one, other in combinations(group[:200], 2):
            rivals = kind not in MANY or one.sites.keys() & other.sites.keys()
            if rivals and one.runs.isdisjoint(other.runs) and starts[one] & starts[other]:
                slot, joined = one.slot or other.slot or f"{kind} at {one.use.site:#x}", other.slot
                for entry in group:
                    if entry in (one, other) or (joined and entry.slot == joined):
                        entry.slot = slot
