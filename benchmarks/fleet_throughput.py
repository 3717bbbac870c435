"""Fleet triage against embedded triage, on the same cores, with the index cold.

python -m benchmarks.fleet_throughput FOLDER [--rules PATH] [--workers N] [--rounds N]
"""

import argparse
import os
import statistics
import tempfile
import time
from pathlib import Path

from benchmarks import inputs
from benchmarks.rows import RULES
from tests.support.command import Command
from tests.support.fleet import Fleet, findings
from tests.support.redis_server import RedisServer


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rules", type=Path)
    parser.add_argument("--workers", type=int, default=1, help="they share the cores out")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    cores = len(os.sched_getaffinity(0))
    command = ["triage", options.folder.absolute(), "--fresh"]
    command += ["--rules", (options.rules or inputs.rules(RULES)).absolute()]
    seconds = {"embedded": [], "fleet, new workers": [], "fleet, warm workers": []}

    def timed(name, run):
        start = time.perf_counter()
        folder = run(*command)
        seconds[name].append(time.perf_counter() - start)
        return findings(folder)

    with tempfile.TemporaryDirectory() as work, RedisServer(work) as server:
        luduan = Command(Path(work))
        for _ in range(options.rounds):
            expected = timed("embedded", luduan.run)
            with Fleet(luduan, server.url) as fleet:
                # With a small cache, the second run has its rules compiled but few samples.
                jobs = max(cores // options.workers, 1)
                workers = fleet.workers(options.workers, "--cache-size", "32MiB", jobs=jobs)
                assert timed("fleet, new workers", fleet.run) == expected
                assert timed("fleet, warm workers", fleet.run) == expected
                for worker in workers:
                    worker.drain()
    print(f"{len(expected[0]):,} results, equal in every run, on {cores} cores")
    embedded = statistics.median(seconds["embedded"])
    for name, times in seconds.items():
        median = statistics.median(times)
        print(f"{name:<20} {median:6.2f} s  {embedded / median:4.0%} of embedded throughput")


if __name__ == "__main__":
    main()
