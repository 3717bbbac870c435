"""Executors run requests in sandboxes: in this process's children, or on a fleet."""

from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

from luduan.settings import Settings
from luduan_tools.contract.actions import Request
from luduan_workers.blobs import Blob, Spool
from luduan_workers.sandbox.intake import Reply
from luduan_workers.sandbox.launch import Launched


class Executor(Protocol):
    capacity: int  # the actions that can run at once

    async def start(self) -> list[str]:
        """Get ready, or raise LuduanError. Gives the kinds of confinement in force."""

    async def run(
        self, requests: Sequence[Request], blobs: Mapping[str, Blob], spool: Spool
    ) -> list[Reply]:
        """Run a wave on one sample. `blobs` has it and any assets; members go to `spool`."""

    def release(self, sample: str) -> None:
        """No more actions are expected on this sample."""

    async def close(self) -> None: ...


def open_executor(
    settings: Settings, warn: Callable[[str], None], launched: Launched | None = None
) -> Executor:
    from luduan.executors.embedded import EmbeddedExecutor

    return EmbeddedExecutor(settings.jobs, not settings.no_sandbox, launched)
