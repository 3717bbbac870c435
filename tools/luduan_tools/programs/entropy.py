"""Shannon entropy, and the facts about sections and overlays that carry it."""

from typing import Any

from PIL import Image

from luduan_tools.programs.mapped import Mapped, Span

_WIDEST = 1 << 28  # Pillow refuses a row of 2**29


def entropy(data: bytes, *ranges: tuple[int, int]) -> float:
    """Bits per byte of some (offset, size) ranges, as far as the file has them.

    Pillow counts bytes faster than numpy, and takes less memory, which each fork pays for.
    """
    pieces = [memoryview(data)[offset : offset + size] for offset, size in ranges]
    content = pieces[0] if len(pieces) == 1 else b"".join(pieces)
    if not content:
        return 0.0
    rows = len(content) // _WIDEST + 1  # what does not fill a row is too little to show
    picture = Image.frombuffer("L", (len(content) // rows, rows), content)  # type: ignore[arg-type]
    return round(abs(picture.entropy()), 3)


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
