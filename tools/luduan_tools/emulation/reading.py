"""Values that a program names in what it prints, sends, formats, looks up or returns."""

import re
from collections.abc import Callable, Iterator

from luduan_tools.emulation.record import LABELLED, RESULT, RETURNED, SENT, Use
from luduan_tools.emulation.shapes import HOLE
from luduan_tools.meaning.labels import is_remark, kinds_for, meanings, pairs, unit_of, withdraws

# Whether the program holds this text as a string of its own.
StandsAlone = Callable[[str], bool]

_REQUEST = re.compile(r"([A-Z]{3,8}) (\S+) HTTP/\d\.\d\r?\n")
_HEADER = re.compile(r"^([\w-]+):[ \t]*(.*?)\s*$", re.MULTILINE)
_COMMAND = re.compile(r"^(USER|PASS|NICK|MAIL FROM:|RCPT TO:) ?<?([^\s>]+)", re.MULTILINE)
_COMMAND_KINDS = {"USER": "username", "NICK": "username", "PASS": "password"}
_WORD = re.compile(r"[!-~]+")
_TRIM = re.compile(r"""^[\[<("']+|(?:\.{2,}|[\]>)"',;:.!])+$""")
_JOINED = re.compile(r"([\w.-]+(?==)|[\w-]+(?=:)|[\w.-]+(?=:\D))[=:](?!//|=*$)(.+)")
# A value of any other kind could be any word, such as the "failed" of "mutex failed".
_SHAPED = frozenset({"url", "host", "port", "email", "wallet", "url_path", "version", "phone"})
_SHAPED |= {"interval", "iterations"}
_SPACED = frozenset({"user_agent", "command", "file", "directory", "service", "setting"})
_ALGORITHM = re.compile(r"(?i)(?<![a-z])(aes|rc4|xor|des|hmac|x{0,2}tea|chacha20|rsa|sm4|blowfish)")
_HEX = re.compile(r"(?:[0-9a-f]{2}){8,}|(?:[0-9A-F]{2}){8,}")
_SPACED_HEX = re.compile(r"[0-9A-Fa-f]{2}(?:[ ,-] ?[0-9A-Fa-f]{2}\b){7,}")
_AGENT = re.compile(r"[\w.-]+/[\w.]+(?: \([^()]*\)| [\w.-]+/[\w.]+)+")  # RFC 9110, 10.1.5
_TIMED = re.compile(r"(\d+)([a-z]+)")
_FETCHER = re.compile(
    r"(?i)\b(?:wget|curl|certutil|bitsadmin|mshta|iwr|irm|Invoke-(?:WebRequest|RestMethod)"
    r"|Download(?:String|File|Data))\b"
)
_URL = re.compile(r"""(?:https?|ftp)://[^\s'"|;)<>]+""")
_IDENTIFIER = re.compile(r"(?=.*[A-Za-z])(?=.*(?:[\d_\\]|[a-z][A-Z]))(?!0x).{4,}")


def read(use: Use, stands_alone: StandsAlone) -> Iterator[Use]:
    """The values of reportable kinds that a use amounts to."""
    about = dict(use.about)
    if use.kind == LABELLED:
        yield from _setting(use, about["label"], use.value, about.get("then", ""))
    elif use.kind == RETURNED:
        method = re.sub(r"^Java_.*_(?!1)", "", use.api.partition("__")[0]).replace("_1", "_")
        yield from _under(use, method, use.value)
        yield use._replace(kind="decoded")
    elif use.kind == SENT:
        yield from _sent(use, about)
    elif use.kind != RESULT:
        yield use
        if use.kind in ("output", "message"):
            yield from _prose(use, stands_alone)
        elif use.kind == "command" and _FETCHER.search(use.value):
            yield from (_as(use, "url", url) for url in _URL.findall(use.value))


def _as(use: Use, kind: str, value: str, **about: str) -> Use:
    return use._replace(kind=kind, value=value, about=tuple(about.items()))


def _setting(use: Use, label: str, value: str, then: str = "") -> Iterator[Use]:
    """A value under a label of one word is a setting, if it is nothing more particular."""
    found = list(_under(use, label, value, then))
    name = re.fullmatch(r"\W*(\w[\w.-]+)\W*", label)
    yield from found or ([_as(use, "setting", value, label=name[1])] if name else [])


def _under(use: Use, label: str, value: str, then: str = "") -> Iterator[Use]:
    """What a label makes of a value. `then` is the text that follows it."""
    label = label.strip(" :=：")
    if withdraws(then):
        return
    if HOLE not in value:
        if (timed := _TIMED.fullmatch(value)) and unit_of("", timed[2]):
            value, then = (timed[1], timed[2]) if "interval" in kinds_for(label) else (value, then)
        for kind, part in meanings(label, value):
            yield _as(use, kind, part, label=label, **_details(kind, label, part, then))
        return
    kinds = kinds_for(label)
    host, colon, port = value.rpartition(":")
    if "host" in kinds and colon and "/" not in value:
        yield from _under(use, label, host)
        yield from _under(use, "port", port)
    elif "://" in value and "url" in kinds:
        yield _as(use, "url", value, label=label)
    else:
        yield from (
            _as(use, kind, value, label=label) for kind in kinds[: 2 if "url" in kinds else 1]
        )


def _details(kind: str, label: str, value: str, then: str) -> dict[str, str]:
    details = {}
    if kind in ("key", "iv") and (named := _ALGORITHM.search(label)):
        details["algorithm"] = named[1].lower()
    if kind in ("key", "iv", "salt") and _HEX.fullmatch(value):
        details["encoding"] = "hex"
    if kind == "interval" and (unit := unit_of(label, then)):
        details["unit"] = unit
    return details


def _sent(use: Use, about: dict[str, str]) -> Iterator[Use]:
    request = _REQUEST.match(use.value)
    head, body = (*re.split(r"\r?\n\r?\n", use.value, maxsplit=1), "")[:2]
    if not request and about.get("part") != "headers":
        head, body = "", use.value
    for name, value in _HEADER.findall(head):
        yield _as(use, "http_header", value, name=name)
        if name.lower() == "authorization":
            value = re.sub(r"(?i)^(?:bearer|token) ", "", value)
        yield from _under(use, name, value)
        if request and name.lower() == "host":
            url = (
                request[2]
                if "://" in request[2]
                else f"{about.get('scheme', 'http')}://{value}{request[2]}"
            )
            yield _as(use, "url", url)
    if request:
        yield _as(use, "http_method", request[1])
        if request[2].startswith("/"):
            yield _as(use, "url_path", request[2])
    for command, value in _COMMAND.findall(body):
        yield _as(use, _COMMAND_KINDS.get(command, "email"), value, label=command)
    query = request[2].partition("?")[2] if request else ""
    for label, value in (*pairs(query), *pairs(body)):
        if re.fullmatch(r"[\w.\[\]-]+", label):
            yield _as(use, "field", label)
            # A report to a server names this machine, not the server.
            yield from (
                u for u in _under(use, label, value) if u.kind not in ("host", "url", "port")
            )


def _prose(use: Use, stands_alone: StandsAlone) -> Iterator[Use]:
    """Each word of a line, under the words between it and the value before it."""
    text, start = use.value, 0
    if text.startswith(('{"', "<")) or re.search(r"=[^=]*[;&|]\w+=", _URL.sub("", text)):
        for label, value in pairs(text):
            yield from _setting(use, label, value)
        return
    for word in _WORD.finditer(text):
        if word.start() < start:
            continue
        label, value = text[start : word.start()], _TRIM.sub("", word[0])
        whole = word[0].lstrip("[<(\"'")
        # Marks at its end are the sentence's, unless the program holds them with the value.
        if whole != value and kinds_for(label) and HOLE not in whole and stands_alone(whole):
            value = whole
        if dumped := _SPACED_HEX.match(text, word.start()):
            value = re.sub(r"\W", "", dumped[0])
        if joined := _JOINED.fullmatch(value):
            label, value = label + joined[1], joined[2].strip("\"'")
        if "://" not in value and not joined and "." in value.partition("/")[0]:
            value = value.partition("/")[0]
        assigned = bool(joined) and "=" in word[0]
        named = assigned or label.rstrip().endswith((":", "="))
        for found in (_setting if named else _under)(use, label, value, text[word.end() :]):
            if found.kind not in _SHAPED and HOLE not in value and not dumped:
                found = _delimited(
                    found, text[text.find(value, word.start()) :], assigned, stands_alone
                )
            if found.value:
                yield found
                start = (dumped or word).end()


def _delimited(found: Use, rest: str, assigned: bool, stands_alone: StandsAlone) -> Use:
    """A value of no fixed shape, which starts the rest of the line; it is empty if in doubt."""
    ends = [match.start() for match in re.finditer(r"[ ,;)\]\"']|$", rest)][:12]
    if text := next((rest[:end] for end in reversed(ends) if stands_alone(rest[:end])), None):
        return found._replace(value="" if " " in text and is_remark(text.split()[0]) else text)
    if found.kind == "user_agent" and not assigned and _AGENT.fullmatch(rest):
        return found._replace(value=rest)
    # "user agent Mozilla/5.0 (X11)" goes on past the word.
    whole = found.kind not in _SPACED or len(rest) <= len(found.value) + 1
    certain = whole and (assigned or _IDENTIFIER.fullmatch(found.value))
    return found if certain else found._replace(value="")
