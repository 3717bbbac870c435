"""What a conversation shows: each action as it ends, the live gap, and every stop."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import islice

from rich.console import Console
from rich.live import Live
from rich.text import Text

from luduan.case.events import Step
from luduan.case.machine import Case
from luduan.case.records import Source, StopReason
from luduan.chat.conversation import Said, Turn, Typed, Worked
from luduan.chat.history import Dropped
from luduan.report import answers
from luduan.report.escape import shortened, visible
from luduan.runs.gauge import GapGauge
from luduan.runs.results import AskResult
from luduan.runs.samples import Sample
from luduan.runs.watch import Watcher
from luduan_tools.contract.actions import Result

SHOWN_ROWS = 8
WIDTH = 200
UNBELIEVED = "A reply told of a run that the journal does not show. It never ran, and is left out."

_REUSED = {Source.SHARED: "reused", Source.INDEX: "remembered", Source.GATE: "not run"}


class Screen(Watcher):
    def __init__(self, console: Console) -> None:
        self._console = console
        self._gauge = GapGauge()
        self._live: Live | None = None
        self.samples: Mapping[str, Sample] = {}
        self.case: Case | None = None  # of the turn under way

    def say(self, text: str, style: str = "") -> None:
        for line in text.split("\n"):
            self.line(line, style)

    def line(self, text: str, style: str = "") -> None:
        """For text from a sample, which must not start a line of its own."""
        self._console.print(Text(visible(text), style), soft_wrap=True)

    @contextmanager
    def turn(self) -> Iterator[None]:
        self._gauge, self.case = GapGauge(), None
        if not self._console.is_terminal:
            yield
            return
        self._live = Live(console=self._console, auto_refresh=False, transient=True)
        try:
            with self._live:
                yield
        finally:
            self._live = None

    def opened(self, case: Case) -> None:
        self.case = case
        self._gauge.opened(case)

    def stepped(self, case: Case, step: Step) -> None:
        self._gauge.stepped(case, step)
        if not case.ledger.inquiries:
            return
        seen, sample = step.observation, self.samples.get(step.action.sample)
        gain = f"{seen.information_gain}{f' ({seen.zero_reason})' if seen.zero_reason else ''}"
        notes = (seen.execution, f"{seen.coverage} coverage", gain, _REUSED.get(seen.source))
        name = sample.path if sample else seen.sample[:12]
        self.line(f"  {seen.operation} on {name}: {', '.join(filter(None, notes))}", "dim")
        if not case.ledger.inquiries[0].requirement.wants and seen.source is not Source.GATE:
            # No requirement takes anything from it, so this is the only sight of what it saw.
            for text in islice(_sights(step.result), SHOWN_ROWS):
                self.line(f"    {shortened(text, WIDTH)}")

    def ticked(self) -> None:
        if self._live:
            self._live.update("\n".join(self._gauge.lines()) if self.case else "", refresh=True)

    def warned(self, text: str) -> None:
        self.line(text, "yellow")

    def result(self, result: AskResult, ran: tuple[str, ...]) -> None:
        """Advice is given in the words of a conversation."""
        steps = tuple(step.replace("--find ", "/find ") for step in result.next_steps)
        if result.stop_reason is StopReason.CANCELLED:
            steps = ('Say "go on" to take it up again.',)
        *lines, _ = answers.render(result.model_copy(update={"next_steps": steps}))
        for line in lines:
            self._console.print(line)
        gap, tools = result.gap, ", ".join(dict.fromkeys(ran)) or "no tool"
        self.say(f"  {'Stopped':<15}{result.stop_reason}; ran {tools}", "dim")
        counts = f"{gap.required} required, {gap.confirmed} confirmed, {gap.unresolved} unresolved"
        self.say(f"  {'Gap':<15}{counts}", "dim")

    def recall(self, turn: Turn | Dropped) -> None:
        match turn:
            case Typed():
                self.say(f"> {turn.text}", "bold")
            case Said():
                self.line("  The model says, without evidence:", "dim")
                self.say("\n".join(f"  | {line}" for line in turn.text.splitlines()))
            case Worked():
                values = shortened(", ".join(turn.answers), WIDTH) or f"stopped: {turn.stop_reason}"
                self.line(f"  {turn.status}  {values}")
            case Dropped():
                self.say(f"  {UNBELIEVED}", "yellow")


def _sights(result: Result) -> Iterator[str]:
    for finding in result.findings:
        if not finding.about.get("boilerplate"):
            where = answers.place(finding.where)
            yield f"{finding.basis} {finding.kind}: {finding.value} ({where})"
    yield from (f"{name}: {value}" for name, value in result.facts.items() if value)
