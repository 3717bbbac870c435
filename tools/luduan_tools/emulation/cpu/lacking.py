"""Instructions that unicorn lacks, or would answer from the host."""

from typing import TYPE_CHECKING

from luduan_tools.emulation.cpu import vectors
from luduan_tools.emulation.cpu.blocks import Instruction
from luduan_tools.emulation.cpu.memory import Fault
from luduan_tools.emulation.world import CLOCK, RANDOMNESS

if TYPE_CHECKING:
    from luduan_tools.emulation.process import Process

_HARDWARE = "the computer's hardware"
# Leaf 1: everything up to SSE4.2 and AES, with no AVX and no hypervisor.
_FEATURES = 0x0298_2203, 0x078B_FBFF
_VENDOR = 0x756E_6547, 0x6C65_746E, 0x4965_6E69


def execute(process: "Process", instruction: Instruction) -> None:
    machine, world = process.machine, process.world
    registers = machine.convention.registers
    *_, name, operands = instruction
    target = operands.partition(",")[0]
    if name in ("rdtsc", "rdtscp", "mrs"):
        process.elapsed += process.ordinal("cycles") // 16
        cycles = world.number(CLOCK, 1 << 36, 1 << 46, "cycles") + 3_000_000 * process.elapsed
        cycles += process.counts["cycles"] * (40 + world.variant(CLOCK))
        results = {target: cycles} if target else {"eax": cycles & 0xFFFF_FFFF, "edx": cycles >> 32}
    elif name in ("rdrand", "rdseed"):
        noise = world.noise(RANDOMNESS, 8, str(process.ordinal(RANDOMNESS)))
        results = {target: int.from_bytes(noise, "little"), "eflags": 0x203}
    elif name == "cpuid":
        values = _identity(process, machine.get(registers["eax"]))
        results = dict(zip(("eax", "ebx", "ecx", "edx"), values, strict=True))
    elif name == "xgetbv":
        results = {"eax": 3, "edx": 0}
    elif name[0] == "v":
        vectors.execute(machine, process.state(vectors.Upper), instruction)
        return
    else:
        raise Fault("it made a system call of its own" if "sys" in name else "it halted")
    for register, value in results.items():
        machine.put(register, value)


def _identity(process: "Process", leaf: int) -> tuple[int, ...]:
    noise = int.from_bytes(process.world.binary(_HARDWARE, 16, f"cpuid {leaf:x}"), "little")
    if leaf == 0:
        return 1, *_VENDOR
    if leaf == 1:
        return 0x906E0 | noise & 15, noise & 0xFF00_0000 | 0x800, *_FEATURES
    if leaf == 0x8000_0000:
        return 0x8000_0004, 0, 0, 0
    if 0x8000_0002 <= leaf <= 0x8000_0004:  # the brand string
        return tuple(noise >> 32 * n & 0x1F1F_1F1F | 0x4040_4040 for n in range(4))
    return 0, 0, 0, 0
