"""Starts the zygote before the orchestrator's own imports, so that the two load side by side."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager

from luduan.cli.options import Given
from luduan_workers.sandbox.launch import Launched, launch


@contextmanager
def head_start(given: Given, *modules: str) -> Iterator[Launched | None]:
    """`modules` are the parts of `luduan_tools` that the command is likely to need."""
    unusual = any(
        given.get(n) or os.environ.get(f"LUDUAN_{n.upper()}") for n in ("redis", "no_sandbox")
    )
    launched = None if unusual else launch(True, (f"luduan_tools.{name}" for name in modules))
    gc.disable()  # until the imports are done: they make nothing to collect
    try:
        yield launched
    finally:
        gc.enable()
        if launched:
            launched.process.kill()
            launched.connection.close()
            launched.process.wait()
