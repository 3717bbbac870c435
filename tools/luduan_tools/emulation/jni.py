"""Calls one native method of an Android library, for the Dalvik evaluator."""

import re
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from luduan_tools.contract.findings import Finding
from luduan_tools.emulation.agreement import values_of
from luduan_tools.emulation.apis import java
from luduan_tools.emulation.call import signed, to_bytes
from luduan_tools.emulation.cpu.memory import Fault
from luduan_tools.emulation.explore import Explorer
from luduan_tools.emulation.process import Invoke, Process, Routine, Wait
from luduan_tools.emulation.program import Program
from luduan_tools.emulation.record import RESULT, Use
from luduan_tools.emulation.report import Report
from luduan_tools.emulation.runner import Runner
from luduan_tools.emulation.startup import begin
from luduan_tools.emulation.world import Script, World
from luduan_tools.programs.image import Image
from luduan_tools.programs.loader import load
from luduan_tools.programs.mapped import Damaged

_STEPS = 2_000_000
_BITS = {"B": 8, "S": 16, "I": 32, "J": 64}
_MASKS = {"Z": 0xFF, "C": 0xFFFF}

Argument = int | str | bytes | None


@dataclass(frozen=True, slots=True)
class JniOutcome:
    """With no `depends_on`, a value of None is `null` or `void`."""

    value: Argument
    depends_on: str | None = None
    chain: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()


class _Call(NamedTuple):
    owner: str
    method: str
    descriptor: str
    arguments: tuple[Argument, ...]

    @property
    def title(self) -> str:
        return f"{self.owner}.{self.method}"

    def export(self, image: Image) -> str | None:
        short = f"Java_{_mangled(self.owner)}_{_mangled(self.method)}"
        long = f"{short}__{_mangled(self.descriptor[1:].partition(')')[0])}"
        return next((name for name in (short, long) if name in image.exports), None)

    def function(self, program: Program, natives: dict[tuple[str, str, str], int]) -> int | None:
        owners = self.owner.replace(".", "/"), ""
        registered = (natives.get((owner, self.method, self.descriptor)) for owner in owners)
        return next(filter(None, registered), program.exports.get(self.export(program.image) or ""))


def call(
    library: bytes,
    class_name: str,
    method: str,
    descriptor: str,
    arguments: Sequence[Argument],
    after: Sequence[tuple[str, str, str, Sequence[Argument]]] = (),
) -> JniOutcome | None:
    """Run a method. `arguments` leaves out the receiver, and has None for each that is unknown.

    `after` lists earlier calls in the same way; those that this library has are made first. The
    answer is None if the library has no such method, or is not one that can be run.
    """
    calls = *after, (class_name, method, descriptor, arguments)
    return _run(library, tuple(_Call(*made[:3], tuple(made[3])) for made in calls))


@lru_cache(maxsize=64)
def _run(library: bytes, calls: tuple[_Call, ...]) -> JniOutcome | None:
    image, last = load(library), calls[-1]
    if not isinstance(image, Image) or image.file.truncated:
        return None
    if not last.export(image) and "JNI_OnLoad" not in image.exports:
        return None
    try:
        program = Program(library, image)
    except (Fault, Damaged):
        return None
    natives = Runner(program, _STEPS).run(World(Script(), 0)).natives
    if not last.function(program, natives):
        return None

    def routine(process: Process) -> Routine:
        yield Wait(process.threads[0])
        for made in calls:
            if function := made.function(program, natives):
                function += process.program.bias - program.bias
                result = yield from _invoke(process, function, made)
        process.note(result)
        return None

    def start(process: Process) -> None:
        begin(process)
        process.spawn(routine(process))

    return _outcome(Runner(program, program.machine.steps + _STEPS, start), last.title)


def _mangled(name: str) -> str:
    """As the JNI specification has it, under "Resolving Native Method Names"."""
    escapes = {".": "_", "/": "_", "_": "_1", ";": "_2", "[": "_3"}
    return re.sub("[^A-Za-z0-9]", lambda mark: escapes.get(mark[0], f"_0{ord(mark[0]):04x}"), name)


def _invoke(process: Process, function: int, made: _Call) -> Generator[Invoke, int, Use]:
    title, descriptor, arguments = made.title, made.descriptor, made.arguments
    parameters, _, returned = descriptor.partition(")")
    narrow = process.memory.word == 4
    words = [java.environment(process), process.unknown("a Java object", "this")]
    for index, (kind, given) in enumerate(
        zip(java.TYPE.findall(parameters), arguments, strict=False)
    ):
        if given is None:
            value = process.unknown(f"argument {index + 1} of {title}", "")
        else:
            value = given if isinstance(given, int) else java.reference(process, given)
        if kind not in "FD" or narrow:  # a real number would be in a register of its own
            words += [value, value >> 32] if narrow and kind in "JD" else [value]
    result = yield Invoke(function, words)
    if returned == "J" and narrow:
        result |= process.machine.get(process.machine.convention.high) << 32
    held = java.value_of(process, result)
    if returned in _BITS or returned in _MASKS:
        number = signed(result, _BITS[returned]) if returned in _BITS else result & _MASKS[returned]
        form, text = "number", str(number)
    elif returned == "V" or (not result and returned not in "FD"):
        form, text = "nothing", "null"
    elif held is None:
        form, text = "other", "an object or real number that is not modelled"
    else:
        form, text = ("text", held) if isinstance(held, str) else ("bytes", held.hex())
    return Use(function - process.program.bias, title, RESULT, f"{form} {text}")


def _outcome(runner: Runner, title: str) -> JniOutcome:
    explorer = Explorer(runner)
    explorer.explore(exports=False)
    report = Report(runner, explorer.trials)
    findings = tuple(f for f in report.findings() if f.kind != "decoded")
    results = [v for t in explorer.trials for v in values_of(runner, t) if v.use.kind == RESULT]
    # A method that gives null when something fails still has one value when it works.
    results = [value for value in results if value.use.value != "nothing null"] or results
    if unknown := next((value for value in results if not value.known), None):
        return JniOutcome(None, report.attribution.of(unknown), (), findings)
    if len({value.use.value for value in results}) != 1:
        causes = (cause for run in runner.runs for cause in run.causes)
        why = (
            "which way its tests of the device go" if results else next(causes, "it did not return")
        )
        return JniOutcome(None, f"the native method {title}: {why}", (), findings)
    form, _, text = results[0].use.value.partition(" ")
    if form == "other":
        return JniOutcome(None, f"the native method {title}, which gives {text}", (), findings)
    last = f"returned by the native method {title} at {results[0].use.site:#x}"
    if form in ("number", "nothing"):
        return JniOutcome(int(text) if form == "number" else None, None, (last,), findings)
    content = to_bytes(text) if form == "text" else bytes.fromhex(text)
    steps = report.decoding.steps(results[0], [content], text)
    keys = [key for key in report.decoding.keys.values() if key not in findings]
    return JniOutcome(text if form == "text" else content, None, (*steps, last), (*findings, *keys))
