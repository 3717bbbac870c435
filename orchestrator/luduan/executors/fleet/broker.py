"""An orchestrator's dealings with Redis. Each is one round trip, however many waves it covers."""

import asyncio
import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import redis
from redis import asyncio as aioredis

from luduan.executors.fleet.census import ROLL_CALL, Census
from luduan_tools.catalogue import OUTSIDE
from luduan_workers.fleet import layout
from luduan_workers.fleet.connection import TIMEOUT, Packer, parameters
from luduan_workers.fleet.layout import LEASE, LINGER, milliseconds

BATCH = 256

_PRELUDE = f"""
local session, linger = ARGV[1], {milliseconds(LINGER)}
local function wave_of(entry)
    return string.match(entry, '^%[{{"headers":{{"id":"(%x+%.%d+)') or ''
end
"""
_STAY_AWAKE = f"redis.call('SET', '{layout.AWAKE}' .. session, '', 'PX', linger)\n"

# ARGV: session, wave, shared queue, worker or '', then each task's id, flight or '', and message.
# A search joins a flight that another live ticket owns. The other tasks make one entry of a queue,
# so that one worker takes them all: the worker that is named, if it lives, or else any.
_SUBMIT = f"""{_STAY_AWAKE}
local wave, queue, worker = ARGV[2], ARGV[3], ARGV[4]
local tasks = {{}}
for i = 5, #ARGV, 3 do
    local ticket, flight, task = ARGV[i], '{layout.FLIGHT}' .. ARGV[i + 1], ARGV[i + 2]
    local held = ARGV[i + 1] ~= '' and redis.call('HMGET', flight, 'owner', 'answer')
    local owner = held and held[1] ~= ticket and string.match(held[1] or '', '^%x+')
    if owner and redis.call('EXISTS', '{layout.AWAKE}' .. owner) == 1 then
        if held[2] then
            redis.call('RPUSH', '{layout.INBOX}' .. session, ticket .. ' ' .. held[2])
            redis.call('PEXPIRE', '{layout.INBOX}' .. session, linger)
        else
            redis.call('HSET', flight, ticket, '')
        end
    else
        if held then
            redis.call('HDEL', flight, 'answer', ticket)
            redis.call('HSET', flight, 'owner', ticket)
            redis.call('PEXPIRE', flight, {milliseconds(LEASE)})
        end
        table.insert(tasks, task)
    end
end
if #tasks == 0 then return redis.call('DEL', '{layout.CARGO}' .. wave) end
if worker ~= '' and redis.call('EXISTS', '{layout.PRESENCE}' .. worker) == 1 then
    queue = '{layout.OWN_QUEUE}' .. worker
else
    tasks[1] = string.gsub(tasks[1], '"lead":false', '"lead":true', 1)
end
redis.call('LPUSH', queue, '[' .. table.concat(tasks, ',') .. ']')
redis.call('PEXPIRE', queue, linger)
"""

# KEYS: the shared queues. ARGV: session, then a ticket and its flight for each unanswered search.
# Gives the presences, the depth of each queue, our queued waves and our joined tickets.
_AUDIT = f"""{_STAY_AWAKE}{ROLL_CALL}
local depths, waiting = {{}}, {{}}
local function look(queue)
    local entries = redis.call('LRANGE', queue, 0, -1)
    for _, entry in ipairs(entries) do
        local wave = wave_of(entry)
        if string.sub(wave, 1, #session) == session then
            table.insert(waiting, wave)
            redis.call('PEXPIRE', queue, linger)
            redis.call('PEXPIRE', '{layout.CARGO}' .. wave, linger)
        end
    end
    return #entries
end
for i, queue in ipairs(KEYS) do depths[i] = look(queue) end
for _, worker in ipairs(workers) do look('{layout.OWN_QUEUE}' .. worker) end
for i = 2, #ARGV, 2 do
    local ticket, flight = ARGV[i], '{layout.FLIGHT}' .. ARGV[i + 1]
    if redis.call('HEXISTS', flight, ticket) == 1 then
        table.insert(waiting, ticket)
    elseif redis.call('HGET', flight, 'owner') == ticket then
        redis.call('PEXPIRE', flight, {milliseconds(LEASE)})
    end
end
return {{presences, depths, waiting}}
"""

# KEYS: the shared queues. ARGV: session, then waves.
_WITHDRAW = f"""{ROLL_CALL}
local unwanted, queues = {{}}, {{unpack(KEYS)}}
for i = 2, #ARGV do
    unwanted[ARGV[i]] = true
    redis.call('UNLINK', '{layout.CARGO}' .. ARGV[i])
end
for _, worker in ipairs(workers) do table.insert(queues, '{layout.OWN_QUEUE}' .. worker) end
for _, queue in ipairs(queues) do
    for _, entry in ipairs(redis.call('LRANGE', queue, 0, -1)) do
        if unwanted[wave_of(entry)] then redis.call('LREM', queue, 1, entry) end
    end
end
"""

Command = tuple[Any, ...]


@dataclass(frozen=True, slots=True)
class Audit:
    census: Census
    depths: dict[str, int]
    waiting: set[str]  # waves in a queue, and tickets that have joined a flight


class _Line:
    """One connection, for one coroutine. redis-py's client and pool would double the cost."""

    def __init__(self, url: str) -> None:
        # redis-py's own timeout uses `wait_for`, which can swallow a cancellation before 3.12.
        given: dict[str, Any] = {**parameters(url), "socket_timeout": None}
        del given["command_packer"]
        secure = given.pop("connection_class") is redis.SSLConnection
        self._connection = (aioredis.SSLConnection if secure else aioredis.Connection)(**given)

    async def call(self, *commands: Command) -> list[Any]:
        connection = self._connection
        packed = [piece for command in commands for piece in Packer.pack(*command)]
        try:
            async with asyncio.timeout(TIMEOUT):
                await connection.send_packed_command(packed, False)
                return [await connection.read_response() for _ in commands]
        except BaseException as error:
            await self.close()  # replies may still be on their way
            if isinstance(error, OSError):
                raise redis.ConnectionError(str(error) or "no reply") from None
            raise

    async def close(self) -> None:
        await self._connection.disconnect(nowait=True)


class Broker:
    def __init__(self, url: str, session: str, tools: str) -> None:
        self._session, self._tools = session, tools
        self._lanes = [*map(str, layout.Lane), *sorted(OUTSIDE)]
        self._queues = [layout.queue(tools, lane) for lane in self._lanes]
        self._sending, self._receiving, self._auditing = (_Line(url) for _ in range(3))
        self._submit = hashlib.sha1((_PRELUDE + _SUBMIT).encode()).hexdigest()

    async def info(self) -> dict[str, str]:
        (text,) = await self._auditing.call(("INFO",))
        return dict(line.partition(":")[::2] for line in text.decode().splitlines())

    def submission(
        self, wave: str, queue: str, worker: str | None, tasks: Iterable[tuple[str, str, bytes]]
    ) -> Command:
        fields = (field for task in tasks for field in task)
        return "EVALSHA", self._submit, 0, self._session, wave, queue, worker or "", *fields

    def cargo(self, wave: str, content: bytes) -> Command:
        return "SET", layout.CARGO + wave, content, "PX", milliseconds(LINGER)

    def withdrawal(self, waves: Iterable[str]) -> Command:
        return self._script(_WITHDRAW, *waves)

    async def send(self, commands: Sequence[Command]) -> None:
        try:
            await self._sending.call(*commands)
        except redis.exceptions.NoScriptError:
            await self._sending.call(("SCRIPT", "LOAD", _PRELUDE + _SUBMIT), *commands)

    async def receive(self) -> list[bytes]:
        inbox = layout.INBOX + self._session
        (popped,) = await self._receiving.call(("BLMPOP", 1, 1, inbox, "LEFT", "COUNT", BATCH))
        return popped[1] if popped else []

    async def audit(self, flights: Iterable[tuple[str, str]] = ()) -> Audit:
        """Also renews all that this orchestrator keeps in Redis."""
        command = self._script(_AUDIT, *(field for flight in flights for field in flight))
        ((presences, depths, waiting),) = await self._auditing.call(command)
        return Audit(
            Census(self._tools, presences),
            dict(zip(self._lanes, depths, strict=True)),
            {wave.decode() for wave in waiting},
        )

    async def leave(self, waves: Iterable[str]) -> None:
        keys = (layout.AWAKE + self._session, layout.INBOX + self._session)
        await self._auditing.call(("DEL", *keys), self.withdrawal(waves))

    async def close(self) -> None:
        for line in (self._sending, self._receiving, self._auditing):
            await line.close()

    def _script(self, script: str, *arguments: str) -> Command:
        keys = (len(self._queues), *self._queues)
        return "EVAL", _PRELUDE + script, *keys, self._session, *arguments
