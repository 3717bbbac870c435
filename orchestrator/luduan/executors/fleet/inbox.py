"""Takes in what workers send: checks it, drops duplicates, and serves their wants."""

import asyncio
import logging
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import redis

from luduan.executors import Joined
from luduan.executors.fleet.waves import Wave
from luduan_tools.contract.actions import Execution, Result
from luduan_workers.blobs import UnavailableError
from luduan_workers.fleet import pipes
from luduan_workers.fleet.logs import log
from luduan_workers.fleet.messages import Answer, Started, Ticket, Trouble, Want, read_entry
from luduan_workers.fleet.parcels import unpack
from luduan_workers.fleet.pipes import Reader, TransferError
from luduan_workers.sandbox.intake import Reply

TRANSFERS = 256


class Inbox:
    def __init__(
        self, client: Any, tools: str, waves: Mapping[str, Wave], heard: Callable[[Wave], None]
    ) -> None:
        self._client, self._tools, self._waves, self._heard = client, tools, waves, heard
        self._threads = ThreadPoolExecutor(TRANSFERS, "transfer")

    def take(self, entry: bytes) -> None:
        try:
            id_, note, parcel = read_entry(entry)
        except ValueError:
            log(logging.WARNING, "malformed note discarded")
            return
        wave = self._waves.get(id_.rpartition(".")[0])
        ticket = wave and wave.unanswered.get(id_)
        if not wave or not ticket or id_ in wave.receiving:
            return  # a duplicate, or for a case that has stopped
        self._heard(wave)
        match note:
            case Answer():
                self._answered(wave, ticket, note, parcel)
            case Want() if note.sha256 in ticket.sizes:
                chunks = wave.blobs[note.sha256].chunks()
                work = partial(pipes.send, self._client, note.pipe, chunks)
                self._transfer(work, partial(self._served, wave))
            case Started():
                wave.runner = note.worker
            case Trouble():
                self._trouble(wave, f"Worker {note.worker} gave up a task: {note.cause}.")

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)

    def _answered(self, wave: Wave, ticket: Ticket, note: Answer, parcel: memoryview) -> None:
        if (note.key, note.tools) != (ticket.key, self._tools):
            self._trouble(wave, f"Worker {note.worker} answered under the wrong key.")
        elif note.pipe:
            wave.receiving.add(ticket.id)
            reader = Reader(pipes.receive(self._client, note.pipe))
            work = partial(unpack, reader, ticket.request, wave.spool)
            self._transfer(work, partial(self._accept, wave, ticket, note))
        else:
            self._accept(
                wave, ticket, note, lambda: unpack(Reader([parcel]), ticket.request, wave.spool)
            )

    def _accept(self, wave: Wave, ticket: Ticket, note: Answer, get: Callable[[], Reply]) -> None:
        wave.receiving.discard(ticket.id)
        try:
            reply = get()
        except UnavailableError as error:
            reply = Reply(Result.unfinished(Execution.FAILED, str(error)))
        except TransferError as error:
            self._trouble(wave, f"An answer of worker {note.worker} was dropped: {error}.")
            return
        except redis.RedisError:
            return
        except OSError as error:  # this machine's disk
            wave.fail(error)
            return
        if note.ticket != ticket.id:
            reply = Joined(reply.result, reply.blobs)
        elif not ticket.suspect:
            wave.visit.worker = note.worker
        wave.runner = None
        if not wave.replies and wave.first_sent:
            wave.caller.waited(max(time.monotonic() - wave.first_sent - note.seconds, 0.0))
        wave.answer(ticket.id, reply)

    def _served(self, wave: Wave, outcome: Callable[[], None]) -> None:
        try:
            outcome()
        except UnavailableError as error:
            wave.end(Execution.FAILED, str(error))
        except redis.OutOfMemoryError:
            wave.caller.warn("Redis has too little free memory to pass on a sample; waiting.")
        except (TransferError, redis.RedisError):
            pass  # the worker drops the task, and the audit sends it again
        except OSError as error:
            wave.fail(error)

    def _trouble(self, wave: Wave, text: str) -> None:
        wave.trouble = text
        if wave.resends == 1:  # the first try may have met a passing fault
            wave.caller.warn(text)

    def _transfer(self, work: Callable[[], Any], then: Callable[[Callable[[], Any]], None]) -> None:
        future = asyncio.get_running_loop().run_in_executor(self._threads, work)
        future.add_done_callback(lambda done: None if done.cancelled() else then(done.result))
