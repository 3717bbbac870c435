"""Threads, fibers, and the variables of a thread."""

from luduan_tools.emulation.apis.models import Models
from luduan_tools.emulation.call import U32, Call
from luduan_tools.emulation.process import Exit, Invoke, Local, Process, Routine, Thread, Wait

MODELS = Models()

MAX_TURNS = 100  # that other threads get while one waits for a signal
_SUSPENDED = 4
_FIRST_FIBER = 0x1E00
_MAX_POOL = 12


class Pools(dict[int, list[Thread]]):
    """The threads that were started at each function."""


@MODELS.add("pthread_create", "out _ function argument")
@MODELS.add("thrd_create")
def pthread_create(c: Call, out: int, function: int, argument: int) -> int:
    c.memory.put(out, create_thread(c, function, argument))
    return 0


@MODELS.add("CreateThread beginthreadex", "_ _ function argument flags number")
@MODELS.add("beginthread", "function _ argument")
@MODELS.add("QueueUserWorkItem SHCreateThread", "function argument")
@MODELS.add("QueueUserAPC", "function _ argument")
def create_thread(c: Call, function: int, argument: int, flags: U32 = 0, number: int = 0) -> int:
    if number:
        c.memory.put(number, c.world.process_number("thread") + 4 * c.process.ordinal("threads"), 4)
    if flags & _SUSPENDED:
        return c.process.handle(Invoke(function, [argument]))
    pool = c.process.state(Pools).setdefault(function, [])
    pool[:] = [thread for thread in pool if not thread.done]
    if len(pool) == _MAX_POOL:  # more would use up the stacks
        c.process.run.causes[f"only {_MAX_POOL} threads of one function were run at a time"] = None
        return c.process.handle()
    pool.append(c.process.spawn(_apart(c.process, Invoke(function, [argument]))))
    return c.process.handle(pool[-1])


def _apart(process: Process, start: Invoke) -> Routine:
    process.current.local = Local(process.new_block() if process.new_block else 0)
    return (yield start)


@MODELS.add("ExitThread pthread_exit endthreadex RtlExitUserThread")
def exit_thread(c: Call, result: int) -> None:
    c.process.current.result = result
    raise Exit


@MODELS.add("GetExitCodeThread")
def exit_code(c: Call, handle: int, out: int) -> int:
    c.memory.put(out, result_of(c, handle), 4)
    return 1


def result_of(c: Call, handle: int) -> int:
    thread = c.process.find(handle, Thread)
    if thread and thread.result is not None:
        return thread.result
    return c.process.unknown("a thread that was not followed to its end", "result")


def _start(c: Call, handle: int) -> None:
    if held := c.process.find(handle, Invoke):
        c.process.objects[handle] = c.process.spawn(_apart(c.process, held))


@MODELS.add("ResumeThread NtResumeThread")
def resume_thread(c: Call, handle: int) -> int:
    _start(c, handle)
    return c.name == "ResumeThread"


@MODELS.add("pthread_once call_once")
@MODELS.add("InitOnceExecuteOnce")
def once(c: Call, control: int, function: int, argument: int, context: int) -> Routine:
    if not c.process.ordinal(("once", control)):
        yield Invoke(function, [control, argument, context])
    return c.name.startswith("Init")


@MODELS.add("TlsAlloc FlsAlloc", "_")
@MODELS.add("pthread_key_create")
def new_slot(c: Call, out: int) -> int:
    slot = c.process.serial("slots") + 1
    c.memory.put(out, slot, 4)
    return 0 if out else slot


@MODELS.add("TlsSetValue FlsSetValue pthread_setspecific")
def set_slot(c: Call, slot: U32, value: int) -> int:
    c.process.current.local.slots[slot] = value
    return not c.name.startswith("pthread")


@MODELS.add("TlsGetValue FlsGetValue FlsGetValue2 pthread_getspecific")
def get_slot(c: Call, slot: U32) -> int:
    return c.process.current.local.slots.get(slot, 0)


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
    for _ in range(MAX_TURNS):
        if values["fiber"] == own:
            return None
        yield Wait()
    raise Exit
