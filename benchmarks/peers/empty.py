"""The least that a Typer program can be."""

import typer

typer.run(lambda: None)
