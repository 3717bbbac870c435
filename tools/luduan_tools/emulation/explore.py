"""Finds the paths through a program that lead somewhere new, and runs each in several worlds."""

from collections import Counter, deque
from dataclasses import dataclass, replace
from typing import NamedTuple

from luduan_tools.emulation import steering
from luduan_tools.emulation.cpu.machine import Visit
from luduan_tools.emulation.record import LABELLED, LISTED, Run, Use
from luduan_tools.emulation.runner import Runner
from luduan_tools.emulation.steering import ENOUGH
from luduan_tools.emulation.world import WORLDS, Script, Start, World

MAX_PATHS = 400
_EXPLORING = 0.3  # the part of the budget for paths other than the first
_PATIENCE = 0.1  # and the part that they may take without giving a new value
_FIRST_WORLDS = 4
_CHEAP = 40_000  # steps in a run that is worth repeating in every world
_MAX_RETRIES = 60
_MAX_SEQUENCE = 32  # exports
_MAX_PINS = 48


@dataclass(eq=False)
class Trial:
    """One path, in several worlds."""

    script: Script
    runs: list[Run]


class Candidate(NamedTuple):
    script: Script
    world: int = 0  # one in which the place that it changes was reached
    aim: tuple[Visit, int] | None = None  # a branch, and where it is meant to go


class Explorer:
    def __init__(self, runner: Runner) -> None:
        self.runner, self.program = runner, runner.program
        self.trials: list[Trial] = []
        self.queue: deque[Candidate] = deque()
        self._retries: deque[Candidate] = deque()
        self._tried: set[object] = set()
        self._blocks: set[int] = set()
        self._confirmed: set[int] = set()  # blocks that one path has in enough worlds
        self._uses: set[Use] = set()
        self._edges: set[tuple[Visit, int]] = set()  # those taken in enough worlds
        self._paths = 0
        self._limit = 1.0
        self._fruitful = 0.0  # how much had been spent when a path last gave a new value

    def explore(self, exports: bool = True) -> None:
        first = self._try(Candidate(Script()), always=True)
        assert first
        self._limit = min(self.runner.spent + _EXPLORING, 0.9)
        self.queue += map(Candidate, map(Script, self._starts(first.runs[0]) if exports else ()))
        while (self.queue or self._retries) and self._paths < MAX_PATHS:
            if self.runner.spent > min(self._limit, self._fruitful + _PATIENCE):
                return
            self._try((self.queue or self._retries).popleft())

    def visit(self, function: int) -> None:
        """Run a function that no path has reached."""
        if function not in self._blocks and self.runner.spent < min(self._limit + 0.05, 0.9):
            script = Script(Start((function,), midway=True))
            self.trials.append(self._repeat(script, self.runner.run(World(script, 0))))

    def _starts(self, first: Run) -> list[Start]:
        program = self.program
        if not program.library:
            return []
        listed = [at for name, at in program.exports.items() if name != "JNI_OnLoad"]
        exports = [*dict.fromkeys([*first.natives.values(), *listed])]
        exports = [at for at in exports if program.memory.is_code(at) and at not in first.blocks]
        # If its initialisation broke off, what its functions find in memory may be half made.
        broken = first.broken
        starts = [Start((function,), broken) for function in exports]
        if 1 < len(exports) <= _MAX_SEQUENCE:  # one may set up what another uses
            starts += [Start(tuple(order), broken) for order in (exports, exports[::-1])]
        return starts

    def _try(self, candidate: Candidate, always: bool = False) -> Trial | None:
        script, index, aim = candidate
        self._paths += 1
        run = self.runner.run(World(script, index))
        probe = run.probes.get(aim[0]) if aim else None
        # A place that few worlds reach by themselves needs more of them before it counts.
        gains = script.watched or run.blocks - self._confirmed
        arrived = aim and probe and probe.went == aim[1] and gains
        if not (always or arrived or run.blocks - self._blocks or run.uses.keys() - self._uses):
            self._follow_choices(Trial(script, [run]), again=False)
            return None
        trial = self._repeat(script, run)
        self.trials.append(trial)
        fresh = run.uses.keys() - self._uses
        if always or any(use.kind not in ("output", "function", LABELLED, LISTED) for use in fresh):
            self._fruitful = self.runner.spent
        for run in trial.runs:
            self._blocks |= run.blocks
            self._uses.update(run.uses)
        counts = Counter(block for run in trial.runs for block in run.blocks - self._confirmed)
        self._confirmed.update(block for block, count in counts.items() if count >= ENOUGH)
        self._follow_choices(trial, again=any(use.kind != "function" for use in fresh))
        self._follow_branches(trial)
        return trial

    def _repeat(self, script: Script, first: Run) -> Trial:
        runs = [first]
        for index in range(WORLDS):
            if len(runs) >= self._worlds_for(runs) or self.runner.spent >= 1:
                break
            if index != first.world.index:
                runs.append(self.runner.run(World(script, index)))
        return Trial(script, runs)

    def _worlds_for(self, runs: list[Run]) -> int:
        """More are run where a value might depend on just a few bits, and it costs little."""
        if runs[0].steps > self.runner.budget // 12:
            return ENOUGH
        fresh = any(use not in self._uses for run in runs for use in run.uses)
        differ = any(run.uses.keys() != runs[0].uses.keys() for run in runs)
        doubtful = differ or (fresh and runs[0].asked)
        return WORLDS if doubtful and runs[0].steps < _CHEAP else _FIRST_WORLDS

    def _is_new(self, key: object) -> bool:
        new = key not in self._tried
        self._tried.add(key)
        return new

    def _follow_choices(self, trial: Trial, again: bool) -> None:
        """With `again`, choices that were tried on other paths are tried on this one too."""
        script, made = trial.script, dict(trial.script.outcomes)
        for run in trial.runs:
            for site, count in run.world.choices.items():
                for outcome in range(1, count) if site not in made else ():
                    other = replace(script, outcomes=(*script.outcomes, (site, outcome)))
                    if not self._is_new(other):
                        continue
                    if self._is_new((site, outcome)):
                        self.queue.append(Candidate(other, run.world.index))
                    elif again and len(self._retries) + self._paths < _MAX_RETRIES:
                        self._retries.append(Candidate(other, run.world.index))
            for pin, site in run.world.wishes.items():
                if len(script.pins) < _MAX_PINS and self._is_new((site, pin.draw, pin.values)):
                    pinned = replace(script, pins=(*script.pins, pin))
                    self.queue.append(Candidate(pinned, run.world.index))

    def _follow_branches(self, trial: Trial) -> None:
        seen: dict[Visit, steering.Seen] = {}
        for run in trial.runs:
            for visit, probe in run.probes.items():
                seen.setdefault(visit, []).append((run, probe))
        machine = self.program.machine
        machine.steps += len(seen) * len(trial.runs) // 2
        for visit, probes in seen.items():
            first = probes[0][1]
            if len(probes) < ENOUGH or all(probe == first for _, probe in probes):
                continue
            taken = Counter(probe.went for _, probe in probes)
            self._edges.update((visit, side) for side, count in taken.items() if count >= ENOUGH)
            for side in (first.branch.target, first.branch.following):
                aim = visit, side
                if (
                    aim in self._edges
                    or len(trial.script.pins) >= _MAX_PINS
                    or not self._is_new(aim)
                ):
                    continue
                machine.steps += 500
                unseen = side not in self._blocks
                for script in steering.scripts_for(
                    machine, trial.script, visit, probes, side, unseen
                ):
                    self.queue.append(Candidate(script, probes[0][0].world.index, aim))
