"""Scripts that take a branch the other way, where the worlds show that an unknown decides it.

The first choice is to change the unknown itself, so that the path is one that can really be taken.
A branch is forced only if what it compares cannot be traced to one answer.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from luduan_tools.emulation.cpu.machine import Machine, Probe, Visit
from luduan_tools.emulation.record import Run
from luduan_tools.emulation.world import (
    COMMAND_LINE,
    LENGTH,
    OWN_PATH,
    RANDOMNESS,
    WORLDS,
    Pin,
    Script,
)

ENOUGH = 3  # worlds that must agree
_MAX_CASES = 64  # of a switch
_MIN_SPREAD = 100
_MAX_LENGTHS, _MAX_PLACES = 8, 64
_SHORTEST = 4  # length of a text that is worth asking for
_MAX_SHIFT = 0x1000  # that a switch or a range check takes from a value before comparing it

Seen = list[tuple[Run, Probe]]


def scripts_for(
    machine: Machine, script: Script, visit: Visit, seen: Seen, side: int, may_force: bool
) -> Iterator[Script]:
    lefts, rights = ({probe.left for _, probe in seen}, {probe.right for _, probe in seen})
    if (len(lefts) == 1) == (len(rights) == 1):
        return
    constant = min(lefts if len(lefts) == 1 else rights)
    varying = [(run, probe.right if len(lefts) == 1 else probe.left) for run, probe in seen]
    branch = seen[0][1].branch
    sides = () if branch.selects else (branch.target, branch.following)
    switch = any(machine.block_at(at).dispatches for at in sides)
    # A loop that compares unknown text with a word is followed letter by letter. Others are not.
    spelling = (
        branch.equality and 0x20 <= constant < 0x7F and not branch.right.lstrip("#")[0].isdigit()
    )
    if place := _place(varying):
        source, _, bounds = varying[0][0].world.draws[place[0]]
        if not bounds and not spelling and (visit[1] > 1 or not (constant or script.pins)):
            return  # the middle or the end of a string
        if place[0].endswith(LENGTH):
            if not place[3] and constant >= _SHORTEST and visit[1] == 1:  # or it is only a loop
                yield from _lengths(script, varying, constant, branch.equality)
            return
        splits_words = not bounds and source == COMMAND_LINE and 0 < constant <= ord('"')
        if splits_words or source == OWN_PATH or (source == RANDOMNESS and place[2] == 8):
            return  # the start-up code's business, or a check that the heap or stack is sound
        watched = (branch.address,) if spelling else ()
        for pin in _pins(varying, place, constant, branch.equality, switch):
            yield replace(script, pins=(*script.pins, pin), watched=watched)
        return
    values = {value for _, value in varying}
    # Values close together are flags, lengths or counters, and pointers move with the heap.
    open_ended = len(values) >= ENOUGH and max(values) - min(values) > _MIN_SPREAD
    if not open_ended or all(map(machine.memory.is_mapped, values)):
        return
    if may_force and not switch and all(probe.went != side for _, probe in seen):
        yield replace(script, forced=(*script.forced, *_alike(seen)))


def _lengths(
    script: Script, varying: list[tuple[Run, int]], constant: int, equality: bool
) -> Iterator[Script]:
    """The texts of one world are all of one length, so there is no telling which was measured."""
    keys = [key for key in varying[0][0].world.draws if key.endswith(LENGTH)][-_MAX_LENGTHS:]
    choices = (_pins(varying, (key, 0, 8, 0), constant, equality, False) for key in keys)
    for pins in zip(*choices, strict=True):
        yield replace(script, pins=(*script.pins, *pins))


def _alike(seen: Seen) -> list[Visit]:
    """Every branch that makes the same comparison, since one cannot go the other way alone."""
    (first, model), *others = seen
    return [
        visit
        for visit, probe in first.probes.items()
        if probe[1:3] == model[1:3]
        and all(visit not in run.probes or run.probes[visit][1:3] == p[1:3] for run, p in others)
    ]


def _place(varying: list[tuple[Run, int]]) -> tuple[str, int, int, int] | None:
    """The draw, offset and size from which every world has the value, and what was added to it."""
    # Unknown pointers move together, so each is another one with something added.
    places = list(islice(_places(varying), _MAX_PLACES))
    return next((place for place in places if not place[3]), places[0] if places else None)


def _places(varying: list[tuple[Run, int]]) -> Iterator[tuple[str, int, int, int]]:
    (first, _), *others = varying
    for key, draw in reversed(first.world.draws.items()):
        if any(key not in run.world.draws for run, _ in others):
            continue
        contents = [run.world.draws[key].content for run, _ in varying]
        for size in (8, 4, 2, 1):
            for offset in [0] if draw.bounds else range(min(len(draw.content), 64) - size + 1):
                shifts = (
                    _shift(value, int.from_bytes(content[offset : offset + size], "little"), size)
                    for content, (_, value) in zip(contents, varying, strict=True)
                )
                shift = next(shifts)
                near = abs(shift) <= (_MAX_SHIFT if size > 1 else 0x7F)
                fits = size >= 4 or all(v >> 8 * size in (0, *_EXTENDED[size]) for _, v in varying)
                if near and fits and all(other == shift for other in shifts):
                    yield key, offset, size, shift
                    if not shift:
                        return


# The upper bits of a negative byte or short, once it is extended to 32 or 64 bits.
_EXTENDED = {1: (0xFF_FFFF, (1 << 56) - 1), 2: (0xFFFF, (1 << 48) - 1)}


def _shift(value: int, drawn: int, size: int) -> int:
    half = 1 << 8 * size - 1
    return (value - drawn + half) % (2 * half) - half


def _pins(
    varying: list[tuple[Run, int]],
    place: tuple[str, int, int, int],
    constant: int,
    equality: bool,
    switch: bool,
) -> Iterator[Pin]:
    key, offset, size, shift = place
    draw = varying[0][0].world.draws[key]
    # Bounds say nothing of a number's low byte or word, when that alone is compared.
    bounds = draw.bounds if draw.bounds and (size > 2 or not draw.bounds[1] >> 8 * size) else None
    low, high = bounds or (0, (1 << 8 * size) - 1)
    wanted = _shift(constant, 0, size) if constant >> 8 * size else constant
    if equality:
        choices = [[wanted]]
    elif switch and wanted <= _MAX_CASES:
        choices = [[case] for case in range(wanted + 1)]
    else:  # the worlds go on differing, so that what follows from the value stays unknown
        choices = [[wanted + way * (1 + n) for n in range(WORLDS)] for way in (-1, 1)] + [[wanted]]
    for values in choices:
        possible = [value - shift for value in values if low <= value - shift <= high]
        if possible:
            width = 8 if bounds else size
            yield Pin(key, offset, tuple(value.to_bytes(width, "little") for value in possible))
