"""A run as CSV that Excel opens as written: one row for each line of `results.jsonl`."""

import codecs
import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from luduan.case.records import Evidence
from luduan.report.answers import describe, place
from luduan.report.defang import defanged
from luduan.report.escape import visible
from luduan.runs.folder import RunFolder
from luduan.runs.results import RESULT_MODELS, AskResult, HuntResult, ResultLine, TriageResult
from luduan.runs.summary import State
from luduan_tools.meaning.kinds import INDICATOR_KINDS

CELL_LIMIT = 32_000  # Excel holds 32,767 UTF-16 units, and spills the rest into a new row
_CUT = " … (cut short; results.jsonl has the rest)"
# Where the list separator is a semicolon, Excel starts a cell after each, even within quotes.
_FORMULA = re.compile(r"""(^|;)(?=[\s"]*[=+\-@＝＋－＠])""")
# Text that Excel would round, strip of its zeros, or turn into a date or a time.
_ALTERED = re.compile(
    r"\d{12,}|0\d+|\d*\.\d*0|\d*\.\d{10,}|[\d.]+e[+-]?\d+|\d+(?:[-/:]\d+){1,2}", re.IGNORECASE
)

Cell = str | int | None | Iterable[str]
Columns = dict[str, Callable[[Any], Cell]]


def spreadsheet(folder: RunFolder) -> Iterator[bytes]:
    """The byte order mark is what tells Excel that this is UTF-8."""
    columns = _COLUMNS[RESULT_MODELS[folder.summary.order.command]]
    yield codecs.BOM_UTF8 + _record(columns)
    for line in folder.results():
        yield _record(column(line) for column in columns.values())
    if folder.summary.state is not State.FINISHED:
        warning = "The run did not finish. What it had not reached is missing from this list."
        yield _record([warning, *[None] * (len(columns) - 1)])


def _record(cells: Iterable[Cell]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerow(map(_inert, cells))
    return text.getvalue().encode()


def _inert(cell: Cell) -> str | int | None:
    if cell is None or isinstance(cell, int):
        return cell
    text = defanged(visible(cell if isinstance(cell, str) else " | ".join(cell)))
    text = f"'{text}" if _ALTERED.fullmatch(text.strip()[:100]) else _FORMULA.sub(r"\1'", text)
    if len(units := text.encode("utf-16-le")) > 2 * CELL_LIMIT:
        return units[: 2 * CELL_LIMIT].decode("utf-16-le", "ignore") + _CUT
    return text


def _fact(name: str) -> Callable[[TriageResult], Cell]:
    return lambda line: line.identity.get(name)


def _indicators(kind: str) -> Callable[[TriageResult], Cell]:
    return lambda line: (
        defanged(seen.value, kind) + ("" if seen.exact else " (end uncertain)")
        for seen in line.indicators
        if seen.kind == kind and not seen.boilerplate
    )


def _unresolved(line: ResultLine) -> Cell:
    return (unmet.reason for unmet in line.gap.reasons)


def _answers(line: AskResult) -> Cell:
    kinds = {evidence.value: evidence.kind for evidence in line.cited}
    return (defanged(answer, kinds.get(answer)) for answer in line.answers)


def _evidence(line: AskResult) -> Cell:
    def told(evidence: Evidence) -> str:
        path = line.paths.get(evidence.sample, evidence.sample)
        return f"{evidence.id}: {path} {place(evidence.where)}".strip()

    return (told(evidence) for evidence in line.cited if evidence.id in line.evidence)


_COLUMNS: dict[type[ResultLine], Columns] = {
    TriageResult: {
        "path": lambda line: line.path,
        "status": lambda line: line.status,
        "type": _fact("type"),
        "size": _fact("size"),
        "attention": lambda line: line.attention.score,
        "reasons": lambda line: line.attention.reasons,
        "rules": lambda line: list(dict.fromkeys(match.rule for match in line.yara)),
        "unresolved": _unresolved,
        "sha256": lambda line: line.sha256,
        **{name: _fact(name) for name in ("sha1", "md5", "imphash")},
        "parent": lambda line: line.parent,
        **{f"seen_{kind}": _indicators(kind) for kind in sorted(INDICATOR_KINDS)},
    },
    HuntResult: {
        "path": lambda line: line.path,
        "outcome": lambda line: line.outcome,
        "status": lambda line: line.status,
        "scope": lambda line: line.scope,
        "hits": lambda line: (describe(x, defanged(x.term or "", None)) for x in line.hits),
        "unresolved": _unresolved,
        "sha256": lambda line: line.sha256,
    },
    AskResult: {
        "question": lambda line: line.question,
        "understood_as": lambda line: line.understood_as,
        "status": lambda line: line.status,
        "answers": _answers,
        "evidence": _evidence,
        "leads": lambda line: (f"{defanged(x.value, None)} ({x.why})" for x in line.leads),
        "conflicts": lambda line: (conflict.description for conflict in line.conflicts),
        "ruled_out": lambda line: line.ruled_out,
        "caveats": lambda line: line.caveats,
        "unresolved": _unresolved,
        "stop_reason": lambda line: line.stop_reason,
    },
}
