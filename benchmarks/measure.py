"""Times whole commands, and watches the memory of everything that they start."""

import os
import resource
import select
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

LUDUAN = str(Path(sys.executable).with_name("luduan"))
CORES = len(os.sched_getaffinity(0))
ENOUGH_SECONDS = 6  # a quick command runs again, for a median
MOST_RUNS = 7
LOOK_EVERY = 0.2


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float | None = None  # the peak of its largest process


@dataclass(frozen=True)
class Row:
    work: str
    ours: Cost
    beside: str
    theirs: Cost

    def __str__(self):
        memory = f"{self.ours.megabytes:,.0f}" if self.ours.megabytes else "-"
        ratio = self.theirs.seconds / self.ours.seconds
        said = f"{ratio:.1f} times as fast" if ratio >= 1 else f"{1 / ratio:.1f} times its time"
        cells = (self.work, f"{self.ours.seconds:.2f}", memory, self.beside)
        return f"| {' | '.join(cells)} | {self.theirs.seconds:.2f} | {said} |"


HEADING = "| Work | Seconds | Peak MB | Beside | Seconds | Ratio |\n|---|--:|--:|---|--:|---|"


def cost(*command, home=None):
    """The median time of a command. Without `home`, each run of Luduan has a cold index."""
    runs = []
    while len(runs) < MOST_RUNS and sum(run.seconds for run in runs) < ENOUGH_SECONDS:
        with tempfile.TemporaryDirectory() as cold:
            runs.append(_once(list(map(str, command)), home or cold))
    return Cost(statistics.median(run.seconds for run in runs), max(run.megabytes for run in runs))


def luduan(*arguments, home=None):
    return cost(LUDUAN, *arguments, home=home)


def _once(command, home):
    environment = os.environ | {"LUDUAN_HOME": str(home)}
    with tempfile.TemporaryFile() as errors:
        start, peak = time.perf_counter(), 0
        process = subprocess.Popen(
            command, env=environment, stdout=subprocess.DEVNULL, stderr=errors
        )
        with open(os.pidfd_open(process.pid), "rb") as ended:
            while not select.select([ended], [], [], LOOK_EVERY)[0]:
                peak = max(peak, peak_megabytes(process.pid))
        seconds = time.perf_counter() - start
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = status
        if status:
            errors.seek(0)
            sys.exit(f"{' '.join(command)} failed: {errors.read().decode()[-500:]}")
    # A child starts with this process's own mark, which must not pass for the child's.
    inherited = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return Cost(seconds, max(peak, usage.ru_maxrss / 1024 if usage.ru_maxrss > inherited else 0))


def peak_megabytes(pid, itself=True):
    """The highest water mark among the descendants that are alive now."""
    peaks = [0]
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        for each in [process] * itself + process.children(recursive=True):
            with suppress(OSError, IndexError):
                status = Path(f"/proc/{each.pid}/status").read_text()
                peaks.append(int(status.split("VmHWM:")[1].split()[0]))
    return max(peaks) / 1024
