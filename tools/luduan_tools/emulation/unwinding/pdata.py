"""The unwind tables of 64-bit Windows (Microsoft, "x64 exception handling")."""

import struct
from bisect import bisect_right
from typing import TYPE_CHECKING, NamedTuple

from luduan_tools.emulation.cpu.conventions import Registers
from luduan_tools.emulation.cpu.memory import Fault
from luduan_tools.programs.pe.layout import Directory, Pe

if TYPE_CHECKING:
    from luduan_tools.emulation.program import Program

HANDLES, CLEANS_UP, _CHAINED = 1, 2, 4
_PUSH, _ALLOCATE, _ALLOCATE_SMALL, _SET_FRAME, _SAVE, _SAVE_FAR, _EPILOGUE = range(7)
_SAVE_VECTOR, _SAVE_VECTOR_FAR = 8, 9
_EXTRA_SLOTS = {_ALLOCATE: 1, _SAVE: 1, _SAVE_FAR: 2, _SAVE_VECTOR: 1, _SAVE_VECTOR_FAR: 2}
_MAX_CHAIN = 32
UNREADABLE = "an exception met an unwind table that cannot be read"


class Unwound(NamedTuple):
    caller: Registers
    frame: int  # the establisher frame, by which handlers know it
    entry: int = 0  # the address of its RUNTIME_FUNCTION
    flags: int = 0
    handler: int = 0
    data: int = 0  # the address of what the handler reads


def _entry(program: "Program", pc: int) -> int:
    file, memory = program.image.file, program.memory
    assert isinstance(file, Pe)
    start, size = file.directories[Directory.EXCEPTIONS]
    entries = range(memory.start + start, memory.start + start + size - 11, 12)
    index = bisect_right(entries, pc - memory.start, key=lambda at: memory.number(at, 4))
    inside = index and pc - memory.start < memory.number(entries[index - 1] + 4, 4)
    return entries[index - 1] if inside else 0


def step(program: "Program", registers: Registers) -> Unwound:
    """Undo the prologue of the function that is running."""
    cpu, memory, base = program.machine.convention, program.memory, program.memory.start
    caller = dict(registers)
    found = Unwound(caller, caller[cpu.sp], entry := _entry(program, registers[cpu.pc]))
    for link in range(_MAX_CHAIN if entry else 0):
        start, _, info = (base + offset for offset in struct.unpack("<3I", memory.read(entry, 12)))
        version, prologue, count, pointer = memory.read(info, 4)
        done = registers[cpu.pc] - start if not link else prologue
        if pointer & 15 and done >= prologue and not link:
            found = found._replace(frame=caller[cpu.general[pointer & 15]] - (pointer & 0xF0))
        _undo(program, memory.read(info + 4, 2 * count), done, found)
        entry = info + 4 + 2 * (count + count % 2)
        if not version >> 3 & _CHAINED:
            if version >> 3 and done >= prologue:
                handler = base + memory.number(entry, 4)
                found = found._replace(flags=version >> 3, handler=handler, data=entry + 4)
            break
    caller[cpu.pc] = memory.number(caller[cpu.sp])
    caller[cpu.sp] += 8
    return found


def _undo(program: "Program", codes: bytes, done: int, found: Unwound) -> None:
    cpu, memory, caller = program.machine.convention, program.memory, found.caller
    while codes:
        (info, operation), offset = divmod(codes[1], 16), codes[0]
        extra = _EXTRA_SLOTS.get(operation, 0) + (operation == _ALLOCATE and info > 0)
        amount, codes = int.from_bytes(codes[2 : 2 + 2 * extra], "little"), codes[2 + 2 * extra :]
        amount *= 1 if extra == 2 else 16 if operation == _SAVE_VECTOR else 8
        if offset > done or operation == _EPILOGUE:
            continue
        if operation == _PUSH:
            caller[cpu.general[info]] = memory.number(caller[cpu.sp])
            caller[cpu.sp] += 8
        elif operation in (_ALLOCATE, _ALLOCATE_SMALL):
            caller[cpu.sp] += amount or 8 * info + 8
        elif operation == _SET_FRAME:
            caller[cpu.sp] = found.frame
        elif operation in (_SAVE, _SAVE_FAR):
            caller[cpu.general[info]] = memory.number(found.frame + amount)
        elif operation in (_SAVE_VECTOR, _SAVE_VECTOR_FAR):
            caller[cpu.vectors[info]] = memory.number(found.frame + amount, 16)
        else:
            raise Fault(UNREADABLE)
