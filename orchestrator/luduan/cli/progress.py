"""Shows the evidence gap on standard error: live on a terminal, as plain lines in a pipe."""

import sys
import time

from luduan.report.escape import visible
from luduan.runs.gauge import GapGauge
from luduan.runs.run import Run

FIRST_LINE_AFTER = 1.0
LINE_EVERY = 5.0


class _Display(GapGauge):
    def warned(self, text: str) -> None:
        print(visible(text), file=sys.stderr, flush=True)  # a live display keeps it above itself

    def lines(self) -> list[str]:
        return [*super().lines(), f"Results: {self.results:,}"]


class PlainGap(_Display):
    def __init__(self) -> None:
        super().__init__()
        self._shown = ""
        self._next = time.monotonic() + FIRST_LINE_AFTER

    def ticked(self) -> None:
        if time.monotonic() >= self._next:
            self._next = time.monotonic() + LINE_EVERY
            self._show()

    def ended(self, run: Run) -> None:
        self._show()

    def _show(self) -> None:
        if (line := " | ".join(self.lines())) != self._shown:
            self._shown = line
            print(line, file=sys.stderr, flush=True)


class LiveGap(_Display):
    def began(self, run: Run) -> None:
        from rich.console import Console
        from rich.live import Live

        terminal = Console(stderr=True, markup=False, emoji=False, highlight=False)
        self._live = Live(
            console=terminal, auto_refresh=False, transient=True, redirect_stdout=False
        )
        self._live.start()
        self.ticked()

    def ticked(self) -> None:
        self._live.update("\n".join(self.lines()), refresh=True)

    def ended(self, run: Run) -> None:
        self.ticked()
        self._live.stop()


def progress_display() -> GapGauge:
    return LiveGap() if sys.stderr.isatty() else PlainGap()
