"""A question as text: its answer and the evidence for it, or its gap and what to try next."""

from collections.abc import Iterable, Iterator

from rich.text import Text

from luduan.case.records import Evidence, Lead
from luduan.report.escape import shortened, visible
from luduan.report.prominence import STYLES
from luduan.runs.results import AskResult, Hit
from luduan_tools.contract.findings import Basis, Location

SHOWN_ANSWERS = 20
SHOWN_EVIDENCE = 2  # of one answer
SHOWN_LEADS = 6
SHOWN_LINES = 12
WIDTH = 300

_TOLD = ("hive", "algorithm", "access", "unit", "name", "class", "method", "host", "protocol")


def place(where: Location) -> str:
    parts = (
        where.member and f"in {where.member}",
        where.symbol and f"in {where.symbol}",
        where.packet is not None and f"packet {where.packet}",
        where.address is not None and f"at address {where.address:#x}",
        where.offset is not None and f"at offset {where.offset:#x}",
    )
    return ", ".join(part for part in parts if part)


def describe(hit: Hit, term: str) -> str:
    """`term` is the hit's own, as the format shows it."""
    offset = None if hit.offset is None else f"at {hit.offset:#x}"
    what = f"rule {hit.rule}" if hit.rule else term
    parts = (what, hit.member and f"in {hit.member}", hit.symbol, offset, hit.encoding)
    return " ".join(filter(None, parts))


def use(evidence: Evidence) -> str:
    """Why a finding has its kind."""
    about, kind = evidence.about, evidence.kind.replace("_", " ")
    if "label" in about:
        text = f'{kind} labelled "{about["label"]}"'
    elif "api" in about:
        text = f"{kind} passed to {about['api']}"
    elif evidence.basis is Basis.MATCH:
        text = f"{kind}, found by `{evidence.tool}`"
    else:
        text = (
            f"{kind} in use"
            if evidence.basis is Basis.USED
            else f"{kind}, read by `{evidence.tool}`"
        )
    details = [f"{name} {about[name]}" for name in _TOLD if name in about]
    return f"{text} ({', '.join(details)})" if details else text


def render(line: AskResult) -> Iterator[Text]:
    yield Text(visible(line.question), "bold")
    yield from _section("Understood as", [line.understood_as], "dim")
    if not line.answers:
        reasons = "; ".join(unmet.reason for unmet in line.gap.reasons)
        yield from _section(line.status, [reasons], STYLES[line.status])
    for answer in line.answers[:SHOWN_ANSWERS]:
        yield Text.assemble(_label("Answer", "green"), (visible(answer), "bold"))
        backing = [e for e in line.cited if e.id in line.evidence]
        own = [e for e in backing if e.supports == answer] or backing
        yield from _section("Evidence", _chains(own[:SHOWN_EVIDENCE], line))
    if (more := len(line.answers) - SHOWN_ANSWERS) > 0:
        yield from _section("", [f"and {more:,} more answers, in results.jsonl"])
    disputed = {id_ for conflict in line.conflicts for id_ in conflict.evidence}
    yield from _section(
        "Conflict", _chains([e for e in line.cited if e.id in disputed], line), "red"
    )
    on_the_way = [e for e in line.cited if e.id not in disputed and e.id not in line.evidence]
    yield from _section("On the way", _chains(on_the_way, line))
    yield from _section("Observed", line.ruled_out)
    yield from _section("Not read", line.caveats, "yellow")
    leads = [_lead(lead) for lead in line.leads[:SHOWN_LEADS]]
    if (more := len(line.leads) - SHOWN_LEADS) > 0:
        leads.append(f"and {more} more")
    yield from _section("Leads", leads)
    yield from _section("Try next", line.next_steps)
    yield Text()


def _chains(evidence: Iterable[Evidence], line: AskResult) -> Iterator[str]:
    for e in evidence:
        where = ", ".join(filter(None, (line.paths.get(e.sample), place(e.where))))
        value = "" if e.value == line.answer else f"{e.value}: "
        yield f"[{e.id}] {value}{use(e)}; {where}"
        yield from (f"  {step}" for step in e.chain)


def _lead(lead: Lead) -> str:
    where = place(lead.where)
    return f"{shortened(lead.value, WIDTH // 2)}: {lead.why}" + (f" ({where})" if where else "")


def _section(label: str, lines: Iterable[str], style: str = "") -> Iterator[Text]:
    listed = list(lines)
    if (more := len(listed) - SHOWN_LINES) > 0:
        listed[SHOWN_LINES:] = [f"and {more:,} more lines"]
    for index, text in enumerate(listed):
        yield Text.assemble(_label("" if index else label, style), visible(shortened(text, WIDTH)))


def _label(label: str, style: str) -> tuple[str, str]:
    return f"  {label:<15}", style
