"""A PE or ELF program as its loader would see it, at the address that it was linked for.

Every address here is a full virtual address. Tables are read at first use. One that is damaged
is empty or short, and the cause is added to `faults`, which a caller must report.
"""

import struct
from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple, TypeVar

from luduan_tools.contract.findings import Skipped
from luduan_tools.programs import go
from luduan_tools.programs.mapped import Mapped, Section, guarded

T = TypeVar("T")


class Import(NamedTuple):
    library: str  # "*" where ELF does not say
    name: str  # or "#ordinal"


class Image(ABC):
    format: str  # "pe" or "elf"

    def __init__(self, file: Mapped) -> None:
        self.file = file
        self.architecture = file.architecture
        self.bits = file.bits
        self.segments = self._placed(file.segments)
        self.sections = self._placed([s for s in file.sections if s.flags != "---"])
        self.base = self.segments[0].address if self.segments else 0
        self.entry = file.base + file.entry if file.entry else None
        self.faults = [Skipped(file.truncated)] if file.truncated else []

    def _placed(self, pieces: list[Section]) -> list[Section]:
        return [piece._replace(address=self.file.base + piece.address) for piece in pieces]

    def _gather(self, subject: str, items: Iterable[T]) -> Iterator[T]:
        for item in guarded(subject, items):
            if isinstance(item, Skipped):
                self.faults.append(item)
            else:
                yield item

    @cached_property
    def imports(self) -> dict[int, Import]:
        """By the address of the slot that the loader fills. Delayed imports are included."""
        return dict(self._gather("imports", self._imports()))

    @cached_property
    def exports(self) -> dict[str, int]:
        """Functions and data, without those that are forwarded to another library."""
        return dict(self._gather("exports", self._exports()))

    @cached_property
    def symbols(self) -> dict[str, int]:
        """The exports, and the functions in any symbol table."""
        named = {name: self.file.base + start for name, start, _ in self._go_functions}
        return named | dict(self._gather("symbols", self._symbols())) | self.exports

    @cached_property
    def _go_functions(self) -> list[tuple[str, int, int]]:
        return list(self._gather("Go functions", go.functions(self.file)))

    def symbol(self, name: str) -> int | None:
        """The address of a name, to which 32-bit Windows compilers add an underscore."""
        return self.symbols.get(name) or self.symbols.get("_" + name)

    @cached_property
    def names(self) -> dict[int, str]:
        return {address: name for name, address in self.symbols.items()}

    @cached_property
    def relocations(self) -> dict[int, int]:
        """Each place that holds a pointer into the program, and the pointer's value.

        An ELF file may store zero there, so a loader must write these.
        """
        return dict(self._gather("relocations", self._relocations()))

    @cached_property
    def initialisers(self) -> list[int]:
        """What the loader calls before the entry point: TLS callbacks, DT_INIT, DT_INIT_ARRAY."""
        return list(self._gather("initialisers", self._initialisers()))

    @cached_property
    def functions(self) -> dict[int, int | None]:
        """The start of each function that a table names, in order, and its end where stated."""
        known = [self.entry or 0, *self.initialisers, *self.symbols.values()]
        found: dict[int, int | None] = dict.fromkeys(known)
        base = self.file.base
        found.update((base + start, base + end) for _, start, end in self._go_functions)
        found.update(self._gather("function tables", self._functions()))
        return {start: found[start] for start in sorted(found) if self.is_code(start)}

    @cached_property
    def _starts(self) -> list[int]:
        return list(self.functions)

    def function_at(self, address: int) -> int | None:
        """The nearest start up to the address, unless that function is known to end first."""
        index = bisect_right(self._starts, address) - 1
        if index < 0:
            return None
        start = self._starts[index]
        return start if address < (self.functions[start] or self.next_function(start)) else None

    def next_function(self, address: int) -> int:
        """The first start after the address, or the end of its segment if that is nearer."""
        segment = self.segment_at(address)
        index = bisect_right(self._starts, address)
        return min(
            [
                segment.address + segment.size if segment else address,
                *self._starts[index : index + 1],
            ]
        )

    def segment_at(self, address: int) -> Section | None:
        found = self.file.segment_at(address - self.file.base)
        return found and found._replace(address=self.file.base + found.address)

    def is_code(self, address: int) -> bool:
        found = self.file.segment_at(address - self.file.base)
        return found is not None and "x" in found.flags

    @cached_property
    def code(self) -> list[Section]:
        """Whatever can run. Sections are used where they exist, since they leave out more data."""
        pieces = [s for s in self.sections if "x" in s.flags and s.size and self.is_code(s.address)]
        pieces = pieces or [s for s in self.segments if "x" in s.flags and s.size]
        entry = self.entry or 0
        if not any(0 <= entry - s.address < s.size for s in pieces) and entry:
            pieces += filter(None, [self.segment_at(entry)])  # it runs, whatever its flags say
        return self.distinct(pieces)

    def distinct(self, pieces: list[Section]) -> list[Section]:
        """These pieces, less any past the point where they add up to twice the file."""
        size = len(self.file.data)
        totals = accumulate(max(0, min(piece.size, size - piece.offset)) for piece in pieces)
        kept = [piece for piece, total in zip(pieces, totals, strict=True) if total <= 2 * size]
        if len(kept) < len(pieces):
            self.faults.append(Skipped("sections overlap so much that some are left out"))
        return kept

    def content(self, piece: Section) -> bytes:
        return self.file.data[piece.offset : piece.offset + piece.size]

    def read(self, address: int, size: int) -> bytes:
        """Up to `size` stored bytes, as far as the end of their segment."""
        if self.offset_of(address) is None:
            return b""
        start, end = self.file.locate(address - self.file.base)
        return self.file.data[start : min(end, start + size)]

    def offset_of(self, address: int) -> int | None:
        return self.file.offset_of(address - self.file.base)

    def address_of(self, offset: int) -> int | None:
        address = self.file.address_of(offset)
        return None if address is None else self.file.base + address

    def _unwound(self, address: int) -> Iterator[tuple[int, int]]:
        """The functions in `.eh_frame`, as compilers encode them: 4 bytes, PC-relative."""
        table, at = self.read(address, len(self.file.data)), 0
        entry = struct.Struct(self.file.order + "IIiI")
        while at + entry.size <= len(table):
            length, parent, start, size = entry.unpack_from(table, at)
            if not length:
                return
            if parent and size:
                yield address + at + 8 + start, address + at + 8 + start + size
            at += 4 + length

    @abstractmethod
    def _imports(self) -> Iterator[tuple[int, Import]]: ...
    @abstractmethod
    def _exports(self) -> Iterator[tuple[str, int]]: ...
    @abstractmethod
    def _symbols(self) -> Iterator[tuple[str, int]]: ...
    @abstractmethod
    def _relocations(self) -> Iterator[tuple[int, int]]: ...
    @abstractmethod
    def _initialisers(self) -> Iterator[int]: ...
    @abstractmethod
    def _functions(self) -> Iterator[tuple[int, int | None]]: ...
