"""Instructions that unicorn lacks, gets wrong, or would answer from the host."""

import struct
from typing import TYPE_CHECKING

from luduan_tools.emulation.cpu import vectors
from luduan_tools.emulation.cpu.blocks import MISCOMPUTED, Instruction, operand
from luduan_tools.emulation.cpu.memory import Fault
from luduan_tools.emulation.world import CLOCK, HARDWARE, RANDOMNESS

if TYPE_CHECKING:
    from luduan_tools.emulation.process import Process

# Leaf 1: everything up to SSE4.2 and AES, with no AVX and no hypervisor.
_FEATURES = 0x0298_2203, 0x078B_FBFF
_OPTIONAL = 0x0004_C1DC, 0xB860_0000  # the system's features; a program that is moved has them
_VENDORS = b"GenuineIntel", b"AuthenticAMD"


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
    elif name in MISCOMPUTED:
        results = _bits(process, instruction)
    elif name[0] == "v":
        vectors.execute(machine, process.state(vectors.Upper), instruction)
        return
    else:
        raise Fault("it made a system call of its own" if "sys" in name else "it halted")
    for register, value in results.items():
        machine.put(register, value)


def _bits(process: "Process", instruction: Instruction) -> dict[str, int]:
    machine, (address, size, name, operands) = process.machine, instruction
    target, *sources = operands.split(", ")
    context = address + size, machine.convention, machine.memory, machine.get
    value, control = (operand(text, *context) for text in sources)
    if value is None or control is None:
        raise Fault("it read memory that is not there")
    if name == "pdep":
        places = (place for place in range(64) if control >> place & 1)
        return {target: sum((value >> n & 1) << place for n, place in enumerate(places))}
    bits = 32 if target[0] == "e" or target[-1] == "d" else 64
    start, length = (control & 255, control >> 8 & 255) if name == "bextr" else (0, control & 255)
    result = value >> start & (1 << length) - 1
    flags = (name == "bzhi" and length >= bits) | (not result) << 6 | result >> bits - 1 << 7
    return {target: result, "eflags": machine.get(machine.convention.flags) & ~0x8C1 | flags}


def _identity(process: "Process", leaf: int) -> tuple[int, ...]:
    world = process.world
    if leaf == 0:
        vendor = world.given_bytes(HARDWARE, _VENDORS[world.variant(HARDWARE) % 2], "vendor")
        ebx, edx, ecx = struct.unpack("<3I", vendor)
        return 1, ebx, ecx, edx
    noise = int.from_bytes(world.binary(HARDWARE, 16, f"cpuid {leaf:x}"), "little")
    if leaf == 1:
        ecx, edx = (_FEATURES[n] | _OPTIONAL[n] * process.program.moved for n in (0, 1))
        return 0x906E0 ^ noise & 0xF00FF, noise & 0xFF00_0000 | 0x800, ecx, edx
    if leaf == 0x8000_0000:
        return 0x8000_0004, 0, 0, 0
    if 0x8000_0002 <= leaf <= 0x8000_0004:  # the brand string
        return tuple(noise >> 32 * n & 0x1F1F_1F1F | 0x4040_4040 for n in range(4))
    return 0, 0, 0, 0
