"""Puts what any OpenAI-compatible server answers into one shape."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from luduan.report.escape import shortened

MAX_TEXT = 100_000  # characters of one string in a reply
SHOWN_ERROR = 200

_OVERFLOW = re.compile(
    r"context[ _](size|length|window)|exceed_context|too many tokens|prompt is too long", re.I
)
_THINKING = re.compile(r"\A.*</think>|\A\s*<think>.*", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Call:
    name: str
    arguments: dict[str, Any] | None  # None if they could not be read
    id: str = ""


@dataclass(frozen=True, slots=True)
class Reply:
    text: str = ""
    calls: tuple[Call, ...] = ()
    reasoning: str | None = None  # DeepSeek refuses a history that leaves it out
    cut_short: bool = False


class Trouble(Enum):
    PASSING = auto()  # worth another try
    OVERFLOW = auto()  # worth another, with a shorter prompt
    LASTING = auto()
    LATE = auto()


@dataclass(frozen=True, slots=True)
class Fault:
    trouble: Trouble
    cause: str
    remedy: str

    @property
    def told(self) -> str:
        return f"{self.cause[0].upper()}{self.cause[1:].rstrip('.')}. {self.remedy}"


def parsed(text: str) -> Any:
    """JSON, or None. Models write line breaks into strings, so those are let through."""
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return None


def with_each_text(value: Any, change: Callable[[str], str], depth: int = 32) -> Any:
    """A copy of JSON data with its strings changed, less whatever is nested too deep to matter."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, list):
        return [with_each_text(each, change, depth - 1) for each in value if depth]
    if isinstance(value, dict):
        return {change(k): with_each_text(v, change, depth - 1) for k, v in value.items() if depth}
    return value


def call_of(name: Any, arguments: Any, id_: Any = "") -> Call:
    """Arguments arrive as an object, as its JSON, or as the JSON of that."""
    for _ in range(2):
        if isinstance(arguments, str):
            arguments = parsed(arguments or "{}") or (
                {} if re.fullmatch(r"\s*(\{\s*\}|null)?\s*", arguments) else False
            )
    readable = {} if arguments is None else arguments if isinstance(arguments, dict) else None
    return Call(str(name).removeprefix("functions."), readable, id_ if isinstance(id_, str) else "")


def normalised(status: int, body: Any) -> Reply | Fault:
    """An error can come with status 200, and a call that was cut short with any finish reason."""
    match body:
        case {"choices": [{"message": dict(message)} as choice, *_]} if status == 200:
            content, listed = message.get("content"), message.get("tool_calls")
            if isinstance(content, list):
                content = "".join(str(p.get("text", "")) for p in content if isinstance(p, dict))
            if not (isinstance(listed, list) and listed):
                listed = [{"function": message.get("function_call")}]
            calls = (
                call_of(function.get("name"), function.get("arguments"), each.get("id"))
                for each in listed
                if isinstance(each, dict) and isinstance(function := each.get("function"), dict)
            )
            reasoning = message.get("reasoning_content")
            return Reply(
                text=_THINKING.sub("", content).strip() if isinstance(content, str) else "",
                calls=tuple(calls),
                reasoning=reasoning if isinstance(reasoning, str) else None,
                cut_short=choice.get("finish_reason") == "length",
            )
    return _fault(status, body)


def _fault(status: int, body: Any) -> Fault:
    error = body.get("error", body) if isinstance(body, dict) else body
    said = error.get("message", error) if isinstance(error, dict) else error
    detail = f": {shortened(' '.join(str(said).split()), SHOWN_ERROR)}" if said else ""
    cause = f"the model server answered {status}{detail}"
    if status in (401, 403):
        return Fault(Trouble.LASTING, f"the model server refused the key ({status})", _KEY)
    if status == 413 or (status != 429 and _OVERFLOW.search(str(error))):
        return Fault(Trouble.OVERFLOW, "the prompt does not fit the model's context", _CONTEXT)
    if status == 200:
        detail = detail if error is not body else ""
        return Fault(Trouble.PASSING, f"the model server's reply has no choices{detail}", _ADDRESS)
    if status in (408, 429) or status >= 500:
        return Fault(Trouble.PASSING, cause, "Try again once the model server has recovered.")
    return Fault(Trouble.LASTING, cause, _ADDRESS)


_KEY = "Set LUDUAN_API_KEY to a key that the server accepts."
_CONTEXT = "Give the model a larger context on its server, and set --context-tokens to match."
_ADDRESS = "Check --model and --base-url, which usually ends in /v1; `luduan doctor` tries them."
