"""The task policy: plain rules that say whether a message wants a direct reply or tools."""

import re
import tomllib
import unicodedata
from enum import StrEnum
from importlib.resources import files

SHORT_WORDS = 4
LONGEST_PHRASES = 80  # characters; a longer message is no string of stock phrases


class Intent(StrEnum):
    GO_ON = "go_on"
    GREETING = "greeting"
    THANKS = "thanks"
    HELP = "help"
    EVIDENCE = "evidence"
    QUIT = "quit"
    DEFINITION = "definition"
    QUESTION = "question"


_PHRASES = tomllib.loads(files(__package__).joinpath("phrases.toml").read_text(encoding="utf-8"))


def _tokens(text: str) -> tuple[str, ...]:
    """Words, and Chinese characters one by one."""
    return tuple(re.findall(r"[a-z0-9_]+|[^\W_]", unicodedata.normalize("NFKC", text).casefold()))


def _listed(text: str) -> set[tuple[str, ...]]:
    return {_tokens(phrase) for phrase in text.split(",")}


_FILLER = _listed(_PHRASES["filler"])
_EXHIBITS = _listed(_PHRASES["exhibits"])
_INTENTS = {Intent(name): _listed(text) for name, text in _PHRASES["intents"].items()}


def intent_of(text: str) -> Intent:
    """Whatever is not plainly small talk is a question: tools can do no harm, and talk can."""
    if len(text) > LONGEST_PHRASES:
        return Intent.QUESTION
    tokens = _tokens(text)
    if _made_of(tokens, _FILLER):
        return Intent.GO_ON  # "well?", "ok" or "??"
    for intent, phrases in sorted(_INTENTS.items(), key=lambda pair: tokens not in pair[1]):
        if _made_of(tokens, phrases | _FILLER):
            return intent
    plain = re.sub(r"(?<=[^\0-\x7f]) (?=[^\0-\x7f])", "", " ".join(tokens))
    for pattern in _PHRASES["definitions"]:
        if found := re.fullmatch(pattern, plain):
            word = _tokens(found[1])
            pieces = {word[start : start + size] for start in range(len(word)) for size in (1, 2)}
            if is_short(found[1]) and not pieces & _EXHIBITS:
                return Intent.DEFINITION
    return Intent.QUESTION


def is_short(text: str) -> bool:
    """Two Chinese characters count as a word."""
    return sum(1 if token.isascii() else 0.5 for token in _tokens(text)) <= SHORT_WORDS


def _made_of(tokens: tuple[str, ...], phrases: set[tuple[str, ...]]) -> bool:
    reached = {0}
    for end in range(1, len(tokens) + 1):
        if any(tokens[start:end] in phrases for start in reached):
            reached.add(end)
    return len(tokens) in reached
