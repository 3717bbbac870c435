"""Shannon entropy, and the facts about sections and overlays that carry it."""

from typing import Any

import numpy as np

from luduan_tools.programs.mapped import Mapped, Span

_PAIRED = 1 << 15  # from here, counting two bytes at a time repays its larger table


def entropy(data: bytes, *ranges: tuple[int, int]) -> float:
    """Bits per byte of some (offset, size) ranges, as far as the file has them."""
    counts = np.zeros(256, np.intp)
    view = np.frombuffer(data, np.uint8)
    for offset, size in ranges:
        part = view[offset : offset + size]
        if len(part) >= _PAIRED:
            even = len(part) & ~1
            pairs = np.zeros((256, 256), np.uint32)
            np.add.at(pairs.ravel(), part[:even].view(np.uint16), np.uint32(1))
            counts += pairs.sum(0, np.uint32) + pairs.sum(1, np.uint32)
            part = part[even:]
        np.add.at(counts, part, 1)
    seen = counts[counts > 0]
    shares = seen / seen.sum()
    return round(abs(float(shares @ np.log2(shares))), 3)


def describe_sections(program: Mapped) -> list[dict[str, Any]]:
    program.spend(sum(min(s.size, max(0, len(program.data) - s.offset)) for s in program.sections))
    return [
        section._asdict() | {"entropy": entropy(program.data, (section.offset, section.size))}
        for section in program.sections
    ]


def describe_overlay(data: bytes, pieces: list[Span]) -> dict[str, Any] | None:
    if not pieces:
        return None
    return {
        "offset": pieces[0].offset,
        "size": sum(piece.size for piece in pieces),
        "entropy": entropy(data, *((piece.offset, piece.size) for piece in pieces)),
    }
