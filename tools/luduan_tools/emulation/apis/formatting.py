"""The printf family, and numbers turned into text."""

import re
import struct
from collections.abc import Callable, Iterator
from itertools import islice, repeat

from numpy import base_repr

from luduan_tools.emulation.apis.files import CONSOLE, stream_of
from luduan_tools.emulation.apis.models import Models
from luduan_tools.emulation.call import I32, U32, Call, signed, to_bytes, to_text
from luduan_tools.emulation.cpu.memory import MAX_STRING, Fault
from luduan_tools.emulation.process import Exit
from luduan_tools.emulation.record import LABELLED
from luduan_tools.emulation.world import LAYOUT

MODELS = Models()

_CONVERSION = re.compile(
    r"%(?:([1-9]\d?)\$)?([-+ #0']*)(\*|\d*)(?:\.(\*|\d*))?(I64|I32|hh|ll|[hlLqjztIw]?)([a-zA-Z%])"
)
_LEGACY_WIDE_SPECIFIERS = 4  # an option of the Universal CRT
_MAX_WIDTH = 4096
_ALLOCATES, _LITERAL, _FROM_STRING, _ARRAY = 0x100, 0x200, 0x400, 0x2000  # FormatMessage's flags
_INSERT = re.compile(r"%(?:([1-9]\d?)(?:!([^!]*)!)?|(.))")
_ESCAPES = {"n": "\r\n", "r": "\r", "t": "\t"}

# The arguments of each call. `...` stands for those that follow, and `list` for a `va_list`.
_LAYOUTS = {
    "printf ^wprintf printf_s cprintf DbgPrint warnx warn": "format ...",
    "vprintf ^vwprintf": "format list",
    "__printf_chk syslog": "_ format ...",
    "__vprintf_chk vsyslog": "_ format list",
    "__syslog_chk __android_log_print": "_ _ format ...",
    "error": "status _ format ...",
    "error_at_line": "status _ _ _ format ...",
    "__android_log_vprint": "_ _ format list",
    "fprintf dprintf ^fwprintf fprintf_s": "stream format ...",
    "vfprintf vdprintf ^vfwprintf": "stream format list",
    "__fprintf_chk __dprintf_chk": "stream _ format ...",
    "__vfprintf_chk": "stream _ format list",
    "sprintf wsprintf* ^_swprintf": "buffer format ...",
    "vsprintf wvsprintf* ^_vswprintf": "buffer format list",
    "snprintf sprintf_s wnsprintf* ^swprintf ^swprintf_s ^snwprintf": "buffer size format ...",
    "vsnprintf vsprintf_s wvnsprintf*": "buffer size format list",
    "^vswprintf ^vswprintf_s ^vsnwprintf": "buffer size format list",
    "snprintf_s ^snwprintf_s": "buffer size _ format ...",
    "vsnprintf_s ^vsnwprintf_s": "buffer size _ format list",
    "__sprintf_chk": "buffer _ _ format ...",
    "__vsprintf_chk": "buffer _ _ format list",
    "__snprintf_chk ^__swprintf_chk": "buffer size _ _ format ...",
    "__vsnprintf_chk": "buffer size _ _ format list",
    "asprintf": "out format ...",
    "vasprintf": "out format list",
    "__asprintf_chk": "out _ format ...",
    "__vasprintf_chk": "out _ format list",
    "scprintf ^scwprintf": "buffer= format ...",
    "vscprintf ^vscwprintf": "buffer= format list",
    "stdio_common_vfprintf stdio_common_vfprintf_s": "options stream format _ list",
    "^stdio_common_vfwprintf ^stdio_common_vfwprintf_s": "options stream format _ list",
    "stdio_common_vsprintf stdio_common_vsprintf_s": "options buffer size format _ list",
    "^stdio_common_vswprintf ^stdio_common_vswprintf_s": "options buffer size format _ list",
    "stdio_common_vsnprintf_s ^stdio_common_vsnwprintf_s": "options buffer size _ format _ list",
}


def unpacked(c: Call, layout: str) -> tuple[dict[str, int], Iterator[int]]:
    """The named arguments of a variadic call, and the rest."""
    given, rest = {}, c.rest(0)
    for name in layout.split():
        if name.endswith("="):
            given[name[:-1]] = 0
        elif name != "...":
            given[name] = next(rest)
        if name == "options" and c.word == 4:
            next(rest)
    return given, c.listed(given["list"]) if "list" in given else rest


def _printer(layout: str) -> Callable[[Call], int]:
    def printf(c: Call) -> int:
        unsized = c.windows and c.name in ("swprintf", "vswprintf")  # as msvcrt exports them
        given, rest = unpacked(c, layout.replace("size", "") if unsized else layout)
        legacy = given.get("options", _LEGACY_WIDE_SPECIFIERS) & _LEGACY_WIDE_SPECIFIERS
        text = _render(c, c.text(given["format"]), rest, c.wide and c.windows and bool(legacy))
        if "buffer" in given:
            return c.put_text(given["buffer"], text, _capacity(c, given, text))
        if "out" in given:
            c.memory.put(given["out"], c.new_text(text))
        else:
            own_line = "\n" * bool(re.search("log|warn|error", c.name))
            stream_of(c, given.get("stream", CONSOLE)).write(c, to_bytes(text + own_line))
        if signed(given.get("status", 0)):
            raise Exit
        return len(to_bytes(text))

    return printf


def _capacity(c: Call, given: dict[str, int], text: str) -> int:
    size = given.get("size", MAX_STRING)
    if c.name.startswith(("wn", "wvn")):
        return signed(size)
    if c.name.startswith(("_sn", "_vsn")) and c.windows and 0 < size <= len(text):
        c.write(given["buffer"], c.encode(text[:size]))  # Microsoft's leave no terminator
        return 0
    return size


for _names, _layout in _LAYOUTS.items():
    MODELS.add(_names)(_printer(_layout))


def _render(c: Call, template: str, rest: Iterator[int], wide_strings: bool) -> str:
    text, position, labelled = "", 0, 0
    following, numbered = rest, list[int]()
    for found in _CONVERSION.finditer(template):
        c.process.machine.steps += 10 + (len(text) >> 8)
        if len(text) > MAX_STRING:
            raise Fault(f"it formats more than {MAX_STRING:,} characters at once")
        text += template[position : found.start()]
        position = found.end()
        index, flags, width, precision, size, code = found.groups()
        if index:
            numbered += islice(following, max(int(index) - len(numbered), 0))
            rest = repeat(numbered[int(index) - 1])
        if code == "%":
            text += "%"
            continue
        columns = signed(next(rest)) if width == "*" else int(width[:9] or 0)
        digits = -1
        if precision is not None:
            digits = signed(next(rest)) if precision == "*" else int(precision[:9] or 0)
        flags += "-" * (columns < 0)
        columns = min(abs(columns), _MAX_WIDTH)
        if code in "sScC":
            wide = size in ("l", "w") or (size != "h" and code.islower() == wide_strings)
            piece = _string(c, next(rest), code, wide, digits)
        else:
            piece = _number(c, rest, flags, columns, min(digits, _MAX_WIDTH), size, code)
        stands_alone = template[position : position + 1] in "\r\n\t ,;)]'\"，"
        label = text[labelled:].rstrip("'\"([")
        if code in "sSdui" and stands_alone and re.search(r"[ \t=:\x80-\uffff]$", label):
            then = template[position : position + 60].partition("%")[0]
            c.use(LABELLED, piece.strip(), label=label[-80:].strip(), then=then)
        text += piece.ljust(columns) if "-" in flags else piece.rjust(columns)
        # A value may itself be the label of the next, as in "%s=%s".
        labelled = len(text) - len(piece) * (template[position : position + 1] in ("=", ":"))
        if code in "sS" and len(piece) > 3:
            c.made("formatted", c.encode(piece), c.encode(text + template[position:].split("%")[0]))
    return text + template[position:]


def _string(c: Call, value: int, code: str, wide: bool, limit: int) -> str:
    if code in "cC":
        return chr(value & 0xFFFF) if wide else to_text(bytes([value & 0xFF]))
    if not value:
        return "(null)"
    reader = Call(c.process, c.name, wide, c.sp, c.site)
    return reader.text(value, MAX_STRING if limit < 0 else limit)


def integer_bits(c: Call, size: str) -> int:
    """The width that a length modifier gives an integer."""
    if size in ("ll", "q", "j", "I64", "L"):
        return 64
    if size in ("z", "t", "I") or (size == "l" and not c.windows):
        return 8 * c.word
    return {"h": 16, "hh": 8}.get(size, 32)


def _number(
    c: Call, rest: Iterator[int], flags: str, columns: int, digits: int, size: str, code: str
) -> str:
    real = code in "eEfFgG"
    if code not in "diuxXop" and not (real and (c.windows or c.word == 4)):
        return c.world.text(f"a %{code} conversion, which is not modelled")
    bits = 64 if real else 8 * c.word if code == "p" else integer_bits(c, size)
    value = next(rest)
    if bits > 8 * c.word:
        value |= next(rest) << 32
    if real:
        form = "%" + flags.replace("'", "") + str(columns or "") + f".{digits}" * (digits >= 0)
        return str((form + code) % struct.unpack("<d", struct.pack("<Q", value)))
    value = signed(value, bits) if code in "di" else value % (1 << bits)
    if code == "p":
        return c.world.text(LAYOUT)
    return integer_text(value, flags, columns, digits, code)


def integer_text(value: int, flags: str, columns: int, digits: int, code: str) -> str:
    """As C writes it (ISO C, 7.21.6.1), which is not always as Python does."""
    body = format(abs(value), code if code in "xXo" else "d") if value or digits else ""
    body = body.zfill(digits)
    head = "-" if value < 0 else next((sign for sign in "+ " if sign in flags and code in "di"), "")
    if "#" in flags and value:
        head = f"0{code}" if code in "xX" else "0" * (code == "o" and body[0] != "0")
    padded = "0" in flags and "-" not in flags and digits < 0
    return head + body.zfill((columns - len(head)) * padded)


@MODELS.add("FormatMessage*", "flags source _ _ out size inserts")
def format_message(c: Call, flags: U32, source: int, out: int, size: U32, inserts: int) -> int:
    def insert(found: re.Match[str]) -> str:
        if not found[1]:
            return _ESCAPES.get(found[3], found[3])
        first = inserts if flags & _ARRAY else c.memory.number(inserts)
        rest = c.listed(first + (int(found[1]) - 1) * c.word)
        return _render(c, f"%{found[2] or 's'}", rest, c.wide)

    text = c.text(source) if flags & _FROM_STRING else c.world.text("the text of an error")
    if not flags & _LITERAL:
        text = _INSERT.sub(insert, text[:_MAX_WIDTH].partition("%0")[0])
    if flags & _ALLOCATES:
        c.memory.put(out, c.new_text(text))
        return len(text)
    return c.put_text(out, text, size)


@MODELS.add("itoa ltoa ultoa ^itow ^ltow ^ultow")
@MODELS.add("itoa_s ltoa_s ultoa_s ^itow_s", "value buffer _ base")
def itoa(c: Call, value: U32, buffer: int, base: I32) -> int:
    number = signed(value) if base == 10 and "ul" not in c.name else value
    c.put_text(buffer, base_repr(number, base).lower() if 2 <= base <= 36 else "")
    return 0 if c.name.endswith("_s") else buffer
