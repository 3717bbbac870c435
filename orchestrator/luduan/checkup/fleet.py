"""Checks of a fleet: Redis, each worker, and the shared store."""

from collections.abc import Iterator
from contextlib import closing
from typing import Any

from luduan.checkup import Diagnosis, Health
from luduan.settings import Settings
from luduan_workers.blobs import Spool

HEADROOM = 64 << 20  # beside the index: waiting samples, pipes and queues

_START = "Start one with `luduan worker --redis URL`."


def check_fleet(settings: Settings) -> Iterator[Diagnosis]:
    if not settings.redis:
        yield Diagnosis("redis", Health.UNUSED, "tools run here; --redis URL uses a fleet")
        return
    import redis

    from luduan_workers.fleet.connection import CUT_AFTER, connect

    try:
        with closing(connect(settings.redis.get_secret_value(), CUT_AFTER)) as client:
            yield from _check_redis(client.info(), settings)
            yield from _check_workers(client, settings)
    except redis.exceptions.NoPermissionError as error:
        remedy = "Give `doctor` an orchestrator's account. A worker's is too narrow for it."
        yield Diagnosis("redis", Health.BROKEN, str(error), remedy)
    except redis.RedisError as error:
        remedy = "Check the host, port and password in --redis or LUDUAN_REDIS."
        yield Diagnosis("redis", Health.BROKEN, str(error), remedy)
    if settings.store:
        yield _check_store(settings.store.get_secret_value())


def _check_redis(info: dict[str, Any], settings: Settings) -> Iterator[Diagnosis]:
    from luduan.executors.fleet.executor import MIN_REDIS

    version, policy = str(info["redis_version"]), info["maxmemory_policy"]
    if int(version.partition(".")[0]) < MIN_REDIS:
        yield Diagnosis("redis", Health.BROKEN, version, f"Use Redis {MIN_REDIS} or later.")
    elif policy != "noeviction":
        found = f"{version}, evicting by {policy}: tasks that it drops must be sent again"
        yield Diagnosis("redis", Health.POOR, found, "Set `maxmemory-policy noeviction`.")
    else:
        yield Diagnosis("redis", Health.GOOD, f"{version}, noeviction")
    used, limit, needed = info["used_memory"], info["maxmemory"], settings.index_size + HEADROOM
    found = f"{used >> 20:,} MiB used of {f'{limit >> 20:,} MiB' if limit else 'no limit'}"
    remedy = f"Set `maxmemory` to {2 * needed >> 20}mb, or lower LUDUAN_INDEX_SIZE."
    if limit and used >= limit:
        yield Diagnosis("memory", Health.BROKEN, f"{found}: Redis is full", remedy)
    elif limit and (limit < needed or limit - used < HEADROOM):
        yield Diagnosis("memory", Health.POOR, f"{found}: too little for the index", remedy)
    else:
        yield Diagnosis("memory", Health.GOOD, found)


def _check_workers(client: Any, settings: Settings) -> Iterator[Diagnosis]:
    from luduan.executors.fleet.census import Census
    from luduan_workers.fleet.layout import Lane, toolset

    census = Census.take(client, toolset(not settings.no_sandbox))
    for worker in sorted(census.everyone, key=lambda worker: worker.id):
        sandbox = ", ".join(worker.sandbox) or "no sandbox"
        found = f"{worker.id}: {worker.slots} slots, {sandbox}; takes {', '.join(worker.lanes)}"
        if objection := census.objection(worker):
            remedy = None if worker.draining else "Install and start it as you do this command."
            yield Diagnosis("worker", Health.POOR, f"{worker.id} {objection}", remedy)
        elif "landlock" not in worker.sandbox:
            yield Diagnosis("worker", Health.POOR, found, "Run `luduan doctor` on its machine.")
        else:
            yield Diagnosis("worker", Health.GOOD, found)
    if not census.serving:
        yield Diagnosis("workers", Health.BROKEN, "none can be used", _START)
    elif missing := [lane for lane in Lane if lane not in census.lanes]:
        found = f"none takes {' or '.join(missing)} tasks"
        yield Diagnosis("workers", Health.POOR, found, "Start one without --only.")


def _check_store(url: str) -> Diagnosis:
    from luduan_workers.fleet.store import SampleStore, SampleStoreError, new_session

    session, blob = new_session(), Spool().add_bytes(b"luduan")
    try:
        store = SampleStore(url)
        store.put(session, blob)
        b"".join(store.get(session, blob.sha256))
        store.remove(session)
    except SampleStoreError as error:
        return Diagnosis("store", Health.BROKEN, str(error), "Check --store or LUDUAN_STORE.")
    return Diagnosis("store", Health.GOOD, "can be written and read")
