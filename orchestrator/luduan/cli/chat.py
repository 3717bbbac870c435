"""`chat`."""

from typing import Annotated

import typer

from luduan.cli.options import ANALYSIS, MODEL, MONITORING, Given, settings
from luduan.errors import LuduanError, UsageError
from luduan.report.escape import shortened, visible


@settings(*MODEL, *ANALYSIS, *MONITORING, "no_sandbox")
def chat(
    paths: Annotated[
        list[str] | None, typer.Argument(metavar="PATH", help="Files or folders.")
    ] = None,
    resume: Annotated[
        str | None, typer.Option(metavar="ID", help="Go on with a conversation, or the `last`.")
    ] = None,
    list_: Annotated[bool, typer.Option("--list", help="List the conversations.")] = False,
    *,
    given: Given,
) -> None:
    """Ask about exhibits in a conversation that can be resumed. A model is optional."""
    if list_:
        return _list(given)
    if not (paths or resume):
        raise UsageError("Give the exhibits, or --resume ID. --list shows the conversations.")
    from luduan.chat.conversation import find_conversation
    from luduan.chat.screen import Screen
    from luduan.chat.sitting import Chat
    from luduan.cli.perform import console, until_stopped
    from luduan.inputs.files import as_text
    from luduan.settings import Settings

    # A conversation finds the run of each sitting by its id, in the data folder.
    chosen = Settings.of(**given).model_copy(update={"output": None})
    screen = Screen(console())
    job = Chat(
        paths or (), chosen, screen, find_conversation(chosen.home, resume) if resume else None
    )
    if run := until_stopped(job, chosen, [screen]):
        screen.line(f"Run folder: {as_text(run.path)}", "dim")
    if not job.conversation:
        raise LuduanError("Stopped before the conversation began.")
    screen.say(f"Resume with: luduan chat --resume {job.conversation.id}", "dim")
    return None


def _list(given: Given) -> None:
    from luduan.chat.conversation import Conversation, stored
    from luduan.inputs.files import as_text
    from luduan.settings import Settings

    for path in stored(Settings.of(**given).home):
        try:
            conversation = Conversation(path)
        except LuduanError as error:
            typer.echo(visible(str(error)), err=True)
            continue
        exhibits = [as_text(p) for last in conversation.sittings[-1:] for p in last.system_paths]
        typed = conversation.typed
        columns = (
            conversation.id,
            f"{len(typed):>3} messages",
            shortened(" ".join(exhibits), 80),
            shortened(typed[0], 60) if typed else "",
        )
        typer.echo(visible("  ".join(columns)))
