"""python -m benchmarks.report [FOLDER] [FILES...]: what `report.html` costs to write and to open.

One real triage gives the share of its time that went into the page. Its results are then
repeated, under other names and hashes, to make reports of FILES files for Chromium to open.
"""

import hashlib
import resource
import shutil
import sys
import tempfile
import time
from contextlib import closing
from itertools import cycle, islice
from pathlib import Path
from unittest.mock import patch

from playwright.sync_api import sync_playwright

from benchmarks import inputs
from luduan import triage
from luduan.report.page import Page
from luduan.runs.folder import REPORT, RunFolder
from luduan.runs.lines import as_line
from luduan.runs.recorder import Recorder


def share_of_run(files: Path, work: Path) -> RunFolder:
    spent = 0.0

    def timed(method):
        def call(*arguments):
            nonlocal spent
            start = time.thread_time()
            method(*arguments)
            spent += time.thread_time() - start

        return call

    with (
        patch.object(Page, "add", timed(Page.add)),
        patch.object(Recorder, "_save_report", timed(Recorder._save_report)),
    ):
        start = time.process_time()
        lines = triage(files, home=work / "home", output=work / "run")
        own = time.process_time() - start
    run = RunFolder(work / "run")
    print(
        f"Writing, {len(lines):,} results: {spent:.3f} s, {spent / run.summary.seconds:.1%} of the "
        f"run's time and {spent / own:.1%} of the orchestrator's own CPU time"
    )
    return run


def enlarged(run: RunFolder, files: int) -> Path:
    report = run.path.with_name(f"{files}-{REPORT}")
    with closing(Page()) as page, report.open("wb") as out:
        for number, line in enumerate(islice(cycle(run.results()), files)):
            name = f"{number}/{line.path}"
            digests = {n: hashlib.new(n, name.encode()).hexdigest() for n in ("md5", "sha1")}
            sha256 = hashlib.sha256(name.encode()).hexdigest()
            changes = {"path": name, "sha256": sha256, "facts": line.facts | digests}
            copy = line.model_copy(update=changes)
            page.add(copy, as_line(copy))
        out.writelines(page.render(run.summary, run.path))
    return report


def seconds_to_open(browser, report: Path) -> float:
    with closing(browser.new_page()) as page:
        page.goto(report.as_uri(), wait_until="commit")
        return (
            page.wait_for_function(
                "() => document.querySelector('td.file a') && performance.now()", timeout=600_000
            ).json_value()
            / 1000
        )


def main(files: Path, sizes: list[int]) -> None:
    with tempfile.TemporaryDirectory() as work, sync_playwright() as playwright:
        run = share_of_run(files, Path(work))
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        small = seconds_to_open(browser, run.path / REPORT)
        for size in sizes:
            report = enlarged(run, size)
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
            seconds = seconds_to_open(browser, report)
            print(
                f"Opening, {size:,} results: {seconds:.2f} s, {seconds / small:.1f} times the "
                f"run's own; {report.stat().st_size >> 20} MiB, written within {peak} MiB of memory"
            )


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if sys.argv[1:] else inputs.programs()
    main(folder, list(map(int, sys.argv[2:])) or [10_000, 100_000])
