"""A shared folder or S3 bucket for large samples, each kept under its orchestrator's session."""

import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import urlsplit

from luduan_workers.blobs import Blob, UnavailableError
from luduan_workers.fleet.pipes import CHUNK

ABANDONED_AFTER = 3600.0

_FOLDER = re.compile(r"luduan-([0-9a-f]{8})([0-9a-f]{8})")
_BLOCK = 8 << 20
_S3 = {"connect_timeout": 3, "read_timeout": 15, "retries": {"max_attempts": 1}}


class SampleStoreError(Exception):
    """The store cannot be used."""


def new_session() -> str:
    """It begins with the time, so that a store can tell what a killed orchestrator left."""
    return f"{int(time.time()):08x}{os.urandom(4).hex()}"


class SampleStore:
    def __init__(self, url: str) -> None:
        from fsspec.core import url_to_fs

        scheme = urlsplit(url).scheme if "://" in url else "file"
        if scheme not in ("file", "s3") or (scheme == "s3" and "@" in url):
            raise SampleStoreError(
                "--store (LUDUAN_STORE) must be a folder or s3://BUCKET/PREFIX. S3 takes its keys "
                "from AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
            )
        local = {"auto_mkdir": True}
        remote = {"config_kwargs": _S3, "use_listings_cache": False, "default_block_size": _BLOCK}
        try:
            self._files: Any
            self._files, self._root = url_to_fs(url, **(remote if scheme == "s3" else local))
        except ImportError:
            raise SampleStoreError("An S3 store needs s3fs. Install it: pip install s3fs") from None

    def put(self, session: str, blob: Blob) -> None:
        with _reached(), self._files.open(self._path(session, blob.sha256), "wb") as file:
            for chunk in blob.chunks():
                file.write(chunk)

    def get(self, session: str, sha256: str) -> Iterator[bytes]:
        with _reached(), self._files.open(self._path(session, sha256), "rb") as file:
            while chunk := file.read(CHUNK):
                yield chunk

    def remove(self, session: str, sha256: str = "") -> None:
        """One sample, or all of a session's."""
        with _reached(), suppress(FileNotFoundError):
            self._files.rm(self._path(session, sha256), recursive=not sha256)

    def sweep(self, awake: Callable[[str], bool]) -> None:
        """Remove what killed orchestrators left."""
        with _reached(), suppress(FileNotFoundError):
            for path in self._files.ls(self._root, detail=False):
                if found := _FOLDER.fullmatch(path.rstrip("/").rpartition("/")[2]):
                    session = found[1] + found[2]
                    if time.time() - int(found[1], 16) > ABANDONED_AFTER and not awake(session):
                        self.remove(session)

    def _path(self, session: str, sha256: str) -> str:
        return f"{self._root}/luduan-{session}/{sha256}".rstrip("/")


@contextmanager
def _reached() -> Iterator[None]:
    try:
        yield
    except UnavailableError:
        raise
    except Exception as error:  # each fsspec back end has errors of its own
        raise SampleStoreError(str(error) or type(error).__name__) from None
