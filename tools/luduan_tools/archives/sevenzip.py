"""One archive in memory, read by 7-Zip's library with no files or threads.

Numbers and signatures are from IArchive.h, IStream.h, IPassword.h and PropID.h in its source.
"""

import ctypes
import io
from collections.abc import Callable, Generator, Sequence
from ctypes import POINTER, byref, c_int32, c_int64, c_uint32, c_uint64, c_void_p
from enum import IntEnum
from typing import Any, NamedTuple

from greenlet import greenlet

from luduan_tools.archives import com
from luduan_tools.archives.streams import Expanded, Fault

# fmt: off
HANDLERS = {
    "zip": 0x01, "rar4": 0x03, "arj": 0x04, "compress": 0x05, "lzh": 0x06, "7z": 0x07, "cab": 0x08,
    "rar5": 0xCC, "squashfs": 0xD2, "szdd": 0xD5, "udf": 0xE0, "xar": 0xE1, "wim": 0xE6,
    "iso": 0xE7, "rpm": 0xEB, "ar": 0xEC, "cpio": 0xED,
}
# fmt: on

_OPEN, _COUNT, _ITEM_PROPERTY, _EXTRACT, _ARCHIVE_PROPERTY = 3, 5, 6, 7, 8
_SET_PROPERTIES = 3
_ARCHIVE, _SETTINGS = com.interface_id(6, 0x60), com.interface_id(6, 0x03)
_NO_THREADS = {"mt": com.variant(1), "mtf": com.variant(False)}
_PASSING_OVER = 2  # NAskMode::kSkip
_BAD_SEEK = c_int32(0x80070083).value
_FAULTS = {0: None, 1: Fault.UNSUPPORTED, 4: Fault.CUT, 5: Fault.CUT}  # by NOperationResult

_BUFFER = (c_void_p, c_uint32, POINTER(c_uint32))
_INPUT = com.Interface(3, 3, read=_BUFFER, seek=(c_int64, c_uint32, POINTER(c_uint64)))
_OUTPUT = com.Interface(3, 2, write=_BUFFER)
_PASSWORD = com.Interface(5, 0x10, give_password=(POINTER(c_void_p),))
_OPENING = com.Interface(6, 0x10, set_total=(), set_completed=())
_EXTRACTING = com.Interface(
    6,
    0x20,
    set_total=(),
    set_completed=(),
    begin=(c_uint32, POINTER(c_void_p), c_int32),
    prepare=(),
    finish=(c_int32,),
)


class Property(IntEnum):
    PATH = 3
    IS_FOLDER = 6
    SIZE = 7
    PACKED_SIZE = 8
    SOLID = 13
    ENCRYPTED = 15
    BLOCK = 27
    COMMENT = 28
    IS_VOLUME = 35
    OFFSET = 36
    PHYSICAL_SIZE = 44
    ERROR = 55
    ERROR_FLAGS = 71
    WARNING_FLAGS = 72
    HARD_LINK = 90


class Listed(NamedTuple):
    position: int
    name: str
    size: int  # 0 where it is not stated
    encrypted: bool
    block: int | None  # members of one solid block can only be expanded in order


class Archive(com.Served):
    """Use it in a `with` statement. `opened` says whether its headers could be read."""

    def __init__(self, handler: str, data: bytes, password: str = "") -> None:
        super().__init__(_INPUT, _OUTPUT, _PASSWORD, _OPENING, _EXTRACTING)
        self.password = password
        self.asked_password = False
        self._data, self._at = data, 0
        self._base = ctypes.cast(ctypes.c_char_p(data), c_void_p).value or 0
        self._current: int | None = None
        self._out = io.BytesIO()
        self._limit = 0
        self._room: Callable[[], int] = int
        self._reader = greenlet.getcurrent()
        self._archive = com.Foreign.handler(HANDLERS[handler], _ARCHIVE)
        if settings := self._archive.query(_SETTINGS):
            count = 2 if handler == "7z" else 1  # only it knows the second; a call resets them all
            names = (ctypes.c_wchar_p * 2)(*_NO_THREADS)
            settings.call(_SET_PROPERTIES, names, b"".join(_NO_THREADS.values()), count)
            settings.release()
        streams = self.address(_INPUT), byref(c_uint64(0)), self.address(_OPENING)
        self.opened = self._archive.call(_OPEN, *streams) == com.OK
        self.raise_error()

    def __enter__(self) -> "Archive":
        return self

    def __exit__(self, *_: object) -> None:
        self._archive.release()
        self.retire()

    def about(self, which: Property) -> Any:
        return self._archive.get(_ARCHIVE_PROPERTY, which)

    def files(self) -> Generator[Listed]:
        count = c_uint32()
        self._archive.call(_COUNT, byref(count))
        solid = self.about(Property.SOLID)
        for position in range(count.value):
            if self._has_content(position):
                block = self._item(position, Property.BLOCK)
                yield Listed(
                    position,
                    self._item(position, Property.PATH) or "(content)",
                    self._item(position, Property.SIZE) or 0,
                    bool(self._item(position, Property.ENCRYPTED)),
                    0 if block is None and solid else block,
                )

    def extract(
        self, positions: Sequence[int], room: Callable[[], int]
    ) -> Generator[tuple[int, Expanded]]:
        """Expand these members in one pass, which ends early at one that outgrows `room()`."""
        self._room, self._reader = room, greenlet.getcurrent()
        wanted = (c_uint32 * len(positions))(*positions)
        arguments = wanted, len(positions), 0, self.address(_EXTRACTING)
        # The library keeps control until the last member. A second stack lets each out in turn.
        library = greenlet(lambda: self._archive.call(_EXTRACT, *arguments))
        try:
            step = library.switch()
            while not library.dead:
                yield step
                step = library.switch()
        finally:
            if not library.dead:
                library.throw()
                self.error = None
        self.raise_error()
        if self._current is not None:
            yield self._take(Fault.MEMORY if step == com.OUT_OF_MEMORY else Fault.DAMAGED)

    def _item(self, position: int, which: Property) -> Any:
        return self._archive.get(_ITEM_PROPERTY, position, which)

    def _has_content(self, position: int) -> bool:
        if self._item(position, Property.IS_FOLDER):
            return False
        link = self._item(position, Property.HARD_LINK)
        return not link or bool(self._item(position, Property.PACKED_SIZE))

    def _take(self, fault: Fault | None) -> tuple[int, Expanded]:
        position, self._current = self._current, None
        assert position is not None
        fault = Fault.TOO_LARGE if self._limit < 0 else fault
        content, self._out = self._out.getvalue(), io.BytesIO()
        return position, Expanded(content, 0, fault)

    # The library calls the rest.

    def read(self, buffer: int, size: int, done: Any) -> None:
        size = max(0, min(size, len(self._data) - self._at))
        if size:
            ctypes.memmove(buffer, self._base + self._at, size)
        self._at += size
        if done:
            done[0] = size

    def seek(self, offset: int, whence: int, now: Any) -> int:
        at = offset + (0, self._at, len(self._data))[whence]
        if at < 0:
            return _BAD_SEEK
        self._at = at
        if now:
            now[0] = at
        return com.OK

    def give_password(self, out: Any) -> None:
        self.asked_password = True
        out[0] = com.new_text(self.password)

    def begin(self, position: int, out: Any, mode: int) -> int:
        wanted = mode != _PASSING_OVER
        out[0] = self.address(_OUTPUT).value if wanted else None
        self._current, self._limit = position if wanted else None, self._room()
        return com.ABORT if self.error else com.OK

    def write(self, buffer: int, size: int, done: Any) -> int:
        self._limit -= size
        if self._limit < 0 or self.error:
            return com.ABORT
        if size:
            self._out.write(ctypes.string_at(buffer, size))
        if done:
            done[0] = size
        return com.OK

    def finish(self, result: int) -> None:
        if self._current is not None and not self.error:
            self._reader.switch(self._take(_FAULTS.get(result, Fault.DAMAGED)))
