"""The two things that a model is asked in a conversation, besides planning."""

from collections.abc import Sequence

from luduan.chat.conversation import Asked
from luduan.planners.model.assistant import Assistant
from luduan.planners.model.client import Message
from luduan.planners.model.prompts import DATA_RULE, function, within
from luduan.planners.model.replies import Fault, Reply
from luduan.report.escape import shortened

OFFERED_REQUESTS = 5
SHOWN_REQUEST = 300

_FOLLOW_UP = "An analyst follows up on one of their earlier requests. Call go_on with its number."
_GO_ON = function(
    "go_on",
    "Work on an earlier request",
    {"type": "object", "properties": {"request": {"type": "integer"}}, "required": ["request"]},
)
_DIRECT = f"""\
You explain terms of forensics and malware analysis in a few sentences, in the analyst's language. \
You have no tools here: never say that anything was run, or what the exhibits hold. {DATA_RULE}"""


async def request_meant(assistant: Assistant, text: str, requests: Sequence[Asked]) -> Asked:
    """The prompt holds the user's words alone. Whatever the reply is, there is work to do."""
    offered = dict(enumerate(reversed(requests[-OFFERED_REQUESTS:]), 1))
    listed = (f"{n}. {shortened(each.question, SHOWN_REQUEST)}" for n, each in offered.items())
    asking = "\n".join(["Requests, the latest first:", *listed, f"Follow-up: {text}"])
    messages = [{"role": "system", "content": _FOLLOW_UP}, {"role": "user", "content": asking}]
    choice = await assistant.choose("follow-up", lambda _: messages, _GO_ON)
    return next(
        (each for n, each in offered.items() if str(n) == str(choice.get("request"))), offered[1]
    )


async def direct_reply(
    assistant: Assistant, history: Sequence[list[Message]], seconds: float
) -> Reply | Fault:
    """`history` ends with the message to reply to."""
    system = {"role": "system", "content": _DIRECT}
    return await assistant.client.complete(
        "reply", lambda room: within(room, system, history[:-1], *history[-1]), [], seconds
    )
