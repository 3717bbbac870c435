"""Delimits the strings of Go and Rust programs, which lie end to end with no terminator.

A length counts when data pairs it with the string's address, when code loads the two together, or
when it is near the load and ends exactly where the next string starts.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from luduan_tools.contract.sharing import per_sample
from luduan_tools.programs import go, operands
from luduan_tools.programs.image import Image
from luduan_tools.programs.loader import headers_of, load
from luduan_tools.programs.mapped import FAR, Section, whole
from luduan_tools.programs.operands import Numbers

_RUST_MARKS = (b"/rustc/", b"called `Option::unwrap()`")
_MAX_LENGTH = 1 << 20
_BEFORE, _NEAR_BYTES = 24, 64
_NEAR_WORDS = np.arange(-5, 8)
_BATCH = 1 << 14
_CONTROL = bytes(not (b in b"\t\n\r\x1b" or (0x20 <= b < 0xF5 and b != 0x7F)) for b in range(256))
# The x86-64 register that carries the length, by the one that carries the address.
_GO_PAIRS = {0: 3, 3: 1, 1: 7, 7: 6, 6: 8, 8: 9, 9: 10, 10: 11}
_SYSTEM_V_PAIRS = {0: 2, 7: 6, 6: 2, 2: 1, 1: 8, 8: 9}
_WINDOWS_PAIRS = {0: 2, 1: 2, 2: 8, 8: 9}


class _Loads(NamedTuple):
    """Instructions that load the address of some text."""

    starts: Numbers
    lengths: Numbers  # 0 where none is loaded with it
    near: NDArray[np.integer]  # a row of the constants around each


@per_sample
def string_spans(data: bytes) -> list[tuple[int, int]]:
    """The offset and length of each, in order and apart. Other programs have none."""
    language = whole("", lambda: _language(data))
    image = load(data) if isinstance(language, str) else None
    if not isinstance(image, Image):
        return []
    if any(piece.address >= FAR for piece in image.segments + image.sections):
        return []
    pairs = _GO_PAIRS if language == "go" else _SYSTEM_V_PAIRS
    if language == "rust" and image.format == "pe":
        pairs = _WINDOWS_PAIRS
    home = image.file.constants
    text = _Text(image.content(home), image.file.base + home.address) if home else None
    if not (home and text):
        return []
    starts, lengths = _delimit(text, _in_data(image, text), list(_in_code(image, text, pairs)))
    spans = zip((starts - text.address + home.offset).tolist(), lengths.tolist(), strict=True)
    return [
        (at, size)
        for at, size in spans
        if "\ufffd" not in data[at : at + size].decode(errors="replace")
    ]


def _language(data: bytes) -> str | None:
    program = headers_of(data)
    if program is None:
        return None
    if go.is_go(program):
        return "go"
    return "rust" if any(map(program.has_constant, _RUST_MARKS)) else None


class _Text:
    def __init__(self, content: bytes, address: int) -> None:
        self.address = address
        self._control = np.frombuffer((content + b"\0").translate(_CONTROL), np.bool_)
        self._ends = np.flatnonzero(self._control[1:] > self._control[:-1]) + 1 + self.address

    def holds(self, addresses: Numbers) -> NDArray[np.bool_]:
        places = addresses - self.address
        return np.logical_and(places >= 0, ~self._control.take(places, mode="clip"))

    def room(self, starts: Numbers) -> Numbers:
        """The number of text bytes from each start, which must be one."""
        return self._ends[np.searchsorted(self._ends, starts, "right")] - starts


def _in_data(image: Image, text: _Text) -> tuple[Numbers, Numbers]:
    width = image.bits // 8
    moved = image.relocations if image.format == "elf" else {}
    places, values = (
        np.array(list(side), np.uint64).astype(np.int64) for side in (moved, moved.values())
    )
    starts, lengths = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
    for piece in _loaded_data(image):
        content = image.content(piece)[-piece.address % width :]
        first = piece.address + -piece.address % width
        kind = f"{image.file.order}u{width}"
        table = np.frombuffer(content, kind, len(content) // width).astype(np.int64)
        index = (places - first) // width
        inside = (index >= 0) & (index < len(table))
        table[index[inside]] = values[inside]
        at = np.flatnonzero(
            (table[1:] > 0) & (table[1:] <= _MAX_LENGTH) & (table[:-1] >= text.address)
        )
        at = at[text.holds(table[at])]
        starts.append(table[at])
        lengths.append(table[at + 1])
    return np.concatenate(starts), np.concatenate(lengths)


def _loaded_data(image: Image) -> list[Section]:
    """Without the large tables that hold no strings."""
    tables = (".debug", ".zdebug", ".eh_frame", ".gopclntab", ".pdata", ".rel", ".rsrc", ".symtab")
    pieces = [s for s in image.sections if "x" not in s.flags and not s.name.startswith(tables)]
    return image.distinct(pieces or image.segments)


def _in_code(image: Image, text: _Text, pairs: dict[int, int]) -> Iterator[_Loads]:
    for piece in image.code:
        code = image.content(piece)
        if image.architecture == "arm64":
            yield from _arm64(operands.words(code), piece.address, text)
        elif image.architecture in ("x86", "x86-64") and len(code) >= 2 * _NEAR_BYTES:
            yield from _x86(code, piece.address, image.bits == 64, text, pairs)


def _arm64(code: operands.Words, address: int, text: _Text) -> Iterator[_Loads]:
    index, starts = map(
        np.concatenate,
        zip(
            operands.arm64_pairs(code, address),
            operands.arm64_addresses(code, address, False),
            strict=True,
        ),
    )
    held = text.holds(starts)
    index, starts = index[held], starts[held]
    for first in range(0, len(index), _BATCH):
        batch = index[first : first + _BATCH]
        around = code.take(batch[:, None] + _NEAR_WORDS, mode="clip")
        near = operands.arm64_constants(around)
        after = -_NEAR_WORDS[0] + 1
        paired = around[:, after] & 31 == (code[batch] & 31) + 1
        yield _Loads(starts[first : first + _BATCH], near[:, after] * paired, near)


def _x86(
    code: bytes, address: int, wide: bool, text: _Text, pairs: dict[int, int]
) -> Iterator[_Loads]:
    octets, numbers = np.frombuffer(code, np.uint8), operands.unaligned(code, "<i4")
    # Below, `after` is the offset that follows an instruction's four bytes of address.
    if wide:
        after = np.flatnonzero(octets[1:-5] == 0x8D) + 7  # lea register, [rip + step]
        after = after[(octets[after - 5] & 0xC7 == 5) & (octets[after - 7] & 0xFB == 0x48)]
        starts = address + after + numbers[after - 4]
    else:
        before = octets[:-4]  # lea register, [address]; mov register, address; push address
        after = (
            np.flatnonzero((before & 0xC7 == 5) | (before & 0xF8 == 0xB8) | (before == 0x68)) + 5
        )
        starts = numbers[after - 4].astype(np.int64) & 0xFFFFFFFF
    held = text.holds(starts)
    after, starts = after[held], starts[held]
    lengths = _stored_length(octets, numbers, after, wide)
    if wide:
        register = octets[after - 5] >> 3 & 7 | (octets[after - 7] & 4) << 1
        partner = np.array([pairs.get(n, -1) for n in range(16)])[register]
        prefixed = octets.take(after, mode="clip") == 0x41
        move = after + prefixed
        paired = octets.take(move, mode="clip") == 0xB8 + partner - 8 * prefixed
        paired &= (partner >= 0) & (prefixed == (partner >= 8))
        lengths = np.where(paired, numbers[np.minimum(move + 1, len(numbers) - 1)], lengths)
    octet_rows, number_rows = (sliding_window_view(a, _NEAR_BYTES) for a in (octets, numbers))
    for first in range(0, len(after), _BATCH):
        batch = slice(first, first + _BATCH)
        rows = np.clip(after[batch] - _BEFORE, 1, len(number_rows) - 1)
        near = np.where(octet_rows[rows - 1] == 0x6A, octet_rows[rows], number_rows[rows])  # push
        yield _Loads(starts[batch], lengths[batch], near)


def _stored_length(
    octets: NDArray[np.uint8], numbers: NDArray[np.int32], after: Numbers, wide: bool
) -> Numbers:
    """From `mov [place], register` and then `mov [place + one word], length`."""

    def at(step: int) -> NDArray[np.uint8]:
        return octets.take(after + step, mode="clip")

    lengths = np.zeros(len(after), np.int64)
    stores = (at(wide) == 0x89) & (at(wide + 1) & 0x38 == at(-5) & 0x38)
    for addressing, step_size in ((1, 1), (2, 1), (1, 4), (2, 4)):
        step = wide + 1 + addressing
        size = step + step_size
        fits = stores & (at(size + wide) == 0xC7) & (at(size + wide + 1) == at(wide + 1) & 0xC7)
        fits &= at(size + step) - at(step) == (8 if wide else 4)
        lengths[fits] = numbers[np.minimum(after[fits] + 2 * size, len(numbers) - 1)]
    return lengths


def _delimit(
    text: _Text, stated: tuple[Numbers, Numbers], loads: list[_Loads]
) -> tuple[Numbers, Numbers]:
    starts = np.concatenate([stated[0], *(found.starts for found in loads)])
    lengths = np.concatenate([stated[1], *(found.lengths for found in loads)])
    sure = (lengths > 0) & (lengths <= text.room(starts))
    edges = np.concatenate(
        (starts[len(stated[0]) :], starts[sure], (starts + lengths)[sure], [FAR])
    )
    edges.sort()
    spans = [(starts[sure], lengths[sure])]
    for found in loads:
        gaps = edges[np.searchsorted(edges, found.starts, "right")] - found.starts
        gaps = np.minimum(gaps, text.room(found.starts))
        confirmed = (found.near == gaps[:, None]).any(axis=1)
        spans.append((found.starts[confirmed], gaps[confirmed]))
    starts, lengths = map(np.concatenate, zip(*spans, strict=True))
    order = np.lexsort((lengths, starts))
    starts, lengths = starts[order], lengths[order]
    # A span that runs into the next one is in doubt. Of the rest at one start, the longest stays.
    following = np.append(starts, FAR)[np.searchsorted(starts, starts, "right")]
    apart = starts + lengths <= following
    starts, lengths = starts[apart], lengths[apart]
    last = np.diff(starts, append=-1) != 0
    return starts[last], lengths[last]
