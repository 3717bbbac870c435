"""Each architecture's registers, and how its functions and system calls take arguments."""

from dataclasses import dataclass, replace

import capstone
import unicorn
from unicorn import arm64_const as arm
from unicorn import x86_const as x86

Registers = dict[int, int]  # by unicorn's numbers


@dataclass(frozen=True, slots=True)
class Convention:
    architecture: str
    word: int
    engine: tuple[int, int, int]  # unicorn's architecture, mode and processor model
    decoder: capstone.Cs
    registers: dict[str, int]  # by the names that the decoder prints
    pc: int
    sp: int
    result: int
    flags: int
    general: tuple[int, ...]  # in the order in which instructions number them
    vectors: tuple[int, ...]
    high: int = 0  # holds the upper half of a 64-bit result on x86
    link: int = 0  # holds the return address, where the stack does not
    arguments: tuple[int, ...] = ()
    home: int = 0  # stack words that the caller leaves for the register arguments
    system_call: tuple[int, ...] = ()  # the call's number, then its arguments


def _named(module: object, prefix: str) -> dict[str, int]:
    known = vars(module).items()
    return {name.removeprefix(prefix).lower(): n for name, n in known if name.startswith(prefix)}


_INTEL, _ARM = _named(x86, "UC_X86_REG_"), _named(arm, "UC_ARM64_REG_")


def _pick(registers: dict[str, int], names: str) -> tuple[int, ...]:
    return tuple(registers[name] for name in names.split())


_X86 = Convention(
    "x86",
    4,
    (unicorn.UC_ARCH_X86, unicorn.UC_MODE_32, x86.UC_CPU_X86_ICELAKE_CLIENT),
    capstone.Cs(capstone.CS_ARCH_X86, capstone.CS_MODE_32),
    _INTEL,
    _INTEL["eip"],
    _INTEL["esp"],
    _INTEL["eax"],
    _INTEL["eflags"],
    _pick(_INTEL, "eax ecx edx ebx esp ebp esi edi"),
    tuple(_INTEL[f"xmm{n}"] for n in range(8)),
    high=_INTEL["edx"],
    system_call=_pick(_INTEL, "eax ebx ecx edx esi edi ebp"),
)
_SYSTEM_V = Convention(
    "x86-64",
    8,
    (unicorn.UC_ARCH_X86, unicorn.UC_MODE_64, x86.UC_CPU_X86_ICELAKE_CLIENT),
    capstone.Cs(capstone.CS_ARCH_X86, capstone.CS_MODE_64),
    _INTEL,
    _INTEL["rip"],
    _INTEL["rsp"],
    _INTEL["rax"],
    _INTEL["eflags"],
    _pick(_INTEL, "rax rcx rdx rbx rsp rbp rsi rdi r8 r9 r10 r11 r12 r13 r14 r15"),
    tuple(_INTEL[f"xmm{n}"] for n in range(16)),
    arguments=_pick(_INTEL, "rdi rsi rdx rcx r8 r9"),
    system_call=_pick(_INTEL, "rax rdi rsi rdx r10 r8 r9"),
)
_ARM64 = Convention(
    "arm64",
    8,
    (unicorn.UC_ARCH_ARM64, unicorn.UC_MODE_ARM, arm.UC_CPU_ARM64_MAX),
    capstone.Cs(capstone.CS_ARCH_ARM64, capstone.CS_MODE_ARM),
    _ARM,
    _ARM["pc"],
    _ARM["sp"],
    _ARM["x0"],
    _ARM["nzcv"],
    (*(_ARM[f"x{n}"] for n in range(31)), _ARM["sp"]),
    tuple(_ARM[f"q{n}"] for n in range(32)),
    link=_ARM["x30"],
    arguments=_pick(_ARM, "x0 x1 x2 x3 x4 x5 x6 x7"),
    system_call=_pick(_ARM, "x8 x0 x1 x2 x3 x4 x5"),
)

# By architecture, and whether the program is for Windows.
CONVENTIONS = {
    ("x86", False): _X86,
    ("x86", True): _X86,
    ("x86-64", False): _SYSTEM_V,
    ("x86-64", True): replace(_SYSTEM_V, arguments=_pick(_INTEL, "rcx rdx r8 r9"), home=4),
    ("arm64", False): _ARM64,
    ("arm64", True): _ARM64,
}
