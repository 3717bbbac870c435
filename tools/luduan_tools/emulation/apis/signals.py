"""Signals, `longjmp`, and the faults that a program handles itself."""

from luduan_tools.emulation.apis import exceptions
from luduan_tools.emulation.apis.models import Models, Result
from luduan_tools.emulation.apis.runtime import each
from luduan_tools.emulation.call import I32, U32, Call
from luduan_tools.emulation.cpu.conventions import Registers
from luduan_tools.emulation.cpu.memory import PAGE, Cause, Fault, Trap
from luduan_tools.emulation.process import Invoke, Jump, Routine

MODELS = Models()

_SIGALRM = 14
_SIGNALS = {
    Cause.READ: 11,
    Cause.WRITE: 11,
    Cause.DIVISION: 8,
    Cause.BREAKPOINT: 5,
    Cause.UNDEFINED: 4,
}
# Where `ucontext_t` starts to list the registers, and their order.
_CONTEXTS = {
    "x86": (36, "edi esi ebp esp ebx edx ecx eax - - eip"),
    "x86-64": (40, "r8 r9 r10 r11 r12 r13 r14 r15 rdi rsi rbp rbx rdx rax rcx rsp rip"),
    "arm64": (184, " ".join(f"x{n}" for n in range(31)) + " sp pc"),
}


class Marks(dict[int, tuple[Registers, int]]):
    """By `jmp_buf`, where to go back to, and the first frame that handles Windows exceptions."""


@MODELS.add("setjmp setjmp3 sigsetjmp setjmpex intrinsic_setjmp intrinsic_setjmpex")
def setjmp(c: Call, buffer: int) -> int:
    chain = c.memory.number(c.process.current.local.block) if c.windows else 0
    c.process.state(Marks)[buffer] = c.caller(), chain
    return 0


@MODELS.add("longjmp siglongjmp")
def longjmp(c: Call, buffer: int, value: I32) -> Routine:
    if buffer not in c.process.state(Marks):
        raise Fault("it called longjmp with a buffer that setjmp did not fill")
    registers, chain = c.process.state(Marks)[buffer]
    if c.windows:
        c.memory.put(c.process.current.local.block, chain)
    return (yield Jump(registers | {c.process.machine.convention.result: value % (1 << 32) or 1}))


@MODELS.add("signal sysv_signal bsd_signal")
def on_signal(c: Call, number: U32, handler: int) -> int:
    before = c.process.values.get(("signal", number), 0)
    c.process.values["signal", number] = handler
    return before


@MODELS.add("sigaction")
def sigaction(c: Call, number: U32, action: int) -> int:
    if action:
        after_flags = c.process.program.android and c.word == 8
        on_signal(c, number, c.memory.number(action + 8 * after_flags))
    return 0


def _handler(c: Call, number: int) -> int:
    handler = c.process.values.get(("signal", number), 0)
    return handler if c.memory.is_code(handler) else 0


@MODELS.add("raise")
@MODELS.add("kill tkill pthread_kill", "_ number")
@MODELS.add("tgkill", "_ _ number")
def send_signal(c: Call, number: U32) -> Result:
    given = number, c.process.cell("siginfo_t"), c.process.cell("ucontext_t", PAGE)
    return each([handler], *given) if (handler := _handler(c, number)) else 0


@MODELS.add("alarm ualarm setitimer")
def alarm(c: Call) -> int:
    if (handler := _handler(c, _SIGALRM)) and not c.process.ordinal("alarms"):
        c.process.spawn(each([handler], _SIGALRM))
    return 0


def deliver(c: Call, trap: Trap) -> Routine:
    """Give a fault to the program, unless the emulator's own guesses may have caused it."""
    if trap.cause in (Cause.READ, Cause.WRITE) and c.process.run.guessed:
        raise trap
    registers = c.process.machine.snapshot()
    if c.windows:
        return exceptions.trapped(c, trap, registers)
    if not _handler(c, _SIGNALS[trap.cause]):
        raise trap
    return _handle(c, trap, registers)


def _handle(c: Call, trap: Trap, registers: Registers) -> Routine:
    c.check_progress()
    cpu, number = c.process.machine.convention, _SIGNALS[trap.cause]
    first, order = _CONTEXTS[cpu.architecture]
    context = c.process.allocate(PAGE)
    places = {
        cpu.registers[name]: context + first + n * c.word
        for n, name in enumerate(order.split())
        if name != "-"
    }
    for register, place in places.items():
        c.memory.put(place, registers[register])
    head = c.memory.pack([number, 0, 1], 4).ljust(8 + c.word, b"\0")
    info = c.process.store(head + c.memory.pack([trap.address]) + bytes(128))
    yield Invoke(_handler(c, number), [number, info, context])
    return (yield Jump(registers | {r: c.memory.number(place) for r, place in places.items()}))
