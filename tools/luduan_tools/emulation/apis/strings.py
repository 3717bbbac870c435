"""Calls that measure, copy, compare and search strings, narrow or wide."""

import ntpath
import posixpath
import re

from luduan_tools.emulation.apis.files import TYPED, Files
from luduan_tools.emulation.apis.models import Models
from luduan_tools.emulation.call import I32, U32, Call, signed, to_bytes, to_text
from luduan_tools.emulation.cpu.memory import MAX_STRING
from luduan_tools.emulation.record import LABELLED
from luduan_tools.emulation.world import PROCESSES
from luduan_tools.meaning.labels import kinds_for

MODELS = Models()

_SETTING = re.compile(r"""["']?\s*[=:]?\s*["']?([^\r\n\0;|"']*)""")
_NAME_OF_SETTING = re.compile(r"""["';|&\n]?(\w[\w .-]{1,40}?)["']? ?[=:]? ?["']?""")


def _units(c: Call, address: int, limit: int = MAX_STRING) -> str:
    """A string with one character for each of its units, so that indexes give addresses."""
    raw = c.raw(address, limit)
    return c.decode(raw) if c.wide else raw.decode("latin-1")


def _at(c: Call, address: int, index: int) -> int:
    return address + index * c.width if index >= 0 else 0


def _count(c: Call, count: int) -> int:
    """Windows counts in `int`, and C in `size_t`."""
    return count if c.name.islower() or signed(count) < 0 else signed(count)


@MODELS.add("strlen lstrlen* lstrlen ^wcslen mbslen")
def strlen(c: Call, text: int) -> int:
    return len(c.raw(text)) // c.width if text else 0


@MODELS.add("strnlen ^wcsnlen")
def strnlen(c: Call, text: int, limit: int) -> int:
    return len(c.raw(text, limit)) // c.width


@MODELS.add("strcpy stpcpy lstrcpy* lstrcpy ^wcscpy ^StrCpyW mbscpy")
@MODELS.add("strcpy_s ^wcscpy_s", "target _ source")
def strcpy(c: Call, target: int, source: int) -> int:
    content = c.raw(source)
    c.write(target, content + bytes(c.width))
    return 0 if c.name.endswith("_s") else target + len(content) * ("stp" in c.name)


@MODELS.add("strncpy stpncpy ^wcsncpy")
def strncpy(c: Call, target: int, source: int, count: int) -> int:
    content = c.raw(source, count)
    c.write(target, content.ljust(min(count, MAX_STRING) * c.width, b"\0"))
    return target + len(content) * ("stp" in c.name)


@MODELS.add("lstrcpyn* ^StrCpyNW strlcpy")
def copy_what_fits(c: Call, target: int, source: int, capacity: I32) -> int:
    length = c.put_text(target, c.text(source), capacity)
    return length if c.name == "strlcpy" else target


@MODELS.add("strncpy_s ^wcsncpy_s", "target _ source count")
def strncpy_s(c: Call, target: int, source: int, count: int) -> int:
    c.put_text(target, c.text(source, count), c.argument(1))
    return 0


@MODELS.add("strcat lstrcat* lstrcat ^wcscat ^StrCatW")
@MODELS.add("strcat_s ^wcscat_s", "target _ source")
def strcat(c: Call, target: int, source: int) -> int:
    return strncat(c, target, source, MAX_STRING)


@MODELS.add("StrCatBuff* strlcat")
def append_what_fits(c: Call, target: int, source: int, capacity: I32) -> int:
    held, wanted = strlen(c, target), strlen(c, source)
    strncat(c, target, source, capacity - held - 1)
    return held + wanted if c.name == "strlcat" else target


@MODELS.add("strncat ^wcsncat")
@MODELS.add("strncat_s ^wcsncat_s", "target _ source count")
def strncat(c: Call, target: int, source: int, count: int) -> int:
    head, tail = c.raw(target), c.raw(source, count)
    c.write(target + len(head), tail + bytes(c.width))
    c.made("joined", tail, head + tail)
    return 0 if c.name.endswith("_s") else target


@MODELS.add("PathAppend*", "first second")
@MODELS.add("PathCombine*", "target first second")
def path_join(c: Call, target: int, first: int, second: int) -> int:
    tail = c.text(second) if target else c.text(second).lstrip("\\")
    joined = ntpath.join(re.sub(":$", r":\\", c.text(first)), tail)
    c.put_text(target or first, ntpath.normpath(joined) if ".\\" in joined else joined)
    return target or 1


@MODELS.add("PathRemoveFileSpec* dirname")
def path_parent(c: Call, path: int) -> int:
    parent = (ntpath if c.windows else posixpath).dirname(c.text(path).rstrip("/"))
    if not parent and not c.world.source_in(c.text(path)):
        return c.put_text(path, "") + 1 if c.windows else c.new_text(".")
    c.put_text(path, parent or c.text(path))
    return path


@MODELS.add("PathRemoveExtension*")
def path_stem(c: Call, path: int) -> None:
    c.put_text(path, re.sub(r"\.[^\\. ]*$", "", c.text(path)))


@MODELS.add("PathFindFileName* basename xpg_basename")
def path_name(c: Call, path: int) -> int:
    return _at(c, path, _units(c, path).replace("\\", "/").rfind("/") + 1)


@MODELS.add("strdup ^wcsdup StrDup* mbsdup")
def strdup(c: Call, text: int) -> int:
    return strndup(c, text, MAX_STRING) if text else 0


@MODELS.add("strndup")
def strndup(c: Call, text: int, count: int) -> int:
    return c.process.store(c.raw(text, count) + bytes(c.width))


@MODELS.add("strrev ^wcsrev")
def strrev(c: Call, text: int) -> int:
    content = c.raw(text)
    turned = b"".join(content[n - c.width : n] for n in range(len(content), 0, -c.width))
    c.write(text, turned)
    c.made("reversed", content, turned)
    return text


@MODELS.add("strlwr ^wcslwr strupr ^wcsupr CharLower* CharUpper*", "text")
@MODELS.add("strlwr_s ^wcslwr_s strupr_s ^wcsupr_s", "text")
@MODELS.add("CharLowerBuff* CharUpperBuff*")
def change_case(c: Call, text: int, count: I32) -> int:
    change = bytes.upper if "up" in c.name.lower() else bytes.lower
    if not text >> 16:
        return change(bytes([text]))[0] if text < 128 else text
    held = c.counted(text, count if "Buff" in c.name else -1)
    c.write(text, c.encode(to_text(change(to_bytes(held)))))  # which changes ASCII alone
    return 0 if c.name.endswith("_s") else count or text


@MODELS.add("CharNext*")
def char_next(c: Call, text: int) -> int:
    return _at(c, text, bool(c.raw(text, 1)))


def _expected(c: Call, wanted: str) -> None:
    """What the answer to "Password:" is compared with is the password."""
    prompt = c.process.state(Files).prompt.strip()
    if {"password", "username"}.intersection(kinds_for(prompt)):
        c.use(LABELLED, to_text(wanted.encode("latin-1", "replace")).strip(), label=prompt)


def _compare(c: Call, first: str, second: str, count: int | None = None) -> int:
    for unknown, wanted in ((first, second), (second, first)):
        if unknown[:count] == wanted[:count] or not (source := c.world.source_in(unknown)):
            continue
        known = not c.world.source_in(wanted)
        if known and source == PROCESSES:
            c.use("process", wanted)
        elif known and source == TYPED and count is None and not c.wide:
            _expected(c, wanted)
        if known and c.world.wish(
            unknown, wanted + "\0" if count is None else wanted[:count], c.site
        ):
            continue
        # No one unknown can be set to make them equal, as when it asks if it has been installed.
        if count is None and c.world.could_equal(unknown, wanted) and c.choose():
            return 0
    first, second = first[:count], second[:count]
    if re.search(r"icmp|case|cmpi|CmpN?I", c.name):
        first, second = first.lower(), second.lower()
    return (first > second) - (first < second)


@MODELS.add("strcmp stricmp strcmpi strcasecmp strcoll ^wcscmp ^wcsicmp ^wcscasecmp mbscmp mbsicmp")
@MODELS.add("lstrcmp* lstrcmpi* lstrcmp lstrcmpi ^StrCmpW ^StrCmpIW StrCmpC* StrCmpIC*")
def strcmp(c: Call, first: int, second: int) -> int:
    return _compare(c, _units(c, first), _units(c, second))


@MODELS.add("strncmp strnicmp strncasecmp ^wcsncmp ^wcsnicmp StrCmpN* StrCmpNI*")
def strncmp(c: Call, first: int, second: int, count: int) -> int:
    count = _count(c, count)
    one, other = _units(c, first, count + 999), _units(c, second, count + 999)
    order = _compare(c, one, other, count)
    if not order:
        _looked_up(c, max(one, other, key=len), one[:count])
    return order


@MODELS.add("memcmp bcmp memicmp ^wmemcmp CRYPTO_memcmp")
def memcmp(c: Call, first: int, second: int, count: int) -> int:
    one, other = (c.read(address, count * c.width) for address in (first, second))
    if count > 200 or c.wide:
        return (one > other) - (one < other)
    return _compare(c, one.decode("latin-1"), other.decode("latin-1"), count)


@MODELS.add("CompareString* ^CompareStringEx", "_ flags first count second other")
def compare_string(c: Call, flags: U32, first: int, count: I32, second: int, other: I32) -> int:
    one, two = c.counted(first, count), c.counted(second, other)
    return 2 + _compare(c, *((one.lower(), two.lower()) if flags & 1 else (one, two)))


def _looked_up(c: Call, text: str, name: str) -> None:
    """Record the value of a setting, if `text` starts with a name and a separator."""
    label = _NAME_OF_SETTING.fullmatch(name)
    value = _SETTING.match(text, len(name))
    if label and value and re.search("[=:](?!//)", text[: value.start(1) + 2]):
        # A space or an ampersand may start the next setting.
        c.use(
            LABELLED,
            re.split(r"[ ,&]+\w+=" if "?" not in value[1] else r"\s", value[1])[0].strip(" ,}"),
            label=label[1],
        )


@MODELS.add("strstr strcasestr ^wcsstr StrStr* StrStrI* mbsstr")
def strstr(c: Call, haystack: int, needle: int) -> int:
    text, wanted = _units(c, haystack), _units(c, needle)
    folded = "case" in c.name or "StrI" in c.name
    index = text.lower().find(wanted.lower()) if folded else text.find(wanted)
    if index >= 0:
        _looked_up(c, text[index:], wanted)
    elif not c.world.wish(text, wanted, c.site):  # it could be in an unknown part further on
        start = c.world.holed(text, "\0").find("\0")
        index = start if start >= 0 and c.choose() else -1
    return _at(c, haystack, index)


@MODELS.add("memmem")
def memmem(c: Call, haystack: int, size: int, needle: int, length: int) -> int:
    return _at(c, haystack, c.read(haystack, size).find(c.read(needle, length)))


@MODELS.add("strchr index ^wcschr StrChr* mbschr strchrnul rawmemchr")
@MODELS.add("strrchr rindex ^wcsrchr mbsrchr")
def strchr(c: Call, haystack: int, code: int) -> int:
    text, wanted = _units(c, haystack) + "\0", chr(code & (0xFFFF if c.wide else 0xFF))
    index = text.rfind(wanted) if re.search("[rs]rchr|rindex", c.name) else text.find(wanted)
    if index < 0:
        c.world.wish(text[1:-1], wanted, c.site)
    return _at(c, haystack, len(text) - 1 if index < 0 and c.name == "strchrnul" else index)


@MODELS.add("memchr memrchr")
def memchr(c: Call, haystack: int, code: int, size: int) -> int:
    content = c.read(haystack, size)
    return _at(c, haystack, (content.rfind if c.name == "memrchr" else content.find)(code & 0xFF))


def _span(text: str, among: str, inside: bool) -> int:
    if inside:
        return len(text) - len(text.lstrip(among))
    return min((n for mark in among if (n := text.find(mark)) >= 0), default=len(text))


@MODELS.add("strspn ^wcsspn strcspn ^wcscspn")
def strspn(c: Call, text: int, among: int) -> int:
    return _span(_units(c, text), _units(c, among), not re.search("(?:str|wcs)cspn", c.name))


@MODELS.add("strpbrk ^wcspbrk")
def strpbrk(c: Call, text: int, among: int) -> int:
    units = _units(c, text)
    index = _span(units, _units(c, among), False)
    return _at(c, text, index if index < len(units) else -1)


@MODELS.add("strtok_r strtok_s ^wcstok_s")
@MODELS.add("strtok ^wcstok", "text among")
def strtok(c: Call, text: int, among: int, saved: int) -> int:
    saved = saved or c.process.cell("strtok")
    if not (text := text or c.memory.number(saved)):
        return 0
    text = _at(c, text, _span(_units(c, text), _units(c, among), True))
    c.memory.put(saved, text)
    return strsep(c, saved, among) if c.raw(text, 1) else 0


@MODELS.add("strsep")
def strsep(c: Call, saved: int, among: int) -> int:
    if text := c.memory.number(saved):
        end = strpbrk(c, text, among)
        c.memory.put(end, 0, c.width)
        c.memory.put(saved, end and end + c.width)
    return text
