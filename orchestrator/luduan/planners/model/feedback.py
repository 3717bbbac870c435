"""What a model or an MCP client is told of an action: never just that it succeeded."""

import json
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

from luduan.case.events import Step
from luduan.case.machine import Case
from luduan.case.records import Gain, Gap, Outcome, Source, ZeroReason
from luduan.case.standing import SHOWN_CAUSES
from luduan.planners.model.replies import with_each_text
from luduan.report.escape import shortened
from luduan_tools.contract.actions import Result
from luduan_tools.contract.findings import Finding

SHOWN_NO_MATCHES = 10
SHOWN_CHAIN = 8
SHOWN_UNTRIED = 8
SHORT = 200  # characters of a cause, a query or a reason

Row = dict[str, Any]
Ids = Mapping[str, str]  # each sample's short id, by SHA-256

_WHY = {
    Gain.CONFLICT: "a finding contradicts what was held",
    Gain.NEW_EVIDENCE: "a requirement accepted a new finding",
    Gain.NEW_FACT: "a needed fact was filled",
    Gain.SCOPE_REDUCTION: "a place where the answer could be was ruled out",
    ZeroReason.IRRELEVANT: "irrelevant: no open requirement accepts what it saw",
    ZeroReason.DUPLICATE: "duplicate: this was already known",
    ZeroReason.UNGROUNDED: "ungrounded: the query is not from the question or the evidence",
    ZeroReason.UNDEFINED_SCOPE: "undefined scope: it names nothing in this exhibit",
    ZeroReason.INCOMPLETE: "incomplete: not all of the scope was covered",
    ZeroReason.FAILED: "failed: the tool did not complete",
    ZeroReason.REFUSED: "refused: it was not run",
}


def verdict(step: Step, ids: Ids) -> Row:
    """The runtime's own words, with nothing from a sample."""
    seen = step.observation
    remembered = seen.result is Outcome.NO_MATCH and seen.source is not Source.LIVE
    return {
        "action": seen.id,
        "tool": seen.operation,
        "sample": ids.get(seen.sample),
        "execution": seen.execution,
        "coverage": seen.coverage,
        "result": seen.result,
        **({"remembered": True} if remembered else {}),
        **({"remembered_from": seen.remembered_from} if seen.remembered_from else {}),
        "information_gain": seen.information_gain,
        "gain_reason": _WHY[seen.zero_reason or seen.information_gain],
    }


def named(sample: str, ids: Ids) -> str:
    return ids.get(sample, "a file that a program unpacked")


def causes(result: Result) -> list[str]:
    return [shortened(cause, SHORT) for cause in result.causes[:SHOWN_CAUSES]]


def gap_of(gap: Gap) -> Row:
    reasons = [shortened(f"{u.requirement}: {u.reason}", 2 * SHORT) for u in gap.reasons]
    return gap.model_dump() | {"reasons": reasons}


def no_matches(case: Case, ids: Ids) -> list[str]:
    """The latest. Each says what one method did not find, and not what a file lacks."""
    missed = (s.observation for s in case.steps if s.observation.result is Outcome.NO_MATCH)
    lines = (
        f"{o.operation} on {named(o.sample, ids)} in {o.scope}: {o.query or 'what it looks for'}"
        for o in missed
    )
    return [shortened(line, SHORT) for line in dict.fromkeys(lines)][-SHOWN_NO_MATCHES:]


def untried(case: Case, tools: Iterable[str], ids: Ids) -> list[str]:
    """What is left, on the exhibits that the question is about."""
    wants = [want for inquiry in case.ledger.inquiries for want in inquiry.requirement.wants]
    meant, offered = {sample for want in wants for sample in want.samples or ids}, set(tools)
    left = (
        f"{t} on {ids[s]}"
        for t, s in case.gate.untried()
        if t in offered and s in ids and s in meant
    )
    return list(islice(left, SHOWN_UNTRIED))


def rows(result: Result, ids: Ids, width: int) -> Iterator[Row]:
    """All that a result holds, in rows whose strings are at most `width` long."""
    for name, value in result.facts.items():
        yield from _fact_rows(name, value, width) if value is not None else ()
    for member in result.members:
        row = {"member": member.name, "id": ids.get(member.sha256 or ""), "type": member.type}
        yield short(row | {"size": member.size, "unread": member.unread}, width)
    yield from (short(finding_row(finding), width) for finding in result.findings)


def finding_row(finding: Finding) -> Row:
    row = {"kind": finding.kind, "value": finding.value, "basis": finding.basis.value}
    more = {"about": finding.about or None, "chain": list(finding.chain[:SHOWN_CHAIN]) or None}
    return row | finding.where.model_dump() | more


def page(every: Iterable[Row], size: int) -> tuple[list[Row], bool]:
    """The first rows that fit in `size` bytes of JSON, at least one, and whether more follow."""
    taken: list[Row] = []
    for row in every:
        size -= len(json.dumps(row, ensure_ascii=False).encode()) + 2
        if size < 0 and taken:
            return taken, True
        taken.append(row)
    return taken, False


def sample_text(steps: Iterable[Step]) -> Iterator[str]:
    """Every string that these actions took from a sample."""
    for result in (step.result for step in steps):
        yield from (
            *_texts(result.facts),
            *result.causes,
            *(member.name for member in result.members),
        )
        yield from (finding.value for finding in result.findings)
        for finding in result.findings:
            yield from (*map(str, finding.about.values()), *finding.chain)
            yield from filter(None, (finding.where.symbol, finding.where.member))


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _texts(each)


def _fact_rows(name: str, value: Any, width: int) -> Iterator[Row]:
    if not isinstance(value, dict | list) or len(json.dumps(value)) <= width:
        yield short({"fact": name, "value": value}, width)
    elif isinstance(value, dict):
        for key, each in value.items():
            yield from _fact_rows(f"{name}.{key}", each, width)
    else:
        for each in value:
            yield from _fact_rows(name, each, width)


def short(row: Row, width: int) -> Row:
    filled = {key: value for key, value in row.items() if value is not None}
    cut: Row = with_each_text(filled, lambda text: shortened(text, width))
    return cut
