"""Text turned from narrow to wide and back."""

import codecs

from luduan_tools.emulation.apis.models import Models
from luduan_tools.emulation.call import I32, U32, Call, to_bytes, to_text

MODELS = Models()

_UTF8 = 65001
# Loaded now, since a confined process cannot load a codec later.
_PAGES = {page: codecs.lookup(f"cp{page}") for page in (932, 936, 949, 950, 1250, 1251, 1252)}
_ALL_BYTES = 256  # the start-up code converts them at once, and expects a character for each


@MODELS.add("MultiByteToWideChar")
def from_page(c: Call, page: U32, _: int, source: int, count: I32, target: int, room: I32) -> int:
    raw = c.raw(source) + b"\0" if count < 0 else c.read(source, count)
    if page != _UTF8 and count == _ALL_BYTES:
        text = raw.decode("latin-1")
    else:
        text = _PAGES[page].decode(raw, "surrogateescape")[0] if page in _PAGES else to_text(raw)
    return _converted(c, to_bytes(text, wide=True), 2, target, room)


@MODELS.add("^WideCharToMultiByte", "page _ source count target room _ defaulted")
def to_page(
    c: Call, page: U32, source: int, count: I32, target: int, room: I32, defaulted: int
) -> int:
    text = c.counted(source, count) + "\0" * (count < 0)
    c.memory.put(defaulted, 0, 4)
    if count == _ALL_BYTES == room:
        content = text.encode("latin-1", "replace")
    else:
        content = _PAGES[page].encode(text, "replace")[0] if page in _PAGES else to_bytes(text)
    return _converted(c, content, 1, target, room)


def _converted(c: Call, result: bytes, width: int, target: int, room: int) -> int:
    if room:
        c.write(target, result[: room * width])
    return len(result) // width if not room or len(result) <= room * width else c.fail(122)


@MODELS.add("LCMapString* ^LCMapStringEx", "_ flags source count target room")
def map_string(c: Call, flags: U32, source: int, count: I32, target: int, room: I32) -> int:
    raw = c.raw(source) + bytes(c.width) if count < 0 else c.read(source, count * c.width)
    mapped = raw.lower() if flags & 0x100 else raw.upper() if flags & 0x200 else raw
    return _converted(c, mapped, c.width, target, room)


@MODELS.add("mbstowcs")
def widen(c: Call, target: int, source: int, count: int) -> int:
    wide = Call(c.process, c.name, True, c.sp, c.site)
    return wide.put_text(target, c.text(source), count)


@MODELS.add("^wcstombs")
def narrow(c: Call, target: int, source: int, count: int) -> int:
    plain = Call(c.process, c.name, False, c.sp, c.site)
    return plain.put_text(target, c.text(source), count)


@MODELS.add("mbstowcs_s ^wcstombs_s", "done target count source")
def convert_s(c: Call, done: int, target: int, count: int, source: int) -> int:
    c.memory.put(done, (narrow if c.wide else widen)(c, target, source, count) + 1)
    return 0


@MODELS.add("mbtowc mbrtowc")
def widen_one(c: Call, target: int, source: int) -> int:
    code = c.memory.number(source, 1) if source else 0
    c.memory.put(target, code, 2 if c.windows else 4)
    return code != 0


@MODELS.add("wctomb wcrtomb")
def narrow_one(c: Call, target: int, code: int) -> int:
    content = to_bytes(chr(code & 0xFFFF))
    if target:
        c.write(target, content)
    return len(content)
