"""The `luduan` command."""

from typing import Annotated

import typer

from luduan.cli import ask, bulk, chat, doctor, index, mcp, runs, serve, worker
from luduan.cli.options import command

app = typer.Typer(
    help="Forensic triage that answers from located evidence, or says PARTIAL.",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # they would print local variables, passwords among them
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)

command(app, bulk.triage)
command(app, bulk.hunt)
command(app, ask.ask)
command(app, ask.kinds)
command(app, chat.chat)
command(app, mcp.mcp)

command(app, ask.verify)
command(app, runs.report)
command(app, runs.extract)

command(app, serve.serve)
command(app, worker.worker)
command(app, doctor.doctor)
app.add_typer(index.app, name="index")


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"luduan {version('luduan')}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    pass
