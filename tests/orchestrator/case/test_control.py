from itertools import count

from luduan.case.brief import Check, Examine
from luduan_tools.contract.actions import Coverage
from luduan_tools.contract.findings import Basis
from tests.support.cases import SAMPLE, Driven, action, find, finding, result


def guesses(number):
    return [action("locate", terms=[f"guess{n}"]) for n in range(number)]


def gaining(**brief):
    """A case in which every action can find a new value, and one requirement stays open."""
    return Driven(find("term", bases=(Basis.MATCH,)), find("mutex"), **brief)


def hit(proposed):
    return result(finding("term", proposed.params["terms"][0], Basis.MATCH))


def test_after_three_irrelevant_successes_no_tried_strategy_runs_and_the_case_ends_partial():
    case = Driven(find("mutex"), samples={SAMPLE: "pe"}, words="mutex")
    noise = result(finding("string", "noise", Basis.SEEN))
    for length in (4, 5, 6):
        done = case.do(action("strings", min_length=length), noise)
        assert (done.execution, done.information_gain) == ("completed", "ZERO")
    assert case.do(action("strings", min_length=7)).execution == "refused"
    assert case.do(action("indicators")).execution == "refused"
    assert case.do(action("locate", terms=["guess"])).execution == "refused"
    assert len(case.dispatched) == 3
    report = case.conclude().report
    assert (report.status, report.gap.unresolved) == ("PARTIAL", 1)
    assert report.gap.reasons[0].requirement == "mutex"


def test_a_grounded_untried_strategy_passes_and_its_gain_lifts_the_switch():
    case = Driven(find("mutex"))
    case.wave(guesses(3), lambda _: result())
    assert case.do(action("emulate")).information_gain == "SCOPE_REDUCTION"
    assert case.do(action("locate", terms=["another"])).execution == "completed"


def test_one_wave_of_guesses_cannot_outrun_the_switch():
    case = Driven(find("mutex", places=("locate",)), samples={SAMPLE: "pe"})
    case.wave(guesses(10), lambda _: result())
    assert len(case.dispatched) == 3
    assert (case.case.report.status, case.case.report.reason) == ("PARTIAL", "exhausted")


def test_mandatory_checks_run_whatever_came_before():
    tools = ("identify", "indicators", "strings", "yara", "pe")
    case = Driven(Examine(name="all", checks=tuple(Check(tool=tool) for tool in tools)))
    case.wave(map(action, tools), lambda _: result(coverage=Coverage.PARTIAL, seconds=99.0))
    assert len(case.dispatched) == len(tools)


def test_steady_gain_is_renewed_to_thirty_and_no_further():
    case = gaining()
    case.wave(guesses(40), hit)
    assert (len(case.dispatched), case.case.report.reason) == (30, "hard")


def test_success_without_gain_renews_nothing():
    samples = {f"{n:064x}": "pe" for n in range(20)}
    case = Driven(find("mutex"), samples=samples)
    case.wave([action("strings", sample) for sample in samples], lambda _: result())
    assert (len(case.dispatched), case.case.report.reason) == (12, "budget")
    assert any(notice.startswith("Wrap up") for notice in case.case.notices)


def test_max_actions_is_a_plain_cap():
    for cap in (5, 35):
        case = gaining(max_actions=cap)
        case.wave(guesses(40), hit)
        assert (len(case.dispatched), case.case.report.reason) == (cap, "hard")


def test_a_repeat_gets_its_earlier_result_and_a_third_proposal_stalls():
    case = Driven(find("mutex"))
    case.do(action("locate", terms=["a", "b"]))
    again = case.do(action("locate", terms=["b", "a"], scope="file"))
    assert (again.zero_reason, again.result, case.case.report) == ("duplicate", "no_match", None)
    case.do(action("locate", terms=["a", "b"]))
    assert (len(case.dispatched), case.case.report.reason) == (1, "stalled")


def test_four_rounds_with_no_completed_tool_stall():
    case = Driven(find("mutex"))
    rounds = next(n for n in count(1) if case.wave([], None) == [] and case.case.report)
    assert (rounds, case.case.report.reason) == (4, "stalled")


def test_a_case_stops_when_its_time_is_spent():
    case = gaining(timeout=10.0)
    case.wave(guesses(9), lambda a: hit(a).model_copy(update={"seconds": 4.0}))
    assert (len(case.dispatched), case.case.report.reason) == (3, "timeout")
    assert "Raise --timeout." in case.case.report.next_steps


def test_an_unknown_tool_or_sample_is_refused():
    case = Driven(find("mutex"))
    assert case.do(action("shell")).execution == "refused"
    assert case.do(action("strings", "c" * 64)).execution == "refused"
    assert case.dispatched == []


def test_a_client_that_steers_itself_is_advised_and_never_stopped():
    case = Driven(find("mutex"), self_steering=True)
    for guess in guesses(50):
        case.do(guess)
    assert (len(case.dispatched), case.case.report) == (50, None)
    assert any("switch" in notice for notice in case.case.notices)
