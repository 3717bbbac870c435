"""What an action searches for, and whether that can be traced to something in the case."""

import base64
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from luduan_tools.catalogue import CATALOGUE
from luduan_tools.contract.actions import Action

_canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode


def queries_of(action: Action) -> list[str]:
    if not action.params:
        return []
    given = (action.params.get(name) for name in _query_names(action))
    return [str(q) for value in given if value for q in (value if _is_list(value) else [value])]


def method_of(action: Action) -> str:
    """Everything about an action but its sample and what it searches for."""
    rest = {k: v for k, v in action.params.items() if k not in _query_names(action)}
    return f"{action.tool} {_canonical(rest | {'scope': action.scope})}"


def identity_of(action: Action) -> str:
    """The same for two actions that ask the same thing, in whatever order they list it."""
    head = f"{action.tool} {action.sample} {action.asset}"
    if not (action.params or action.parts):
        return head
    params = {
        name: sorted(map(str, value)) if name in _query_names(action) and _is_list(value) else value
        for name, value in action.params.items()
        if value not in ([], (), None) and (name, value) != ("scope", "file")
    }
    parts = [(part.name, part.size) for part in action.parts]
    return f"{head} {_canonical([params, parts])}" if params or parts else head


def is_grounded(action: Action, sources: Iterable[str]) -> bool:
    """Whether every query is a whole word or phrase of a source, or a plain transform of one."""
    if not (queries := queries_of(action)):
        return True
    text = "\n".join(sources)
    return all(any(_occurs(form, text) for form in _forms(query)) for query in queries)


def _forms(query: str) -> Iterator[str]:
    yield query
    yield re.sub(r"\\(\W)", r"\1", query)  # an escaped literal
    for decode in (bytes.fromhex, lambda text: base64.b64decode(text, validate=True)):
        for codec in ("utf-8", "utf-16-le", "utf-16-be"):
            with suppress(ValueError):
                yield decode(query).decode(codec)


def _occurs(form: str, text: str) -> bool:
    word = rf"(?<![A-Za-z0-9]){re.escape(form)}(?![A-Za-z0-9])"
    return len(form) > 1 and re.search(word, text, re.IGNORECASE) is not None


def _query_names(action: Action) -> tuple[str, ...]:
    return tool.query if (tool := CATALOGUE.get(action.tool)) else ()


def _is_list(value: object) -> bool:
    return isinstance(value, (list, tuple))
