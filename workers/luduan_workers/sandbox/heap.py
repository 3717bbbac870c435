"""Lays out a zygote's memory so that its children are cheap.

Each small page that a child first writes to costs a fault of about 3 µs, and a huge page costs a
seventh as much for its size. Without glibc or huge pages, only speed changes.
"""

import ctypes
import gc
import mmap
import re
from pathlib import Path

_HUGE = 2 << 20
_RESERVE = 30 << 20  # for a sample and its tools' buffers; a larger block is mapped on its own
_ZYGOTE_ROOM = 32 << 10  # for what the zygote itself allocates between forks
_HOLES = (1 << 16, 1 << 12, *range(1032, 8, -16))  # glibc keeps a list for each small size
_MOST_FILLED = 32 << 20
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_MADV_COLLAPSE = 25  # Linux 6.1
_ANONYMOUS = re.compile(rb"^(\w+)-(\w+) rw-p \w+ 00:00 0 *(?:\[heap\])?$", re.MULTILINE)

_libc = ctypes.PyDLL(None)
_libc.malloc.restype = _libc.sbrk.restype = ctypes.c_size_t
_libc.free.argtypes = _libc.sbrk.argtypes = [ctypes.c_size_t]
_libc.madvise.argtypes = [ctypes.c_size_t, ctypes.c_size_t, ctypes.c_int]
_libc.mincore.argtypes = [ctypes.c_size_t, ctypes.c_size_t, ctypes.c_char_p]
_GLIBC = hasattr(_libc, "gnu_get_libc_version")


def settle() -> None:
    """Each fork copies the page tables, and a collection in a child would copy the pages."""
    gc.freeze()
    if _GLIBC:
        _libc.malloc_trim(0)


def spans() -> list[int]:
    """Where a huge page could take the place of small ones."""
    try:
        mapped = _ANONYMOUS.findall(Path("/proc/self/maps").read_bytes())
    except OSError:
        return []
    bounds = ((int(start, 16) + _HUGE - 1, int(end, 16)) for start, end in mapped)
    return [n * _HUGE for start, end in bounds for n in range(start // _HUGE, end // _HUGE)]


def collapse(spans: list[int]) -> None:
    """Move the spans in use into huge pages, which a fork shares and an exit frees in one step."""
    present = ctypes.create_string_buffer(_HUGE // mmap.PAGESIZE)
    for at in spans:
        if not _libc.mincore(at, _HUGE, present) and 3 * sum(present.raw) > len(present):
            _libc.madvise(at, _HUGE, _MADV_COLLAPSE)


def reserve() -> None:
    """Have `malloc` serve each child from untouched huge pages. This leaks, so call it once."""
    settle()
    if not _GLIBC:
        return
    # glibc raises itself to these values once it has freed a large block.
    _libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
    _libc.mallopt(_M_TRIM_THRESHOLD, 64 << 20)
    end, filled = _libc.sbrk(0), 0
    for size in _HOLES:  # they lie in pages that a child would have to copy
        while filled < _MOST_FILLED and _libc.malloc(size) in range(1, end):
            filled += size
    top = _libc.malloc(_RESERVE)
    _libc.free(top)
    if top in range(end, _libc.sbrk(0)):
        start = (top + _ZYGOTE_ROOM) // _HUGE * _HUGE + _HUGE
        _libc.malloc(start - top - _ZYGOTE_ROOM)
        _libc.madvise(start, _RESERVE - 2 * _HUGE, mmap.MADV_HUGEPAGE)
