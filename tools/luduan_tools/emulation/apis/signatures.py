"""Calls that are described as data. The head of `c.txt` gives the notation."""

import re
from collections.abc import Iterator
from importlib.resources import files
from typing import NamedTuple

from luduan_tools.emulation.apis.models import Result, spelled_out
from luduan_tools.emulation.call import MAX_VALUE, Call, signed
from luduan_tools.emulation.process import after, calling
from luduan_tools.emulation.world import RANDOMNESS

_LINE = re.compile(r"([^(]+)\((.*)\)(?: = (.+?))?(?: from (.+))?")
_SINK = re.compile(r"(#?)([a-z_]+)(?::(@?\d+))?((?: \w+=\S+)*)")
_RANGE = re.compile(r"(\w+)\.\.(\w+)")
_PLACEHOLDER = re.compile(r"\{(\d)\}")


class Sink(NamedTuple):
    index: int  # type: ignore[assignment]
    kind: str
    numeric: bool
    size: str | None
    about: dict[str, str]


class Outcome(NamedTuple):
    result: str
    error: int | None  # set if the call fails


class Signature(NamedTuple):
    wide: bool
    sinks: tuple[Sink, ...]
    outputs: tuple[tuple[int, str], ...]
    callbacks: tuple[tuple[int, list[str]], ...]
    outcomes: tuple[Outcome, ...]
    source: str
    marks: frozenset[str]

    def record(self, call: Call) -> None:
        for index, kind, numeric, size, about in self.sinks:
            value = call.argument(index)
            if numeric:
                if (number := signed(value)) > 0:
                    call.use(kind, str(number), 0, **about)
            elif not call.memory.is_mapped(value):
                continue
            elif size and (length := _size(call, size)) >= 0:
                call.use_bytes(kind, call.read(value, min(length, MAX_VALUE + 1)), value, **about)
            else:
                call.use_text(kind, value, **about)

    def perform(self, call: Call) -> Result:
        outcomes = self.outcomes
        if self.source or "waits" in self.marks:
            call.check_progress()
        if "once" in self.marks:
            outcome = outcomes[bool(call.process.ordinal(call.site))]
        elif "listed" in self.marks and call.process.ordinal(call.site):
            outcome = outcomes[0]
        else:
            outcome = outcomes[call.choose(len(outcomes)) if len(outcomes) > 1 else 0]
        if outcome.error is not None:
            return call.fail(outcome.error, int(outcome.result, 0))
        answer = _Answer(call, self.source)
        for index, output in self.outputs:
            if address := call.argument(index):
                answer.put(address, output, str(index))
        threads = []
        for index, arguments in self.callbacks:
            if call.memory.is_code(function := call.argument(index)):
                given = [answer.value(word, f"callback {n}") for n, word in enumerate(arguments)]
                threads.append(call.process.spawn(calling(function, *given)))
        result = answer.value(outcome.result, "result")
        if threads and "later" not in self.marks:
            return after(threads[-1], result)
        return after(None, result) if "waits" in self.marks else result


def _size(call: Call, size: str) -> int:
    return signed(call.argument(int(size[1:]))) if size[0] == "@" else int(size)


class _Answer:
    """Makes up what one call gives back."""

    def __init__(self, call: Call, source: str) -> None:
        self.call, self.length = call, 0
        self.source = _PLACEHOLDER.sub(lambda n: call.text(call.argument(int(n[1])), 80), source)
        # Most unknowns are the same each time that they are asked for.
        self.name = str(call.process.ordinal(source)) if source == RANDOMNESS else call.name

    def text(self) -> str:
        text = self.call.world.text(self.source)
        self.length = len(text)
        return text

    def value(self, word: str, name: str) -> int:
        call, process = self.call, self.call.process
        if bounds := _RANGE.fullmatch(word):
            low, high = int(bounds[1], 0), int(bounds[2], 0)
            return call.world.number(self.source, low, high, f"{self.name} {name}")
        match word:
            case "handle":
                return process.handle()
            case "descriptor":
                return process.descriptor(None)
            case "cell":
                return process.cell(call.name)
            case "text":
                return call.new_text(self.text())
            case "empty":
                return call.new_text("")
            case "length":
                return self.length
            case "record":
                return process.store(call.world.binary(self.source, 128, self.name))
        return call.argument(int(word[1:])) if word[0] == "@" else int(word, 0)

    def put(self, address: int, output: str, name: str) -> None:
        call = self.call
        form, _, size = output.partition(":")
        if form == "text":
            call.put_text(address, self.text())
        elif form in ("bytes", "zeros"):
            length = max(0, min(_size(call, size), 1 << 16))
            drawn = form == "bytes"
            name = f"{self.name} {name}"
            content = call.world.binary(self.source, length, name) if drawn else bytes(length)
            call.write(address, content)
        else:
            pointer = form[0] == "&" or form == "handle"
            value = self.value(form.lstrip("&"), name)
            call.memory.put(address, value, int(size or (0 if pointer else 4)))


def load(name: str) -> Iterator[tuple[str, Signature]]:
    text = files("luduan_tools.emulation.apis").joinpath(name).read_text("utf-8")
    for line in re.sub(r"\n +", " ", text).splitlines():
        if line and not line.startswith("#"):
            found = _LINE.fullmatch(line)
            if not found:
                raise ValueError(f"{name}: cannot read {line!r}")
            signature = _parse(found[2], found[3] or "0", found[4] or "")
            forms = signature, signature._replace(wide=True)
            yield from ((call, forms[wide]) for call, wide in spelled_out(found[1]))


def _parse(arguments: str, results: str, source: str) -> Signature:
    sinks, outputs, callbacks = [], [], []
    for index, argument in enumerate(arguments.split(", ")):
        if argument.startswith(">"):
            outputs.append((index, argument[1:]))
        elif argument.startswith("calls"):
            callbacks.append((index, argument.split()[1:]))
        elif argument not in ("", "_"):
            if not (sink := _SINK.fullmatch(argument)):
                raise ValueError(f"cannot read the argument {argument!r}")
            about = dict(pair.split("=") for pair in sink[4].split())
            sinks.append(Sink(index, sink[2], bool(sink[1]), sink[3], about))
    marks = frozenset(results.split()) & {"waits", "once", "listed", "later"}
    outcomes = []
    for word in results.split():
        if word != "or" and word not in marks:
            result, failing, error = word.partition("!")
            outcomes.append(Outcome(result, int(error or "2", 0) if failing else None))
    parts = tuple(sinks), tuple(outputs), tuple(callbacks), tuple(outcomes)
    return Signature(False, *parts, source, marks)
