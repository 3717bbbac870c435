"""Checks the model server, if one is set, with a request that holds nothing from any sample."""

import asyncio
from collections.abc import Iterator

from luduan.checkup import Diagnosis, Health
from luduan.errors import LuduanError
from luduan.planners.model.client import Client
from luduan.planners.model.endpoint import Endpoint
from luduan.planners.model.prompts import function
from luduan.planners.model.replies import Fault, Reply
from luduan.settings import Settings

_TRIAL = function("ready", "Say that you are ready", {"type": "object", "properties": {}})
_NO_CALLS = "Choose a model that calls functions, and turn that on (llama-server: --jinja)."


def check_model(settings: Settings) -> Iterator[Diagnosis]:
    if not settings.model:
        yield Diagnosis("model", Health.UNUSED, "optional; --model and --base-url name one")
        return
    try:
        endpoint = Endpoint(settings)
    except LuduanError as error:
        yield Diagnosis("model", Health.BROKEN, str(error))
        return
    reply = asyncio.run(_try(Client(endpoint, settings.context_tokens, lambda _: None), settings))
    where = f"{endpoint.model} at {endpoint.url}"
    if isinstance(reply, Fault):
        yield Diagnosis("model", Health.BROKEN, reply.cause, reply.remedy)
    elif reply.calls:
        yield Diagnosis("model", Health.GOOD, f"{where} calls functions")
    else:
        yield Diagnosis("model", Health.POOR, f"{where} replied, but made no call", _NO_CALLS)


async def _try(client: Client, settings: Settings) -> Reply | Fault:
    request = {"role": "user", "content": "Call the function named ready."}
    try:
        return await client.complete("trial", lambda _: [request], [_TRIAL], settings.timeout)
    finally:
        await client.close()
