"""Starts the first zygote. This imports little, so a command can call it before anything else."""

import re
import socket
import subprocess
import sys
from collections.abc import Iterable
from dataclasses import dataclass

# The modules that a child may ask its zygote to import.
LOADABLE = re.compile(r"(luduan_tools|encodings)(\.\w+)+")


@dataclass(frozen=True, slots=True)
class Launched:
    process: "subprocess.Popen[bytes]"
    connection: socket.socket


def launch(confined: bool, modules: Iterable[str] = ()) -> Launched:
    """Start a zygote with an empty environment, and have it import `modules` meanwhile."""
    ours, theirs = socket.socketpair()
    # The zygote finds the packages that this process does, but for those in the working folder.
    paths = [path for path in sys.path if path.startswith("/")]
    start = (
        f"import sys, runpy; sys.path[:] = {paths!r};"
        f"runpy.run_module('{__package__}.zygote', run_name='__main__')"
    )
    arguments = [str(theirs.fileno()), "confined" if confined else "unconfined", *modules]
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
