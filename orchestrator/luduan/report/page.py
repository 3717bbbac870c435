"""`report.html`: a run's lines in compressed blocks, which the script in `assets/` renders.

Each block is one line of the document, and holds JSON lines as base64 of zlib data:

| Block | Holds |
|---|---|
| `run` | the summary, the gap, and how many lines each other block has |
| `rows-N` | what the table of files needs of each result |
| `inputs-N` | the name and SHA-256 of each input, where no row gives them |
| `steps-N` | lines of `observations.jsonl` |
| `results-N` | lines of `results.jsonl`, which are inflated only when one is opened |
"""

import base64
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, closing
from itertools import chain, islice
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from luduan.case.records import Observation
from luduan.inputs.files import as_text
from luduan.report.document import REPORT_ASSETS, Document
from luduan.report.prominence import rank
from luduan.runs.folder import JOURNAL, RECORDS, RunFolder
from luduan.runs.journal import input_of
from luduan.runs.lines import as_line, whole_lines
from luduan.runs.results import HuntResult, ResultLine, TriageResult
from luduan.runs.summary import Summary

FORMAT = 1
BLOCK_BYTES = 1 << 18
BULK_STEPS = 200  # of a bulk run, only enough to show what was searched for
_OPENING = b'<script type="text/plain" id="'


class Page:
    """Takes results as they come and spools them, so its memory does not grow with the run."""

    def __init__(self, folder: Path | None = None) -> None:
        """The spools lie in `folder`, or else among the system's temporary files."""
        self._required = self._unresolved = 0
        with ExitStack() as stack:
            self._rows, self._inputs, self._steps, self._results = (
                stack.enter_context(closing(_Blocks(name, folder)))
                for name in ("rows", "inputs", "steps", "results")
            )
            self.close = stack.pop_all().close

    def add(self, line: ResultLine, encoded: bytes) -> None:
        self._results.add(encoded)
        self._required += line.gap.required
        self._unresolved += line.gap.unresolved
        if row := _row(line):
            self._rows.add(to_json(row) + b"\n")

    def render(self, summary: Summary, folder: Path) -> Iterator[bytes]:
        steps = whole_lines(folder / RECORDS[Observation])
        for step in islice(steps, BULK_STEPS if summary.order.bulk else None):
            self._steps.add(step)
        if not summary.order.bulk:
            for entry in filter(None, map(input_of, whole_lines(folder / JOURNAL))):
                name = entry.label or as_text(entry.system_path)
                self._inputs.add(to_json([entry.sha256, name]) + b"\n")
        kinds = (self._rows, self._inputs, self._steps, self._results)
        counts = {blocks.name: blocks.finish() for blocks in kinds}
        gap = {"required": self._required, "unresolved": self._unresolved}
        head = {"format": FORMAT, "summary": summary, "gap": gap, "blocks": counts}
        run = _block("run", to_json(head))
        title = f"Luduan {summary.order.command} report {summary.run}"
        return Document(REPORT_ASSETS).around(title, chain([run], *kinds))


def html(folder: RunFolder) -> Iterator[bytes]:
    with closing(Page()) as page:
        for line in folder.results():
            page.add(line, as_line(line))
        yield from page.render(folder.summary, folder.path)


def stored_blocks(report: Path) -> Iterator[bytes]:
    """The data of a written report, for another document to hold."""
    return (line for line in whole_lines(report) if line.startswith(_OPENING))


class _Blocks:
    def __init__(self, name: str, folder: Path | None) -> None:
        self.name = name
        place = str(folder) if folder else None
        self._spool = tempfile.SpooledTemporaryFile(4 * BLOCK_BYTES, dir=place)  # noqa: SIM115
        self._lines: list[bytes] = []
        self._size = 0
        self._counts: list[int] = []

    def add(self, line: bytes) -> None:
        self._lines.append(line)
        self._size += len(line)
        if self._size >= BLOCK_BYTES:
            self._flush()

    def finish(self) -> list[int]:
        if self._lines:
            self._flush()
        return self._counts

    def __iter__(self) -> Iterator[bytes]:
        self._spool.seek(0)
        return iter(self._spool)

    def close(self) -> None:
        self._spool.close()

    def _flush(self) -> None:
        self._spool.write(_block(f"{self.name}-{len(self._counts)}", b"".join(self._lines)))
        self._counts.append(len(self._lines))
        self._lines, self._size = [], 0


def _block(name: str, content: bytes) -> bytes:
    packed = base64.b64encode(zlib.compress(content, 1))
    return b'%s%s">%s</script>\n' % (_OPENING, name.encode(), packed)


def _row(line: ResultLine) -> dict[str, Any] | None:
    if not isinstance(line, TriageResult | HuntResult):
        return None
    row: dict[str, Any] = {"path": line.path, "sha256": line.sha256, "status": line.status}
    if line.gap.reasons:
        row["unread"] = [(unmet.requirement, unmet.reason) for unmet in line.gap.reasons]
    if isinstance(line, HuntResult):
        terms = list(dict.fromkeys(hit.term for hit in line.hits if hit.term))
        rules = list(dict.fromkeys(hit.rule for hit in line.hits if hit.rule))
        score = len(terms) + len(rules)
        return row | {"outcome": line.outcome, "score": score, "terms": terms, "rules": rules}
    row |= line.identity
    row["parent"] = line.parent
    row["score"], row["reasons"] = rank(line), line.attention.reasons
    row["rules"] = list(dict.fromkeys(match.rule for match in line.yara))
    row["indicators"] = [f"{i.kind} {i.value}" for i in line.indicators if not i.boilerplate]
    return row
