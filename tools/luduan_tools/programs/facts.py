"""Turns a table of readers into facts, so that damage costs only the facts that it touches."""

from collections.abc import Callable, Iterator
from typing import Any

from luduan_tools.contract.findings import Fact, Skipped
from luduan_tools.programs.mapped import whole


def read_facts(readers: dict[str, Callable[[], Any]]) -> Iterator[Fact | Skipped]:
    """A fact that the file lacks is null or empty. One that cannot be read is left out."""
    for name, reader in readers.items():
        value = whole(name, reader)
        yield value if isinstance(value, Skipped) else Fact(name, value)
