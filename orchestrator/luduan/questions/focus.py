"""Finds what a clause asks for: the last thing of a noun phrase, or of a Chinese clause."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from luduan.questions.lexicon import Group, Token

NAMING = frozenset({"named", "called", "名为", "为", "叫"})

_NOMINAL = frozenset(Group) - {Group.GRAMMAR, Group.ACT}
_OPENERS = frozenset({"what", "where", "how", "count"})
_SENDING = frozenset(
    {
        "send",
        "create",
        "lookup",
        "download",
        "upload",
        "visit",
        "login",
        "contact",
        "post",
        "request",
    }
)
_SERVERS = frozenset({"host", "domain", "ip", "server", "endpoint", "c2", "address"})


@dataclass(frozen=True, slots=True)
class Focus:
    head: str | None = None
    span: frozenset[str] = frozenset()  # the concepts of the phrase that leads to the head
    tokens: tuple[Token, ...] = ()
    implied: tuple[str, ...] = ()  # concepts that the grammar gives: `actor`, `where`, `how`
    partner: str | None = None  # a second thing, asked for in the same breath

    def drawing_on(self, earlier: Sequence[Token]) -> "Focus | None":
        """For "What is its name?": the last thing that was mentioned before."""
        things = [t.concept for t in earlier if t.group is Group.THING]
        if not things or not self.span <= {"name", "value", "path", "address", "text", "number"}:
            return None
        head = things[-1]
        return replace(self, head=head, span=self.span | {head}, implied=(*self.implied, head))


def is_chinese(tokens: Sequence[Token]) -> bool:
    return any(not t.text.isascii() and t.group is not Group.LITERAL for t in tokens)


def is_an_order(tokens: Sequence[Token]) -> bool:
    return any(t.concept == "tell" or t.text == "name" for t in tokens[:1])


def focus_of(tokens: Sequence[Token]) -> Focus:
    phrase, end = (_chinese if is_chinese(tokens) else _english)(tokens)
    things = [t for t in phrase if t.group is Group.THING]
    heads = things or [t for t in phrase if t.group is Group.HOLDER and t.concept != "exhibit"]
    if heads and not things and phrase[-1].concept in ("possessive", "of"):
        heads = []
    head = heads[-1].concept if heads else None
    span = {t.concept for t in phrase if t.group not in (Group.GRAMMAR, Group.PLAIN)}
    asking = [t.concept for t in tokens if t.concept in _OPENERS or t.group is Group.THING]
    implied: list[str] = [
        c for c in ("where", "how") if c in (asking if is_chinese(tokens) else asking[:1])
    ]
    span |= set(implied)
    for token in things[-1:]:
        for concept, endings in (("name", ("name", "名", "名称")), ("path", ("path", "路径"))):
            if token.concept == "file" and token.text.endswith(endings):
                span.add(concept)
    if _is_actor(tokens, phrase, end):
        implied.append("actor")
    if any(a.text == "多少" and b.group is Group.THING for a, b in pairwise(tokens)):
        implied += ["count"] * (head != "port")
    partner = _partner(tokens, heads[-1], end) if things else None
    if partner in _SERVERS and head in _SERVERS:
        head, partner = "host", None
    elif {head, partner} - _SERVERS == {"port"} and partner:
        head, partner = "host_and_port", None
    if head and head not in span:
        span.add(head)
        implied.append(head)
    return Focus(head, frozenset(span), tuple(phrase), tuple(implied), partner)


def _runs(tokens: Sequence[Token], start: int) -> list[tuple[int, int]]:
    """Each stretch of nouns and their modifiers from `start` on."""
    runs: list[tuple[int, int]] = []
    for index in range(start, len(tokens)):
        if _is_nominal(tokens, index):
            joined = runs and runs[-1][1] == index
            runs.append((runs.pop()[0] if joined else index, index + 1))
    return runs


def _is_nominal(tokens: Sequence[Token], index: int) -> bool:
    token = tokens[index]
    if token.group is Group.PLAIN:
        return token.concept != "verbs"
    if token.concept == "count" or token.text in NAMING or token.text.startswith(("does ", "did ")):
        return False
    if token.text.endswith("ed") and token.group in (Group.NOUN, Group.MARK, Group.UNKNOWN):
        return False
    return token.group in _NOMINAL or token.concept == "possessive"


def _english(tokens: Sequence[Token]) -> tuple[list[Token], int]:
    """From the question word to the first noun phrase that holds a thing."""
    opener = next((i for i, t in enumerate(tokens) if t.concept in _OPENERS), 0)
    if is_an_order(tokens) and any(t.group is Group.THING for t in tokens[:opener]):
        opener = 0  # "give the URL from which..."
    for index, token in enumerate(tokens[: opener or None]):
        if token.group is Group.THING and token.text.split()[0] in ("who", "whom", "how"):
            return [token], index + 1
    for start in dict.fromkeys((opener, 0)):
        phrase: list[Token] = []
        chained, last = True, start  # reached from the question word by "of" alone
        for first, end in _runs(tokens, start):
            run, between = list(tokens[first:end]), tokens[last:first]
            chained &= not any(t.text.split()[0] in ("does", "do", "did") for t in between)
            chained &= not phrase or any(t.concept == "of" for t in between)
            last = end
            if any(t.group is Group.THING for t in run):
                asked_already = phrase and not chained and _is_asked_itself(phrase, run, between)
                return (phrase, first) if asked_already else (phrase + run, end)
            if chained:
                phrase += run
                if run[-1].group is Group.HOLDER and first == start + 1:
                    return phrase, end
        if phrase or (tokens[opener : opener + 1] and tokens[opener].concept in ("where", "how")):
            return phrase, tokens.index(phrase[-1]) + 1 if phrase else last
    return [], 0


def _is_asked_itself(phrase: list[Token], run: list[Token], between: Sequence[Token]) -> bool:
    """Whether a later thing only says where: "which path does it ask the server for"."""
    if phrase[-1].group is Group.HOLDER or phrase[-1].concept == "request":
        return True
    placed = any(t.concept in ("to", "from") or t.text in ("on", "in") for t in between[-2:])
    places = {"server", "c2", "username", "host", "file"}
    things = {t.concept for t in run if t.group is Group.THING}
    return things <= places and (placed or phrase[-1].concept in ("path", "text", "data"))


def _chinese(tokens: Sequence[Token]) -> tuple[list[Token], int]:
    """The phrase after "which", or else the last phrase that holds a thing, and what follows."""
    asking = [i for i, t in enumerate(tokens) if t.concept in ("what", "count")]
    runs = [
        (a, b) for a, b in _runs(tokens, 0) if any(t.group is not Group.PLAIN for t in tokens[a:b])
    ]
    phrase: list[Token] = []
    end = len(tokens)
    if asking and (after := [run for run in runs if run[0] > asking[0]]):
        described = any(t.concept == "of" for t in tokens[asking[0] :])
        first, end = after[-1 if described else 0]
        phrase = list(tokens[first:end])
        if any(t.group in (Group.THING, Group.HOLDER) or t.concept == "request" for t in phrase):
            return phrase, end
        runs = [run for run in runs if run[1] <= first]
    elif any(t.concept == "where" for t in tokens):
        return [], end
    near = True
    for first, stop in reversed(runs):
        run = list(tokens[first:stop])
        things = {t.concept for t in run if t.group is Group.THING}
        if things and (
            near or not phrase or not things <= {"server", "c2", "username", "host", "file"}
        ):
            return run + phrase, stop
        if near:
            phrase = run + phrase
        near &= not any(
            t.group is Group.ACT or t.concept == "verbs" for t in tokens[max(first - 2, 0) : first]
        )
    if phrase[-1:] and phrase[-1].group is not Group.HOLDER and phrase[-1].concept != "name":
        phrase = [t for t in phrase if t.group is not Group.HOLDER]
    return phrase, end


def _partner(tokens: Sequence[Token], head: Token, end: int) -> str | None:
    at = max(i for i, token in enumerate(tokens[:end]) if token == head)
    step = -1 if is_chinese(tokens) else 1
    at += step > 0 and any(t.concept == "address" for t in tokens[at + 1 : at + 2])
    rest = [
        t for t in tokens[at + step :: step] if t.concept not in ("the", "name", "number", "value")
    ]
    if (
        at + step >= 0
        and len(rest) > 1
        and rest[0].text in ("and", "or", "和", "与", "及", "或", "以及")
    ):
        other = rest[2] if rest[1].concept == "what" and len(rest) > 2 else rest[1]
        return other.concept if other.group is Group.THING or other.concept == "address" else None
    return None


def _is_actor(tokens: Sequence[Token], phrase: Sequence[Token], end: int) -> bool:
    """Whether what is asked for does the sending, as in "which address made the request"."""
    concepts = [token.concept for token in tokens]
    if not phrase or {"server", "destination"} & {t.concept for t in phrase}:
        return False
    start = tokens.index(phrase[0])
    wh = phrase[0].concept == "who" or (start > 0 and concepts[start - 1] == "what")
    source = "from" in (*concepts[max(start - 2, 0) : start], concepts[-1])
    if source and (wh or concepts[-1] == "from"):
        return not {"download", "receive"} & set(concepts)
    if wh:
        return bool(_SENDING & set(concepts[end : end + 1]))
    if is_chinese(tokens):
        acts = [
            i for i in range(start - 2) if tokens[i].group is Group.ACT and concepts[i] in _SENDING
        ]
        return any(
            not tokens[i].text.endswith(("往", "给", "到", "向")) and "to" not in concepts
            for i in acts
        )
    pairs = zip(tokens[end:], concepts[end + 1 :], strict=False)
    return any(t.text in ("that", "which", "who") and act in _SENDING for t, act in pairs)


def stray_words(clause: Sequence[Token], focus: Focus) -> tuple[list[str], list[str]]:
    """The unknown words that could change what is asked: those in the focus, then the others."""
    near: list[str] = []
    far: list[str] = []
    blank = Token("", Group.GRAMMAR)
    for index, token in enumerate(clause):
        if token.group is not Group.UNKNOWN:
            continue
        before = clause[index - 1] if index else blank
        after = clause[index + 1] if index + 1 < len(clause) else blank
        modifies = after.group in (Group.THING, Group.NOUN, Group.HOLDER)
        if not token.text.isascii():
            idle = len(token.text) == 1 and not modifies and after.concept != "of"
        else:
            doer = before.group is Group.HOLDER or before.text in (
                "it",
                "they",
                "to",
                "be",
                "is",
                "was",
            )
            inflected = token.text.endswith(("ed", "ing")) and not modifies
            idle = token.text.endswith("ly") or inflected or (doer and before not in focus.tokens)
            idle &= not is_chinese(clause)
        if not idle:
            (near if token in focus.tokens else far).append(token.text)
    return near, far
