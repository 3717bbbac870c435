"""Build information of Go programs, laid out as Go's `debug/buildinfo` package reads it."""

from typing import Any

from luduan_tools.programs.mapped import Damaged, Mapped, text, unpack, varint

_MAGIC = b"\xff Go buildinf:"
_INLINE = 2  # from Go 1.18 the strings follow the header; before, it points to them
_SENTINEL = 16  # bytes on each side of the module information


def find_build(program: Mapped) -> int | None:
    """The offset of the header, which is aligned, in the first writable segment."""
    homes = [s for s in program.sections if s.name == ".go.buildinfo"]
    homes += [s for s in program.segments if s.flags == "rw-" and s.size][:1]
    for home in homes:
        offset = program.data.find(_MAGIC, home.offset, home.offset + home.size)
        if offset >= 0 and (home.address + offset - home.offset) % 16 == 0:
            return offset
    return None


def build_information(program: Mapped) -> dict[str, Any] | None:
    offset = find_build(program)
    if offset is None:
        return None
    if unpack("B", program.data, offset + 15)[0] & _INLINE:
        version, after = _prefixed(program.data, offset + 32)
        modules, _ = _prefixed(program.data, after)
    else:
        headers = unpack(program.order + 2 * program.word, program.data, offset + 16)
        version, modules = (_pointed(program, header) for header in headers)
    build: dict[str, Any] = {"version": text(version), "path": None, "module": None}
    build |= {"dependencies": [], "settings": {}}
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
