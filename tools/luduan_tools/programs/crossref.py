"""Finds the instructions that name any of a set of addresses.

Every offset of the code is tested for such an operand, and only the places that pass are
disassembled, so no function table is needed.
"""

from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from luduan_tools.programs import operands
from luduan_tools.programs.instructions import Decoder, Instruction
from luduan_tools.programs.operands import Numbers, among

MAX_REFERENCES = 5_000
_CHUNK = 1 << 20
_RUN_UPS = (96, 40, 16)  # x86 falls into step within a few instructions of any start
_ARM_REACH = 8192

About = dict[str, str | int | bool]
Targets = dict[int, About]  # what to say of a reference to each address


class Search:
    def __init__(self, decoder: Decoder) -> None:
        self.decoder = decoder
        self.image = decoder.image
        self.capped = False
        self._ends: dict[int, int] = {}

    def instructions(self, targets: Targets) -> dict[int, Instruction]:
        found: dict[int, Instruction] = {}
        wanted = np.array(sorted(target & (1 << 63) - 1 for target in targets), np.int64)
        for count, place in enumerate(self._candidates(wanted) if targets else ()):
            if len(found) >= MAX_REFERENCES or count > 20 * MAX_REFERENCES:
                self.capped = True
                break
            confirm = self._confirm_arm64 if self.decoder.arm else self._confirm_x86
            found |= {instruction.address: instruction for instruction in confirm(place, targets)}
        return found

    def _candidates(self, wanted: Numbers) -> Iterator[int]:
        for piece in self.image.code:
            content = self.image.content(piece)
            for start in range(0, len(content), _CHUNK):
                code, address = content[start : start + _CHUNK + 3], piece.address + start
                scan = _arm64_candidates if self.decoder.arm else _x86_candidates
                places = scan(code, address & (1 << 62) - 1, wanted & (1 << 62) - 1)
                yield from (address + place for place in places.tolist())

    def _confirm_x86(self, place: int, targets: Targets) -> Iterator[Instruction]:
        segment = self.image.segment_at(place)
        floor = self.image.function_at(place) or (segment.address if segment else place)
        for run_up in _RUN_UPS:
            for last in list(self.decoder.sweep(max(floor, place - run_up), place))[-1:]:
                if last.address + last.size > place and not targets.keys().isdisjoint(last.targets):
                    yield last
                    return

    def _confirm_arm64(self, place: int, targets: Targets) -> Iterator[Instruction]:
        code = self.decoder.sweep(place, min(self.image.next_function(place), place + _ARM_REACH))
        for first in islice(code, 1):
            register = first.operands.partition(",")[0]
            if first.mnemonic != "adrp":
                yield from [first] if not targets.keys().isdisjoint(first.targets) else []
                return
            for instruction in code:
                if not targets.keys().isdisjoint(instruction.targets):
                    yield instruction
                if instruction.mnemonic in (
                    "adrp",
                    "add",
                    "mov",
                ) and instruction.operands.startswith(register + ","):
                    return

    def stubs(self, found: dict[int, Instruction], targets: Targets) -> Targets:
        """The stubs among these instructions, which only jump to an import."""
        stubs: Targets = {}
        for address, instruction in found.items():
            for slot in self.image.imports.keys() & instruction.targets:
                for start in (address, address - 4, address - 8):
                    if self.decoder.imported(start) == self.image.imports[slot]:
                        stubs[start] = targets.get(slot, {})
        return stubs

    @cached_property
    def _called(self) -> list[int]:
        """Whatever looks like the target of a call, for programs that list no functions."""
        called: set[int] = set()
        for piece in self.image.code:
            code = self.image.content(piece)
            if self.decoder.arm:
                words = operands.words(code)
                index, to = operands.arm64_relative(words, 0)
                steps = to[words[index] >> 26 == 0x25]
            else:
                index = np.flatnonzero(np.frombuffer(code, np.uint8)[:-4] == 0xE8)
                steps = index + 5 + operands.unaligned(code, "<i4")[index + 1]
            called.update(
                piece.address + n for n in steps[(steps >= 0) & (steps < len(code))].tolist()
            )
        return sorted(called)

    def function_of(self, address: int) -> int | None:
        """The start of a function whose body reaches the address."""
        listed = self.image.function_at(address)
        if listed is not None and self.image.functions[listed]:
            return listed
        index = bisect_right(self._called, address)
        for start in sorted(
            {listed or 0, *self._called[max(0, index - 3) : index]} - {0}, reverse=True
        ):
            if start not in self._ends:
                ends = (i.address + i.size for i in self.decoder.function(start))
                self._ends[start] = max(ends, default=start)
            if address < self._ends[start]:
                return start
        return None


def _x86_candidates(code: bytes, address: int, wanted: Numbers) -> Numbers:
    """The offsets of four bytes that could name a target, as an address or as a step."""
    fields = operands.unaligned(code, "<u4").copy()
    low = (wanted & 0xFFFFFFFF).astype(np.uint32)
    relative = (
        fields + np.arange(len(fields), dtype=np.uint32) + np.uint32(address + 4 & 0xFFFFFFFF)
    )
    # An immediate of 1, 2 or 4 bytes may come between the field and the next instruction.
    before = np.concatenate([low - np.uint32(size) for size in (0, 1, 2, 4)])
    return np.flatnonzero(among(fields, low) | among(relative, before))


def _arm64_candidates(code: bytes, address: int, wanted: Numbers) -> Numbers:
    words = operands.words(code)
    index, targets = operands.arm64_relative(words, address)
    adrp, pages = operands.arm64_addresses(words, address, pages=True)
    return 4 * np.concatenate(
        (index[among(targets, wanted)], adrp[among(pages, wanted & ~0xFFF)])
    )
