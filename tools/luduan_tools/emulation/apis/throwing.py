"""C++ exceptions, for a program that leaves them to libstdc++ (Itanium C++ ABI, chapter 15)."""

import re
import struct
from bisect import bisect_right
from collections.abc import Iterator

from luduan_tools.emulation.apis.models import Models
from luduan_tools.emulation.call import Call
from luduan_tools.emulation.cpu.conventions import Registers
from luduan_tools.emulation.cpu.memory import Fault
from luduan_tools.emulation.process import Jump, Routine
from luduan_tools.emulation.unwinding import dwarf, pdata
from luduan_tools.emulation.unwinding.dwarf import OMITTED, SIGNED, Reader

MODELS = Models()

_MAX_FRAMES, _MAX_SITES, _MAX_ACTIONS = 256, 4096, 64
# The library's classes that do not come straight from `std::exception`.
_BASES = {
    **dict.fromkeys(
        ("invalid_argument", "domain_error", "length_error", "out_of_range"), "logic_error"
    ),
    **dict.fromkeys(
        ("range_error", "overflow_error", "underflow_error", "system_error"), "runtime_error"
    ),
    "bad_array_new_length": "bad_alloc",
}
_STANDARD = re.compile(r"St\d+(\w+)")
_MANGLED = re.compile(r"\*?(?:[NPZ]|St|\d+[A-Za-z_])\w*")


class Thrown(list[str]):
    """The mangled names of an exception's type and of its bases."""


class Caught(list[int]):
    """The exceptions whose handlers are running."""


def _type(c: Call, info: int) -> str:
    """The mangled name of a `type_info`, which may be the library's; empty if it is none."""
    program, memory = c.process.program, c.memory
    imported = info in program.stubs
    name = program.api_at(info).name if imported else program.image.names.get(info - program.bias)
    if name and name.startswith("_ZTI"):
        return name[4:]
    inside = memory.start <= info < memory.end - 3 * c.word
    text = c.narrow(at) if inside and memory.is_mapped(at := memory.number(info + c.word)) else ""
    return text.lstrip("*") if _MANGLED.fullmatch(text) else ""


def _lineage(c: Call, info: int) -> list[str]:
    types = [_type(c, info)]
    while len(types) < 16 and not _STANDARD.fullmatch(types[-1]) and types[-1][:1] in "NZ123456789":
        base = c.memory.number(info + 2 * c.word)
        flags, count = struct.unpack("<2I", c.read(info + 2 * c.word, 8))
        if flags < 4 and 0 < count < 16:
            raise Fault("it throws an object with several bases, which is not followed")
        if not _type(c, base):
            break
        types.append(_type(c, info := base))
    return types[:-1] + _standard(found[1]) if (found := _STANDARD.fullmatch(types[-1])) else types


def _standard(name: str) -> list[str]:
    names = dict.fromkeys([name, _BASES.get(name, name), "exception"])
    return [f"St{len(name)}{name}" for name in names]


@MODELS.add("cxa_allocate_exception")
def allocate(c: Call, size: int) -> int:
    return c.process.allocate(size)


@MODELS.add("std::error_from_text std::error_from_string")
def construct(c: Call, error: int, text: int) -> int:
    """Its table of methods has two destructors and `what`."""
    methods = map(c.process.program.stub, ("std::self", "std::self", "std::what"))
    table = c.process.store(c.memory.pack(methods))
    message = c.narrow(c.memory.number(text) if c.name.endswith("string") else text)
    c.write(error, c.memory.pack([table, c.new_text(message)]))
    return error


@MODELS.add("std::what")
def what(c: Call, error: int) -> int:
    return c.memory.number(error + c.word)


@MODELS.add("cxa_throw")
def throw(c: Call, error: int, info: int) -> Routine:
    c.process.objects[error] = Thrown(_lineage(c, info))
    return resume(c, error)


@MODELS.add(" ".join(f"std::throw_{name}" for name in (*_BASES, *_BASES.values())))
def throw_standard(c: Call, text: int) -> Routine:
    error = construct(c, c.process.allocate(64), text if c.memory.is_mapped(text) else 0)
    c.process.objects[error] = Thrown(_standard(c.name.removeprefix("std::throw_")))
    return resume(c, error)


@MODELS.add("cxa_rethrow")
def rethrow(c: Call) -> Routine:
    return resume(c, next(reversed(c.process.state(Caught)), 0))


@MODELS.add("cxa_begin_catch cxa_get_exception_ptr")
def begin_catch(c: Call, error: int) -> int:
    if "begin" in c.name:
        c.process.state(Caught).append(error)
    thrown = c.process.find(error, Thrown)
    return c.memory.number(error) if thrown and thrown[0].startswith("P") else error


@MODELS.add("cxa_end_catch")
def end_catch(c: Call) -> None:
    del c.process.state(Caught)[-1:]


@MODELS.add("Unwind_Resume")
def resume(c: Call, error: int) -> Routine:
    """Go to the nearest landing pad that catches it or cleans up. One that cleans calls again."""
    c.check_progress()
    cpu, thrown = c.process.machine.convention, c.process.find(error, Thrown)
    if not thrown:
        raise Fault("it passes on an exception that was not seen to be thrown")
    for registers, start, found in _frames(c):
        if found.data and (pad := _pad(c, found.data, registers[cpu.pc] - 1 - start, thrown)):
            second = cpu.general[1 if cpu.link else 2]
            place = {cpu.pc: start + pad[0], cpu.result: error, second: pad[1]}
            yield Jump(registers | place | ({} if cpu.home else {cpu.sp: found.frame}))
    raise Fault("it threw a C++ exception that nothing was seen to catch")


def _frames(c: Call) -> Iterator[tuple[Registers, int, pdata.Unwound]]:
    program, registers = c.process.program, c.caller()
    cpu = program.machine.convention
    for _ in range(_MAX_FRAMES):
        if not c.memory.is_code(pc := registers[cpu.pc]):
            return
        program.machine.steps += 40
        if cpu.home:
            found = pdata.step(program, registers)
            start = found.entry and c.memory.start + c.memory.number(found.entry, 4)
            found = found._replace(data=found.data * bool(found.flags & pdata.CLEANS_UP))
        else:
            index = bisect_right(program.frame_entries, (pc,))
            start, end, entry = program.frame_entries[index - 1] if index else (0, 0, 0)
            if pc > end:
                return
            found = dwarf.step(program, registers, entry, start)
        yield registers, start, found
        registers = found.caller


def _pad(c: Call, table: int, offset: int, thrown: Thrown) -> tuple[int, int] | None:
    """Where a call's landing pad is, and the number that tells it which handler to run."""
    reader = Reader(c.memory, table)
    if reader.take(1) != OMITTED:
        raise Fault("its landing pads are apart from their function, which is not followed")
    form = reader.take(1)
    types = (reader.number() if form != OMITTED else 0) + reader.at
    encoding = reader.take(1)
    actions = reader.number() + reader.at
    for _ in range(_MAX_SITES):
        c.process.machine.steps += 5
        if reader.at >= actions:
            break
        start, length, pad = (reader.number(encoding) for _ in range(3))
        action = reader.number()
        if 0 <= offset - start < length:
            if not pad or not action:
                return (pad, 0) if pad else None
            chosen = _action(c, Reader(c.memory, actions + action - 1), types, form, thrown)
            return None if chosen is None else (pad, chosen)
    raise Fault("an exception left a function that may not throw")


def _action(c: Call, reader: Reader, types: int, form: int, thrown: Thrown) -> int | None:
    cleans = False
    for _ in range(_MAX_ACTIONS):
        number = reader.number(SIGNED)
        cleans |= not number
        if number > 0:
            place = types - number * dwarf.SIZES.get(form & 15, c.word)
            info = Reader(c.memory, place).number(form)
            if not info or _type(c, info) in thrown:
                return number
            if not _type(c, info):
                raise Fault("it catches a type that could not be read")
        following = reader.at
        if not (distance := reader.number(SIGNED)):
            break
        reader.at = following + distance
    return 0 if cleans else None
