import asyncio
from types import SimpleNamespace

import pytest

from luduan.case.events import Concluded
from luduan.planners.rules import RulePlanner
from luduan.questions import Exhibit, exact
from luduan_tools.contract.actions import Coverage
from luduan_tools.contract.findings import Basis
from tests.support.cases import SAMPLE, Driven, finding, result

EMULATED = ["emulate", "indicators"]


def tools_run(emulation, installed):
    understanding = exact("url", [Exhibit(SAMPLE, "a.exe", "pe")])
    driven = Driven(understanding.find, samples={SAMPLE: "pe"})
    samples = {SAMPLE: SimpleNamespace(path="a.exe")}
    planner = RulePlanner(understanding, samples, lambda tool: installed)
    decoded = result(finding("decoded", "http://a.example", Basis.SEEN))
    results = {"emulate": emulation, "floss": decoded}
    while not isinstance(event := asyncio.run(planner.propose(driven.case)), Concluded):
        driven.wave(event.actions, lambda action: results.get(action.tool, result()))
    return [action.tool for action in driven.dispatched], driven.case.ledger.inquiries[0]


@pytest.mark.parametrize(
    ("emulation", "installed", "expected"),
    [
        (result(finding("url", "http://b.example"), coverage=Coverage.PARTIAL), True, ["emulate"]),
        (result(), True, EMULATED),
        (result(finding("url", "{?}", Basis.UNKNOWN), coverage=Coverage.PARTIAL), True, EMULATED),
        (result(coverage=Coverage.PARTIAL), False, EMULATED),
    ],
)
def test_outside_tools_are_spared_where_they_cannot_help(emulation, installed, expected):
    assert tools_run(emulation, installed)[0] == expected


def test_floss_follows_an_emulation_that_fell_short_and_gives_only_leads():
    tools, inquiry = tools_run(result(coverage=Coverage.PARTIAL), installed=True)
    assert tools[:3] == [*EMULATED, "floss"]
    assert (inquiry.answers, [lead.value for lead in inquiry.leads]) == ({}, ["http://a.example"])
