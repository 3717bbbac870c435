"""Runs requests in confined children, under a wall clock. Each calling thread is one slot."""

import signal
import socket
import threading
import time
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace

from luduan_tools.catalogue import CATALOGUE, OUTSIDE, module_of
from luduan_tools.contract.actions import Execution, Request, Result
from luduan_workers.blobs import Blob, Spool, UnavailableError
from luduan_workers.sandbox.handles import Child, Needs, PreparationError, Progenitor, Slot
from luduan_workers.sandbox.intake import Intake, ModuleNeeded, Reply
from luduan_workers.sandbox.launch import Launched, launch
from luduan_workers.sandbox.wire import ProtocolError

MAX_RESTARTS = 24  # of one action, each to load a further module
SENT_AHEAD = 16 << 10  # bytes of requests; a socket holds them, so neither end waits on the other

MODULES = {name: module_of(tool) for name, tool in CATALOGUE.items() if name not in OUTSIDE}


class Leash:
    """Lets another thread end a wave whose results are no longer wanted."""

    def __init__(self) -> None:
        self.pulled = False
        self._child: Child | None = None

    def pull(self) -> None:
        self.pulled = True
        self.hold(self._child)

    def hold(self, child: Child | None) -> None:
        self._child = child
        if child and self.pulled:
            with suppress(OSError):
                child.wire.socket.shutdown(socket.SHUT_RDWR)


class Sandbox:
    def __init__(
        self,
        *,
        confined: bool = True,
        at_once: int | None = None,
        idle_children: int = 8,
        launched: Launched | None = None,
        modules: Mapping[str, str] = MODULES,
    ) -> None:
        """Only `at_once` children run tools. Further threads get theirs ready meanwhile."""
        self._turns = threading.Semaphore(at_once) if at_once else nullcontext()
        self._confined, self._idle_limit, self._modules = confined, idle_children, modules
        self._progenitor = Progenitor(launched or launch(confined))
        self._lock = threading.Lock()
        self._local = threading.local()
        self._slots: weakref.WeakSet[Slot] = weakref.WeakSet()
        self._idle: dict[str, Child] = {}
        self._closed = False

    def __enter__(self) -> "Sandbox":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def layers(self) -> list[str]:
        """The kinds of confinement in force. Raises SandboxError where there can be none."""
        return self._progenitor.layers()

    def run(
        self,
        requests: Sequence[Request],
        blobs: Mapping[str, Blob],
        spool: Spool,
        leash: Leash | None = None,
    ) -> list[Reply]:
        """Run requests in turn. `blobs` has their samples and assets; members go to `spool`.

        An OSError is the supervisor's own trouble, such as a full disk, and never the sample's.
        """
        wave = frozenset(filter(None, (self._modules.get(r.action.tool) for r in requests)))
        replies: list[Reply] = []
        while rest := requests[len(replies) :]:
            replies += self._run(rest, wave, blobs, spool, leash or Leash())
        return replies

    def release(self, sample: str) -> None:
        """End the child that waits for more actions on this sample."""
        with self._lock:
            child = self._idle.pop(sample, None)
        if child:
            child.end()

    def close(self) -> None:
        """End every process, which also ends any action under way."""
        with self._lock:
            self._closed = True
            idle, self._idle = self._idle, {}
            slots = list(self._slots)
        for child in idle.values():
            child.wire.socket.close()
        for slot in slots:
            slot.hang_up()
        self._progenitor.close()

    def _run(
        self,
        requests: Sequence[Request],
        wave: frozenset[str],
        blobs: Mapping[str, Blob],
        spool: Spool,
        leash: Leash,
    ) -> list[Reply]:
        """The reply to the first request, and to as many of the next as its child went on to."""
        action = requests[0].action
        if leash.pulled:
            return [_unfinished(Execution.LOST, "it was cancelled")]
        if action.tool in OUTSIDE:
            from luduan_workers.sandbox.outside import run_outside

            with self._turns:
                return [Reply(run_outside(requests[0], blobs[action.sample]))]
        if (module := self._modules.get(action.tool)) is None:
            return [_unfinished(Execution.REFUSED, f"there is no tool named {action.tool!r:.60}")]
        needs = Needs(wave, {action.asset: module} if action.asset else {})
        replies: list[Reply] = []
        for _ in range(MAX_RESTARTS):
            try:
                leash.hold(child := self._child(blobs[action.sample], needs, blobs))
                with self._turns:
                    for reply in self._converse(child, requests, spool):
                        replies.append(reply)
            except ModuleNeeded as needed:
                needs = replace(needs, modules=needs.modules | {str(needed)})
            except PreparationError as error:
                return [_unfinished(Execution.REFUSED, str(error))]
            except UnavailableError as error:
                return [*replies, _unfinished(Execution.FAILED, str(error))]
            except (EOFError, ConnectionError):  # a zygote died, and not by this sample's doing
                if leash.pulled or not self._revive():
                    break
            finally:
                leash.hold(None)
            if replies:
                break
        return replies or [_unfinished(Execution.LOST, "the sandbox could not start the tool")]

    def _child(self, sample: Blob, needs: Needs, blobs: Mapping[str, Blob]) -> Child:
        with self._lock:
            child = self._idle.pop(sample.sha256, None)
        if child:
            if needs.within(child.slot.holds):
                return child
            child.end()
        slot: Slot | None = getattr(self._local, "slot", None)
        busy = slot is not None and slot.cold_forks <= 0
        if slot is None or busy or not needs.within(slot.holds):
            slot = self._local.slot = self._progenitor.split(needs, blobs, warm=busy)
            with self._lock:
                self._slots.add(slot)
        return slot.fork(sample)

    def _orders(self, requests: Sequence[Request], held: Needs) -> list[bytes]:
        """The first request, and the next that the child can take without waiting to be asked."""
        orders: list[bytes] = []
        for request in requests:
            action = request.action
            module = self._modules.get(action.tool)
            if not module or action.sample != requests[0].action.sample:
                break
            order = f"{module}\n{request.model_dump_json()}".encode()
            loaded = not action.asset or action.asset in held.assets
            if orders and not (loaded and sum(map(len, orders[1:])) + len(order) <= SENT_AHEAD):
                break
            orders.append(order)
        return orders

    def _converse(self, child: Child, requests: Sequence[Request], spool: Spool) -> Iterator[Reply]:
        """Each reply in turn. The child outlives them only if it completes them all."""
        try:
            orders = self._orders(requests, child.slot.holds)
            child.order(orders, requests[0].timeout)
            for request in requests[: len(orders)]:
                yield (reply := _reply(child, request, spool))
                if reply.result.execution is not Execution.COMPLETED:
                    child.end()
                    return
        except BaseException:
            child.end()
            raise
        self._keep(requests[0].action.sample, child)

    def _keep(self, sample: str, child: Child) -> None:
        with self._lock:
            spare = self._idle.pop(sample, None)
            self._idle[sample] = child
            if len(self._idle) > self._idle_limit:
                spare = self._idle.pop(next(iter(self._idle)))
        if spare:
            spare.end()

    def _revive(self) -> bool:
        self._local.slot = None
        with self._lock:
            if not self._closed and not self._progenitor.alive:
                self._progenitor.close()
                self._progenitor = Progenitor(launch(self._confined))
            return not self._closed


def _reply(child: Child, request: Request, spool: Spool) -> Reply:
    start = time.monotonic()
    child.wire.deadline = start + request.timeout
    try:
        reply = Intake(child.wire, request, spool).take()
    except (EOFError, ConnectionError):
        if (code := child.autopsy()) is None:
            raise  # it went with its zygote
        return _unfinished(Execution.CRASHED, _death(code), start)
    except TimeoutError:
        cause = f"stopped after {request.timeout:.3g} s; raise --timeout"
        return _unfinished(Execution.TIMEOUT, cause, start)
    except ProtocolError as error:
        return _unfinished(Execution.CRASHED, f"the tool sent {error}", start)
    seconds = round(time.monotonic() - start, 5)
    return Reply(reply.result.model_copy(update={"seconds": seconds}), reply.blobs)


def _unfinished(execution: Execution, cause: str, start: float | None = None) -> Reply:
    seconds = round(time.monotonic() - start, 5) if start else 0.0
    return Reply(Result.unfinished(execution, cause, seconds))


def _death(code: int) -> str:
    if code < 0:
        return f"the tool died: {signal.strsignal(-code)}"
    return "the tool died without a reply"
