"""What a client can take away: a run's folder as a zip, and its samples."""

import tempfile
import threading
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import IO

from luduan.jobs.extract import extract_member
from luduan.runs.folder import ASSETS, JOURNAL, RECORDS, REPORT, RESULTS, SUMMARY
from luduan.runs.journal import input_of
from luduan.runs.lines import as_line, whole_lines
from luduan.settings import Settings
from luduan.web.registry import Registry
from luduan.web.uploads import upload_path
from luduan_workers.blobs import CHUNK

_extracting = threading.Semaphore(2)  # each starts a sandbox


def chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        yield from iter(partial(file.read, CHUNK), b"")


def zipped(registry: Registry, run: str) -> IO[bytes]:
    folder = registry.output(run)
    with ExitStack() as stack:
        file = stack.enter_context(tempfile.TemporaryFile(dir=registry.incoming))
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for name in (SUMMARY, REPORT, RESULTS, *RECORDS.values()):
                archive.write(folder / name, f"{run}/{name}")
            for asset in (folder / ASSETS).glob("*"):
                archive.write(asset, f"{run}/{ASSETS}/{asset.name}")
            with archive.open(f"{run}/{JOURNAL}", "w", force_zip64=True) as journal:
                journal.writelines(map(_portable, whole_lines(folder / JOURNAL)))
        stack.pop_all()
    file.seek(0)
    return file


def _portable(line: bytes) -> bytes:
    """An input is named as it downloads, so `luduan verify` finds it in the current folder."""
    entry = input_of(line)
    return as_line(entry.model_copy(update={"path": f"{entry.sha256}.bin"})) if entry else line


def sample(registry: Registry, run: str, sha256: str, settings: Settings) -> IO[bytes]:
    """Raises LuduanError unless it was uploaded, or can be taken from an upload again."""
    for number, upload in enumerate(registry.ticket(run).uploads):
        if (upload.field, upload.sha256) == ("files", sha256):
            return upload_path(registry.uploads(run), number).open("rb")
    with _extracting, tempfile.TemporaryDirectory(dir=registry.incoming) as folder:
        return extract_member(registry.output(run), sha256, Path(folder), settings).open("rb")
