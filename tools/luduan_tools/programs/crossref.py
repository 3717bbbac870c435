"""Finds the instructions that name any of a set of addresses.

Every offset of the code is tested for such an operand, and only the places that pass are
disassembled, so no function table is needed.
"""

from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from luduan_tools.programs import operands
from luduan_tools.programs.instructions import Decoder, Instruction
from luduan_tools.programs.mapped import FAR, Section
from luduan_tools.programs.operands import Numbers, among

MAX_REFERENCES = 5_000
_CHUNK = 1 << 20
# x86 falls into step within a few instructions of any start, except in a table of like entries.
_RUN_UPS = (96, *range(24, 0, -1))
_ARM_REACH = 4096  # instructions
_SIGNLESS = FAR - 1

About = dict[str, str | int | bool]
Targets = dict[int, About]  # what to say of a reference to each address


class Search:
    def __init__(self, decoder: Decoder) -> None:
        self.decoder = decoder
        self.image = decoder.image
        self.capped = False
        self._effort = 32 << 20  # bytes that may be disassembled
        self._ends: dict[int, int] = {}

    def instructions(self, targets: Targets) -> dict[int, Instruction]:
        found: dict[int, Instruction] = {}
        wanted = np.array([target & _SIGNLESS for target in targets], np.int64)
        search = self._in_arm64 if self.decoder.arm else self._in_x86
        for piece in self.image.code if targets else ():
            for instruction in search(piece, wanted, targets):
                if len(found) == MAX_REFERENCES or self._effort < 0:
                    self.capped = True
                    return found
                if not targets.keys().isdisjoint(instruction.targets):
                    found[instruction.address] = instruction
        return found

    def _sweep(self, start: int, end: int) -> Iterator[Instruction]:
        self._effort -= end - start
        return self.decoder.sweep(start, end)

    def _in_x86(self, piece: Section, wanted: Numbers, targets: Targets) -> Iterator[Instruction]:
        content = self.image.content(piece)
        for start in range(0, len(content), _CHUNK):
            address = piece.address + start
            for step in _x86_candidates(
                content[start : start + _CHUNK + 3], address, wanted
            ).tolist():
                yield from self._around(address + step, piece.address, targets)

    def _around(self, place: int, floor: int, targets: Targets) -> Iterator[Instruction]:
        """Ways to read the instruction that holds this place, until one names a target."""
        floor = max(floor, self.image.function_at(place - 1) or 0)
        for start in dict.fromkeys(max(floor, place - run_up) for run_up in _RUN_UPS):
            for last in list(self._sweep(start, place))[-1:]:
                if last.address + last.size >= place + 4:
                    yield last
                    if not targets.keys().isdisjoint(last.targets):
                        return

    def _in_arm64(self, piece: Section, wanted: Numbers, _: Targets) -> Iterator[Instruction]:
        words, address = operands.words(self.image.content(piece)), piece.address & _SIGNLESS
        index, to = operands.arm64_relative(words, address)
        for step in (4 * index[among(to, wanted)]).tolist():
            yield from self._sweep(piece.address + step, piece.address + step + 4)
        for first, last in _arm64_page_uses(words, address, wanted):
            start = piece.address + 4 * first
            yield from self._sweep(
                start, min(piece.address + 4 * last + 4, self.image.next_function(start))
            )

    def through_stubs(self, found: dict[int, Instruction], targets: Targets) -> None:
        """Replace each stub, which only jumps to an import, by whatever calls it."""
        stubs: dict[int, tuple[int, int]] = {}
        for address, instruction in sorted(found.items()):
            for slot in (
                t for t in instruction.targets if t in self.image.imports and t in targets
            ):
                for start in (address, address - 4, address - 8):
                    if self.decoder.imported(start) == self.image.imports[slot]:
                        stubs[start] = address, slot
        about = {start: targets[slot] for start, (_, slot) in stubs.items()}
        callers = self.instructions(about)
        for start in stubs.keys() & {to for caller in callers.values() for to in caller.targets}:
            for address in range(start, stubs[start][0] + 1):
                found.pop(address, None)
        found |= callers
        targets |= about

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


def _arm64_page_uses(words: operands.Words, address: int, wanted: Numbers) -> list[tuple[int, int]]:
    """Ranges of instructions from an ADRP of a target's page to a use of its register that fits."""
    adds = words & 0xFFC00000 == 0x91000000
    uses = np.flatnonzero(adds | (words & 0x3B000000 == 0x39000000))
    use = words[uses]
    scale = np.where(use & 0x04800000 == 0x04800000, 4, use >> 30) * ~adds[uses]
    uses = uses[among((use >> 10 & 0xFFF).astype(np.int64) << scale, wanted & 0xFFF)]
    # With the register above the index, one search finds the last use of it that is in reach.
    keys = np.sort(np.append((words[uses] >> 5 & 31).astype(np.int64) << 32 | uses, -1))
    index, pages = operands.arm64_addresses(words, address, pages=True)
    index = index[among(pages, wanted & ~0xFFF)]
    own = (words[index] & 31).astype(np.int64) << 32 | index
    distances = keys[np.searchsorted(keys, own + _ARM_REACH) - 1] - own
    used = distances > 0
    return list(zip(index[used].tolist(), (index + distances)[used].tolist(), strict=True))
