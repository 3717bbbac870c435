"""Runs a program in one world, within what is left of the budget."""

from collections.abc import Callable
from functools import cached_property

from luduan_tools.emulation.apis.files import flush_all
from luduan_tools.emulation.apis.java import Natives
from luduan_tools.emulation.process import Process
from luduan_tools.emulation.program import Program
from luduan_tools.emulation.record import Run, Use
from luduan_tools.emulation.scheduler import Scheduler
from luduan_tools.emulation.startup import begin
from luduan_tools.emulation.world import LAYOUT, World

DEFAULT_STEPS = 12_000_000
_SHARE = 4  # one run may take this part of the budget, which leaves enough to repeat it
_GRACE = 100_000  # steps that a run goes on for, past where an earlier one stopped advancing
_DECODING = 200  # steps, at most, to decode a usual block


class Runner:
    def __init__(
        self, program: Program, budget: int, start: Callable[[Process], None] = begin
    ) -> None:
        self.program, self.budget, self.start = program, budget, start
        self.allowance = budget // _SHARE
        self.runs: list[Run] = []
        self._again: dict[tuple[Run, str], Run] = {}

    @property
    def spent(self) -> float:
        """The part of the budget that has been used."""
        return self.program.machine.steps / self.budget

    def again(self, run: Run, source: str) -> Run | None:
        """The same run but for one source, if the budget allows. The layout has its own."""
        if (run, source) not in self._again:
            script, runner = run.world.script, self._moved if source == LAYOUT else self
            if runner is self and self.spent + run.steps / self.budget > 0.8:
                return None
            if runner is not self:
                runner.allowance = 2 * run.steps + _DECODING * len(run.blocks) + _GRACE
                script = script.moved(runner.program.bias - self.program.bias)
            self._again[run, source] = runner.run(World(script, run.world.index, source))
        return self._again[run, source]

    def has_moved(self, use: Use) -> bool:
        """Whether a run in the other layout has given this value."""
        return any(use in run.uses for (_, source), run in self._again.items() if source == LAYOUT)

    @cached_property
    def _moved(self) -> "Runner":
        program = Program(self.program.data, self.program.image, moved=True)
        program.endless = self.program.endless
        return Runner(program, self.budget, self.start)

    def run(self, world: World) -> Run:
        program, machine = self.program, self.program.machine
        machine.reset()
        machine.forced, machine.watched = world.script.forced, world.script.watched
        process = Process(program, world)
        self.start(process)
        allowance = min(self.allowance, self.budget - machine.steps)
        # An unknown argument may be taken for a huge count.
        if world.script.start.functions and self.runs:
            allowance = min(allowance, self.runs[0].steps + self.budget // _SHARE**2)
        scheduler = Scheduler(process, allowance)
        scheduler.run()
        flush_all(process)
        run = process.run
        if scheduler.exhausted:
            place = machine.last - program.bias
            cause = f"a path was still running near {place:#x} at the limit on steps (max_steps)"
            run.causes[cause] = None
            useful = scheduler.advanced - scheduler.begun
            longest = max((other.steps for other in self.runs if not other.cut), default=0)
            self.allowance = min(self.allowance, 2 * max(useful, longest) + _GRACE)
        run.blocks, run.probes = frozenset(machine.visits), machine.probes
        run.steps, run.cut = machine.steps - scheduler.begun, scheduler.exhausted
        run.asked = len(world.draws) > process.values.get("given at the start", 0)
        run.natives = process.state(Natives)
        machine.steps += len(run.blocks) // 8
        self.runs.append(run)
        return run
