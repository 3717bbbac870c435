"""The budget and the ledger hold together whatever a planner and the tools do."""

from hypothesis import given, settings
from hypothesis import strategies as st

from luduan.case.budget import HARD_LIMIT, RENEWAL, SOFT_LIMIT
from luduan.case.gate import strategy_of
from luduan.case.queries import identity_of
from luduan_tools.contract.actions import Coverage, Execution, Result
from luduan_tools.contract.findings import Basis
from tests.support.cases import OTHER, SAMPLE, Driven, action, find, finding, result

samples = st.sampled_from([SAMPLE, OTHER])
words = st.sampled_from(["red", "blue", *(f"guess{n}" for n in range(30))])
actions = st.one_of(
    st.builds(action, st.sampled_from(["emulate", "pe", "strings", "nonesuch"]), samples),
    st.builds(action, st.just("locate"), samples, terms=st.lists(words, min_size=1, max_size=2)),
)
findings = st.builds(
    finding,
    st.sampled_from(["url", "mutex", "term", "string"]),
    words,
    st.sampled_from(Basis),
    slot=st.sampled_from([None, None, "one"]),
)
results = st.one_of(
    st.builds(
        lambda fs, c: result(*fs, coverage=c),
        st.lists(findings, max_size=4),
        st.sampled_from(Coverage),
    ),
    st.builds(lambda word: result(finding("url", word)), words),
    st.builds(Result.unfinished, st.sampled_from(list(Execution)[1:]), st.just("a cause")),
)
waves = st.lists(st.lists(actions, max_size=8), min_size=3, max_size=12)


def play(data, cap=None):
    case = Driven(find("url"), find("mutex"), words="red blue", max_actions=cap)
    for wave in data.draw(waves):
        if not case.case.report:
            case.wave(wave, lambda _: data.draw(results))
    if not case.case.report:
        case.conclude()
    return case


@settings(max_examples=150)
@given(st.data(), st.none() | st.integers(1, 8))
def test_the_budget_holds(data, cap):
    case = play(data, cap)
    steps = case.case.steps
    gained = [step.observation.information_gain != "ZERO" for step in steps]
    assert len(steps) <= (cap or HARD_LIMIT)
    for limit in range(SOFT_LIMIT, len(steps), RENEWAL):
        assert any(gained[limit - RENEWAL : limit])
    assert len({identity_of(a) for a in case.dispatched}) == len(case.dispatched)
    tried = set()
    for number, step in enumerate(steps):
        if step.observation.source == "live":
            if number >= 3 and not any(gained[number - 3 : number]):
                assert strategy_of(step.action) not in tried
            tried.add(strategy_of(step.action))


@settings(max_examples=150)
@given(st.data())
def test_the_ledger_holds(data):
    case = play(data).case
    evidence = {item.id: item for item in case.ledger.evidence}
    claims, gap = case.ledger.claims(), case.report.gap
    for claim in claims:
        assert claim.evidence
        for cited in map(evidence.get, claim.evidence):
            assert (cited.supports, cited.kind) == (claim.value, claim.requirement)
            assert cited.basis in (Basis.USED, Basis.STATED)
    assert gap.confirmed == len({claim.requirement for claim in claims})
    assert gap.required == gap.confirmed + len(gap.reasons) == 2
    assert (case.report.status == "COMPLETE") == (gap.unresolved == 0)
    cited = [evidence[id_] for claim in claims for id_ in claim.evidence]
    slotted = {(e.sample, e.kind, e.supports) for e in cited if e.slot}
    assert len(slotted) == len({(sample, kind) for sample, kind, _ in slotted})
    before = 2
    for step in case.steps:
        seen = step.observation
        assert seen.result != "no_match" or step.result.conclusive
        assert seen.information_gain != "SCOPE_REDUCTION" or step.result.conclusive
        assert seen.information_gain != "ZERO" or seen.unresolved == before
        assert (seen.information_gain == "ZERO") == (seen.zero_reason is not None)
        before = seen.unresolved
