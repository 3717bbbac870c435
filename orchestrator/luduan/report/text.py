"""A run as text: the files worth a look first, then what was left unread, then the counts."""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import count
from typing import cast

from rich.console import Console, ConsoleOptions, RenderableType
from rich.segment import Segment
from rich.table import Table
from rich.text import Text

from luduan.report import answers
from luduan.report.escape import shortened, visible
from luduan.report.prominence import STYLES, rank
from luduan.runs.results import AskResult, HuntResult, ResultLine, TriageResult
from luduan.runs.summary import State, Summary
from luduan.runs.watch import Watcher

SHOWN_REASONS = 4
SHOWN_CAUSES = 5
COUNTED_CAUSES = 1000
REASON_WIDTH = 200

Row = tuple[Text, ...]


class _Ragged(Table):
    """A table without the padding at the end of each line, which a pager would wrap."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Segment]:
        rendered = cast(Iterable[Segment], super().__rich_console__(console, options))
        for line in Segment.split_lines(rendered):
            while line and not line[-1].text.strip():
                line.pop()
            yield from line[:-1]
            yield from (last._replace(text=last.text.rstrip()) for last in line[-1:])
            yield Segment.line()


class TextReport(Watcher):
    """Takes result lines one at a time, and keeps only the `rows` that rank highest."""

    def __init__(self, rows: int | None) -> None:
        self._limit = rows
        self._rows: list[tuple[int, int, ResultLine]] = []
        self._order = count()
        self._causes: Counter[str] = Counter()
        self._lines = 0
        self._questions: list[AskResult] = []

    def published(self, line: ResultLine) -> None:
        if isinstance(line, AskResult):
            self._questions.append(line)
            return
        self._lines += 1
        heapq.heappush(self._rows, (rank(line), -next(self._order), line))
        if self._limit is not None and len(self._rows) > self._limit:
            heapq.heappop(self._rows)
        for cause in _causes(line):
            if cause in self._causes or len(self._causes) < COUNTED_CAUSES:
                self._causes[cause] += 1

    def render(self, summary: Summary) -> Iterator[RenderableType]:
        for question in self._questions:
            yield from answers.render(question)
        if self._rows:
            yield self._table(summary.order.command)
        if (more := self._lines - len(self._rows)) > 0:
            yield Text(f"and {more:,} more, none ranked higher", "dim")
        if self._causes:
            yield Text("\nNot fully read:", "yellow")
            for cause, files in self._causes.most_common(SHOWN_CAUSES):
                yield Text(f"{files:>7,}  {visible(cause)}")
            if len(self._causes) > SHOWN_CAUSES:
                yield Text(f"{'':9}and for other causes, which report.html lists", "dim")
        if not self._questions:
            yield Text()
        yield from map(Text, totals(summary))

    def _table(self, command: str) -> Table:
        table = _Ragged(box=None, pad_edge=False, header_style="bold")
        hunt = command == "hunt"
        for title in (
            ("Outcome", "File", "What") if hunt else ("Status", "Type", "File", "Why look")
        ):
            table.add_column(title, overflow="fold", no_wrap=title in ("Outcome", "Status", "Type"))
        for _, _, line in sorted(self._rows, reverse=True):
            table.add_row(*_row(line))
        return table


def totals(summary: Summary) -> Iterator[str]:
    actions = summary.actions
    counts = summary.outcome or summary.status
    listed = ", ".join(f"{number:,} {name}" for name, number in sorted(counts.items()) if number)
    unfinished = "" if summary.state is State.FINISHED else f" The run is {summary.state}."
    yield f"{listed or 'Nothing examined'} in {summary.seconds:.1f} s.{unfinished}"
    sources = {
        "dispatched": actions.dispatched,
        "skipped as remembered no-matches": actions.index_hits,
        "resumed": actions.resumed,
        "shared": actions.shared,
        "turned away": actions.turned_away,
    }
    shown = (f"{n:,} {name}" for name, n in sources.items() if n or name == "dispatched")
    yield f"{actions.planned:,} actions: {', '.join(shown)}."
    if summary.events:
        yield ", ".join(f"{name}: {number:,}" for name, number in sorted(summary.events.items()))
    if not summary.sandbox:
        yield "Tools ran without a sandbox."


def _causes(line: ResultLine) -> list[str]:
    """Each once, without what follows from it. In triage, a member's line tells its own."""
    own = [
        shortened(unmet.reason, REASON_WIDTH)
        for unmet in line.gap.reasons
        if unmet.requirement != "contents" or not isinstance(line, TriageResult)
    ]
    return [c for c in dict.fromkeys(own) if not any(c.startswith(f"{x}; ") for x in own)]


def _row(line: ResultLine) -> Row:
    unmet = [unmet.reason for unmet in line.gap.reasons[:1]]
    if isinstance(line, HuntResult):
        first = {hit.term or hit.rule: hit for hit in reversed(line.hits)}
        where = "" if line.scope == "file" else f" in the scope {line.scope}"
        hits = (answers.describe(hit, f'"{hit.term}"') for hit in reversed(first.values()))
        what = [*hits, *unmet] or [f"nothing hit{where}"]
        return Text(line.outcome, STYLES[line.outcome]), Text(visible(line.path)), _listed(what)
    assert isinstance(line, TriageResult)
    reasons = list(line.attention.reasons) or unmet
    kind = Text(visible(str(line.facts.get("type") or "")))
    return Text(line.status, STYLES[line.status]), kind, Text(visible(line.path)), _listed(reasons)


def _listed(items: list[str]) -> Text:
    shown = [visible(shortened(item, REASON_WIDTH)) for item in items[:SHOWN_REASONS]]
    if (more := len(items) - SHOWN_REASONS) > 0:
        shown.append(f"and {more:,} more")
    return Text("\n".join(shown))
