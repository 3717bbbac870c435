"""A fleet at two sizes: time, memory, and the rate at which one orchestrator drives Celery.

python -m benchmarks.fleet_scale [FILES]    # FILES, by default 10,000, and ten times as many
"""

import os
import sys
import tempfile
import time
from pathlib import Path

from tests.support.command import Command, Folder
from tests.support.fleet import Fleet, leftovers, make_files
from tests.support.redis_server import RedisServer


def measure(work, count):
    work.mkdir()
    files, run = make_files(work / "in", count), Folder(work / "run")
    with RedisServer(work) as server, Fleet(Command(work), server.url) as fleet:
        fleet.workers(1, jobs=len(os.sched_getaffinity(0)))
        with (work / "stderr").open("w") as log:
            start = time.perf_counter()
            triage = fleet.start("triage", files, "-o", run.path, stderr=log)
            _, status, usage = os.wait4(triage.pid, 0)
            seconds = time.perf_counter() - start
        assert status == 0, (work / "stderr").read_text()
        info, left = server.client.info(), leftovers(server.client)
    actions, cpu = run.summary["actions"]["dispatched"], usage.ru_utime + usage.ru_stime
    print(f"{count:,} files, {actions:,} tasks: {seconds:.1f} s, {actions / seconds:,.0f} a second")
    print(f"  orchestrator: {usage.ru_maxrss >> 10} MiB, {actions / cpu:,.0f} tasks a CPU second")
    redis_cpu = info["used_cpu_user"] + info["used_cpu_sys"]
    print(f"  Redis: {actions / redis_cpu:,.0f} tasks a CPU second")
    window = (info["used_memory_peak"] - info["used_memory"]) / 1e6
    lasting = [key for key in left if ":flight:" not in key]  # those expire within a second
    print(f"  Redis peaked {window:.1f} MB over its final size; {len(lasting)} keys are left")
    return seconds, usage.ru_maxrss


def main():
    count = int(sys.argv[1]) if sys.argv[1:] else 10_000
    with tempfile.TemporaryDirectory() as work:
        small, large = (measure(Path(work, str(n)), n) for n in (count, 10 * count))
    print(f"Ten times the files: {large[0] / small[0]:.1f} times the time,", end=" ")
    print(f"{large[1] / small[1]:.2f} times the orchestrator's memory")


if __name__ == "__main__":
    main()
