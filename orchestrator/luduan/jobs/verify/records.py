"""Compares the folder's observations, facts, evidence and claims with those of the replay."""

from collections.abc import Iterable

from pydantic import BaseModel

from luduan.case.events import Step, Stop
from luduan.case.records import Claim, Evidence, Facts, Observation
from luduan.jobs.verify.verdict import Verdict
from luduan.runs.folder import RECORDS, RunFolder
from luduan.runs.lines import as_line

_COUNTED: dict[type[BaseModel], str] = {Evidence: "evidence", Claim: "claims"}


class Records:
    def __init__(self, folder: RunFolder, verdict: Verdict) -> None:
        self._verdict = verdict
        self._unmatched: dict[tuple[type[BaseModel], str], list[bytes]] = {}
        for model in RECORDS:
            for record in folder.records(model):
                self._unmatched.setdefault((model, _name(record)), []).append(as_line(record))

    def check_step(self, step: Step) -> None:
        self._check([step.observation, *filter(None, [step.facts]), *step.evidence])

    def check_stop(self, stop: Stop) -> None:
        self._check(stop.claims)

    def finish(self) -> None:
        for (model, name), lines in self._unmatched.items():
            if lines:
                self._verdict.fault(f"{RECORDS[model]}: nothing in the journal gives {name}.")

    def _check(self, derived: Iterable[BaseModel]) -> None:
        for record in derived:
            model, name = type(record), _name(record)
            self._verdict.checked[_COUNTED.get(model, "other")] += 1
            if not (lines := self._unmatched.get((model, name))):
                self._verdict.fault(f"{RECORDS[model]}: {name} is missing.")
            elif (line := lines.pop(0)) != as_line(record):
                recorded = model.model_validate_json(line)
                self._verdict.compare(f"{RECORDS[model]}, {name}", recorded, record)


def _name(record: BaseModel) -> str:
    if isinstance(record, Claim):
        return f"the claim {record.value!r} of {record.case}"
    if isinstance(record, Facts):
        return f"the facts of {record.action}"
    assert isinstance(record, Evidence | Observation)
    return record.id
