"""Builds each line of results again from the replayed cases, as its job built it."""

import asyncio
import hashlib
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import zip_longest
from os.path import basename

from luduan.case.machine import Case
from luduan.case.records import Status
from luduan.errors import LuduanError
from luduan.inputs.files import as_text
from luduan.jobs import hunt, triage
from luduan.jobs.answer import result_of
from luduan.jobs.examine import Examined, case_of
from luduan.jobs.excerpts import excerpt
from luduan.jobs.tree import Explorer, Node
from luduan.jobs.verify.verdict import Verdict
from luduan.runs.folder import RESULTS, SUMMARY, RunFolder
from luduan.runs.provenance import Provenance
from luduan.runs.results import AskResult, HuntResult, ResultLine, TriageResult
from luduan.runs.samples import Sample
from luduan.settings import Settings
from luduan_workers.blobs import Spool

_EMPTY = hashlib.sha256().hexdigest()
_LIMITS = ("max_depth", "max_members", "max_expanded")


def check_results(
    folder: RunFolder, cases: Mapping[str, Case], inputs: Mapping[str, list[str]], verdict: Verdict
) -> None:
    lines = list(folder.results())
    verdict.checked["results"] = len(lines)
    if folder.summary.order.bulk:
        derived = asyncio.run(_Files(folder, cases, inputs).lines(lines))
    else:
        derived = list(_answers(lines, cases, inputs))
    for number, (line, expected) in enumerate(zip_longest(lines, derived), 1):
        place = f"{RESULTS}, line {number}"
        if line is None or expected is None:
            verdict.fault(f"{place} is missing." if expected else f"{place} is not in the journal.")
            break
        if isinstance(line, AskResult):
            line = line.model_copy(update={"excerpts": {}})  # `check_excerpts` has seen to them
        verdict.compare(place, line, expected)
    if Counter(str(line.status) for line in lines) != +Counter(folder.summary.status):
        verdict.fault(f"{SUMMARY}: its counts by status are not those of {RESULTS}.")


def check_excerpts(folder: RunFolder, provenance: Provenance, verdict: Verdict) -> None:
    for line in () if folder.summary.order.bulk else folder.results():
        assert isinstance(line, AskResult)
        for evidence, shown in line.excerpts.items():
            with suppress(LuduanError):
                blob = provenance.blob(shown.sample)
                if shown == excerpt(blob, shown.offset, len(shown.content) // 2):
                    continue
            verdict.fault(f"{RESULTS}: the bytes shown for {evidence} are not those of the file.")


def _answers(
    lines: list[ResultLine], cases: Mapping[str, Case], inputs: Mapping[str, list[str]]
) -> Iterator[AskResult]:
    """A path is taken as recorded, if it ends in a name that the journal gives that sample."""
    names = {
        sha256: [as_text(basename(path)) for path in paths] for sha256, paths in inputs.items()
    }
    for member in (m for case in cases.values() for s in case.steps for m in s.result.members):
        names.setdefault(member.sha256 or "", []).append(member.name)
    paths = {sha256: known[0] for sha256, known in names.items()}
    for line in lines:
        assert isinstance(line, AskResult)
        paths |= {s: p for s, p in line.paths.items() if p.endswith(tuple(names.get(s, ())))}
    return (result_of(case, paths) for case in cases.values() if case.ledger.inquiries)


class _Files:
    def __init__(
        self, folder: RunFolder, cases: Mapping[str, Case], inputs: Mapping[str, list[str]]
    ) -> None:
        self._cases, self._scope, self._spool = cases, "file", Spool()
        self._inputs = Counter(
            (sha256, as_text(basename(path))) for sha256, paths in inputs.items() for path in paths
        )
        limits = Settings.of(**{name: folder.summary.settings.get(name) for name in _LIMITS})
        bundled = any(step.action.parts for case in cases.values() for step in case.steps)
        self._explorer = Explorer(self._examine, limits, 1, bundled)

    async def lines(self, recorded: list[ResultLine]) -> list[ResultLine | None]:
        """What the recorded lines should be. None stands for one that nothing backs."""
        derived: list[ResultLine | None] = []
        for line in recorded:
            assert isinstance(line, TriageResult | HuntResult)
            if line.status is Status.FAILED and line.sha256 is None and _is_bare(line):
                derived.append(line)  # an input that could not be read claims nothing
            elif isinstance(line, HuntResult):
                self._scope = line.scope
                root = await self._explore(line.path, line.sha256)
                derived.append(hunt.line_of(root, line.scope) if root else None)
            elif line.parent is None:
                root = await self._explore(line.path, line.sha256)
                derived += map(triage.line_of, root.walk()) if root else [None]
        failed = {
            basename(getattr(line, "path", "")) for line in recorded if line.status is Status.FAILED
        }
        for (sha256, name), left in self._inputs.items():
            if left and name not in failed and (root := await self._explore(name, sha256)):
                derived.append(triage.line_of(root))
        return derived

    async def _explore(self, path: str, sha256: str | None) -> Node | None:
        key = (sha256 or "", basename(path))
        if not self._inputs[key]:
            return None
        self._inputs[key] -= 1
        try:
            size = int(sha256 != _EMPTY)  # all that matters of it here
            return await self._explorer.explore(Sample(path, key[0], size, self._spool))
        except KeyError:
            return None

    async def _examine(self, sample: Sample) -> Examined:
        def case(variant: str) -> Case | None:
            return self._cases.get(case_of(sample, variant)[1])

        if not hunt.in_scope(sample, self._scope):
            own, by_path = case(hunt.OUTSIDE_THE_SCOPE), None
        else:
            deep = case(triage.DEEP) if triage.runs_alone(sample) else None
            own, by_path = deep or case(""), case(f"as {sample.path}")
        if own is None:
            raise KeyError(sample.sha256)
        return Examined.of(own) + Examined.of(by_path) if by_path else Examined.of(own)


def _is_bare(line: TriageResult | HuntResult) -> bool:
    if isinstance(line, HuntResult):
        return not line.hits and line.outcome == "incomplete"
    return not (line.indicators or line.yara or line.members or any(line.facts.values()))
