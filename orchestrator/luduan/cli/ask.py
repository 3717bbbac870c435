"""`ask`, `kinds` and `verify`."""

from pathlib import Path
from typing import Annotated

import typer

from luduan.cli.options import RUN, Given, Json, Paths, RunPath, settings
from luduan.errors import LuduanError, UsageError


@settings(*RUN)
def ask(
    paths: Paths,
    question: Annotated[
        list[str] | None,
        typer.Option("-q", "--question", metavar="TEXT", help="In English or Chinese. Repeatable."),
    ] = None,
    find: Annotated[
        list[str] | None,
        typer.Option(metavar="KIND", help="An exact kind, such as mutex or field_value:user."),
    ] = None,
    questions: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="A list of questions; - is standard input."),
    ] = None,
    json: Json = False,
    *,
    given: Given,
) -> None:
    """Answer questions about one set of exhibits from evidence, or say PARTIAL."""
    from luduan.cli.early import head_start

    with head_start(given, "scan.identify", "archives.unpack", "programs.pe.embedded") as launched:
        from luduan.cli.perform import carry_out
        from luduan.inputs.terms import read_lines
        from luduan.jobs.ask import Ask
        from luduan.settings import Settings

        try:
            listed = [line for file in questions or () for line in read_lines(file)]
        except ValueError as error:
            raise UsageError(str(error)) from None
        chosen = Settings.of(**given)
        job = Ask(paths, chosen, question or (), find or (), listed=listed)
        carry_out(job, chosen, launched, json)


def kinds() -> None:
    """List the kinds of value that `ask --find` takes."""
    from luduan.questions.subjects import SUBJECTS

    for kind, subject in SUBJECTS.items():
        typer.echo(f"{kind:<24}{subject.title}")


@settings("password", "timeout", "no_sandbox")
def verify(run: RunPath, *, given: Given) -> None:
    """Derive every piece of evidence again from the original files, without the index."""
    from luduan.cli.early import head_start

    with head_start(given, "scan.identify", "archives.unpack", "programs.pe.embedded") as launched:
        from luduan.jobs.verify import verify_run
        from luduan.settings import Settings

        verdict = verify_run(run, Settings.of(**given), launched)
    if verdict.faults:
        raise LuduanError("\n".join(["The run does not verify.", *verdict.shown_faults()]))
    typer.echo(verdict.summary())
