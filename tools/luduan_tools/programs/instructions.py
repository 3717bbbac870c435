"""Decodes x86, x86-64 and ARM64 code, and says which addresses each instruction names."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import capstone

from luduan_tools.contract.findings import Location, NotApplicable, Skipped
from luduan_tools.programs.image import Image, Import
from luduan_tools.programs.loader import load

_MODES = {
    "x86": (capstone.CS_ARCH_X86, capstone.CS_MODE_32),
    "x86-64": (capstone.CS_ARCH_X86, capstone.CS_MODE_64),
    "arm64": (capstone.CS_ARCH_ARM64, capstone.CS_MODE_ARM),
}
_NUMBER = re.compile(r"0x[0-9a-f]+")
_RIP = re.compile(r"\[rip(?: ([+-]) (\w+))?\]")
_ARM_ADD = re.compile(r"x\d+, (x\d+), #(\w+)$")
_ARM_ACCESS = re.compile(r"\[(x\d+)(?:, #(\w+))?\]")
_ARM_BRANCHES = ("b", "bl", "cbz", "cbnz", "tbz", "tbnz")
_ARM_READS_FIRST = ("st", "cmp", "cmn", "ccm", "tst", "prf", "cb", "tb", "br", "ret")
_ARM_SCRATCH = frozenset(f"x{n}" for n in range(19))
_ENDS = frozenset(
    {"ret", "retf", "retaa", "retab", "jmp", "hlt", "ud2", "int3", "b", "br", "brk", "udf", ".byte"}
)
_WINDOW = 4096
_LONGEST = 15
MAX_FUNCTION = 1 << 20


class Instruction(NamedTuple):
    address: int
    size: int
    mnemonic: str  # with any prefix
    operands: str
    targets: tuple[int, ...]

    def __str__(self) -> str:
        return f"{self.mnemonic} {self.operands}".rstrip()

    @property
    def operation(self) -> str:
        return self.mnemonic.rpartition(" ")[2]

    @property
    def jumps(self) -> bool:
        name = self.operation
        return name.startswith(("j", "b.", "loop")) or (name in _ARM_BRANCHES and name != "bl")


class Decoder:
    def __init__(self, image: Image) -> None:
        self.image = image
        self.arm = image.architecture == "arm64"
        self._engine = capstone.Cs(*_MODES[image.architecture])
        self._engine.skipdata = True

    def sweep(self, start: int, end: int) -> Iterator[Instruction]:
        """Each instruction that starts in a range. Bytes that are none come out as `.byte`."""
        pages = _Pages()
        window = 64  # most callers want a few instructions
        while start < end:
            stop = min(end, start + window)
            code, first = self.image.read(start, stop - start + _LONGEST), start
            for address, size, mnemonic, operands in (
                self._engine.disasm_lite(code, start) if code else ()
            ):
                if address >= stop:
                    break
                start = address + size
                targets = (
                    pages.step(address, mnemonic, operands)
                    if self.arm
                    else self._x86_targets(start, mnemonic, operands)
                )
                yield Instruction(address, size, mnemonic, operands, targets)
            if start == first:
                return
            window = min(4 * window, _WINDOW)

    def _x86_targets(self, following: int, mnemonic: str, operands: str) -> tuple[int, ...]:
        if relative := _RIP.search(operands):
            return (following + int((relative[1] or "") + (relative[2] or "0"), 0),)
        branch = mnemonic.rpartition(" ")[2].startswith(("j", "call", "loop"))
        if not (self.image.base or (branch and operands.startswith("0x"))):
            return ()  # code that loads anywhere holds no absolute address
        numbers = (int(number, 16) for number in _NUMBER.findall(operands))
        return tuple(number for number in numbers if self.image.segment_at(number))

    def function(self, start: int) -> Iterator[Instruction]:
        """To its stated end; else to the first return or jump that no earlier branch passes."""
        stated = self.image.functions.get(start)
        end = min(stated or self.image.next_function(start), start + MAX_FUNCTION)
        reach = start
        for instruction in self.sweep(start, end):
            yield instruction
            # An unconditional jump far ahead is a tail call.
            limit = instruction.address + _WINDOW if instruction.operation in _ENDS else end
            if instruction.jumps and (
                instruction.address > start or instruction.operation not in _ENDS
            ):
                reach = max([reach, *(t for t in instruction.targets if t < min(end, limit))])
            if not stated and instruction.operation in _ENDS and reach <= instruction.address:
                return

    def locate(self, instruction: Instruction, function: int | None) -> Location:
        address, image = instruction.address, self.image
        homes = (s.name for s in image.sections if 0 <= address - s.address < s.size)
        return Location(
            offset=image.offset_of(address),
            length=instruction.size,
            address=address,
            section=next(homes, None),
            symbol=None if function is None else image.names.get(function, f"sub_{function:x}"),
        )

    def imported(self, address: int) -> Import | None:
        """The import whose slot this is, or to which the stub here jumps."""
        imports = self.image.imports
        if address in imports or not self.image.is_code(address):
            return imports.get(address)
        slot = None
        for instruction in self.sweep(address, address + 20):
            name, targets = instruction.operation, instruction.targets
            if name == "ldr" and targets:
                slot = targets[0]
            elif name == "jmp" and targets:
                return imports.get(targets[0])
            elif name == "br" and slot:
                return imports.get(slot)
            elif name not in ("endbr64", "endbr32", "bti", "adrp") and not (name == "add" and slot):
                break
        return None


class _Pages:
    """Follows what ADRP put in each ARM64 register, down the code and along forward branches."""

    def __init__(self) -> None:
        self._held: dict[str, int] = {}
        self._ahead: dict[int, dict[str, int]] = {}

    def step(self, address: int, mnemonic: str, operands: str) -> tuple[int, ...]:
        held = self._held
        held |= self._ahead.pop(address, ())
        first, last = operands.partition(",")[0], operands.rpartition("#")[2]
        if mnemonic == "adrp":
            held[first] = int(last, 0)
            return ()
        targets: tuple[int, ...] = ()
        branch = mnemonic in _ARM_BRANCHES or mnemonic.startswith("b.")
        used = (_ARM_ADD.match if mnemonic == "add" else _ARM_ACCESS.search)(operands)
        if used and used[1] in held:
            targets = (held[used[1]] + int(used[2] or "0", 0),)
        elif (
            (branch or mnemonic in ("adr", "ldr", "ldrsw"))
            and _NUMBER.fullmatch(last)
            and "[" not in operands
        ):
            targets = (int(last, 16),)
        if mnemonic in ("bl", "blr"):
            for register in _ARM_SCRATCH.intersection(held):
                del held[register]
        elif branch and targets and held:
            self._ahead.setdefault(targets[0], {}).update(held)
        # An epilogue restores registers from the stack, and code after it still has the old values.
        elif not mnemonic.startswith(_ARM_READS_FIRST) and "[sp" not in operands:
            held.pop(first.replace("w", "x", 1), None)
        return targets


def decoder_for(data: bytes) -> Decoder | Skipped | NotApplicable:
    image = load(data)
    if not isinstance(image, Image):
        return image
    if image.architecture not in _MODES:
        return Skipped(f"Luduan decodes x86, x86-64 and ARM64 code, not {image.architecture}")
    return Decoder(image)
