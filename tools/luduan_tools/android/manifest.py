"""What AndroidManifest.xml declares, with its resources resolved."""

import math
from collections.abc import Callable, Iterable, Iterator
from enum import IntEnum
from typing import Any, NamedTuple

from luduan_tools.android import binary_xml
from luduan_tools.android.binary_xml import Element
from luduan_tools.android.chunks import ResourceId
from luduan_tools.android.damage import DAMAGE, Damaged, cause_of
from luduan_tools.android.resources import Resolved, Resources
from luduan_tools.contract.findings import Fact, Skipped


class Attribute(IntEnum):
    """Values from `android.R.attr`."""

    LABEL = 0x01010001
    NAME = 0x01010003
    ENABLED = 0x0101000E
    DEBUGGABLE = 0x0101000F
    EXPORTED = 0x01010010
    AUTHORITIES = 0x01010018
    VALUE = 0x01010024
    RESOURCE = 0x01010025
    SCHEME = 0x01010027
    HOST = 0x01010028
    TARGET_ACTIVITY = 0x01010202
    MIN_SDK = 0x0101020C
    VERSION_CODE = 0x0101021B
    VERSION_NAME = 0x0101021C
    ON_CLICK = 0x0101026F
    TARGET_SDK = 0x01010270
    BACKUP_AGENT = 0x0101027F
    COMPILE_SDK = 0x01010572
    COMPONENT_FACTORY = 0x0101057A


class Launcher(NamedTuple):
    name: str
    target: str | None  # the activity that an alias starts


class Component(NamedTuple):
    name: str
    type: str
    exported: bool
    actions: list[str]  # of its intent filters
    addresses: dict[str, list[str]]  # by which links and other apps reach it


_MAIN = "android.intent.action.MAIN"
_LAUNCHERS = ("android.intent.category.LAUNCHER", "android.intent.category.LEANBACK_LAUNCHER")
_COMPONENTS = ("activity", "service", "receiver", "provider")


class Manifest:
    """Only the elements that Android heeds count: those at their proper depth."""

    def __init__(self, data: bytes, resources: Callable[[], Resources]) -> None:
        self.root, self.oddities = binary_xml.parse(data)
        if self.root.tag != "manifest":
            raise Damaged("its root element is not <manifest>")
        self._resources = resources
        self.application = next(iter(self.root.all("application")), Element("application"))
        self.package = self.text(self.root, "package")

    def value(self, element: Element, key: int | str) -> Resolved:
        if key in element.damaged:
            raise Damaged("a string is missing from its pool")
        value = element.attributes.get(key)
        return self._resources().resolve(value) if isinstance(value, ResourceId) else value

    def text(self, element: Element, key: int | str) -> str | None:
        value = self.value(element, key)
        return None if value is None or isinstance(value, list) else str(value)

    def class_name(self, element: Element, key: int = Attribute.NAME) -> str | None:
        name = self.text(element, key)
        if name and name.find(".") <= 0:
            return f"{self.package}.{name.removeprefix('.')}"
        return name or None

    def components(self, tag: str) -> list[str]:
        return _distinct(map(self.class_name, self.application.all(tag)))

    def entry_classes(self) -> list[str]:
        """Every class that Android itself may create, in the order that it does."""
        keys = (Attribute.NAME, Attribute.COMPONENT_FACTORY, Attribute.BACKUP_AGENT)
        return _distinct(
            [
                *(self.class_name(self.application, key) for key in keys),
                *self.components("provider"),
                *(launcher.target or launcher.name for launcher in self.launchers()),
                *map(self.class_name, self.application.all(*_COMPONENTS)),
                *map(self.class_name, self.root.all("instrumentation")),
            ]
        )

    def disabled(self) -> list[str]:
        elements = self.application.all(*_COMPONENTS)
        off = (e for e in elements if e.attributes.get(Attribute.ENABLED) is False)
        targets = [launcher.target for launcher in self.launchers()]
        return [name for name in _distinct(map(self.class_name, off)) if name not in targets]

    def launchers(self) -> list[Launcher]:
        """The activities that the home screen offers, with disabled ones last."""
        found = []
        for element in self.application.all("activity", "activity-alias"):
            filters = [self._names(f, "action", "category") for f in element.all("intent-filter")]
            ranks = [
                rank
                for rank, category in enumerate(_LAUNCHERS)
                if any(_MAIN in names and category in names for names in filters)
            ]
            if ranks and (name := self.class_name(element)):
                disabled = element.attributes.get(Attribute.ENABLED) is False
                target = self.class_name(element, Attribute.TARGET_ACTIVITY)
                found.append(((disabled, ranks[0]), Launcher(name, target)))
        return [launcher for _, launcher in sorted(found, key=lambda pair: pair[0])]

    def components_in_full(self) -> Iterator[Component]:
        for element in self.application.all(*_COMPONENTS):
            filters = element.all("intent-filter")
            data = [each for one in filters for each in one.all("data")]
            authorities = self.text(element, Attribute.AUTHORITIES) or ""
            addresses = {
                "link_scheme": _distinct(self.text(each, Attribute.SCHEME) for each in data),
                "link_host": _distinct(self.text(each, Attribute.HOST) for each in data),
                "authority": _distinct(authorities.split(";")),
            }
            actions = [name for one in filters for name in self._names(one, "action")]
            stated = self.value(element, Attribute.EXPORTED)
            exported = bool(filters) if stated is None else stated in (True, "true")
            if name := self.class_name(element):
                yield Component(name, element.tag, exported, actions, addresses)

    def _names(self, parent: Element, *tags: str) -> list[str]:
        return _distinct(self.text(child, Attribute.NAME) for child in parent.all(*tags))

    def meta_data(self) -> dict[str, Any]:
        """The application's entries. What refers to another package is given as `@0x...`."""
        entries = {}
        for element in self.application.all("meta-data"):
            key = Attribute.VALUE if Attribute.VALUE in element.attributes else Attribute.RESOURCE
            value: Any = element.attributes.get(key)
            if not isinstance(value, ResourceId) or value.number >> 24 == 0x7F:
                value = self.value(element, key)
            if name := self.text(element, Attribute.NAME):
                entries[name] = list(map(_json, value)) if type(value) is list else _json(value)
        return entries

    def facts(self) -> Iterator[Fact | Skipped]:
        root, application = self.root, self.application
        sdk = (root.all("uses-sdk") or [Element("uses-sdk")])[-1]
        permissions = ("uses-permission", "uses-permission-sdk-23", "uses-permission-sdk-m")
        readers: dict[str, Callable[[], Any]] = {
            "package": lambda: self.package,
            "split": lambda: self.text(root, "split"),
            "label": lambda: self.text(application, Attribute.LABEL),
            "version_name": lambda: self.text(root, Attribute.VERSION_NAME),
            "version_code": lambda: self._level(root, Attribute.VERSION_CODE),
            "min_sdk": lambda: self._level(sdk, Attribute.MIN_SDK),
            "target_sdk": lambda: self._level(sdk, Attribute.TARGET_SDK),
            "compile_sdk": lambda: self._level(root, Attribute.COMPILE_SDK),
            "main_activity": lambda: next((a.target or a.name for a in self.launchers()), None),
            "launchers": lambda: [launcher._asdict() for launcher in self.launchers()],
            "application_class": lambda: self.class_name(application),
            "permissions": lambda: self._names(root, *permissions),
            "activities": lambda: self.components("activity"),
            "services": lambda: self.components("service"),
            "receivers": lambda: self.components("receiver"),
            "providers": lambda: self.components("provider"),
            "meta_data": self.meta_data,
            "debuggable": lambda: self.value(application, Attribute.DEBUGGABLE) in (True, "true"),
        }
        for name, read in readers.items():
            try:
                yield Fact(name, read())
            except DAMAGE as error:
                yield Skipped(f"the manifest's {name} could not be read: {cause_of(error)}")

    def _level(self, element: Element, key: int) -> int | str | None:
        """A number, or the code name of a preview release."""
        text = self.text(element, key)
        return int(text) if text and text.isascii() and text.isdigit() and len(text) < 20 else text


def _distinct(names: Iterable[str | None]) -> list[str]:
    return list(dict.fromkeys(filter(None, names)))


def _json(value: Any) -> Any:
    if isinstance(value, ResourceId):
        return f"@{value.number:#010x}"
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
