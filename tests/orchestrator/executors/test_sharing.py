"""Executors that share real workers, driven directly."""

import asyncio
import json
from contextlib import asynccontextmanager

from luduan.executors import Caller, Joined
from luduan.executors.fleet.executor import FleetExecutor
from luduan.index.keys import Keys
from luduan_tools.contract.actions import Action, Coverage, Execution, Request, Result
from luduan_workers.blobs import Spool
from luduan_workers.fleet import layout
from luduan_workers.fleet.messages import Answer
from luduan_workers.fleet.parcels import pack
from luduan_workers.sandbox.intake import Reply


@asynccontextmanager
async def opened(url):
    executor = FleetExecutor(url, confined=True)
    try:
        await executor.start()
        async with asyncio.timeout(60):
            yield executor
    finally:
        await executor.close()


def begin(executor, content, tool="locate", urgent=False, fresh=False, **params):
    spool = Spool()
    blob = spool.add_bytes(content)
    request = Request(action=Action(tool=tool, sample=blob.sha256, params=params), timeout=60.0)
    caller = Caller("run", urgent, fresh, Keys(()).action, *[lambda _: None] * 3)
    return asyncio.create_task(executor.run([request], {blob.sha256: blob}, spool, caller))


async def until(condition):
    async with asyncio.timeout(30):
        while not (value := condition()):
            await asyncio.sleep(0.01)
    return value


async def stall(worker):
    """Frozen, once the request for a task that it had made has run out."""
    worker.freeze()
    await asyncio.sleep(0.8)


def depth(client, lane):
    return client.llen(layout.queue(layout.toolset(True), lane))


def test_a_search_that_two_orchestrators_want_at_once_runs_once(fleet, redis_server):
    (worker,), client = fleet.workers(1), redis_server.client

    async def both():
        async with opened(fleet.url) as one, opened(fleet.url) as other:
            await stall(worker)
            wanted = [begin(e, b"a needle", terms=["needle"]) for e in (one, other)]
            wanted.append(begin(other, b"a needle", terms=["another"]))
            wanted.append(begin(other, b"a needle", terms=["needle"], fresh=True))
            await until(lambda: 2 in map(client.hlen, client.keys(f"{layout.FLIGHT}*")))
            worker.thaw()
            return [reply for (reply,) in await asyncio.gather(*wanted)]

    first, second, different, fresh = asyncio.run(both())
    assert first.result == second.result and first.result.findings
    assert isinstance(first, Joined) != isinstance(second, Joined)
    assert not different.result.findings and not isinstance(fresh, Joined)
    assert worker.metric("luduan_worker_actions_total") == 3


def test_redis_holds_a_window_of_bulk_work_and_a_question_goes_ahead_of_it(fleet, redis_server):
    (worker,), client = fleet.workers(1, "--log", "debug"), redis_server.client

    async def crowd():
        async with opened(fleet.url) as executor:
            await stall(worker)
            bulk = [begin(executor, b"%d" % n, terms=["x"]) for n in range(60)]
            question = begin(executor, b"asked", "identify", urgent=True)
            await until(lambda: depth(client, "light") and depth(client, "bulk"))
            held = depth(client, "bulk")
            worker.thaw()
            await asyncio.gather(question, *bulk)
            return held

    assert asyncio.run(crowd()) <= 8
    assert worker.events("action")[0]["tool"] == "identify"


def test_a_tool_that_no_worker_has_is_refused(fleet):
    fleet.workers(1, "--only", "light")

    async def ask():
        async with opened(fleet.url) as executor:
            assert executor.offers("pe") and not executor.offers("floss")
            return await begin(executor, b"MZ", "floss")

    (reply,) = asyncio.run(ask())
    assert reply.result.execution is Execution.REFUSED


def test_malformed_messages_and_answers_under_the_wrong_key_change_nothing(fleet, redis_server):
    (worker,), client = fleet.workers(1), redis_server.client
    tools, queue = layout.toolset(True), layout.queue(layout.toolset(True), "bulk")
    miss = b"".join(pack(Reply(Result(execution=Execution.COMPLETED, coverage=Coverage.FULL)))[1])

    async def besieged():
        async with opened(fleet.url) as executor:
            await stall(worker)
            search = begin(executor, b"a needle", terms=["needle"])
            (task,) = json.loads(await until(lambda: client.lindex(queue, 0)))
            ticket = task["headers"]["id"]
            key = client.keys(f"{layout.FLIGHT}*")[0].decode().removeprefix(layout.FLIGHT)
            right = Answer(ticket=ticket, key=key, tools=tools, worker="w", seconds=0.0)
            entries = [b"", b"\xff \n", f"{ticket} {{}}\n".encode()]
            for wrong, parcel in [({"key": "0"}, miss), ({"tools": "0"}, miss), ({}, miss[:-1])]:
                note = right.model_copy(update=wrong).model_dump_json()
                entries.append(f"{ticket} {note}\n".encode() + parcel)
            client.rpush(layout.INBOX + ticket.partition(".")[0], *entries)
            tasks = [
                {"content-type": "application/x-python-serialize"},
                {"headers": {"id": "1", "task": "celery.map"}},
                {"headers": None},
                {"body": "W1sie30iXSx7fSxudWxsXQ=="},  # a ticket with no fields
                {"body": "not base64"},
                {"properties": {}},
            ]
            junk = [b"{", b"[1]", b"7", b"[" * 9999, *(json.dumps([task | t]) for t in tasks)]
            client.rpush(queue, *junk)
            worker.thaw()
            return await search

    (reply,) = asyncio.run(besieged())
    assert [finding.value for finding in reply.result.findings] == ["needle"]
    assert worker.metric("luduan_worker_actions_total") == 1
    assert worker.drain() == 0 and "needle" not in worker.text
