"""The fleet's index store. It keeps its own size cap, since Redis must never evict for it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain

import redis

from luduan.errors import UsageError
from luduan.index.store import FORMAT, Row, StoreError
from luduan_workers.fleet.connection import AddressError, connect

_PREFIX = f"luduan:index:{FORMAT}:".encode()
_ENTRY = _PREFIX + b"k:"
_EXPIRY, _SIZES = _PREFIX + b"expiry", _PREFIX + b"sizes"  # by key; the field "" is the total

# ARGV: prefix, lifetime in ms, capacity, then a key, field and value for each row.
# A key is charged 400 bytes for itself and its bookkeeping, and a field 8 beside its text.
_SCRIPT = """
local prefix, lifetime, capacity = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3])
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
local function charge(key, bytes)
    redis.call('HINCRBY', KEYS[2], key, bytes)
    redis.call('HINCRBY', KEYS[2], '', bytes)
end
local function drop(key)
    charge(key, 0 - (redis.call('HGET', KEYS[2], key) or 0))
    redis.call('HDEL', KEYS[2], key)
    redis.call('ZREM', KEYS[1], key)
    redis.call('UNLINK', prefix .. key)
end
local expired = redis.call('ZRANGEBYSCORE', KEYS[1], 0, now, 'LIMIT', 0, 1000)
for _, key in ipairs(expired) do drop(key) end
for i = 4, #ARGV, 3 do
    local key, field, value = ARGV[i], ARGV[i + 1], ARGV[i + 2]
    if field == '' then drop(key) else
        local before = redis.call('HSTRLEN', prefix .. key, field)
        local added = redis.call('HSET', prefix .. key, field, value)
        local new = redis.call('ZADD', KEYS[1], now + lifetime, key)
        charge(key, #value - before + added * (#field + 8) + new * 400)
        redis.call('PEXPIRE', prefix .. key, lifetime)
    end
end
while tonumber(redis.call('HGET', KEYS[2], '') or 0) > capacity do
    local oldest = redis.call('ZRANGE', KEYS[1], 0, 0)[1]
    if not oldest then break end
    drop(oldest)
end
"""


class RedisStore:
    name = "Redis"

    def __init__(self, url: str, lifetime: float, capacity: int) -> None:
        try:
            self._client = connect(url, timeout=2.0)
        except AddressError as error:
            raise UsageError(str(error)) from None
        self._script = self._client.register_script(_SCRIPT)
        self._limits = (_ENTRY, max(int(lifetime * 1000), 1), int(capacity))

    def get(self, key: bytes) -> dict[bytes, bytes]:
        with _reached():
            return dict(self._client.hgetall(_ENTRY + key))

    def put(self, rows: Sequence[Row]) -> None:
        with _reached():
            self._script([_EXPIRY, _SIZES], [*self._limits, *chain.from_iterable(rows)])

    def keys(self) -> Iterator[bytes]:
        with _reached():
            yield from (key for key, _ in self._client.zscan_iter(_EXPIRY, count=1000))

    def size(self) -> int:
        with _reached():
            return int(self._client.hget(_SIZES, "") or 0)

    def delete(self, key: bytes | None) -> None:
        keys = [key] if key else list(self.keys())
        for start in range(0, len(keys), 1000):  # a row with no field drops its key
            self.put([Row(key, b"", b"") for key in keys[start : start + 1000]])

    def close(self) -> None:
        self._client.close()


@contextmanager
def _reached() -> Iterator[None]:
    try:
        yield
    except redis.RedisError as error:
        raise StoreError(f"Redis: {error}") from None
