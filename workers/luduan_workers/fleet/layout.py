"""Where a fleet keeps things in Redis, and for how long. Every key here expires."""

from enum import StrEnum

from luduan_tools.catalogue import CATALOGUE, OUTSIDE
from luduan_tools.fingerprint import fingerprint

PROTOCOL = 1
ROOT = "luduan:fleet:"
ROSTER = f"{ROOT}workers"  # a set of worker ids
PRESENCE = f"{ROOT}worker:"  # + worker id: who it is and what it holds. This is its lease
OWN_QUEUE = f"{ROOT}own:"  # + worker id: further actions on the samples that it has
AWAKE = f"{ROOT}orchestrator:"  # + session id
INBOX = f"{ROOT}inbox:"  # + session id
CARGO = f"{ROOT}cargo:"  # + wave id: its sample, if that is small
FLIGHT = f"{ROOT}flight:"  # + action key: who waits for a search that is under way
PIPE = f"{ROOT}pipe:"  # + a random name

BEAT = 0.5  # seconds between renewals
LEASE = 3.0  # a worker or orchestrator that has not renewed for this long is gone
LINGER = 30.0  # what nobody renews or collects is gone after this long


class Lane(StrEnum):
    """The shared queues, most urgent first. Each optional tool also has one, under its name."""

    LIGHT = "light"  # for a question that someone is waiting on
    HEAVY = "heavy"
    BULK = "bulk"


def lane_of(tool: str, urgent: bool) -> str:
    if tool in OUTSIDE:
        return tool
    if CATALOGUE[tool].heavy:
        return Lane.HEAVY
    return Lane.LIGHT if urgent else Lane.BULK


def toolset(confined: bool) -> str:
    """Workers and orchestrators meet only if this is the same for both."""
    return f"{PROTOCOL}-{fingerprint()}{'' if confined else '-unconfined'}"


def queue(tools: str, lane: str) -> str:
    return f"{ROOT}queue:{tools}:{lane}"


def milliseconds(seconds: float) -> int:
    return round(seconds * 1000)
