"""WinINet, WinHTTP and libcurl, which take a request in parts."""

from itertools import islice
from typing import NamedTuple

from luduan_tools.emulation.apis.files import Stream
from luduan_tools.emulation.apis.models import Models
from luduan_tools.emulation.apis.urls import joined
from luduan_tools.emulation.call import I32, U32, Call, to_text
from luduan_tools.emulation.process import Invoke, Routine
from luduan_tools.emulation.record import SENT, Use
from luduan_tools.emulation.world import NETWORK

MODELS = Models()

_SECURE = 0x80_0000  # INTERNET_FLAG_SECURE and WINHTTP_FLAG_SECURE
_CANNOT_CONNECT = 12029
_QUERY_STATUS, _QUERY_AS_NUMBER = 19, 0x2000_0000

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


class Unsent(dict[tuple[int, int], set[Use]]):
    """What each option of a libcurl handle has added since the last transfer."""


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
        url = joined("https" if flags & _SECURE else "http", *server, target)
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


@MODELS.add("curl_easy_setopt")
def curl_option(c: Call, handle: int, option: U32, value: int) -> int:
    c.process.values[handle, option] = value
    uses, unsent = c.process.run.uses, c.process.state(Unsent)
    # Any call without a model, such as those of the multi interface, may have sent it.
    for replaced in () if c.process.run.guessed else unsent.get((handle, option), ()):
        del uses[replaced]
    before = len(uses)
    if option in _CURL_KINDS:
        c.use_text(_CURL_KINDS[option], value)
    elif option == _CURL_PORT:
        c.use("port", str(value & 0xFFFF))
    elif option == _CURL_LOGIN:
        for kind, part in zip(("username", "password"), c.text(value).split(":", 1), strict=False):
            c.use(kind, part)
    elif option in _CURL_BODIES:
        c.use_text(SENT, value)
    unsent[handle, option] = set(islice(reversed(uses), len(uses) - before))
    return 0


@MODELS.add("curl_slist_append")
def curl_header(c: Call, listed: int, header: int) -> int:
    add_headers(c, header, -1)
    return listed or c.process.handle()


@MODELS.add("curl_easy_perform")
def curl_perform(c: Call, handle: int) -> Routine:
    c.process.state(Unsent).clear()
    if not _attempt(c):
        return 7  # CURLE_COULDNT_CONNECT
    options = c.process.values
    if c.memory.is_code(writer := options.get((handle, _CURL_WRITER), 0)):
        body = c.world.text(NETWORK, "content", 8)
        given = options.get((handle, _CURL_WRITER_DATA), 0)
        yield Invoke(writer, [c.new_text(body), 1, len(body), given])
    return 0
