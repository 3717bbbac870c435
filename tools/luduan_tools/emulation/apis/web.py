"""WinINet, WinHTTP and libcurl, which take a request in parts."""

import re
from typing import NamedTuple

from luduan_tools.emulation.apis.files import Stream
from luduan_tools.emulation.apis.models import Models
from luduan_tools.emulation.call import I32, U32, Call, to_text
from luduan_tools.emulation.process import Invoke, Routine
from luduan_tools.emulation.record import SENT
from luduan_tools.emulation.world import NETWORK

MODELS = Models()

_SECURE = 0x80_0000  # INTERNET_FLAG_SECURE and WINHTTP_FLAG_SECURE
_CANNOT_CONNECT = 12029
_QUERY_STATUS, _QUERY_AS_NUMBER = 19, 0x2000_0000
_DEFAULT_PORTS = {"http": 80, "https": 443, "ftp": 21}
_URL = re.compile(r"(\w+)://(?:([^:@/]*)(?::([^@/]*))?@)?([^:/?#]*)(?::(\d{1,5}))?([^?#]*)(.*)")

# CURLOPT_ numbers of strings.
_CURL_KINDS = {
    10002: "url",
    10018: "user_agent",
    10036: "http_method",
    10173: "username",
    10174: "password",
    10186: "email",
    10220: "token",
}
_CURL_PORT, _CURL_LOGIN, _CURL_BODIES = 3, 10005, (10015, 10165)
_CURL_WRITER, _CURL_WRITER_DATA = 20011, 10001


class Server(NamedTuple):
    host: str
    port: int


def _reply(c: Call) -> int:
    return c.process.handle(Stream(source=NETWORK, remote=True))


def _attempt(c: Call) -> bool:
    """Whether the server answers."""
    c.check_progress()
    return not (c.choose() and not c.fail(_CANNOT_CONNECT))


@MODELS.add("InternetConnect*")
@MODELS.add("^WinHttpConnect", "_ host port")
def connect(c: Call, _: int, host: int, port: U32, user: int, password: int) -> int:
    server = Server(c.use_text("host", host), port & 0xFFFF)
    if server.port:
        c.use("port", str(server.port))
    c.use_text("username", user)
    c.use_text("password", password)
    return c.process.handle(server) if _attempt(c) else 0


@MODELS.add("HttpOpenRequest* ^WinHttpOpenRequest", "connection verb path _ _ _ flags")
def open_request(c: Call, connection: int, verb: int, path: int, flags: U32) -> int:
    c.use("http_method", c.text(verb) or "GET", verb)
    target = c.use_text("url_path", path)
    if server := c.process.find(connection, Server):
        scheme = "https" if flags & _SECURE else "http"
        port = "" if server.port in (0, _DEFAULT_PORTS[scheme]) else f":{server.port}"
        url = f"{scheme}://{server.host}{port}{'/' * bool(target)}{target.removeprefix('/')}"
        c.use("url", url)
        for part in (server.host, target):
            c.made("joined", c.encode(part), c.encode(url))
    return _reply(c)


@MODELS.add("HttpAddRequestHeaders* ^WinHttpAddRequestHeaders", "_ headers length")
def add_headers(c: Call, headers: int, length: I32) -> int:
    c.use(SENT, c.counted(headers, length or -1), headers, part="headers")
    return 1


@MODELS.add("HttpSendRequest* ^WinHttpSendRequest", "_ headers length body size")
def send_request(c: Call, headers: int, length: I32, body: int, size: U32) -> int:
    add_headers(c, headers, length)
    if body:
        c.use(SENT, to_text(c.read(body, size)), body)
    return _attempt(c)


@MODELS.add("InternetOpenUrl*", "_ url headers length")
def open_url(c: Call, url: int, headers: int, length: I32) -> int:
    c.use_text("url", url)
    add_headers(c, headers, length)
    return _reply(c) if _attempt(c) else 0


@MODELS.add("HttpQueryInfo*", "_ level buffer size")
@MODELS.add("^WinHttpQueryHeaders", "_ level _ buffer size")
def query(c: Call, level: U32, buffer: int, size: int) -> int:
    if level & 0xFFFF == _QUERY_STATUS:
        answer = str(c.world.number(NETWORK, 200, 599, "status"))
    else:
        answer = c.world.text(NETWORK, "header")
    if level & _QUERY_AS_NUMBER:
        c.memory.put(buffer, int(answer) if answer.isdecimal() else len(answer), 4)
    else:
        c.memory.put(size, c.put_text(buffer, answer) * c.width, 4)
    return 1


@MODELS.add("InternetCrackUrl* ^WinHttpCrackUrl", "url length _ parts")
def crack_url(c: Call, url: int, length: I32, parts: int) -> int:
    text = c.counted(url, length or -1)
    c.use("url", text, url)
    # Unknown text is taken for a host, so that what is made of it stays unknown.
    found = _URL.fullmatch(text) or (c.world.source_in(text) and _URL.fullmatch(f"http://{text}/"))
    if not found:
        return c.fail(12005)  # ERROR_INTERNET_INVALID_URL
    # URL_COMPONENTS: its size, then a pointer and a length for each part.
    step = 2 * c.word
    scheme, host = parts + c.word, parts + c.word + (16 if c.word == 8 else 12)
    user = host + (16 if c.word == 8 else 12)
    places = {1: scheme, 4: host, 2: user, 3: user + step, 6: user + 2 * step, 7: user + 3 * step}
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
    c.memory.put(scheme + c.word + 4, secure + (1 if "WinHttp" in c.name else 3), 4)
    c.memory.put(host + c.word + 4, int(found[5] or _DEFAULT_PORTS.get(found[1].lower(), 0)), 2)
    return 1


@MODELS.add("InternetCanonicalizeUrl* UrlCanonicalize* UrlEscape*")
def tidy_url(c: Call, url: int, out: int, size: int) -> int:
    text = c.use_text("url", url).replace(" ", "%20")
    c.memory.put(size, c.put_text(out, text, c.memory.number(size, 4)), 4)
    return c.name.startswith("Internet")


@MODELS.add("curl_easy_setopt")
def curl_option(c: Call, handle: int, option: U32, value: int) -> int:
    c.process.values[handle, option] = value
    if option in _CURL_KINDS:
        c.use_text(_CURL_KINDS[option], value)
    elif option == _CURL_PORT:
        c.use("port", str(value & 0xFFFF))
    elif option == _CURL_LOGIN:
        for kind, part in zip(("username", "password"), c.text(value).split(":", 1), strict=False):
            c.use(kind, part)
    elif option in _CURL_BODIES:
        c.use_text(SENT, value)
    return 0


@MODELS.add("curl_slist_append")
def curl_header(c: Call, listed: int, header: int) -> int:
    add_headers(c, header, -1)
    return listed or c.process.handle()


@MODELS.add("curl_easy_perform")
def curl_perform(c: Call, handle: int) -> Routine:
    if not _attempt(c):
        return 7  # CURLE_COULDNT_CONNECT
    options = c.process.values
    if c.memory.is_code(writer := options.get((handle, _CURL_WRITER), 0)):
        body = c.world.text(NETWORK, "content", 8)
        given = options.get((handle, _CURL_WRITER_DATA), 0)
        yield Invoke(writer, [c.new_text(body), 1, len(body), given])
    return 0
