import pytest

from luduan.case.attributes import helped_to_make
from luduan.case.brief import Find
from luduan.case.wants import Want
from luduan_tools.contract.actions import Coverage
from luduan_tools.contract.findings import Basis
from tests.support.cases import OTHER, SAMPLE, Driven, action, find, finding, result


def taken(given, tool="emulate", **fields):
    want = Want(**fields)
    return [value for value, f in want.sift(action(tool), given) if f.basis in want.bases]


def standing(requirement, *findings):
    case = Driven(requirement)
    case.do(action("emulate"), result(*findings))
    return case.case.ledger.inquiries[0]


@pytest.mark.parametrize(
    ("url", "part", "expected"),
    [
        ("https://me:pw@A.example:8443/a/b?c=d", "host", ["A.example"]),
        ("https://a.example:8443/a/b?c=d", "port", ["8443"]),
        ("https://a.example/a/b?c=d", "port", []),
        ("https://a.example/a/b?c=d", "port_or_default", ["443"]),
        ("https://a.example/a/b?c=d", "path", ["/a/b"]),
        ("http://[2001:db8::1]:81/", "host", ["2001:db8::1"]),
        ("http://a.example:port/", "host", []),
    ],
)
def test_a_url_gives_its_parts(url, part, expected):
    assert taken(result(finding("url", url)), kinds=("url",), take=f"url.{part}") == expected


@pytest.mark.parametrize(
    ("url", "part", "expected"),
    [
        ("http://a.example/x?id={?}", "host", ["a.example"]),
        ("http://a.example/x?id={?}", "path", ["/x"]),
        ("http://a.example/{?}", "path", []),
        ("http://a.example{?}", "host", []),
        ("http://{?}.a.example/", "host", []),
    ],
)
def test_only_the_known_start_of_an_unknown_url_counts(url, part, expected):
    given = result(finding("url", url, Basis.UNKNOWN))
    assert taken(given, kinds=("url",), take=f"url.{part}") == expected


@pytest.mark.parametrize(
    ("value", "about", "forms", "expected"),
    [
        ("0xdd", {}, ("0x",), ["0xdd"]),
        ("0xdd", {}, ("decimal",), ["221"]),
        ("0xdeadbeef", {}, ("key", "upper"), ["0xDEADBEEF"]),
        ("A", {}, ("key",), ["0x41"]),
        ("secret", {}, ("key",), ["secret"]),
        ("secret", {}, ("hex",), ["736563726574"]),
        ("secret", {}, ("decimal",), []),
        ("00ff", {"encoding": "hex"}, ("pairs::",), ["00:ff"]),
        ("00ff", {"encoding": "hex"}, ("plain",), []),
    ],
)
def test_a_key_is_written_as_asked_or_not_at_all(value, about, forms, expected):
    assert taken(result(finding("key", value, **about)), kinds=("key",), forms=forms) == expected


def test_tables_and_lists_of_facts_can_be_counted_down_to_none():
    facts = result(imports={"a.dll": ["f", "g"], "b.dll": ["h"]}, exports=[])
    assert taken(facts, kinds=("imports.*",), gather="count") == ["3"]
    assert taken(facts, kinds=("imports.*",), take="name", gather="count") == ["2"]
    assert taken(facts, kinds=("exports",), gather="count") == ["0"]
    assert taken(facts, kinds=("sections",), gather="count") == []


def test_a_count_of_what_was_read_in_part_is_no_answer():
    found = finding("dns_query", "a.example", Basis.STATED, count=3)
    fields = {"kinds": ("dns_query",), "gather": "total"}
    assert taken(result(found), **fields) == ["3"]
    assert taken(result(found, coverage=Coverage.PARTIAL), **fields) == []
    assert taken(result(found, coverage=Coverage.PARTIAL), despite="a cause", **fields) == ["3"]


def test_a_value_that_reaches_an_api_beats_a_labelled_one():
    inquiry = standing(find("host"), finding("host", "a", label="server"), finding("host", "b"))
    assert list(inquiry.answers) == ["b"]
    assert [lead.value for lead in inquiry.leads] == ["a"]


def test_two_values_in_use_are_two_answers():
    assert list(standing(find("host"), finding("host", "a"), finding("host", "b")).answers) == [
        "a",
        "b",
    ]


@pytest.mark.parametrize("known", [{"slot": "s"}, {"label": "server"}])
def test_a_default_or_a_label_yields_to_an_unknown_value(known):
    unknown = finding("host", "{?}", Basis.UNKNOWN, slot="s", depends_on="its arguments")
    inquiry = standing(find("host"), finding("host", "a", **known), unknown)
    assert not inquiry.answers
    assert "depends on its arguments" in inquiry.why_open()
    assert inquiry.leads[0].value == "a"


def test_a_lesser_value_stands_beside_a_better_one_unless_it_is_part_of_it():
    wants = (Want(kinds=("url",)), Want(kinds=("host",), rank=1, beside=True))
    found = [finding("url", "http://a.example/"), *(finding("host", f"{n}.example") for n in "ab")]
    answers = standing(Find(name="server", wants=wants), *found).answers
    assert list(answers) == ["http://a.example/", "b.example"]


def test_nothing_is_claimed_until_every_place_in_reach_was_tried():
    case = Driven(find("mutex", reach=(action("emulate", SAMPLE), action("emulate", OTHER))))
    case.do(action("emulate"), result(finding("mutex", "m")))
    stop = case.conclude()
    assert (stop.report.status, stop.claims) == ("PARTIAL", ())


@pytest.mark.parametrize(
    ("about", "own_step", "urls_step", "tied"),
    [
        ({}, "gave '/in', which reached Open", "made into a string", True),
        ({}, "gave 'a mutex', which reached Lock", "decoded (xor, key k3y)", True),
        ({"api": "SetKey", "algorithm": "aes"}, "reached SetKey", "decrypted with AES/CBC", True),
        ({}, "gave 'a mutex', which reached Lock", "decoded (xor, key k3y2)", False),
        ({"api": "SetKey", "algorithm": "aes"}, "reached SetKey", "stored at offset 0", False),
    ],
)
def test_a_key_is_a_values_only_if_a_chain_ties_them(about, own_step, urls_step, tied):
    key = finding("key", "k3y", **about).model_copy(update={"chain": (own_step,)})
    url = finding("url", "http://a.example/in", api="Open")
    assert helped_to_make(key, url.model_copy(update={"chain": (urls_step,)})) is tied
