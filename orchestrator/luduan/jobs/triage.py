"""Triage: identity, structure, members, indicators and rules, for every file."""

import hashlib
from collections.abc import Iterable
from contextlib import closing
from typing import Any

from luduan.case.brief import Check
from luduan.case.records import Gap, Status, StopReason, Unmet
from luduan.inputs.files import AnyPath, existing
from luduan.jobs import absolute
from luduan.jobs.attention import attention
from luduan.jobs.examine import Examined, Examiner, brief_of, unpack_check
from luduan.jobs.rulesets import RuleChecks, load_rules
from luduan.jobs.tree import Explorer, Node
from luduan.jobs.window import each_input, width
from luduan.runs.results import Indicator, RuleMatch, TriageResult
from luduan.runs.run import Run
from luduan.runs.samples import Sample
from luduan.runs.summary import Order
from luduan.settings import Settings
from luduan_tools.catalogue import CATALOGUE
from luduan_tools.contract.findings import Basis, Finding
from luduan_tools.formats import misleading
from luduan_tools.meaning.kinds import INDICATOR_KINDS

_READERS = tuple(
    Check(tool=tool.name) for tool in CATALOGUE.values() if tool.mandatory and tool.reads
)
_UNKNOWN_FACTS = dict.fromkeys(("type", "size", "md5", "sha1"))


class Triage:
    def __init__(self, paths: AnyPath | Iterable[AnyPath], settings: Settings) -> None:
        self._paths = existing(paths)
        self._rules = load_rules(settings)
        asked = hashlib.sha256(self._rules.content).hexdigest()
        self.order = Order(command="triage", inputs=absolute(self._paths), asked=asked)

    async def work(self, run: Run) -> None:
        settings, rules = run.settings, RuleChecks(run, self._rules)
        scans = {"indicators": (Check(tool="indicators"),), **rules.by_content}
        reading = {"structure": _READERS, "members": (unpack_check(settings),)}
        whole = brief_of(settings, {"identity": (Check(tool="identify"),), **reading, **scans})
        plain = brief_of(settings, scans)

        async def examine(sample: Sample) -> Examined:
            examined = await examiner.examine(sample, plain if sample.parts else whole)
            return await rules.add_by_path(examiner, sample, examined)

        async def read(sample: Sample) -> list[TriageResult]:
            root = await explorer.explore(sample)
            if root.gap.unresolved and (cause := sample.unreadable()):
                return _unreadable(sample.path, cause)
            return [_line(node) for node in root.walk()]

        def deliver(lines: list[TriageResult]) -> None:
            for line in lines:
                run.publish(line)

        explorer = Explorer(examine, settings, width(run), bundled=not rules.by_path)
        with closing(Examiner(run)) as examiner:
            await each_input(run, self._paths, read, _unreadable, deliver)


def _unreadable(path: str, cause: str) -> list[TriageResult]:
    gap = Gap.of(1, Unmet(requirement="input", reason=cause))
    failed = TriageResult(
        path=path,
        status=Status.FAILED,
        stop_reason=StopReason.EXHAUSTED,
        gap=gap,
        facts=dict(_UNKNOWN_FACTS),
    )
    return [failed]


def _line(node: Node) -> TriageResult:
    sample = node.sample
    facts: dict[str, Any] = dict(_UNKNOWN_FACTS)
    for result in node.examined.results.values():
        facts |= result.facts
    findings = list(node.findings())
    if facts["type"] and (note := misleading(sample.path.rpartition("!")[2], facts["type"])):
        facts["misleading_extension"] = note
    matches = tuple(
        RuleMatch(rule=f.value, metadata=f.about, where=f.where)
        for f in findings
        if f.kind == "rule"
    )
    indicators = _indicators(findings)
    return TriageResult(
        status=Status.PARTIAL if node.gap.unresolved else Status.COMPLETE,
        stop_reason=node.stop_reason,
        gap=node.gap,
        path=sample.path,
        sha256=sample.sha256,
        parent=sample.parent.sha256 if sample.parent else None,
        attention=attention(facts, matches, indicators, node.examined.gap),
        facts=facts,
        indicators=indicators,
        yara=matches,
        members=tuple(node.members),
        findings=tuple(f for f in findings if f.kind != "rule" and f.kind not in INDICATOR_KINDS),
    )


def _indicators(findings: list[Finding]) -> tuple[Indicator, ...]:
    """Each value once. What a reader states of it outranks what a scan saw."""
    best: dict[tuple[str, str], Finding] = {}
    for finding in findings:
        if finding.kind in INDICATOR_KINDS:
            held = best.setdefault((finding.kind, finding.value), finding)
            if held.basis is Basis.SEEN and finding.basis is not Basis.SEEN:
                best[finding.kind, finding.value] = finding
    return tuple(
        Indicator(
            kind=finding.kind,
            value=finding.value,
            where=finding.where,
            boilerplate=bool(finding.about.get("boilerplate")),
            exact=bool(finding.about.get("exact", True)),
        )
        for finding in best.values()
    )
