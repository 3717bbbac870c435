"""Reads a run folder, finished or not."""

from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from luduan.case.records import Claim, Evidence, Facts, Observation
from luduan.errors import LuduanError, UsageError
from luduan.inputs.files import as_text
from luduan.runs.journal import Entry, read_journal
from luduan.runs.lines import whole_lines
from luduan.runs.results import RESULT_MODELS, ResultLine
from luduan.runs.summary import Summary

M = TypeVar("M", bound=BaseModel)

SUMMARY = "summary.json"
RESULTS = "results.jsonl"
JOURNAL = "journal.jsonl"
REPORT = "report.html"
ASSETS = "assets"  # the rule sets and term lists that actions name, each under its SHA-256
RECORDS: dict[type[BaseModel], str] = {
    Facts: "facts.jsonl",
    Evidence: "evidence.jsonl",
    Claim: "claims.jsonl",
    Observation: "observations.jsonl",
}


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self.summary = Summary.model_validate_json((path / SUMMARY).read_bytes())
        except (FileNotFoundError, NotADirectoryError):
            raise UsageError(f"{as_text(path)} is not a run folder: it has no {SUMMARY}.") from None
        except ValidationError as error:
            raise self._damaged(SUMMARY, error) from None

    def results(self) -> Iterator[ResultLine]:
        return self._read(RESULTS, RESULT_MODELS[self.summary.order.command])

    def records(self, model: type[M]) -> Iterator[M]:
        return self._read(RECORDS[model], model)

    def journal(self) -> Iterator[Entry]:
        try:
            yield from read_journal(self.path / JOURNAL)
        except ValidationError as error:
            raise self._damaged(JOURNAL, error) from None

    def _read(self, name: str, model: type[M]) -> Iterator[M]:
        for number, line in enumerate(whole_lines(self.path / name), 1):
            try:
                yield model.model_validate_json(line)
            except ValidationError as error:
                raise self._damaged(f"{name}, line {number},", error) from None

    def _damaged(self, place: str, error: ValidationError) -> LuduanError:
        faults = error.errors()
        if any(fault["loc"][-1:] == ("format",) for fault in faults):
            return LuduanError(f"{as_text(self.path)}: {place} was written by a newer Luduan.")
        return LuduanError(f"{as_text(self.path)}: {place} is damaged: {faults[0]['msg']}")
