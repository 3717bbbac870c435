"""The register through which a thread finds its own data."""

import struct

from unicorn import arm64_const as arm
from unicorn import x86_const as x86

from luduan_tools.emulation.cpu.machine import Machine

_DATA, _CODE, _THREAD = 1, 2, 6  # entries of the descriptor table


def _descriptor(base: int, access: int) -> bytes:
    """A flat 32-bit segment (Intel SDM, volume 3, 3.4.5)."""
    return struct.pack(
        "<HHBBBB", 0xFFFF, base & 0xFFFF, base >> 16 & 0xFF, access, 0xCF, base >> 24
    )


def prepare(machine: Machine) -> None:
    """Put the processor in the state in which every thread starts."""
    if machine.convention.link:
        machine.set(arm.UC_ARM64_REG_CPACR_EL1, 3 << 20)  # let vector instructions run
        return
    machine.set(x86.UC_X86_REG_CR4, machine.get(x86.UC_X86_REG_CR4) | 0x600)  # and SSE
    machine.set(x86.UC_X86_REG_FPCW, 0x37F)
    machine.set(x86.UC_X86_REG_FPTAG, 0xFFFF)
    machine.set(x86.UC_X86_REG_MXCSR, 0x1F80)
    if machine.convention.word == 4:
        table = machine.memory.reserve(64)
        machine.memory.load(table + 8 * _DATA, _descriptor(0, 0x93) + _descriptor(0, 0x9B))
        machine.uc.reg_write(x86.UC_X86_REG_GDTR, (0, table, 63, 0))
        for register in (x86.UC_X86_REG_SS, x86.UC_X86_REG_DS, x86.UC_X86_REG_ES):
            machine.set(register, _DATA << 3)
        machine.set(x86.UC_X86_REG_CS, _CODE << 3)


def set_thread_pointer(machine: Machine, address: int, windows: bool) -> int:
    """Give the entry of the descriptor table that x86 uses for it."""
    if machine.convention.link:
        machine.set(arm.UC_ARM64_REG_X18 if windows else arm.UC_ARM64_REG_TPIDR_EL0, address)
    elif machine.convention.word == 8:
        machine.set(x86.UC_X86_REG_GS_BASE if windows else x86.UC_X86_REG_FS_BASE, address)
    else:
        table = machine.uc.reg_read(x86.UC_X86_REG_GDTR)[1]
        machine.memory.load(table + 8 * _THREAD, _descriptor(address, 0xF3))
        machine.set(x86.UC_X86_REG_FS if windows else x86.UC_X86_REG_GS, _THREAD << 3 | 3)
    return _THREAD
