"""What Luduan can be asked for, read from the vocabulary."""

from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

from luduan.case.forms import Nature
from luduan.questions.lexicon import PREMISES, TABLES, load
from luduan_tools.meaning.kinds import VALUE_KINDS

Having = dict[str, str]

# A table comes after the one that it is like. Of two subjects that fit as well, the earlier wins.
_TOPICS = ("servers", "system", "secrets", "files", "apps", "requests", "traffic")
_LISTS = (
    *("tools", "allows", "around", "excludes", "cues", "requires", "near", "looks", "called"),
    *("verbs", "parties"),
)
_JOINED = ("allows", "around", "called")
_MERGED = ("narrows", "prefers", "named", "given")
_TELLING = ("delete", "forbid", "logout", "steal", "affect")  # they always say which one is meant
_SETS = {
    "@acts": [act for act in TABLES["acts"] if act not in _TELLING],
    "@held": PREMISES["held"].split(),
    "@values": list(VALUE_KINDS),
}


class Wording(NamedTuple):
    """One way to ask for a subject."""

    focused: frozenset[str]  # concepts that must be in the phrase that is asked for
    anywhere: frozenset[str]
    concepts: frozenset[str]  # both


@dataclass(frozen=True, slots=True)
class Subject:
    kind: str
    title: str
    asked: tuple[Wording, ...]
    takes: list[dict[str, Any]]  # the fields of a want, for each way to find the answer
    tools: tuple[str, ...]
    having: Having = field(default_factory=dict)  # unless a qualifier says otherwise
    usual: Having = field(default_factory=dict)  # unless the question names one by its value
    params: dict[str, Any] = field(default_factory=dict)  # of its tool
    allows: tuple[str, ...] = ()  # concepts that leave its meaning as it is
    around: tuple[str, ...] = ()  # likewise, but only outside the phrase that is asked for
    called: tuple[str, ...] = ()  # nouns that stand for it, as in "the path of the file"
    excludes: tuple[str, ...] = ()
    cues: tuple[str, ...] = ()  # concepts that speak for it
    requires: tuple[str, ...] = ()  # one of these must be said
    narrows: dict[str, Having] = field(default_factory=dict)
    prefers: dict[str, Having] = field(default_factory=dict)  # or else a value that has no rival
    verbs: tuple[str, ...] = ()  # what a program does to any such value; another act is a premise
    parties: tuple[str, ...] = ()  # who else may be said to act on it, or to own it
    shown_by: str = "label|name|url.path"  # the attributes that can bear a premise out
    given: dict[str, dict[str, Any]] = field(default_factory=dict)  # concept -> a value it needs
    tied_by: str = "sample"  # how that value is tied to the answer: the `needed_as` of a want
    doubts: dict[str, str] = field(default_factory=dict)  # a wording's concept -> why it gets leads
    named: dict[str, str] = field(default_factory=dict)  # a literal's role -> its attributes
    near: tuple[str, ...] = ()  # kinds in use that are leads
    looks: tuple[str, ...] = ()  # kinds of indicator that are leads
    nature: Nature = "text"
    forms: list[str] = field(default_factory=list)  # unless the question names another
    short: str = ""  # the form of its short name
    binary: bool = False  # it is bytes, which may be asked for in hex
    stated: bool = False  # a structure states it; otherwise the running program uses it
    repeats: bool = False  # two with one name are two
    listed: bool = False  # its values have an order
    lenient: bool = False  # a program has one use for it, so a described purpose changes nothing
    particular: bool = False  # any verb may change which one is meant
    whole: bool = False  # it is a fact of the whole exhibit, and of no part
    yes_or_no: bool = False  # "is the file ...?" asks for it
    last_resort: bool = False  # any other subject that fits as well comes first
    despite: str = ""
    traced_from: str = ""  # the kind in a capture whose name leads to it

    @property
    def of_a_program(self) -> bool:
        """Whether it is what a capture shows of a program's server."""
        return "served_as" in self.takes[0]


@cache
def split(text: str) -> tuple[str, ...]:
    return tuple(name for word in text.split() for name in _SETS.get(word, [word]))


def _wording(text: str) -> Wording:
    words = text.split()
    anywhere = frozenset(word[1:] for word in words if word.startswith("+"))
    focused = frozenset(word for word in words if not word.startswith("+"))
    return Wording(focused, anywhere, focused | anywhere)


def _subjects() -> dict[str, Subject]:
    tables: dict[str, dict[str, Any]] = {}
    subjects = {}
    for kind, own in (pair for topic in _TOPICS for pair in load(f"subjects/{topic}").items()):
        parent, template = tables.get(own.pop("like", ""), {}), own.pop("template", False)
        table = tables[kind] = parent | own
        table |= {name: f"{parent.get(name, '')} {own.get(name, '')}" for name in _JOINED}
        table |= {name: parent.get(name, {}) | own.get(name, {}) for name in _MERGED}
        if not template:
            lists = {name: split(table[name]) for name in _LISTS if name in table}
            asked = tuple(map(_wording, table["asked"].split(",")))
            subjects[kind] = Subject(kind=kind, **table | lists | {"asked": asked})
    return subjects


SUBJECTS = _subjects()
