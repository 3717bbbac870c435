"""The tables of a DEX file, each read only when it is asked for."""

import struct
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

from luduan_tools.android.damage import DAMAGE, Damaged
from luduan_tools.android.dex.encoding import (
    Encoded,
    Tag,
    encoded_annotation,
    encoded_array,
    mutf8,
    sleb,
    ulebs,
)

VERSIONS = range(35, 42)
NO_INDEX = 0xFFFFFFFF
STATIC, NATIVE, INTERFACE, ABSTRACT = 0x8, 0x100, 0x200, 0x400
CODE_HEADER = 16

_HEADER = struct.Struct("<8s24x20I")
_LITTLE_ENDIAN = 0x12345678
_CONTAINER_VERSION = 41
_CALL_SITES, _METHOD_HANDLES = 7, 8


class ClassDef(NamedTuple):
    type: int
    flags: int
    parent: int
    interfaces_at: int
    source: int
    annotations_at: int
    members_at: int
    values_at: int


class MethodDef(NamedTuple):
    method: int
    flags: int
    code_at: int


class Members(NamedTuple):
    static_fields: list[int]
    instance_fields: list[int]
    methods: list[MethodDef]
    instance_flags: Sequence[int] = ()


class Reference(NamedTuple):
    """A method or field. `owner` is a class descriptor, such as `Lcom/example/Main;`."""

    owner: str
    name: str
    descriptor: str


class Try(NamedTuple):
    start: int
    end: int
    handlers: list[tuple[str | None, int]]  # the class caught, None for any, and where to go


def dotted(descriptor: str) -> str:
    """`Lcom/example/Main;` as `com.example.Main`."""
    return descriptor[1:-1].replace("/", ".") if descriptor.startswith("L") else descriptor


def descriptor_of(name: str) -> str:
    return f"L{name.replace('.', '/')};"


def dex_files(data: bytes) -> Iterator["Dex"]:
    """Since version 041 one file may hold several, end to end, that share their strings."""
    start = 0
    while True:
        yield (dex := Dex(data, start))
        start += dex.size
        if dex.version < _CONTAINER_VERSION or start >= dex.container_size:
            return


class Dex:
    def __init__(self, data: bytes, start: int = 0) -> None:
        magic, self.size, header_size, endian, _, _, self._map_at, *tables = _HEADER.unpack_from(
            data, start
        )
        if not (magic.startswith(b"dex\n") and magic[4:7].isdigit()):
            raise Damaged("it has no DEX header")
        self.data = data
        self.version = int(magic[4:7])
        if self.version not in VERSIONS:
            raise Damaged(f"Luduan has no reader for DEX version {self.version:03}")
        if endian != _LITTLE_ENDIAN or self.size < max(header_size, _HEADER.size):
            raise Damaged("its DEX header is damaged")
        self.container_size: int = self.size
        if self.version >= _CONTAINER_VERSION:
            (self.container_size,) = struct.unpack_from("<I", data, start + _HEADER.size)
        counts, starts = tables[0:12:2], tables[1:12:2]
        self.string_count, _, _, _, self.method_count, self.class_count = counts
        view = memoryview(data)
        rows = []
        for count, at, width in zip(counts, starts, (4, 4, 12, 8, 8, 32), strict=True):
            if count and at + count * width > len(data):
                raise Damaged("its tables run past the end of the file")
            rows.append(view[at : at + count * width])
        self._string_ids, self._type_ids = rows[0].cast("I"), rows[1].cast("I")
        self._protos, self.field_ids, self.method_ids, self._class_defs = rows[2:]
        self._strings: dict[int, str] = {}
        self._symbols: dict[int, str] = {}
        self._prototypes: dict[int, str] = {}
        self._allowance = 8 * len(data) + (1 << 20)

    @property
    def truncated(self) -> bool:
        return self.container_size > len(self.data)

    def spend(self, size: int) -> None:
        """Items that overlap could make a small file take quadratic time."""
        self._allowance -= size
        if self._allowance < 0:
            raise Damaged("its items overlap")

    def string_span(self, index: int) -> tuple[int, int]:
        start = self._string_ids[index]
        start = start + 1 if self.data[start] < 0x80 else ulebs(self.data, start, 1)[1]
        end = self.data.find(0, start) if self._allowance > 0 else -1
        if end < 0:
            self.spend(len(self.data) - start)
            raise Damaged("a string runs past the end of the file")
        return start, end

    def string(self, index: int) -> str:
        text = self._strings.get(index)
        if text is None:
            start, end = self.string_span(index)
            self.spend(end - start)
            text = self._strings[index] = mutf8(self.data[start:end])
        return text

    def type(self, index: int) -> str:
        return self.string(self._type_ids[index])

    def types_at(self, offset: int) -> list[str]:
        count = struct.unpack_from("<I", self.data, offset)[0] if offset else 0
        self.spend(min(count, 1 << 16) // 8)
        return [self.type(i) for i in struct.unpack_from(f"<{count}H", self.data, offset + 4)]

    def prototype(self, index: int) -> str:
        if index not in self._prototypes:
            _, result, parameters = struct.unpack_from("<3I", self._protos, 12 * index)
            self._prototypes[index] = f"({''.join(self.types_at(parameters))}){self.type(result)}"
        return self._prototypes[index]

    def method(self, index: int) -> Reference:
        owner, prototype, name = struct.unpack_from("<HHI", self.method_ids, 8 * index)
        return Reference(self.type(owner), self.string(name), self.prototype(prototype))

    def symbol(self, method: int) -> str:
        """Such as `com.example.Main.run`."""
        if method not in self._symbols:
            owner, name = struct.unpack_from("<H2xI", self.method_ids, 8 * method)
            self._symbols[method] = f"{dotted(self.type(owner))}.{self.string(name)}"
        return self._symbols[method]

    def field(self, index: int) -> Reference:
        owner, kind, name = struct.unpack_from("<HHI", self.field_ids, 8 * index)
        return Reference(self.type(owner), self.string(name), self.type(kind))

    @cached_property
    def classes(self) -> list[ClassDef]:
        return list(map(ClassDef._make, struct.iter_unpack("<8I", self._class_defs)))

    def named_classes(self) -> Iterator[tuple[str | None, ClassDef]]:
        """Each class with its descriptor, or with None if that cannot be read."""
        for definition in self.classes:
            try:
                yield self.type(definition.type), definition
            except DAMAGE:
                yield None, definition

    def members(self, definition: ClassDef) -> Members:
        if not definition.members_at:
            return Members([], [], [])
        (statics, instances, direct, virtual), at = ulebs(self.data, definition.members_at, 4)
        fields = 2 * (statics + instances)
        count = fields + 3 * (direct + virtual)
        if count > len(self.data) - at:
            raise Damaged("a class runs past the end of the file")
        self.spend(count)
        numbers, _ = ulebs(self.data, at, count)
        methods: list[MethodDef] = []
        for group in (numbers[fields : fields + 3 * direct], numbers[fields + 3 * direct :]):
            methods += map(MethodDef, accumulate(group[::3]), group[1::3], group[2::3])
        return Members(
            list(accumulate(numbers[: 2 * statics : 2])),
            list(accumulate(numbers[2 * statics : fields : 2])),
            methods,
            numbers[2 * statics + 1 : fields : 2],
        )

    def code(self, code_at: int) -> tuple[int, int, memoryview]:
        """A method's count of registers, how many of them are arguments, and its code units."""
        registers, arguments, size = struct.unpack_from("<HH8xI", self.data, code_at)
        start = code_at + CODE_HEADER
        if start + 2 * size > len(self.data) or arguments > registers:
            raise Damaged("a method's header is damaged")
        return registers, arguments, memoryview(self.data)[start : start + 2 * size].cast("H")

    def tries(self, code_at: int) -> Iterator[Try]:
        count, size = struct.unpack_from("<6xH4xI", self.data, code_at)
        table = code_at + CODE_HEADER + 2 * (size + size % 2)
        for row in range(table, table + 8 * count, 8):
            start, length, offset = struct.unpack_from("<IHH", self.data, row)
            typed, at = sleb(self.data, table + 8 * count + offset)
            self.spend(min(abs(typed), 1 << 16))
            numbers, _ = ulebs(self.data, at, 2 * abs(typed) + (typed <= 0))
            handlers: list[tuple[str | None, int]] = [
                (self.type(kind), to) for kind, to in zip(numbers[::2], numbers[1::2], strict=False)
            ]
            yield Try(start, start + length, handlers + [(None, numbers[-1])] * (typed <= 0))

    def constants_at(self, offset: int) -> list[Encoded]:
        self.spend(0)
        values, end = encoded_array(self.data, offset) if offset else ([], 0)
        self.spend((end - offset) // 4)
        return values

    def call_site(self, index: int) -> list[Encoded]:
        (offset,) = struct.unpack_from("<I", self.data, self._sections[_CALL_SITES] + 4 * index)
        return self.constants_at(offset)

    def method_handle(self, index: int) -> tuple[int, int]:
        """The handle's kind, and the index of its method or field."""
        return struct.unpack_from("<H2xH", self.data, self._sections[_METHOD_HANDLES] + 8 * index)

    @cached_property
    def _sections(self) -> list[int]:
        (count,) = struct.unpack_from("<I", self.data, self._map_at)
        rows = (self._map_at + 4 + 12 * row for row in range(min(count, 64)))
        starts = dict(struct.unpack_from("<H6xI", self.data, row) for row in rows)
        return [starts.get(kind, len(self.data)) for kind in range(_METHOD_HANDLES + 1)]

    def annotations(self, definition: ClassDef) -> dict[tuple[str, int], list[dict[str, Any]]]:
        """By ("class" | "field" | "method" | "parameters", index), a {type: elements} a target."""
        if not (at := definition.annotations_at):
            return {}
        own, *counts = struct.unpack_from("<4I", self.data, at)
        found = {("class", 0): [self._annotation_set(own)]}
        at += 16
        for target, count in zip(("field", "method", "parameters"), counts, strict=True):
            for _ in range(count):
                index, offset = struct.unpack_from("<II", self.data, at)
                sets = self._offsets(offset) if target == "parameters" else (offset,)
                found[target, index] = [self._annotation_set(one) for one in sets]
                at += 8
        return found

    def _offsets(self, at: int) -> tuple[int, ...]:
        count = struct.unpack_from("<I", self.data, at)[0] if at else 0
        self.spend(min(count, 1 << 16))
        return struct.unpack_from(f"<{count}I", self.data, at + 4)

    def _annotation_set(self, at: int) -> dict[str, Any]:
        items = (encoded_annotation(self.data, item + 1)[0].value for item in self._offsets(at))
        return {
            self.type(kind): {self.string(name): self._plain(v) for name, v in elements.items()}
            for kind, elements in items
        }

    def _plain(self, constant: Encoded) -> Any:
        if constant.tag == Tag.ARRAY:
            return [self._plain(item) for item in constant.value]
        return self.string(constant.value) if constant.tag == Tag.STRING else constant.value
