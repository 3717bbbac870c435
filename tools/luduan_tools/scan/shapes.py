"""Picks the indicators out of one string, by their look."""

import ipaddress
import re
from collections.abc import Container, Iterator
from functools import lru_cache
from typing import NamedTuple

from luduan_tools.scan import hosts, wallets
from luduan_tools.scan.hosts import KNOWLEDGE

_SCHEMES = "|".join(map(re.escape, sorted(KNOWLEDGE["schemes"].split(), key=len)[::-1]))
UNIX_ROOTS = KNOWLEDGE["unix_roots"].split()
_HIVES = "HKEY_[A-Z_]{5,20}|HKLM|HKCU|HKCR|HKCC|HKU"

_WORD = r"""[^\0- \\/:*?"<>|,;'`，。]"""  # of a Windows path
# A name with spaces must not run on into a sentence, as it would after `a.exe` or a comma.
_FOLDER = (
    rf"(?!{_WORD}{{1,80}}\.[a-z]{{2,8}}[ ])"
    rf"{_WORD}{{1,255}}+(?>(?<!\.)[ ]{_WORD}{{1,80}}+){{0,5}}+\\{{1,2}}"
)
_LAST_NAME = rf"{_WORD}*+(?>(?<!\.)[ ][A-Z(]{_WORD}*+(?![:\\]))*+"
_FILE = (
    rf"(?:{_WORD}{{1,80}}+(?<!\.)[ ]){{0,3}}?{_WORD}{{0,255}}\.[A-Za-z][A-Za-z0-9]{{0,9}}+(?!\.?\w)"
)
_SHAPES = re.compile(
    rf"""
    (?>[A-Za-z]{{1,24}}+[ ,;()"'=]++|[^A-Za-z0-9%\\/]++)*+  # skips prose quickly
    (?:
      (?=[\w+]{{2,12}}://)(?P<url>(?i:{_SCHEMES})://(?:[\w.%:+~!$-]{{1,200}}@)?
        (?P<host>\[[0-9a-fA-F:.]{{2,45}}\]|[A-Za-z0-9._-]++|[\w.-]++)
        (?::(?:[0-9]{{1,5}}|%[a-z]))?(?:[/?\#][!\#-&(-;=?-\[\]_a-{{}}~]*+)?)
    | (?P<registry>(?:(?:{_HIVES}):?|\\(?i:registry\\+(?:machine|user))
        |(?<![\w\\])(?i:software|system(?=\\+(?:current)?controlset)))
        \\{{1,2}}(?=[\w%.{{][\w-])(?>{_FOLDER})*+{_LAST_NAME})
    | (?P<path>(?:(?<![A-Za-z])[A-Za-z]:|%[A-Za-z_0-9]{{3,24}}%|(?<![\w\\])\\\\[\w.?-]++)
        \\{{1,2}}(?=[\w$%.~{{])(?>{_FOLDER})*+(?:{_FILE}|{_LAST_NAME})
      | (?<![\w./~)}}*<-])/(?:{"|".join(UNIX_ROOTS)})(?>/[\w.%@+~-]++)++/?)
    | (?<![A-Za-z0-9_])(?:
        (?<![A-Za-z0-9_][.+-])
        (?P<email>[A-Za-z0-9][A-Za-z0-9._+-]{{0,63}}+@(?P<mailhost>[A-Za-z0-9.-]++))
      | (?<![A-Za-z0-9_][.-])
        (?P<dotted>[A-Za-z0-9][A-Za-z0-9_-]*+(?>\.[A-Za-z0-9_-]++)++)(?!:[/\\]{{2}}|(?<=\.[A-Z]):\\)
      | (?<!:)(?P<ipv6>(?:[23][0-9a-f]|f[cde])[0-9a-f]{{2}}(?::[0-9a-f]{{0,4}}){{2,7}})(?![\w:])
      | (?<![+/])(?P<wallet>{wallets.PATTERN})(?![A-Za-z0-9_+]))
    | [A-Za-z0-9]++(?![:+]|[_A-Z]*+\\) | [A-Za-z0-9]+(?=[A-Za-z0-9]{{24}}) | (?s:.) | \Z
    )""",
    re.VERBOSE,
)
_WHOLE_URL_TAIL = re.compile(r"[\w/.%?=&#~+-]*")
_PLAIN_PATH = re.compile(
    r"[A-Za-z]:\\+(?![nrt]\b)[\w$%.~{][\w$%.~{ \\-]|[/%]|\\\\[\w.?-]+\\+\w[\w$:]|[HSs]|\\[Rr]"
)
_BRACKET = re.compile(r"[][(){}]")
_CONTEXT = 40

_ROUTINE_DOMAINS = hosts.words("boilerplate", "domains")
_ROUTINE_URLS = tuple(hosts.words("boilerplate", "urls"))
_ROUTINE_VALUES = hosts.words("boilerplate", "values")
_SOURCE_FILES = tuple(hosts.words("boilerplate", "source_extensions"))


class Shape(NamedTuple):
    kind: str
    value: str
    start: int
    routine: bool


def shapes(text: str, lead: str, framed: bool, settled: Container[str]) -> Iterator[Shape]:
    """The indicators in `text`, less the `settled` values.

    `lead` is the text of the string before it, which may be its label. A `framed` text is known to
    be a string, and not a chance run of printable bytes.
    """
    for found in _SHAPES.finditer(text):
        if not (kind := found.lastgroup):
            continue
        value, start = found[kind], found.start(kind)
        if value in settled and text.isascii():  # otherwise a URL may go on past the match
            continue
        if kind == "dotted":
            before = (lead + text[max(0, start - _CONTEXT) : start])[-_CONTEXT:]
            yield from _dotted(
                value,
                start,
                before,
                text[found.end() : found.end() + _CONTEXT],
                framed and value == text,
            )
        elif kind == "url":
            yield from _url(found)
        elif kind == "email":
            host = found["mailhost"].rstrip(".-")
            if hosts.is_bare_domain(host, "", ":80", True) or hosts.is_private(host):
                yield Shape(kind, value.rstrip(".-"), start, _routine_host(host.lower()))
            elif hosts.IPV4.fullmatch(host):  # `root@192.0.2.1`
                yield from _dotted(host, found.start("mailhost"), "", "", False)
        elif kind == "ipv6":
            if _is_ipv6(value):
                yield Shape("ip", value, start, False)
        elif kind == "wallet":
            if wallets.is_wallet(value):
                yield Shape(kind, value, start, False)
        elif _is_path(value := _trim(value), framed):
            routine = value in _ROUTINE_VALUES or value.lower().endswith(_SOURCE_FILES)
            yield Shape(kind, value, start, routine)


def _dotted(value: str, start: int, before: str, after: str, framed: bool) -> Iterator[Shape]:
    if value[-1].isdigit() and not value.rpartition(".")[2].startswith("xn--"):
        if hosts.is_bare_address(value, before, after):
            yield Shape("ip", value, start, value in _ROUTINE_VALUES)
    elif hosts.is_bare_domain(value, before, after, framed):
        yield Shape("domain", value.lower(), start, _routine_host(value.lower()))


@lru_cache(maxsize=4096)  # a log names the same few hosts on every line
def _host_kind(host: str) -> str | None:
    if hosts.IPV4.fullmatch(host) or (host.startswith("[") and _is_ipv6(host[1:-1])):
        return "ip"
    return "domain" if hosts.is_public(host) or hosts.is_private(host) else None


def _url(found: re.Match[str]) -> Iterator[Shape]:
    value, start, text = found["url"], found.start("url"), found.string
    if not start and value.count("/") > 2 and _WHOLE_URL_TAIL.fullmatch(text, found.end()):
        value = text  # only a URL that is a string by itself shows where its non-ASCII part ends
    value, host, host_at = _trim(value), found["host"].rstrip(".").lower(), found.start("host")
    kind = _host_kind(host)
    if kind and host.startswith("["):
        host, host_at = host[1:-1], host_at + 1
    bare = found.end("host") >= start + len(value)
    if not kind and bare and "." not in host and host != "localhost":
        return  # a fragment or a placeholder, such as `http://www.` or `http://host`
    rest = value[host_at - start :].lower()
    routine = _routine_host(host) or rest.startswith(_ROUTINE_URLS) or value in _ROUTINE_VALUES
    yield Shape("url", value, start, routine)
    if kind:
        yield Shape(kind, host, host_at, routine or host in _ROUTINE_VALUES)


def _trim(value: str) -> str:
    """Drop the punctuation of the sentence, or the bracket, that a value stands in."""
    depth = 0
    for bracket in _BRACKET.finditer(value):
        depth += 1 if bracket[0] in "([{" else -1
        if depth < 0:
            value = value[: bracket.start()]
            break
    if not value[-1].isascii() and value[-5:-1].isascii():  # the bytes after it made a character
        value = value[:-1]
    return value.rstrip(".,;:! ")


def _is_path(value: str, framed: bool) -> bool:
    """Whether a match is too regular to be chance, or an escape such as the one in `a:\\n`."""
    return len(value) >= (5 if framed else 10) and bool(_PLAIN_PATH.match(value))


def _is_ipv6(text: str) -> bool:
    try:
        ipaddress.IPv6Address(text)
    except ValueError:
        return False
    return True


@lru_cache(maxsize=4096)
def _routine_host(host: str) -> bool:
    labels = host.split(".")
    return any(".".join(labels[-count:]) in _ROUTINE_DOMAINS for count in (2, 3))
