"""How the other words of a clause bear on what it asks for."""

from collections.abc import Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple

from luduan.questions.focus import Focus
from luduan.questions.lexicon import PURPOSES, VERDICTS, Group, Token
from luduan.questions.phrases import (
    OPENERS,
    is_an_order,
    is_chinese,
    is_nominal,
    modifies,
    token_at,
)

_BEFORE_A_VERB = frozenset({"it", "they", "to", "be", "is", "was", "that", "which"})
_PARTIES = frozenset({"username", "client", "server", "c2"})
_OPENS_A_CIRCUMSTANCE = frozenset(
    {"when", "whenever", "after", "before", "once", "while", "until", "if", "so", "so that", "upon"}
)
_ENDS_A_CIRCUMSTANCE = frozenset({"时", "后", "前", "之后", "之前", "时所"})


class Place(Enum):
    HEAD = auto()  # it may be what is asked for: "the reputation of the URL"
    NEAR = auto()  # it describes that, or owns it: "the telemetry URL"
    LOOSE = auto()
    VERB = auto()


class Stray(NamedTuple):
    """An unknown word."""

    text: str
    place: Place
    incidental: bool  # it only tells of circumstances: "after it wakes"


def strays_of(clause: Sequence[Token], focus: Focus) -> Iterator[Stray]:
    chinese = is_chinese(clause)
    for at, token in enumerate(clause):
        idle = token.text.endswith("ly") or (at == 0 and is_an_order(clause))
        if token.group is Group.UNKNOWN and not idle:
            place = (_chinese_place if chinese else _english_place)(clause, at, focus)
            scrap = chinese and place is Place.VERB  # one character, often left over from a word
            yield Stray(token.text, place, scrap or _is_incidental(clause, at, focus))


def deed_of(clause: Sequence[Token], focus: Focus) -> str | None:
    """What is done to the thing that is asked for: "which files does it encrypt"."""
    start, end = _extent(clause, focus)
    order = range(start, -1, -1) if is_chinese(clause) else range(end, len(clause))
    for at in order if focus.tokens else ():
        acts = clause[at].group is Group.ACT and not modifies(clause, at)
        doer = [token_at(clause, at - step).text for step in (2, 1)]
        acts |= clause[at].group is Group.NOUN and doer in (["does", "it"], ["did", "it"])  # "lock"
        if acts and not _is_incidental(clause, at, focus):
            return clause[at].concept
    return None


def party_of(clause: Sequence[Token], deed: str | None) -> Token | None:
    """Who acts or owns, if that is not the program: "did the user click", "the user's"."""
    for at, token in enumerate(clause):
        opener, article, after = (token_at(clause, at + step) for step in (-2, -1, 1))
        acts = opener.text in ("does", "did") and not is_nominal(after)
        owns = token.concept == "username" and after.concept == "possessive"
        person = token.group is Group.UNKNOWN or (token.concept == "nouns" and deed == "execute")
        if article.text == "the" and (acts or owns) and (token.concept in _PARTIES or person):
            return token
    return None


def descriptions_in(clauses: Sequence[Sequence[Token]], main: Sequence[Token]) -> set[str]:
    """Purposes that only describe the program: "this SMS trojan", "it steals data, so which"."""
    describing, binding, leading = set[str](), set[str](), True
    stands_alone = not is_chinese(main) or any(token.concept in ("it", "c2") for token in main)
    for clause in clauses:
        leading &= clause is not main
        remark = leading and clause[0].concept not in ("in", "to") and stands_alone
        for at, token in enumerate(clause):
            titles = token_at(clause, at + 1).concept in ("program", "app")
            titles &= token.group is not Group.ACT or token.text.endswith("ing")
            (describing if remark or titles else binding).add(token.concept)
    return (describing - binding) & PURPOSES


def verdicts_in(clause: Sequence[Token], focus: Focus) -> Iterator[Token]:
    """Words such as "infected" that say which one is meant, in its phrase or its owner's."""
    start, end = _extent(clause, focus)
    goes_on = ("of", "the", "possessive")

    def belongs(token: Token) -> bool:
        return is_nominal(token) or token.concept in goes_on or token.text in VERDICTS

    while start and belongs(clause[start - 1]):
        start -= 1
    while end < len(clause) and belongs(clause[end]):
        end += 1
    for at in range(start, end) if focus.tokens else ():
        if clause[at].text in VERDICTS and token_at(clause, at + 1).group is not Group.HOLDER:
            yield clause[at]


def _extent(clause: Sequence[Token], focus: Focus) -> tuple[int, int]:
    """Where the phrase that is asked for starts and ends."""
    places = [at for at, token in enumerate(clause) if any(token is t for t in focus.tokens)]
    return min(places, default=0), max(places, default=-1) + 1


def _is_incidental(clause: Sequence[Token], at: int, focus: Focus) -> bool:
    start, end = _extent(clause, focus)
    if is_chinese(clause):
        return any(token.text in _ENDS_A_CIRCUMSTANCE for token in clause[at:start])
    if any(token.concept in OPENERS for token in clause[at : max(start, 1)]):
        return True  # "does anyone know which ..."
    return any(token.text in _OPENS_A_CIRCUMSTANCE for token in clause[end:at])


def _english_place(clause: Sequence[Token], at: int, focus: Focus) -> Place:
    token, before, after = clause[at], token_at(clause, at - 1), token_at(clause, at + 1)
    describes = after.group in (Group.THING, Group.NOUN, Group.HOLDER)
    start, end = at, at
    while start and (is_nominal(clause[start - 1]) or clause[start - 1].concept == "the"):
        start -= 1
    while end < len(clause) and is_nominal(clause[end]):
        end += 1
    opener = token_at(clause, start - 1)
    if token in focus.tokens:  # its last word may be the verb: "which header accompanies it"
        ends_it = token == focus.tokens[-1] and token != focus.tokens[0] and after.text
        if ends_it and opener.concept == "what" and token.text[-1] == "s":
            return Place.VERB
        return Place.NEAR if any(t.concept == focus.head for t in clause[at:end]) else Place.HEAD
    predicate = before.text in ("is", "are", "was", "were") and after.text in ("", "in", "on")
    if predicate or opener.text == "of":
        return Place.NEAR  # "which port is closed", "the path of the uninstaller"
    if token.text.endswith(("ed", "ing")) and not describes and before.text != "for":
        return Place.VERB
    acts = before.group is Group.HOLDER or (before.text in _BEFORE_A_VERB and not describes)
    return Place.VERB if acts else Place.LOOSE


def _chinese_place(clause: Sequence[Token], at: int, focus: Focus) -> Place:
    token, before, after = clause[at], token_at(clause, at - 1), token_at(clause, at + 1)
    if token in focus.tokens:
        if any(t.concept == focus.head for t in clause[at:]):
            return Place.NEAR if len(token.text) > 1 or is_nominal(after) else Place.VERB
        return Place.HEAD if len(token.text) > 1 or is_nominal(after) else Place.VERB
    owns = after.concept == "of" and token_at(clause, at + 2) in focus.tokens
    describes = after.group is Group.THING or before.text == "用于"
    describes |= owns and before.group is not Group.ACT
    return Place.LOOSE if describes or token.text.isascii() or token.text[1:] else Place.VERB
