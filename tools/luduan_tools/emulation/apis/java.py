"""The Java Native Interface: strings, arrays, registration, and a few calls back into Java."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from luduan_tools.emulation.apis.codings import from_base64
from luduan_tools.emulation.apis.models import Models
from luduan_tools.emulation.call import I32, Call, to_bytes, to_text
from luduan_tools.emulation.process import Invoke, Process, Routine
from luduan_tools.emulation.record import RETURNED

MODELS = Models()

_VERSION = 0x10006
_SIZES = dict(Boolean=1, Byte=1, Char=2, Short=2, Int=4, Long=8, Float=4, Double=8)  # noqa: C408
_TYPES = ("Object", *_SIZES)
_MAX_ARRAY = 1 << 24
TYPE = re.compile(r"\[*(?:L[^;]+;|[ZBCSIJFDV])")  # in a descriptor
_FILLS = re.compile(r".*\.(?:read|get|next|fill|array|copy|generate|digest|doFinal)\w*")


def _each(pattern: str, types: tuple[str, ...] = tuple(_SIZES), forms: str = "") -> str:
    return " ".join(pattern.format(kind) + form for kind in types for form in ("", *forms))


def _calls(pattern: str) -> str:
    return _each(pattern, (*_TYPES, "Void"), "VA")


# The order of JNINativeInterface and of JNIInvokeInterface.
_ENVIRONMENT = f"""- - - - GetVersion DefineClass FindClass FromReflectedMethod FromReflectedField
    ToReflectedMethod GetSuperclass IsAssignableFrom ToReflectedField Throw ThrowNew
    ExceptionOccurred ExceptionDescribe ExceptionClear FatalError PushLocalFrame PopLocalFrame
    NewGlobalRef DeleteGlobalRef DeleteLocalRef IsSameObject NewLocalRef EnsureLocalCapacity
    AllocObject NewObject NewObjectV NewObjectA GetObjectClass IsInstanceOf GetMethodID
    {_calls("Call{}Method")} {_calls("CallNonvirtual{}Method")} GetFieldID
    {_each("Get{}Field", _TYPES)} {_each("Set{}Field", _TYPES)} GetStaticMethodID
    {_calls("CallStatic{}Method")} GetStaticFieldID {_each("GetStatic{}Field", _TYPES)}
    {_each("SetStatic{}Field", _TYPES)} NewString GetStringLength GetStringChars ReleaseStringChars
    NewStringUTF GetStringUTFLength GetStringUTFChars ReleaseStringUTFChars GetArrayLength
    NewObjectArray GetObjectArrayElement SetObjectArrayElement {_each("New{}Array")}
    {_each("Get{}ArrayElements")} {_each("Release{}ArrayElements")} {_each("Get{}ArrayRegion")}
    {_each("Set{}ArrayRegion")} RegisterNatives UnregisterNatives MonitorEnter MonitorExit GetJavaVM
    GetStringRegion GetStringUTFRegion GetPrimitiveArrayCritical ReleasePrimitiveArrayCritical
    GetStringCritical ReleaseStringCritical NewWeakGlobalRef DeleteWeakGlobalRef ExceptionCheck
    NewDirectByteBuffer GetDirectBufferAddress GetDirectBufferCapacity GetObjectRefType""".split()
_MACHINE = """- - - DestroyJavaVM AttachCurrentThread DetachCurrentThread GetEnv
    AttachCurrentThreadAsDaemon""".split()  # noqa: SIM905

# The kind of each argument of a Java constructor or method.
_SINKS = {
    "java/net/URL.<init>": ["url"],
    "java/net/URI.<init>": ["url"],
    "android/net/Uri.parse": ["url"],
    "java/net/Socket.<init>": ["host", "port"],
    "java/net/InetSocketAddress.<init>": ["host", "port"],
    "javax/crypto/spec/SecretKeySpec.<init>": ["key"],
    "javax/crypto/spec/IvParameterSpec.<init>": ["iv"],
    "javax/crypto/Cipher.getInstance": ["algorithm"],
    "java/lang/Runtime.exec": ["command"],
}


@dataclass
class Array:
    address: int
    length: int
    size: int = 1  # of an element


class Class(NamedTuple):
    name: str


class Member(NamedTuple):
    title: str
    descriptor: str


class Natives(dict[tuple[str, str, str], int]):
    """What RegisterNatives was given, by class, name and descriptor."""


def _named(names: str) -> str:
    return " ".join(f"JNI::{name}" for name in names.split())


def _interface(process: Process, title: str, names: list[str]) -> int:
    if title not in process.values:
        table = process.store(process.memory.pack(process.program.stub(f"JNI::{n}") for n in names))
        process.values[title] = process.store(process.memory.pack([table]))
    return process.values[title]


def environment(process: Process) -> int:
    return _interface(process, "JNIEnv", _ENVIRONMENT)


def virtual_machine(process: Process) -> int:
    return _interface(process, "JavaVM", _MACHINE)


def reference(process: Process, value: str | bytes) -> int:
    return process.handle(
        value if isinstance(value, str) else Array(process.store(value), len(value))
    )


def value_of(process: Process, handle: int) -> str | bytes | None:
    if array := process.find(handle, Array):
        return process.memory.read(array.address, array.length * array.size)
    return process.find(handle, str)


def enter(process: Process, function: int, name: str, arguments: list[int]) -> Routine:
    """Call a native method, whose name is the label of what it returns."""
    result = yield Invoke(function, [environment(process), *arguments])
    call = Call(process, name, False, 0, function - process.program.bias)
    if (value := value_of(process, result)) is not None:
        call.use_bytes(RETURNED, to_bytes(value) if isinstance(value, str) else value)
    return result


def _text(c: Call, handle: int) -> str:
    value = value_of(c.process, handle)
    if value is None:
        return c.narrow(handle) or c.world.text("a Java object", str(handle))
    return value if isinstance(value, str) else to_text(value)


def _array(c: Call, handle: int) -> Array:
    if array := c.process.find(handle, Array):
        return array
    content = to_bytes(_text(c, handle))
    return Array(c.process.store(content + bytes(8 * len(content))), len(content))


@MODELS.add(_named(" ".join(_ENVIRONMENT + _MACHINE)))
def other(c: Call) -> int:
    """What is not modelled below either has no result, or gives something of Java's."""
    if c.name.startswith(("JNI::Get", "JNI::New", "JNI::Is", "JNI::Alloc")):
        return c.process.unknown("a Java object", f"{c.site:#x}")
    return 0


@MODELS.add(_named("GetEnv AttachCurrentThread AttachCurrentThreadAsDaemon GetJavaVM"), "_ out")
def get_interface(c: Call, out: int) -> int:
    c.memory.put(out, (virtual_machine if c.name.endswith("VM") else environment)(c.process))
    return 0


@MODELS.add(_named("GetVersion"))
def version(c: Call) -> int:
    return _VERSION


@MODELS.add(_named("NewGlobalRef NewLocalRef NewWeakGlobalRef PopLocalFrame"), "_ handle")
def same(c: Call, handle: int) -> int:
    return handle


@MODELS.add(_named("FindClass"), "_ name")
def find_class(c: Call, name: int) -> int:
    return c.process.handle(Class(c.text(name)))


@MODELS.add(_named("GetObjectClass"), "_ handle")
def class_of(c: Call, handle: int) -> int:
    return c.process.handle(Class("java/lang/String" if c.process.find(handle, str) else ""))


@MODELS.add(_named("GetMethodID GetStaticMethodID GetFieldID GetStaticFieldID"))
def find_member(c: Call, _: int, owner: int, name: int, descriptor: int) -> int:
    known = c.process.find(owner, Class) or Class("")
    return c.process.handle(Member(f"{known.name}.{c.text(name)}", c.text(descriptor)))


@MODELS.add(_named("RegisterNatives"), "_ owner methods count")
def register(c: Call, owner: int, methods: int, count: I32) -> int:
    known = c.process.find(owner, Class) or Class("")
    for entry in range(methods, methods + min(count, 1024) * 3 * c.word, 3 * c.word):
        name, descriptor, function = (c.memory.number(entry + n * c.word) for n in range(3))
        c.process.state(Natives)[known.name, c.text(name), c.text(descriptor)] = function
    return 0


@MODELS.add(_named("NewStringUTF"), "_ text")
def new_string(c: Call, text: int) -> int:
    return text and c.process.handle(c.text(text))


@MODELS.add(_named("NewString"), "_ text length")
def new_wide_string(c: Call, text: int, length: I32) -> int:
    return c.process.handle(to_text(c.read(text, 2 * length), wide=True))


@MODELS.add(_named("GetStringUTFChars GetStringChars GetStringCritical"), "_ handle copied")
def characters(c: Call, handle: int, copied: int) -> int:
    c.memory.put(copied, 1, 1)
    return c.process.store(to_bytes(_text(c, handle) + "\0", "UTF" not in c.name))


@MODELS.add(_named("GetStringUTFLength GetStringLength"), "_ handle")
def string_length(c: Call, handle: int) -> int:
    wide = "UTF" not in c.name
    return len(to_bytes(_text(c, handle), wide)) >> wide


@MODELS.add(_named("GetStringUTFRegion GetStringRegion"), "_ handle start length out")
def string_region(c: Call, handle: int, start: I32, length: I32, out: int) -> None:
    wide = "UTF" not in c.name
    c.write(out, to_bytes(_text(c, handle)[start : start + length] + "\0" * (not wide), wide))


@MODELS.add(_named(_each("New{}Array")), "_ length")
def new_array(c: Call, length: I32) -> int:
    size, length = _SIZES[c.name[8:-5]], min(max(length, 0), _MAX_ARRAY)
    return c.process.handle(Array(c.process.allocate(length * size), length, size))


@MODELS.add(_named("GetArrayLength"), "_ handle")
def array_length(c: Call, handle: int) -> int:
    return _array(c, handle).length


@MODELS.add(_named(_each("Get{}ArrayElements") + " GetPrimitiveArrayCritical"), "_ handle")
def elements(c: Call, handle: int) -> int:
    return _array(c, handle).address


@MODELS.add(_named(_each("Get{}ArrayRegion") + " " + _each("Set{}ArrayRegion")))
def region(c: Call, _: int, handle: int, start: I32, length: I32, buffer: int) -> None:
    size = _SIZES[c.name[8:-11]]
    inside = _array(c, handle).address + start * size
    target, source = (buffer, inside) if "Get" in c.name else (inside, buffer)
    c.write(target, c.read(source, length * size))


def _arguments(c: Call) -> Iterator[int]:
    if c.name.endswith("V"):
        return c.listed(c.argument(3))
    if c.name.endswith("A"):
        return (c.memory.number(c.argument(3) + 8 * index) for index in range(8))
    return c.rest(3)


def _is_utf8(c: Call, text: str, charsets: list[int]) -> bool:
    """Whether the charset, if a call names one, spells this text as UTF-8 does."""
    name = (c.process.find(charsets[0], str) or "").lower() if charsets else "utf-8"
    # A `Charset` object is not known, and is taken for one of those that extend ASCII.
    return name in ("utf-8", "utf8") or (text.isascii() and "utf" not in name)


@MODELS.add(_named(_calls("Call{}Method") + " " + _calls("CallStatic{}Method")), "_ owner method")
@MODELS.add(_named(_calls("CallNonvirtual{}Method")), "_ owner")
@MODELS.add(_named("NewObject NewObjectV NewObjectA"), "_ owner method")
def call_java(c: Call, owner: int, method: int) -> int:
    title, descriptor = c.process.find(method, Member) or Member("a Java method", "")
    types = TYPE.findall(descriptor.partition(")")[0])
    given = list(islice(_arguments(c), min(len(types), 8)))
    if descriptor.startswith(("(Ljava/lang/String;", "([B")):
        for kind, handle in zip(_SINKS.get(title, ()), given, strict=False):
            value = str(handle & 0xFFFF) if kind == "port" else _text(c, handle)
            c.use_bytes(kind, to_bytes(value))
    if title == "java/lang/String.<init>" and descriptor.startswith(("([B)", "([BL")):
        if _is_utf8(c, text := _text(c, given[0]), given[1:]):
            return reference(c.process, text)
    elif title == "java/lang/String.getBytes" and _is_utf8(c, text := _text(c, owner), given):
        return reference(c.process, to_bytes(text))
    elif title == "android/util/Base64.decode" and given:
        return reference(c.process, from_base64(c, _text(c, given[0])))
    source = f"what {title.replace('/', '.').strip('.')} returns in Java"
    for handle in given if _FILLS.fullmatch(title) and descriptor.endswith(("V", "I")) else ():
        if array := c.process.find(handle, Array):
            c.write(array.address, c.world.binary(source, min(array.length * array.size, 4096)))
    if "Boolean" in c.name:
        return not c.choose()
    return c.process.unknown(source, f"{c.site:#x}")
