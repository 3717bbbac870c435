"""Finds tool calls that a model wrote as text. A new form is one function in `_FORMS`."""

import ast
import json
import re
import warnings
from collections.abc import Callable, Collection, Iterator
from itertools import islice
from typing import Any, NamedTuple

from luduan.planners.model.replies import Call, call_of, parsed

MAX_OPENINGS = 64  # tried for each form, so that unclosed ones cannot take quadratic time

_NAME = r"(?:functions\.)?([\w.-]{1,64})"
_DSML = r"(?:[｜|]\s?DSML\s?[｜|]|\w+:)?"
_decode = json.JSONDecoder(strict=False).raw_decode


class Written(NamedTuple):
    start: int
    end: int
    call: Call


Form = Callable[[str, Collection[str]], Iterator[Written]]


def written_calls(text: str, tools: Collection[str]) -> list[Written]:
    """In order. A form that has no markup of its own counts only if it names one of `tools`."""
    found = (written for form in _FORMS for written in form(text, tools))
    calls: list[Written] = []
    for written in sorted(found, key=lambda each: (each.start, -each.end)):
        if not calls or written.start >= calls[-1].end:
            calls.append(written)
    return calls


def _openings(pattern: str, text: str) -> Iterator[re.Match[str]]:
    return islice(re.finditer(pattern, text), MAX_OPENINGS)


def _json_at(text: str, start: int) -> tuple[Any, int]:
    """False for JSON that is broken, since None would mean that no arguments were given."""
    try:
        return _decode(text, start)
    except (ValueError, RecursionError):
        return False, start


def _objects(text: str, tools: Collection[str]) -> Iterator[Written]:
    """`{"name": "f", "arguments": {...}}`: bare, listed, fenced, or after any tag."""
    for opening in _openings(r'\{\s*"', text):
        value, end = _json_at(text, opening.start())
        if not isinstance(value, dict):
            continue
        names = [
            value[k] for k in ("name", "tool", "tool_name", "function", "action") if k in value
        ]
        given = [value[k] for k in _ARGUMENTS if k in value]
        if (
            names
            and isinstance(names[0], str)
            and (given or (len(value) == 1 and names[0] in tools))
        ):
            yield Written(opening.start(), end, call_of(names[0], given[0] if given else None))


_ARGUMENTS = ("arguments", "parameters", "args", "input", "action_input")

_HEADS = (
    rf"\[TOOL_CALLS\]\s*{_NAME}(?:\[CALL_ID\]\w*)?\s*(?:\[ARGS\]\s*|(?=\{{))",  # Mistral
    rf"\bto={_NAME}[^{{\n]{{0,80}}?<\|message\|>\s*",  # Harmony
    rf"\bAction\**:\**\s*`?{_NAME}`?[\s/]*\**Action Input\**:\**\s*(?:```(?:json)?\s*)?",  # ReAct
    rf"<｜tool▁call▁begin｜>(?:function<｜tool▁sep｜>)?{_NAME}(?:<｜tool▁sep｜>)?\s*(?:```json\s*)?",
)


def _headed(text: str, tools: Collection[str]) -> Iterator[Written]:
    """A name in some markup, and then its arguments as JSON."""
    for pattern in _HEADS:
        for head in _openings(pattern, text):
            arguments, end = _json_at(text, head.end())
            yield Written(head.start(), end, call_of(head[1], arguments))


def _elements(text: str, tools: Collection[str]) -> Iterator[Written]:
    """`<function=f>`, `<invoke name="f">` and `<f>`, around elements or JSON."""
    known = "|".join(map(re.escape, tools)) or "(?!)"
    pattern = rf"<{_DSML}(function|invoke)(?:=|\s+name=)[\"']?{_NAME}[\"']?\s*>|<({known})\s*(/?)>"
    for opening in _openings(pattern, text):
        tag, start = opening[1] or opening[3], opening.end()
        closing = re.compile(rf"</{_DSML}{tag}>").search(text, start)
        stop, end = (
            (start, start) if opening[4] else closing.span() if closing else (len(text),) * 2
        )
        inside = text[start:stop].strip()
        arguments = _json_at(inside, 0)[0] if inside.startswith("{") else _children(inside)
        yield Written(opening.start(), end, call_of(opening[2] or opening[3], arguments))


def _children(inside: str) -> dict[str, str] | bool:
    named = rf"<{_DSML}parameter(?:=|\s+name=)[\"']?(\w+)[\"']?[^<>]{{0,80}}>|<(\w{{1,64}})>"
    children, position = {}, 0
    for opening in _openings(named, inside):
        if opening.start() < position:
            continue
        tag = f"{_DSML}parameter" if opening[1] else opening[2]
        if not (closing := re.compile(f"</{tag}>").search(inside, opening.end())):
            return False
        children[opening[1] or opening[2]] = inside[opening.end() : closing.start()].strip()
        position = closing.end()
    return children if children or not inside else False


def _pythonic(text: str, tools: Collection[str]) -> Iterator[Written]:
    """`[f(k='v')]`. It is parsed, and never evaluated."""
    for opening in _openings(r"(\[\s*)?(?<![\w.])(\w{1,64})\((?=\s*(?:\w+\s*=|\)))", text):
        if opening[1] or opening[2] in tools:
            start = opening.start(2)
            for closing in _openings(r"\)", text[start : start + 4096]):
                if (arguments := _keywords(text[start : start + closing.end()])) is not None:
                    yield Written(start, start + closing.end(), call_of(opening[2], arguments))
                    break


def _keywords(source: str) -> Any:
    try:
        with warnings.catch_warnings(action="ignore"):  # of escapes, as in a Windows path
            call = ast.parse(source, mode="eval").body
        if not isinstance(call, ast.Call):
            return None
        return parsed(json.dumps({k.arg: ast.literal_eval(k.value) for k in call.keywords}))
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return None


_FORMS: tuple[Form, ...] = (_objects, _headed, _elements, _pythonic)
