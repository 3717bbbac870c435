import base64

import pytest

from luduan.case.brief import Check, Examine
from luduan.case.wants import Want
from luduan_tools.contract.actions import Coverage, Execution, Result
from luduan_tools.contract.findings import Basis
from tests.support.cases import OTHER, SAMPLE, Driven, action, find, finding, result

PARTIAL = Coverage.PARTIAL


def gain(observation):
    return observation.information_gain, observation.zero_reason


def test_a_captured_field_missing_from_the_apps_own_strings_reduces_the_scope():
    case = Driven(
        find("field", needs=(Want(kinds=("http_field",), take="name"),)),
        samples={SAMPLE: "apk", OTHER: "pcap"},
    )
    sent = finding("http_field", "42", Basis.STATED, name="invite_code")
    assert gain(case.do(action("capture", OTHER), result(sent))) == ("NEW_FACT", None)
    missed = case.do(action("locate", terms=["invite_code"], scope="app-strings"))
    assert gain(missed) == ("SCOPE_REDUCTION", None)
    assert (missed.result, missed.scope, missed.query) == ("no_match", "app-strings", "invite_code")
    assert case.conclude().claims == ()


def test_a_guess_that_misses_in_the_whole_file_gains_nothing():
    case = Driven(find("salt"), words="Which salt does it use?")
    missed = case.do(action("locate", terms=["PBKDF2"]))
    assert (*gain(missed), missed.result) == ("ZERO", "ungrounded", "no_match")


def test_a_guess_that_hits_is_still_evidence():
    case = Driven(find("term", bases=(Basis.MATCH,)))
    hit = result(finding("term", "PBKDF2", Basis.MATCH))
    assert gain(case.do(action("locate", terms=["PBKDF2"]), hit)) == ("NEW_EVIDENCE", None)


@pytest.mark.parametrize(
    ("params", "grounded"),
    [
        ({"terms": ["Evil.example"]}, True),
        ({"terms": [base64.b64encode(b"evil.example").decode()]}, True),
        ({"hex": ["evil.example".encode("utf-16-le").hex()]}, True),
        ({"regex": [r"evil\.example"]}, True),
        ({"terms": ["vil.exam"]}, False),
        ({"terms": ["evil.example", "a guess"]}, False),
    ],
)
def test_only_the_users_words_and_plain_transforms_of_them_ground_a_query(params, grounded):
    case = Driven(find("host"), words="Does it call http://evil.example/gate?")
    expected = ("SCOPE_REDUCTION", None) if grounded else ("ZERO", "ungrounded")
    assert gain(case.do(action("locate", **params))) == expected


@pytest.mark.parametrize(
    ("given", "reason"),
    [
        (Result.unfinished(Execution.TIMEOUT, "slow"), "failed"),
        (Result.unfinished(Execution.CRASHED, "died"), "failed"),
        (Result.unfinished(Execution.LOST, "gone"), "failed"),
        (result(coverage=PARTIAL), "incomplete"),
        (result(coverage=Coverage.NOT_APPLICABLE), "undefined scope"),
    ],
)
def test_a_search_that_did_not_cover_its_scope_is_never_a_no_match(given, reason):
    observation = Driven(find("mutex"), words="mutex").do(action("locate", terms=["mutex"]), given)
    assert (*gain(observation), observation.result) == ("ZERO", reason, "inconclusive")


def test_a_place_is_closed_once():
    case = Driven(find("mutex"), words="red or blue")
    assert gain(case.do(action("locate", terms=["red", "blue"])))[0] == "SCOPE_REDUCTION"
    assert gain(case.do(action("locate", terms=["red"]))) == ("ZERO", "duplicate")


def test_the_same_value_at_another_offset_is_no_gain():
    case = Driven(find("url"))
    assert gain(case.do(action("emulate"), result(finding("url", "u"))))[0] == "NEW_EVIDENCE"
    again = result(finding("url", "u", offset=9))
    assert gain(case.do(action("emulate", OTHER), again)) == ("ZERO", "duplicate")


def test_irrelevant_strings_change_no_gain():
    noise = [finding("string", f"s{n}", Basis.SEEN, n) for n in range(10_000)]

    def gains(extra):
        case = Driven(find("url"))
        actions = (action("strings"), action("emulate"), action("emulate", OTHER))
        found = ((), (), (finding("url", "u"),))
        pairs = zip(actions, found, strict=True)
        return [gain(case.do(each, result(*extra, *hits))) for each, hits in pairs]

    assert gains(noise) == gains([])


def test_a_value_that_only_looks_right_or_depends_on_input_is_a_lead():
    case = Driven(find("url"))
    seen = finding("url", "http://a.example", Basis.SEEN)
    case.do(
        action("emulate"), result(seen, finding("url", "{?}", Basis.UNKNOWN, depends_on="argv"))
    )
    stop = case.conclude()
    assert (stop.report.status, stop.claims) == ("PARTIAL", ())
    assert "depends on argv" in stop.report.gap.reasons[0].reason
    leads = case.case.ledger.inquiries[0].leads
    assert [lead.value for lead in leads] == ["{?}", "http://a.example"]


def test_a_main_and_a_backup_server_are_both_claimed():
    case = Driven(find("host"))
    case.do(action("emulate"), result(finding("host", "main"), finding("host", "backup")))
    stop = case.conclude()
    assert stop.report.status == "COMPLETE"
    assert [claim.value for claim in stop.claims] == ["main", "backup"]


def test_values_that_cannot_both_hold_conflict_until_use_settles_it():
    case = Driven(find("host"))
    stated = [finding("host", name, Basis.STATED, slot="server") for name in ("old", "new")]
    assert gain(case.do(action("pe"), result(*stated)))[0] == "CONFLICT"
    assert case.case.ledger.gap().reasons[0].reason == "old and new cannot both hold"
    assert case.case.ledger.claims() == ()
    assert gain(case.do(action("emulate"), result(finding("host", "new"))))[0] == "NEW_EVIDENCE"
    assert [claim.value for claim in case.conclude().claims] == ["new"]
    assert {e.supports for e in case.case.ledger.evidence} == {"old", "new"}


def test_evidence_against_the_users_premise_is_a_conflict():
    case = Driven(find("port", premise="443"))
    assert gain(case.do(action("emulate"), result(finding("port", "80"))))[0] == "CONFLICT"
    assert case.conclude().report.status == "PARTIAL"


def test_a_hit_where_the_same_search_missed_is_a_conflict():
    case = Driven(find("term", bases=(Basis.MATCH,)), words="red blue")
    case.do(action("locate", terms=["red"]))
    hit = result(finding("term", "red", Basis.MATCH))
    assert gain(case.do(action("locate", terms=["red", "blue"]), hit))[0] == "CONFLICT"
    assert case.conclude().report.status == "PARTIAL"


def test_a_fact_against_a_held_fact_is_a_conflict():
    case = Driven(find("url"))
    case.do(action("identify"), result(size=1))
    assert gain(case.do(action("pe"), result(size=2)))[0] == "CONFLICT"


@pytest.mark.parametrize(
    ("given", "expected", "status"),
    [
        (result(finding("rule", "r", Basis.MATCH)), "NEW_EVIDENCE", "COMPLETE"),
        (result(size=1), "NEW_FACT", "COMPLETE"),
        (result(), "SCOPE_REDUCTION", "COMPLETE"),
        (result(coverage=PARTIAL), "ZERO", "PARTIAL"),
        (result(finding("rule", "r", Basis.MATCH), coverage=PARTIAL), "NEW_EVIDENCE", "PARTIAL"),
    ],
)
def test_examining_is_met_by_full_coverage_and_then_always_gains(given, expected, status):
    case = Driven(Examine(name="rules", checks=(Check(tool="yara"),)))
    assert gain(case.do(action("yara"), given))[0] == expected
    assert case.conclude().report.status == status


def test_a_reader_is_excused_only_by_a_known_type():
    structure = Examine(name="structure", checks=(Check(tool="elf"),))
    assert Driven(structure, samples={SAMPLE: "text"}).conclude().report.status == "COMPLETE"
    assert Driven(structure, samples={SAMPLE: None}).conclude().report.status == "PARTIAL"


def test_a_narrower_action_does_not_stand_in_for_a_check():
    case = Driven(Examine(name="rules", checks=(Check(tool="yara"),)))
    case.do(action("yara", scope="range:0-1"))
    assert case.conclude().report.status == "PARTIAL"
