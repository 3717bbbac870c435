"""Examines each distinct sample once, however many paths lead to it."""

import asyncio
import hashlib
from collections.abc import Mapping

from luduan.case.brief import Brief, Check, Examine
from luduan.case.machine import Case
from luduan.case.records import Gap, StopReason
from luduan.errors import UsageError
from luduan.planners.examine import ExaminePlanner
from luduan.runs.run import Run
from luduan.runs.samples import Sample
from luduan.runs.scratch import Scratch
from luduan.settings import Settings
from luduan_tools.contract.actions import Action, Execution, Result
from luduan_tools.contract.findings import Frozen


class Examined(Frozen):
    """What came of a sample's own case, before its members are looked at."""

    gap: Gap
    reason: StopReason
    results: dict[str, Result]  # by tool
    origin: Action | None = None  # the action that gave its members

    @classmethod
    def of(cls, case: Case) -> "Examined":
        assert case.report
        return cls(
            gap=case.report.gap,
            reason=case.report.reason,
            results={step.action.tool: step.result for step in case.steps},
            origin=next((step.action for step in case.steps if step.result.members), None),
        )

    def __add__(self, other: "Examined") -> "Examined":
        return Examined(
            gap=self.gap + other.gap,
            reason=self.reason if self.gap.unresolved else other.reason,
            results=self.results | other.results,
            origin=self.origin or other.origin,
        )


def brief_of(settings: Settings, checks: Mapping[str, tuple[Check, ...]]) -> Brief:
    return Brief(
        requirements=tuple(Examine(name=name, checks=each) for name, each in checks.items()),
        max_actions=settings.max_actions,
        timeout=settings.timeout,
    )


def unpack_check(settings: Settings, *, names: bool = False) -> Check:
    return Check(tool="unpack", params=settings.unpack_limits | ({"names": True} if names else {}))


def case_of(sample: Sample, variant: str) -> tuple[str, str]:
    """The key and the name of the case that examines a sample."""
    if not (variant or sample.parts):
        return sample.sha256, sample.sha256[:24]
    told = f"{variant} {[(part.name, part.size) for part in sample.parts]}"
    digest = hashlib.sha256(told.encode()).hexdigest()
    return sample.sha256 + digest, f"{sample.sha256[:24]}-{digest[:8]}"


class Examiner:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._done = Scratch()
        self._under_way: dict[str, asyncio.Event] = {}

    async def examine(self, sample: Sample, brief: Brief, variant: str = "") -> Examined:
        """`variant` tells apart the briefs under which one sample may be examined in this run."""
        key, name = case_of(sample, variant)
        while under_way := self._under_way.get(key):
            await under_way.wait()
        if done := self._done.get(key):
            return Examined.model_validate_json(done)
        under_way = self._under_way[key] = asyncio.Event()
        try:
            examined = await self._drive(name, sample, brief)
            if not examined.gap.unresolved or sample.root.unreadable() is None:
                self._done.put(key, examined.model_dump_json(exclude_none=True).encode())
            return examined
        finally:
            del self._under_way[key]
            under_way.set()

    def close(self) -> None:
        self._done.close()

    async def _drive(self, name: str, sample: Sample, brief: Brief) -> Examined:
        planner = ExaminePlanner(sample.parts, sample.blob.head if sample.blob else b"")
        case = await self._run.drive(name, brief, {sample.sha256: sample}, planner)
        for step in case.steps:
            if step.action.asset and step.result.execution is Execution.REFUSED:
                raise UsageError("; ".join(step.result.causes))  # no sample would fare better
        return Examined.of(case)
