"""Finds every instruction of many methods at once.

All methods take one step together, so numpy does the work of a loop over a million instructions.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from luduan_tools.android.damage import DAMAGE
from luduan_tools.android.dex import opcodes
from luduan_tools.android.dex.file import CODE_HEADER, Dex

Numbers = NDArray[np.int64]

_FEW = 24  # with fewer methods left than this, a plain loop is faster
_JUNK = 1 << 40  # a width that runs past any method's end
_WIDTH = np.array([width or _JUNK for width in opcodes.WIDTH] * 256, np.int64)
_WIDTH[[opcodes.PACKED_SWITCH_DATA, opcodes.SPARSE_SWITCH_DATA, opcodes.ARRAY_DATA]] = 0
_WIDTHS: list[int] = _WIDTH.tolist()


@dataclass(frozen=True, slots=True)
class Sweep:
    """The instructions of the chosen classes, in order of class, method and address."""

    dex: Dex
    methods: list[int]  # the method index of each method that has code
    junk: list[int]  # the method indexes of those whose code is not valid
    unread_classes: int
    _units: NDArray[np.uint16]
    _positions: Numbers
    _owners: Numbers

    def select(self, codes: Sequence[int]) -> tuple[Numbers, Numbers, Numbers]:
        """Of each instruction with one of these opcodes: its method, offset and pool index."""
        wanted = np.zeros(256, bool)
        wanted[list(codes)] = True
        chosen = wanted[self._units[self._positions] & 0xFF]
        at = self._positions[chosen]
        methods = np.array(self.methods, np.int64)[self._owners[chosen]]
        return methods, 2 * at, _operands(self._units, at)

    def rows(self, codes: Sequence[int]) -> Iterator[tuple[int, int, int]]:
        return zip(*(column.tolist() for column in self.select(codes)), strict=True)


def sweep(dex: Dex, wanted: Callable[[str], bool] = lambda _: True) -> Sweep:
    methods, offsets, unread = _bodies(dex, wanted)
    units = np.frombuffer(dex.data, "<u2", len(dex.data) // 2)
    starts, ends, bad = _bounds(units, np.array(offsets, np.int64))
    live = np.flatnonzero(~bad & (starts < ends))
    positions, owners = _walk(units, starts[live], ends[live], live, bad)
    sound = ~bad[owners]
    positions, owners = positions[sound], owners[sound]
    codes = units[positions] & 0xFF
    for group, count in (
        ((opcodes.CONST_STRING, opcodes.CONST_STRING_JUMBO), dex.string_count),
        (opcodes.INVOKES, dex.method_count),
    ):
        chosen = np.isin(codes, group, kind="table")
        bad[owners[chosen][_operands(units, positions[chosen]) >= count]] = True
    keys = np.sort((owners << 32 | positions)[~bad[owners]])
    junk = [methods[i] for i in np.flatnonzero(bad)]
    return Sweep(dex, methods, junk, unread, units, keys & 0xFFFFFFFF, keys >> 32)


def _bodies(dex: Dex, wanted: Callable[[str], bool]) -> tuple[list[int], list[int], int]:
    methods, offsets, unread = [], [], 0
    for name, definition in dex.named_classes():
        if name is not None and not wanted(name):
            continue
        try:
            members = dex.members(definition).methods
        except DAMAGE:
            name = None
        if name is None or any(member.method >= dex.method_count for member in members):
            unread += 1
            continue
        for method, _, code_at in members:
            if code_at:
                methods.append(method)
                offsets.append(code_at)
    return methods, offsets, unread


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


def _operands(units: NDArray[np.uint16], at: Numbers) -> Numbers:
    operands = units[at + 1].astype(np.int64)
    jumbo = (units[at] & 0xFF) == opcodes.CONST_STRING_JUMBO
    operands[jumbo] |= units[at[jumbo] + 2].astype(np.int64) << 16
    return operands
