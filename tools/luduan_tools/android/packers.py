"""Recognises the packers in `packers.toml`."""

import re
import tomllib
from collections.abc import Iterable
from fnmatch import translate
from importlib.resources import files
from typing import NamedTuple


class Packer(NamedTuple):
    name: str
    mark: str

    @property
    def cause(self) -> str:
        return f"the app's code is hidden by the packer {self.name} ({self.mark}), left unopened"


_PACKERS = tomllib.loads(files(__package__).joinpath("packers.toml").read_text("utf-8"))["packer"]


def _marks(key: str) -> re.Pattern[str]:
    """One group for each packer, so that a single match names it."""
    groups = ("|".join(map(translate, packer.get(key, ()))) or "(?!)" for packer in _PACKERS)
    return re.compile("|".join(f"(?P<p{number}>{group})" for number, group in enumerate(groups)))


_FILES, _CLASSES = _marks("files"), _marks("classes")


def packer_of(members: Iterable[str], application_class: str | None) -> Packer | None:
    candidates = [(_FILES, name.rpartition("/")[2], name) for name in members]
    if application_class:
        candidates.append((_CLASSES, application_class, application_class))
    for marks, text, mark in candidates:
        if match := marks.match(text):
            return Packer(_PACKERS[int(str(match.lastgroup)[1:])]["name"], mark)
    return None
