"""`index`: inspect or clear the no-match index."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from luduan.cli.options import Given, Json, command, settings
from luduan.errors import LuduanError, UsageError
from luduan.report.escape import visible

if TYPE_CHECKING:
    from luduan.index.store import Store

app = typer.Typer(help="Inspect or clear the no-match index.", no_args_is_help=True)

Which = Annotated[
    str | None, typer.Argument(metavar="SAMPLE", help="A SHA-256 or a file. [default: all]")
]


@settings("redis")
def stats(json: Json = False, *, given: Given) -> None:
    """Count what the index holds."""
    from luduan.index import inspect

    with _opened(given) as store:
        counts = inspect.stats(store)
    words = f"{counts.entries:,} searches of {counts.samples:,} samples in {counts.bytes:,} bytes"
    typer.echo(counts.model_dump_json() if json else visible(f"{words}: {counts.store}"))


@settings("redis")
def show(sample: Which = None, json: Json = False, *, given: Given) -> None:
    """List the searches that found nothing, with the run that made each."""
    from luduan.index import inspect

    entry = None
    with _opened(given) as store:
        for entry in inspect.entries(store, _digest(sample)):
            terms = f" for {entry.terms:,} term{'s' * (entry.terms > 1)}" if entry.terms else ""
            words = f"{entry.tool} missed in {entry.scope}{terms}, in run {entry.run}"
            line = f"{entry.sample}  {words}; expires {entry.expires:%Y-%m-%d}"
            typer.echo(entry.model_dump_json() if json else visible(line))
    if entry is None:
        typer.echo("Nothing is remembered.", err=True)


@settings("redis")
def purge(sample: Which = None, *, given: Given) -> None:
    """Forget searches, so that they run again. No result is lost."""
    digest = _digest(sample)
    with _opened(given) as store:
        store.delete(bytes.fromhex(digest) if digest else None)
    typer.echo(f"Forgot the searches of {digest or 'every sample'}.")


@contextmanager
def _opened(given: Given) -> Iterator["Store"]:
    from luduan.index.store import StoreError, open_store
    from luduan.settings import Settings

    try:
        with closing(open_store(Settings.of(**given))) as store:
            yield store
    except StoreError as error:
        raise LuduanError(f"The index is out of reach. {error}") from None


def _digest(sample: str | None) -> str | None:
    from luduan_workers.blobs import Blob

    if sample is None or re.fullmatch("[0-9a-fA-F]{64}", sample):
        return sample and sample.lower()
    try:
        return Blob.of_file(sample).sha256
    except OSError:
        raise UsageError(f"{sample} is neither a SHA-256 nor a readable file.") from None


for each in (stats, show, purge):
    command(app, each)
