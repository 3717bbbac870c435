"""What the index needs of SQLite or Redis: small maps under keys, which expire and are capped."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

from luduan.settings import Settings

FORMAT = 1


class StoreError(Exception):
    """The store cannot be reached or read."""


class Row(NamedTuple):
    key: bytes
    field: bytes
    value: bytes


class Store(Protocol):
    name: str

    def get(self, key: bytes) -> dict[bytes, bytes]: ...

    def put(self, rows: Sequence[Row]) -> None:
        """Add or replace fields. Past the size cap, the keys written longest ago go."""

    def keys(self) -> Iterator[bytes]: ...

    def size(self) -> int: ...

    def delete(self, key: bytes | None) -> None:
        """Remove one key, or all."""

    def close(self) -> None: ...


def open_store(settings: Settings) -> Store:
    lifetime = settings.index_days * 86400
    if settings.redis:
        from luduan.index.redis import RedisStore

        return RedisStore(settings.redis.get_secret_value(), lifetime, settings.index_size)
    from luduan.index.sqlite import SqliteStore

    return SqliteStore(settings.home / f"index-{FORMAT}.sqlite", lifetime, settings.index_size)
