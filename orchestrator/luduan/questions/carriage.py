"""Tells a program that travelled from one that acts: "which host served the executable"."""

from collections.abc import Sequence

from luduan.questions.lexicon import PROGRAM_HOLDERS, Group, Token
from luduan.questions.phrases import is_chinese, token_at

MOVES = frozenset({"download", "upload", "transfer", "serve"})

_OBTAINING = frozenset({"get", "got", "obtain", "obtained", "receive", "received"})


def is_carried(tokens: Sequence[Token], captured: bool) -> bool:
    """`captured` says that the programs among the exhibits all came out of a capture."""
    words = [token for token in tokens if token.concept != "adjectives"]
    places = [at for at, token in enumerate(words) if token.concept in PROGRAM_HOLDERS]
    if len(places) != 1:
        return False
    at = places[0]
    before, after = ([token_at(words, at + side * n) for n in (1, 2, 3, 4)] for side in (-1, 1))
    if _has_an_address(before, after, captured):
        return captured or words[at].concept in ("app", "apk")
    if is_chinese(tokens):
        rest = [token.concept for token in words[at + 1 :]]
        passive = rest[:2] == ["verb", "from"] and "download" in rest[-3:] and rest[-1] == "of"
        is_object = before[0].text in ("了", "该", "此") and any(map(_moves, before[1:3]))
        return passive or is_object
    if after[0].text in ("come from", "came from"):
        return True
    participle = next((token for token in after[:2] if token.concept != "verb"), after[0])
    if _moves(participle) and participle.text.endswith("ed"):
        inverted = before[1].text in ("is", "was", "were") and before[2].concept != "what"
        if inverted or after[0].text in ("is", "was", "were"):
            return True
    return before[0].concept in ("the", "that") and _moves(before[1])


def is_the_payload(tokens: Sequence[Token], nested: bool) -> bool:
    """Whether "payload" means an exhibit. `nested` says that one came out of another."""
    at = next((at for at, token in enumerate(tokens) if token.concept == "payload"), None)
    if at is None or any(_moves(t) or t.concept in PROGRAM_HOLDERS for t in tokens):
        return False
    before, after = token_at(tokens, at - 1), token_at(tokens, at + 1)
    acts = after.group is Group.ACT or after.concept in ("verbs", "possessive")
    acts &= not after.text.endswith("ed")  # "where is the payload saved"
    if nested:
        fetched = any(t.concept in ("it", "write", "cipher") for t in tokens[:at])
        located = "url" in (after.concept, token_at(tokens, at - 3).concept)
        return acts or before.concept == "embed" or not (fetched or located)
    return acts and tokens[at].text == "payload" and before.concept == "the"


def _has_an_address(before: list[Token], after: list[Token], captured: bool) -> bool:
    """Whether it has "its download URL", which may also be where it fetches from."""
    if after[0].concept in ("of", "possessive") and after[1].text.startswith(("download", "下载")):
        return not before[0].text.endswith("ed")
    if before[1].concept != "of":
        return False
    bare = before[2].concept == "url" and before[3].concept == "the" and not after[0].text
    return (bare and captured) or any(token.text.startswith("download") for token in before[2:])


def _moves(token: Token) -> bool:
    return token.concept in MOVES or token.text in _OBTAINING
