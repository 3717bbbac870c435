"""The registry. Values that the run has not written itself are missing, or unknown."""

from typing import NamedTuple

from luduan_tools.emulation.apis.models import Models
from luduan_tools.emulation.call import U32, Call
from luduan_tools.emulation.shapes import HOLE

MODELS = Models()

_HIVES = {
    0x8000_0000: "HKEY_CLASSES_ROOT",
    0x8000_0001: "HKEY_CURRENT_USER",
    0x8000_0002: "HKEY_LOCAL_MACHINE",
    0x8000_0003: "HKEY_USERS",
    0x8000_0005: "HKEY_CURRENT_CONFIG",
}
_CURRENT_USER = 0x8000_0001
_STRINGS, _DWORD = (1, 2), 4
_NOT_FOUND, _ACCESS_DENIED = 2, 5
_SOURCE = "the registry"


class Key(NamedTuple):
    hive: str
    path: str


class Written(dict[tuple[Key, str], tuple[int, str | bytes]]):
    """The type and content of each value that the run has set."""


def _below(c: Call, parent: int, name: int) -> Key:
    if hive := _HIVES.get(parent & 0xFFFF_FFFF):
        above = Key(hive, "")
    else:
        above = c.process.find(parent, Key) or Key("", c.world.text("a key opened elsewhere"))
    below = c.text(name).strip("\\")
    key = Key(above.hive, f"{above.path}\\{below}".strip("\\"))
    if above.path and below:
        for part in (above.path, below):
            c.made("joined", c.encode(part), c.encode(key.path))
    c.use(
        "registry", key.path, 0 if above.path else name, **({"hive": key.hive} if key.hive else {})
    )
    return key


def _value(c: Call, parent: int, below: int, name: int) -> tuple[Key, str, dict[str, str]]:
    """A value's key and name, and as much of its place as all worlds would agree on."""
    key = _below(c, parent, below)
    place = {"hive": key.hive, "key": c.world.holed(key.path, HOLE)}
    about = {part: text for part, text in place.items() if text}
    return key, c.use_text("registry_value", name, **about), about


@MODELS.add("RegOpenKey* RegCreateKey*")
@MODELS.add("RegOpenKeyEx*", "parent name _ _ out")
@MODELS.add("RegCreateKeyEx*", "parent name _ _ _ _ _ out")
@MODELS.add("RegDeleteKey* RegDeleteKeyEx* RegDeleteTree* SHDeleteKey*", "parent name")
def open_key(c: Call, parent: int, name: int, out: int) -> int:
    c.memory.put(out, c.process.handle(key := _below(c, parent, name)))
    if "Open" in c.name:
        return _NOT_FOUND * c.choose()
    return _ACCESS_DENIED * (key.hive != _HIVES[_CURRENT_USER] and c.choose())


@MODELS.add("RegOpenCurrentUser", "_ out")
def open_current_user(c: Call, out: int) -> int:
    c.memory.put(out, c.process.handle(Key(_HIVES[_CURRENT_USER], "")))
    return 0


@MODELS.add("RegSetValueEx*", "parent name _ form content size")
@MODELS.add("RegSetKeyValue* SHSetValue*")
@MODELS.add("RegSetValue*", "parent below form content")
def set_value(
    c: Call, parent: int, below: int, name: int, form: U32, content: int, size: U32
) -> int:
    key, label, about = _value(c, parent, below, name)
    if form in _STRINGS:
        c.process.state(Written)[key, label] = form, c.use_text("registry_data", content, **about)
    else:
        stored = c.read(content, min(size, 4096)) if content else b""
        if form == _DWORD:
            c.use("registry_data", str(int.from_bytes(stored, "little")), 0, **about)
        else:
            c.use_bytes("registry_data", stored, content, **about)
        c.process.state(Written)[key, label] = form, stored
    return 0


@MODELS.add("RegQueryValueEx*", "parent name _ form content size")
@MODELS.add("RegGetValue*", "parent below name _ form content size")
@MODELS.add("SHGetValue*")
@MODELS.add("RegQueryValue*", "parent below content size")
def get_value(
    c: Call, parent: int, below: int, name: int, form: int, content: int, size: int
) -> int:
    key, label, _ = _value(c, parent, below, name)
    room = c.memory.number(size, 4) if size else 0
    if held := c.process.state(Written).get((key, label)):
        kind, stored = held
    elif c.choose():
        return _NOT_FOUND
    elif content and room <= 8:
        kind, stored = _DWORD, c.world.binary(_SOURCE, room, label)
    else:
        kind, stored = _STRINGS[0], c.world.text(_SOURCE, label)
    stored = c.encode(stored + "\0") if isinstance(stored, str) else stored
    if content:
        c.write(content, stored[:room])
    c.memory.put(form, kind, 4)
    c.memory.put(size, len(stored), 4)
    return 0


@MODELS.add("RegDeleteValue*", "parent name")
@MODELS.add("RegDeleteKeyValue* SHDeleteValue*")
def delete_value(c: Call, parent: int, below: int, name: int) -> int:
    c.process.state(Written).pop(_value(c, parent, below, name)[:2], None)
    return 0


@MODELS.add("SHRegGetUSValue*")
def get_users_value(c: Call, below: int, name: int, form: int, content: int, size: int) -> int:
    return get_value(c, _CURRENT_USER, below, name, form, content, size)
