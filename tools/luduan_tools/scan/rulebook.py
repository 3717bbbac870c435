"""Compiles a bundle of YARA sources, so that a broken file costs only itself.

Each file has a namespace of its own, so two may use one rule name. What a file takes from others,
as it would through an index of includes, is put ahead of it in its namespace.
"""

import io
import re
from dataclasses import dataclass

import yara

from luduan_tools.scan.rule_text import PATH_EXTERNALS, Bundle, Outline

EXTERNALS = (*PATH_EXTERNALS, "filetype", "owner", "md5")

_UNDEFINED = re.compile(r'undefined identifier "(\w+)"')
_LINE = re.compile(r"line (\d+): (.*)", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Rulebook:
    rules: yara.Rules
    files: list[str]  # a namespace is a position in this list
    borrowed: dict[int, frozenset[str]]  # rules that a namespace only repeats from other files
    externals: frozenset[str]  # the ones in use
    faults: list[str]


def compile_bundle(bundle: Bundle) -> Rulebook:
    return _Linker(bundle).link()


def _compacted(rules: yara.Rules) -> yara.Rules:
    """As compiled, rules take five times their size, and each fork would pay for that."""
    rules.save(file=(saved := io.BytesIO()))
    saved.seek(0)
    return yara.load(file=saved)


def _located(error: str, text: str) -> str:
    if not (found := _LINE.fullmatch(error)):
        return f": {error}"
    line = int(found[1]) or text.rstrip().count("\n") + 1  # YARA calls the end of a file line 0
    return f", line {line}: {found[2]}"


class _Linker:
    def __init__(self, bundle: Bundle) -> None:
        self.files = bundle.files
        self.outlines = [Outline(file.text) for file in self.files]
        position = {file.name: index for index, file in enumerate(self.files)}
        self.includes = [[position[name] for name in file.includes] for file in self.files]
        self.externals = {n: "" for n in EXTERNALS if any(o.uses(n) for o in self.outlines)}
        self.ahead: list[list[int]] = [[] for _ in self.files]  # the files that each one needs
        self.imports = [""] * len(self.files)
        self.verdicts: dict[int, str | None] = {}  # why a file does not load, or None if it does

    def link(self) -> Rulebook:
        everything = range(len(self.files))
        for index in everything:
            # These change what a file means without its failing to compile for lack of them.
            if self.includes[index] and self.outlines[index].rules:
                sets = self.outlines[index].sets
                self.ahead[index] = [
                    other
                    for other in self.reach(index)
                    if self.outlines[other].has_global_rule or self.outlines[other].joins(sets)
                ]
        try:
            rules = self.compile(*everything)
        except (yara.Error, ValueError):
            good = [index for index in everything if self.loads(index)]
            rules = self.compile(*good) if good else []
        faults = [f"{file.name}{fault}" for file in self.files for fault in file.faults]
        faults += [f"{self.files[i].name}{why}" for i, why in sorted(self.verdicts.items()) if why]
        if not list(rules):
            raise ValueError("no YARA rule loads: " + ("; ".join(faults[:10]) or "none is defined"))
        borrowed = {
            index: frozenset().union(*(self.outlines[other].rules for other in others))
            for index, others in enumerate(self.ahead)
            if others
        }
        names = [file.name for file in self.files]
        return Rulebook(_compacted(rules), names, borrowed, frozenset(self.externals), faults)

    def compile(self, *indexes: int) -> yara.Rules:
        # What goes ahead of a file shares its first line, so that errors give true line numbers.
        sources = {
            str(i): "".join(f'include "{other}" ' for other in self.ahead[i]) + self.text(i)
            for i in indexes
        }
        return yara.compile(
            sources=sources,
            externals=self.externals,
            include_callback=lambda name, *_: self.text(int(name)) if name.isdigit() else None,
        )

    def text(self, index: int) -> str:
        return self.imports[index] + self.files[index].text

    def loads(self, index: int) -> bool:
        if index not in self.verdicts:
            self.verdicts[index] = ": its rules and another file's need each other"
            needed, self.ahead[index] = self.ahead[index], []
            for other in needed:
                self.borrow(index, other)
            self.verdicts[index] = self.mend(index)
        return self.verdicts[index] is None

    def mend(self, index: int) -> str | None:
        """Supply what a file lacks until it compiles, or say why it does not."""
        while True:
            try:
                self.compile(index)
            except (yara.Error, ValueError) as error:
                lacking = _UNDEFINED.search(str(error))
                if not lacking or not self.supply(index, lacking[1]):
                    return _located(str(error), self.files[index].text)
            else:
                return None

    def supply(self, index: int, name: str) -> bool:
        statement = f'import "{name}" '
        if name in yara.modules and statement not in self.imports[index]:
            self.imports[index] += statement
            return True
        # Its own includes come first, then those of an index that lists it, then any other file.
        indexes = [i for i, included in enumerate(self.includes) if included]
        beside = [other for i in indexes if index in (listed := self.reach(i)) for other in listed]
        others = dict.fromkeys([*self.reach(index), *beside, *range(len(self.files))])
        fresh = [other for other in others if other != index and other not in self.ahead[index]]
        if name in self.outlines[index].sets:
            members = [other for other in fresh if self.outlines[other].joins((name,))]
            return sum(self.borrow(index, other) for other in members) > 0
        return any(name in self.outlines[o].rules and self.borrow(index, o) for o in fresh)

    def borrow(self, index: int, other: int) -> bool:
        if self.loads(other):
            self.ahead[index] = list(dict.fromkeys([*self.ahead[index], *self.ahead[other], other]))
        return other in self.ahead[index]

    def reach(self, index: int) -> list[int]:
        """The files that one includes, at any depth."""
        found, seen = [index], {index}
        for current in found:
            fresh = [other for other in self.includes[current] if other not in seen]
            seen.update(fresh)
            found += fresh
        return found[1:]
