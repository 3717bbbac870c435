"""Talks to the model server: bounded retries under one deadline, and a record of each exchange."""

import asyncio
import json
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from luduan.case.records import Record
from luduan.planners.model.endpoint import MASK, Endpoint
from luduan.planners.model.replies import (
    MAX_TEXT,
    Fault,
    Reply,
    Trouble,
    normalised,
    parsed,
    with_each_text,
)

ATTEMPTS = 4
FIRST_PAUSE = 0.25
LONGEST_PAUSE = 30.0
CONNECT_WITHIN = 10.0
BYTES_A_TOKEN = 3  # fewer than prose takes: prompts are mostly JSON
REPLY_SHARE = 8  # of the context

Message = dict[str, Any]
Compose = Callable[[int], list[Message]]  # the messages, within so many tokens


class Exchange(Record):
    """A line of a run's `model.jsonl`: one request, and what came back."""

    purpose: str  # the case that it plans, or `intent`, `follow-up` or `reply`
    model: str
    messages: list[Message]
    tools: list[str]
    status: int | None
    reply: Any
    fault: str | None
    prompt_tokens: int
    completion_tokens: int
    estimated: bool  # the server did not count them
    seconds: float


def tokens_in(value: Any) -> int:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return len(text.encode(errors="replace")) // BYTES_A_TOKEN + 1


class Client:
    def __init__(
        self, endpoint: Endpoint, context: int, record: Callable[[Exchange], None]
    ) -> None:
        self.endpoint, self._record = endpoint, record
        self._reply_tokens = context // REPLY_SHARE
        self._room = context - self._reply_tokens
        self._limit_name = "max_tokens"
        self._sdk: Any = None
        self.down: Fault | None = None  # while it is set, the server is not tried

    async def complete(
        self, purpose: str, compose: Compose, tools: Sequence[Message], seconds: float
    ) -> Reply | Fault:
        if self.down:
            return self.down
        deadline = time.monotonic() + seconds
        for attempt in range(1, ATTEMPTS + 1):
            messages = compose(self._room - tokens_in(tools))
            outcome, pause = await self._exchange(purpose, messages, tools, deadline)
            if isinstance(outcome, Reply) or outcome.trouble is Trouble.LATE:
                return outcome
            if outcome.trouble is Trouble.OVERFLOW:
                self._room = tokens_in(tools) + tokens_in(messages) // 2
                self._reply_tokens = min(self._reply_tokens, self._room // 2)
            elif self._limit_name == "max_tokens" and "max_completion_tokens" in outcome.cause:
                self._limit_name = "max_completion_tokens"  # OpenAI's reasoning models
            else:
                pause = min(max(pause, FIRST_PAUSE * 2 ** (attempt - 1)), LONGEST_PAUSE)
                hopeless = outcome.trouble is Trouble.LASTING or attempt == ATTEMPTS
                if hopeless or time.monotonic() + pause >= deadline:
                    break
                await asyncio.sleep(pause)
        assert isinstance(outcome, Fault)
        self.down = outcome
        return outcome

    async def close(self) -> None:
        if self._sdk:
            await self._sdk.close()

    async def _exchange(
        self, purpose: str, messages: list[Message], tools: Sequence[Message], deadline: float
    ) -> tuple[Reply | Fault, float]:
        """What came of one request, and the pause that the server asks for."""
        self._sdk = self._sdk or _connect(self.endpoint)
        from openai import APIConnectionError

        request: Message = {"model": self.endpoint.model, "messages": messages}
        request[self._limit_name] = self._reply_tokens
        if tools:
            request["tools"] = tools
        started, status, body, pause = time.monotonic(), None, None, 0.0
        outcome: Reply | Fault
        try:
            async with asyncio.timeout(deadline - started):
                status, text, pause = await self._post(request)
        except TimeoutError:
            outcome = Fault(Trouble.LATE, "the model did not reply in time", "Raise --timeout.")
        except APIConnectionError as error:
            why = self.endpoint.masked(str(error.__cause__ or "") or error.message)
            cause = f"the model server at {self.endpoint.url} cannot be reached: {why}"
            outcome = Fault(Trouble.PASSING, cause, "Start the server, or check --base-url.")
        else:
            # A refusal often quotes the ends of the key, which no pattern could be sure to find.
            body = with_each_text(
                MASK if status in (401, 403) else parsed(text) or text, self._safe
            )
            outcome = normalised(status, body)
        counted = _usage(body)
        spent = tokens_in([messages, tools]), tokens_in(repr(outcome))
        used = counted or (spent if isinstance(outcome, Reply) else (0, 0))
        self._record(
            Exchange(
                purpose=purpose,
                model=self.endpoint.model,
                messages=with_each_text(messages, self._safe),
                tools=[tool["function"]["name"] for tool in tools],
                status=status,
                reply=body,
                fault=outcome.cause if isinstance(outcome, Fault) else None,
                prompt_tokens=used[0],
                completion_tokens=used[1],
                estimated=not counted,
                seconds=round(time.monotonic() - started, 3),
            )
        )
        return outcome, pause

    async def _post(self, request: Message) -> tuple[int, str, float]:
        """The reply as text: the SDK's own types cannot hold what many servers send."""
        from openai import APIStatusError, omit

        options = {"headers": {"Authorization": self.endpoint.authorization or omit}}
        try:
            text = await self._sdk.post(
                "/chat/completions", body=request, cast_to=str, options=options
            )
        except APIStatusError as error:
            pause = error.response.headers.get("retry-after", "")
            return (
                error.status_code,
                error.response.text,
                float(pause) if pause.isdecimal() else 0.0,
            )
        return 200, text, 0.0

    def _safe(self, text: str) -> str:
        return self.endpoint.masked(text[:MAX_TEXT]).encode(errors="backslashreplace").decode()


def _usage(body: Any) -> tuple[int, int] | None:
    match body:
        case {"usage": {"prompt_tokens": int(prompt), "completion_tokens": int(completion)}}:
            return int(prompt), int(completion)
    return None


def _connect(endpoint: Endpoint) -> Any:
    """A client that sends to this server alone, and says nothing of this machine."""

    async def drop_telemetry(request: Any) -> None:
        for name in [name for name in request.headers if name.startswith("x-stainless-")]:
            del request.headers[name]

    with _without_variables("OPENAI_"):
        import openai

        http = openai.DefaultAsyncHttpxClient(
            follow_redirects=False,
            trust_env=not endpoint.is_local,  # a proxy would take local traffic off the machine
            event_hooks={"request": [drop_telemetry]},
        )
        return openai.AsyncOpenAI(
            base_url=endpoint.url,
            api_key="each request names its own",
            default_query=endpoint.query,
            timeout=openai.Timeout(None, connect=CONNECT_WITHIN),
            max_retries=0,
            http_client=http,
        )


@contextmanager
def _without_variables(prefix: str) -> Iterator[None]:
    """The SDK reads keys, headers and a log level from the environment, with no way to opt out."""
    hidden = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith(prefix)}
    try:
        yield
    finally:
        os.environ.update(hidden)
