"""Starts the first zygote. This imports little, so a command can call it before anything else."""

import re
import socket
import subprocess
import sys
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from luduan_workers.sandbox.wire import Tag, Wire

# The modules that a child may ask its zygote to import.
LOADABLE = re.compile(r"(luduan_tools|encodings)(\.\w+)+")


class Launched(NamedTuple):
    process: "subprocess.Popen[bytes]"
    connection: socket.socket

    def preload(self, modules: Iterable[str]) -> None:
        with suppress(ConnectionError):  # one that could not start has left its reason
            Wire(self.connection).send_each(Tag.IMPORT, [module.encode() for module in modules])

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()
        self.connection.close()


def launch(confined: bool) -> Launched:
    """Start a zygote with an empty environment."""
    ours, theirs = socket.socketpair()
    # The zygote finds the packages that this process does, but for those in the working folder.
    paths = [path for path in sys.path if path.startswith("/")]
    start = (
        f"import gc, os, sys; gc.disable(); sys.path[:] = {paths!r};"
        "os.environ['PYDANTIC_DISABLE_PLUGINS'] = '1';"  # no stranger's code watches the samples
        f"from {__package__}.zygote import main; main(*sys.argv[1:]); os._exit(0)"
    )
    arguments = [str(theirs.fileno()), "confined" if confined else "unconfined"]
    with theirs:
        process = subprocess.Popen(
            [sys.executable, "-I", "-X", "utf8", "-c", start, *arguments],
            env={},
            cwd="/",
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=[theirs.fileno()],
            start_new_session=True,  # Ctrl-C is the supervisor's to handle
        )
    return Launched(process, ours)
