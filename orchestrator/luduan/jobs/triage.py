"""Triage: identity, structure, members, indicators and rules, for every file."""

import hashlib
import re
from collections.abc import Iterable
from contextlib import closing
from typing import Any

from luduan.case.brief import Check
from luduan.case.records import Gap, Status, StopReason, Unmet
from luduan.inputs.files import AnyPath, existing
from luduan.inputs.rules import load_rules
from luduan.jobs import absolute
from luduan.jobs.attention import attention
from luduan.jobs.examine import Examined, Examiner, brief_of, unpack_check
from luduan.jobs.rulesets import RuleChecks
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

DEEP = "deep"

_READERS = tuple(
    Check(tool=tool.name) for tool in CATALOGUE.values() if tool.mandatory and tool.reads
)
_RUN_TIME = (Check(tool="emulate"), Check(tool="evaluate"))
_URL = r"[a-z][a-z0-9+.-]{1,15}://[^\s/]+\S*"
_UNKNOWN_FACTS = dict.fromkeys(("type", "size", "md5", "sha1"))


class Triage:
    def __init__(
        self, paths: AnyPath | Iterable[AnyPath], settings: Settings, *, deep: bool = False
    ) -> None:
        self._paths = existing(paths)
        self._rules = load_rules(settings.rules)
        self._deep = deep
        asked = hashlib.sha256(self._rules.content + b"deep" * deep).hexdigest()
        self.order = Order(command="triage", inputs=absolute(self._paths), asked=asked)

    async def work(self, run: Run) -> None:
        settings, rules = run.settings, RuleChecks(run, self._rules)
        scans = {"indicators": (Check(tool="indicators"),), **rules.by_content}
        reading = {"structure": _READERS, "members": (unpack_check(settings),)}
        checks = {"identity": (Check(tool="identify"),), **reading, **scans}
        whole = brief_of(settings, checks)
        deep = brief_of(settings, checks | {"run time": _RUN_TIME})
        plain = brief_of(settings, scans)

        async def examine(sample: Sample) -> Examined:
            if self._deep and runs_alone(sample):
                examined = await examiner.examine(sample, deep, DEEP)
            else:
                examined = await examiner.examine(sample, plain if sample.parts else whole)
            return await rules.add_by_path(examiner, sample, examined)

        async def read(sample: Sample) -> list[TriageResult]:
            root = await explorer.explore(sample)
            if root.gap.unresolved and (cause := sample.unreadable()):
                return _unreadable(sample.path, cause)
            return [line_of(node) for node in root.walk()]

        def deliver(lines: list[TriageResult]) -> None:
            for line in lines:
                run.publish(line)

        explorer = Explorer(examine, settings, width(run), bundled=not rules.by_path)
        with closing(Examiner(run)) as examiner:
            await each_input(run, self._paths, read, _unreadable, deliver)


def runs_alone(sample: Sample) -> bool:
    """An app's Dalvik code is evaluated as part of the app, with its manifest and assets."""
    parent = sample.parent
    in_an_app = (
        parent
        and (parent.type or "apk") == "apk"
        and sample.path.startswith(f"{parent.path}!classes")
    )
    return not (sample.parts or (in_an_app and sample.type == "dex"))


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


def line_of(node: Node) -> TriageResult:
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
        findings=tuple(filter(_says_more, findings)),
    )


def _says_more(finding: Finding) -> bool:
    """Whether a finding holds more than its entry among the rules or the indicators."""
    if finding.kind in INDICATOR_KINDS:
        return finding.basis in (Basis.USED, Basis.UNKNOWN)
    return finding.kind != "rule"


def _as_indicator(finding: Finding) -> str | None:
    """The kind of indicator that a finding is, if it is one."""
    kind, value = finding.kind, finding.value
    if finding.basis is Basis.UNKNOWN:
        return None
    if kind in INDICATOR_KINDS:
        return kind
    if kind == "host" and finding.basis is Basis.USED:
        return "ip" if re.fullmatch(r"[\d.]+|.*:.*", value) else "domain"
    if kind in ("file", "directory") and re.search(r"[\\/]", value):
        return "path"
    return "url" if kind == "decoded" and re.fullmatch(_URL, value) else None


def _indicators(findings: list[Finding]) -> tuple[Indicator, ...]:
    """Each value once. What a reader states of it outranks what a scan saw."""
    best: dict[tuple[str, str], Finding] = {}
    for finding in findings:
        if kind := _as_indicator(finding):
            held = best.setdefault((kind, finding.value), finding)
            if held.basis is Basis.SEEN and finding.basis is not Basis.SEEN:
                best[kind, finding.value] = finding
    return tuple(
        Indicator(
            kind=kind,
            value=finding.value,
            where=finding.where,
            boilerplate=bool(finding.about.get("boilerplate")),
            exact=bool(finding.about.get("exact", True)),
        )
        for (kind, _), finding in best.items()
    )
