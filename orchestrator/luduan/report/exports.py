"""The formats in which a run is handed to someone else."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from luduan.report.page import html
from luduan.report.spreadsheet import spreadsheet
from luduan.report.stix import stix
from luduan.runs.folder import RunFolder


class Export(NamedTuple):
    render: Callable[[RunFolder], Iterator[bytes]]
    media_type: str
    suffix: str


EXPORTS = {
    "html": Export(html, "text/html", ".html"),
    "csv": Export(spreadsheet, "text/csv", ".csv"),
    "stix": Export(stix, "application/stix+json", ".stix.json"),
}
