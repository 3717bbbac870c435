"""A call that has no model: its result is unknown, and so is whatever it might have written."""

import re
from itertools import pairwise

from luduan_tools.emulation.apis.models import Result
from luduan_tools.emulation.call import Call
from luduan_tools.emulation.process import after, calling

# By their names, these leave their arguments alone.
_ONLY_READS = re.compile(
    r"(?:Rtl|Nt|WSA|Reg|Internet|WinHttp|Crypt|Cert|Co|SH|Path(?!Remove)|_*)"
    r"(?:Set|Is|Free|Close|Delete|Release|Destroy|Post|Show|Register|Unregister|Draw|Notify|Report"
    r"|Write(?!\w*Memory)|Flush|Cancel|Remove|Compare|Unlock|Lock|Enable|Disable)(?![a-z])"
    r"|(?!.*sn?w?print).*(?:_free|_destroy|_close|_unref|_cleanup|_set_?\w*|log(?!in)\w*|print\w*)$"
)
_MAY_FILL = 24  # zero bytes after a pointer, which may be an empty buffer or structure
_SIZES = range(8, 1 << 16)  # numbers that may say how many there are instead
_MAX_FILLED = 4096
_EMPTY = re.compile(rb"(?s).(?:.\0\0)?\0*(?=\0)|.")  # after a first byte, or a structure's size
_MAX_CALLBACKS = 4


def unmodelled(call: Call, count: int | None) -> Result:
    process, world = call.process, call.world
    source = f"what {call.name} does, which is not modelled"
    call.check_progress()
    process.run.guessed = True
    variant = world.variant(source)
    thread = None
    arguments = _arguments(call, count)
    buffers = [value for value in arguments if _may_write(call, value)]
    for value, following in pairwise([*arguments, 0]):
        if process.program.is_function(value):
            if not process.ordinal(value) and process.ordinal("callbacks") < _MAX_CALLBACKS:
                given = [process.unknown(source, f"callback {n}") for n in range(4)]
                thread = process.spawn(calling(value, *given))
        elif variant and value in buffers:
            # World 0 keeps what was there, so that one run gets through if the call only reads.
            _disturb(call, source, value, _room(call, value, following, len(buffers) == 1))
    cpu = process.machine.convention  # a real number would be returned in a register of its own
    real = int.from_bytes(world.noise(source, 8), "little")
    process.machine.uc.reg_write(cpu.registers["d0" if cpu.link else "xmm0"], real)
    result = process.unknown(source, f"{call.site:#x}")
    result = 0 if call.choose() else result
    # It may call back before it returns or afterwards, so the worlds try both.
    return after(thread, result) if thread and variant % 2 else result


def _room(call: Call, buffer: int, following: int, alone: bool) -> int:
    """A buffer's size: that of its block, the next argument, or its own first field."""
    number = call.memory.number
    stated = (
        call.process.sizes.get(buffer, 0),
        number(following, 4) if _may_write(call, following) else following & 0xFFFF_FFFF,
        number(buffer, 4) * alone,
    )
    size = min(next((size for size in stated if size in _SIZES), _MAY_FILL), _MAX_FILLED)
    return size if call.memory.is_writable(buffer + size) else _MAY_FILL


def _disturb(call: Call, source: str, buffer: int, room: int) -> None:
    empty = _EMPTY.match(call.memory.read(buffer, room))
    assert empty
    call.process.machine.steps += len(empty[0]) >> 4
    pairs = zip(empty[0], call.world.noise(source, len(empty[0])), strict=True)
    call.memory.write(buffer, bytes(held ^ (noise & 14 | 1) for held, noise in pairs))


def _may_write(call: Call, value: int) -> bool:
    memory = call.memory
    writable = memory.is_writable(value) and memory.is_writable(value + _MAY_FILL)
    return writable and value not in call.process.objects and not _ONLY_READS.match(call.name)


def _arguments(call: Call, count: int | None) -> list[int]:
    """Where their number is not known, those that the caller has just put in place."""
    if count is None:
        machine = call.process.machine
        cpu = machine.convention
        listing = call.process.program.leading_to(call.site)
        if cpu.arguments:
            written = {operands.partition(",")[0] for *_, operands in listing}
            # Code at a fixed address puts a pointer in the lower half of a register.
            whole = [cpu.registers.get(machine.widened(name)) for name in written]
            count = max((n + 1 for n, r in enumerate(cpu.arguments) if r in whole), default=1)
        else:
            count = sum(
                name == "push" or "[esp" in row.partition(",")[0] for *_, name, row in listing
            )
    return [call.argument(index) for index in range(min(count, 12))]
