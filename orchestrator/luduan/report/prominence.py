"""How much a result stands out: its place in a list, and its colour in a terminal."""

from luduan.case.records import Status
from luduan.runs.results import HuntOutcome, HuntResult, ResultLine, TriageResult

STYLES = {
    Status.COMPLETE: "green",
    Status.PARTIAL: "yellow",
    Status.FAILED: "red",
    HuntOutcome.FOUND: "bold magenta",
    HuntOutcome.INCOMPLETE: "yellow",
    HuntOutcome.NO_MATCH: "dim",
}
_UNREADABLE = 10  # above a file that only holds addresses, below any sign of a trick


def rank(line: ResultLine) -> int:
    if isinstance(line, HuntResult):
        distinct = len({hit.term or hit.rule for hit in line.hits})
        return 1 + distinct if distinct else int(line.outcome is HuntOutcome.INCOMPLETE)
    assert isinstance(line, TriageResult)
    return line.attention.score + _UNREADABLE * (line.status is Status.FAILED)
