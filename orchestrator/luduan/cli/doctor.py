"""`doctor`."""

import typer

from luduan.cli.options import Given, settings
from luduan.report.escape import visible

_COLOURS = {"ok": "green", "warn": "yellow", "FAIL": "red"}


@settings("rules", "redis", "store", "model", "base_url")
def doctor(*, given: Given) -> None:
    """Check the sandbox, Redis, workers, rules and model, and say how to mend each."""
    from luduan.checkup import Health, fleet, local, model
    from luduan.settings import Settings

    chosen, broken = Settings.of(**given), False
    checks = (
        local.check_tools,
        local.check_variables,
        local.check_home,
        local.check_outside,
        fleet.check_fleet,
        model.check_model,
    )
    for diagnosis in (diagnosis for check in checks for diagnosis in check(chosen)):
        mark = typer.style(f"{diagnosis.health:<4}", fg=_COLOURS.get(diagnosis.health))
        typer.echo(f"{mark}  {diagnosis.subject:<8}  {visible(diagnosis.found)}")
        if diagnosis.remedy:
            typer.echo(f"{'':16}{diagnosis.remedy}")
        broken |= diagnosis.health is Health.BROKEN
    if broken:
        raise typer.Exit(1)
