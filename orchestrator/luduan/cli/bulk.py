"""`triage` and `hunt`."""

from pathlib import Path
from typing import Annotated

import typer

from luduan.cli.options import RUN, Given, Json, Paths, settings

_READING = ("archives.unpack", "programs.pe.embedded")


@settings(*RUN)
def triage(
    paths: Paths,
    deep: Annotated[
        bool,
        typer.Option("--deep", help="Also emulate programs, for decoded strings and their uses."),
    ] = False,
    json: Json = False,
    *,
    given: Given,
) -> None:
    """Examine every file: identity, structure, members, indicators and YARA.

    --rules replaces the starter rules.
    """
    from luduan.cli.early import head_start

    tools = ("scan.identify", "scan.indicators", "scan.rules", "programs.pe.structure")
    with head_start(given, *tools, *_READING) as launched:
        from luduan.cli.perform import carry_out
        from luduan.jobs.triage import Triage
        from luduan.settings import Settings

        chosen = Settings.of(**given)
        carry_out(Triage(paths, chosen, deep=deep), chosen, launched, json)


@settings(*RUN)
def hunt(
    paths: Paths,
    term: Annotated[
        list[str] | None, typer.Option(metavar="TEXT", help="Text to find. Repeatable.")
    ] = None,
    terms: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="A list of terms; - is standard input."),
    ] = None,
    hex: Annotated[
        list[str] | None, typer.Option("--hex", metavar="HEX", help="Bytes, such as '4d 5a ?? 00'.")
    ] = None,
    regex: Annotated[
        list[str] | None, typer.Option(metavar="PATTERN", help="A regular expression.")
    ] = None,
    scope: Annotated[
        str,
        typer.Option(
            "--scope",
            metavar="SCOPE",
            help="Where to look: file, member:GLOB, section:NAME, resource:NAME, resources, "
            "overlay, user-strings, dex-strings, app-strings or range:START-END.",
        ),
    ] = "file",
    ignore_case: Annotated[
        bool, typer.Option("-i", "--ignore-case", help="Match terms in any case.")
    ] = False,
    json: Json = False,
    *,
    given: Given,
) -> None:
    """For each file, members included: found, no match, or could not look everywhere."""
    from luduan.cli.early import head_start

    tools = ["scan.locate"] * bool(term or terms or hex or regex)
    tools += ["scan.rules"] * ("rules" in given)
    with head_start(given, *tools, *_READING) as launched:
        from luduan.cli.perform import carry_out
        from luduan.inputs.terms import gather
        from luduan.jobs.hunt import Hunt
        from luduan.settings import Settings

        chosen = Settings.of(**given)
        job = Hunt(
            paths,
            chosen,
            terms=gather([*(term or ()), *(terms or ())]),
            hex=hex or (),
            regex=regex or (),
            scope=scope,
            ignore_case=ignore_case,
        )
        carry_out(job, chosen, launched, json)
