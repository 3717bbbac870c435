"""Looks things up in `platform.toml`."""

import tomllib
from collections.abc import Iterator
from importlib.resources import files

from luduan_tools.android.dex.file import descriptor_of, dotted

_DATA = tomllib.loads(files(__package__).joinpath("platform.toml").read_text("utf-8"))

READERS = frozenset(_DATA["readers"].split())
LIFECYCLE: list[str] = _DATA["lifecycle"].split()
CALLBACKS = frozenset(_DATA["callbacks"].split() + LIFECYCLE)
CALLBACK_ANNOTATIONS = frozenset(_DATA["callback_annotations"].split())
RUNTIMES: dict[str, str] = _DATA["runtimes"]
PARENTS: dict[str, list[str]] = {}
for _parent, _children in _DATA["children"].items():
    PARENTS.setdefault(descriptor_of(_parent), [])
    for _child in _children.split():
        PARENTS.setdefault(descriptor_of(_child), []).append(descriptor_of(_parent))

_OPAQUE, _INFALLIBLE, _PROMPT = (
    frozenset(_DATA[key].split()) for key in ("opaque", "infallible", "prompt")
)
_CAUSES: dict[str, str] = {
    name: cause for cause, names in _DATA["causes"].items() for name in names.split()
}


def _enclosing(descriptor: str) -> Iterator[str]:
    """A class's outermost class, then each package around it."""
    name = dotted(descriptor).partition("$")[0][:200]
    while name:
        yield name
        name = name.rpartition(".")[0]


def is_opaque(descriptor: str) -> bool:
    return not _OPAQUE.isdisjoint(_enclosing(descriptor))


def _names(descriptor: str, member: str) -> tuple[str, ...]:
    return f"{dotted(descriptor)}.{member}", f"*.{member}", *_enclosing(descriptor)


def is_fallible(descriptor: str, method: str) -> bool:
    """Of constructors, only those that open something are."""
    if method == "<init>":
        return descriptor.endswith(("Socket;", "Stream;", "FileReader;", "Writer;", "File;"))
    return _INFALLIBLE.isdisjoint(_names(descriptor, method))


def is_prompt(descriptor: str) -> bool:
    return not _PROMPT.isdisjoint(_enclosing(descriptor))


def source_of(descriptor: str, member: str) -> str | None:
    """What lies behind a method or field whose value comes from outside the app."""
    return next((_CAUSES[name] for name in _names(descriptor, member) if name in _CAUSES), None)
