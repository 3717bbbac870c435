"""The model-labelled questions in wordings/.

A line `= EXHIBITS KIND [~ TEXT]...` gives the types of the exhibits, and what the questions below
it ask for. Each TEXT must be in `understood_as`; `!TEXT` must not. The kind `-` is to be declined.
`KIND?` is answered only if the evidence bears out the question's own words, which passes for `-`.
"""

from pathlib import Path

import pytest

from luduan.questions import Exhibit, understand

_NAMES = {"pe": "setup.exe", "elf": "updater", "apk": "shop.apk", "pcap": "office.pcap"}
_NAMES["dll"] = "plugin.dll"


def exhibits_of(types):
    exhibits, parent = [], None
    for number, kind in enumerate(types.replace("/", "+").split("+")):
        name = _NAMES.get(kind, f"box{number}.{kind}")
        path = f"{parent.path}!{name}" if parent else name
        exhibits.append(Exhibit(f"{number:064x}", path, "pe" if kind == "dll" else kind, parent))
        parent = exhibits[-1] if "/" in types else None
    return exhibits


def labelled(path):
    for line in filter(None, path.read_text("utf-8").splitlines()):
        if line.startswith("= "):
            label = line[2:]
        else:
            yield label, line


def misreading(label, question):
    head, *texts = label.split(" ~ ")
    types, kinds = head.split()
    understanding = understand(question, exhibits_of(types))
    kind = understanding.kind if understanding.find.wants else "-"
    if kind != "-" and not understanding.sure:
        kind = "-" if kinds == "-" else f"{kind}?"
    said = understanding.find.name
    worded = all(t[1:] not in said if t[0] == "!" else t in said for t in texts)
    return (
        None if kind in kinds.split("|") and worded else f"[{label}] {question} => {kind}: {said}"
    )


@pytest.mark.parametrize(
    "path", sorted(Path(__file__).with_name("wordings").iterdir()), ids=lambda p: p.stem
)
def test_each_question_is_understood_as_labelled(path):
    questions = list(labelled(path))
    assert len(questions) > 50
    assert [fault for each in questions if (fault := misreading(*each))] == []
