"""Windows calls that need more than a line of `windows.txt`."""

import re

import pefile

from luduan_tools.emulation.apis.environment import pause
from luduan_tools.emulation.apis.models import Models
from luduan_tools.emulation.call import I32, U32, Call, to_bytes, to_text
from luduan_tools.emulation.process import Invoke, Routine
from luduan_tools.emulation.world import PROCESSES
from luduan_tools.programs.pe.resources import Resource, resources

MODELS = Models()

_RESOURCE_TYPES = {str(number): name.removeprefix("RT_") for name, number in pefile.resource_type}
_UTF8 = 65001
_ALREADY_EXISTS = 183
_STRING_TABLE = 6
_CREATE, _INIT_DIALOG, _TIMER = 0x1, 0x110, 0x113
_MESSAGES = "the messages that a window gets"


@MODELS.add("GetLastError WSAGetLastError RtlGetLastWin32Error")
def last_error(c: Call) -> int:
    return c.process.values.get("last error", 0)


@MODELS.add("SetLastError WSASetLastError")
def set_last_error(c: Call, error: U32) -> None:
    c.process.values["last error"] = error


@MODELS.add("CreateMutex* CreateEvent* CreateSemaphore* CreateMutexEx* CreateEventEx*")
def create_named(c: Call) -> int:
    """Its name is recorded by its line in `windows.txt`."""
    set_last_error(c, _ALREADY_EXISTS * ("Mutex" in c.name and c.choose()))
    return c.process.handle()


@MODELS.add("MultiByteToWideChar")
def widen(c: Call, page: U32, _: int, source: int, count: I32, target: int, room: I32) -> int:
    raw = c.raw(source) + b"\0" if count < 0 else c.read(source, count)
    # The start-up code converts all 256 bytes at once, and expects a character for each.
    text = raw.decode("latin-1") if page != _UTF8 and count == 256 else to_text(raw)
    return _converted(c, raw, to_bytes(text, wide=True), 2, target, room)


@MODELS.add("^WideCharToMultiByte", "_ _ source count target room _ defaulted")
def narrow(c: Call, source: int, count: I32, target: int, room: I32, defaulted: int) -> int:
    text = c.counted(source, count) + "\0" * (count < 0)
    c.memory.put(defaulted, 0, 4)
    content = text.encode("latin-1", "replace") if count == 256 == room else to_bytes(text)
    return _converted(c, c.encode(text), content, 1, target, room)


def _converted(c: Call, source: bytes, result: bytes, width: int, target: int, room: int) -> int:
    if room:
        c.write(target, result[: room * width])
    return len(result) // width if not room or len(result) <= room * width else c.fail(122)


@MODELS.add("LCMapString* ^LCMapStringEx", "_ flags source count target room")
def map_string(c: Call, flags: U32, source: int, count: I32, target: int, room: I32) -> int:
    raw = c.raw(source) + bytes(c.width) if count < 0 else c.read(source, count * c.width)
    mapped = raw.lower() if flags & 0x100 else raw.upper() if flags & 0x200 else raw
    return _converted(c, raw, mapped, c.width, target, room)


@MODELS.add("^SysAllocString")
def basic_string(c: Call, text: int) -> int:
    content = c.raw(text)
    return c.process.store(len(content).to_bytes(4, "little") + content + bytes(2)) + 4


@MODELS.add("GetFullPathName*")
def full_path(c: Call, path: int, size: U32, buffer: int) -> int:
    return c.put_text(buffer, c.text(path), size)


@MODELS.add("GetLongPathName* GetShortPathName*", "path buffer size")
def other_path(c: Call, path: int, buffer: int, size: U32) -> int:
    return full_path(c, path, size, buffer)


def _resource(c: Call, kind: int, name: int) -> Resource | None:
    def label(value: int) -> str:
        return c.text(value).removeprefix("#").upper() if value >> 16 else str(value)

    wanted = _RESOURCE_TYPES.get(label(kind), label(kind)), label(name)
    found = resources(c.process.program.data)[0]
    c.process.machine.steps += len(found)
    return next((r for r in found if (r.type.upper(), r.name.upper()) == wanted), None)


def _content(c: Call, resource: Resource) -> bytes:
    return c.process.program.data[resource.offset : resource.offset + resource.size]


@MODELS.add("FindResource*", "_ name kind")
@MODELS.add("FindResourceEx*", "_ kind name")
def find_resource(c: Call, name: int, kind: int) -> int:
    resource = _resource(c, kind, name)
    return c.process.handle(resource) if resource else c.fail(1814)


@MODELS.add("LoadResource", "_ handle")
def load_resource(c: Call, handle: int) -> int:
    if not (resource := c.process.find(handle, Resource)):
        return 0
    c.made(f"loaded from the resource {resource.type}/{resource.name}", b"", _content(c, resource))
    return c.process.program.image.address_of(resource.offset) or 0


@MODELS.add("SizeofResource", "_ handle")
def resource_size(c: Call, handle: int) -> int:
    return resource.size if (resource := c.process.find(handle, Resource)) else 0


@MODELS.add("LoadString*", "_ number buffer size")
def load_string(c: Call, number: U32, buffer: int, size: I32) -> int:
    """Strings are stored sixteen to a resource, each after its length."""
    block = _resource(c, _STRING_TABLE, (number & 0xFFFF) // 16 + 1)
    rest, text = _content(c, block) if block else b"", b""
    for _ in range(number % 16 + 1):
        end = 2 + 2 * int.from_bytes(rest[:2], "little")
        text, rest = rest[2:end], rest[end:]
    if not size:  # the caller wants a pointer to it
        c.memory.put(buffer, c.process.store(text))
        return len(text) // 2
    return min(c.put_text(buffer, to_text(text, wide=True), size), size - 1)


@MODELS.add("CreateProcess*", "program line")
@MODELS.add("CreateProcessAsUser*", "_ program line")
def create_process(c: Call, program: int, line: int) -> int:
    c.use_text("file", program, access="execute")
    c.use_text("command", line or program)
    return 1


@MODELS.add("ShellExecute*", "_ _ target parameters")
def shell_execute(c: Call, target: int, parameters: int) -> int:
    text = c.text(target)
    if re.match(r"(?i)(?:https?|ftp)://", text):
        c.use("url", text, target, role="opened in the browser")
    else:
        c.use("file", text, target, access="execute")
        c.use("command", f"{text} {c.text(parameters)}".strip())
    return 42


@MODELS.add("ShellExecuteEx*")
def shell_execute_ex(c: Call, info: int) -> int:
    target, parameters = (c.memory.number(info + 8 + n * c.word) for n in (2, 3))
    return bool(shell_execute(c, target, parameters))


@MODELS.add("Process32First Process32Next ^Process32FirstW ^Process32NextW", "_ entry")
def next_process(c: Call, entry: int) -> int:
    if "Next" in c.name and c.process.ordinal(c.site) % 2:
        return c.fail(18)  # ERROR_NO_MORE_FILES
    c.memory.put(entry + 8, c.world.number(PROCESSES, 8, 30_000), 4)
    c.put_text(entry + (44 if c.word == 8 else 36), c.world.text(PROCESSES, "name"))
    return 1


@MODELS.add("GetPrivateProfileString*")
def profile_string(
    c: Call, _: int, __: int, default: int, buffer: int, size: U32, path: int
) -> int:
    c.use_text("file", path, access="read")
    value = c.world.text("a settings file that is not among the exhibits")
    return c.put_text(buffer, c.text(default) if c.choose() else value, size)


@MODELS.add("StartServiceCtrlDispatcher*")
def dispatch_services(c: Call, table: int) -> Routine:
    if c.choose():
        return c.fail(1063)  # it was not started as a service
    for entry in range(table, table + 16 * c.word, 2 * c.word):
        name, function = c.memory.number(entry), c.memory.number(entry + c.word)
        if not function:
            break
        c.use_text("service", name)
        yield Invoke(function, [1, c.process.store(c.memory.pack([name, 0]))])
    return 1


class Procedures(dict[int, None]):
    """The window procedures that have been registered."""


@MODELS.add("RegisterClass* RegisterClassEx*")
def register_class(c: Call, info: int) -> int:
    procedure = c.memory.number(info + (8 if "Ex" in c.name else c.word))
    if c.memory.is_code(procedure):
        c.process.state(Procedures)[procedure] = None
        c.process.values["latest class"] = procedure
    return 0xC001


@MODELS.add("CreateWindowEx*", "_ kind title")
def create_window(c: Call, kind: int, title: int) -> Routine:
    window = c.process.handle()
    if procedure := c.process.values.pop("latest class", 0):
        c.use_text("window", kind, part="class")
        c.use_text("window", title, part="title")
        yield Invoke(procedure, [window, _CREATE, 0, c.process.cell("CREATESTRUCT")])
    return window


def _unknown_message(c: Call, procedure: int) -> Invoke:
    """Scripts pin its number and parameter to reach each case of the procedure."""
    number = c.world.number(_MESSAGES, 2, 0xFFFF, "number")
    parameter = c.world.number(_MESSAGES, 0, 0xFFFF, "parameter")
    return Invoke(
        procedure, [c.process.cell("window"), number, parameter, c.process.cell("lParam")]
    )


@MODELS.add(
    "DialogBoxParam* CreateDialogParam* DialogBoxIndirectParam*", "_ _ _ procedure argument"
)
def dialog(c: Call, procedure: int, argument: int) -> Routine:
    if c.memory.is_code(procedure):
        yield Invoke(procedure, [c.process.cell("window"), _INIT_DIALOG, 0, argument])
        yield _unknown_message(c, procedure)
    return 1


@MODELS.add("SetTimer")
def set_timer(c: Call, window: int, number: int, period: U32, function: int) -> int:
    c.use("interval", str(period), unit="milliseconds")
    if c.memory.is_code(function):
        c.process.state(Procedures)[function] = None
    c.process.values["timer"] = number
    return number or 1


@MODELS.add("GetMessage* PeekMessage*")
def get_message(c: Call, message: int) -> Routine:
    """Gives every procedure its timer and one unknown message, and then ends the loop."""
    yield from pause(c, 10)
    if not c.process.ordinal("messages"):
        for procedure in list(c.process.state(Procedures)):
            if "timer" in c.process.values:
                yield Invoke(
                    procedure, [c.process.cell("window"), _TIMER, c.process.values["timer"], 0]
                )
            yield _unknown_message(c, procedure)
    c.write(message, c.memory.pack([0, 0x12, 0, 0]))  # WM_QUIT
    return c.name.startswith("Peek") and c.process.ordinal(c.site) % 2 == 0
