"""A worker's dealings with Redis, apart from taking tasks: its lease, its claims and its notes."""

import hashlib
import threading
from collections.abc import Sequence
from typing import Any

import redis

from luduan_workers.fleet import layout
from luduan_workers.fleet.connection import Packer
from luduan_workers.fleet.layout import LEASE, LINGER, milliseconds
from luduan_workers.fleet.messages import Note, Presence, Ticket

KEPT_ANSWER = 1.0  # seconds: until its orchestrator has written any miss to the index
MAX_KEPT_ANSWER = 1 << 16

_AWAKE = milliseconds(LINGER - LEASE)  # what is left of the key of an orchestrator that renews it

_PRELUDE = f"""
local linger = {milliseconds(LINGER)}
local function deliver(ticket, entry)
    local session = string.match(ticket, '^%x+')
    local left = redis.call('PTTL', '{layout.AWAKE}' .. session)
    if left > 0 then
        redis.call('RPUSH', '{layout.INBOX}' .. session, ticket .. ' ' .. entry)
        redis.call('PEXPIRE', '{layout.INBOX}' .. session, linger)
    end
    return left
end
"""

# KEYS: the flight, if there is one. ARGV: ticket, entry, whether others may have it, and keep it.
_TELL = f"""
if KEYS[1] and redis.call('HGET', KEYS[1], 'owner') == ARGV[1] then
    local fields = redis.call('HKEYS', KEYS[1])
    redis.call('DEL', KEYS[1])
    for _, field in ipairs(ARGV[3] == '1' and fields or {{}}) do
        if field ~= 'owner' and field ~= 'answer' then deliver(field, ARGV[2]) end
    end
    if ARGV[4] == '1' then
        redis.call('HSET', KEYS[1], 'owner', ARGV[1], 'answer', ARGV[2])
        redis.call('PEXPIRE', KEYS[1], {milliseconds(KEPT_ANSWER)})
    end
end
return deliver(ARGV[1], ARGV[2])
"""

_TELL_DIGEST = hashlib.sha1((_PRELUDE + _TELL).encode()).hexdigest()

# KEYS: own queue. Each wave goes to the head of the shared queue that it was meant for.
_HAND_BACK = """
for _ = 1, redis.call('LLEN', KEYS[1]) do
    local wave = redis.call('LPOP', KEYS[1])
    local queue = string.match(wave, '"routing_key":"([^"]+)"')
    if queue then
        redis.call('RPUSH', queue, wave)
        redis.call('PEXPIRE', queue, linger)
    end
end
"""


class Post:
    def __init__(self, client: Any, worker: str) -> None:
        self.client = client
        self.own_queue = layout.OWN_QUEUE + worker
        self._worker = worker
        self._local = threading.local()

    def renew(self, presence: Presence) -> None:
        with self.client.pipeline() as batch:
            key = layout.PRESENCE + self._worker
            batch.set(key, presence.model_dump_json(), px=milliseconds(LEASE))
            batch.sadd(layout.ROSTER, self._worker).pexpire(layout.ROSTER, milliseconds(LINGER))
            batch.execute()

    def leave(self) -> None:
        self.client.delete(layout.PRESENCE + self._worker)
        self.client.srem(layout.ROSTER, self._worker)
        self.hand_back()

    def hand_back(self) -> None:
        self.client.eval(_PRELUDE + _HAND_BACK, 1, self.own_queue)

    def claim(self, ticket: Ticket) -> tuple[bool, bytes | None]:
        """Whether a wave's orchestrator is still there, and the sample if it came along."""
        awake, cargo = layout.AWAKE + ticket.session, layout.CARGO + ticket.wave
        left, content = self._call(("PTTL", awake), ("GETDEL", cargo))
        return left > _AWAKE, content

    def tell(self, ticket: Ticket, note: Note) -> bool:
        """Whether the orchestrator is there to hear."""
        return self._tell(0, ticket.id, _entry(note, b"")) > _AWAKE

    def answer(self, ticket: Ticket, note: Note, parcel: bytes, shareable: bool) -> None:
        keys = (1, layout.FLIGHT + ticket.key) if ticket.flight else (0,)
        kept = shareable and len(parcel) <= MAX_KEPT_ANSWER
        self._tell(*keys, ticket.id, _entry(note, parcel), int(shareable), int(kept))

    def depths(self, queues: Sequence[str]) -> list[int]:
        with self.client.pipeline(transaction=False) as batch:
            for queue in queues:
                batch.llen(queue)
            return list(batch.execute())

    def _tell(self, *arguments: object) -> int:
        try:
            return int(self._call(("EVALSHA", _TELL_DIGEST, *arguments))[0])
        except redis.exceptions.NoScriptError:
            return int(self._call(("EVAL", _PRELUDE + _TELL, *arguments))[0])

    def _call(self, *commands: tuple[object, ...]) -> list[Any]:
        """Each slot keeps a connection: redis-py's client and pool would double the cost."""
        if not (connection := getattr(self._local, "connection", None)):
            connection = self._local.connection = self.client.connection_pool.make_connection()
        try:
            packed = b"".join(piece for command in commands for piece in Packer.pack(*command))
            connection.send_packed_command([packed], False)
            return [connection.read_response() for _ in commands]
        except redis.RedisError:
            connection.disconnect()  # replies may still be on their way
            raise


def _entry(note: Note, parcel: bytes) -> bytes:
    return b"%s\n%s" % (note.model_dump_json().encode(), parcel)
