"""The Celery app. Leases do the recovering, so Celery is told to keep no copy of any task."""
# mypy: allow-untyped-calls

import logging
import os
import time
from collections.abc import Callable, Sequence
from functools import partial
from queue import Empty
from typing import Any

import redis
from celery import Celery
from celery.worker import WorkController, state
from celery.worker.consumer import Consumer
from kombu.entity import Queue
from kombu.transport import redis as transport

from luduan_workers.fleet.connection import parameters
from luduan_workers.fleet.layout import BEAT
from luduan_workers.fleet.logs import log
from luduan_workers.fleet.messages import MAX_TICKET, TASK, Ticket
from luduan_workers.fleet.slots import Slots

POLL = 0.5  # seconds that one request for a task may block


def consume(
    url: str,
    name: str,
    queues: Sequence[str],
    slots: Slots,
    perform: Callable[[Ticket, bool], None],
) -> int:
    """Run tasks from `queues`, the first before the others, until `stop`. Gives an exit status."""
    for library in map(logging.getLogger, ("celery", "kombu")):
        library.setLevel(logging.CRITICAL)
        library.handlers, library.propagate = [_Terse()], False
    for variable in [name for name in os.environ if name.startswith("CELERY_")]:
        del os.environ[variable]  # another app's, which Celery would put before this configuration
    app = Celery("luduan", fixups=[])
    app.conf.update(
        broker_url="redis://",  # the transport has the real one, so Celery can never print it
        broker_transport=_transport(url, slots),
        broker_transport_options={
            "ack_emulation": False,
            "queue_order_strategy": "priority",
            "priority_steps": [0],
            "polling_interval": POLL,
            "health_check_interval": 2,
        },
        broker_channel_error_retry=True,
        broker_connection_retry_on_startup=True,
        accept_content=["json"],
        task_queues=[Queue(queue, no_declare=True) for queue in queues],
        task_default_queue=queues[0],
        task_ignore_result=True,
        worker_prefetch_multiplier=0,
        worker_enable_prefetch_count_reduction=False,
        worker_enable_remote_control=False,
        worker_disable_rate_limits=True,
    )

    @app.task(name=TASK, shared=False, Strategy=staticmethod(partial(_strategy, slots)))  # type: ignore[untyped-decorator]
    def action(ticket: Ticket, lead: bool) -> None:
        perform(ticket, lead)

    app.finalize()
    for other in set(app.tasks) - {TASK}:  # Celery's own, such as chords and maps
        del app.tasks[other]
    worker = WorkController(
        app=app,
        hostname=name,
        pool_cls="solo",
        consumer_cls=_Consumer,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    )
    worker.start()
    return int(worker.exitcode or 0)


def stop() -> None:
    state.should_stop = 0


def _strategy(slots: Slots, task: Any, app: Any, consumer: Any) -> Callable[..., None]:
    """Hands a task to its sample's slot. Celery's pools know no affinity, and its usual strategy
    would obey whatever callbacks, expiry and limits a message names.
    """
    slots.on_room = partial(consumer.hub.call_soon, lambda: None)  # wakes the loop, to fetch

    def receive(message: Any, *_: object) -> None:
        message.ack()
        ticket = Ticket.model_validate_json(message.decode()[0][0])
        arguments = (ticket, message.headers.get("lead") is True)
        request = {"id": ticket.id, "headers": {}}
        slots.add(ticket, partial(task.__trace__, ticket.id, arguments, {}, request))

    return receive


class _Terse(logging.Handler):
    """Celery's own words may quote a task, and so a password. Only an error's type is told."""

    def emit(self, record: logging.LogRecord) -> None:
        if record.exc_info and (kind := record.exc_info[0]):
            log(logging.ERROR, "error in Celery", cause=kind.__name__)


class _Consumer(Consumer):  # type: ignore[misc]
    def ensure_connected(self, connection: Any) -> Any:
        """Celery would wait ever longer between tries, up to half a minute."""
        return connection.ensure_connection(
            interval_start=BEAT, interval_step=0, callback=state.maybe_shutdown
        )

    def on_connection_error_after_connected(self, error: Exception) -> None:
        """Tasks under way go on: their answers do not use this connection."""
        connection, self.connection = self.connection, None  # type: ignore[has-type]
        connection.collect()
        time.sleep(BEAT / 2)

    def on_unknown_task(self, body: object, message: Any, error: Exception) -> None:
        _discard(message)

    def on_unknown_message(self, body: object, message: Any) -> None:
        _discard(message)


def _discard(message: Any = None) -> None:
    log(logging.WARNING, "malformed task discarded")
    if message:
        message.ack()


def _transport(url: str, slots: Slots) -> type:
    given = parameters(url)

    class WorkerChannel(transport.Channel):
        connection_class = given.pop("connection_class")
        do_restore = False

        def _connparams(self, asynchronous: bool = False) -> dict[str, Any]:
            """kombu's own reading of a rediss:// URL would check no certificate."""
            return {**super()._connparams(asynchronous), **given, "health_check_interval": 0}

        def _brpop_start(self, timeout: float | None = None) -> None:
            if slots.have_room:
                super()._brpop_start(timeout)

        def _brpop_read(self, **options: Any) -> Any:
            try:
                return super()._brpop_read(**options)
            except (ValueError, LookupError, TypeError, RecursionError):
                _discard()
                raise Empty from None

        def decode_body(self, body: str, encoding: str | None = None) -> Any:
            if len(body) > MAX_TICKET:
                raise ValueError("a task over the size limit")
            return super().decode_body(body, encoding)

    class Transport(transport.Transport):
        Channel = WorkerChannel

        def _deliver(self, message: Any, queue: str) -> None:
            """An entry of a queue is a list of the tasks of one wave."""
            for task in message:
                try:
                    super()._deliver(task, queue)
                except redis.RedisError:
                    raise
                except Exception:  # whatever Celery makes of a message, it must not end the worker
                    _discard()

    return Transport
