"""One contract for the index, on both of its stores."""

import json
import time
from contextlib import closing

import pytest

from luduan.index import inspect, keys
from luduan.index.assets import Assets
from luduan.index.nomatch import Miss, NoMatchIndex, Remainder
from luduan.index.redis import RedisStore
from luduan.index.sqlite import SqliteStore
from luduan.index.store import Row
from luduan.index.termsets import TermSet
from luduan_tools.contract.actions import Action, Coverage, Execution, Result
from luduan_tools.contract.findings import Basis
from tests.support.cases import OTHER, SAMPLE, action, finding, result
from tests.support.redis_server import free_port

DAY = 86400


@pytest.fixture(params=["sqlite", "redis"])
def open_store(request, tmp_path):
    url = request.getfixturevalue("redis_server").url if request.param == "redis" else None
    opened = []

    def open_(lifetime=DAY, capacity=1 << 28):
        limits = lifetime, capacity
        opened.append(RedisStore(url, *limits) if url else SqliteStore(tmp_path / "index", *limits))
        return opened[-1]

    yield open_
    for store in opened:
        store.close()


class Orchestrator:
    def __init__(self, store, run="run", passwords=(), lifetime=DAY, fresh=False):
        self.assets, self.warnings = Assets(), []
        self.index = NoMatchIndex(
            store, keys.Keys(passwords), self.assets, run, lifetime, fresh, self.warnings.append
        )
        self.recall = self.index.recall

    def hunt(self, terms, sample=SAMPLE):
        asset = self.assets.add_terms(TermSet.of({"terms": terms}), False)
        return Action(tool="locate", sample=sample, asset=asset)

    def ran(self, search, given=None):
        self.index.remember(self.recall(search), given or result())
        self.index.flush()

    def left_to_search(self, search):
        left = self.recall(search).action
        shared = json.loads(self.assets.blobs[left.asset].read())["terms"] if left.asset else []
        return sorted([*shared, *left.params.get("terms", [])])


def hits(*terms):
    return result(*(finding("term", term, Basis.MATCH) for term in terms))


def test_another_orchestrator_is_told_of_a_miss_and_its_run(open_store):
    Orchestrator(open_store(), "first").ran(action("yara"), result(seconds=2.0))
    miss = Orchestrator(open_store()).recall(action("yara"))
    assert (miss.run, miss.seconds) == ("first", 2.0)


@pytest.mark.parametrize(
    "given",
    [
        Result.unfinished(Execution.TIMEOUT, "slow"),
        Result.unfinished(Execution.CRASHED, "died"),
        result(coverage=Coverage.PARTIAL),
        result(coverage=Coverage.NOT_APPLICABLE),
        hits("needle"),
    ],
)
def test_only_a_completed_and_fully_covered_miss_is_stored(open_store, given):
    for search in (action("yara"), action("locate", terms=["needle"])):
        Orchestrator(open_store()).ran(search, given)
        assert Orchestrator(open_store()).recall(search).action == search


def test_whatever_can_change_a_result_changes_the_key(open_store, monkeypatch):
    stored = [action("yara"), action("unpack"), action("locate", terms=["a"])]
    for search in stored:
        Orchestrator(open_store()).ran(search)
    assert all(isinstance(Orchestrator(open_store()).recall(s), Miss) for s in stored)
    changed = [
        action("yara", OTHER),
        action("yara", scope="overlay"),
        action("yara", externals={"filename": "x"}),
        Action(tool="yara", sample=SAMPLE, asset="c" * 64),
        action("unpack", max_members=5),
        action("locate", terms=["a"], ignore_case=True),
        action("locate", terms=["a"], scope="overlay"),
        action("locate", regex=["a"]),
    ]
    assert all(isinstance(Orchestrator(open_store()).recall(s), Remainder) for s in changed)
    assert isinstance(Orchestrator(open_store(), passwords=("p",)).recall(stored[1]), Remainder)
    monkeypatch.setattr(keys, "fingerprint", lambda: "newer tools")
    assert all(isinstance(Orchestrator(open_store()).recall(s), Remainder) for s in stored)


def test_terms_count_one_by_one(open_store):
    old, new = [f"old{n}" for n in range(1000)], [f"new{n}" for n in range(10)]
    first = Orchestrator(open_store())
    first.ran(first.hunt(old), hits("old7"))
    second = Orchestrator(open_store())
    assert second.left_to_search(second.hunt(old + new)) == [*new, "old7"]
    assert isinstance(second.recall(second.hunt(old[100:200])), Miss)
    assert isinstance(second.recall(action("locate", terms=["old3"])), Miss)
    second.ran(second.hunt(old + new), hits("old7", "new1"))
    third = Orchestrator(open_store())
    assert third.left_to_search(third.hunt(old + new)) == ["new1", "old7"]


def test_a_lost_term_set_is_a_miss_of_the_index_and_no_more(open_store):
    first = Orchestrator(open_store())
    first.ran(first.hunt(["a", "b"]))
    open_store().delete(TermSet.of({"terms": ["a", "b"]}).id)
    second = Orchestrator(open_store())
    assert second.left_to_search(second.hunt(["a"])) == ["a"]


def test_size_grows_with_samples_and_not_with_samples_times_terms(open_store):
    run = Orchestrator(store := open_store())
    terms = [f"host{n}.example" for n in range(1000)]
    for number in range(500):
        run.ran(run.hunt(terms, f"{number:064x}"))
    assert store.size() < 500 * 600
    assert inspect.stats(store).samples == 500
    (entry,) = inspect.entries(store, f"{7:064x}")
    assert (entry.tool, entry.scope, entry.terms, entry.run) == ("locate", "file", 1000, "run")


def test_fresh_ignores_what_is_stored(open_store):
    Orchestrator(open_store()).ran(action("yara"))
    assert isinstance(Orchestrator(open_store(), fresh=True).recall(action("yara")), Remainder)


def test_entries_expire(open_store):
    Orchestrator(open_store(lifetime=0.01), lifetime=0.01).ran(action("yara"))
    time.sleep(0.05)
    assert isinstance(Orchestrator(open_store()).recall(action("yara")), Remainder)


def test_past_the_cap_the_oldest_go(open_store):
    store = open_store(capacity=50_000)
    for batch in range(40):
        store.put([Row(b"%d.%d" % (batch, n), b"field", bytes(100)) for n in range(25)])
        time.sleep(0.001)
    assert store.size() <= 50_000
    assert (store.get(b"0.0"), store.get(b"39.24")) == ({}, {b"field": bytes(100)})


def test_purging_forgets_one_sample_or_all(open_store):
    for sample in (SAMPLE, OTHER):
        Orchestrator(open_store()).ran(action("yara", sample))
    store = open_store()
    store.delete(bytes.fromhex(SAMPLE))
    assert [entry.sample for entry in inspect.entries(store)] == [OTHER]
    store.delete(None)
    assert inspect.stats(store).entries == 0


def test_an_unreachable_or_damaged_index_is_a_miss_and_warns_once(tmp_path):
    (tmp_path / "index").write_bytes(b"not a database" * 100)
    unreachable = RedisStore(f"redis://127.0.0.1:{free_port()}", DAY, 1 << 20)
    for store in (SqliteStore(tmp_path / "index", DAY, 1 << 20), unreachable):
        with closing(store):
            run = Orchestrator(store)
            run.ran(action("yara"))
            assert isinstance(run.recall(action("yara", OTHER)), Remainder)
            assert len(run.warnings) == 1
