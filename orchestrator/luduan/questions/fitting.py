"""Weighs each subject against a question. One fits only if it accounts for all that was said."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from luduan.questions.bearing import Place
from luduan.questions.carriage import MOVES
from luduan.questions.gist import Gist
from luduan.questions.lexicon import GROUPS, PROGRAM_HOLDERS, PURPOSES, Group
from luduan.questions.subjects import SUBJECTS, Having, Subject, Wording
from luduan.questions.targets import Aim

POSITIONS = {"first": 0, "second": 1, "third": 2, "fourth": 3, "fifth": 4, "last": -1}

_BINDING = (Group.THING, Group.MARK, Group.ACT)
# These matter only as part of what is asked for: "the hash of the URL".
_BINDING_IN_FOCUS = frozenset({"hash", "address", "number", "kind", "part", "failed"})
_BINDING_IN_FOCUS |= {"client", "debug", "response", "byte"}
_ITSELF = frozenset({"name", "value", "text", "something", "own"})  # "the value of the key"
# "so that it does not run a second time" negates and counts nothing.
_EXCUSED = {"single_instance": {"not", "second", "other", "time", "window", "why", "first"}}
_UNFOLLOWED = frozenset({"backup", "second", "third", "other", "unused", "third_party", "proxy"})
# To do one of these to a value is just to have it.
_HAVING = frozenset(
    {"create", "open", "contact", "request", "send", "visit", "import", "server", "c2", *_ITSELF}
)
_OTHERS = frozenset({"client", "bystander", "icon"})  # what is theirs is not the program's
_NAMES_ITS_KIND = 8  # what it is worth that a question names the exhibit that a subject is in


@dataclass(slots=True)
class Fit:
    """A subject, as a question or `--find` narrows it."""

    subject: Subject
    aim: Aim = field(default_factory=Aim)
    doer: Aim = field(default_factory=Aim)  # the program whose traffic is meant
    having: Having = field(default_factory=dict)
    preferred: Having | None = None
    qualifiers: list[str] = field(default_factory=list)  # in words
    name: str | None = None  # of the field that is meant
    unsaid: frozenset[str] = frozenset()  # concepts that some of its takes wait for
    singled_out: bool = False  # by a file name, path or URL
    count: bool = False
    times: bool = False  # the count is of occurrences, not of distinct values
    most: bool = False
    position: int | None = None
    premise: str | None = None
    assumed: list[str] = field(default_factory=list)  # words that the evidence must bear out
    given: list[str] = field(default_factory=list)  # concepts for which another value is needed
    doubt: str | None = None  # why its values can only be leads
    score: int = 0
    misfits: list[str] = field(default_factory=list)  # the words that it cannot account for

    @property
    def is_a_count(self) -> bool:
        return self.count or any("count" in wording.concepts for wording in self.subject.asked)

    def require(self, attributes: str, pattern: str, words: str) -> None:
        self.having[attributes] = pattern
        self.qualifiers.append(words)

    def pass_over(self, word: str) -> None:
        """A value is then given only if it has no rival."""
        self.preferred = self.preferred or {}
        self.qualifiers.append(f"passing over {word}")

    def require_literal(self, role: str, attributes: str, text: str) -> None:
        pattern = re.escape(text)
        if "api" in attributes.split("|") or self.subject.kind == "permission":
            pattern = rf"(.*[.!/])?{pattern}(Ex)?[AW]?(\W.*)?"
        elif role in ("registry_path", "url"):
            pattern += r"([\\?/].*)?"
        elif role in ("email", "user_agent"):
            pattern = f".*{pattern}.*"
        elif attributes in ("actions", "fields"):
            pattern = rf"(.*[. ])?{pattern}( .*)?"
        elif role == "library":
            pattern += r"(\.dll)?"
        if role in ("field", "name"):
            self.name = text
        self.singled_out |= role in ("file", "name", "path", "url")
        self.require(attributes, f"(?i){pattern}", f'"{text}"')


def fits(gist: Gist) -> Iterator[Fit]:
    """Each subject that the question could be asking for, with what it leaves unexplained."""
    heard = gist.said.keys() | gist.labels | gist.background | gist.focus.span
    for subject in SUBJECTS.values():
        for wording in subject.asked:
            if wording.concepts <= heard and _is_asked(wording, gist):
                yield _fit(subject, wording, gist)


def _is_asked(wording: Wording, gist: Gist) -> bool:
    focus = gist.focus
    if focus.head and focus.head not in wording.concepts:
        # "the file's format", with no thing in it, asks for nothing by naming its exhibit.
        return (
            GROUPS.get(focus.head) is Group.HOLDER
            and focus.head == "program"
            and not wording.focused
        )
    if focus.head and focus.head not in wording.focused:
        # A thing that is only context may still be the head, if a plain noun leads up to it.
        return bool(wording.focused) and wording.focused <= focus.span
    return wording.focused <= focus.span


def _fit(subject: Subject, wording: Wording, gist: Gist) -> Fit:
    programs = [holder for holder in gist.holders if holder in PROGRAM_HOLDERS]
    others = [name for name in gist.exhibits if name.lower() not in gist.captures]
    said, doer = gist.said, Aim(min(programs, default=None), others)
    if "capture" in subject.tools:
        gist = _in_traffic(gist, others)
    holders = [h for h in gist.holders if h != "exhibit" and h not in wording.focused]
    aim = Aim(
        holder=holders[0] if holders else None,
        names=gist.exhibits,
        inner="inner" in said or (_was_extracted(gist) and "archive" not in holders[:1]),
        outer="outer" in said,
        payload=("payload" in said and not holders) or ("embed" in said and subject.stated),
    )
    fit = Fit(subject, aim, doer)
    fit.unsaid = frozenset(take["when"] for take in subject.takes if "when" in take) - said.keys()
    used = {*subject.allows, *subject.cues, *wording.concepts}
    used |= {concept for other in subject.asked for concept in other.focused}
    used |= set(subject.around) - gist.focus.span
    used |= _narrow(fit, wording, gist) | _arrange(fit, wording, gist)
    used |= {"payload"} if gist.staged else set()
    if gist.captured and "identify" not in subject.tools and not gist.carried:
        used |= MOVES  # "the downloaded app" is the only one
    for concept in said.keys() & _EXCUSED.keys() & used:
        used |= _EXCUSED[concept]
    _place_literals(fit, gist)
    if gist.sizes and subject.binary:
        pattern = "|".join((*map(str, gist.sizes), "zeros", "hashed .*"))
        fit.require("value.length|padding|role", pattern, f"{gist.sizes[0]} bytes")

    present = said.keys() | gist.labels | {role for role, _ in gist.literals}
    present |= {f"named_{role}" for role, _ in gist.literals}
    present |= {"name"} if fit.name else set()
    present |= {"transfer"} if gist.carried else set()
    for concept in _unexplained(subject, wording, gist, used):
        purpose = concept in PURPOSES and concept not in subject.excludes
        (fit.assumed if purpose else fit.misfits).append(said[concept] or concept)
    _weigh_premises(fit, wording, gist)
    fit.misfits += _sidelong(subject, gist)
    if gist.affirm:
        fit.misfits += _unproven(fit, wording, gist)
    if gist.ordered and subject.listed:
        fit.misfits.append(gist.ordered)
    if gist.points_back:
        fit.misfits += sorted(gist.background & _UNFOLLOWED - used)
    if gist.focus.partner:
        fit.misfits.append(f"and {said[gist.focus.partner]}")
    if subject.requires and not (present | gist.background) & set(subject.requires):
        fit.misfits.append("")
    _weigh_unknown(fit, gist)

    own = present | (gist.background if gist.refers_back else set())
    cues = own & set(subject.cues) - wording.concepts
    fit.score += 3 * len(wording.concepts & (own | gist.focus.span)) + 2 * len(cues)
    fit.score += 2 * len(wording.concepts & gist.hinted) - 2 * subject.last_resort
    fit.score -= 2 * len(fit.assumed)
    fit.score += _exhibit_score(fit, wording, gist, bool(cues or fit.having or wording.anywhere))
    return fit


def _was_extracted(gist: Gist) -> bool:
    """An order to extract a value says nothing of an archive."""
    return "extract" in gist.said and [token.concept for token in gist.main[:1]] != ["extract"]


def _in_traffic(gist: Gist, others: list[str]) -> Gist:
    """To a capture, any other exhibit that is named is a file that it carried, or a sender."""
    carried = others if _tells_of_a_transfer(gist) else []
    return replace(
        gist,
        exhibits=[name for name in gist.exhibits if name not in others],
        literals=[*gist.literals, *(("file", name) for name in carried)],
        holders=[*gist.holders, *["program"] * (others != carried)],
        said=gist.said | ({"program": others[0]} if others != carried else {}),
    )


def _tells_of_a_transfer(gist: Gist) -> bool:
    """Whether a named file "was downloaded", where "does it download" would make it the doer."""
    verbs = [gist.said[act] for act in sorted(MOVES) if act in gist.said]
    return any(verb.endswith("ed") or not verb.isascii() for verb in verbs)


def _unexplained(subject: Subject, wording: Wording, gist: Gist, used: set[str]) -> Iterator[str]:
    for concept in gist.said:
        group, focused = GROUPS.get(concept), concept in gist.focus.span
        binding = focused if concept in _BINDING_IN_FOCUS else group in _BINDING
        binding |= concept in PURPOSES and not subject.stated
        excluded = concept in subject.excludes and (focused or group is not Group.NOUN)
        if (binding and concept not in used) or (excluded and concept not in wording.concepts):
            yield concept


def _sidelong(subject: Subject, gist: Gist) -> Iterator[str]:
    """The words by which a question asks about the subject, and not for it."""
    focus = gist.focus
    own = {concept for wording in subject.asked for concept in wording.concepts}
    if focus.aspect and focus.aspect.concept not in {*own, *subject.called, *_ITSELF}:
        yield focus.aspect.text
    if owner := focus.owner:
        whose = owner.concept
        if whose == "computer" and "client" in gist.said and "server" in subject.allows:
            whose = "client"  # "the infected machine" is not one that the program contacts
        if whose not in {*own, *subject.called}:
            anothers = whose in _OTHERS and whose not in subject.allows
            made = owner.group is Group.ACT and whose not in subject.narrows  # "the dropped APK"
            anothers |= made and not subject.stated
            yield from [owner.text] * (subject.whole or anothers)
    # "Where does it connect? (URL)" does ask for the URL.
    if focus.head not in focus.implied and "name" not in gist.hinted:
        yield from sorted({"where", "how"} & set(focus.implied) - own)


def _unproven(fit: Fit, wording: Wording, gist: Gist) -> Iterator[str]:
    """A yes vouches for every word of the question, so none may be passed over."""
    subject = fit.subject
    if gist.predicates and not (fit.premise or subject.yes_or_no):
        yield ""
    proven = {*wording.concepts, *subject.narrows, *gist.holders, *subject.called, *_HAVING}
    yield from (words for concept, words in gist.said.items() if concept not in proven)
    yield from (stray.text for stray in gist.strays)


def _weigh_premises(fit: Fit, wording: Wording, gist: Gist) -> None:
    """What a question takes for granted: "the file that it encrypts", "the infected host"."""
    subject, deed = fit.subject, gist.deed
    known = {*subject.verbs, *subject.narrows, *subject.prefers, *subject.given, *wording.concepts}
    if subject.verbs and not subject.lenient and deed in gist.said and deed not in known:
        fit.assumed.append(gist.said[deed])
    if gist.party and not subject.stated and gist.party.concept not in subject.parties:
        fit.assumed.append(gist.party.text)
    for token in gist.verdicts if "capture" in subject.tools and not gist.literals else ():
        if token.concept == "client" and fit.having:
            fit.pass_over(token.text)  # "the victim that sent the POST" is known by its deed
        else:
            fit.assumed.append(token.text)
    for concept in wording.concepts & subject.doubts.keys():
        plainer = (other.concepts for other in subject.asked if concept not in other.concepts)
        if not any(concepts <= gist.said.keys() for concepts in plainer):
            fit.doubt = subject.doubts[concept]


def _weigh_unknown(fit: Fit, gist: Gist) -> None:
    """A program may have its own name for a value, so there an unknown word can be borne out."""
    subject = fit.subject
    for word, place, incidental in gist.strays:
        far = place in (Place.LOOSE, Place.VERB)
        if place is Place.HEAD or (subject.particular and place is Place.VERB):
            fit.misfits.append(word)  # "the hash of the file that it spawns"
        elif subject.stated:
            fit.misfits += [word] * (place is not Place.VERB and not (far and subject.lenient))
        elif far and (incidental or subject.lenient):
            fit.pass_over(word)
        else:
            fit.assumed.append(word)


def _exhibit_score(fit: Fit, wording: Wording, gist: Gist, cued: bool) -> int:
    """Whether the question names the sort of exhibit that the subject is found in."""
    subject, holders = fit.subject, set(gist.holders) - wording.focused
    if gist.carried and not subject.stated:
        fit.misfits += (gist.said[holder] for holder in sorted(PROGRAM_HOLDERS & gist.said.keys()))
    if subject.of_a_program:
        fit.misfits += [""] * (gist.carried or not holders & PROGRAM_HOLDERS)
        return _NAMES_ITS_KIND
    if "capture" in subject.tools:
        if "capture" in holders or (gist.refers_back and "capture" in gist.background):
            return _NAMES_ITS_KIND
        if holders & PROGRAM_HOLDERS and not cued:
            fit.misfits.append(gist.said[min(holders & PROGRAM_HOLDERS)])
        return 0
    if "capture" in holders and "identify" in subject.tools and "file" in gist.said:
        fit.misfits.append(gist.said["file"])  # one that it carried
    if "capture" in holders and not ("capture" in subject.allows or subject.stated):
        fit.misfits.append(gist.said["capture"])
    if subject.stated and "apk" in subject.tools:
        return int(bool(holders & {"app", "apk"}))
    acting = holders & PROGRAM_HOLDERS or (fit.doer.names and not _tells_of_a_transfer(gist))
    return _NAMES_ITS_KIND if acting and not subject.stated else 0


def _narrow(fit: Fit, wording: Wording, gist: Gist) -> set[str]:
    """Apply each qualifier. The sentences before settle only what the question leaves open."""
    subject, used = fit.subject, set()
    for concept in (*gist.said, *sorted((gist.labels | gist.background) - gist.said.keys())):
        words = gist.said.get(concept) or concept
        stated = concept in gist.said or concept in gist.labels
        if not (stated or _carries_over(concept, gist)):
            continue
        if concept in PROGRAM_HOLDERS and "file" in gist.said and not gist.carried:
            continue  # "which file did the program download": it is the doer
        if concept == "payload" and gist.staged:
            continue
        # What is done to the value, or is part of its name, is no mere preference.
        is_done = concept == gist.deed and concept not in subject.verbs
        central = is_done or concept in gist.focus.span
        binding = subject.prefers if central and GROUPS.get(concept) is not Group.MARK else {}
        if concept in subject.given and (GROUPS[concept] is not Group.ACT or concept == gist.deed):
            used.add(concept)
            fit.given.append(concept)
            fit.qualifiers.append(words)
        elif having := subject.narrows.get(concept) or binding.get(concept):
            used.add(concept)
            clash = any(fit.having.get(name, p) != p for name, p in having.items())
            if not clash:
                fit.having |= having
                fit.qualifiers.append(words)
                fit.score += concept not in wording.concepts
            elif concept in gist.said and GROUPS[concept] is Group.MARK:
                fit.misfits.append(words)
        elif concept in subject.prefers and concept in gist.said:
            used.add(concept)
            fit.preferred = (fit.preferred or {}) | subject.prefers[concept]
            fit.qualifiers.append(words)
    return used


def _carries_over(concept: str, gist: Gist) -> bool:
    """After "it downloads a payload", a bare "which URL" means that one, and "its C2" does not."""
    if concept not in PURPOSES:
        return GROUPS[concept] is Group.MARK or gist.refers_back
    bare = not any(c == "c2" or GROUPS.get(c) in (Group.ACT, Group.HOLDER) for c in gist.said)
    return bare and (concept != "payload" or bool(gist.background & {*MOVES, "write"}))


def _arrange(fit: Fit, wording: Wording, gist: Gist) -> set[str]:
    """Counts, and picking by place or frequency."""
    asked = gist.said.keys() - wording.concepts - set(fit.subject.allows)
    used = set()
    if ("count" in asked and fit.subject.nature == "text") or fit.subject.kind.endswith("port"):
        fit.count = "count" in asked
        fit.times = "次" in gist.said.get("count", "")
        used |= {"count", "distinct"}
    if fit.count and not fit.subject.stated and gist.said.keys() & {"embed", "file", "exhibit"}:
        used.remove("count")  # those in use are not all that the file holds
    if fit.subject.listed and fit.subject.takes[0].get("gather") is None:
        for concept in sorted(asked & POSITIONS.keys())[:1]:
            fit.position = POSITIONS[concept]
            used.add(concept)
        fit.most = "most" in asked
        used.add("most")
    return used


def _place_literals(fit: Fit, gist: Gist) -> None:
    named = fit.subject.named
    literals = gist.literals
    if "field" in named and not literals and len(gist.mentioned) == 1:
        literals = [("field", gist.mentioned[0])]
    given: dict[str, str] = {}
    for role, text in literals:
        attributes = named.get(role, named.get("ip") if role == "target" else None)
        if role == "number" and re.fullmatch(r"[2-5][0-2]\d", text):
            attributes = attributes or named.get("status")
        if gist.affirm and len(gist.literals) == 1 and role != "field" and attributes != "value":
            fit.premise = text
        elif attributes == "*":
            continue  # "the 16-byte key"
        elif attributes and given.setdefault(attributes, text) == text:
            fit.require_literal(role, attributes, text)
            fit.score += 1
        else:
            fit.misfits.append(text)
