"""`worker`."""

import typer

from luduan.cli.options import MONITORING, Given, settings
from luduan.errors import LuduanError, UsageError


@settings("redis", "jobs", "store", "only", "cache_size", *MONITORING, "no_sandbox")
def worker(*, given: Given) -> None:
    """Run a Celery analysis worker. SIGTERM or Ctrl-C lets it finish what is under way."""
    import gc

    from luduan.metrics.endpoint import Endpoint
    from luduan.settings import Settings
    from luduan_workers.fleet.connection import AddressError
    from luduan_workers.fleet.layout import Lane
    from luduan_workers.fleet.logs import log_to_stderr
    from luduan_workers.fleet.store import SampleStore, SampleStoreError
    from luduan_workers.fleet.worker import Worker
    from luduan_workers.sandbox.handles import SandboxError

    chosen = Settings.of(**given)
    if not chosen.redis:
        raise UsageError("A worker needs --redis URL (LUDUAN_REDIS).")
    log_to_stderr(chosen.log or "info")
    lanes = {"light": [Lane.LIGHT, Lane.BULK], "heavy": [Lane.HEAVY], None: list(Lane)}
    try:
        running = Worker(
            chosen.redis.get_secret_value(),
            jobs=chosen.jobs,
            lanes=lanes[chosen.only],
            confined=not chosen.no_sandbox,
            cache_size=chosen.cache_size,
            store=SampleStore(chosen.store.get_secret_value()) if chosen.store else None,
        )
        if chosen.metrics_port:
            Endpoint(running.metrics.registry, chosen.metrics_host, chosen.metrics_port)
        gc.freeze()
        gc.set_threshold(20_000)
        status = running.serve()
    except (AddressError, SampleStoreError) as error:
        raise UsageError(str(error)) from None
    except SandboxError as error:
        raise LuduanError(
            f"Tools cannot be confined here: {error}. `luduan doctor` says how to mend it."
        ) from None
    raise typer.Exit(status)
