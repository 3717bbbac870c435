"""The scanf family, text turned into numbers, and classes of character."""

import re
import string
import struct
from collections.abc import Callable, Iterator

from luduan_tools.emulation.apis.files import INPUT, stream_of
from luduan_tools.emulation.apis.formatting import integer_bits, unpacked
from luduan_tools.emulation.apis.models import Models
from luduan_tools.emulation.call import I32, Call, to_bytes, to_text
from luduan_tools.emulation.record import LABELLED

MODELS = Models()

_DIRECTIVE = re.compile(
    r"%(\*?)(\d{0,6})(I64|hh|ll|[hlLqjzt]?)(\[\^?\]?[^\]]*\]|[a-zA-Z])|\s+|%%|[^%\s]+"
)
_BASES = {"d": 10, "u": 10, "i": 0, "x": 16, "X": 16, "o": 8, "p": 16}
_REAL = re.compile(r"[-+]?(?:\d{1,20}(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d)?")
_DIGITS = string.digits + string.ascii_lowercase

_LAYOUTS = {
    "sscanf sscanf_s ^swscanf ^swscanf_s": "text format ...",
    "vsscanf": "text format list",
    "fscanf fscanf_s": "stream format ...",
    "scanf scanf_s": "format ...",
    "stdio_common_vsscanf ^stdio_common_vswscanf": "options text _ format _ list",
    "stdio_common_vfscanf": "options stream format _ list",
}


def _integer(c: Call, text: str, base: int) -> tuple[int, int]:
    """The number at the start of a string, and how many characters it takes."""
    prefix = "(?:0x(?=[0-9a-f]))?" if base in (0, 16) else ""
    found = re.match(rf"\s*([-+]?)({prefix})", text, re.IGNORECASE)
    assert found
    rest = text[found.end() : found.end() + 70].lower()
    base = base or (16 if found[2] else 8 if rest.startswith("0") else 10)
    digits = rest[: len(rest) - len(rest.lstrip(_DIGITS[:base]))] if 1 < base <= 36 else ""
    if (origin := c.world.origin(text)) and (origin[1] == 0 or not digits):
        source = c.world.draws[origin[0]].source
        name = f"{origin[0]} as a number"
        usual = c.world.number(source, 1, 60_000, name)
        return c.world.given(source, usual, 0, (1 << 31) - 1, name), len(text.rstrip())
    if not digits:
        return 0, 0
    return int(found[1] + digits, base), found.end() + len(digits)


@MODELS.add("atoi atol atoll atoi64 ^wtoi ^wtol StrToInt*")
def atoi(c: Call, text: int) -> int:
    return _integer(c, c.text(text), 10)[0]


@MODELS.add("strtol strtoul strtoll strtoull strtoi64 strtoui64 strtoimax strtoumax")
@MODELS.add("^wcstol ^wcstoul ^wcstoll ^wcstoull")
def strtol(c: Call, text: int, end: int, base: I32) -> int:
    value, length = _integer(c, c.text(text), base)
    c.memory.put(end, text + length * c.width)
    return value


def _scanner(layout: str) -> Callable[[Call], int]:
    def scanf(c: Call) -> int:
        given, rest = unpacked(c, layout)
        sized = c.name.endswith("_s") or bool(given.get("options", 0) & 1)
        if "text" in given:
            return _scan(c, c.text(given["text"]), c.text(given["format"]), rest, sized)[0]
        stream = stream_of(c, given.get("stream", INPUT))
        text = to_text(stream.read(c, 4096))
        stored, used = _scan(c, text, c.text(given["format"]), rest, sized)
        stream.position -= len(to_bytes(text[used:]))
        return stored

    return scanf


for _names, _layout in _LAYOUTS.items():
    MODELS.add(_names)(_scanner(_layout))


def _scan(c: Call, text: str, template: str, rest: Iterator[int], sized: bool) -> tuple[int, int]:
    """How many fields were stored, and how many characters were taken."""
    stored = position = 0
    label = ""
    for found in _DIRECTIVE.finditer(template):
        c.process.machine.steps += 10 + (len(text) >> 7)
        skipped, width, size, code = found.groups()
        if found[0].isspace() or (code and code[0] not in "c[n"):
            position = len(text) - len(text[position:].lstrip())
        if not code:
            literal = found[0].strip().replace("%%", "%")
            if not text.startswith(literal, position):
                c.world.wish(text[position:], literal, c.site)
                break
            position, label = position + len(literal), literal or label
            continue
        field = text[position : position + int(width or (1 if code == "c" else len(text)))]
        value, length = (position, 0) if code == "n" else _field(c, field, code)
        if not length and code != "n":
            break
        position += length
        if skipped:
            continue
        if isinstance(value, float):
            c.write(next(rest), struct.pack("<d" if size else "<f", value))
        elif isinstance(value, int):
            c.memory.put(next(rest), value, integer_bits(c, size) // 8)
        else:
            c.write(next(rest), c.encode(value) + bytes(c.width * (code != "c")))
            if sized:
                next(rest)
        if label.endswith(("=", ":")) and code != "n":
            c.use(LABELLED, str(value), label=label.strip("=:;|,&"))
        stored, label = stored + (code != "n"), ""
    return (stored if stored or text.strip() else -1), position


def _field(c: Call, text: str, code: str) -> tuple[float | str, int]:
    if code in _BASES:
        return _integer(c, text, _BASES[code])
    if code in "efg":
        found = _REAL.match(text)
        return (float(found[0]), found.end()) if found else (0, 0)
    if code[0] == "[":
        negated = code[1] == "^"
        listed = re.sub(
            r"(.)-(.)",
            lambda span: "".join(map(chr, range(ord(span[1]), ord(span[2]) + 1))),
            code[1 + negated : -1],
        )
        length = next((n for n, mark in enumerate(text) if (mark in listed) == negated), len(text))
    elif code in "sS":
        length = len(text.split(None, 1)[0]) if text.strip() else 0
    else:
        length = len(text) * (code == "c")
    return text[:length], length


# Each class of character: its members, and its bit in Microsoft's tables and in glibc's.
_GRAPHIC = string.ascii_letters + string.digits + string.punctuation
_CLASSES = {
    "upper": (string.ascii_uppercase, 0x1, 0x100),
    "lower": (string.ascii_lowercase, 0x2, 0x200),
    "digit": (string.digits, 0x4, 0x800),
    "space": (string.whitespace, 0x8, 0x2000),
    "punct": (string.punctuation, 0x10, 0x4),
    "cntrl": ("".join(map(chr, [*range(32), 127])), 0x20, 0x2),
    "blank": (" \t", 0x40, 0x1),
    "xdigit": (string.hexdigits, 0x80, 0x1000),
    "alpha": (string.ascii_letters, 0x100, 0x400),
    "alnum": (string.ascii_letters + string.digits, 0, 0x8),
    "graph": (_GRAPHIC, 0, 0x8000),
    "print": (_GRAPHIC + " ", 0, 0x4000),
}
_MICROSOFT, _GLIBC = (
    [sum(bits[column] for held, *bits in _CLASSES.values() if chr(n) in held) for n in range(256)]
    for column in (0, 1)
)


@MODELS.add(" ".join(f"is{name} isw{name}" for name in _CLASSES))
def is_of_class(c: Call, code: I32) -> int:
    return 0 <= code < 128 and chr(code) in _CLASSES[re.sub("^.*?isw?", "", c.name)][0]


@MODELS.add("isctype iswctype")
def isctype(c: Call, code: I32, mask: int) -> int:
    return _MICROSOFT[code] & mask if 0 <= code < 256 else 0


@MODELS.add("tolower towlower toupper towupper")
def change_case(c: Call, code: I32) -> int:
    change = str.upper if "upper" in c.name else str.lower
    return ord(change(chr(code))) if 0 <= code < 128 else code


@MODELS.add("ctype_b_loc ctype_tolower_loc ctype_toupper_loc pctype_func p__pctype")
def character_table(c: Call) -> int:
    if c.name not in c.process.values:
        if "_to" in c.name:
            size, rows = 4, [change_case(c, code) for code in range(-128, 256)]
        else:
            size, rows = 2, [0] * 128 + (_MICROSOFT if c.windows else _GLIBC)
        table = c.process.store(c.memory.pack(rows, size)) + 128 * size
        direct = c.name.endswith("_func")
        c.process.values[c.name] = table if direct else c.process.store(c.memory.pack([table]))
    return c.process.values[c.name]


@MODELS.add("^GetStringTypeW", "_ text count out")
def string_type(c: Call, text: int, count: I32, out: int) -> int:
    c.write(out, c.memory.pack([_MICROSOFT[min(ord(u), 255)] for u in c.counted(text, count)], 2))
    return 1
