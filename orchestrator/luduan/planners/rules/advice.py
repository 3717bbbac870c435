"""What to try next, for a question that stays open."""

import shlex
from collections.abc import Iterator, Mapping

from luduan.case.machine import Case
from luduan.questions import Understanding
from luduan.questions.subjects import SUBJECTS
from luduan.runs.samples import Sample
from luduan_tools.contract.actions import Coverage
from luduan_tools.contract.findings import Basis

_SUPPLY = "Find it where the program was run: a process log, a memory image or a capture."


def next_steps(
    understanding: Understanding, case: Case, samples: Mapping[str, Sample]
) -> tuple[str, ...]:
    if understanding.sure:
        return tuple(dict.fromkeys(_after_looking(case, samples)))
    nearest = (f"--find {kind} gives the {SUBJECTS[kind].title}." for kind in understanding.nearest)
    return (*nearest, "Ask in other words, or choose from `luduan kinds`.")


def _after_looking(case: Case, samples: Mapping[str, Sample]) -> Iterator[str]:
    (inquiry,) = case.ledger.inquiries
    find, leads = inquiry.requirement, inquiry.leads
    if inquiry.conflicts:
        yield "Compare the evidence of each side with a capture or log of the program at work."
    if any("--password" in cause for cause in find.unread):
        yield "Give the archive's password with --password."
    if find.whole and find.unread and leads:
        yield "Name the exhibit that is meant in the question."
    if inquiry.depends_on_input and not find.whole:
        yield _SUPPLY
    elif leads and not find.whole:
        yield f"See where a lead occurs: luduan hunt PATH --term {shlex.quote(leads[0].value)}"
    if not find.wants:
        yield "Add an exhibit that could hold it. `luduan triage` lists what each one is."
    for step in case.steps:
        if step.action.tool in ("emulate", "evaluate") and step.action in find.reach:
            name = samples[step.action.sample].path
            if step.result.coverage is Coverage.PARTIAL:
                yield f"If {name} is packed or damaged, ask about an unpacked or whole copy."
            if any(finding.basis is Basis.USED for finding in step.result.findings):
                yield "`luduan triage --deep` lists every value that the program was seen to use."
    if find.wants and not leads:
        yield "Search for a value that you suspect: luduan hunt PATH --term TEXT"
