"""What a run tells those who watch it: its folder, its summary, a display, metrics."""

from typing import TYPE_CHECKING

from luduan.case.events import Step, Stop
from luduan.case.machine import Case
from luduan.runs.results import ResultLine

if TYPE_CHECKING:
    from luduan.runs.run import Run


class Watcher:
    """Override what you need. Every call comes from the run's event loop, and must be quick."""

    def began(self, run: "Run") -> None:
        pass

    def opened(self, case: Case) -> None:
        pass

    def stepped(self, case: Case, step: Step) -> None:
        pass

    def stopped(self, case: Case, stop: Stop) -> None:
        pass

    def published(self, line: ResultLine) -> None:
        pass

    def counted(self, name: str) -> None:
        """Something happened that the summary counts by name, such as a guard firing."""

    def waited(self, seconds: float) -> None:
        """A wave spent this long in a queue."""

    def warned(self, text: str) -> None:
        pass

    def ticked(self) -> None:
        """A few times a second, whether or not anything happened."""

    def ended(self, run: "Run") -> None:
        """The run finished or was interrupted, and its folder is whole."""
