"""Finds the noun phrase that a clause asks for, in English and in Chinese."""

from collections.abc import Sequence
from typing import NamedTuple

from luduan.questions.lexicon import Group, Token

NAMING = frozenset({"named", "called", "名为", "为", "叫"})
OPENERS = frozenset({"what", "where", "how", "count"})

_NOMINAL = frozenset(Group) - {Group.GRAMMAR, Group.ACT}
_PLACES = frozenset({"server", "endpoint", "c2", "username", "host", "file"})
_WORKING_ON = frozenset({"cipher", "derive", "sign"})
_EMPTY = frozenset({"name", "value", "text", "data", "something"})  # they stand for what follows


class Phrase(NamedTuple):
    tokens: list[Token]
    end: int  # in the clause
    later: list[Token] | None = None  # a thing further on, which may be what is meant


def is_chinese(tokens: Sequence[Token]) -> bool:
    return any(not t.text.isascii() and t.group is not Group.LITERAL for t in tokens)


def is_an_order(tokens: Sequence[Token]) -> bool:
    """Whether it starts with a verb such as "give", or with an unknown word before "the"."""
    if len(tokens) > 1 and tokens[0].group is Group.UNKNOWN:
        return tokens[1].text == "the"
    return any(t.concept in ("tell", "extract") or t.text in ("name", "report") for t in tokens[:1])


def things_in(tokens: Sequence[Token]) -> list[str]:
    return [token.concept for token in tokens if token.group is Group.THING]


def token_at(tokens: Sequence[Token], index: int) -> Token:
    return tokens[index] if 0 <= index < len(tokens) else Token("", Group.GRAMMAR)


def asked_phrase(tokens: Sequence[Token]) -> Phrase:
    return _chinese(tokens) if is_chinese(tokens) else _english(tokens)


def phrase_after(tokens: Sequence[Token], at: int) -> Sequence[Token]:
    """The next stretch of nouns and their modifiers."""
    return next((tokens[first:stop] for first, stop in _runs(tokens, at)), ())


def is_nominal(token: Token) -> bool:
    if token.group is Group.PLAIN:
        return token.concept != "verbs"
    if token.concept == "count" or token.text in NAMING or token.text.startswith(("does ", "did ")):
        return False
    if token.text.endswith("ed") and token.group is not Group.FORMAT:
        return False
    return token.group in _NOMINAL or token.concept == "possessive"


def _runs(tokens: Sequence[Token], start: int) -> list[tuple[int, int]]:
    """Each stretch of nouns and their modifiers from `start` on."""
    runs: list[tuple[int, int]] = []
    for index in range(start, len(tokens)):
        if index == 0 and is_an_order(tokens) and tokens[0].group is Group.UNKNOWN:
            continue
        if is_nominal(tokens[index]) or modifies(tokens, index):
            joined = runs and runs[-1][1] == index
            runs.append((runs.pop()[0] if joined else index, index + 1))
    return runs


def modifies(tokens: Sequence[Token], at: int) -> bool:
    """Whether an English verb is part of a noun phrase: "the decrypted URL", "its login form"."""
    if not 0 < at < len(tokens) - 1 or is_chinese(tokens) or tokens[at].group is Group.GRAMMAR:
        return False
    before, after = tokens[at - 1], tokens[at + 1]
    opens = before.concept in ("the", "possessive", "adjectives") or before.text == "its"
    after_is = tokens[max(at - 3, 0)].text in ("is", "was") and before.group is Group.HOLDER
    leads_on = is_nominal(after) or after.text.endswith("ed")
    return (opens or after_is) and leads_on and tokens[at].concept != "count"


def _english(tokens: Sequence[Token]) -> Phrase:
    opener = next((i for i, t in enumerate(tokens) if t.concept in OPENERS), 0)
    if is_an_order(tokens) and things_in(tokens[:opener]):
        opener = 0  # "give the URL from which..."
    for index, token in enumerate(tokens[: opener or None]):
        if token.group is Group.THING and token.text.split()[0] in ("who", "whom", "how", "when"):
            return Phrase([token], index + 1)
    phrase = _onward(tokens, opener)
    placeless = opener < len(tokens) and tokens[opener].concept in ("where", "how")
    return phrase if phrase.tokens or placeless or not opener else _onward(tokens, 0)


def _onward(tokens: Sequence[Token], start: int) -> Phrase:
    """From the question word, through any "of", to the first run that holds a thing."""
    phrase: list[Token] = []
    chained, last, end = True, start, start
    for first, stop in _runs(tokens, start):
        if all(token.concept == "adjectives" for token in tokens[first:stop]):
            continue
        run, between, last = list(tokens[first:stop]), tokens[last:first], stop
        chained &= not any(t.text.split()[0] in ("does", "do", "did") for t in between)
        chained &= not phrase or any(t.concept == "of" for t in between)
        chained |= not phrase and any(t.text == "as" for t in between[-2:])  # "use as its secret"
        if things_in(run):
            reach = 3 if any(t.text == "with" for t in between[-2:]) else 2
            worked_on = {t.concept for t in between[-reach:]} & _WORKING_ON
            worked_on = worked_on if any(t.concept == "the" for t in between[-1:]) else set()
            if phrase and not chained and worked_on:
                return Phrase(phrase, end)  # "which value decodes the URL"
            doer = (
                any(t.text in ("does", "did") for t in between) and set(things_in(run)) <= _PLACES
            )
            if phrase and doer and not any(t.text == "have" for t in tokens[stop:]):
                return Phrase(phrase, end)  # "what value did the server accept"
            if phrase and not chained and _stands_alone(phrase, run, between):
                return Phrase(phrase, end, run)
            return Phrase(phrase + run, stop)
        if chained:
            phrase, end = phrase + run, stop
            if run[-1].group is Group.HOLDER and first == start + 1:
                break
    return Phrase(phrase, end)


def _stands_alone(phrase: list[Token], run: list[Token], between: Sequence[Token]) -> bool:
    """Whether a later thing is only the doer or the place: "which path does the server ask for"."""
    nouns = [t.concept for t in phrase if t.group in (Group.NOUN, Group.HOLDER)]
    if not nouns or nouns[-1] not in _EMPTY:
        return True
    placed = any(t.concept in ("to", "from") or t.text in ("on", "in") for t in between[-2:])
    return set(things_in(run)) <= _PLACES and (placed or nouns[-1] in ("text", "data"))


def _chinese(tokens: Sequence[Token]) -> Phrase:
    """The phrase after "which", or else the last phrase that holds a thing, and what follows."""
    asking = [i for i, t in enumerate(tokens) if t.concept in ("what", "count")]
    runs = [
        r for r in _runs(tokens, 0) if any(t.group is not Group.PLAIN for t in tokens[slice(*r)])
    ]
    phrase: list[Token] = []
    end = len(tokens)
    if asking and (after := [run for run in runs if run[0] > asking[0]]):
        described = any(t.concept == "of" for t in tokens[asking[0] :])
        doer = things_in(tokens[slice(*after[0])]) and any(
            t.group is Group.ACT for t in tokens[after[0][1] : after[0][1] + 1]
        )
        first, end = after[-1 if described and not doer else 0]
        phrase = list(tokens[first:end])
        if any(t.group in (Group.THING, Group.HOLDER) or t.concept == "request" for t in phrase):
            return Phrase(phrase, end)
        named = [run for run in after if run[0] > end and things_in(tokens[slice(*run)])]
        if named and phrase[-1].concept == "name":  # 用什么名字创建互斥体
            return Phrase([*tokens[slice(*named[0])], *phrase], named[0][1])
        runs = [run for run in runs if run[1] <= first]
    elif any(t.concept == "where" for t in tokens):
        return Phrase([], end)
    ending = [t for t in tokens if t.concept != "verbs"][-2:]
    if [t.group for t in ending] == [Group.ACT, Group.GRAMMAR] and ending[1].concept == "what":
        runs = [run for run in runs if things_in(tokens[slice(*run)]) != ["username"]]  # the doer
    near, later = True, None
    for first, stop in reversed(runs):
        run = list(tokens[first:stop])
        if things := set(things_in(run)):
            if near or not phrase or not things <= _PLACES:
                return Phrase(run + phrase, stop)
            later = later or run
        if near:
            phrase = run + phrase
        before = tokens[max(first - 2, 0) : first]
        near &= not any(t.group is Group.ACT or t.concept == "verbs" for t in before)
    if phrase[-1:] and phrase[-1].group is not Group.HOLDER and phrase[-1].concept != "name":
        phrase = [t for t in phrase if t.group is not Group.HOLDER]
    return Phrase(phrase, end, later)
