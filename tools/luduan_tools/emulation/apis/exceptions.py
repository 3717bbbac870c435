"""Windows exceptions on x86 and x86-64: vectored, structured and unhandled."""

import struct
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from luduan_tools.emulation.apis.models import Models
from luduan_tools.emulation.call import U32, Call, signed
from luduan_tools.emulation.cpu.conventions import Registers
from luduan_tools.emulation.cpu.memory import Cause, Fault, Trap
from luduan_tools.emulation.process import Invoke, Jump, Routine
from luduan_tools.emulation.unwinding import pdata

MODELS = Models()

_CODES = {
    Cause.READ: 0xC000_0005,
    Cause.WRITE: 0xC000_0005,
    Cause.DIVISION: 0xC000_0094,
    Cause.BREAKPOINT: 0x8000_0003,
    Cause.UNDEFINED: 0xC000_001D,
}
_UNWIND, _CONSOLIDATE = 0xC000_0027, 0x8000_0029
_UNWINDING, _TARGET = 0x2, 0x20  # flags of a record
_CONTINUE = -1  # what a filter says; a frame's handler says 0
_SEARCH = 1
_MAX_FRAMES, _MAX_SCOPES = 256, 256
_NEARBY = 512  # bytes of stack between a routine and the function that it calls

# Where CONTEXT has each register, by the size of a word.
_CONTEXT_SIZE = 0x4D0
_X86 = "edi esi ebx edx ecx eax ebp eip - eflags esp"
_X64 = "rax rcx rdx rbx rsp rbp rsi rdi r8 r9 r10 r11 r12 r13 r14 r15 rip"
_PLACES = {
    4: {name: (0x9C + 4 * n, 4) for n, name in enumerate(_X86.split()) if name != "-"},
    8: {name: (0x78 + 8 * n, 8) for n, name in enumerate(_X64.split())}
    | {f"xmm{n}": (0x1A0 + 16 * n, 16) for n in range(16)}
    | {"eflags": (0x44, 4)},
}

Verdict = Generator[Invoke | Jump, int, bool]


@dataclass
class Handlers:
    vectored: list[int] = field(default_factory=list)
    last: int = 0
    # By the stack pointer of a routine that has called a handler, the frame that lies beyond it.
    beyond: dict[int, Registers] = field(default_factory=dict)


@MODELS.add("AddVectoredExceptionHandler RtlAddVectoredExceptionHandler")
def add_vectored(c: Call, first: U32, function: int) -> int:
    vectored = c.process.state(Handlers).vectored
    vectored.insert(0 if first else len(vectored), function)
    return function


@MODELS.add("RemoveVectoredExceptionHandler RtlRemoveVectoredExceptionHandler")
def remove_vectored(c: Call, function: int) -> int:
    vectored = c.process.state(Handlers).vectored
    vectored[:] = [other for other in vectored if other != function]
    return 1


@MODELS.add("SetUnhandledExceptionFilter")
def set_last(c: Call, function: int) -> int:
    handlers = c.process.state(Handlers)
    before, handlers.last = handlers.last, function
    return before


def _context(c: Call, registers: Registers) -> int:
    content, named = bytearray(_CONTEXT_SIZE), c.process.machine.convention.registers
    for name, (at, size) in _PLACES[c.word].items():
        content[at : at + size] = c.memory.pack([registers[named[name]]], size)
    return c.process.store(bytes(content))


def _from_context(c: Call, context: int, rest: Registers) -> Registers:
    named, places = c.process.machine.convention.registers, _PLACES[c.word].items()
    return rest | {named[name]: c.memory.number(context + at, size) for name, (at, size) in places}


def _record(c: Call, code: int, flags: int, pc: int, details: list[int]) -> int:
    fields = [0, pc, len(details), *details, *[0] * 15]
    return c.process.store(c.memory.pack([code, flags], 4) + c.memory.pack(fields))


def _pointers(c: Call, record: int, context: int) -> int:
    return c.process.store(c.memory.pack([record, context]))


def trapped(c: Call, trap: Trap, registers: Registers) -> Routine:
    pc = c.process.machine.convention.pc
    registers[pc] -= trap.cause is Cause.BREAKPOINT  # Windows points at the instruction itself
    access = trap.cause in (Cause.READ, Cause.WRITE)
    details = [trap.cause is Cause.WRITE, trap.address] if access else []
    return _dispatch(c, _record(c, _CODES[trap.cause], 0, registers[pc], details), registers, trap)


@MODELS.add("RaiseException")
def raise_exception(c: Call, code: U32, flags: U32, count: U32, listed: int) -> Routine:
    details = [c.memory.number(listed + n * c.word) for n in range(min(count, 15) * bool(listed))]
    registers = c.caller(4)
    record = _record(c, code, flags & 1, registers[c.process.machine.convention.pc], details)
    return _dispatch(c, record, registers, Fault(f"nothing handled its exception {code:#x}"))


@MODELS.add("DebugBreak DbgBreakPoint")
def debug_break(c: Call) -> Routine:
    return trapped(c, Trap("the program raised an exception", Cause.BREAKPOINT), c.caller())


def _dispatch(c: Call, record: int, registers: Registers, unhandled: Fault) -> Routine:
    machine = c.process.machine
    place = machine.last
    if not machine.convention.link:
        c.check_progress()
        context = _context(c, registers)
        with _suspended(c, registers):
            resumed = yield from _offer(c, record, context, registers)
        if resumed:
            yield Jump(_from_context(c, context, registers))
    machine.last = place
    raise Fault(str(unhandled))


def _offer(c: Call, record: int, context: int, registers: Registers) -> Verdict:
    """Whether some handler says to go on. One that takes the exception never returns."""
    handlers, pointers = c.process.state(Handlers), _pointers(c, record, context)
    for function in list(handlers.vectored):
        if signed((yield Invoke(function, [pointers]))) == _CONTINUE:
            return True
    if c.word == 4:
        calls = (_registered(c, record, frame, context) for frame in _chain(c))
    else:
        calls = (
            _tabled(c, record, found, context, inside, 0)
            for inside, found in _frames(c, registers)
            if found.flags & pdata.HANDLES
        )
    for call in calls:
        if not signed((yield call)):
            return True
    return bool(handlers.last) and signed((yield Invoke(handlers.last, [pointers]))) == _CONTINUE


@contextmanager
def _suspended(c: Call, registers: Registers) -> Iterator[None]:
    beyond = c.process.state(Handlers).beyond
    beyond[c.sp] = registers
    try:
        yield
    finally:
        beyond.pop(c.sp, None)


def _chain(c: Call) -> Iterator[int]:
    """The frames that x86 code has linked from its thread's block."""
    frame = c.memory.number(c.process.current.local.block)
    for _ in range(_MAX_FRAMES):
        if not c.sp < frame < c.memory.heap:
            return
        yield frame
        frame = c.memory.number(frame)


def _registered(c: Call, record: int, frame: int, context: int) -> Invoke:
    return Invoke(c.memory.number(frame + 4), [record, frame, context, c.process.cell("nothing")])


def _frames(c: Call, registers: Registers) -> Iterator[tuple[Registers, pdata.Unwound]]:
    """Each x86-64 frame outward. An exception in a handler goes on where the first one was."""
    program, beyond = c.process.program, c.process.state(Handlers).beyond
    cpu = program.machine.convention
    for _ in range(_MAX_FRAMES):
        program.machine.steps += 40
        if registers[cpu.pc] == program.resume:
            near = [sp for sp in beyond if 0 < sp - registers[cpu.sp] < _NEARBY]
            if not near:
                return
            registers = beyond[min(near)]
        elif c.memory.is_mapped(registers[cpu.pc]):
            yield registers, (found := pdata.step(program, registers))
            registers = found.caller
        else:
            return


def _tabled(
    c: Call, record: int, found: pdata.Unwound, context: int, inside: Registers, target: int
) -> Invoke:
    program = c.process.program
    place = inside[program.machine.convention.pc], program.memory.start, found.entry, found.frame
    own = context if target else _context(c, inside)
    dispatcher = c.memory.pack([*place, target, own, found.handler, found.data, 0, 0])
    return Invoke(found.handler, [record, found.frame, context, c.process.store(dispatcher)])


@MODELS.add("RtlUnwind RtlUnwindEx")
def unwind(c: Call, frame: int, target: int, record: int, value: int) -> Routine:
    cpu, registers = c.process.machine.convention, c.caller(4)
    record = record or _record(c, _UNWIND, 0, target, [])
    if cpu.link or c.memory.number(record, 4) == _CONSOLIDATE:
        raise Fault("it threw a C++ exception of a kind that is not followed")
    if c.word == 4:
        yield from _unlink(c, frame, record, _context(c, registers))
        yield Jump(registers | {cpu.result: value})
    for inside, found in _frames(c, registers):
        context = _context(c, inside | {cpu.result: value})
        if found.flags & pdata.CLEANS_UP:
            c.memory.put(record + 4, _UNWINDING | _TARGET * (found.frame == frame), 4)
            with _suspended(c, inside):
                yield _tabled(c, record, found, context, inside, target)
        if found.frame == frame:
            yield Jump(_from_context(c, context, inside) | {cpu.pc: target})
    raise Fault("it unwound to a frame that is not there")


def _unlink(c: Call, target: int, record: int, context: int) -> Routine:
    c.memory.put(record + 4, _UNWINDING, 4)
    for frame in _chain(c):
        if frame == target:
            break
        yield _registered(c, record, frame, context)
        c.memory.put(c.process.current.local.block, c.memory.number(frame))
    return None


@MODELS.add("C_specific_handler")
def scopes_in_table(c: Call, record: int, frame: int, context: int, dispatcher: int) -> Routine:
    """`__try` on x86-64. A scope has its bounds, a filter or `__finally`, and an `__except`."""
    pc, base, _, _, goal, _, _, table = struct.unpack("<8Q", c.read(dispatcher, 64))
    flags, count = c.memory.number(record + 4, 4), min(c.memory.number(table, 4), _MAX_SCOPES)
    for start, end, function, body in struct.iter_unpack("<4I", c.read(table + 4, 16 * count)):
        if not start <= pc - base < end:
            continue
        if flags & _UNWINDING:
            if flags & _TARGET and (start <= goal - base < end or goal - base == body):
                break
            if not body:
                yield Invoke(base + function, [1, frame])
        elif body:
            given = [_pointers(c, record, context), frame]
            verdict = 1 if function == 1 else signed((yield Invoke(base + function, given)))
            if verdict < 0:
                return 0
            if verdict:
                yield from unwind(c, frame, base + body, record, c.memory.number(record, 4))
    return _SEARCH


@MODELS.add("except_handler3", "record frame context")
@MODELS.add("except_handler4_common", "cookie _ record frame context")
def scopes_in_frame(c: Call, record: int, frame: int, context: int, cookie: int) -> Routine:
    """`__try` on x86. Its functions use the frame pointer of the function that they are part of."""
    machine, memory = c.process.machine, c.memory
    cpu, table = machine.convention, memory.number(frame + 8)
    table = (table ^ memory.number(cookie)) + 16 if cookie else table
    owner = {cpu.registers["ebp"]: frame + 16}
    scopes: list[tuple[int, ...]] = []
    level = signed(memory.number(frame + 12))
    while level >= 0 and len(scopes) < _MAX_SCOPES:
        scopes.append(struct.unpack("<iII", c.read(table + 12 * level, 12)))
        level = scopes[-1][0]

    def leave(count: int) -> Routine:
        for outer, function, body in scopes[:count]:
            memory.put(frame + 12, outer)
            if not function:
                machine.restore(owner)
                yield Invoke(body)
        return _SEARCH

    if memory.number(record + 4, 4) & _UNWINDING:
        return (yield from leave(len(scopes)))
    memory.put(frame - 4, _pointers(c, record, context))
    for index, (_, function, body) in enumerate(scopes):
        machine.restore(owner)
        verdict = signed((yield Invoke(function))) if function else 0
        if verdict < 0:
            return 0
        if verdict:
            yield from _unlink(c, frame, record, context)
            yield from leave(index + 1)
            yield Jump(owner | {cpu.pc: body, cpu.sp: memory.number(frame - 8)})
    return _SEARCH


@MODELS.add("CxxThrowException CxxFrameHandler CxxFrameHandler3 CxxFrameHandler4")
def microsoft_exception(c: Call) -> None:
    raise Fault("an exception met Microsoft's C++ library, where it is not followed")
