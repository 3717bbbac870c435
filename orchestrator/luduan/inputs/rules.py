"""Gathers YARA files and folders into one bundle, which a worker compiles without the files."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from luduan.errors import UsageError
from luduan_tools.scan.rule_text import (
    PATH_EXTERNALS,
    Bundle,
    Outline,
    RuleFile,
    split_includes,
)

MAX_RULE_FILE = 256 << 20

_SUFFIXES = (".yar", ".yara", ".rule", ".rules", ".yar.txt", ".yara.txt")  # Notepad adds .txt
_SET_ASIDE = (".bak", ".old", ".orig", ".off", ".disabled", ".swp", "~")
_HEAD = 1 << 16
_BEGINS_AS_RULES = re.compile(
    r"""(?>\s++|//[^\r\n]*+|/\*.*?\*/|(?:import|include)\s++"[^"\n]*+")*+
    (?>(?:private|global)\s++)*+rule\s++\w++[\w\s:]*+\{""",
    re.DOTALL | re.VERBOSE,
)
_ONLY_COMMENTS = re.compile(r"(?>\s++|//[^\r\n]*+|/\*.*?\*/)*+", re.DOTALL)
_NO_BREAK_SPACE = re.compile(r'("(?>\\.|[^"\\\n])*+")|\xa0')  # outside a string
_STRAY_BYTE = re.compile("[\udc80-\udcff]")
_SOURCE = re.compile(r"\b(?:rule\s+\w+|import\s+\"|include\s+\")")


@dataclass(frozen=True, slots=True)
class RuleSet:
    content: bytes  # the asset of the `yara` tool
    path_externals: tuple[str, ...]  # the ones that some rule uses

    @property
    def uses_names(self) -> bool:
        """Whether a match can depend on a file's path, and not only on its bytes."""
        return bool(self.path_externals)

    def externals(self, path: str) -> dict[str, str]:
        """What rules may know of `path`, which is `outer.zip!inner.exe` for a member."""
        path = _printable(path).replace("\0", "")
        name = re.split(r"[/\\!]", path)[-1]
        extension = PurePosixPath(name).suffix.lower()
        known = {"filename": name, "filepath": path, "extension": extension}
        return {external: known[external] for external in self.path_externals}


def load_rules(paths: Sequence[Path] = ()) -> RuleSet:
    """The user's rules, or else the starter rules."""
    try:
        return read_rules(paths or [Path(__file__).with_name("starter_rules")])
    except ValueError as error:
        raise UsageError(str(error)) from None


def read_rules(paths: Sequence[Path]) -> RuleSet:
    """Read rule files, the rule files at any depth in folders, and all that they include."""
    reader = _Reader()
    for path in paths:
        if path.is_dir():
            found = list(_walk(path))
            if not found:
                raise ValueError(f"{path} holds no YARA rules")
            for file in found:
                reader.enlist(file, path)
        elif path.exists():
            reader.enlist(path, path.parent)
        else:
            raise ValueError(f"there is no rule file or folder {path}")
    files = reader.read_all()
    outlines = [Outline(file.text) for file in files]
    used = tuple(name for name in PATH_EXTERNALS if any(o.uses(name) for o in outlines))
    return RuleSet(Bundle(files=files).model_dump_json().encode(), used)


def _walk(folder: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise ValueError(f"cannot read the rule folder {error.filename}: {error.strerror}")

    seen = set()
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        again = (real := os.path.realpath(parent)) in seen
        seen.add(real)
        folders[:] = [] if again else sorted(name for name in folders if not name.startswith("."))
        for name in sorted(names):
            # A name that starts with `._` holds macOS's attributes of another file.
            if not name.startswith("._") and _holds_rules(path := Path(parent, name)):
                yield path


def _holds_rules(path: Path) -> bool:
    """By its name or, since a rule that is left out would pass for a miss, by how it begins."""
    name = path.name.lower()
    if name.endswith(_SUFFIXES):
        return True
    if name.endswith(_SET_ASIDE) or not path.is_file():
        return False
    try:
        with path.open("rb") as file:
            head = file.read(_HEAD)
    except OSError:
        return False
    return bool(_BEGINS_AS_RULES.match(head.decode(json.detect_encoding(head), "replace")))


class _Reader:
    def __init__(self) -> None:
        self.names: dict[str, str] = {}  # by real path, so that a file loads once
        self.taken: set[str] = set()
        self.queue: list[tuple[Path, Path, str]] = []

    def enlist(self, path: Path, root: Path) -> str:
        """Give a file its name in the bundle, which does not depend on where `root` lies."""
        real = os.path.realpath(path)
        if real not in self.names:
            name = plain = _printable(
                path.name if path.parent == root else os.path.relpath(path, root)
            )
            copies = 1
            while name in self.taken:
                name = f"{plain} ({(copies := copies + 1)})"
            self.taken.add(name)
            self.names[real] = name
            self.queue.append((path, root, name))
        return self.names[real]

    def read_all(self) -> tuple[RuleFile, ...]:
        return tuple(self.read(*entry) for entry in self.queue)  # reading lengthens the queue

    def read(self, path: Path, root: Path, name: str) -> RuleFile:
        try:
            text, wanted = split_includes(_source(path))
        except (OSError, ValueError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            return RuleFile(name=name, faults=(f": {cause}",))
        includes, faults = [], []
        for line, written in wanted:
            target = written.replace("\\", "/")
            places = (path.parent / target, root / target)
            if found := next(filter(os.path.isfile, places), None):
                includes.append(self.enlist(found, root))
            else:
                faults.append(f', line {line}: the included file "{written}" is missing')
        return RuleFile(name=name, text=text, includes=tuple(includes), faults=tuple(faults))


def has_includes(path: Path) -> bool:
    """Raises ValueError if the file is no rule source."""
    return bool(split_includes(_source(path))[1])


def _source(path: Path) -> str:
    with path.open("rb") as file:
        raw = file.read(MAX_RULE_FILE + 1)
    if len(raw) > MAX_RULE_FILE:
        raise ValueError(f"it is over the limit of {MAX_RULE_FILE >> 20} MB for a rule file")
    if raw.startswith(b"YARA"):
        raise ValueError("it holds compiled rules; give their source")
    text = raw.decode(json.detect_encoding(raw), "surrogateescape")
    # An include can name any file of the user's, and the bundle may go to other machines.
    if not _SOURCE.search(text):
        if _ONLY_COMMENTS.fullmatch(text):
            return ""
        raise ValueError("it holds no YARA rule")
    # YARA takes the bytes of a file in a Windows code page as they are; an escape means the same.
    text = _STRAY_BYTE.sub(lambda stray: rf"\x{ord(stray[0]) & 0xFF:02x}", text)
    if "\xa0" in text:  # the rule was copied from a web page
        text = _NO_BREAK_SPACE.sub(lambda found: found[1] or " ", text)
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _printable(path: str) -> str:
    return path.encode(errors="backslashreplace").decode()
