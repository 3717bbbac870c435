"""Executors run requests in sandboxes: in this process's children, or on a fleet."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from luduan.settings import Settings
from luduan_tools.contract.actions import Action, Request
from luduan_workers.blobs import Blob, Spool
from luduan_workers.sandbox.intake import Reply
from luduan_workers.sandbox.launch import Launched


@dataclass(frozen=True, slots=True)
class Caller:
    """The run that a wave belongs to. One executor may serve many."""

    run: str
    urgent: bool  # someone waits on a question, which goes ahead of bulk work
    fresh: bool  # it takes no other run's results
    key: Callable[[Action], str]
    warn: Callable[[str], None]
    count: Callable[[str], None]
    waited: Callable[[float], None]


@dataclass(frozen=True, slots=True)
class Load:
    workers: int
    slots: int
    queued: Mapping[str, int]  # waves that wait for a slot, by queue


class Joined(Reply):
    """The reply to a search that another run had under way."""


class Executor(Protocol):
    capacity: int  # the actions that can run at once

    async def start(self) -> list[str]:
        """Get ready, or raise LuduanError. Gives the kinds of confinement in force."""

    async def run(
        self, requests: Sequence[Request], blobs: Mapping[str, Blob], spool: Spool, caller: Caller
    ) -> list[Reply]:
        """Run a wave on one sample. `blobs` has it and any assets; members go to `spool`."""

    def offers(self, tool: str) -> bool:
        """False for an optional tool that is not installed where tools run."""

    def load(self) -> Load:
        """May be called from any thread."""

    def release(self, sample: str) -> None:
        """No more actions are expected on this sample."""

    async def close(self) -> None: ...


def open_executor(settings: Settings, launched: Launched | None = None) -> Executor:
    if settings.redis:
        from luduan.executors.fleet.executor import FleetExecutor

        url = settings.redis.get_secret_value()
        store = settings.store.get_secret_value() if settings.store else None
        return FleetExecutor(url, not settings.no_sandbox, store)
    from luduan.executors.embedded import EmbeddedExecutor

    return EmbeddedExecutor(settings.jobs, not settings.no_sandbox, launched)
