"""Verify: checks a run folder against the original files, trusting nothing that it records.

The exhibits are hashed, each recorded action is run again, the journal is replayed through a new
case machine, and every record and line of results is compared with what that gives.
"""

from pathlib import Path

from luduan.case.events import Step, Stop
from luduan.case.machine import Case
from luduan.errors import LuduanError
from luduan.jobs.verify.actions import Rerun
from luduan.jobs.verify.records import Records
from luduan.jobs.verify.results import check_excerpts, check_results
from luduan.jobs.verify.verdict import Verdict
from luduan.runs.folder import JOURNAL, RunFolder
from luduan.runs.journal import replay
from luduan.runs.provenance import Provenance
from luduan.runs.summary import State
from luduan.settings import Settings
from luduan_tools.fingerprint import fingerprint
from luduan_workers.sandbox.launch import Launched
from luduan_workers.sandbox.supervisor import Sandbox

# What a case machine raises when it is given events that it did not make.
_OUT_OF_ORDER = (AssertionError, KeyError, IndexError, ValueError)


def verify_run(run: Path, settings: Settings, launched: Launched | None = None) -> Verdict:
    folder, verdict = RunFolder(run), Verdict()
    if folder.summary.state is not State.FINISHED:
        raise LuduanError("The run did not finish. Run the same command with the same -o first.")
    timeout = max(settings.timeout, float(folder.summary.settings.get("timeout", 0)))
    settings = settings.model_copy(update={"timeout": timeout})
    with Sandbox(confined=not settings.no_sandbox, launched=launched) as sandbox:
        try:
            provenance = Provenance(folder.journal(), sandbox, settings)
        except _OUT_OF_ORDER:
            verdict.fault(f"{JOURNAL} does not replay: a line was changed, moved or removed.")
            return verdict
        rerun, records = Rerun(folder, provenance, verdict), Records(folder, verdict)
        cases: dict[str, Case] = {}
        for case, instruction in replay(folder.journal()):
            if isinstance(instruction, Step):
                rerun.check(instruction)
                records.check_step(instruction)
            elif isinstance(instruction, Stop):
                records.check_stop(instruction)
                cases[case.name] = case
        check_excerpts(folder, provenance, verdict)
    records.finish()
    check_results(folder, cases, provenance.names, verdict)
    if verdict.faults and folder.summary.versions.get("tools") != fingerprint():
        verdict.note = "The run was made with other versions of the tools, which may be the cause."
    return verdict
