"""Windows calls that need more than a line of `windows.txt`."""

import re
from uuid import UUID

from luduan_tools.emulation.apis.clock import pause
from luduan_tools.emulation.apis.files import absolute
from luduan_tools.emulation.apis.models import Models, Result
from luduan_tools.emulation.apis.unmodelled import unmodelled
from luduan_tools.emulation.call import U32, Call, signed
from luduan_tools.emulation.cpu.memory import PAGE
from luduan_tools.emulation.process import Invoke, Routine
from luduan_tools.emulation.world import HARDWARE, PROCESSES

MODELS = Models()

_NAME_NOT_FOUND = 0xC000_0034
_CREATE, _INIT_DIALOG, _TIMER = 0x1, 0x110, 0x113
_MESSAGES = "the messages that a window gets"
_STARTER = "how the program is started"
_BASIC = 0
# With no debugger, the value and status of ProcessDebugPort, -DebugObjectHandle and -DebugFlags.
_UNDEBUGGED = {7: (0, 0), 30: (0, 0xC000_0353), 31: (1, 0)}


@MODELS.add("GetLastError WSAGetLastError RtlGetLastWin32Error")
def last_error(c: Call) -> int:
    return c.process.values.get("last error", 0)


@MODELS.add("SetLastError WSASetLastError")
def set_last_error(c: Call, error: U32) -> None:
    c.process.values["last error"] = error


@MODELS.add("CloseHandle")
def close_handle(c: Call, handle: int) -> int:
    real = signed(handle) in (-1, -2) or handle in c.process.objects or c.memory.is_mapped(handle)
    return real or c.fail(6)  # ERROR_INVALID_HANDLE


@MODELS.add("CoCreateInstance", "_ _ _ _ out")
def create_object(c: Call, out: int) -> int:
    """Every method of the object is a call without a model."""
    c.process.run.causes["it uses a COM object, which is not modelled"] = None
    if c.choose():
        return 0x8004_0154  # REGDB_E_CLASSNOTREG
    methods = c.memory.pack([c.process.program.stub("a COM method")] * 256)
    c.memory.put(out, instance := c.process.handle())
    c.memory.put(instance, c.process.store(methods))
    return 0


@MODELS.add("GetSystemInfo GetNativeSystemInfo")
def system_info(c: Call, out: int) -> None:
    pack, count = c.memory.pack, c.world.processors()
    kind = c.world.number(HARDWARE, 0, 12, "architecture")
    model = c.world.binary(HARDWARE, 4, "model")
    addresses = pack([0x10000, 0x7FFE_FFFF, (1 << count) - 1])
    c.write(out, pack([kind, PAGE], 4) + addresses + pack([count, 8664, 0x10000], 4) + model)


@MODELS.add("GetStartupInfo*")
def startup_info(c: Call, out: int) -> None:
    """It inherits no files."""
    pack, number = c.memory.pack, c.world.number
    texts = [c.new_text(c.world.text(_STARTER, name)) for name in ("desktop", "title")]
    window = c.world.binary(_STARTER, 28, "window") + pack([number(_STARTER, 0, 0xFF, "flags")], 4)
    rest = pack([number(_STARTER, 0, 11, "show"), 0, 0, 0, 0])
    c.write(out, pack([9 * c.word + 32, 0, *texts]) + window + rest)


@MODELS.add("NtQueryInformationProcess", "_ which out size")
def process_info(c: Call, which: U32, out: int, size: U32) -> Result:
    if which == _BASIC:
        peb = c.memory.number(c.process.current.local.block + 12 * c.word)
        own, parent = c.world.process_number(), c.world.process_number("parent")
        c.write(out, c.memory.pack([0x103, peb, (1 << c.world.processors()) - 1, 8, own, parent]))
        return 0
    if which not in _UNDEBUGGED:
        return unmodelled(c, 5)
    value, status = _UNDEBUGGED[which]
    c.memory.put(out, value, min(size, c.word))
    return status


@MODELS.add("^NtCreateMutant ^NtOpenMutant ^NtCreateEvent ^NtOpenEvent", "out _ attributes")
def create_native(c: Call, out: int, attributes: int) -> int:
    if attributes and (name := c.memory.number(attributes + 2 * c.word)):
        text = c.counted(start := c.memory.number(name + c.word), c.memory.number(name, 2) // 2)
        c.use("mutex" if "Mutant" in c.name else "event", text, start)
    c.memory.put(out, c.process.handle())
    return _NAME_NOT_FOUND * ("Open" in c.name and not c.choose())


@MODELS.add("UuidFromString* ^CLSIDFromString ^IIDFromString")
def parse_identifier(c: Call, text: int, out: int) -> int:
    try:
        content = UUID(c.text(text)).bytes_le
    except ValueError:
        content = c.world.binary(f"what {c.name} makes of other text", 16)
    c.made("parsed", c.raw(text), content)
    c.write(out, content)
    return 0


@MODELS.add("^StringFromGUID2")
def spell_identifier(c: Call, identifier: int, out: int) -> int:
    return c.put_text(out, f"{{{UUID(bytes_le=c.read(identifier, 16))}}}".upper()) + 1


@MODELS.add("UuidToString* ^StringFromCLSID ^StringFromIID")
def new_identifier_text(c: Call, identifier: int, out: int) -> int:
    text = str(UUID(bytes_le=c.read(identifier, 16)))
    c.memory.put(out, c.new_text(text if "Uuid" in c.name else f"{{{text.upper()}}}"))
    return 0


@MODELS.add("^SysAllocString")
def basic_string(c: Call, text: int) -> int:
    content = c.raw(text)
    return c.process.store(len(content).to_bytes(4, "little") + content + bytes(2)) + 4


@MODELS.add("GetFullPathName*")
def full_path(c: Call, path: int, size: U32, buffer: int) -> int:
    return c.put_text(buffer, absolute(c, c.text(path)), size)


@MODELS.add("GetLongPathName* GetShortPathName*", "path buffer size")
def other_path(c: Call, path: int, buffer: int, size: U32) -> int:
    return c.put_text(buffer, c.text(path), size)


@MODELS.add("CreateProcess*", "program line _ _ _ _ _ _ _ out")
@MODELS.add("CreateProcessAsUser*", "_ program line _ _ _ _ _ _ _ out")
def create_process(c: Call, program: int, line: int, out: int) -> int:
    if out:
        numbers = c.memory.pack(map(c.world.process_number, ("child", "child's thread")), 4)
        c.write(out, c.memory.pack([c.process.handle(), c.process.handle()]) + numbers)
    c.use_text("file", program, access="execute")
    c.use_text("command", line or program)
    return c.fail(2) if c.choose() else 1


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
