"""Writes a run folder as the run goes, and takes over one that the same command left."""

import fcntl
import filecmp
import os
import shutil
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from luduan.case.events import Step, Stop
from luduan.case.machine import Case
from luduan.case.records import Claim, Evidence, Facts, Observation
from luduan.errors import LuduanError, UsageError
from luduan.inputs.files import as_text
from luduan.report.page import Page
from luduan.runs.folder import ASSETS, JOURNAL, RECORDS, REPORT, RESULTS, SUMMARY, RunFolder
from luduan.runs.journal import EarlierResults, JournalWriter
from luduan.runs.lines import as_line
from luduan.runs.results import ResultLine
from luduan.runs.summary import Order, State, Summary
from luduan.runs.watch import Watcher

if TYPE_CHECKING:
    from luduan.runs.run import Run

EARLIER = "earlier"  # what the folder held before its files, terms, rules or questions changed
_ATTEMPTS = "journal-*.jsonl"
_DRAFT = f"{SUMMARY}.part"


class Recorder(Watcher):
    def __init__(self, path: Path, summary: Summary) -> None:
        self.path, self._summary = path, summary
        self._repeated: Path | None = None  # a finished run of the same order, which is set aside
        with ExitStack() as stack:
            if path.is_file():
                raise UsageError(f"{as_text(path)} is a file. Give -o a new folder.")
            path.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._lock(stack)
            self._take_over()
            self._save_summary()
            self.earlier = EarlierResults(sorted(path.glob(_ATTEMPTS)))
            stack.callback(self.earlier.close)
            names = (JOURNAL, RESULTS, *RECORDS.values())
            self._files: dict[str, BinaryIO] = {
                name: stack.enter_context((path / name).open("wb", 1 << 16)) for name in names
            }
            self._page = Page(path)
            stack.callback(self._page.close)
            self._stack = stack.pop_all()
        self.journal = JournalWriter(self._files[JOURNAL])

    def began(self, run: "Run") -> None:
        self._assets = run.assets
        self._kept: set[str] = set()

    def opened(self, case: Case) -> None:
        self.journal.case(case)

    def stepped(self, case: Case, step: Step) -> None:
        self._files[RECORDS[Observation]].write(as_line(step.observation))
        if (asset := step.action.asset) and asset not in self._kept:
            self._keep(asset)
        if step.facts:
            self._files[RECORDS[Facts]].write(as_line(step.facts))
        if step.evidence:
            self._files[RECORDS[Evidence]].writelines(map(as_line, step.evidence))

    def stopped(self, case: Case, stop: Stop) -> None:
        self._files[RECORDS[Claim]].writelines(map(as_line, stop.claims))

    def published(self, line: ResultLine) -> None:
        self._files[RESULTS].write(encoded := as_line(line))
        self._page.add(line, encoded)

    def ticked(self) -> None:
        with suppress(OSError):  # a full disk stops the run at a later write, or at the close
            for file in self._files.values():
                file.flush()
            self._save_summary()

    def close(self) -> None:
        """The summary says `finished` only once everything else is written."""
        with self._stack:
            for file in self._files.values():
                file.flush()
            self._save_report()
            self._save_summary()
            if self._summary.state is State.FINISHED:
                for attempt in self.path.glob(_ATTEMPTS):
                    attempt.unlink()
                if self._repeated and _same(self._repeated / RESULTS, self.path / RESULTS):
                    shutil.rmtree(self._repeated)
                    with suppress(OSError):  # it holds others
                        self._repeated.parent.rmdir()

    def _keep(self, asset: str) -> None:
        self._kept.add(asset)
        if blob := self._assets.blobs.get(asset):
            (self.path / ASSETS).mkdir(exist_ok=True)
            with (self.path / ASSETS / asset).open("wb") as file:
                file.writelines(blob.chunks())

    def _lock(self, stack: ExitStack) -> None:
        descriptor = os.open(self.path, os.O_RDONLY | os.O_DIRECTORY)
        stack.callback(os.close, descriptor)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise LuduanError(f"Another command is writing {as_text(self.path)}.") from None

    def _take_over(self) -> None:
        if not {entry.name for entry in self.path.iterdir()} - {_DRAFT}:
            return
        if not (self.path / SUMMARY).exists():
            raise UsageError(f"{as_text(self.path)} holds other files. Give -o a new folder.")
        before = RunFolder(self.path).summary
        if not _continues(self._summary.order, before.order):
            raise UsageError(
                f"{as_text(self.path)} holds the run of a different command "
                f"({before.order.command} {' '.join(before.order.inputs)}). Give -o a new folder."
            )
        attempt = self.path / _ATTEMPTS.replace("*", before.run)
        with suppress(FileNotFoundError):
            (self.path / JOURNAL).rename(attempt)
        kept = self.path / EARLIER / before.run
        if before.order != self._summary.order:
            self._set_aside(kept, attempt)
        elif before.state is State.FINISHED:  # its files may have changed or gone since
            self._set_aside(kept, attempt)
            self._repeated = kept
        (self.path / REPORT).unlink(missing_ok=True)

    def _set_aside(self, kept: Path, journal: Path) -> None:
        kept.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(self.path / SUMMARY, kept / SUMMARY)
        for name in (RESULTS, REPORT, ASSETS, *RECORDS.values()):
            with suppress(FileNotFoundError):
                (self.path / name).rename(kept / name)
        with suppress(FileNotFoundError):
            shutil.copyfile(journal, kept / JOURNAL)

    def _save_report(self) -> None:
        draft = self.path / f"{REPORT}.part"
        with draft.open("wb") as file:
            file.writelines(self._page.render(self._summary, self.path))
        draft.replace(self.path / REPORT)

    def _save_summary(self) -> None:
        draft = self.path / _DRAFT
        draft.write_text(self._summary.model_dump_json(indent=2) + "\n", encoding="utf-8")
        draft.replace(self.path / SUMMARY)


def _continues(order: Order, before: Order) -> bool:
    same = (order.command, set(order.inputs)) == (before.command, set(before.inputs))
    return same and set(order.questions) >= set(before.questions)


def _same(one: Path, other: Path) -> bool:
    return one.exists() and filecmp.cmp(one, other, shallow=False)
