from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from luduan.errors import UsageError
from luduan.questions import Exhibit, exact, understand
from luduan.questions.lexicon import GROUPS, TABLES
from luduan.questions.subjects import SUBJECTS

EXHIBITS = [Exhibit(f"{n:064x}", f"a.{t}", t) for n, t in enumerate(("pe", "elf", "apk", "pcap"))]
PHRASES = [
    p.strip() for table in TABLES.values() for line in table.values() for p in line.split(",")
]
FROM_GRAMMAR = {"actor", "host_and_port", "origin"}


def forms(question):
    return understand(question, EXHIBITS).find.wants[0].forms


def test_no_phrase_has_two_meanings():
    assert [phrase for phrase, count in Counter(PHRASES).items() if count > 1] == []


def test_subjects_name_only_concepts_that_exist():
    for subject in SUBJECTS.values():
        named = {
            *subject.allows,
            *subject.excludes,
            *subject.cues,
            *subject.narrows,
            *subject.prefers,
        }
        named |= {concept for wording in subject.asked for concept in wording.concepts}
        assert named - GROUPS.keys() - FROM_GRAMMAR == set(), subject.kind


def test_every_kind_can_be_asked_for_exactly():
    for kind in SUBJECTS:
        assert exact(kind, EXHIBITS).kind == kind


def test_an_unknown_kind_lists_the_nearest():
    with pytest.raises(UsageError, match="nearest: mutex"):
        exact("mutx", EXHIBITS)


def test_a_question_that_is_declined_says_why_and_what_is_near():
    understanding = understand("What is the telemetry URL?", EXHIBITS)
    assert not understanding.sure
    assert '"telemetry"' in understanding.find.name
    assert understanding.nearest[0] == "url"


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("What is the XOR key? (format: 0x1F)", ("0x", "upper")),
        ("What is the XOR key, in decimal?", ("decimal",)),
        ("What is the RC4 key? (format: abcdef0123456789)", ("key",)),
        ("What is the hex-encoded URL?", ()),
        ("What is the URL? (e.g. example.com/a)", ("no_scheme",)),
        ("What is the defanged C2 URL?", ("defanged",)),
        ("What is the mutex? (format: flag{xxx})", ("wrap:flag",)),
        ("When was it compiled? (format: 31/01/2000 23:59)", ("date:%d/%m/%Y %H:%M",)),
        ("编译时间是？（UTC+8，格式：2000年01月31日）", ("zone:8.0", "date:%Y年%m月%d日")),
        ("What is the compile time as a Unix timestamp?", ("epoch",)),
        ("What is the main activity? (e.g. MainActivity)", ("last_part",)),
        ("What is the main activity? (e.g. com.a.Main)", ()),
        ("SHA-1 of the certificate (format: AA:BB:CC)", ("pairs::", "upper")),
        ("Which registry key is opened? (format: HKEY_USERS\\a)", ("hive",)),
    ],
)
def test_a_format_shapes_the_answer(question, expected):
    assert forms(question) == expected


def test_an_example_is_neither_a_premise_nor_a_filter():
    find = understand("Which host got the POST request? (e.g. www.example.com)", EXHIBITS).find
    assert find.premise is None
    assert "example" not in find.model_dump_json()


@given(
    st.lists(st.sampled_from([*PHRASES, *"?,.()\"':", "a.pe", "x_y", "1.2.3.4", "zz"]), max_size=9)
)
def test_any_run_of_known_words_is_read_without_a_fault(words):
    for glue in (" ", ""):
        assert understand(glue.join(words), EXHIBITS).find.name


@given(st.text(max_size=40))
def test_any_text_is_read_without_a_fault(text):
    assert understand(text, EXHIBITS).find.name
