"""Guest memory, kept in buffers that Python reads and writes without calling into unicorn."""

import ctypes
import mmap
from collections.abc import Iterable
from enum import Enum, auto

from unicorn import UC_PROT_ALL, UC_PROT_EXEC, UC_PROT_READ, UC_PROT_WRITE
from unicorn.unicorn_py3.unicorn import Uc

PAGE = 0x1000
MAX_IMAGE = 256 << 20
MAX_STRING = 1 << 20

# The arena holds everything but the program's image. These are offsets into it, in order.
MODULE_SIZE, MODULES = 0x20000, 48
STUB_SIZE, STUBS = 8, 0x8000
STACK_SIZE, THREADS = 2 << 20, 24
HEAP_SIZE = 160 << 20
_AT_STUBS = MODULE_SIZE * MODULES
_AT_FIXED = _AT_STUBS + STUB_SIZE * STUBS
_AT_STACKS = _AT_FIXED + (1 << 20)
_AT_HEAP = _AT_STACKS + STACK_SIZE * THREADS
_ARENA_SIZE = _AT_HEAP + HEAP_SIZE
# Where it may be, usually and for a program that is moved. No image is large enough to be in both.
_ARENAS = (0x5000_0000, 0x2000_0000), (0x6A7D_0000, 0x2B3D_0000)


class Fault(Exception):
    """The run cannot go on. The text is for an analyst."""


class Cause(Enum):
    READ = auto()
    WRITE = auto()
    DIVISION = auto()
    BREAKPOINT = auto()
    UNDEFINED = auto()


class Trap(Fault):
    """A fault that a real processor would raise too, and that the program may handle."""

    def __init__(self, text: str, cause: Cause, address: int = 0) -> None:
        super().__init__(text)
        self.cause, self.address = cause, address


def aligned(value: int, to: int = PAGE) -> int:
    return value + -value % to


class Memory:
    def __init__(self, uc: Uc, start: int, end: int, word: int, moved: bool) -> None:
        self.uc, self.word = uc, word
        self.start, self.end = start, end
        self.base = next(at for at in _ARENAS[moved] if end < at or at + _ARENA_SIZE < start)
        self.stubs, self.stacks = self.base + _AT_STUBS, self.base + _AT_STACKS
        self.heap, self.limit = self.base + _AT_HEAP, self.base + _ARENA_SIZE
        self.image = self._map(start, end - start, UC_PROT_READ)
        self.arena = self._map(self.base, _ARENA_SIZE, UC_PROT_ALL)
        uc.mem_protect(self.stubs, STUB_SIZE * STUBS, UC_PROT_READ | UC_PROT_EXEC)
        self._flags = bytearray((end - start) // PAGE)
        self._saved: list[tuple[int, int, bytes]] = []  # offset, length, content less last zeros
        self._fixed = self.base + _AT_FIXED
        self._saved_fixed = b""
        self.made_code = False  # code that the run wrote has been translated

    def _map(self, address: int, size: int, protection: int) -> mmap.mmap:
        buffer = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
        host = ctypes.addressof(ctypes.c_char.from_buffer(buffer))
        self.uc.mem_map_ptr(address, size, protection, host)
        return buffer

    def permit(self, address: int, size: int, flags: str) -> None:
        """Add "w" or "x" to pages of the image. What they hold now is what `reset` restores."""
        first = max(address - self.start, 0) // PAGE
        last = min(aligned(address + size - self.start) // PAGE, len(self._flags))
        wanted = UC_PROT_READ | UC_PROT_WRITE * ("w" in flags) | UC_PROT_EXEC * ("x" in flags)
        while first < last:
            held = self._flags[first]
            count = last - first - len(self._flags[first:last].lstrip(bytes([held])))
            if wanted & ~held:
                at, length = first * PAGE, count * PAGE
                if wanted & ~held & UC_PROT_WRITE:
                    self._saved.append((at, length, self.image[at : at + length].rstrip(b"\0")))
                self._flags[first : first + count] = bytes([held | wanted]) * count
                self.uc.mem_protect(self.start + at, length, held | wanted)
            first += count

    def reserve(self, size: int) -> int:
        """Zeroed memory whose address is the same in every run."""
        address, self._fixed = self._fixed, self._fixed + aligned(size, 16)
        if self._fixed > self.stacks:
            raise Fault("the program imports more data than Luduan has room for")
        return address

    def remember(self) -> None:
        """Take reserved memory, as it is now, for the start of every run."""
        self._saved_fixed = self.arena[_AT_FIXED : self._fixed - self.base]

    def reset(self) -> int:
        """Undo a run, and say how many bytes that took."""
        for at, length, content in self._saved:
            kept = aligned(len(content))
            self.image[at : at + kept] = content.ljust(kept, b"\0")
            if kept < length:
                self.image.madvise(mmap.MADV_DONTNEED, at + kept, length - kept)
        self.arena.madvise(mmap.MADV_DONTNEED, _AT_FIXED, _ARENA_SIZE - _AT_FIXED)
        self.arena[_AT_FIXED : _AT_FIXED + len(self._saved_fixed)] = self._saved_fixed
        return sum(len(content) for *_, content in self._saved)

    def _has(self, address: int, flag: int) -> bool:
        inside = self.start <= address < self.end
        return inside and bool(self._flags[(address - self.start) // PAGE] & flag)

    def is_code(self, address: int) -> bool:
        return self._has(address, UC_PROT_EXEC)

    def is_writable(self, address: int) -> bool:
        return self.base + _AT_FIXED <= address < self.limit or self._has(address, UC_PROT_WRITE)

    def is_mapped(self, address: int) -> bool:
        return self.base <= address < self.limit or self.start <= address < self.end

    def _find(self, address: int, size: int) -> tuple[mmap.mmap, int]:
        if self.base <= address <= self.limit - size:
            return self.arena, address - self.base
        if self.start <= address <= self.end - size:
            return self.image, address - self.start
        raise Fault("a call was given memory that is not there")

    def read(self, address: int, size: int) -> bytes:
        if size <= 0:
            return b""
        buffer, at = self._find(address, size)
        return buffer[at : at + size]

    def write(self, address: int, content: bytes) -> None:
        if not content:
            return
        if not (self.is_writable(address) and self.is_writable(address + len(content) - 1)):
            raise Fault("a call was to write where the program may not")
        self.load(address, content)
        if self.made_code:
            self.uc.ctl_remove_cache(address, address + len(content))

    def load(self, address: int, content: bytes) -> None:
        """Write as a loader does, whatever the page allows."""
        buffer, at = self._find(address, len(content))
        buffer[at : at + len(content)] = content

    def number(self, address: int, size: int = 0) -> int:
        """An unsigned integer, by default of a pointer's size."""
        return int.from_bytes(self.read(address, size or self.word), "little")

    def put(self, address: int, value: int, size: int = 0) -> None:
        """Store an integer through an optional pointer."""
        if address:
            self.write(address, self.pack([value], size))

    def pack(self, values: Iterable[int], size: int = 0) -> bytes:
        size = size or self.word
        mask = (1 << 8 * size) - 1
        return b"".join([(value & mask).to_bytes(size, "little") for value in values])

    def pointers(self, address: int, limit: int = 256) -> list[int]:
        """A list that ends with a null pointer."""
        found: list[int] = []
        while len(found) < limit and (value := self.number(address + len(found) * self.word)):
            found.append(value)
        return found

    def string(self, address: int, width: int = 1, limit: int = MAX_STRING) -> bytes:
        """The bytes before a terminator, or the first `limit` characters."""
        if limit <= 0:
            return b""
        buffer, at = self._find(address, width)
        stop = min(at + min(limit, MAX_STRING) * width, len(buffer) - (len(buffer) - at) % width)
        end = buffer.find(bytes(width), at, stop)
        while end >= 0 and (end - at) % width:
            end = buffer.find(bytes(width), end + 1, stop)
        return buffer[at : end if end >= 0 else stop]
