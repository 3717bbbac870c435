"""Compares the worlds of a path: a value is known only if they agree on it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile

from luduan_tools.emulation.call import to_bytes, to_text
from luduan_tools.emulation.explore import Trial
from luduan_tools.emulation.record import SENT, Run, Use
from luduan_tools.emulation.runner import Runner
from luduan_tools.emulation.shapes import HOLE, readable
from luduan_tools.emulation.steering import ENOUGH
from luduan_tools.emulation.world import LAYOUT, UNINITIALISED, WORLDS

_TOKEN = re.compile(r"""([\s/\\:;,=&?"'|@]+)""")
_MAX_SOURCES = 16


@dataclass(eq=False)
class Value:
    """What the worlds of one path gave a call. An unknown one has holes."""

    use: Use
    known: bool
    trial: Trial
    sightings: list[tuple[Run, Use]]
    source: str | None = None  # what it depends on, if that is found already


def values_of(runner: Runner, trial: Trial) -> Iterator[Value]:
    groups: dict[object, list[tuple[Run, Use]]] = {}
    for run in trial.runs:
        for use in run.uses:
            about = tuple(pair for pair in use.about if pair[0] != "encoding")
            groups.setdefault((use.site, use.kind, about), []).append((run, use))
    for sightings in groups.values():
        for value in _agree(runner, trial, sightings):
            yield _in_any_layout(runner, value) if value.known else value


def _instead(run: Run, use: Use, changed: Run | None) -> list[Use]:
    """What another run gave the same call in place of a value."""
    if not changed or use in changed.uses:
        return []
    return [other for other in changed.uses if other[:3] == use[:3] and other not in run.uses]


def _in_any_layout(runner: Runner, value: Value) -> Value:
    """The worlds share their addresses and handles, so they agree on what is made of those."""
    run, use = value.sightings[0]
    if run.world.script.start.midway or runner.has_moved(use):
        return value
    if not (others := _instead(run, use, runner.again(run, LAYOUT))):
        return value
    pattern = merged(other.value for other in (use, *others))
    return Value(use._replace(value=pattern), False, value.trial, value.sightings, LAYOUT)


def _agree(runner: Runner, trial: Trial, sightings: list[tuple[Run, Use]]) -> Iterator[Value]:
    reached = len({run for run, _ in sightings})
    counts = Counter(use for _, use in sightings)
    needed = max(reached, 2 if len(trial.runs) == WORLDS else ENOUGH)
    given = _given(trial)
    clusters: dict[object, list[tuple[Run, Use]]] = {}
    for run, use in sightings:
        if use.value in given:
            key: object = "given"
        elif counts[use] >= needed:
            key = use
        else:
            # All that a program prints may come from one place, and lines are told by their start.
            lines = use.kind in ("output", SENT)
            start = run.world.holed(use.value, HOLE).split(" ")[0] if lines else ""
            key = (
                start if counts[use] > 1 or start.isalpha() else "",
                bool(run.world.source_in(use.value)),
            )
        clusters.setdefault(key, []).append((run, use))
    for key, cluster in clusters.items():
        firsts = {use: run for run, use in reversed(cluster)}
        # The environment may choose among values that are each fixed.
        fixed = (
            isinstance(key, tuple)
            and not isinstance(key, Use)
            and not key[1]
            and all(
                readable(use)
                and (counts[use] > 1 or runner.program.stores(run.uses[use], use.value))
                for use, run in firsts.items()
            )
        )
        if isinstance(key, Use) or fixed:
            for use in reversed(firsts):
                yield Value(use, True, trial, [pair for pair in cluster if pair[1] == use])
        else:
            texts = [run.world.holed(use.value, HOLE) for run, use in cluster]
            pattern = merged(texts) if len(set(texts)) > 1 or HOLE in texts[0] else HOLE
            yield Value(cluster[0][1]._replace(value=pattern), False, trial, cluster)


def _given(trial: Trial) -> set[str]:
    """What the script itself put into unknown answers, on which the worlds agree for no reason."""
    pinned = {pin.draw for pin in trial.script.pins}
    return {
        str(int.from_bytes(content, "little")) if bounds else to_text(content.partition(b"\0")[0])
        for run in trial.runs
        for key, (_, content, bounds) in run.world.draws.items()
        if key in pinned
    }


def merged(texts: Iterable[str]) -> str:
    """What the texts have in common, word by word, with a hole for the rest."""
    rows = [_TOKEN.split(text.replace(HOLE, "\0")) for text in dict.fromkeys(texts)]
    if all(row[1::2] == rows[0][1::2] for row in rows):
        text = "".join(_shared(column) for column in zip(*rows, strict=True))
    else:
        text = _shared(["".join(row) for row in rows])
    return re.sub(r"(?:\0|[^\t\r\n -~\xa1-\ud7ff])+", HOLE, text)


def _start(rows: Sequence[str]) -> str:
    """What all the rows start with."""
    alike = takewhile(lambda column: len(set(column)) == 1, zip(*rows, strict=False))
    return rows[0][: len(list(alike))]


def _shared(words: Sequence[str]) -> str:
    if len(set(words)) == 1:
        return words[0]
    head = _start(words)
    tail = _start([word[len(head) :][::-1] for word in words])[::-1]
    # Numbers can start or end alike by chance.
    return head.rstrip("0123456789") + "\0" + tail.lstrip("0123456789")


class Attribution:
    """Finds what an unknown value depends on, by changing one source at a time."""

    def __init__(self, runner: Runner) -> None:
        self.runner = runner

    def of(self, value: Value) -> str:
        if value.source:
            return value.source
        literal = (run.world.source_in(use.value) for run, use in value.sightings)
        sources = [source for source, count in Counter(literal).items() if source and count > 1]
        counts = Counter(use for _, use in value.sightings)
        rarest = sorted(value.sightings, key=lambda sighting: counts[sighting[1]])
        for run, use in [] if sources else rarest[:2]:
            sources = sources or [s for s in self._sources(run) if self._matters(run, use, s)]
        sources = (
            sources
            or [s for run, use in value.sightings if (s := run.world.source_in(use.value))][:1]
        )
        text = " and ".join(sources[:3]) or "something that differs from one run to the next"
        return to_bytes(text).decode(errors="backslashreplace")

    def _sources(self, run: Run) -> list[str]:
        latest = dict.fromkeys(draw.source for draw in reversed(run.world.draws.values()))
        return [*list(latest)[:_MAX_SOURCES], UNINITIALISED]

    def _matters(self, run: Run, use: Use, source: str) -> bool:
        return bool(_instead(run, use, self.runner.again(run, source)))
