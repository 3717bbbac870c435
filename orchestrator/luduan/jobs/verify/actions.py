"""Hashes the exhibits, and runs each recorded action on them again."""

from luduan.case.events import Step
from luduan.case.queries import identity_of
from luduan.case.records import Source
from luduan.errors import LuduanError
from luduan.jobs.verify.verdict import Verdict, differences
from luduan.runs.folder import ASSETS, JOURNAL, RunFolder
from luduan.runs.provenance import Provenance
from luduan_tools.archives.passwords import LOCKED
from luduan_tools.catalogue import CATALOGUE, OUTSIDE
from luduan_tools.contract.actions import Action, Execution, Result
from luduan_workers.blobs import Blob


class Rerun:
    def __init__(self, folder: RunFolder, provenance: Provenance, verdict: Verdict) -> None:
        self._folder, self._provenance, self._verdict = folder, provenance, verdict
        self._agreed: set[tuple[str, int]] = set()
        for fault in provenance.changed_inputs():
            verdict.fault(fault)
        verdict.checked["exhibits"] = sum(map(len, provenance.inputs.values()))

    def check(self, step: Step) -> None:
        action, recorded = step.action, _comparable(step.result)
        completed = step.result.execution is Execution.COMPLETED
        gave = step.result.findings or step.result.facts or step.result.members
        if step.observation.source is Source.GATE or not (completed or gave):
            return
        if action.tool in OUTSIDE and not step.evidence:
            return  # it gave only leads, and takes a minute
        if (key := (identity_of(action), hash(repr(recorded)))) in self._agreed:
            return
        self._agreed.add(key)
        try:
            self._load_asset(action)
            result = self._provenance.run(action).result
        except LuduanError as error:
            self._verdict.fault(str(error))
            return
        self._verdict.checked["actions"] += 1
        place = f"{JOURNAL}, action {step.observation.id} ({action.tool})"
        if _locked(result) > _locked(step.result) and CATALOGUE[action.tool].takes_passwords:
            self._verdict.fault(f"{place}: the archive does not open; give --password.")
        elif completed and result.execution is not Execution.COMPLETED:
            self._verdict.fault(f"{place} did not complete again: {'; '.join(result.causes)}")
        elif difference := next(differences("", recorded, _comparable(result)), None):
            self._verdict.fault(f"{place}: {difference}")

    def _load_asset(self, action: Action) -> None:
        if action.asset and action.asset not in self._provenance.blobs:
            name = f"{ASSETS}/{action.asset}"
            try:
                blob = Blob.of_file(str(self._folder.path / name))
            except OSError:
                raise LuduanError(f"{name}, the run's rules or terms, is missing.") from None
            if blob.sha256 != action.asset:
                raise LuduanError(f"{name}, the run's rules or terms, has changed.")
            self._provenance.blobs[action.asset] = blob


def _locked(result: Result) -> int:
    return sum(cause.endswith(LOCKED) for cause in result.causes)


def _comparable(result: Result) -> dict[str, object]:
    """The order of a search's hits depends on which terms the index spared."""
    plain = result.model_dump(mode="json", include={"coverage", "facts", "findings", "members"})
    plain["findings"].sort(key=lambda f: (f["kind"], f["value"], repr(f["where"]), f["basis"]))
    return plain
