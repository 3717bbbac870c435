"""What PE and ELF have in common: sections, and a map from addresses to the file."""

import struct
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, TypeVar

from luduan_tools.contract.findings import Skipped

T = TypeVar("T")

MAX_NAME = 4096
FAR = 1 << 62  # past any file or user program, and still a machine integer


class Damaged(Exception):
    """A table cannot be read. `guarded` turns it into a value; the text is for an analyst."""


def guarded(subject: str, items: Iterable[T]) -> Iterator[T | Skipped]:
    """The items up to any damage, and then the cause."""
    try:
        yield from items
    except Damaged as damage:
        yield Skipped(f"{subject} not read in full: {damage}")


def whole(subject: str, read: Callable[[], T]) -> T | Skipped:
    """All of a table, or why it cannot be read."""
    try:
        return read()
    except Damaged as damage:
        return Skipped(f"{subject} not read: {damage}")


def unpack(form: str, data: bytes, offset: int = 0) -> tuple[Any, ...]:
    try:
        return struct.unpack_from(form, data, offset)
    except (struct.error, OverflowError):
        raise Damaged(f"the data ends before a field at {offset:#x}") from None


def varint(data: bytes, at: int) -> tuple[int, int]:
    """A number of 7 bits a byte, and the offset after it."""
    value = 0
    for index, byte in enumerate(data[at : at + 5]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, at + index + 1
    raise Damaged("a length is cut off")


def text(raw: bytes) -> str:
    return raw.decode(errors="backslashreplace")


def wide_text(raw: bytes) -> str:
    return raw.decode("utf-16-le", errors="backslashreplace")


class Section(NamedTuple):
    """A section or segment. Memory past `size` and up to `virtual_size` is zero."""

    name: str
    offset: int
    size: int
    address: int
    virtual_size: int
    flags: str  # "r-x" and the like


class Span(NamedTuple):
    """A named range of the file."""

    name: str
    offset: int
    size: int


class Mapped:
    """A program's file and its place in memory. Addresses count from `base`."""

    architecture: str  # "x86", "x86-64", "arm64" and so on
    base = 0
    bits = 32
    order = "<"
    entry = 0
    overlay: list[Span]
    truncated: str | None  # the cause, for an analyst

    def __init__(self, data: bytes, sections: list[Section], segments: list[Section]) -> None:
        self.data = data
        self.sections = sections
        self.segments = sorted(segments, key=lambda segment: segment.address)
        self._starts = [segment.address for segment in self.segments]
        # Thousands of entries can point at one long name or table. This keeps the work linear.
        self._allowance = 8 * len(data) + (1 << 20)

    @property
    def word(self) -> str:
        """The `struct` code of a pointer."""
        return "Q" if self.bits == 64 else "I"

    @property
    def constants(self) -> Section | None:
        """Where the linker puts string constants."""
        named = [s for s in self.sections if s.name in (".rdata", ".rodata")]
        plain = [s for s in self.segments if s.flags == "r--" and s.offset]
        return max(named or plain or self.segments, key=lambda s: s.size, default=None)

    def has_constant(self, mark: bytes) -> bool:
        home = self.constants
        return bool(home and self.data.find(mark, home.offset, home.offset + home.size) >= 0)

    def spend(self, size: int) -> None:
        self._allowance -= size
        if self._allowance < 0:
            raise Damaged("its entries overlap, and add up to many times the size of the file")

    def segment_at(self, address: int) -> Section | None:
        index = bisect_right(self._starts, address) - 1
        if index < 0:
            return None
        found = self.segments[index]
        return found if address - found.address < max(found.size, found.virtual_size) else None

    def offset_of(self, address: int) -> int | None:
        found = self.segment_at(address)
        if found is None or address - found.address >= found.size:
            return None
        offset = found.offset + address - found.address
        return offset if offset < len(self.data) else None

    def address_of(self, offset: int) -> int | None:
        for segment in reversed(self.segments):  # the page of headers may overlap a section
            if 0 <= offset - segment.offset < segment.size:
                return segment.address + offset - segment.offset
        return None

    def locate(self, address: int) -> tuple[int, int]:
        """The offset of an address, and the offset at which its segment's bytes end."""
        found = self.segment_at(address)
        if found is None:
            raise Damaged(f"address {address:#x} is in no section")
        return found.offset + address - found.address, found.offset + found.size

    def read(self, address: int, size: int) -> bytes:
        start, end = self.locate(address)
        stored = max(0, min(size, end - start))
        if stored and start + stored > len(self.data):
            raise Damaged(f"address {address:#x} is past the end of the file")
        if stored < size and (size > len(self.data) or not self.segment_at(address + size - 1)):
            raise Damaged(f"the {size:,} bytes at {address:#x} run out of their section")
        return self.data[start : start + stored].ljust(size, b"\0")

    def fields(self, form: str, address: int) -> tuple[Any, ...]:
        form = self.order + form
        return struct.unpack(form, self.read(address, struct.calcsize(form)))

    def array(self, code: str, count: int, address: int) -> tuple[int, ...]:
        if count > len(self.data):
            raise Damaged(f"the table at {address:#x} is longer than the file")
        return self.fields(f"{count}{code}", address) if count else ()

    def pointers(self, address: int) -> list[int]:
        """A list that ends with a null pointer."""
        start, end = self.locate(address)
        width = self.bits // 8
        table = memoryview(self.data)[start:end]
        found: list[int] = []
        for (value,) in struct.iter_unpack(
            self.order + self.word, table[: len(table) // width * width]
        ):
            if not value:
                break
            found.append(value)
        else:
            if end > len(self.data):
                raise Damaged(f"the list at {address:#x} runs past the end of the file")
        self.spend(len(found) * width)
        return found

    def string(self, address: int) -> str:
        return self.strings((address,))[0]

    def strings(self, addresses: Iterable[int]) -> list[str]:
        """C strings. Those of one table lie in one segment, so it is looked up only on leaving."""
        data, found = self.data, []
        shift = first = last = 0
        for address in addresses:
            start = address + shift
            if not first <= start < last:
                start, last = self.locate(address)
                first, shift = start, start - address
            end = data.find(0, start, last)
            if end < 0:
                if last > len(data):
                    raise Damaged(f"the name at {address:#x} is past the end of the file")
                end = max(start, last)
            if end - start > 64:
                self.spend(end - start)
            found.append(data[start:end].decode(errors="backslashreplace"))
        return found

    def uncovered(self, start: int, covered: Iterable[tuple[int, int]]) -> list[Span]:
        """What follows `start` and is not one of these (offset, size) tables, or their padding."""
        gaps = []
        for offset, size in [*sorted(covered), (len(self.data), 0)]:
            length = min(offset, len(self.data)) - start
            if length >= 16 or (length > 0 and any(self.data[start:offset])):
                gaps.append(Span("overlay", start, length))
            start = max(start, offset + size)
        return gaps

    def truncation(self, needed: int) -> str | None:
        if needed <= len(self.data):
            return None
        return f"the file is truncated: it has {len(self.data):,} of {needed:,} bytes"
