"""Streams a run's inputs through a bounded window, and gives their outcomes in input order."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import Any, TypeVar

from luduan.inputs.files import Found, find_files, why_unreadable
from luduan.runs.run import Run
from luduan.runs.samples import Sample
from luduan_workers.blobs import Blob, Spool

T = TypeVar("T")

HELD_BACK = 1000  # finished inputs that may wait behind a slow one
HASHED_INLINE = 1 << 20  # a thread costs more than hashing this much


def width(run: Run) -> int:
    """Enough cases at once to keep every slot fed."""
    return 4 * run.executor.capacity + 4


async def each_input(
    run: Run,
    paths: Iterable[str],
    read: Callable[[Sample], Awaitable[T]],
    unreadable: Callable[[str, str], T],
    deliver: Callable[[T], None],
) -> None:
    """Deliver `read(sample)` for each file, or `unreadable(path, cause)`."""
    pending: deque[asyncio.Task[T]] = deque()
    active = 0
    progress = asyncio.Event()

    async def one(found: Found) -> T:
        sample = await _load(run, found)
        return unreadable(found.shown, sample) if isinstance(sample, str) else await read(sample)

    def done(_: object) -> None:
        nonlocal active
        active -= 1
        progress.set()

    async def drain(most_active: int, most_pending: int) -> None:
        while True:
            while pending and pending[0].done():
                deliver(pending.popleft().result())
            if active <= most_active and len(pending) <= most_pending:
                return
            progress.clear()
            await progress.wait()

    empty = True
    try:
        for found in find_files(paths, run.settings.max_size, run.path):
            empty = False
            active += 1
            pending.append(task := asyncio.create_task(one(found)))
            task.add_done_callback(done)
            await drain(width(run) - 1, HELD_BACK + width(run))
        await drain(0, 0)
    finally:
        await abandon(pending)
    if empty:
        run.warn("There are no files under the paths given.")


async def abandon(tasks: Sequence["asyncio.Future[Any]"]) -> None:
    """Cancel tasks and wait for them, so that each case is closed before its run is."""
    if tasks:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def _load(run: Run, found: Found) -> Sample | str:
    if found.unreadable:
        return found.unreadable
    try:
        if found.size <= HASHED_INLINE:
            blob = Blob.of_file(found.path)
        else:
            blob = await asyncio.to_thread(Blob.of_file, found.path)
    except OSError as error:
        return why_unreadable(found.path, error)
    run.note_input(found.path, blob.sha256)
    # Members are charged to the limit in order, but spooled as they come: hence the margin.
    spool = Spool(capacity=2 * run.settings.max_expanded + (1 << 20))
    return Sample(found.shown, blob.sha256, blob.size, spool, blob)
