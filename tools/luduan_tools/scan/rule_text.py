"""The bundle in which YARA sources travel, and what can be told from a source without YARA."""

import re
from functools import cached_property

from luduan_tools.contract.findings import Frozen

PATH_EXTERNALS = ("filename", "filepath", "extension")

# An include, or text in which a word is not an identifier: a comment, string or regular expression.
_TOKEN = re.compile(
    r"""include[ \t]+"(?P<include>[^"\n]*)"
    | //[^\n]* | /\*(?s:.*?)(?:\*/|\Z)
    | "(?>[^"\\\n]|\\.)*+" | /(?>[^/\\\n]|\\.)++/""",
    re.VERBOSE,
)
_RULE = re.compile(r"\brule\s+(\w+)")
_CONDITION = re.compile(r"\bcondition\s*:([^}]*)")
_IDENTIFIER = re.compile(r"(?<![\w.$#@!])[A-Za-z_]\w*\*?")


class RuleFile(Frozen):
    name: str
    text: str = ""  # without its includes
    includes: tuple[str, ...] = ()  # the names of other files in the bundle
    faults: tuple[str, ...] = ()  # what could not be read of it


class Bundle(Frozen):
    version: int = 1
    files: tuple[RuleFile, ...]


def split_includes(text: str) -> tuple[str, list[tuple[int, str]]]:
    """A source without its includes, every line in its place, and the line and path of each."""
    includes = []

    def take(token: re.Match[str]) -> str:
        if token["include"] is None:
            return token[0]
        includes.append((text.count("\n", 0, token.start()) + 1, token["include"]))
        return ""

    return (_TOKEN.sub(take, text) if "include" in text else text), includes


class Outline:
    """The names that a source defines and uses."""

    def __init__(self, text: str) -> None:
        self._text = text

    @cached_property
    def _code(self) -> str:
        return _TOKEN.sub(" ", self._text)

    @cached_property
    def rules(self) -> frozenset[str]:
        return frozenset(_RULE.findall(self._code))

    @cached_property
    def foreign(self) -> frozenset[str]:
        """The words in its conditions, less its own rules. A set of rules ends in `*`."""
        conditions = " ".join(_CONDITION.findall(self._code))
        return frozenset(_IDENTIFIER.findall(conditions)) - self.rules

    @property
    def sets(self) -> tuple[str, ...]:
        """The prefixes by which it names sets of rules, as in `any of (apt_*)`."""
        return tuple(sorted(word[:-1] for word in self.foreign if word.endswith("*")))

    def joins(self, sets: tuple[str, ...]) -> bool:
        return bool(sets) and any(rule.startswith(sets) for rule in self.rules)

    def uses(self, name: str) -> bool:
        return name in self._text and name in self.foreign

    @property
    def has_global_rule(self) -> bool:
        return "global" in self._text and bool(
            re.search(r"\bglobal\s+(private\s+)?rule\b", self._code)
        )
