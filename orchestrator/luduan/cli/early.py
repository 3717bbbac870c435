"""Starts the zygote before the orchestrator's own imports, so that the two load side by side."""

import gc
import io
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from luduan_workers.sandbox.launch import Launched, launch

_SANDBOXED = ("triage", "hunt", "ask", "verify")
_started: list[Launched] = []


def main() -> None:
    """The `luduan` program. A zygote that goes unused ends with it."""
    gc.disable()  # until the imports are done: they make nothing to collect
    _ready_the_streams()  # or the zygote's socket could take the number of one
    if sys.platform == "linux" and sys.argv[2:] and sys.argv[1] in _SANDBOXED:
        _started.append(launch(confined=True))
    from luduan.cli.app import app

    gc.freeze()
    gc.enable()
    app()


def _ready_the_streams() -> None:
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # closed, as by `2>&-`
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):  # its locale may lack a sample's letters
        sys.stdout.reconfigure(errors="backslashreplace")


@contextmanager
def head_start(given: Mapping[str, object], *modules: str) -> Iterator[Launched | None]:
    """`modules` are the parts of `luduan_tools` that the command is likely to need."""
    unusual = any(
        given.get(n) or os.environ.get(f"LUDUAN_{n.upper()}") for n in ("redis", "no_sandbox")
    )
    launched = _started.pop() if _started else None
    if launched and unusual:
        launched.stop()
        launched = None
    elif launched:
        launched.preload(f"luduan_tools.{name}" for name in modules)
    gc.disable()
    try:
        yield launched
    finally:
        gc.enable()
        if launched:
            launched.stop()
