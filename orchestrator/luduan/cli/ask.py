"""`ask`, `kinds` and `verify`."""

import re
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from luduan.cli.options import MODEL, RUN, Given, Json, Paths, RunPath, settings
from luduan.errors import LuduanError

_INVENTORY = ("scan.identify", "archives.unpack", "programs.pe.embedded")
_BY_SUFFIX = {
    "emulation.emulate": ("", ".exe", ".dll", ".sys", ".so", ".elf", ".bin"),
    "android.evaluate": (".apk", ".dex"),
    "capture.traffic": (".pcap", ".pcapng", ".cap"),
}
_GLANCE = 20  # files of a folder
_GLANCE_BYTES = 1 << 16


@settings(*MODEL, *RUN)
def ask(
    paths: Paths,
    question: Annotated[
        list[str] | None,
        typer.Option("-q", "--question", metavar="TEXT", help="In English or Chinese. Repeatable."),
    ] = None,
    find: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KIND", help="An exact kind, such as mutex; `luduan kinds` lists them."
        ),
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

    with head_start(given, *_INVENTORY, *_likely_tools(paths)) as launched:
        from luduan.cli.perform import carry_out
        from luduan.inputs.terms import gather
        from luduan.jobs.ask import Ask
        from luduan.settings import Settings

        typed, listed = list(gather(question or ())), list(gather(questions or ()))
        chosen = Settings.of(**given)
        job = Ask(paths, chosen, typed, find or (), listed=listed)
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

    with head_start(given, *_INVENTORY, *_tools_that_ran(run)) as launched:
        from luduan.jobs.verify import verify_run
        from luduan.settings import Settings

        verdict = verify_run(run, Settings.of(**given), launched)
    if verdict.faults:
        raise LuduanError("\n".join(["The run does not verify.", *verdict.shown_faults()]))
    typer.echo(verdict.summary())


def _likely_tools(paths: list[str]) -> list[str]:
    """A guess from names, which only decides what loads early."""
    suffixes: set[str] = set()
    for path in map(Path, paths[:_GLANCE]):
        with suppress(OSError, ValueError):
            files = islice(path.iterdir(), _GLANCE) if path.is_dir() else [path]
            suffixes |= {file.suffix.lower() for file in files}
    return [module for module, usual in _BY_SUFFIX.items() if suffixes.intersection(usual)]


def _tools_that_ran(run: Path) -> list[str]:
    from luduan_tools.catalogue import CATALOGUE, OUTSIDE

    with suppress(OSError), (run / "observations.jsonl").open(errors="replace") as file:
        names = set(re.findall(r'"operation":"(\w+)"', file.read(_GLANCE_BYTES))) - OUTSIDE
        return [tool.module for tool in CATALOGUE.values() if tool.name in names]
    return []
