"""A wave on its way through the fleet: what is still unanswered, and what has gone wrong."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, field

from luduan.executors import Caller
from luduan_tools.contract.actions import Execution, Result
from luduan_workers.blobs import Blob, Spool
from luduan_workers.fleet.messages import Ticket
from luduan_workers.sandbox.intake import Reply


@dataclass(slots=True)
class Visit:
    """What is known of a sample until its case releases it."""

    worker: str | None = None  # has its bytes, and a child that waits for more
    upload: "asyncio.Task[bool] | None" = None  # to the shared store
    deaths: int = 0  # of workers that were running it alone


@dataclass(eq=False, slots=True)
class Wave:
    id: str
    lane: str
    caller: Caller
    sample: Blob
    visit: Visit
    blobs: Mapping[str, Blob]
    spool: Spool
    unanswered: dict[str, Ticket]
    done: "asyncio.Future[None]"
    replies: dict[str, Reply] = field(default_factory=dict)
    receiving: set[str] = field(default_factory=set)  # tickets whose parcels are in a pipe
    sent: float | None = None  # None while it waits to be sent
    first_sent: float | None = None
    cargo: int = 0  # the bytes of it that may still be in Redis
    unseen: int = 0  # audits in a row that found it in no queue and under no lease
    runner: str | None = None  # the worker that began it alone
    trouble: str = ""  # the latest that a worker had with it
    resends: int = 0  # a second copy of a task may outlive the wave

    def answer(self, ticket: str, reply: Reply) -> None:
        """The first answer stands."""
        if self.unanswered.pop(ticket, None):
            self.replies[ticket] = reply
            if not self.unanswered and not self.done.done():
                self.done.set_result(None)

    def end(self, execution: Execution, cause: str) -> None:
        for ticket in list(self.unanswered):
            self.answer(ticket, Reply(Result.unfinished(execution, cause)))

    def fail(self, error: Exception) -> None:
        if not self.done.done():
            self.done.set_exception(error)

    def suspect(self) -> None:
        self.resends += 1
        self.runner = self.visit.worker = None
        for id_, ticket in self.unanswered.items():
            self.unanswered[id_] = ticket.model_copy(update={"suspect": True})
