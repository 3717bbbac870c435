"""A stopped question as its line of results. It reads only the case, so that `verify` can too."""

from collections.abc import Iterator, Mapping

from luduan.case.events import Step
from luduan.case.inquiry import Inquiry
from luduan.case.machine import Case
from luduan.case.queries import queries_of
from luduan.case.records import Gain, Outcome, Status
from luduan.runs.results import AskResult

_METHODS = {
    "emulate": "emulation",
    "evaluate": "evaluation of the Dalvik code",
    "locate": "a search",
    "yara": "matching the rules",
}
_NO = {"yes": "no", "是": "否"}
_SCOPES = {"file": "", "app-strings": "the app's own const-strings in "}


def result_of(case: Case, paths: Mapping[str, str]) -> AskResult:
    """`paths` names each sample by its SHA-256."""
    assert case.report
    (inquiry,) = case.ledger.inquiries
    find, established = inquiry.requirement, inquiry.answers
    answers = answers_of(inquiry)
    evidence = tuple(e.id for each in established.values() for e in each)
    shown = {*evidence, *(id_ for conflict in inquiry.conflicts for id_ in conflict.evidence)}
    shown |= {e.id for e in inquiry.needed.values()}
    caveats = (f"{paths[sample]}: {cause}" for sample, cause in inquiry.shortfalls)
    return AskResult(
        status=case.report.status if case.ledger.types else Status.FAILED,
        stop_reason=case.report.reason,
        gap=case.report.gap,
        question=case.brief.words,
        understood_as=find.name,
        case=case.name,
        answers=answers,
        answer=answers[0] if len(answers) == 1 else None,
        evidence=evidence,
        leads=tuple(inquiry.leads),
        conflicts=tuple(inquiry.conflicts),
        cited=tuple(e for e in case.ledger.evidence if e.id in shown),
        ruled_out=tuple(_ruled_out(case, paths)),
        caveats=(*find.unread, *caveats) if answers else (),
        next_steps=case.report.next_steps,
        paths={s: paths[s] for step in case.steps if (s := step.action.sample) in paths},
    )


def answers_of(inquiry: Inquiry) -> tuple[str, ...]:
    """Only a flag that is stated to be off makes a no. Exhibits that differ in it give both."""
    find, values = inquiry.requirement, inquiry.answers
    if not find.affirm:
        return tuple(values)
    off = (value == "false" and not find.premise for value in values)
    return tuple(dict.fromkeys(_NO[find.affirm] if each else find.affirm for each in off))


def _ruled_out(case: Case, paths: Mapping[str, str]) -> Iterator[str]:
    for step in case.steps:
        seen = step.observation
        if seen.information_gain is Gain.SCOPE_REDUCTION and seen.result is Outcome.NO_MATCH:
            yield _observed(step, paths[seen.sample])


def _observed(step: Step, path: str) -> str:
    """A no-match says what a method did not find, never what the file lacks."""
    action = step.action
    method = _METHODS.get(action.tool, f"the `{action.tool}` tool")
    sought = ", ".join(f'"{query}"' for query in queries_of(action))
    scope = _SCOPES.get(action.scope, f"{action.scope} of ")
    missed = f"did not find {sought}" if sought else "established no such value"
    return f"{method} {missed} in {scope}{path}"
