"""Keeps a caller's own words from coming back to a question as if a sample held them."""

from collections.abc import Iterator

from luduan.case.machine import Case
from luduan.planners.model.toolbox import arguments_of
from luduan_tools.contract.actions import Action
from luduan_tools.contract.findings import Basis

SHORT_KEY = 4  # bytes. A longer key can turn any bytes into any others


def forgery_in(action: Action, case: Case) -> str | None:
    """Why this action's findings could be of its caller's making, if they could."""
    chosen = arguments_of(action)
    wants = (want for inquiry in case.ledger.inquiries for want in inquiry.requirement.wants)
    answering = any(want.bases and action.tool in want.tools for want in wants)
    if answering and any(not name.startswith("max_") for name in chosen):
        return "the answer is taken from all that this tool sees, so it cannot be narrowed"
    if action.tool == "decode":
        for name in ("text", "alphabet", "key"):
            given = chosen.get(name, "")
            digits = given.removeprefix("0x") if name == "key" else given
            size = len(digits) // 2 if digits != given else len(given.encode())
            needs_source = size > (SHORT_KEY if name == "key" else 0)
            if needs_source and not any(digits in text for text in _found(action, case, name)):
                return f"its {name} must be something that a tool has shown in the exhibits"
    return None


def _found(action: Action, case: Case, name: str) -> Iterator[str]:
    """A search's hit only repeats its query, so it is no source. A key may be from elsewhere."""
    if name != "text":
        yield case.brief.words
    for step in case.steps:
        if name != "text" or step.action.sample == action.sample:
            yield from (f.value for f in step.result.findings if f.basis is not Basis.MATCH)
