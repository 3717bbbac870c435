"""Locks and events, and waiting for them or for a thread."""

from collections.abc import Callable

from luduan_tools.emulation.apis.clock import pause, span_at
from luduan_tools.emulation.apis.models import Models, Result
from luduan_tools.emulation.apis.threads import MAX_TURNS, result_of
from luduan_tools.emulation.call import U32, Call
from luduan_tools.emulation.process import Exit, Routine, Thread, Wait

MODELS = Models()

_INFINITE, _WAIT_TIMEOUT = 0xFFFF_FFFF, 0x102
_ALREADY_EXISTS = 183


class PrivateEvent:
    """It has no name, so only the program itself can set it."""


class Signalled(set[int]):
    """The events and semaphores that are set."""


class Owners(dict[int, list[Thread]]):
    """The thread that holds each lock, once for each time that it has taken it."""


@MODELS.add("CreateMutex* CreateSemaphore* CreateMutexEx* CreateEventEx*")
def create_named(c: Call) -> int:
    """Its name is recorded by its line in `windows.txt`."""
    return c.fail(_ALREADY_EXISTS * ("Mutex" in c.name and c.choose()), c.process.handle())


@MODELS.add("CreateEvent*", "_ _ state name")
def create_event(c: Call, state: U32, name: int) -> int:
    handle = c.process.handle(None if name else PrivateEvent())
    if state:
        signal(c, handle)
    return c.fail(0, handle)


@MODELS.add("SetEvent ReleaseSemaphore sem_post")
def signal(c: Call, handle: int) -> int:
    c.process.state(Signalled).add(handle)
    return c.windows


@MODELS.add("SetWaitableTimer SetWaitableTimerEx")
def set_timer(c: Call, handle: int, span: int) -> int:
    c.process.values["due", handle] = span_at(c, span)
    return 1


@MODELS.add("ResetEvent")
def reset(c: Call, handle: int) -> int:
    c.process.state(Signalled).discard(handle)
    return 1


def _until(c: Call, holds: Callable[[], object]) -> Routine:
    """Let the other threads run, for a while."""
    for _ in range(MAX_TURNS):
        if holds() or sum(not thread.done for thread in c.process.threads) == 1:
            break
        yield Wait()
    return None


def _is_set(c: Call, handle: int) -> bool:
    thread = c.process.find(handle, Thread)
    return thread.done if thread else handle in c.process.state(Signalled)


def _wait(c: Call, handles: list[int], timeout: int) -> Routine:
    """The index of one that is set. Those that others can set are each tried in a script."""
    process = c.process
    if len(handles) == 1 and (thread := process.find(handles[0], Thread)):
        yield Wait(thread)
        return 0
    if timeout == _INFINITE:
        yield from _until(c, lambda: any(_is_set(c, handle) for handle in handles))
    possible = [n for n, handle in enumerate(handles) if _is_set(c, handle)][:1]
    if not possible or timeout != _INFINITE:
        sure = timeout == _INFINITE and not process.run.guessed
        private = [process.find(handle, PrivateEvent) is not None for handle in handles]
        possible = [n for n, own in enumerate(private) if not (sure and own)]
        possible += [_WAIT_TIMEOUT] * (timeout != _INFINITE)
    if not possible:
        process.run.causes[f"nothing that was run ends the wait at {c.site:#x}"] = None
        raise Exit
    result = possible[c.choose(len(possible))]
    yield from pause(
        c, timeout if result == _WAIT_TIMEOUT else process.values.get(("due", handles[result]), 0)
    )
    return result


@MODELS.add("WaitForSingleObject WaitForSingleObjectEx")
@MODELS.add("sem_wait", "handle")
def wait_for_one(c: Call, handle: int, timeout: U32) -> Routine:
    return _wait(c, [handle], timeout if c.windows else _INFINITE)


@MODELS.add("WaitForMultipleObjects WaitForMultipleObjectsEx")
def wait_for_several(c: Call, count: U32, listed: int, every: U32, timeout: U32) -> Routine:
    handles = [c.memory.number(listed + n * c.word) for n in range(min(count, 64))]
    result = None
    for group in [[handle] for handle in handles] if every else [handles]:
        result = yield from _wait(c, group, timeout)
    return result


@MODELS.add("pthread_join thrd_join")
def join(c: Call, handle: int, out: int) -> Routine:
    yield from _wait(c, [handle], _INFINITE)
    if out:
        c.memory.put(out, result_of(c, handle), 4 if c.name == "thrd_join" else 0)
    return 0


@MODELS.add("EnterCriticalSection AcquireSRWLockExclusive pthread_mutex_lock")
def take(c: Call, lock: int) -> Result:
    holders = c.process.state(Owners).setdefault(lock, [])
    if holders and holders[0] is not c.process.current:
        return _queue(c, holders)
    holders.append(c.process.current)
    return 0


def _queue(c: Call, holders: list[Thread]) -> Routine:
    yield from _until(c, lambda: not holders or holders[0].done)
    holders[:] = [c.process.current]
    return 0


@MODELS.add("LeaveCriticalSection ReleaseSRWLockExclusive pthread_mutex_unlock")
def release(c: Call, lock: int) -> int:
    del c.process.state(Owners).get(lock, [])[-1:]
    return 0


@MODELS.add("pthread_cond_wait pthread_cond_timedwait", "_ lock")
@MODELS.add("SleepConditionVariableCS SleepConditionVariableSRW", "_ lock")
def wait_for_condition(c: Call, lock: int) -> Routine:
    """It may wake for no reason, so its caller tests the condition again."""
    release(c, lock)
    yield from pause(c, 0)
    yield from _queue(c, c.process.state(Owners).setdefault(lock, []))
    return c.name.startswith("Sleep")
