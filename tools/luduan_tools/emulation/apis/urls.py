"""Calls that take a URL apart, put one together or respell it."""

import re
from urllib.parse import unquote, urljoin

from luduan_tools.emulation.apis.models import Models
from luduan_tools.emulation.call import I32, U32, Call

MODELS = Models()

DEFAULT_PORTS = {"http": 80, "https": 443, "ftp": 21}
_URL = re.compile(r"(\w+)://(?:([^:@/]*)(?::([^@/]*))?@)?([^:/?#]*)(?::(\d{1,5}))?([^?#]*)(.*)")
_IN_PLACE = 0x10_0000  # URL_UNESCAPE_INPLACE


def joined(scheme: str, host: str, port: int, path: str) -> str:
    shown = "" if port in (0, DEFAULT_PORTS.get(scheme)) else f":{port}"
    return f"{scheme}://{host}{shown}{'/' * bool(path)}{path.removeprefix('/')}"


def _places(c: Call, parts: int) -> dict[int, int]:
    """Where URL_COMPONENTS has a pointer and a length for each group of the pattern."""
    step, longer = 2 * c.word, c.word + 8  # the scheme and the host are followed by a number
    scheme = parts + c.word
    rest = range(scheme + 2 * longer, scheme + 2 * longer + 4 * step, step)
    return {1: scheme, 4: scheme + longer} | dict(zip((2, 3, 6, 7), rest, strict=True))


@MODELS.add("InternetCrackUrl* ^WinHttpCrackUrl", "url length _ parts")
def crack_url(c: Call, url: int, length: I32, parts: int) -> int:
    text = c.counted(url, length or -1)
    c.use("url", text, url)
    # Unknown text is taken for a host, so that what is made of it stays unknown.
    found = _URL.fullmatch(text) or (c.world.source_in(text) and _URL.fullmatch(f"http://{text}/"))
    if not found:
        return c.fail(12005)  # ERROR_INTERNET_INVALID_URL
    places = _places(c, parts)
    for group, place in places.items():
        buffer, room = c.memory.number(place), c.memory.number(place + c.word, 4)
        value = found[group] or ""
        if group == 6 and not c.memory.number(places[7] + c.word, 4):
            value += found[7]
        if buffer and room:
            c.put_text(buffer, value, room)
        elif room:
            c.memory.put(place, url + max(text.find(value, found.start(group)), 0) * c.width)
        c.memory.put(place + c.word, len(value) * bool(room), 4)
    secure = found[1].lower() == "https"
    c.memory.put(places[1] + c.word + 4, secure + (1 if "WinHttp" in c.name else 3), 4)
    c.memory.put(places[4] + c.word + 4, int(found[5] or DEFAULT_PORTS.get(found[1].lower(), 0)), 2)
    return 1


@MODELS.add("InternetCanonicalizeUrl* UrlCanonicalize* UrlEscape*")
def tidy_url(c: Call, url: int, out: int, size: int) -> int:
    return _give(c, c.use_text("url", url).replace(" ", "%20"), out, size)


@MODELS.add("InternetCreateUrl* ^WinHttpCreateUrl", "parts _ out size")
def create_url(c: Call, parts: int, out: int, size: int) -> int:
    places, number = _places(c, parts), c.memory.number
    text = {n: c.counted(number(at), number(at + c.word, 4) or -1) for n, at in places.items()}
    named = {1: "http", 2: "https"} if "WinHttp" in c.name else {1: "ftp", 3: "http", 4: "https"}
    scheme = text[1] or named.get(number(places[1] + c.word + 4, 4), "http")
    login = ":".join(filter(None, (text[2], text[3]))) + "@" * bool(text[2])
    url = joined(scheme, login + text[4], number(places[4] + c.word + 4, 2), text[6]) + text[7]
    c.use("url", url)
    return _give(c, url, out, size)


@MODELS.add("UrlCombine* InternetCombineUrl*")
def combine(c: Call, base: int, relative: int, out: int, size: int) -> int:
    try:
        url = urljoin(c.text(base), c.text(relative))
    except ValueError:
        url = c.world.text("how Windows reads a malformed URL")
    c.made("joined", c.raw(relative), c.encode(url))
    c.use("url", url)
    return _give(c, url, out, size)


@MODELS.add("UrlUnescape*")
def unescape(c: Call, url: int, out: int, size: int, flags: U32) -> int:
    text = unquote(c.text(url), errors="surrogateescape")
    c.made("unescaped", c.raw(url), c.encode(text))
    c.use("url", text)
    if flags & _IN_PLACE:
        c.put_text(url, text)
        return 0
    return _give(c, text, out, size)


def _give(c: Call, url: str, out: int, size: int) -> int:
    room = c.memory.number(size, 4)
    length = c.put_text(out, url, room)
    fits = bool(out) and length < room
    c.memory.put(size, length + (not fits), 4)
    if c.name.startswith("Url"):
        return 0 if fits else 0x8000_4003  # E_POINTER
    return fits or c.fail(122)  # ERROR_INSUFFICIENT_BUFFER
