"""Runs requests in confined children, under a wall clock. Each calling thread is one slot."""

import signal
import socket
import threading
import time
import weakref
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from luduan_tools.catalogue import CATALOGUE, OUTSIDE, module_of
from luduan_tools.contract.actions import Execution, Request, Result
from luduan_workers.blobs import Blob, Spool, UnavailableError
from luduan_workers.sandbox.handles import Child, Needs, PreparationError, Progenitor, Slot
from luduan_workers.sandbox.intake import Intake, ModuleNeeded, Reply
from luduan_workers.sandbox.launch import Launched, launch
from luduan_workers.sandbox.wire import ProtocolError, Tag

MAX_RESTARTS = 24  # of one action, each to load a further module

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
        idle_children: int = 8,
        launched: Launched | None = None,
        modules: Mapping[str, str] = MODULES,
    ) -> None:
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
        return [self._run(request, wave, blobs, spool, leash or Leash()) for request in requests]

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
        request: Request,
        wave: frozenset[str],
        blobs: Mapping[str, Blob],
        spool: Spool,
        leash: Leash,
    ) -> Reply:
        action = request.action
        if leash.pulled:
            return _unfinished(Execution.LOST, "it was cancelled")
        if action.tool in OUTSIDE:
            from luduan_workers.sandbox.outside import run_outside

            return Reply(run_outside(request, blobs[action.sample]))
        if (module := self._modules.get(action.tool)) is None:
            return _unfinished(Execution.REFUSED, f"there is no tool named {action.tool!r:.60}")
        needs = Needs(wave, {action.asset: module} if action.asset else {})
        for _ in range(MAX_RESTARTS):
            try:
                leash.hold(child := self._child(blobs[action.sample], needs, blobs))
                return self._converse(child, module, request, spool)
            except ModuleNeeded as needed:
                needs = replace(needs, modules=needs.modules | {str(needed)})
            except PreparationError as error:
                return _unfinished(Execution.REFUSED, str(error))
            except UnavailableError as error:
                return _unfinished(Execution.FAILED, str(error))
            except (EOFError, ConnectionError):  # a zygote died, and not by this sample's doing
                if leash.pulled or not self._revive():
                    break
            finally:
                leash.hold(None)
        return _unfinished(Execution.LOST, "the sandbox could not start the tool")

    def _child(self, sample: Blob, needs: Needs, blobs: Mapping[str, Blob]) -> Child:
        with self._lock:
            child = self._idle.pop(sample.sha256, None)
        if child:
            if needs.within(child.slot.holds):
                return child
            child.end()
        slot: Slot | None = getattr(self._local, "slot", None)
        if slot is None or not needs.within(slot.holds):
            slot = self._local.slot = self._progenitor.split(needs, blobs)
            with self._lock:
                self._slots.add(slot)
        return slot.fork(sample)

    def _converse(self, child: Child, module: str, request: Request, spool: Spool) -> Reply:
        start = time.monotonic()
        child.wire.deadline = start + request.timeout
        try:
            child.wire.send(Tag.RUN, f"{module}\n{request.model_dump_json()}".encode())
        except ConnectionError:  # it died while it waited, so this action has not been tried
            child.end()
            raise
        try:
            reply = Intake(child.wire, request, spool).take()
        except (EOFError, ConnectionError):
            if (code := child.autopsy()) is None:
                raise  # it went with its zygote
            return _unfinished(Execution.CRASHED, _death(code), start)
        except TimeoutError:
            child.end()
            cause = f"stopped after {request.timeout:.3g} s; raise --timeout"
            return _unfinished(Execution.TIMEOUT, cause, start)
        except ProtocolError as error:
            child.end()
            return _unfinished(Execution.CRASHED, f"the tool sent {error}", start)
        except BaseException:
            child.end()
            raise
        if reply.result.execution is Execution.COMPLETED:
            self._keep(request.action.sample, child)
        else:
            child.end()
        seconds = round(time.monotonic() - start, 5)
        return Reply(reply.result.model_copy(update={"seconds": seconds}), reply.blobs)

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


def _unfinished(execution: Execution, cause: str, start: float | None = None) -> Reply:
    seconds = round(time.monotonic() - start, 5) if start else 0.0
    return Reply(Result.unfinished(execution, cause, seconds))


def _death(code: int) -> str:
    if code < 0:
        return f"the tool died: {signal.strsignal(-code)}"
    return "the tool died without a reply"
