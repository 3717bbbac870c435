"""Evaluates an app's Dalvik code from its entry points, and reports the values that reach APIs."""

import sys
from collections.abc import Iterator
from dataclasses import replace

from pydantic import Field

import luduan_tools.android.dalvik.models.library  # noqa: F401
from luduan_tools.android.code import Code, code_of
from luduan_tools.android.dalvik.control import MoreCode
from luduan_tools.android.dalvik.entries import explore
from luduan_tools.android.dalvik.machine import Machine
from luduan_tools.android.dalvik.program import Program
from luduan_tools.contract.findings import Frozen, Item, Skipped

_PYTHON_FRAMES = 6_000  # each call in the app takes about a dozen
_NAMED = 3
_MAX_LOADS = 6


class Params(Frozen):
    max_steps: int = Field(
        default=15_000_000, gt=0, description="Budget, in about one instruction each"
    )


def run(data: bytes, params: Params) -> Iterator[Item]:
    code = code_of(data)
    yield from code.shortfalls()
    if not code.files:
        return
    sys.setrecursionlimit(max(sys.getrecursionlimit(), _PYTHON_FRAMES))
    machine = _explored(code, params.max_steps)
    yield from machine.reach.gaps
    if unfinished := [method.symbol for method in machine.unfinished]:
        names = ", ".join(unfinished[:_NAMED]) + (
            f" and {len(unfinished) - _NAMED:,} more" if unfinished[_NAMED:] else ""
        )
        yield Skipped(f"the budget of {params.max_steps:,} steps (max_steps) ran out in {names}")
    yield from machine.sightings.findings(machine.decoders.secrets)
    yield from map(Skipped, machine.gaps)


def _explored(code: Code, steps: int) -> Machine:
    """Each file that the app loads costs a fresh start, and up to half of the budget."""
    most = len(code.files) + _MAX_LOADS
    while True:
        machine = Machine(Program(code), steps, may_load=len(code.files) < most)
        try:
            explore(machine)
        except MoreCode as more:
            code = replace(code, files=[*code.files, more.file])
            steps = max(machine.fuel, steps // 2)
        else:
            return machine
