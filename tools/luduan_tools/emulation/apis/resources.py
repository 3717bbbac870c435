"""The program's own resources."""

from luduan_tools.emulation.apis.files import own_path
from luduan_tools.emulation.apis.models import Models
from luduan_tools.emulation.call import I32, U32, Call, signed, to_bytes, to_text
from luduan_tools.emulation.process import Invoke, Routine
from luduan_tools.programs.mapped import Damaged
from luduan_tools.programs.pe.resources import TYPES, Resource, resources, version_info

MODELS = Models()

_TYPES = {str(number): name for number, name in TYPES.items()}
_STRING_TABLE, _VERSION = 6, 16
_MAX_LANGUAGES = 4
_FOREIGN = "the resources of another file"
_OTHER_VERSION = "the version of another file"


def _label(c: Call, value: int) -> str:
    return c.text(value).removeprefix("#").upper() if value >> 16 else str(value)


def _is_foreign(c: Call, module: int) -> bool:
    return module not in (0, c.memory.start)


def _of_type(c: Call, kind: int) -> list[Resource]:
    found, label = resources(c.process.program.data)[0], _label(c, kind)
    c.process.machine.steps += len(found)
    return [resource for resource in found if resource.type.upper() == _TYPES.get(label, label)]


def _resource(c: Call, kind: int, name: int) -> Resource | None:
    label = _label(c, name)
    languages = [found for found in _of_type(c, kind) if found.name.upper() == label]
    return languages[c.choose(min(len(languages), _MAX_LANGUAGES))] if languages else None


def _content(c: Call, resource: Resource) -> bytes:
    return c.process.program.data[resource.offset : resource.offset + resource.size]


@MODELS.add("FindResource*")
@MODELS.add("FindResourceEx*", "module kind name")
def find_resource(c: Call, module: int, name: int, kind: int) -> int:
    if _is_foreign(c, module):
        return c.fail(1814) if c.choose() else c.process.handle()
    resource = _resource(c, kind, name)
    return c.process.handle(resource) if resource else c.fail(1814)


@MODELS.add("LoadResource", "_ handle")
def load_resource(c: Call, handle: int) -> int:
    if not (resource := c.process.find(handle, Resource)):
        return handle and c.process.unknown(_FOREIGN, "content")
    c.made(f"loaded from the resource {resource.type}/{resource.name}", b"", _content(c, resource))
    address = c.process.program.image.address_of(resource.offset)
    return address + c.process.program.bias if address else 0


@MODELS.add("SizeofResource", "_ handle")
def resource_size(c: Call, handle: int) -> int:
    resource = c.process.find(handle, Resource)
    return resource.size if resource else handle and c.world.number(_FOREIGN, 16, 600, "size")


@MODELS.add("LoadString*")
def load_string(c: Call, module: int, number: U32, buffer: int, size: I32) -> int:
    """Strings are stored sixteen to a resource, each after its length."""
    block = _resource(c, _STRING_TABLE, (number & 0xFFFF) // 16 + 1)
    rest, text = _content(c, block) if block else b"", b""
    for _ in range(number % 16 + 1):
        end = 2 + 2 * int.from_bytes(rest[:2], "little")
        text, rest = rest[2:end], rest[end:]
    if _is_foreign(c, module):
        text = to_bytes(c.world.text(_FOREIGN, str(number)), wide=True)
    if not size:  # the caller wants a pointer to it
        c.memory.put(buffer, c.process.store(text))
        return len(text) // 2
    return min(c.put_text(buffer, to_text(text, wide=True), size), size - 1)


@MODELS.add("EnumResourceNames* EnumResourceNamesEx*")
def each_name(c: Call, module: int, kind: int, function: int, argument: int) -> Routine:
    if _is_foreign(c, module):
        unknown = c.process.unknown(_FOREIGN, "name")
        return (yield Invoke(function, [module, kind, unknown, argument]))
    for name in dict.fromkeys(found.name for found in _of_type(c, kind)):
        given = int(name) if name.isdecimal() and len(name) < 6 else c.new_text(name)
        if not signed((yield Invoke(function, [module, kind, given, argument]))):
            return 0
    return 1


@MODELS.add("GetFileVersionInfoSize*")
def version_size(c: Call, path: int) -> int:
    if c.text(path) != own_path(c.process):
        return c.fail(2) if c.choose() else c.world.number(_OTHER_VERSION, 600, 2000, "size")
    return max((2 * found.size for found in _of_type(c, _VERSION)), default=0)


@MODELS.add("GetFileVersionInfo*", "path _ _ block")
def read_version(c: Call, path: int, block: int) -> int:
    c.process.values["own version", block] = c.text(path) == own_path(c.process)
    return 1


@MODELS.add("VerQueryValue*")
def query_version(c: Call, block: int, path: int, out: int, size: int) -> int:
    *above, name = c.text(path).split("\\")
    own = c.process.values.get(("own version", block)) and "StringFileInfo" in above
    try:
        strings = version_info(c.process.program.data) if own else None
    except Damaged:
        strings = None
    text = strings.get(name) if strings else c.world.text(_OTHER_VERSION, name, 8)
    if text is None:
        return 0
    c.memory.put(out, c.new_text(text))
    c.memory.put(size, len(text) + 1, 4)
    return 1
