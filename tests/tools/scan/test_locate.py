import hashlib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from luduan_tools.contract.findings import Location, Region
from luduan_tools.scan import locate
from luduan_tools.scan.hits import MAX_LOCATIONS, Hits
from luduan_tools.scan.literals import Literals
from luduan_tools.scan.scopes import Joined


def places(ran):
    assert ran.conclusive, ran.causes
    return [(f.value, f.where.offset, f.where.encoding) for f in ran.findings]


def listing(**queries):
    return json.dumps(queries).encode()


@pytest.mark.parametrize("query", ["terms", "regex"])
@pytest.mark.parametrize("shift", [2, 3])
@pytest.mark.parametrize(
    ("term", "encoding"),
    [(t, e) for t in ("beacon", "回连地址") for e in ("utf-8", "utf-16le", "utf-16be")]
    + [("回连地址", "gbk"), ("é", "utf-8")],
)
def test_text_is_found_once_in_each_encoding(run_tool, query, shift, term, encoding):
    data = b"\xff" * shift + term.encode(encoding) + b"\xff\xff"
    assert places(run_tool("locate", data, **{query: [term]})) == [(term, shift, encoding)]


@pytest.mark.parametrize("query", ["terms", "regex"])
def test_a_word_inside_a_wide_string_is_one_hit(run_tool, query):
    data = b"\0\0" + "a beacon here\0".encode("utf-16le")
    assert places(run_tool("locate", data, **{query: ["beacon"]})) == [("beacon", 6, "utf-16le")]


def test_an_emoji_is_found_as_dalvik_stores_it(run_tool):
    data = b"..ok\xed\xa0\xbd\xed\xb8\x80"
    assert places(run_tool("locate", data, terms=["ok😀"])) == [("ok😀", 2, "mutf-8")]


def test_case_is_ignored_only_on_request_and_in_any_script(run_tool):
    data = "EviL.Exe ПаРоЛь ".encode() + "MuTeX".encode("utf-16le")
    terms = ["evil.exe", "mutex", "пароль"]
    assert run_tool("locate", data, terms=terms).values("term") == []
    assert run_tool("locate", data, terms=terms, ignore_case=True).values("term") == terms


def test_ignoring_case_does_not_confuse_characters_whose_bytes_are_letters(run_tool):
    data = "\u4e41\u4e42".encode("utf-16le")  # ANBN
    assert places(run_tool("locate", data, terms=["\u6e61\u6e62"], ignore_case=True)) == []


def test_hex_takes_wildcards_and_keeps_its_case_sensitivity(run_tool):
    data = b"..MZ\n\x00\x1f mz\x90\x00"
    queries = ["4D 5A ?? 00", "?? 5a0a001?", r"\x4d\x5a", "4d 5a 90"]
    ran = run_tool("locate", data, hex=queries, ignore_case=True)
    assert sorted(places(ran)) == sorted((query, 2, None) for query in queries[:3])


def test_a_regex_can_name_bytes(run_tool):
    ran = run_tool("locate", b"ab\x90\x90\x90c", regex=[r"\x90{3}c"])
    assert [(f.where.offset, f.where.length) for f in ran.findings] == [(2, 4)]


@pytest.mark.parametrize("name", ["md5", "sha1", "sha256", "sha512"])
def test_the_hash_of_the_file_is_a_hit(run_tool, name):
    digest = hashlib.new(name, b"sample").hexdigest().upper()
    assert places(run_tool("locate", b"sample", terms=[digest])) == [(digest, 0, name)]


def test_listed_and_inline_queries_are_both_searched(run_tool):
    ran = run_tool(
        "locate", b"one two three", asset=listing(terms=["one", "two"]), terms=["two", "three"]
    )
    assert ran.values("term") == ["one", "three", "two"]


@pytest.mark.parametrize("padding", [0, 7000])
def test_a_flood_of_one_term_hides_no_other(run_tool, padding):
    terms = ["AAAA", "AAAAAAAA", "AAB", *(f"absent-{n}" for n in range(padding))]
    ran = run_tool("locate", b"A" * 3_000_000 + b"B", asset=listing(terms=terms))
    assert ran.conclusive
    assert ran.values("term") == ["AAAA"] * MAX_LOCATIONS + ["AAAAAAAA"] * MAX_LOCATIONS + ["AAB"]


def test_every_term_of_a_long_list_is_reported(run_tool):
    terms = [f"host{n}.example" for n in range(13_000)]
    ran = run_tool("locate", " ".join(terms * 3).encode(), asset=listing(terms=terms))
    assert ran.conclusive
    assert set(ran.values("term")) == set(terms)


@pytest.mark.parametrize("term", ["needle", "long" + "x" * 500])
@pytest.mark.parametrize("offset", [65530, 65535, 65536])
def test_a_term_is_found_once_across_windows(run_tool, term, offset):
    data = b"." * offset + term.encode() + b"." * 70000
    assert places(run_tool("locate", data, terms=[term])) == [(term, offset, "utf-8")]


@given(
    st.binary(max_size=40).map(lambda b: bytes(b"ab\0"[c % 3] for c in b)),
    st.sets(st.text("ab", min_size=1, max_size=4), min_size=1),
)
def test_a_term_hits_exactly_when_it_occurs(data, terms):
    found = {f.value for f in locate.run(data, locate.Params(terms=tuple(sorted(terms))), None)}
    encodings = ("utf-8", "utf-16le", "utf-16be")
    assert found == {t for t in terms if any(t.encode(e) in data for e in encodings)}


def test_a_match_never_spans_two_regions():
    regions = [
        Region(text, Location(offset=at, symbol=f"m{at}"))
        for at, text in ((10, b"ab"), (50, b"cd"))
    ]
    hits = Hits()
    Literals(["bc", "cd"], ["62 ??"], False).search(Joined(regions), hits)
    assert [(f.value, f.where.offset, f.where.symbol) for f in hits.findings()] == [
        ("cd", 50, "m50")
    ]


@pytest.mark.parametrize(
    ("queries", "cause"),
    [
        ({"hex": ["4d5"]}, "two digits a byte"),
        ({"hex": ["?? ??"]}, "one whole byte"),
        ({"regex": ["(a"]}, "not a regular expression"),
        ({"regex": ["[[:alpha:]]+"]}, "Python's syntax"),
        ({"regex": ["a*"]}, "matches empty text"),
        ({"terms": [""]}, "empty"),
    ],
)
def test_a_bad_query_is_refused_with_its_cause(run_tool, queries, cause):
    with pytest.raises(ValueError, match=cause):
        locate.prepare(listing(**queries))
    ran = run_tool("locate", b"data", **queries)
    assert ran.execution == "refused"
    assert cause in ran.causes[0]


def test_a_search_for_nothing_is_not_a_miss(run_tool):
    assert not run_tool("locate", b"data").conclusive


@pytest.mark.parametrize("others", [0, 7000, 13_000])
def test_a_host_is_found_in_any_case_and_a_file_name_only_in_its_own(run_tool, others):
    data = b"Bad-Site.COM\0" + "GATE.EXAMPLE.ORG".encode("utf-16le") + b"\0\0KERNEL32.dll"
    hosts = ["bad-site.com", "gate.example.org"]
    terms = [*hosts, "kernel32.dll", *(f"w{n}x" for n in range(others))]
    assert run_tool("locate", data, terms=terms).values("term") == hosts


def test_a_host_whose_last_label_has_a_digit_is_found_in_any_case(run_tool):
    assert run_tool("locate", b"see GATE.I2P now", terms=["gate.i2p"]).values("term") == [
        "gate.i2p"
    ]
