"""Finds every instruction of many methods at once.

All methods take one step together, so numpy does the work of a loop over a million instructions.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from luduan_tools.android.dex import opcodes
from luduan_tools.android.dex.file import CODE_HEADER, Dex

Numbers = NDArray[np.int64]

_FEW = 48  # with fewer methods left than this, a plain loop is faster
_MAX_CLASS = 1 << 21  # bytes in the member list of one class
_JUNK = 1 << 40  # a width that runs past any method's end
_WIDTH = np.array([width or _JUNK for width in opcodes.WIDTH] * 256, np.int64)
_WIDTH[[opcodes.PACKED_SWITCH_DATA, opcodes.SPARSE_SWITCH_DATA, opcodes.ARRAY_DATA]] = 0
_WIDTHS: list[int] = _WIDTH.tolist()


@dataclass(frozen=True, slots=True)
class Sweep:
    """The instructions of the chosen classes."""

    dex: Dex
    methods: Numbers  # the method index of each method that has code
    junk: list[int]  # the method indexes of those whose code is not valid
    unread_classes: int
    _units: NDArray[np.uint16]
    _positions: Numbers
    _owners: Numbers
    _codes: NDArray[np.uint8]

    def select(self, codes: Sequence[int]) -> tuple[Numbers, Numbers, Numbers]:
        """Of each instruction with one of these opcodes: its method, offset and pool index.

        They come in order of class, method and address.
        """
        chosen = _among(self._codes, codes)
        keys = np.sort(self._owners[chosen] << 32 | self._positions[chosen])
        at = keys & 0xFFFFFFFF
        return self.methods[keys >> 32], 2 * at, _operands(self._units, at)

    def rows(self, codes: Sequence[int]) -> Iterator[tuple[int, int, int]]:
        return zip(*(column.tolist() for column in self.select(codes)), strict=True)


def sweep(dex: Dex, wanted: Callable[[str], bool] | None = None) -> Sweep:
    methods, offsets, unread = _bodies(dex, wanted)
    units = np.frombuffer(dex.data, "<u2", len(dex.data) // 2)
    starts, ends, bad = _bounds(units, offsets)
    live = np.flatnonzero(~bad & (starts < ends))
    positions, owners = _walk(units, starts[live], ends[live], live, bad)
    codes = units[positions].astype(np.uint8)
    for group, count in (
        (opcodes.CONST_STRINGS, dex.string_count),
        (opcodes.INVOKES, dex.method_count),
    ):
        chosen = _among(codes, group) & ~bad[owners]
        bad[owners[chosen][_operands(units, positions[chosen]) >= count]] = True
    sound = ~bad[owners]
    junk = methods[bad].tolist()
    return Sweep(dex, methods, junk, unread, units, positions[sound], owners[sound], codes[sound])


def _bodies(dex: Dex, wanted: Callable[[str], bool] | None) -> tuple[Numbers, Numbers, int]:
    """The index and offset of each method that has code, and how many classes are damaged.

    Class data is a run of LEB128 numbers, each of which ends at a byte below 0x80.
    """
    chosen = dex.classes
    if wanted:
        chosen = [one for name, one in dex.named_classes() if name is None or wanted(name)]
    starts = np.array([one.members_at for one in chosen if one.members_at], np.int64)
    total, starts = len(starts), starts[starts < len(dex.data)]
    if not len(starts):
        return starts, starts, total
    low = int(starts.min())
    raw = np.frombuffer(dex.data[low : int(starts.max()) + _MAX_CLASS] + bytes(9), np.uint8)
    follows = np.flatnonzero(raw[:-4] < 0x80) + 1
    first = np.searchsorted(follows, starts - low, "right")
    fields = _ulebs(raw, starts - low) + _ulebs(raw, follows[first])
    direct, virtual = (_ulebs(raw, follows[first + n]) for n in (1, 2))
    table = first + 3 + 2 * fields
    last = table + 3 * (direct + virtual)
    overlong = np.flatnonzero(np.diff(follows) > 5)
    sound = (last < len(follows) - 5) & (
        overlong.searchsorted(first) == overlong.searchsorted(last)
    )
    sound &= np.cumsum(np.where(sound, direct + virtual, 0)) <= len(dex.data) // 3
    counts = np.where(sound, direct + virtual, 0)
    owner = np.repeat(np.arange(len(counts)), counts)
    row = np.arange(len(owner))
    place = row - (np.cumsum(counts) - counts)[owner]
    at = table[owner] + 3 * place
    # Each index is a step from the one before, and the virtual methods start again from zero.
    steps = _ulebs(raw, follows[at])
    sums = np.cumsum(steps)
    methods = sums - (sums - steps)[row - place + np.where(place < direct[owner], 0, direct[owner])]
    offsets = _ulebs(raw, follows[at + 2])
    sound[owner[methods >= dex.method_count]] = False
    kept = sound[owner] & (offsets > 0)
    return methods[kept], offsets[kept], total - int(sound.sum())


def _ulebs(raw: NDArray[np.uint8], at: Numbers) -> Numbers:
    values, going = np.zeros(len(at), np.int64), np.ones(len(at), bool)
    for place in range(5):
        byte = raw[at + place].astype(np.int64) * going
        values |= (byte & 0x7F) << 7 * place
        going = byte > 0x7F
    return values & 0xFFFFFFFF


def _bounds(
    units: NDArray[np.uint16], offsets: Numbers
) -> tuple[Numbers, Numbers, NDArray[np.bool_]]:
    starts = (offsets + CODE_HEADER) // 2
    bad = (starts > len(units)) | (offsets % 2 == 1)
    starts[bad] = CODE_HEADER // 2
    sizes = units[starts - 2] + (units[starts - 1].astype(np.int64) << 16)
    bad |= starts + sizes > len(units)
    # Methods may share their code, but not to many times the size of the file.
    bad |= np.cumsum(np.where(bad, 0, sizes)) > 4 * len(units)
    return starts, starts + sizes, bad


def _walk(
    units: NDArray[np.uint16], at: Numbers, ends: Numbers, live: Numbers, bad: NDArray[np.bool_]
) -> tuple[Numbers, Numbers]:
    plain = units.data.cast("B").cast("H")
    positions, owners = [], []
    while len(live) > _FEW:
        positions.append(at)
        owners.append(live)
        widths = _WIDTH[units[at]]
        for i in np.flatnonzero(widths == 0):
            widths[i] = _payload_width(plain, int(at[i]))
        at = at + widths
        bad[live[at > ends]] = True
        more = at < ends
        at, ends, live = at[more], ends[more], live[more]
    for position, end, owner in zip(at.tolist(), ends.tolist(), live.tolist(), strict=True):
        rest = []
        while position < end:
            rest.append(position)
            position += _WIDTHS[plain[position]] or _payload_width(plain, position)
        bad[owner] = position > end
        positions.append(np.array(rest, np.int64))
        owners.append(np.full(len(rest), owner, np.int64))
    return np.concatenate([at[:0], *positions]), np.concatenate([at[:0], *owners])


def _payload_width(units: memoryview, at: int) -> int:
    try:
        if units[at] == opcodes.PACKED_SWITCH_DATA:
            return 4 + 2 * units[at + 1]
        if units[at] == opcodes.SPARSE_SWITCH_DATA:
            return 2 + 4 * units[at + 1]
        return 4 + (units[at + 1] * (units[at + 2] | units[at + 3] << 16) + 1) // 2
    except IndexError:
        return _JUNK


def _among(codes: NDArray[np.uint8], group: Sequence[int]) -> NDArray[np.bool_]:
    wanted = np.zeros(256, bool)
    wanted[list(group)] = True
    return wanted[codes]


def _operands(units: NDArray[np.uint16], at: Numbers) -> Numbers:
    operands = units[at + 1].astype(np.int64)
    jumbo = (units[at] & 0xFF) == opcodes.CONST_STRING_JUMBO
    operands[jumbo] |= units[at[jumbo] + 2].astype(np.int64) << 16
    return operands
