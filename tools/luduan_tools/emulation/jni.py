"""Calls one native method of an Android library, for the Dalvik evaluator."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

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
_TYPE = re.compile(r"\[*(?:L[^;]+;|[ZBCSIJFDV])")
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


def call(
    library: bytes, class_name: str, method: str, descriptor: str, arguments: Sequence[Argument]
) -> JniOutcome | None:
    """Run a method. `arguments` leaves out the receiver, and has None for each that is unknown.

    The answer is None if the library has no such method, or is not one that can be run.
    """
    return _call(library, class_name, method, descriptor, tuple(arguments))


@lru_cache(maxsize=64)
def _call(
    library: bytes, class_name: str, method: str, descriptor: str, arguments: tuple[Argument, ...]
) -> JniOutcome | None:
    image = load(library)
    if not isinstance(image, Image) or image.file.truncated:
        return None
    owner = class_name.replace(".", "/")
    short = f"Java_{_mangled(owner)}_{_mangled(method)}"
    names = short, f"{short}__{_mangled(descriptor[1:].partition(')')[0])}"
    exported = next((name for name in names if name in image.exports), None)
    if not exported and "JNI_OnLoad" not in image.exports:
        return None
    try:
        program = Program(library, image)
    except (Fault, Damaged):
        return None
    natives = Runner(program, _STEPS).run(World(Script(), 0)).natives
    registered = natives.get((owner, method, descriptor)) or natives.get(("", method, descriptor))
    if not (function := registered or program.exports.get(exported or "")):
        return None
    title = f"{class_name}.{method}"

    def start(process: Process) -> None:
        begin(process)
        process.spawn(_invoke(process, function, title, descriptor, arguments))

    return _outcome(Runner(program, program.machine.steps + _STEPS, start), title)


def _mangled(name: str) -> str:
    """As the JNI specification has it, under "Resolving Native Method Names"."""
    escapes = {"/": "_", "_": "_1", ";": "_2", "[": "_3"}
    return re.sub("[^A-Za-z0-9]", lambda mark: escapes.get(mark[0], f"_0{ord(mark[0]):04x}"), name)


def _invoke(
    process: Process, function: int, title: str, descriptor: str, arguments: tuple[Argument, ...]
) -> Routine:
    yield Wait(process.threads[0])
    parameters, _, returned = descriptor.partition(")")
    narrow = process.memory.word == 4
    words = [java.environment(process), process.unknown("a Java object", "this")]
    for index, (kind, given) in enumerate(zip(_TYPE.findall(parameters), arguments, strict=False)):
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
        form, text = (
            "number",
            str(
                signed(result, _BITS[returned]) if returned in _BITS else result & _MASKS[returned]
            ),
        )
    elif returned == "V" or (not result and returned not in "FD"):
        form, text = "nothing", "null"
    elif held is None:
        form, text = "other", "an object or real number that is not modelled"
    else:
        form, text = ("text", held) if isinstance(held, str) else ("bytes", held.hex())
    process.note(Use(function - process.program.bias, title, RESULT, f"{form} {text}"))
    return None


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
