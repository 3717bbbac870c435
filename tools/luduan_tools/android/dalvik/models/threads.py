"""Threads, executors, handlers and tasks. Their work runs after the code that starts it."""

from collections.abc import Callable

from luduan_tools.android.dalvik.instructions import identical
from luduan_tools.android.dalvik.models.registry import Call, NotKnown, harmless, model
from luduan_tools.android.dalvik.tasks import Task
from luduan_tools.android.dalvik.values import OBJECT, Choice, Const, Obj, Unknown, Value, class_of

_RUNNABLE, _CALLABLE = "Ljava/lang/Runnable;", "Ljava/util/concurrent/Callable;"
_WORK = (_RUNNABLE, _CALLABLE, "Ljava/util/TimerTask;")
_HOLDERS = """java.util.concurrent.atomic.AtomicReference java.util.concurrent.atomic.AtomicBoolean
    java.util.concurrent.atomic.AtomicInteger java.util.concurrent.atomic.AtomicLong
    java.lang.ref.WeakReference java.lang.ref.SoftReference"""
_HANDLE = "handleMessage", "(Landroid/os/Message;)V"
_BLOCKING_DOUBT = 100


def _defer(c: Call, work: Value, action: Callable[[], Value], surely: bool = True) -> None:
    m = c.m
    if not class_of(work):
        raise NotKnown
    entry = next(iter(m.program.callbacks(work.cls)), None)
    task = Task(m.agenda.key_of(work, m.calls.context()), entry, action, concurrent=surely)
    surely = surely and not any(frame.undecided for frame in m.stack)
    (m.agenda.soon if surely else m.agenda.later)(task)


def _perform(c: Call, work: Value, kind: str) -> Value:
    if kind == _CALLABLE:
        return c.m.calls.virtual(work, "call", f"(){OBJECT}")
    return c.m.calls.virtual(work, "run", "()V")


@model("java.lang.Thread java.util.concurrent.FutureTask", "<init>", splits=False)
def _construct(c: Call, this: Obj, *given: Value) -> None:
    for work, kind in zip(given, c.parameters, strict=True):
        if kind in _WORK:
            c.edit(this, dict)[kind] = work


@model("java.lang.Thread java.util.concurrent.FutureTask", "run")
def _run(c: Call, this: Obj) -> None:
    for kind in _WORK:
        if work := c.state(this, dict).get(kind):
            _keep(c, this, _perform(c, work, kind))


def _keep(c: Call, future: Obj, result: Value) -> None:
    if type(future.state) is dict:
        c.edit(future, dict)["result"] = result


@model("java.lang.Thread", "start")
def _start(c: Call, this: Obj) -> None:
    _defer(c, this, lambda: _perform(c, this, _RUNNABLE))


harmless("java.lang.Thread", "setDaemon setName setPriority")


@model(
    "java.util.concurrent.Executor java.util.Timer",
    "execute submit schedule scheduleAtFixedRate scheduleWithFixedDelay",
)
@model("*", "post postDelayed postAtTime runOnUiThread")
def _submit(c: Call, executor: Value, work: Value, *when: Value) -> Value:
    if (kind := c.parameters[0]) not in _WORK:
        raise NotKnown
    future = c.m.heap.new("Ljava/util/concurrent/FutureTask;", {})
    _defer(c, work, lambda: _keep(c, future, _perform(c, work, kind)), surely=not when)
    return 1 if c.result == "Z" else future


@model("java.util.concurrent.Future", "get")
def _future(c: Call, this: Obj, *timeout: Value) -> Value:
    c.m.agenda.hurry()
    return c.state(this, dict)["result"]


@model(
    """java.lang.Thread android.os.SystemClock java.util.concurrent.TimeUnit
    java.util.concurrent.CountDownLatch java.util.concurrent.locks.Condition
    java.util.concurrent.Semaphore java.util.concurrent.ExecutorService
    android.os.ConditionVariable""",
    "join sleep await acquire awaitTermination block",
    pure=True,
)
@model("java.lang.Object", "wait", pure=True)
def _wait(c: Call, *given: Value) -> Value:
    c.m.doubt += _BLOCKING_DOUBT
    c.m.agenda.hurry()
    return Unknown("the time") if c.result == "Z" else 0


@model("android.os.AsyncTask", "execute executeOnExecutor")
def _execute(c: Call, *given: Value) -> Value:
    if c.static:
        return _submit(c, None, *given)
    task, calls = given[0], c.m.calls

    def background() -> None:
        result = calls.virtual(task, "doInBackground", f"([{OBJECT}){OBJECT}", given[-1])
        calls.virtual(task, "onPostExecute", f"({OBJECT})V", result)

    calls.virtual(task, "onPreExecute", "()V")
    _defer(c, Const(task.cls, given), background)
    return task


@model("android.os.AsyncTask", "publishProgress")
def _progress(c: Call, task: Obj, values: Value) -> None:
    c.m.calls.virtual(task, "onProgressUpdate", f"([{OBJECT})V", values)


harmless("android.os.AsyncTask", "<init> onPreExecute onPostExecute onProgressUpdate")


@model("android.os.Message android.os.Handler", "obtain obtainMessage", pure=True, splits=False)
@model("android.os.Message", "<init>", pure=True, splits=False)
def _message(c: Call, *given: Value) -> Obj:
    if not {"Landroid/os/Message;", _RUNNABLE}.isdisjoint(c.parameters):
        raise NotKnown
    numbers = [
        value
        for value, kind in zip(given[not c.static :], c.parameters, strict=True)
        if kind == "I"
    ]
    fields = dict(zip(("what", "arg1", "arg2"), [*numbers, 0, 0, 0], strict=False))
    fields["obj"] = given[-1] if c.parameters[-1:] == [OBJECT] else 0
    fields["target"] = given[0] if given else 0
    return c.m.heap.new("Landroid/os/Message;", fields)


@model("android.os.Handler", "sendMessage sendMessageDelayed")
@model("android.os.Message", "sendToTarget")
def _send(c: Call, *given: Value) -> int:
    handler, message = given[:2] if given[1:] else (given[0].state["target"], given[0])
    if not (c.m.is_run(handler) and c.m.program.method(handler.cls, *_HANDLE)):
        raise NotKnown
    _defer(
        c,
        Const(handler.cls, (handler, message)),
        lambda: c.m.calls.virtual(handler, *_HANDLE, message),
        surely=len(given) < 3,
    )
    return 1


@model("android.os.Handler", "sendEmptyMessage sendEmptyMessageDelayed")
def _signal(c: Call, handler: Value, what: Value, *delay: Value) -> int:
    fields = {"what": what, "arg1": 0, "arg2": 0, "obj": 0}
    return _send(c, handler, c.m.heap.new("Landroid/os/Message;", fields), *delay)


@model(_HOLDERS, "<init> set lazySet", splits=False)
def _hold(c: Call, this: Obj, value: Value = 0) -> None:
    c.m.heap.assign(this, [value])


@model(_HOLDERS, "getAndSet", splits=False)
def _exchange(c: Call, this: Obj, value: Value) -> Value:
    (old,) = c.state(this, list)
    c.m.heap.assign(this, [value])
    return old


@model(_HOLDERS, "compareAndSet")
def _exchange_if(c: Call, this: Obj, expected: Value, value: Value) -> int:
    (old,) = c.state(this, list)
    if type(old) is Choice or (equal := identical(old, expected)) is None:
        raise NotKnown
    c.m.heap.assign(this, [value if equal else old])
    return int(equal)


@model(_HOLDERS, "getAndIncrement incrementAndGet")
def _count(c: Call, this: Obj) -> int:
    (old,) = c.state(this, list)
    c.m.heap.assign(this, [old + 1])
    return int(old) + (c.name == "incrementAndGet")


model(_HOLDERS, "get", pure=True)(lambda c, this: c.state(this, list)[0])
