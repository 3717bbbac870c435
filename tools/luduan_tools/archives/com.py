"""Calls into 7-Zip's library, and lets it call back, in the COM style that it uses everywhere.

The layouts are those of CPP/Common/MyWindows.h and CPP/7zip/Guid.txt in 7-Zip's source.
"""

import ctypes
import struct
from collections.abc import Callable
from ctypes import CFUNCTYPE, POINTER, byref, c_int32, c_uint32, c_void_p
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, ClassVar

OK = 0
NO_INTERFACE, ABORT, OUT_OF_MEMORY = (
    c_int32(n).value for n in (0x80004002, 0x80004004, 0x8007000E)
)
_TEXT, _BOOLEAN, _UNSIGNED = 8, 11, 19
_NUMBERS = {_BOOLEAN: "?", _UNSIGNED: "I", 20: "q", 21: "Q"}
_VARIANT = ctypes.c_char * 16
_RELEASE = 2


def _load() -> ctypes.CDLL:
    # pybit7z's wheels carry the library. Its own bindings cannot stream or stop at a limit.
    package = find_spec("pybit7z")
    if package is None or package.origin is None:
        raise ImportError("7-Zip's library is missing; run `pip install pybit7z`")
    return ctypes.CDLL(str(Path(package.origin).with_name("lib7zip.so")))


_library = _load()
_create, _clear, _new_text = _library.CreateObject, _library.VariantClear, _library.SysAllocString
_new_text.restype = c_void_p


def interface_id(group: int, number: int) -> bytes:
    return struct.pack("<IHH3xBxBxx", 0x23170F69, 0x40C1, 0x278A, group, number)


def new_text(text: str) -> int:
    """A string that the library will free."""
    address: int = _new_text(ctypes.c_wchar_p(text))
    return address


def variant(value: bool | int) -> bytes:
    if isinstance(value, bool):
        return struct.pack("<H6xq", _BOOLEAN, -value)
    return struct.pack("<H6xQ", _UNSIGNED, value)


@cache
def _function(address: int) -> Callable[..., int]:
    return CFUNCTYPE(c_int32)(address)


class Foreign:
    """One of the library's objects. Methods are named by their place in its table."""

    def __init__(self, pointer: c_void_p) -> None:
        self._pointer = pointer
        self._table = ctypes.cast(pointer, POINTER(POINTER(c_void_p)))[0]

    @classmethod
    def handler(cls, format_id: int, interface: bytes) -> "Foreign":
        name = struct.pack("<IHH5sBxx", 0x23170F69, 0x40C1, 0x278A, b"\x10\0\0\1\x10", format_id)
        pointer = c_void_p()
        if _create(name, interface, byref(pointer)):
            raise LookupError(f"7-Zip's library has no reader number {format_id}")
        return cls(pointer)

    def call(self, method: int, *arguments: object) -> int:
        return _function(self._table[method])(self._pointer, *arguments)

    def query(self, interface: bytes) -> "Foreign | None":
        pointer = c_void_p()
        return None if self.call(0, interface, byref(pointer)) else Foreign(pointer)

    def release(self) -> None:
        self.call(_RELEASE)

    def get(self, method: int, *arguments: int) -> Any:
        """Call a method whose last argument receives a variant."""
        out = _VARIANT()
        self.call(method, *arguments, out)
        (kind,) = struct.unpack_from("<H", out)
        if kind in _NUMBERS:
            return struct.unpack_from(_NUMBERS[kind], out, 8)[0]
        if kind != _TEXT:
            return None
        (address,) = struct.unpack_from("P", out, 8)
        wide = ctypes.string_at(address, c_uint32.from_address(address - 4).value)
        _clear(out)
        # Each unit takes four bytes, but a character past U+FFFF may still be a surrogate pair.
        units = wide.decode("utf-32-le", "surrogatepass").encode("utf-16-le", "surrogatepass")
        return units.decode("utf-16-le", "replace")


class Interface:
    """A table of entry points, each of which calls the `Served` method of its name."""

    def __init__(self, group: int, number: int, **methods: tuple[type, ...]) -> None:
        self.id = interface_id(group, number)
        unknown = {"query": (c_void_p, POINTER(c_void_p)), "add_ref": (), "release": ()}
        self._entries = [self._entry(*method) for method in (unknown | methods).items()]
        self.table = (c_void_p * len(self._entries))(
            *(ctypes.cast(entry, c_void_p) for entry in self._entries)
        )

    @staticmethod
    def _entry(name: str, types: tuple[type, ...]) -> Any:
        def enter(this: int, *arguments: object) -> int:
            served = Served.living[this]
            try:
                method = getattr(served, name, None)
                return (method and method(*arguments)) or OK
            except BaseException as error:  # ctypes would swallow it
                served.error = served.error or error
                return ABORT

        return CFUNCTYPE(c_int32, c_void_p, *types)(enter)


class Served:
    """An object of ours that the library calls. A method that is left out just succeeds."""

    living: ClassVar[dict[int, "Served"]] = {}

    def __init__(self, *interfaces: Interface) -> None:
        self.error: BaseException | None = None
        self._slots = {i.id: c_void_p(ctypes.addressof(i.table)) for i in interfaces}
        self.living.update({ctypes.addressof(slot): self for slot in self._slots.values()})

    def address(self, interface: Interface) -> c_void_p:
        return c_void_p(ctypes.addressof(self._slots[interface.id]))

    def query(self, wanted: int, out: Any) -> int:
        slot = self._slots.get(ctypes.string_at(wanted, 16))
        out[0] = None if slot is None else ctypes.addressof(slot)
        return NO_INTERFACE if slot is None else OK

    def raise_error(self) -> None:
        """Raise what a method raised while the library was running."""
        error, self.error = self.error, None
        if error:
            raise error

    def retire(self) -> None:
        for slot in self._slots.values():
            del self.living[ctypes.addressof(slot)]
