"""The memory that the no-match index takes in Redis, after ten hunts of 1,000 new terms each.

python -m benchmarks.fleet_index [FILES]    # by default 10,000
"""

import os
import random
import shutil
import sys
import tempfile
from pathlib import Path

from tests.support.command import Command, Folder
from tests.support.fleet import Fleet, make_files
from tests.support.redis_server import RedisServer

HUNTS, TERMS = 10, 1000


def main():
    count, chance = int(sys.argv[1]) if sys.argv[1:] else 10_000, random.Random(0)
    with tempfile.TemporaryDirectory() as work, RedisServer(work) as server:
        files, terms = make_files(Path(work, "in"), count), Path(work, "terms")
        run, empty = Folder(Path(work, "run")), server.client.info()["used_memory"]
        with Fleet(Command(Path(work)), server.url) as fleet, open(os.devnull, "w") as quiet:
            (worker,) = fleet.workers(1, jobs=len(os.sched_getaffinity(0)))
            for number in range(1, HUNTS + 1):
                hits = [f"beacon-{number}", f"host{number}"]
                misses = [f"{chance.randbytes(8).hex()}.example" for _ in range(TERMS - len(hits))]
                terms.write_text("\n".join(hits + misses))
                hunt = fleet.start("hunt", files, "--terms", terms, "-o", run.path, stderr=quiet)
                assert hunt.wait() == 0
                used = server.client.info()["used_memory"] - empty
                print(f"hunt {number}: {dict(run.summary['outcome'])}; Redis {used / 1e6:.1f} MB")
                shutil.rmtree(run.path)
            worker.drain()
            print(fleet.luduan("index", "stats", "--redis", server.url).stdout)


if __name__ == "__main__":
    main()
