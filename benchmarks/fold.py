"""How many results a second one orchestrator folds, with no sandbox or broker in the way.

A real triage is recorded once. Its results are then parsed again, as they would be off the wire,
and served to a whole run: hashing, index, case machine, journal, run folder and report.
"""

import asyncio
import gc
import sys
import tempfile
import time
from pathlib import Path

from luduan.executors.embedded import EmbeddedExecutor
from luduan.jobs.perform import perform
from luduan.jobs.triage import Triage
from luduan.settings import Settings
from luduan_tools.contract.actions import Result
from luduan_workers.sandbox.intake import Reply


class Recording(EmbeddedExecutor):
    def __init__(self):
        super().__init__(1, confined=True)
        self.stream = {}

    async def run(self, requests, blobs, spool, caller):
        replies = await super().run(requests, blobs, spool, caller)
        for request, reply in zip(requests, replies, strict=True):
            self.stream[request.action.tool] = reply.result.model_dump_json(exclude_defaults=True)
        return replies


class Playback:
    capacity = 16

    def __init__(self, stream):
        self._stream = stream

    async def start(self):
        return []

    async def run(self, requests, blobs, spool, caller):
        await asyncio.sleep(0)
        return [Reply(Result.model_validate_json(self._stream[r.action.tool])) for r in requests]

    def release(self, sample):
        pass


async def fold_rate(work: Path, files: int) -> float:
    (folder := work / "files").mkdir()
    for number in range(files):
        (folder / str(number)).write_text(f"note {number}: see http://host{number}.example.com/")
    recording, settings = Recording(), Settings(home=work / "home")
    await perform(Triage(folder / "0", settings), settings, executor=recording)
    await recording.close()
    gc.freeze()
    gc.set_threshold(20_000)  # as the command line does
    start = time.perf_counter()
    run = await perform(Triage(folder, settings), settings, executor=Playback(recording.stream))
    return run.summary.actions.planned / (time.perf_counter() - start)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        rate = asyncio.run(fold_rate(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 10_000))
    print(f"{rate:,.0f} results a second")
