"""Threads, fibers, waiting, and the variables of a thread."""

from luduan_tools.emulation.apis.clock import pause
from luduan_tools.emulation.apis.models import Models
from luduan_tools.emulation.call import U32, Call
from luduan_tools.emulation.process import Exit, Invoke, Routine, Thread, Wait, calling

MODELS = Models()

_MAX_TURNS = 100  # that other threads get while one waits for a signal
_INFINITE, _WAIT_TIMEOUT = 0xFFFF_FFFF, 0x102
_SUSPENDED = 4
_FIRST_FIBER = 0x1E00


class PrivateEvent:
    """It has no name and starts unset, so only the program itself can set it."""


@MODELS.add("pthread_create", "out _ function argument")
@MODELS.add("thrd_create")
def pthread_create(c: Call, out: int, function: int, argument: int) -> int:
    c.memory.put(out, create_thread(c, function, argument))
    return 0


@MODELS.add("CreateThread beginthreadex", "_ _ function argument flags")
@MODELS.add("beginthread", "function _ argument")
@MODELS.add("QueueUserWorkItem SHCreateThread", "function argument")
@MODELS.add("QueueUserAPC", "function _ argument")
def create_thread(c: Call, function: int, argument: int, flags: U32 = 0) -> int:
    if flags & _SUSPENDED:
        return c.process.handle(Invoke(function, [argument]))
    # A pool of like threads would use up the stacks.
    if c.process.ordinal((function, argument)) or c.process.ordinal(("thread", function)) > 3:
        return c.process.handle()
    return c.process.handle(c.process.spawn(calling(function, argument)))


def _start(c: Call, handle: int) -> None:
    if held := c.process.find(handle, Invoke):
        c.process.objects[handle] = c.process.spawn(calling(held.function, *held.arguments))


@MODELS.add("ResumeThread NtResumeThread")
def resume_thread(c: Call, handle: int) -> int:
    _start(c, handle)
    return c.name == "ResumeThread"


@MODELS.add("WaitForSingleObject WaitForSingleObjectEx")
@MODELS.add("pthread_join thrd_join sem_wait", "handle")
def wait_for(c: Call, handle: int, timeout: U32) -> Routine:
    result = yield from _wait(c, handle, timeout)
    process = c.process
    unset = process.find(handle, PrivateEvent) and ("signalled", handle) not in process.values
    if unset and timeout == _INFINITE and not process.run.guessed:
        process.run.causes[f"nothing that was run ends the wait at {c.site:#x}"] = None
        raise Exit
    return result


def _wait(c: Call, handle: int, timeout: int) -> Routine:
    if thread := c.process.find(handle, Thread):
        yield Wait(thread)
        return 0
    for _ in range(_MAX_TURNS if timeout == _INFINITE or not c.windows else 0):
        alone = sum(not thread.done for thread in c.process.threads) == 1
        if alone or ("signalled", handle) in c.process.values:
            break
        yield Wait()
    timed_out = timeout != _INFINITE and c.windows and c.choose()
    yield from pause(c, timeout * timed_out)
    return _WAIT_TIMEOUT * timed_out


@MODELS.add("SetEvent ReleaseSemaphore sem_post")
def signal(c: Call, handle: int) -> int:
    c.process.values["signalled", handle] = 1
    return c.windows


@MODELS.add("WaitForMultipleObjects WaitForMultipleObjectsEx")
def wait_for_several(c: Call, count: U32, handles: int) -> Routine:
    for index in range(min(count, 64)):
        yield from _wait(c, c.memory.number(handles + index * c.word), _INFINITE)
    return 0


@MODELS.add("pthread_once call_once")
@MODELS.add("InitOnceExecuteOnce")
def once(c: Call, control: int, function: int, argument: int, context: int) -> Routine:
    if not c.process.ordinal(("once", control)):
        yield Invoke(function, [control, argument, context])
    return c.name.startswith("Init")


@MODELS.add("TlsAlloc FlsAlloc", "_")
@MODELS.add("pthread_key_create")
def new_slot(c: Call, out: int) -> int:
    slot = c.process.ordinal("slots") + 1
    c.memory.put(out, slot, 4)
    return 0 if out else slot


@MODELS.add("TlsSetValue FlsSetValue pthread_setspecific")
def set_slot(c: Call, slot: U32, value: int) -> int:
    c.process.values["slot", slot] = value
    return not c.name.startswith("pthread")


@MODELS.add("TlsGetValue FlsGetValue FlsGetValue2 pthread_getspecific")
def get_slot(c: Call, slot: U32) -> int:
    return c.process.values.get(("slot", slot), 0)


@MODELS.add("ConvertThreadToFiber ConvertThreadToFiberEx")
def first_fiber(c: Call) -> int:
    return _FIRST_FIBER


@MODELS.add("CreateFiber", "_ function argument")
@MODELS.add("CreateFiberEx", "_ _ _ function argument")
def create_fiber(c: Call, function: int, argument: int) -> int:
    return c.process.handle(Invoke(function, [argument]))


@MODELS.add("SwitchToFiber")
def switch_fiber(c: Call, fiber: int) -> Routine:
    """Each fiber is a thread that waits for as long as another has the turn."""
    values = c.process.values
    own, values["fiber"] = values.get("fiber", _FIRST_FIBER), fiber
    _start(c, fiber)
    for _ in range(_MAX_TURNS):
        if values["fiber"] == own:
            return None
        yield Wait()
    raise Exit
