"""A call that has no model: its result is unknown, and so is whatever it might have written."""

import re

from luduan_tools.emulation.apis.models import Result
from luduan_tools.emulation.call import Call
from luduan_tools.emulation.process import after, calling

# By their names, these leave their arguments alone.
_ONLY_READS = re.compile(
    r"(?:Rtl|Nt|WSA|Reg|Internet|WinHttp|Crypt|Cert|Co|SH|Path|_*)"
    r"(?:Set|Is|Free|Close|Delete|Release|Destroy|Post|Show|Register|Unregister|Draw|Notify|Report"
    r"|Write|Flush|Cancel|Remove|Compare|Unlock|Lock|Enable|Disable)(?![a-z])"
    r"|.*(?:_free|_destroy|_close|_unref|_cleanup|_set_?\w*|log\w*|print\w*)$"
)
_MAY_FILL = 24  # zero bytes after a pointer, which may be an empty buffer or structure
_MAX_CALLBACKS = 4


def unmodelled(call: Call, count: int | None) -> Result:
    process, memory, world = call.process, call.memory, call.world
    source = f"what {call.name} does, which is not modelled"
    call.check_progress()
    process.run.guessed = True
    variant = world.variant(source)
    thread = None
    for value in _arguments(call, count):
        if process.program.is_function(value):
            if not process.ordinal(value) and process.ordinal("callbacks") < _MAX_CALLBACKS:
                given = [process.unknown(source, f"callback {n}") for n in range(4)]
                thread = process.spawn(calling(value, *given))
        elif variant and _may_write(call, value):
            # World 0 keeps what was there, so that one run gets through if the call only reads.
            held = memory.read(value, _MAY_FILL)
            length = max(1, _MAY_FILL - len(held.lstrip(b"\0")) - 1)
            noise = world.noise(source, length)
            memory.write(value, bytes(a ^ (b & 14 | 1) for a, b in zip(held, noise, strict=False)))
    cpu = process.machine.convention  # a real number would be returned in a register of its own
    real = int.from_bytes(world.noise(source, 8), "little")
    process.machine.uc.reg_write(cpu.registers["d0" if cpu.link else "xmm0"], real)
    result = process.unknown(source, f"{call.site:#x}")
    result = 0 if call.choose() else result
    # It may call back before it returns or afterwards, so the worlds try both.
    return after(thread, result) if thread and variant % 2 else result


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
            whole = [cpu.registers.get(name) for name in written]
            count = max((n + 1 for n, r in enumerate(cpu.arguments) if r in whole), default=1)
        else:
            count = sum(
                name == "push" or "[esp" in row.partition(",")[0] for *_, name, row in listing
            )
    return [call.argument(index) for index in range(min(count, 12))]
