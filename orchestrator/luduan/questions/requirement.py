"""Builds the requirement for a subject: what it accepts, and the actions that could meet it."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from luduan.case.brief import Find
from luduan.case.wants import Gather, Want
from luduan.questions.fitting import POSITIONS, Fit
from luduan.questions.lexicon import stems
from luduan.questions.subjects import SUBJECTS, split
from luduan.questions.targets import ARCHIVES, CAPTURES, Exhibit, targets, tool_for
from luduan_tools.contract.actions import Action
from luduan_tools.contract.findings import Basis
from luduan_tools.formats import FORMATS

SHOWN_EXHIBITS = 3

_PREFERRED, _EMBEDDED = 10, 100  # what each adds to a rank
_EACH_APART = "each exhibit was counted apart; name the one that is meant"
_FORM_WORDS = {
    "0x": "in hex",
    "hex": "in hex",
    "decimal": "in decimal",
    "upper": "in upper case",
    "lower": "in lower case",
    "hive": "with its hive",
    "short_hive": "with its hive",
    "base_name": "name only",
    "last_part": "short name",
    "no_scheme": "without the scheme",
    "no_query": "without the query",
    "epoch": "as Unix time",
    "zone": "at UTC{:+g}",
    "unit": "in {}",
    "times": "in bits",
    "base64": "in base64",
    "defanged": "defanged",
}


def readable(fit: Fit, exhibits: Sequence[Exhibit]) -> list[Exhibit]:
    return [e for e in targets(fit.subject, fit.aim, exhibits) if tool_for(fit.subject, e)]


def requirement(
    fit: Fit, forms: Sequence[str], exhibits: Sequence[Exhibit], affirm: str | None = None
) -> Find:
    subject = fit.subject
    meant = targets(subject, fit.aim, exhibits)
    read = {e: tool for e in meant if (tool := tool_for(subject, e))}
    reach = [
        Action(tool=t, sample=e.sha256, params=e.opening if t == "unpack" else subject.params)
        for e, t in read.items()
    ]
    needs, first = (_servers if subject.of_a_program else _trace)(fit, list(read), exhibits)
    samples = tuple(exhibit.sha256 for exhibit in read)
    for needed in (subject.given[concept] for concept in fit.given):
        needs += (
            Want(kinds=split(needed["kinds"]), having=needed.get("having", {}), samples=samples),
        )
    doubt = fit.doubt or (_EACH_APART if fit.is_a_count and len(read) > 1 else None)
    return Find(
        name=_described(fit, forms, meant, exhibits, affirm),
        wants=(*_wants(fit, forms, list(read)), *_leads(fit, meant)),
        needs=needs,
        places=(*subject.tools, *dict.fromkeys(action.tool for action in first)),
        premise=fit.premise,
        reach=(*first, *reach),
        unread=tuple(_unread(fit, meant, exhibits)),
        whole=fit.count or (subject.stated and not subject.listed),
        affirm=affirm,
        doubt=doubt or (unborne(fit) if subject.stated else None),
    )


def unborne(fit: Fit) -> str | None:
    words = ", ".join(f'"{word}"' for word in dict.fromkeys(fit.assumed))
    return f"nothing bears out {words}" if words else None


def _borne_out(fit: Fit) -> dict[str, str]:
    """The program's own name for the value must have each word that the question assumes."""
    roots = (re.escape(min(stems(w), key=len)) for text in fit.assumed for w in text.split())
    pattern = "".join(f"(?=.*(?<![a-z]){root})" for root in roots)
    return {fit.subject.shown_by: f"(?i){pattern}.*"} if pattern and not fit.subject.stated else {}


def _wants(fit: Fit, forms: Sequence[str], read: list[Exhibit]) -> Iterator[Want]:
    subject = fit.subject
    required = fit.having | _borne_out(fit)
    tiers = [(_PREFERRED, required, fit.preferred is not None or bool(fit.given))]
    if fit.preferred:
        tiers.append((0, required | fit.preferred, bool(fit.given)))
    for embedded in dict.fromkeys(e.embedded for e in read):
        samples = tuple(e.sha256 for e in read if e.embedded == embedded)
        for take in (t for t in subject.takes if t.get("when") not in fit.unsaid):
            for rank, having, sole in tiers:
                yield _want(fit, take, forms, samples, having, rank + _EMBEDDED * embedded, sole)


def _leads(fit: Fit, meant: list[Exhibit]) -> Iterator[Want]:
    subject, samples = fit.subject, tuple(exhibit.sha256 for exhibit in meant)
    if samples and not subject.stated:
        own = [kind for take in subject.takes for kind in take["kinds"].split() if kind[0] != "@"]
        narrowed = fit.having or subject.having or fit.assumed or fit.given
        kinds = (*subject.near, *(own if narrowed else ()))
        yield Want(kinds=kinds, bases=(), samples=samples, tools=subject.tools)
        if subject.looks:
            yield Want(kinds=subject.looks, bases=(), samples=samples, tools=("indicators",))
        yield Want(kinds=("decoded", "capability"), bases=(), samples=samples)


def _want(
    fit: Fit,
    take: dict[str, Any],
    forms: Sequence[str],
    samples: tuple[str, ...],
    having: dict[str, str],
    rank: int,
    sole: bool,
) -> Want:
    subject = fit.subject
    counted: Gather = "total" if fit.times or subject.repeats else "count"
    own = [form for form in take.get("forms", ()) if form != "key" or not _is_renotated(forms)]
    usual = {} if fit.singled_out else subject.usual
    return Want(
        kinds=split(take["kinds"]),
        bases=(Basis(take.get("basis", "stated" if subject.stated else "used")),),
        samples=samples,
        tools=split(take["tools"]) if "tools" in take else subject.tools,
        having=subject.having | usual | take.get("having", {}) | having,
        take=take.get("take", "value"),
        gather=counted if fit.count else "most" if fit.most else take.get("gather"),
        position=fit.position,
        despite=subject.despite,
        nature=subject.nature,
        forms=() if fit.count else (*own, *forms),
        rank=rank + take.get("rank", 0),
        beside=take.get("beside", False),
        sole=sole or take.get("sole", False),
        needed="served_as" in take or bool(fit.given or (subject.traced_from and not fit.name)),
        needed_as=subject.tied_by if fit.given else take.get("served_as", "value"),
    )


def _is_renotated(forms: Sequence[str]) -> bool:
    return any(re.match("0x|hex|decimal|plain|base64|pairs", form) for form in forms)


def _trace(
    fit: Fit, apps: list[Exhibit], exhibits: Sequence[Exhibit]
) -> tuple[tuple[Want, ...], list[Action]]:
    """A field is looked for in the traffic, then in the app's own strings, then at run time."""
    if not (fit.subject.traced_from and apps):
        return (), []
    first = [Action(tool="capture", sample=e.sha256) for e in exhibits if e.type in CAPTURES]
    having = {"direction": "request", "source": "(?!cookie).*"}
    spelt = []
    if fit.name:
        having["name"] = re.escape(fit.name)
        search = {"terms": [fit.name], "scope": "app-strings"}
        first += (Action(tool="locate", sample=app.sha256, params=search) for app in apps)
        spelt = [Want(kinds=("term",), bases=(Basis.MATCH,), having={"value": having["name"]})]
    return (Want(kinds=(fit.subject.traced_from,), having=having, take="name"), *spelt), first


def _servers(
    fit: Fit, captures: list[Exhibit], exhibits: Sequence[Exhibit]
) -> tuple[tuple[Want, ...], list[Action]]:
    """The hosts that a program uses are established first, and then looked for in the traffic."""
    host = SUBJECTS["host"]
    programs = readable(Fit(host, fit.doer), exhibits) if captures else []
    needs = tuple(_wants(Fit(host), ["lower"], programs))
    return needs, [Action(tool=tool_for(host, e) or "", sample=e.sha256) for e in programs]


def _unread(fit: Fit, meant: list[Exhibit], exhibits: Sequence[Exhibit]) -> Iterator[str]:
    """What could hold a further answer and cannot be read for it."""
    subject, aim = fit.subject, fit.aim
    for exhibit in meant:
        if not tool_for(subject, exhibit):
            yield f"{exhibit.name}: no tool finds this in a {FORMATS[exhibit.type].title}"
        elif exhibit.unread and not subject.stated:
            yield f"{exhibit.name}: {exhibit.unread}"
    of_inputs = "identify" in subject.tools and not aim.inner and aim.holder in (None, "archive")
    if aim.names and any(e.name.lower() in map(str.lower, aim.names) for e in meant):
        return
    for exhibit in exhibits:
        shut = exhibit.type in ARCHIVES and not exhibit.embedded and not of_inputs
        if exhibit.unread and (not exhibit.type or (shut and not FORMATS[exhibit.type].opaque)):
            yield f"{exhibit.name}: {exhibit.unread}"


def _described(
    fit: Fit,
    forms: Sequence[str],
    meant: list[Exhibit],
    exhibits: Sequence[Exhibit],
    affirm: str | None,
) -> str:
    text = fit.subject.title
    if fit.count or fit.subject.takes[0].get("gather") == "total":
        text = f"count: {text}"
    places = [word for word, position in POSITIONS.items() if position == fit.position]
    notes = [*fit.qualifiers, *places, *["the commonest"] * fit.most]
    notes += (f'if the evidence bears out "{word}"' for word in dict.fromkeys(fit.assumed))
    for name, _, argument in (form.partition(":") for form in forms):
        if name in _FORM_WORDS:
            notes.append(_FORM_WORDS[name].format(float(argument) if name == "zone" else argument))
    if "with its hive" in notes:
        text = text.removesuffix(", below its hive")
    if notes:
        text += f" ({', '.join(notes)})"
    if affirm:
        text = (
            f"whether the {text} is {fit.premise}" if fit.premise else f"whether there is a {text}"
        )
    if 0 < len(meant) <= SHOWN_EXHIBITS and len(exhibits) > 1:
        text += f", of {' and '.join(exhibit.name for exhibit in meant)}"
    return text
