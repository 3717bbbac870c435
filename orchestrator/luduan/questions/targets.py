"""Which exhibits a question is about."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Optional

from luduan.questions.subjects import Subject
from luduan_tools.catalogue import CATALOGUE
from luduan_tools.formats import FORMATS

NATIVE = ("pe", "dotnet", "elf")
APPS = ("apk", "dex")
PROGRAMS = (*NATIVE, *APPS)
CAPTURES = ("pcap", "pcapng")
ARCHIVES = tuple(f.name for f in FORMATS.values() if f.opener and not f.structured)

_LIBRARY = re.compile(r"(?i).*\.(dll|so(\.\d+)*|ocx|sys)")
_OWN_CODE = re.compile(r"classes\d*\.dex")
_TYPES = {
    "program": PROGRAMS,
    "executable": NATIVE,
    "dll": NATIVE,
    "library": NATIVE,
    "native": ("elf",),
    "app": PROGRAMS,
    "apk": ("apk",),
    "dex": ("dex",),
    "capture": CAPTURES,
    "archive": ARCHIVES,
}


@dataclass(frozen=True, slots=True, eq=False)
class Exhibit:
    """An input, or a file inside one."""

    sha256: str
    path: str
    type: str  # empty for an input that could not be read
    parent: Optional["Exhibit"] = None
    unread: str | None = None  # why some of what it holds was not read
    opening: dict[str, Any] = field(default_factory=dict)  # the parameters that unpack it

    @property
    def name(self) -> str:
        inner = self.path.removeprefix(f"{self.parent.path}!") if self.parent else self.path
        return inner.rpartition("/")[2]

    @property
    def containers(self) -> list["Exhibit"]:
        return [self.parent, *self.parent.containers] if self.parent else []

    @property
    def embedded(self) -> bool:
        return any(container.type in PROGRAMS for container in self.containers)


@dataclass(frozen=True, slots=True)
class Aim:
    """What a question says of its exhibits."""

    holder: str | None = None
    names: Sequence[str] = ()
    inner: bool = False
    outer: bool = False
    payload: bool = False


def all_captured(exhibits: Sequence[Exhibit]) -> bool:
    programs = [exhibit for exhibit in exhibits if exhibit.type in PROGRAMS]
    return bool(programs) and all(any(c.type in CAPTURES for c in e.containers) for e in programs)


def any_embedded(exhibits: Sequence[Exhibit]) -> bool:
    return any(e.type in PROGRAMS and e.embedded and not _is_part_of_an_app(e) for e in exhibits)


def tool_for(subject: Subject, exhibit: Exhibit) -> str | None:
    reading = (t for t in subject.tools if exhibit.type in (CATALOGUE[t].reads or [exhibit.type]))
    return next(reading, None)


def targets(subject: Subject, aim: Aim, exhibits: Sequence[Exhibit]) -> list[Exhibit]:
    """The exhibits that could hold the answer, whether or not a tool of the subject reads them."""
    pool = [exhibit for exhibit in exhibits if exhibit.type]
    if named := [e for e in pool if e.name.lower() in map(str.lower, aim.names)]:
        inside = [e for e in pool if any(container in named for container in e.containers)]
        itself = not (aim.inner or aim.holder in ("program", "executable"))
        pool = _or([e for e in named if itself and tool_for(subject, e)], named + inside)
    if "unpack" in subject.tools:
        return [e for e in pool if e.type in ARCHIVES and not e.embedded]
    if "capture" in subject.tools:
        return [e for e in pool if e.type in CAPTURES]
    if "yara" in subject.tools and not (aim.holder or named):
        return [e for e in pool if not e.embedded]
    if {"identify", "yara"} & set(subject.tools):
        return _identified(aim, pool, bool(named))
    pool = [e for e in pool if e.type in PROGRAMS]
    if aim.holder in ("app", "apk"):
        pool = _or([e for e in pool if e.type in APPS], pool if aim.holder == "app" else [])
    elif aim.holder == "native" and not subject.stated:
        pool = [e for e in pool if e.type in ("apk", "elf")]
    elif aim.holder in _TYPES and aim.holder not in ("capture", "archive"):
        pool = _of_holder(aim.holder, pool)
    if aim.payload:
        pool = _preferring(lambda e: e.embedded and not _is_part_of_an_app(e), pool)
    if aim.inner and any(e.type in ARCHIVES and not e.embedded for e in exhibits):
        pool = [e for e in pool if e.parent]
    if not subject.stated:  # an app's own code and libraries are reached through the app
        return _preferring(lambda e: not _is_part_of_an_app(e), pool)
    return _preferring(lambda e: not e.embedded, [e for e in pool if tool_for(subject, e)])


def _identified(aim: Aim, pool: list[Exhibit], named: bool) -> list[Exhibit]:
    if aim.payload:
        return [e for e in pool if e.parent and e.type in PROGRAMS and not _is_part_of_an_app(e)]
    if aim.holder in _TYPES:
        held = _preferring(lambda e: not e.embedded, _of_holder(aim.holder, pool))
        if aim.holder == "archive":
            return [e for e in held if bool(e.parent) == aim.inner or named]
        if held or aim.holder != "program" or any(e.type in ARCHIVES for e in pool):
            return _preferring(lambda e: bool(e.parent), held) if aim.inner else held
    if aim.inner:
        return [e for e in pool if e.parent and e.type not in ARCHIVES and not e.embedded]
    return pool if named else [e for e in pool if not e.parent]


def _of_holder(holder: str, pool: list[Exhibit]) -> list[Exhibit]:
    held = [e for e in pool if e.type in _TYPES[holder]]
    if holder == "executable":
        outside_apps = [e for e in held if not _is_part_of_an_app(e)]
        apps = [e for e in pool if e.type == "apk"]
        return _or(_preferring(lambda e: not _LIBRARY.fullmatch(e.name), outside_apps), apps)
    if holder in ("dll", "library"):
        held = [e for e in held if not e.name.lower().endswith(".exe")]
        return _preferring(lambda e: bool(_LIBRARY.fullmatch(e.name)), held)
    return _preferring(lambda e: e.type == "apk", held) if holder == "app" else held


def _is_part_of_an_app(exhibit: Exhibit) -> bool:
    if not exhibit.parent or exhibit.parent.type != "apk":
        return False
    inner = exhibit.path.removeprefix(f"{exhibit.parent.path}!")
    return inner.startswith("lib/") or bool(_OWN_CODE.fullmatch(inner))


def _preferring(test: Callable[[Exhibit], bool], pool: list[Exhibit]) -> list[Exhibit]:
    return _or(list(filter(test, pool)), pool)


def _or(first: list[Exhibit], second: list[Exhibit]) -> list[Exhibit]:
    return first or second
