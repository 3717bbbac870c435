"""Chooses the one subject that a question asks for, or declines and names the nearest."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from luduan.case.brief import Find
from luduan.errors import UsageError
from luduan.questions.fitting import POSITIONS, Fit, fits
from luduan.questions.formats import forms_for, refocus
from luduan.questions.gist import Gist, gist_of, with_focus
from luduan.questions.requirement import readable, requirement, unborne
from luduan.questions.subjects import SUBJECTS
from luduan.questions.targets import Aim, Exhibit

MAX_QUESTION = 2000  # characters
NEAREST = 4

_SURER = 6
_NAMED = 9  # for a reading in which a word is the name of a field


@dataclass(frozen=True, slots=True)
class Understanding:
    find: Find  # its name says how the question was understood
    kind: str | None = None  # the subject, if there is one
    because: str | None = None  # why it cannot be answered, if that is known already
    nearest: tuple[str, ...] = ()  # kinds to try, if some of its words were not accounted for

    @property
    def sure(self) -> bool:
        return self.kind is not None and not self.nearest


def understand(question: str, exhibits: Sequence[Exhibit]) -> Understanding:
    if len(question) > MAX_QUESTION:
        return _declined(f"the question is longer than {MAX_QUESTION:,} characters", [])
    names = {exhibit.name for exhibit in exhibits}
    readings: list[tuple[Fit, Gist]] = []
    eager, plain = (gist_of(question, names, eager) for eager in (True, False))
    for gist in (eager, plain) if eager != plain else (plain,):
        if gist.fault:
            return _declined(gist.fault, [])
        refocus(gist)
        gist.face(exhibits)
        for bonus, variant in _variants(gist):
            for fit in fits(variant):
                fit.score += bonus + _NAMED * (gist is eager and bool(fit.name))
                readings.append((fit, variant))
    readings.sort(key=lambda reading: -reading[0].score)
    sound = [reading for reading in readings if not reading[0].misfits]
    if not sound:
        return _unfitted([fit for fit, _ in readings], gist)
    fit, gist = next((r for r in sound if readable(r[0], exhibits)), sound[0])
    if (forms := forms_for(fit.subject, gist)) is None:
        return _declined("the answer cannot be given in that form", [fit.subject.kind])
    return _understood(fit, forms, exhibits, gist.affirm)


def _variants(gist: Gist) -> Iterator[tuple[int, Gist]]:
    """Each thing that may be what is asked for, and how much speaks for that."""
    if gist.restated:
        yield _SURER, with_focus(gist, gist.restated)
    yield 0, gist
    if gist.focus.later:
        yield -_SURER, with_focus(gist, gist.focus.on_later())


def exact(text: str, exhibits: Sequence[Exhibit]) -> Understanding:
    """`KIND`, `KIND:NAME`, or `KIND:` with `ATTRIBUTE=VALUE` and qualifiers parted by commas."""
    kind, _, rest = text.partition(":")
    kind = re.sub(r"[\s-]+", "_", kind.strip().lower())
    if not (subject := SUBJECTS.get(kind)):
        near = get_close_matches(kind, SUBJECTS, NEAREST) or understand(kind, ()).nearest
        hint = f" The nearest: {', '.join(near)}." if near else ""
        raise UsageError(f"There is no kind {kind!r:.60}.{hint} `luduan kinds` lists them all.")
    fit, forms = Fit(subject), forms_for(subject, Gist()) or []
    for qualifier in filter(None, map(str.strip, rest.split(","))):
        _qualify(fit, qualifier)
    return _understood(fit, forms, exhibits, None)


def _qualify(fit: Fit, qualifier: str) -> None:
    subject = fit.subject
    name, equals, value = qualifier.partition("=")
    role = next(
        (role for role in ("field", "header", "section", "name") if subject.named.get(role)), None
    )
    if equals and name == "exhibit":
        fit.aim = Aim(names=(value,))
    elif equals:
        fit.name = value if name == subject.named.get("field") else fit.name
        fit.require(name, f"(?i){re.escape(value)}", qualifier)
    elif name == "count":
        fit.count = True
    elif name in POSITIONS and subject.listed:
        fit.position = POSITIONS[name]
    elif name in subject.narrows and "field" not in subject.named:
        fit.having |= subject.narrows[name]
        fit.qualifiers.append(name)
    elif role:
        fit.require_literal(role, subject.named[role], name)
    else:
        raise UsageError(f"{subject.kind} takes no name. Give {name!r:.60} as ATTRIBUTE=VALUE.")


def _understood(
    fit: Fit, forms: Sequence[str], exhibits: Sequence[Exhibit], affirm: str | None
) -> Understanding:
    known = {exhibit.name.lower() for exhibit in exhibits}
    missing = [name for name in fit.aim.names if name.lower() not in known]
    find = requirement(fit, forms, () if missing else exhibits, affirm)
    because = None if find.doubt else unborne(fit)
    if not find.wants:
        because = "no exhibit that was read could hold it"
    if missing:
        because = f"no exhibit is named {missing[0]}"
    kind = fit.subject.kind
    return Understanding(find, kind, because, (kind,) if fit.assumed or fit.doubt else ())


def _unfitted(near: list[Fit], gist: Gist) -> Understanding:
    near.sort(key=lambda fit: len(fit.misfits))
    kinds = [fit.subject.kind for fit in near]
    heard = gist.said.keys() | gist.focus.span
    overlap = {
        k: max(len(w.concepts & heard) / len(w.concepts) for w in s.asked)
        for k, s in SUBJECTS.items()
    }
    kinds += sorted((kind for kind in overlap if overlap[kind]), key=lambda kind: -overlap[kind])
    for stray in gist.strays:
        kinds += get_close_matches(stray.text, SUBJECTS, 1)
    if near and (words := [f'"{word}"' for word in dict.fromkeys(near[0].misfits) if word]):
        return _declined(
            f"{', '.join(words)} cannot be applied to the {near[0].subject.title}", kinds
        )
    return _declined("it does not ask for a kind of value that Luduan can establish", kinds)


def _declined(because: str, nearest: list[str]) -> Understanding:
    find = Find(name=f"not understood: {because}", wants=())
    return Understanding(find, None, because, tuple(dict.fromkeys(nearest))[:NEAREST])
