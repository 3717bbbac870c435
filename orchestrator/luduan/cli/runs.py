"""Commands that reopen a run: `report` and `extract`."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from luduan.cli.options import Given, RunPath, settings
from luduan.report.escape import visible


class ReportFormat(StrEnum):
    TEXT = "text"
    HTML = "html"
    CSV = "csv"
    STIX = "stix"


def report(
    run: RunPath,
    format: Annotated[ReportFormat, typer.Option(help="What to render.")] = ReportFormat.TEXT,
) -> None:
    """Render a finished or interrupted run to standard output."""
    from luduan.cli.perform import console
    from luduan.report.exports import EXPORTS
    from luduan.report.text import TextReport
    from luduan.runs.folder import RunFolder

    folder, text = RunFolder(run), TextReport(rows=None)
    if format in EXPORTS:
        sys.stdout.buffer.writelines(EXPORTS[format].render(folder))
        sys.stdout.buffer.flush()
        return
    for line in folder.results():
        text.published(line)
    out = console()
    for part in text.render(folder.summary):
        out.print(part)


@settings("password", "timeout", "no_sandbox")
def extract(
    run: RunPath,
    sha256: Annotated[str, typer.Argument(metavar="SHA256", help="Or its first 8 or more digits.")],
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", metavar="FILE", help="Or a folder. [default: ./SHA256.bin]"),
    ] = None,
    *,
    given: Given,
) -> None:
    """Save a member of a run, read again from the original file. It is never made executable."""
    from luduan.inputs.files import as_text
    from luduan.jobs.extract import extract_member
    from luduan.settings import Settings

    typer.echo(visible(as_text(extract_member(run, sha256, output, Settings.of(**given)))))
