"""Looks values up in resources.arsc, without reading the rest of the table."""

import struct
from collections.abc import Iterator

from luduan_tools.android.chunks import (
    NO_ENTRY,
    STRING_POOL,
    Chunk,
    ResourceId,
    StringPool,
    Typed,
    children,
    chunk_at,
    typed,
)
from luduan_tools.android.damage import Damaged

_PACKAGE, _TYPE = 0x0200, 0x0201
_SPARSE, _OFFSET16 = 0x01, 0x02
_COMPLEX, _COMPACT = 0x01, 0x08
_CONFIG = 20  # where a type chunk's configuration starts
_MAX_HOPS = 20
_MAX_VARIANTS = 1_000

Resolved = str | int | float | bool | list[Typed] | None


class Resources:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self._types: dict[int, list[Chunk]] = {}  # by the upper half of a resource id
        self._packages: dict[int, Chunk] = {}
        self._values: dict[int, list[Typed | list[Typed]]] = {}
        self._names: dict[str, dict[str, int]] = {}
        pools = []
        for chunk in children(data, chunk_at(data, 0, len(data))):
            if chunk.type == STRING_POOL:
                pools.append(chunk)
            elif chunk.type == _PACKAGE:
                (package,) = struct.unpack_from("<I", data, chunk.start + 8)
                self._packages.setdefault(package, chunk)
                for part in children(data, chunk):
                    if part.type == _TYPE:
                        prefix = package << 8 | data[part.start + 8]
                        self._types.setdefault(prefix, []).append(part)
        if not pools:
            raise Damaged("it has no string pool")
        self._pool = StringPool(data, pools[0])
        for variants in self._types.values():
            variants.sort(key=self._specificity)

    def _specificity(self, chunk: Chunk) -> tuple[int, int]:
        """The default configuration first, then English, then those with the fewest qualifiers."""
        config = self._data[chunk.start + _CONFIG + 4 : chunk.body]
        language = {b"\0\0": 0, b"en": 1}.get(config[4:6], 2)
        return language, len(config) - config.count(0)

    def resolve(self, value: Typed | list[Typed]) -> Resolved:
        """Follow references to the value that a device with default settings gets."""
        for _ in range(_MAX_HOPS):
            if not isinstance(value, ResourceId):
                return value
            if not (variants := self.variants(value.number)):
                raise Damaged(f"resource {value.number:#010x} is not in this file")
            value = variants[0]
        raise Damaged("its resources refer to each other in a loop")

    def alternatives(self, value: Typed) -> list[Resolved]:
        """Every value that some device gets, the default first."""
        found, pending, seen = [self.resolve(value)], list[Typed | list[Typed]]([value]), set()
        for one in pending:
            if not isinstance(one, ResourceId):
                found += [one] * (one not in found)
            elif one not in seen and len(pending) < _MAX_VARIANTS:
                seen.add(one)
                pending += self.variants(one.number)
        return found

    def variants(self, number: int) -> list[Typed | list[Typed]]:
        """A resource's value in each configuration that has one, the default first."""
        if number not in self._values:
            entries = (self._entry(c, number & 0xFFFF) for c in self._types.get(number >> 16, ()))
            self._values[number] = [self._value(at) for at in entries if at is not None]
        return self._values[number]

    def names(self, type_name: str) -> dict[str, int]:
        """The id of each resource of one type, such as `string`, by its name."""
        if type_name not in self._names:
            self._names[type_name] = dict(self._named(type_name))
        return self._names[type_name]

    def _named(self, type_name: str) -> Iterator[tuple[str, int]]:
        for prefix, variants in self._types.items():
            package = self._packages[prefix >> 8]
            types, keys = (
                StringPool(self._data, chunk_at(self._data, package.start + at, package.end))
                for at in struct.unpack_from("<I4xI", self._data, package.start + 268)
            )
            if not prefix & 0xFF or types.get((prefix & 0xFF) - 1) != type_name:
                continue
            for chunk in variants:
                for index, at in self._entries(chunk):
                    short, flags, long = struct.unpack_from("<HHI", self._data, at)
                    yield keys.get(short if flags & _COMPACT else long) or "", prefix << 16 | index

    def _table(self, chunk: Chunk) -> tuple[int, int, memoryview]:
        flags, count, start = struct.unpack_from("<xB2xII", self._data, chunk.start + 8)
        size = count * (2 if flags & _OFFSET16 and not flags & _SPARSE else 4)
        if chunk.body + size > chunk.end:
            raise Damaged("a list of resources runs past its end")
        table = memoryview(self._data)[chunk.body : chunk.body + size]
        narrow = flags & (_SPARSE | _OFFSET16)
        return flags, chunk.start + start, table.cast("H") if narrow else table.cast("I")

    def _entries(self, chunk: Chunk) -> Iterator[tuple[int, int]]:
        flags, start, table = self._table(chunk)
        if flags & _SPARSE:
            return ((i, start + 4 * at) for i, at in zip(table[::2], table[1::2], strict=True))
        entries = ((index, self._entry(chunk, index)) for index in range(min(len(table), 1 << 16)))
        return ((index, at) for index, at in entries if at is not None)

    def _entry(self, chunk: Chunk, index: int) -> int | None:
        flags, start, table = self._table(chunk)
        if flags & _SPARSE:
            return next((at for found, at in self._entries(chunk) if found == index), None)
        scale, absent = (4, 0xFFFF) if flags & _OFFSET16 else (1, NO_ENTRY)
        return (
            None if index >= len(table) or table[index] == absent else start + scale * table[index]
        )

    def _value(self, at: int) -> Typed | list[Typed]:
        size, flags, data = struct.unpack_from("<HHI", self._data, at)
        if flags & _COMPACT:
            return typed(flags >> 8, data, self._pool)
        if not flags & _COMPLEX:
            return self._typed_at(at + size)
        (count,) = struct.unpack_from("<I", self._data, at + 12)
        return [self._typed_at(at + size + 12 * row + 4) for row in range(count)]

    def _typed_at(self, at: int) -> Typed:
        kind, data = struct.unpack_from("<3xBI", self._data, at)
        return typed(kind, data, self._pool)
