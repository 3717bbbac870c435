"""Finds addresses and constants in machine code by their encodings, without disassembling it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.int64]
Words = NDArray[np.uint32]

_ADD_REACH = 6  # instructions between an ADRP and the ADD that completes its address


def unaligned(code: bytes, kind: str) -> NDArray[Any]:
    """The number of this numpy type at every offset, as a view."""
    count = max(0, len(code) - np.dtype(kind).itemsize + 1)
    return np.ndarray((count,), kind, code, 0, (1,))


def among(values: NDArray[Any], wanted: NDArray[Any]) -> NDArray[np.bool_]:
    """Like `np.isin`, which would sort all the values, and import a module that a child cannot."""
    wanted = np.sort(wanted)
    found: NDArray[np.bool_] = (values >= wanted[0]) & (values <= wanted[-1])
    near = values[found]
    found[found] = wanted[np.searchsorted(wanted, near)] == near
    return found


def words(code: bytes) -> Words:
    return np.frombuffer(code, "<u4", len(code) // 4)


def _signed(field: NDArray[Any], bits: int) -> Numbers:
    value = field.astype(np.int64) & (1 << bits) - 1
    return value - (value >> bits - 1 << bits)


def arm64_addresses(code: Words, address: int, pages: bool) -> tuple[Numbers, Numbers]:
    """The index and result of each ADRP (`pages`) or ADR."""
    index = np.flatnonzero(code & 0x9F000000 == (0x90000000 if pages else 0x10000000))
    step = _signed(code[index] >> 3 & 0x1FFFFC | code[index] >> 29 & 3, 21)
    here = address + 4 * index
    return index, (here & ~0xFFF) + (step << 12) if pages else here + step


def arm64_relative(code: Words, address: int) -> tuple[Numbers, Numbers]:
    """The index and target of each B, BL, ADR and load of a literal."""
    branches = np.flatnonzero(code & 0x7C000000 == 0x14000000)
    loads = np.flatnonzero(code & 0x3B000000 == 0x18000000)
    index, targets = arm64_addresses(code, address, pages=False)
    return np.concatenate((branches, loads, index)), np.concatenate(
        (
            address + 4 * (branches + _signed(code[branches], 26)),
            address + 4 * (loads + _signed(code[loads] >> 5, 19)),
            targets,
        )
    )


def arm64_pairs(code: Words, address: int) -> tuple[Numbers, Numbers]:
    """The index of each ADD that completes an ADRP, and the address that they make."""
    index, pages = arm64_addresses(code, address, pages=True)
    register = code[index] & 31
    places, targets = [], []
    for _ in range(_ADD_REACH):
        index = index + 1
        following = code.take(index, mode="clip")
        adds = following & 0xFFC003E0 == 0x91000000 | register << 5
        places.append(index[adds])
        targets.append(pages[adds] + (following[adds] >> 10 & 0xFFF))
        held = following & 31 != register
        index, pages, register = index[held], pages[held], register[held]
    return np.concatenate(places), np.concatenate(targets)


def arm64_constants(code: Words) -> Numbers:
    """What each instruction loads if it is a MOVZ, or an ORR of a run of ones; otherwise 0."""
    field = code.astype(np.int64)
    moves = np.where(field & 0x7FE00000 == 0x52800000, field >> 5 & 0xFFFF, 0)
    ones, shift = (field >> 10 & 63) + 1, -(field >> 16) & 31
    orr = (field & 0xFFC003E0 == 0xB24003E0) | (field & 0xFFC003E0 == 0x320003E0)
    return np.where(orr & (ones + shift <= 16), ((1 << (ones & 31)) - 1) << shift, moves)
