"""The intent planner: a model reads a question that the rules are unsure of.

Its prompt holds the user's words and the menu of kinds, and nothing from a sample. Its choice
gives an answer only if the rules, once they look where it points, read the question the same way.
Any other choice gives leads.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches
from typing import Any

from luduan.errors import UsageError
from luduan.planners.model.client import Message, tokens_in
from luduan.planners.model.prompts import function
from luduan.questions import Exhibit, Understanding, exact, understand
from luduan.questions.gist import gist_of
from luduan.questions.lexicon import TABLES
from luduan.questions.subjects import SUBJECTS

CHOOSE = "choose_kind"
NONE = "none"
LIKENESS = 0.8  # of a misspelt word to the right one
SHORTEST = 4  # letters of a word that is worth mending

_SYSTEM = f"""\
An analyst asks about forensic exhibits. Call {CHOOSE} with the kind of value that the question \
asks for, or with "{NONE}" if no kind is exactly that. The kinds:"""
_NAME = "The field, header or section that the question names, if any"
CHOICE = function(
    CHOOSE,
    "Say what the question asks for",
    {
        "type": "object",
        "properties": {
            "kind": {"type": "string"},
            "name": {"type": "string", "description": _NAME},
        },
        "required": ["kind"],
    },
)

_THINGS = [w for text in TABLES["things"].values() for w in re.findall(r"[a-z]{4,}", text)]


def menu(question: str, nearest: Sequence[str], room: int) -> list[Message]:
    """Kinds lose their titles when there is no room for them, the nearest ones last."""
    kinds = list(dict.fromkeys([*nearest, *SUBJECTS]))
    room -= tokens_in([_SYSTEM, question, " ".join(kinds)])
    lines = []
    for kind in kinds:
        room -= tokens_in(SUBJECTS[kind].title) + 1
        lines.append(f"{kind}: {SUBJECTS[kind].title}" if room > 0 else kind)
    system = "\n".join([_SYSTEM, *lines])
    return [{"role": "system", "content": system}, {"role": "user", "content": question}]


def weighed(
    question: str, unsure: Understanding, choice: dict[str, Any], exhibits: Sequence[Exhibit]
) -> Understanding:
    """What the model's choice is worth. It is `sure` only if the rules confirm it."""
    kind, name = choice.get("kind"), choice.get("name")
    if not isinstance(kind, str) or kind not in SUBJECTS:
        return unsure
    confirmed = understand(_plainer(question, exhibits), exhibits)
    if confirmed.kind == kind:
        told = f"{confirmed.find.name} (chosen by the model)"
        return replace(confirmed, find=confirmed.find.model_copy(update={"name": told}))
    chosen, spelt = exact(kind, exhibits), kind
    if isinstance(name, str) and re.fullmatch(r"[\w.-]+", name) and name in question:
        with suppress(UsageError):
            chosen, spelt = exact(f"{kind}:{name}", exhibits), f"{kind}:{name}"
    if not chosen.find.wants:
        return unsure
    doubt = (
        "only the model reads the question this way, so what was found is a lead; "
        f"if that is what you meant, --find {spelt} answers it"
    )
    told = f"{chosen.find.name} (chosen by the model, and not confirmed)"
    find = chosen.find.model_copy(update={"name": told, "doubt": doubt})
    return Understanding(find, nearest=tuple(dict.fromkeys([kind, *unsure.nearest])))


def _plainer(question: str, exhibits: Sequence[Exhibit]) -> str:
    """The question with misspelt things mended, and "this critter" read as "this program".

    Any other unknown word stays, since it may narrow the question: "the URL for telemetry".
    """
    names = {exhibit.name for exhibit in exhibits}
    for word in (stray.text for stray in gist_of(question, names, eager=False).strays):
        spelt = re.escape(word)
        alike = get_close_matches(word, [w for w in _THINGS if w[0] == word[0]], 1, LIKENESS)
        if alike and word.isalpha() and len(word) >= SHORTEST:
            question = re.sub(rf"(?i)\b{spelt}\b", alike[0], question)
        question = re.sub(rf"(?i)\b(this) {spelt}\b", r"\1 program", question)
        question = re.sub(rf"(这个|该){spelt}", r"\1程序", question)
    return question
