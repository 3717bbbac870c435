"""Class loaders, and the files that an app writes for them."""

import zlib
from contextlib import suppress
from typing import NamedTuple

from luduan_tools.android.apk import Apk
from luduan_tools.android.dalvik.control import MoreCode
from luduan_tools.android.dalvik.display import single, to_text
from luduan_tools.android.dalvik.models import streams
from luduan_tools.android.dalvik.models.registry import Call, NotKnown, harmless, model
from luduan_tools.android.dalvik.models.strings import cut
from luduan_tools.android.dalvik.values import GAP, Const, Obj, Unknown, Value
from luduan_tools.android.damage import DAMAGE
from luduan_tools.android.dex.file import Dex

_OUTPUT = "java.io.FileOutputStream"
_LOADERS = """dalvik.system.DexClassLoader dalvik.system.PathClassLoader dalvik.system.DexFile
    dalvik.system.BaseDexClassLoader dalvik.system.InMemoryDexClassLoader
    dalvik.system.DelegateLastClassLoader"""


class Written(NamedTuple):
    """What every path wrote to one stream. Only content that has a checksum is ever trusted."""

    content: bytearray


def _name(path: str) -> str:
    """The folder is the device's, so a file is told by the rest of its path."""
    return path.removeprefix(GAP).lstrip("/")


def _create(c: Call, path: Value) -> Obj:
    stream = c.m.heap.new("Ljava/io/FileOutputStream;", Written(content := bytearray()))
    c.m.written.setdefault(_name(single(to_text(c.m, path)).shown), []).append(content)
    c.m.risks += 1
    return stream


@model(_OUTPUT, "<init>", pure=True)
@model("*", "openFileOutput", pure=True)
def _open(c: Call, this: Value, path: Value, *mode: Value) -> Obj:
    return _create(c, path)


@model("java.io.BufferedOutputStream", "<init>")
def _buffered(c: Call, this: Obj, stream: Obj, *size: Value) -> Obj:
    c.state(stream, Written)
    return stream


@model(_OUTPUT, "write")
def _write(c: Call, this: Obj, source: Value, *span: int) -> None:
    (content,) = c.state(this, Written)
    raw = bytes([source & 0xFF]) if c.parameters == ["I"] else c.plain(source)
    content += cut(raw, span[0], span[0] + span[1]) if span else raw


harmless(_OUTPUT, "flush")


@model("java.io.InputStream", "transferTo")
@model("android.os.FileUtils java.nio.file.Files", "copy")
def _copy(c: Call, source: Obj, target: Value, *options: Value) -> int:
    (content,) = c.state(_create(c, target) if type(target) is Const else target, Written)
    content += (raw := streams.drain(c, source))
    c.pay(len(raw) // 16)
    return len(raw)


@model(_LOADERS, "<init> loadDex", telling=True)
def _load(c: Call, *given: Value) -> Value:
    """Loaded classes join the program's, whichever loader is asked for them."""
    m, source = c.m, given[not c.static]
    files = [("memory", b"")]
    if c.parameters[0].endswith("ByteBuffer;"):
        with suppress(NotKnown, TypeError):
            buffers = c.state(source, list) if c.parameters[0][0] == "[" else [source]
            files = [("memory", streams.remaining(c, buffer)) for buffer in buffers]
    else:
        names = map(_name, single(to_text(m, source)).shown.split(":"))
        files = [(name, bytes(raw)) for name in names for raw in m.written.get(name, [b""])]
    parts = [part for name, raw in dict.fromkeys(files) for part in _dex_files(name, raw)]
    m.fuel -= sum(len(dex.data) for _, dex in parts if dex) // 64
    loaded = [dex.data for _, dex in m.program.code.files]
    for name, dex in parts:
        if m.may_load and dex and dex.data not in loaded and not m.program.clashes_with(dex):
            raise MoreCode(f"(code loaded from {name:.200})", dex)
    if not all(dex and dex.data in loaded for _, dex in parts):
        m.gaps[
            f"{m.stack[-1].method.symbol} loads more code at run time, which was not evaluated"
        ] = None
        raise NotKnown
    return Unknown("a class loader") if c.static else 0


def _dex_files(name: str, raw: bytes) -> list[tuple[str, Dex | None]]:
    """A DEX file, or those in a zip. None stands for anything else."""
    try:
        if raw.startswith(b"PK"):
            package = Apk(raw)
            inside = [(f"{name}!{one}", Dex(package.read(one))) for one in package.dex_names]
            return [*inside] or [(name, None)]
        dex = Dex(raw)
    except DAMAGE:
        return [(name, None)]
    sound = zlib.adler32(raw[12 : dex.size]) == int.from_bytes(raw[8:12], "little")
    return [(name, dex if sound else None)]
