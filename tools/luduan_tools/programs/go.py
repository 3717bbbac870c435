"""Build information and function names of Go programs.

The layouts are those that Go's `debug/buildinfo` and `debug/gosym` packages read.
"""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from luduan_tools.programs.mapped import Damaged, Mapped, text, unpack, varint

_MAGIC = b"\xff Go buildinf:"
_INLINE = 2  # from Go 1.18 the strings follow the header; before, it points to them
_SENTINEL = 16  # bytes on each side of the module information
_RUNTIME_MESSAGE = b"all goroutines are asleep"
# The line table of Go 1.18 or later, little-endian: magic, instruction size, pointer size.
_LINE_TABLE = re.compile(
    rb"\xff\xff\xff\0\0(?<=[\xf0\xf1].....)[\x01\x02\x04][\x04\x08]", re.DOTALL
)


def is_go(program: Mapped) -> bool:
    """Build information can be stripped; the runtime cannot."""
    return _find_build(program) is not None or program.has_constant(_RUNTIME_MESSAGE)


def _find_build(program: Mapped) -> int | None:
    """The offset of the header, which is aligned, in the first writable segment."""
    homes = [s for s in program.sections if s.name == ".go.buildinfo"]
    homes += [s for s in program.segments if s.flags == "rw-" and s.size][:1]
    for home in homes:
        offset = program.data.find(_MAGIC, home.offset, home.offset + home.size)
        if offset >= 0 and (home.address + offset - home.offset) % 16 == 0:
            return offset
    return None


def build_information(program: Mapped) -> dict[str, Any] | None:
    build: dict[str, Any] = {"version": None, "path": None, "module": None}
    build |= {"dependencies": [], "settings": {}}
    offset = _find_build(program)
    if offset is None:
        return build if is_go(program) else None
    if unpack("B", program.data, offset + 15)[0] & _INLINE:
        version, after = _prefixed(program.data, offset + 32)
        modules, _ = _prefixed(program.data, after)
    else:
        headers = unpack(program.order + 2 * program.word, program.data, offset + 16)
        version, modules = (_pointed(program, header) for header in headers)
    build["version"] = text(version)
    for line in text(modules[_SENTINEL:-_SENTINEL]).split("\n"):
        match line.split("\t"):
            case ["path", path]:
                build["path"] = path
            case ["mod", path, release, *_]:
                build["module"] = f"{path} {release}"
            case ["dep", path, release, *_]:
                build["dependencies"].append(f"{path} {release}")
            case ["=>", path, release, *_] if build["dependencies"]:
                build["dependencies"][-1] += f" => {path} {release}"
            case ["build", setting]:
                key, _, value = setting.partition("=")
                build["settings"][key] = value
    return build


def _prefixed(data: bytes, offset: int) -> tuple[bytes, int]:
    size, start = varint(data, offset)
    if start + size > len(data):
        raise Damaged("a string runs past the end of the file")
    return data[start : start + size], start + size


def _pointed(program: Mapped, header: int) -> bytes:
    address, size = program.fields(2 * program.word, header - program.base)
    return program.read(address - program.base, size) if size else b""


def functions(program: Mapped) -> Iterator[tuple[str, int, int]]:
    """The name, start and end of each function. Stripping leaves these, for stack traces."""
    data = program.data
    for found in _LINE_TABLE.finditer(data) if is_go(program) else ():
        table = found.start() - 1
        count, _, code, names, *_, entries = unpack("<" + 8 * program.word, data, table + 8)
        if not 0 < count * 8 < len(data) or not names < entries < len(data) - table:
            continue
        stated = next((s.address for s in program.sections if s.name == ".text"), 0)
        code = code - program.base if code else stated  # 0 until a loader relocates it
        rows = unpack(f"<{2 * count + 1}I", data, table + entries)
        for (start, end), record in zip(pairwise(rows[::2]), rows[1::2], strict=True):
            name = table + names + unpack("<4xI", data, table + entries + record)[0]
            yield text(data[name : name + 512].partition(b"\0")[0]), code + start, code + end
        return
