"""What a question says: what is asked for, and every word that bears on it."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

from luduan.questions.bearing import (
    Stray,
    deed_of,
    descriptions_in,
    party_of,
    strays_of,
    verdicts_in,
)
from luduan.questions.carriage import is_carried, is_the_payload
from luduan.questions.clauses import Clause, Parts, Sentence, read, take_apart
from luduan.questions.focus import Focus, focus_of
from luduan.questions.lexicon import GROUPS, Group, Token
from luduan.questions.phrases import (
    NAMING,
    is_an_order,
    is_chinese,
    is_nominal,
    things_in,
    token_at,
)
from luduan.questions.targets import CAPTURES, Exhibit, all_captured, any_embedded

_ASKING = frozenset({"what", "where", "how", "count", "who", "whether", "why"})
_ASKING_WORDS = re.compile(r"when$|how |何时|什么|多少|多[大久长]|几")
_NOT_DROPPED = frozenset({"first", "second", "third", "last", "primary", "backup"})
_CONTENT = (Group.THING, Group.HOLDER, Group.MARK, Group.NOUN, Group.ACT, Group.FORMAT)
# The words that may stand beside a literal of each shape to say what it is.
_LABELS = {
    "ip": "ip host server client computer address",
    "host": "host domain server name field file",
    "url": "url",
    "email": "email address",
    "path": "url_path path url server",
    "file": "file library dll executable field",
    "section": "section",
    "registry_path": "registry key",
    "number": "port packet status exhibit",
    "name": "field header headers cookie setting username user_agent section function permission "
    "meta_data library string_resource",
}
_VAGUE = (None, "who", "browser", "field", "certificate", "registry", "sync_object", "resource")
_LEAVING = frozenset({"skip", "ignore", "exclude", "omit", "leave out"})
_ORDERING = frozenset({"before", "after", "until", "前", "后", "之前", "之后"})
_EVENTS = frozenset({"login", "post", "request", "download", "upload", "visit", "lookup", "send"})
_SEVERAL = "there is more than one question here; ask each on its own"
_ROLES = {"headers": "header", "dll": "library"}


@dataclass(slots=True)
class Gist:
    focus: Focus = field(default_factory=Focus)
    main: Clause = field(default_factory=list)  # the clause that asks
    said: dict[str, str] = field(default_factory=dict)  # each concept, and the words for it
    background: set[str] = field(default_factory=set)  # concepts of the sentences before
    labels: set[str] = field(default_factory=set)  # concepts that only say what a literal is
    without: set[str] = field(default_factory=set)  # "without the scheme", "not the library's"
    hinted: set[str] = field(default_factory=set)  # concepts in brackets and later sentences
    literals: list[tuple[str, str]] = field(default_factory=list)  # role and text
    mentioned: list[str] = field(default_factory=list)  # names outside the question itself
    holders: list[str] = field(default_factory=list)
    exhibits: list[str] = field(default_factory=list)
    captures: frozenset[str] = frozenset()  # the names of those that are captures, in lower case
    strays: list[Stray] = field(default_factory=list)
    deed: str | None = None  # the act that is done to what is asked for
    party: Token | None = None  # who acts, if it is not the program
    verdicts: list[Token] = field(default_factory=list)  # "the malicious domain"
    restated: Focus | None = None  # what an aside says is wanted: "Give the mutex name."
    example: str = ""
    sizes: tuple[int, ...] = ()
    zone: float | None = None
    affirm: str | None = None
    predicates: bool = False  # it asks whether a thing is so, not whether there is one
    ordered: str | None = None  # the word that places it before or after something else
    refers_back: bool = False  # it has a pronoun, and names no exhibit
    points_back: bool = False  # it is about a thing that the sentences before brought up
    captured: bool = False  # every program among the exhibits came out of a capture
    carried: bool = False  # the program that it names was transferred, and is not the doer
    staged: bool = False  # its "payload" is one of the exhibits, and not what they fetch or drop
    fault: str | None = None

    def face(self, exhibits: Sequence[Exhibit]) -> None:
        """Settle what depends on where the exhibits came from."""
        self.captures = frozenset(e.name.lower() for e in exhibits if e.type in CAPTURES)
        self.captured = all_captured(exhibits)
        self.carried = is_carried(self.main, self.captured)
        self.staged = is_the_payload(self.main, self.captured or any_embedded(exhibits))


def gist_of(question: str, names: Collection[str], eager: bool) -> Gist:
    parts = take_apart(question, names, eager)
    gist = Gist(example=parts.example, sizes=parts.sizes)
    if zone := re.search(r"(?i)(?:UTC|GMT)\s*([+-]\d{1,2})(?::?(\d\d))?", question):
        gist.zone = float(zone[1]) + float(f"{zone[1][0]}{zone[2] or 0}") / 60
    if not parts.sentences:
        parts.sentences.append(Sentence(parts.asides or [[]]))
    at = _the_question(parts, gist)
    before = [token for sentence in parts.sentences[:at] for token in sentence.tokens]
    clauses = [
        _conjoined(kept) for clause in parts.sentences[at].clauses if (kept := _kept(clause, gist))
    ]
    main = _the_clause(clauses)
    gist.main, gist.affirm = main, _affirmation(main)
    gist.predicates = bool(gist.affirm) and _predicates(main)
    gist.ordered = _ordering(main)
    tokens = _labelled([token for clause in clauses for token in clause], gist)
    later = [clause for sentence in parts.sentences[at + 1 :] for clause in sentence.clauses]
    asides = [_kept(clause, gist, aside=True) for clause in (*parts.asides, *later)]
    aside = _labelled([token for clause in asides for token in clause], gist, strict=False)
    before = _labelled(before, gist, strict=False)
    after = clauses[clauses.index(main) + 1 :] if main else []

    gist.focus = focus_of([t for t in main if t in tokens])
    if not gist.focus.head and not things_in(main):
        drawn = gist.focus.drawing_on(tokens) or gist.focus.drawing_on(before)
        if not drawn and before and all(t.group is Group.GRAMMAR for t in main):
            drawn = focus_of(before)  # "One byte hides the strings. Which?"
        gist.focus, gist.points_back = drawn or gist.focus, bool(drawn)
    gist.points_back |= any(t.concept == "that" or t.text in ("its", "其", "它的") for t in main)
    _restate(gist, [*after, *asides])
    gist.refers_back = any(t.concept in ("it", "that") for t in main) and not any(
        t.group is Group.HOLDER for t in main
    )
    gist.background = {t.concept for t in before if t.group in _CONTENT}
    hints = (*(token for clause in after for token in clause), *aside)
    gist.hinted = {t.concept for t in hints if t.group in _CONTENT or t.concept == "including"}
    gist.hinted |= {t.concept for t in read(parts.example) if t.group is Group.FORMAT}
    for token in (*tokens, *aside):
        if token.group in _CONTENT and token.concept not in gist.labels - {gist.focus.head}:
            gist.said.setdefault(token.concept, token.text)
    for concept in descriptions_in(clauses, main) - gist.focus.span:
        gist.background |= {concept} if gist.said.pop(concept, None) else set()
    if gist.said.keys() & {"server", "c2"} and gist.said.get("local", "").startswith(
        ("listen", "监听")
    ):
        del gist.said["local"]  # it is the server that listens
    gist.said |= dict.fromkeys(gist.focus.implied, "")
    if gist.without & {"third_party", "library", "sdk"}:
        gist.said.setdefault("own_code", "own code")
    gist.holders = [t.concept for t in tokens if t.group is Group.HOLDER]
    gist.holders = gist.holders or [t.concept for t in aside if t.group is Group.HOLDER]
    for clause in clauses:
        if clause is main or clause[0].concept in ("in", "of"):
            gist.strays += strays_of(clause, gist.focus)
    gist.deed, gist.verdicts = deed_of(main, gist.focus), list(verdicts_in(main, gist.focus))
    gist.party = party_of(main, gist.deed)
    if _asks_twice(tokens) and gist.focus.head != "host_and_port":
        gist.fault = _SEVERAL
    return gist


def with_focus(gist: Gist, focus: Focus) -> Gist:
    return replace(gist, focus=focus, said=dict.fromkeys(focus.implied, "") | gist.said)


def _restate(gist: Gist, asides: list[Clause]) -> None:
    """An aside that is an order, or a bare noun phrase, says what sort of answer is wanted."""
    focus = gist.focus
    vague = focus.head in _VAGUE or GROUPS.get(focus.head or "") is Group.HOLDER
    for clause in filter(None, asides):
        if is_an_order(clause) or all(is_nominal(t) or t.concept == "the" for t in clause):
            wanted = focus_of(clause)
            if wanted.head and GROUPS.get(wanted.head) is Group.THING and vague:
                gist.restated = gist.restated or focus.on(wanted.head, *wanted.span)
            elif not wanted.head:
                nouns = wanted.span & ({"name"} if focus.head else {"name", "path", "address"})
                gist.focus = replace(gist.focus, span=gist.focus.span | nouns)


def _asks(token: Token) -> bool:
    asking = token.concept in _ASKING or _ASKING_WORDS.match(token.text)
    return bool(asking) and token.group is not Group.LITERAL and token.concept != "and"


def _asks_twice(tokens: Clause) -> bool:
    for at, (joint, word) in enumerate(pairwise(tokens)):
        anew = things_in(tokens[at:]) or word.concept != "what"  # "and what is its name" is not
        if joint.text == "and" and _asks(word) and anew and things_in(tokens[:at]):
            return True
    return False


def _the_question(parts: Parts, gist: Gist) -> int:
    """The last sentence with a question mark; else the first that asks or orders."""
    sentences = parts.sentences
    marked = [i for i, sentence in enumerate(sentences) if sentence.asks]
    open_ = [i for i in marked if any(map(_asks, sentences[i].tokens))]
    if sum(any(t.group is Group.THING for t in sentences[i].tokens) for i in open_) > 1:
        gist.fault = _SEVERAL
    if marked:
        return (open_ or marked)[-1]
    for test in (_asks, lambda token: token.concept == "tell"):
        for index, sentence in enumerate(sentences):
            if any(map(test, sentence.tokens[:3] if sentence.tokens[:1] else ())):
                return index
    return len(sentences) - 1


def _the_clause(clauses: list[Clause]) -> Clause:
    asking = [c for c in clauses if any(map(_asks, c))]
    asking += (c for c in clauses if is_an_order(c) and not is_chinese(c))
    telling = [c for c in clauses if any(t.group is Group.THING for t in c)]
    rest = telling or clauses or [[]]
    return asking[0] if asking else rest[-1 if is_chinese(rest[0]) else 0]


def _conjoined(clause: Clause) -> Clause:
    """The words "when" and "who" ask only where nothing else does."""
    if things_in([t for t in clause if t.concept != "who"]):  # "who is the sender"
        beside = (pair for pair in pairwise(clause) if {t.concept for t in pair} == {"who", "verb"})
        if any(beside) and not any(t.group is Group.ACT for t in clause[-2:]):
            clause = [
                Token(t.text, Group.GRAMMAR, "what") if t.concept == "who" else t for t in clause
            ]
    for index, token in enumerate(clause):
        earlier = clause[:index]
        if token.text in ("when", "who") and any(
            t.group is Group.THING or _asks(t) for t in earlier
        ):
            clause = [*earlier, Token(token.text, Group.GRAMMAR, "and"), *clause[index + 1 :]]
    return clause


def _kept(clause: Clause, gist: Gist, aside: bool = False) -> Clause:
    """A clause up to where it starts to say what the answer is not."""
    for index, token in enumerate(clause):
        opening = aside or index == 0 or clause[index - 1].concept == "and"
        if token.concept == "instead" or (
            token.concept == "not" and (opening or token.text == "without")
        ):
            rest = clause[index + 1 :]
            named = not aside and any(t.group is Group.LITERAL for t in rest)
            denies = token.text == "not" and any(t.group is Group.ACT for t in rest[:1])
            named |= denies and not aside
            doer = token_at(clause, index - 1)
            acts = not aside and (doer.text == "it" or doer.group is Group.HOLDER)
            named |= acts and token.text in _LEAVING  # "which files does it skip"
            if not (named or any(_asks(t) or t.concept in _NOT_DROPPED for t in rest)):
                gist.without |= {t.concept for t in rest}
                return clause[:index]
            gist.said["not"] = token.text
    return clause


def _labelled(tokens: Sequence[Token], gist: Gist, strict: bool = True) -> list[Token]:
    """Give each literal its role, and return the rest. Outside the question, most are idle."""
    spent: set[int] = set()
    for index, token in enumerate(tokens):
        if token.group is not Group.LITERAL:
            continue
        if token.concept == "exhibit":
            gist.exhibits.append(token.text)
            continue
        place = next(_label_places(tokens, index), None)
        role = token.concept
        # In "is the port 80", the word beside the literal is what is asked about.
        if place is not None and (not gist.affirm or tokens[place].concept == "field"):
            label = tokens[place].concept
            spent |= set(range(min(place, index), max(place, index) + 1)) - {index}
            gist.labels.add(_ROLES.get(label, label))
            if role in ("name", "number") or label in ("field", "file"):
                role = _ROLES.get(label, label)
        elif not strict and role in ("name", "number", "section", "file"):
            gist.mentioned += [token.text] * (role == "name")
            continue
        if role == "ip" and any(t.concept == "to" for t in tokens[max(index - 2, 0) : index]):
            role = "target"
        if role != "exhibit":
            gist.literals.append((role, token.text))
    rest = [token for index, token in enumerate(tokens) if index not in spent]
    gist.labels -= {token.concept for token in rest if token.group is not Group.LITERAL}
    return rest


def _label_places(tokens: Sequence[Token], at: int) -> Iterator[int]:
    fitting = _LABELS[tokens[at].concept].split()
    for step in (-1, 1):
        place = at + step
        while 0 <= place < len(tokens) and place - at in range(-2, 3):
            token = tokens[place]
            if token.concept in fitting and token.text not in NAMING:
                if place == 0 or tokens[place - 1].concept != "what":
                    yield place
                break
            if token.text not in (*NAMING, "中", "里") and token.concept not in (
                "http",
                "form",
                "post",
            ):
                break
            place += step


def _predicates(main: Clause) -> bool:
    if is_chinese(main):
        at = next(at for at, token in enumerate(main) if token.concept == "whether")
        final = main[at].text == "吗"
        return any(t.concept == "verb" for t in main) if final else bool(things_in(main[:at]))
    return main[0].text in ("is", "are", "was", "were") and all(t.text != "there" for t in main)


def _ordering(main: Clause) -> str | None:
    """In "after the login" it orders events; in "after decoding" it only says in what form."""
    for at, token in enumerate(main):
        side = main[max(at - 2, 0) : at] if is_chinese(main) else main[at + 1 : at + 4]
        if token.text in _ORDERING and _EVENTS & {t.concept for t in side}:
            return token.text
    return None


def _affirmation(main: Clause) -> str | None:
    """The word for yes, if the question is one of yes or no."""
    if any(_asks(t) and t.concept != "whether" for t in main):
        return None
    if any(t.group is Group.THING and " or " in t.text for t in main):
        return None  # "is it 32-bit or 64-bit"
    if is_chinese(main):
        return "是" if any(t.concept == "whether" for t in main) else None
    polite = any(t.concept == "tell" or t.text == "you" for t in main[:3])
    opens = bool(main) and main[0].text.split()[0] in (
        "is",
        "are",
        "was",
        "were",
        "does",
        "did",
        "has",
    )
    return "yes" if (opens and not polite) or any(t.concept == "whether" for t in main) else None
