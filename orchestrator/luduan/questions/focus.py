"""What a clause asks for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, takewhile

from luduan.questions.lexicon import Group, Token
from luduan.questions.phrases import (
    OPENERS,
    asked_phrase,
    is_chinese,
    phrase_after,
    things_in,
    token_at,
)

_SENDING = frozenset({"send", "create", "lookup", "download", "upload", "visit", "login"})
_SENDING |= {"contact", "post", "request"}
_SERVERS = frozenset({"host", "domain", "ip", "server", "endpoint", "c2", "address"})
_JOINING = frozenset({"and", "or", "和", "与", "及", "或", "以及"})
_DROPPED = frozenset({"dropped", "written", "created", "释放", "落地", "生成"})
_HOLDING = frozenset({"say", "read", "show", "display", "hold", "contain", "carry", "equal"})
_HOLDING |= {"decode", "look", "come"}


@dataclass(frozen=True, slots=True)
class Focus:
    head: str | None = None
    span: frozenset[str] = frozenset()  # the concepts of the phrase that leads to the head
    tokens: tuple[Token, ...] = ()
    implied: tuple[str, ...] = ()  # concepts that the grammar gives: `actor`, `where`, `how`
    partner: str | None = None  # a second thing, asked for in the same breath
    later: str | None = None  # a thing further on, to be taken as the head if nothing else fits
    aspect: Token | None = None  # "the type of the key" asks for a type, though its head is a key
    owner: Token | None = None  # "the size of the icon" is not the exhibit's size

    def on(self, head: str, *more: str) -> "Focus":
        span = self.span | {head, *more}
        return replace(self, head=head, span=span, implied=(*self.implied, head), later=None)

    def on_later(self) -> "Focus":
        """The noun that was asked for must then be one that can stand for the later thing."""
        assert self.later
        nouns = [token for token in self.tokens if token.group is Group.NOUN]
        return replace(self.on(self.later), aspect=nouns[-1] if nouns else self.aspect)

    def drawing_on(self, earlier: Sequence[Token]) -> "Focus | None":
        """For "What is its name?": the last thing that was mentioned before."""
        plain = self.span <= {"name", "value", "path", "address", "text", "number", "something"}
        return self.on(things[-1]) if (things := things_in(earlier)) and plain else None


def focus_of(tokens: Sequence[Token]) -> Focus:
    phrase, end, later = asked_phrase(tokens)
    things = [t for t in phrase if t.group is Group.THING]
    if any([a, b] == things[-2:] and b.concept == "field" for a, b in pairwise(tokens)):
        things.pop()  # "the CN field"
    heads = things or [t for t in phrase if t.group is Group.HOLDER and t.concept != "exhibit"]
    head = heads[-1].concept if heads else None
    asking = [t.concept for t in tokens if t.concept in OPENERS or t.group is Group.THING]
    asking = asking if is_chinese(tokens) else asking[:1]
    implied = [concept for concept in asking if concept in ("where", "how")]
    talks_to = [token.concept for token in tokens[-2:]] == ["contact", "to"]
    if (talks_to or implied == ["where"]) and all(t.group is Group.HOLDER for t in phrase):
        head, phrase, implied = None, [], ["where"]  # "what is the program talking to"
    span = {t.concept for t in phrase if t.group not in (Group.GRAMMAR, Group.PLAIN)} | {*implied}
    if head == "file":
        span |= {"name"} if things[-1].text.endswith(("name", "名")) else set()
        span |= {"path"} if things[-1].text.endswith(("path", "路径")) else set()
    span |= {"name"} if head == "native" else set()
    if _is_actor(tokens, phrase, end):
        implied.append("actor")
    if head != "port" and any(a.text == "多少" and things_in([b]) for a, b in pairwise(tokens)):
        implied.append("count")
    # "Which technique hides the URL" does not ask for the URL.
    meant = things_in(later)[-1] if later and span - {"", "where", "data"} and not things else None
    focus = Focus(head, frozenset(span), tuple(phrase), tuple(implied), None, meant)
    focus = replace(focus, aspect=_aspect(tokens, phrase), owner=_owner(tokens, phrase, end))
    partner = _partner(tokens, things[-1], end) if things else None
    if "client and destination" in " ".join(token.concept for token in tokens):
        partner = "destination"
    if partner in _SERVERS and head in _SERVERS:
        return focus.on("host")
    if partner and {head, partner} - _SERVERS == {"port"}:
        return focus.on("host_and_port")
    return replace(focus, partner=partner)


def _is_bare_noun(token: Token) -> bool:
    return token.group is Group.NOUN or token.concept == "nouns"


def _aspect(tokens: Sequence[Token], phrase: Sequence[Token]) -> Token | None:
    """The noun that grammar makes the head, if it is no thing: "X of the key", "the key's X"."""
    if is_chinese(tokens):
        ends = (at for at, t in enumerate(tokens) if t.concept == "verb")
        asking = ("what", "who")
        last = next(
            (token_at(tokens, i - 1) for i in ends if token_at(tokens, i + 1).concept in asking),
            None,
        )
        return last if last and (_is_bare_noun(last) or last.group is Group.UNKNOWN) else None
    start = next((at for at, token in enumerate(tokens) if phrase and token is phrase[0]), 0)
    if verb := _deed(tokens, phrase, start):
        return verb
    run = [
        a for a, _ in takewhile(lambda p: p[0] is p[1], zip(tokens[start:], phrase, strict=False))
    ]
    governs = token_at(tokens, start + len(run)).concept == "of"
    owned = any(token.concept == "possessive" for token in run)
    return run[-1] if run and (governs or owned) and _is_bare_noun(run[-1]) else None


def _deed(tokens: Sequence[Token], phrase: Sequence[Token], start: int) -> Token | None:
    """In "what does the URL return", the thing is the doer and is not asked for."""
    opening = [token.text for token in tokens[:start] if token.concept != "the"][-2:]
    verb = token_at(tokens, start + len(phrase))
    acts = opening in (["what", "does"], ["what", "did"]) and things_in(phrase) and verb.text
    return verb if acts and verb.text.split()[0] not in _HOLDING else None


def _owner(tokens: Sequence[Token], phrase: Sequence[Token], end: int) -> Token | None:
    """A word that makes the thing another's than an exhibit's: "the icon", "the dropped file"."""
    words = [token for token in tokens if token.concept != "of"]
    for act, made in pairwise(words):
        if act.text in _DROPPED and (made.concept == "file" or made.group is Group.HOLDER):
            return act
    if token_at(tokens, end).concept == "of" and not is_chinese(tokens):
        phrase = [*phrase, *phrase_after(tokens, end)]
    nouns = [t for t in phrase if t.concept not in ("adjectives", "possessive")]
    nouns = [t for t in nouns if t.group is not Group.FORMAT]
    heads = [t for t in nouns if t.group is Group.THING or t.concept == "name"]
    if not heads:
        return None
    if is_chinese(tokens):
        nouns = [t for t in tokens[: tokens.index(heads[-1])] if t.concept != "of"]
    nouns = [t for t in nouns if t not in heads and t.concept not in ("value", "hash", "number")]
    return nouns[-1] if nouns and _is_bare_noun(nouns[-1]) else None


def _partner(tokens: Sequence[Token], head: Token, end: int) -> str | None:
    at = max(i for i, token in enumerate(tokens[:end]) if token == head)
    beyond = reversed(tokens[:at]) if is_chinese(tokens) else tokens[at + 1 :]
    rest = [t for t in beyond if t.concept not in ("the", "name", "number", "value", "what")]
    if not is_chinese(tokens) and rest[:1] and rest[0].concept == "address":
        rest = rest[1:]
    if len(rest) > 1 and rest[0].text in _JOINING:
        other = rest[1]
        return other.concept if other.group is Group.THING or other.concept == "address" else None
    return None


def _is_actor(tokens: Sequence[Token], phrase: Sequence[Token], end: int) -> bool:
    """Whether what is asked for does the sending, as in "which address made the request"."""
    concepts = [token.concept for token in tokens]
    if not phrase or {"server", "destination"} & {t.concept for t in phrase}:
        return False
    start = tokens.index(phrase[0])
    which = phrase[0].concept == "who" or (start > 0 and concepts[start - 1] == "what")
    ends_with_from = concepts[-1] == "from" or tokens[-1].text.endswith(" from")
    if ends_with_from or (which and "from" in concepts[max(start - 2, 0) : start]):
        return not {"download", "receive"} & set(concepts)
    if which:
        return bool(_SENDING & set(concepts[end : end + 1]))
    if is_chinese(tokens):
        acts = [t for t in tokens[: max(start - 2, 0)] if t.group is Group.ACT]
        sending = [t for t in acts if t.concept in _SENDING and t.text[-1] not in "往给到向"]
        return bool(sending) and "to" not in concepts
    pairs = zip(tokens[end:], concepts[end + 1 :], strict=False)
    return any(t.text in ("that", "which", "who") and act in _SENDING for t, act in pairs)
