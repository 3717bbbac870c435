"""Reads English and Chinese words as concepts."""

import re
import tomllib
from collections.abc import Iterator, Sequence
from enum import StrEnum
from functools import cache
from importlib.resources import files
from string import ascii_lowercase
from typing import Any, NamedTuple

LONGEST_PHRASE = 7  # in words, or in Chinese characters
CJK = "\u3400-\u9fff"

_FOLDER = files(__package__) / "vocabulary"


class Group(StrEnum):
    THING = "things"
    HOLDER = "holders"
    MARK = "marks"
    FORMAT = "formats"
    NOUN = "nouns"
    ACT = "acts"
    GRAMMAR = "grammar"
    PLAIN = "plain"
    LITERAL = "literal"  # text that stands for itself; its concept is its shape
    UNKNOWN = "unknown"


class Token(NamedTuple):
    text: str
    group: Group
    concept: str = ""


def load(name: str) -> dict[str, Any]:
    return tomllib.loads(_FOLDER.joinpath(f"{name}.toml").read_text("utf-8"))


TABLES = load("things") | load("qualifiers") | load("common")
SIMPLIFIED = {ord(pair[0]): pair[1] for pair in TABLES.pop("characters")["simplified"].split()}
REWRITES: dict[str, str] = TABLES.pop("rewrites")
NO_SLIPS = frozenset(TABLES.pop("spelling")["sound"].split())
PREMISES = TABLES.pop("premises")
PURPOSES = frozenset(PREMISES["concepts"].split())
VERDICTS = frozenset(PREMISES["verdicts"].split())
GROUPS = {concept: Group(group) for group, table in TABLES.items() for concept in table}
PROGRAM_HOLDERS = frozenset(TABLES["holders"]) - {"capture", "archive", "exhibit"}

_PHRASES = {
    phrase.strip(): concept
    for table in TABLES.values()
    for concept, phrases in table.items()
    for phrase in phrases.split(",")
}
_OFTEN_MISSPELT = ("what", "where", "address", "name", "value", "request", "receive", "create")
_LONG = 6  # letters; a shorter word has too many real neighbours
_DOER = re.compile(r".*[eo]rs?")  # a router is no route
_WORD = re.compile(r"c&c|&|[^\W_]+")
_ENDINGS = (
    *(("s", ""), ("es", ""), ("ies", "y"), ("ied", "y"), ("ed", "e"), ("ed", "")),
    *(("ing", "e"), ("ing", "")),
)


def words_of(text: str) -> list[str]:
    return _WORD.findall(text.lower())


def english(words: Sequence[str]) -> list[Token]:
    """The longest phrase at each place, from the left."""
    tokens, at, words = [], 0, list(map(_respelt, words))
    while at < len(words):
        for size in range(min(LONGEST_PHRASE, len(words) - at), 0, -1):
            if (concept := _concept(words[at : at + size])) or size == 1:
                tokens.append(_token(" ".join(words[at : at + size]), concept))
                at += size
                break
    return tokens


def chinese(text: str) -> list[Token]:
    """The division that leaves the fewest characters unknown, and then has the fewest words."""
    best: list[tuple[int, int, int]] = [(0, 0, 0)] * (len(text) + 1)
    for at in reversed(range(len(text))):
        ends = range(at + 1, min(at + LONGEST_PHRASE, len(text)) + 1)
        known = [(best[e][0], best[e][1] + 1, -e) for e in ends if text[at:e] in _PHRASES]
        best[at] = min([(best[at + 1][0] + 1, best[at + 1][1] + 1, -at - 1), *known])
    tokens: list[Token] = []
    at = 0
    while at < len(text):
        word = text[at : (at := -best[at][2])]
        if word not in _PHRASES and tokens and tokens[-1].group is Group.UNKNOWN:
            tokens[-1] = Token(tokens[-1].text + word, Group.UNKNOWN)
        else:
            tokens.append(_token(word, _PHRASES.get(word)))
    return tokens


@cache
def _respelt(word: str) -> str:
    """An unknown word that is one slip from just one word that matters is that word.

    A slip drops, doubles or swaps inner letters, or adds one to a long word. A changed letter too
    often makes another word.
    """
    if not 4 <= len(word) <= 20 or not word.isalpha() or _concept([word]) or word in _vocabulary():
        return word
    cuts = [(word[:at], word[at:]) for at in range(1, len(word))]
    slips = {a + b[1::-1] + b[2:] for a, b in cuts} | {a + b[1:] for a, b in cuts if a[-1] == b[0]}
    slips |= {a + letter + b for a, b in cuts for letter in ascii_lowercase}
    slips |= {a + b[1:] for a, b in cuts if len(word) >= _LONG and not _DOER.fullmatch(word)}
    meant = [slip for slip in slips if _is_worth_guessing(slip)]
    return meant[0] if len(meant) == 1 else word


def _is_worth_guessing(word: str) -> bool:
    long = len(word) > _LONG
    concept = _PHRASES.get(word) or _PHRASES.get(word.removesuffix("s") if long else "", "")
    if GROUPS.get(concept) in (Group.THING, Group.HOLDER) or concept in _OFTEN_MISSPELT:
        return True
    return long and GROUPS.get(concept or _PHRASES.get(word.removesuffix("ed"), "")) is Group.ACT


@cache
def _vocabulary() -> frozenset[str]:
    """Every word of every phrase, and the real words that look like slips."""
    return frozenset(" ".join(_PHRASES).split()) | NO_SLIPS


def _token(text: str, concept: str | None) -> Token:
    return Token(text, GROUPS[concept], concept) if concept else Token(text, Group.UNKNOWN)


def _concept(words: Sequence[str]) -> str | None:
    first, *rest = words
    spellings = [" ".join((stem, *rest)) for stem in stems(first)]
    if rest:
        for stem in stems(rest[-1]):
            phrase = " ".join((*words[:-1], stem))
            noun = GROUPS.get(_PHRASES.get(phrase, "")) in (Group.THING, Group.HOLDER)
            if rest[-1].endswith("s") or not noun:  # "the packet captured" is no packet capture
                spellings.append(phrase)
    concept = next((_PHRASES[phrase] for phrase in spellings if phrase in _PHRASES), None)
    conjugated = words[-1].endswith(("ed", "ing")) and " ".join(words) not in _PHRASES
    return None if conjugated and GROUPS.get(concept or "") is Group.HOLDER else concept


def stems(word: str) -> Iterator[str]:
    yield word
    for ending, instead in _ENDINGS:
        stem = word.removesuffix(ending)
        if stem != word and len(stem + instead) >= (2 if ending == "s" else 3):
            yield stem + instead
            if ending in ("ed", "ing") and stem[-1] == stem[-2] and len(stem) > 3:
                yield stem[:-1]
