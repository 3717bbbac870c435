"""The classes of all of an app's DEX files, and what a reference to a member means."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from luduan_tools.android.code import Code
from luduan_tools.android.dalvik import platform
from luduan_tools.android.dalvik.values import OBJECT
from luduan_tools.android.damage import DAMAGE
from luduan_tools.android.dex.file import (
    ABSTRACT,
    INTERFACE,
    NO_INDEX,
    STATIC,
    ClassDef,
    Dex,
    Members,
    Reference,
    dotted,
)

_TYPE = re.compile(r"\[*(?:L[^;]*;|.)")
_BOOT = ("Ljava/", "Ljavax/crypto/", "Lorg/json/")  # the device's own classes win over the app's
_PUBLIC, _PROTECTED = 0x1, 0x4
_MAX_ANCESTORS = 200


def parameters_of(descriptor: str) -> list[str]:
    return _TYPE.findall(descriptor[1 : descriptor.find(")")])


def result_of(descriptor: str) -> str:
    return descriptor.rpartition(")")[2]


class Field(NamedTuple):
    key: str
    name: str
    type: str
    owner: "Class | None"  # None for a field of the platform


@dataclass(slots=True, eq=False)
class Method:
    owner: "Class"
    index: int
    name: str
    descriptor: str
    flags: int
    code_at: int
    symbol: str
    parameters: list[str]
    body: Any = None  # decoded at the first call

    @property
    def static(self) -> bool:
        return bool(self.flags & STATIC)

    @property
    def overridable(self) -> bool:
        return (
            bool(self.flags & (_PUBLIC | _PROTECTED)) and not self.static and self.name[:1] != "<"
        )


@dataclass(eq=False)
class Class:
    name: str
    dex: Dex
    member: str | None
    definition: ClassDef
    own: bool
    parents: list[str] = field(default_factory=list)  # the superclass first

    @property
    def concrete(self) -> bool:
        return not self.definition.flags & (ABSTRACT | INTERFACE)

    @cached_property
    def opaque(self) -> bool:
        return not self.own and platform.is_opaque(self.name)

    @cached_property
    def members(self) -> Members:
        with suppress(*DAMAGE):  # the sweep reports it
            return self.dex.members(self.definition)
        return Members([], [], [])

    @cached_property
    def methods(self) -> dict[tuple[str, str], Method]:
        found = {}
        for index, flags, code_at in self.members.methods:
            with suppress(*DAMAGE):
                _, name, descriptor = self.dex.method(index)
                symbol, parameters = f"{dotted(self.name)}.{name}", parameters_of(descriptor)
                method = Method(self, index, name, descriptor, flags, code_at, symbol, parameters)
                found[name, descriptor] = method
        return found

    @cached_property
    def fields(self) -> dict[tuple[str, str], Field]:
        """The static ones first, in the order of their initial values."""
        found = {}
        with suppress(*DAMAGE):
            for index in self.members.static_fields + self.members.instance_fields:
                _, name, kind = self.dex.field(index)
                found[name, kind] = Field(f"{dotted(self.name)}.{name}:{kind}", name, kind, self)
        return found

    @cached_property
    def static_fields(self) -> list[Field]:
        return list(self.fields.values())[: len(self.members.static_fields)]

    @cached_property
    def annotations(self) -> dict[tuple[str, int], list[dict[str, Any]]]:
        with suppress(*DAMAGE):
            return self.dex.annotations(self.definition)
        return {}


class Program:
    def __init__(self, code: Code) -> None:
        self.code = code
        self.classes: dict[str, Class] = {}
        self._lineages: dict[str, list[str]] = {}
        self._methods: dict[tuple[str, str, str], Method | None] = {}
        self._callbacks: dict[str, list[Method]] = {}
        for member, dex in code.files:
            for name, definition in dex.named_classes():
                if name and name not in self.classes and not name.startswith(_BOOT):
                    cls = Class(name, dex, member, definition, code.ownership.owns(name))
                    self.classes[name] = cls
                    with suppress(*DAMAGE):
                        if definition.parent != NO_INDEX:
                            cls.parents.append(dex.type(definition.parent))
                        cls.parents += dex.types_at(definition.interfaces_at)
        self.own = [cls for cls in self.classes.values() if cls.own]

    def clashes_with(self, dex: Dex) -> bool:
        """Whether a file has its own version of the app's code. The loader decides which runs."""
        names = {name for name, _ in dex.named_classes()}
        return any(
            method.code_at and method.name != "<init>"
            for cls in self.own
            if cls.name in names
            for method in cls.methods.values()
        )

    def lineage(self, name: str) -> list[str]:
        """A class, its superclasses, then its interfaces, as far as they are known."""
        if name not in self._lineages:
            found = [name]
            while len(found) < _MAX_ANCESTORS and (cls := self.classes.get(found[-1])):
                found += cls.parents[:1] or [OBJECT]
            for ancestor in found:
                cls = self.classes.get(ancestor)
                parents = cls.parents if cls else platform.PARENTS.get(ancestor, [])
                found += [p for p in parents if p not in found][: _MAX_ANCESTORS - len(found)]
            self._lineages[name] = [*(one for one in found if one != OBJECT), OBJECT]
        return self._lineages[name]

    def defined(self, name: str) -> Iterator[Class]:
        return (self.classes[one] for one in self.lineage(name) if one in self.classes)

    def is_a(self, name: str, ancestor: str) -> bool | None:
        """None where the answer lies in platform classes that we know nothing about."""
        lineage = self.lineage(name)
        if ancestor in lineage:
            return True
        if name[0] == "[" or ancestor[0] == "[":
            if name[0] != ancestor[0]:  # `Arrays.asList` gives its array
                return None if name[:2] == "[L" and ancestor.startswith("Ljava/util/") else False
            return len(name) > 2 and len(ancestor) > 2 and self.is_a(name[1:], ancestor[1:])
        known = all(one in self.classes or one in platform.PARENTS for one in lineage)
        return False if known or ancestor in self.classes else None

    def method(self, owner: str, name: str, descriptor: str) -> Method | None:
        """The method that a class has or inherits, unless it is the platform's."""
        key = owner, name, descriptor
        if key not in self._methods:
            found = [m for c in self.defined(owner) if (m := c.methods.get((name, descriptor)))]
            if name in ("<init>", "<clinit>"):
                found = [method for method in found if method.owner.name == owner]
            concrete = [method for method in found if not method.flags & ABSTRACT]
            if concrete and concrete[0].owner.definition.flags & INTERFACE:  # the nearest default
                concrete.sort(key=lambda method: -len(self.lineage(method.owner.name)))
            self._methods[key] = next(iter(concrete or found), None)
        return self._methods[key]

    def methods_of(self, name: str) -> list[Method]:
        """What an object of this class can run of the app's own code."""
        found: dict[tuple[str, str], Method] = {}
        for cls in self.defined(name):
            if cls.own:
                found = {k: m for k, m in cls.methods.items() if m.code_at and not m.static} | found
        return list(found.values())

    def field(self, reference: Reference) -> Field:
        owner, name, kind = reference
        for cls in self.defined(owner):
            if found := cls.fields.get((name, kind)):
                return found
        return Field(name, name, kind, None)

    @cached_property
    def descendants(self) -> dict[str, list[Class]]:
        """The app's concrete classes, by each of their ancestors."""
        found: dict[str, list[Class]] = {}
        for cls in self.own:
            for ancestor in self.lineage(cls.name) if cls.concrete else ():
                found.setdefault(ancestor, []).append(cls)
        return found

    def callbacks(self, name: str) -> list[Method]:
        """The methods that the platform or a library may call on an object of this class."""
        if name not in self._callbacks:
            public = [method for method in self.methods_of(name) if method.overridable]
            foreign = [
                one
                for one in self.lineage(name)[:-1]
                if not (one in self.classes and self.classes[one].own) and one not in _MARKERS
            ]
            public = [m for m in public if m.name not in _OBJECT_METHODS]
            listener = not any(self._extends_foreign(cls) for cls in self.defined(name))
            self._callbacks[name] = [
                method
                for method in public
                if self._annotated(method)
                or (foreign and self._overrides(method, foreign, listener, len(public)))
            ]
        return self._callbacks[name]

    def _extends_foreign(self, cls: Class) -> bool:
        return any(parent != OBJECT and parent not in self.classes for parent in cls.parents[:1])

    def _overrides(self, method: Method, foreign: list[str], listener: bool, count: int) -> bool:
        """The platform's classes are not in the package, so their methods are told by name."""
        key = method.name, method.descriptor
        if any(key in self.classes[one].methods for one in foreign if one in self.classes):
            return True
        if all(one in self.classes for one in foreign):
            return False
        if foreign == ["Ljava/lang/Runnable;"]:
            return method.name == "run"
        if method.name in platform.CALLBACKS or (listener and count == 1):
            return True
        takes_platform = any(p.startswith(("Landroid", "I", "Z")) for p in method.parameters)
        for_layout = method.descriptor == "(Landroid/view/View;)V"
        return bool(re.match("on[A-Z]", method.name)) and (listener or takes_platform > for_layout)

    @cached_property
    def _annotating(self) -> set[Dex]:
        """The files that name any callback annotation. Reading annotations is slow."""
        names = [f"/{name};".encode() for name in platform.CALLBACK_ANNOTATIONS]
        return {dex for _, dex in self.code.files if any(name in dex.data for name in names)}

    def _annotated(self, method: Method) -> bool:
        if method.owner.dex not in self._annotating:
            return False
        (marks,) = method.owner.annotations.get(("method", method.index), [{}])
        return any(dotted(m).rpartition(".")[2] in platform.CALLBACK_ANNOTATIONS for m in marks)


_MARKERS = {
    "Ljava/io/Serializable;",
    "Ljava/lang/Cloneable;",
    "Ljava/lang/Enum;",
    "Ljava/lang/Comparable;",
}
_OBJECT_METHODS = {"toString", "equals", "hashCode", "finalize", "clone"}
