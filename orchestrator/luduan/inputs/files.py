"""Finds the files under the paths that the user named, and says why any cannot be read."""

import errno
import os
import stat
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from os import PathLike

from luduan.errors import UsageError

_KINDS = {
    stat.S_IFIFO: "a named pipe",
    stat.S_IFSOCK: "a socket",
    stat.S_IFCHR: "a device",
    stat.S_IFBLK: "a device",
}

AnyPath = str | PathLike[str]


class Labelled(str):
    """The path of a file that results call by another name, such as that of its upload."""

    label: str

    @classmethod
    def of(cls, path: AnyPath, label: str) -> "Labelled":
        labelled = cls(path)
        labelled.label = label
        return labelled


@dataclass(frozen=True, slots=True)
class Found:
    path: str  # as the system takes it
    size: int = 0
    unreadable: str | None = None

    @property
    def shown(self) -> str:
        return self.path.label if isinstance(self.path, Labelled) else as_text(self.path)


def as_text(path: AnyPath) -> str:
    """A path that any UTF-8 file can hold: bytes that are not UTF-8 are spelled out."""
    return os.fsencode(path).decode(errors="backslashreplace")


def existing(paths: AnyPath | Iterable[AnyPath]) -> list[str]:
    """The named paths, each once. A mistyped one stops the command before it starts."""
    listed = [paths] if isinstance(paths, str | PathLike) else paths
    named = list(dict.fromkeys(os.fspath(path) for path in listed))
    if not named:
        raise UsageError("Name at least one file or folder.")
    for path in named:
        if not os.path.lexists(path):
            raise UsageError(f"No such file or folder: {as_text(path)}")
    return named


def find_files(paths: Iterable[str], max_size: int, leave_out: AnyPath) -> Iterator[Found]:
    """Every file in name order, bar the run's own folder. Only named links lead into folders."""
    own = os.stat(leave_out)
    stack = [(path, True) for path in reversed(list(paths))]
    while stack:
        path, named = stack.pop()
        try:
            status = os.stat(path)
            if not stat.S_ISDIR(status.st_mode):
                yield Found(path, status.st_size, _objection(status, max_size))
            elif not named and os.path.islink(path):
                yield Found(path, unreadable="a link to a folder; name it to have it followed")
            elif not os.path.samestat(status, own):
                names = sorted(os.listdir(path), reverse=True)
                stack += ((os.path.join(path, name), False) for name in names)
        except OSError as error:
            yield Found(path, unreadable=why_unreadable(path, error))


def why_unreadable(path: str, error: OSError) -> str:
    if error.errno == errno.ENOENT:
        return "a link to nothing" if os.path.islink(path) else "the file went away in mid-run"
    if error.errno == errno.ELOOP:
        return "a loop of links"
    return (error.strerror or str(error)).lower()


def _objection(status: os.stat_result, max_size: int) -> str | None:
    if kind := _KINDS.get(stat.S_IFMT(status.st_mode)):
        return f"{kind}, not a file"
    if status.st_size > max_size:
        return f"larger than {max_size:,} bytes; raise --max-size"
    return None
