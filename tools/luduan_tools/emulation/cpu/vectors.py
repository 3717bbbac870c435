"""AVX and AVX2, which unicorn lacks.

Most of these instructions do to each half of a register what an SSE instruction does to all of one,
so a second engine runs that instruction on each half. Those that cross the halves are written out.
"""

import re
from functools import cache

import unicorn
from unicorn import x86_const as x86
from unicorn.unicorn_py3.unicorn import Uc, UcError

from luduan_tools.emulation.cpu.blocks import Instruction, location, operand
from luduan_tools.emulation.cpu.machine import Machine
from luduan_tools.emulation.cpu.memory import PAGE, Fault

_HALF = 16
_SIZES = {"b": 1, "w": 2, "d": 4, "q": 8, "ss": 4, "sd": 8, "i128": 16, "f128": 16}
_MOVE = re.compile(r"v(?:mov(?:dq[au]|[au]p[sd]|ntdqa?|ntp[sd]|[dq])|lddqu)")
_ELEMENT = re.compile(r"vp?(broadcast|insr|extr|insert|extract)(b|w|d|q|ss|sd|[if]128)")
_EXTEND = re.compile(r"vpmov([sz])x(\w)(\w)")
_SHIFT = re.compile(r"vps(?:ll|rl|ra)(?:[wdq]|dq)")
_SHIFT_EACH = re.compile(r"vps(ll|rl|ra)v([dq])")
_LANEWISE = re.compile(
    r"v(?:p(?:add|sub|mul|madd|and|or|xor|cmp[eg][qt]|min|max|avg|abs|sign|shuf|unpck|ack|alignr"
    r"|sad|hadd|blendw|clmul)\w*|(?:xor|or|andn?|shuf|unpck[lh])p[sd]|aes\w+|mov[lh][lh]ps)"
)


class Upper(dict[int, bytes]):
    """The upper half of each register; unicorn holds the lower."""


class _Operands:
    def __init__(self, machine: Machine, upper: Upper, instruction: Instruction) -> None:
        self.machine, self.upper = machine, upper
        self.end = instruction[0] + instruction[1]
        self.texts = instruction[3].split(", ")
        self.width = 32 if "ymm" in instruction[3] else _HALF

    def _place(self, text: str) -> tuple[int, int] | None:
        return location(text, self.end, self.machine.convention, self.machine.get)

    def read(self, index: int) -> bytes:
        machine, text = self.machine, self.texts[index]
        if place := self._place(text):
            machine.report(place, writes=False)
            return machine.memory.read(*place)
        if text[1:3] == "mm":
            low: int = machine.uc.reg_read(x86.UC_X86_REG_XMM0 + int(text[3:]))
            high = self.upper.get(int(text[3:]), bytes(_HALF)) if text[0] == "y" else b""
            return low.to_bytes(_HALF, "little") + high
        value = operand(text, self.end, machine.convention, machine.memory, machine.get) or 0
        return (value % (1 << 64)).to_bytes(8, "little")

    def write(self, content: bytes) -> None:
        machine, text = self.machine, self.texts[0]
        if place := self._place(text):
            machine.report(place, writes=True)
            machine.memory.write(place[0], content[: place[1]])
        elif text[1:3] == "mm":
            content = content[: 32 if text[0] == "y" else _HALF].ljust(32, b"\0")
            low = int.from_bytes(content[:_HALF], "little")
            machine.uc.reg_write(x86.UC_X86_REG_XMM0 + int(text[3:]), low)
            self.upper[int(text[3:])] = content[_HALF:]
        else:
            machine.put(text, int.from_bytes(content[:8], "little"))


def _split(content: bytes, size: int) -> list[bytes]:
    return [content[at : at + size] for at in range(0, len(content), size)]


def execute(machine: Machine, upper: Upper, instruction: Instruction) -> None:
    address, size, name, _ = instruction
    machine.steps += 30
    code = machine.memory.read(address, size).lstrip(b"\x2e\x3e\x67")
    if name == "vzeroupper":
        upper.clear()
        return
    operands = _Operands(machine, upper, instruction)
    result = None
    if code[0] in (0xC4, 0xC5):
        result = _across(name, operands) or _by_element(name, operands)
        result = result or _lanewise(name, code, operands)
    if result is None:
        raise Fault(f"it met {name}, an instruction that the emulator lacks")
    operands.write(result)


def _across(name: str, operands: _Operands) -> bytes | None:
    read = operands.read
    if _MOVE.fullmatch(name):
        return read(1)[: _SIZES[name[4:]] if len(name) == 5 else 32]
    if name in ("vmovsd", "vmovss") and len(operands.texts) == 2:
        return read(1)[: _SIZES[name[4:]]]
    if name in ("vpermq", "vpermpd"):
        return b"".join(_split(read(1), 8)[read(2)[0] >> 2 * n & 3] for n in range(4))
    if name in ("vpermd", "vpermps"):
        return b"".join(_split(read(2), 4)[index[0] & 7] for index in _split(read(1), 4))
    if name in ("vperm2i128", "vperm2f128"):
        halves = [*_split(read(1) + read(2), _HALF)] * 2 + [bytes(_HALF)] * 8
        return halves[read(3)[0] & 15] + halves[read(3)[0] >> 4]
    if name in ("vpblendd", "vblendps"):
        pairs = zip(_split(read(1), 4), _split(read(2), 4), strict=True)
        return b"".join(pair[read(3)[0] >> n & 1] for n, pair in enumerate(pairs))
    if name == "vpblendvb":
        return bytes(b if m >> 7 else a for a, b, m in zip(read(1), read(2), read(3), strict=True))
    if name == "vpmovmskb":
        return sum(byte >> 7 << n for n, byte in enumerate(read(1))).to_bytes(8, "little")
    return None


def _by_element(name: str, operands: _Operands) -> bytes | None:
    read = operands.read
    if found := _ELEMENT.fullmatch(name):
        size = _SIZES[found[2]]
        if found[1] == "broadcast":
            return read(1)[:size] * (32 // size)
        items = _split(read(1), size)
        index = read(-1)[0] % len(items)
        if found[1].startswith("ext"):
            return items[index]
        return b"".join([*items[:index], read(2)[:size], *items[index + 1 :]])
    if found := _EXTEND.fullmatch(name):
        items = _split(read(1), _SIZES[found[2]])
        fills = (b"\xff" if found[1] == "s" and item[-1] >> 7 else b"\0" for item in items)
        return b"".join(i.ljust(_SIZES[found[3]], f) for i, f in zip(items, fills, strict=True))
    if found := _SHIFT_EACH.fullmatch(name):
        size, shifted = _SIZES[found[2]], []
        for item, by in zip(_split(read(1), size), _split(read(2), size), strict=True):
            value = int.from_bytes(item, "little", signed=found[1] == "ra")
            count = min(int.from_bytes(by, "little"), 64)
            shifted.append(value << count if found[1] == "ll" else value >> count)
        return operands.machine.memory.pack(shifted, size)
    return None


def _lanewise(name: str, code: bytes, operands: _Operands) -> bytes | None:
    shifts = _SHIFT.fullmatch(name)
    if not (shifts or _LANEWISE.fullmatch(name)):
        return None
    # Intel SDM, volume 2, 2.3.5: the VEX prefix holds the legacy prefix and the opcode's map.
    escape, last, rest = (
        (1, code[1], code[2:]) if code[0] == 0xC5 else (code[1] & 3, code[2], code[3:])
    )
    legacy = (b"", b"\x66", b"\xf3", b"\xf2")[last & 3] + (b"", b"\x0f", b"\x0f\x38", b"\x0f\x3a")[
        escape
    ]
    immediate = code[-1:] if operands.texts[-1][0].isdigit() else b""
    sources = [operands.read(n) for n in range(1, len(operands.texts) - len(immediate))]
    # xmm0 with xmm1; a shift by a constant keeps part of its opcode where the register would be.
    form = 0xC0 | rest[1] & 0x38 if shifts and immediate else 0xC1
    instruction = legacy + bytes([rest[0], form]) + immediate
    first, second = sources[0], sources[-1][:_HALF] * 2 if shifts else sources[-1]
    halves = range(0, operands.width, _HALF)
    return b"".join(_sse(instruction, first[at:][:_HALF], second[at:][:_HALF]) for at in halves)


@cache
def _engine() -> tuple[Uc, dict[bytes, int]]:
    engine = Uc(unicorn.UC_ARCH_X86, unicorn.UC_MODE_64, x86.UC_CPU_X86_ICELAKE_CLIENT)
    engine.ctl_set_tcg_buffer_size(1 << 20)
    engine.mem_map(PAGE, 256 * PAGE)
    engine.reg_write(x86.UC_X86_REG_CR4, 0x600)
    return engine, {}


def _sse(instruction: bytes, first: bytes, second: bytes) -> bytes:
    engine, places = _engine()
    if instruction not in places:
        places[instruction] = PAGE + 8 * len(places)
        engine.mem_write(places[instruction], instruction)
    engine.reg_write(x86.UC_X86_REG_XMM0, int.from_bytes(first, "little"))
    engine.reg_write(x86.UC_X86_REG_XMM1, int.from_bytes(second, "little"))
    try:
        engine.emu_start(places[instruction], places[instruction] + len(instruction))
    except UcError:
        raise Fault("it met an instruction that the emulator lacks") from None
    result: int = engine.reg_read(x86.UC_X86_REG_XMM0)
    return result.to_bytes(_HALF, "little")
