"""A worker's dealings with Redis, apart from taking tasks: its lease, its claims and its notes."""

from collections.abc import Sequence
from typing import Any

from luduan_workers.fleet import layout
from luduan_workers.fleet.layout import LEASE, LINGER, milliseconds
from luduan_workers.fleet.messages import Note, Presence, Ticket

KEPT_ANSWER = 1.0  # seconds: until its orchestrator has written any miss to the index
MAX_KEPT_ANSWER = 1 << 16

_PRELUDE = f"""
local linger = {milliseconds(LINGER)}
local function awake(session)
    return redis.call('PTTL', '{layout.AWAKE}' .. session) > linger - {milliseconds(LEASE)}
end
local function deliver(ticket, entry)
    local session = string.match(ticket, '^%x+')
    if redis.call('EXISTS', '{layout.AWAKE}' .. session) == 1 then
        redis.call('RPUSH', '{layout.INBOX}' .. session, ticket .. ' ' .. entry)
        redis.call('PEXPIRE', '{layout.INBOX}' .. session, linger)
    end
    return awake(session) and 1 or 0
end
"""

# KEYS: followers, own queue. ARGV: session.
_CLAIM = """
if not awake(ARGV[1]) then redis.call('DEL', KEYS[1]) return 0 end
while redis.call('LMOVE', KEYS[1], KEYS[2], 'RIGHT', 'LEFT') do end
redis.call('PEXPIRE', KEYS[2], linger)
return 1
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

# KEYS: own queue. Each task goes to the head of the shared queue that it was meant for.
_HAND_BACK = """
for _ = 1, redis.call('LLEN', KEYS[1]) do
    local task = redis.call('LPOP', KEYS[1])
    local queue = string.match(task, '"routing_key":"([^"]+)"')
    if queue then
        redis.call('RPUSH', queue, task)
        redis.call('PEXPIRE', queue, linger)
    end
end
"""


class Post:
    def __init__(self, client: Any, worker: str) -> None:
        self.client = client
        self.own_queue = layout.OWN_QUEUE + worker
        self._worker = worker
        self._claim, self._tell, self._hand_back = (
            client.register_script(_PRELUDE + script) for script in (_CLAIM, _TELL, _HAND_BACK)
        )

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
        self._hand_back([self.own_queue])

    def claim(self, ticket: Ticket) -> bool:
        """Take the rest of a wave. False if its orchestrator has gone."""
        return bool(self._claim([layout.FOLLOWERS + ticket.wave, self.own_queue], [ticket.session]))

    def cargo(self, ticket: Ticket) -> bytes | None:
        content: bytes | None = self.client.getdel(layout.CARGO + ticket.wave)
        return content

    def tell(self, ticket: Ticket, note: Note) -> bool:
        """Whether the orchestrator is there to hear."""
        return bool(self._tell([], [ticket.id, _entry(note, b"")]))

    def answer(self, ticket: Ticket, note: Note, parcel: bytes, shareable: bool) -> None:
        flight = [layout.FLIGHT + ticket.key] if ticket.flight else []
        kept = shareable and len(parcel) <= MAX_KEPT_ANSWER
        self._tell(flight, [ticket.id, _entry(note, parcel), int(shareable), int(kept)])

    def depths(self, queues: Sequence[str]) -> list[int]:
        with self.client.pipeline(transaction=False) as batch:
            for queue in queues:
                batch.llen(queue)
            return list(batch.execute())


def _entry(note: Note, parcel: bytes) -> bytes:
    return b"%s\n%s" % (note.model_dump_json().encode(), parcel)
