"""Puts large samples in the shared store for as long as their cases need them."""

import asyncio
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, TypeVar

import redis

from luduan.errors import UsageError
from luduan.executors import Caller
from luduan_workers.blobs import Blob, UnavailableError
from luduan_workers.fleet import layout
from luduan_workers.fleet.store import SampleStore, SampleStoreError

T = TypeVar("T")


class Uploads:
    def __init__(self, url: str, session: str, client: Any) -> None:
        try:
            self._store = SampleStore(url)
        except SampleStoreError as error:
            raise UsageError(str(error)) from None
        self._session, self._client = session, client
        self._tasks: set[asyncio.Task[Any]] = set()
        self._removals: dict[str, asyncio.Task[None]] = {}

    def add(self, blob: Blob, caller: Caller) -> "asyncio.Task[bool]":
        """Says whether it got there. If not, the sample goes through Redis."""
        return self._begin(self._put(blob, caller, self._removals.get(blob.sha256)))

    def remove(self, sha256: str, upload: "asyncio.Task[bool]") -> None:
        removal = self._removals[sha256] = self._begin(self._remove(sha256, upload))
        removal.add_done_callback(lambda _: self._removals.pop(sha256, None))

    async def close(self) -> None:
        await asyncio.gather(*self._tasks)
        with suppress(SampleStoreError, redis.RedisError):
            await asyncio.to_thread(self._store.remove, self._session)
            await asyncio.to_thread(self._store.sweep, self._awake)

    async def _put(self, blob: Blob, caller: Caller, removal: "asyncio.Task[None] | None") -> bool:
        if removal:
            await removal
        try:
            await asyncio.to_thread(self._store.put, self._session, blob)
        except SampleStoreError:
            caller.warn("--store cannot be written, so samples go through Redis. See `doctor`.")
            return False
        except UnavailableError:
            return False
        return True

    async def _remove(self, sha256: str, upload: "asyncio.Task[bool]") -> None:
        await upload
        with suppress(SampleStoreError):
            await asyncio.to_thread(self._store.remove, self._session, sha256)

    def _awake(self, session: str) -> bool:
        return bool(self._client.exists(layout.AWAKE + session))

    def _begin(self, work: Coroutine[Any, Any, T]) -> "asyncio.Task[T]":
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task
