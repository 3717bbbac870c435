"""What a term may stand for, once it has been through a report, a chat or a spreadsheet."""

import ipaddress
import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress

from luduan_tools.scan.addresses import ADDRESS, is_host

INVISIBLE = "\xad\u200b\u200e\u200f\u202a\u202c\u2060\ufeff"  # comes with text copied from a page
ODD_SPACES = "\xa0\u2002\u2003\u2007\u2009\u200a\u202f\u3000"
WIDEST_NETWORK = 24

_PLAIN = str.maketrans(ODD_SPACES + "\u2010\u2011", " " * len(ODD_SPACES) + "--", INVISIBLE)
_UNTYPESET = str.maketrans("“”‘’–—", "\"\"''--")
_COLOUR = re.compile(r"\x1b\[[0-9;]*[mK]")  # from a terminal
_SURROGATE = re.compile("[\ud800-\udfff]")

_DEFANGED = re.compile(
    r"(?P<scheme>\b(?:h[x*]{2}p|fxp)(?=s?[\[(]?:))"
    r"| ?[\[({【（] ?(?P<mark>\.|dot|@|at|://|:|/) ?[\])}】）] ?",
    re.IGNORECASE,
)
_MARKS = {"dot": ".", "at": "@"}
_DAMAGED_DOT = re.compile(r"(?<=\w)(?:\[\.|\.\]|\\\.| \. | dot )(?=\w)")
# A bullet, quotes, a trailing comma or comment, or the file name that `sha256sum` prints.
_DECORATED = re.compile(
    r"""(?:[-*•]\ +|\d{1,6}[.)]\ +)?["'`“‘]?(?P<core>[^\s"'`“”‘’,;]{4,}+)["'`”’]?[,;]?(?:\s+\#.*)?
    | ["'`“‘](?P<quoted>[^"'`“”‘’]{4,})["'`”’][,;]?
    | (?P<digest>[0-9a-fA-F]{32,64})\s.+""",
    re.VERBOSE,
)
_LABELLED = re.compile(
    r"(?:[-*•] +)?(?:mutex|pipe|file ?(?:name|path)?|path|pdb|registry(?: key)?|service|string"
    r"|user[- ]agent|wallet|package|互斥体|文件名|路径|注册表) ?(?:: |：)\s*(.{4,})",
    re.IGNORECASE,
)

_LIST_GAP = re.compile(r"[,;，、] ?| ")  # between hosts or hashes that were pasted on one line
_LIST_ITEM = re.compile(r"[\w:/@-]+(?:\.[\w:/@-]+)+|[0-9a-fA-F]{32,64}")
_WORD_GAP = re.compile(r"""(?:[\s|<>*`"'^,;、()\[\]{}]|(?<!\S)\w+[:=](?!//))+""")
_WORD_EDGE = ".:!?-\\•·"
_ONE_URL = re.compile(r"\w+://[^\s|<>]+")
_DIGEST = re.compile(r"(?:0x)?([0-9a-fA-F]{32}|[0-9a-fA-F]{40}|(?:[0-9a-fA-F]{64}){1,2})")
_RANGE = re.compile(r"(\d+(?:\.\d+){3}) ?- ?(\d+(?:\.\d+){3}|\d{1,3})")
_IPV6 = re.compile(r"\[([0-9a-fA-F:]{7,39})\](?::\d+)?|([0-9a-fA-F:]{7,39})")
_THIS_MACHINE = ("127.", "0.0.0.0")  # as a hosts file has before each name


def plain_forms(typed: str, *, mined: bool) -> Iterator[str]:
    """With `mined`, the addresses and hashes that stand among other words are given too."""
    if _SURROGATE.search(typed):
        raise ValueError(f"the term {typed!r} is not UTF-8 text. Search for its bytes as hex")
    visible = unicodedata.normalize("NFC", _COLOUR.sub("", typed).translate(_PLAIN))
    plain = _DEFANGED.sub(_refang, visible)
    values = []
    if (found := _DECORATED.fullmatch(plain)) and found.lastgroup:
        values.append(found[found.lastgroup])
    if len(items := _LIST_GAP.split(plain)) > 1 and all(map(_LIST_ITEM.fullmatch, items)):
        values += (item for item in items if not item.startswith(_THIS_MACHINE))
    if mined:
        values += _mined(plain)
    for value in dict.fromkeys((*values, plain)):
        yield value
        yield from _other_spellings(value)


def _refang(found: re.Match[str]) -> str:
    if found["scheme"]:
        return "http" if len(found["scheme"]) == 4 else "ftp"
    return _MARKS.get(found["mark"].lower(), found["mark"])


def _mined(line: str) -> Iterator[str]:
    if labelled := _LABELLED.fullmatch(line):
        yield labelled[1]
    yield (line := line.translate(_UNTYPESET))
    if "\\" in line and "\\" not in line.replace("\\\\", ""):  # as JSON and YARA write a path
        yield line.replace("\\\\", "\\")
    line = unicodedata.normalize("NFKC", line).replace("。", ".").replace("\\/", "/")
    line = _DAMAGED_DOT.sub(".", line.replace("&amp;", "&"))
    if _ONE_URL.fullmatch(line):
        yield line
    else:
        words = (word.strip(_WORD_EDGE) for word in _WORD_GAP.split(line))
        yield from filter(None, map(_indicator, words))


def _indicator(word: str) -> str | None:
    if digest := _DIGEST.fullmatch(word):
        return digest[1]
    address = ADDRESS.fullmatch(word)
    return word if address and _is_elsewhere(address["host"]) else None


def _is_elsewhere(host: str) -> bool:
    return is_host(host) and not (host.startswith(_THIS_MACHINE) and host[-1].isdecimal())


def _other_spellings(value: str) -> Iterator[str]:
    """A host has no case, travels as Punycode, and is mostly stored apart from its port."""
    if ends := _RANGE.fullmatch(value):
        last = ends[2] if "." in ends[2] else f"{ends[1].rpartition('.')[0]}.{ends[2]}"
        yield from _addresses_in(value, ends[1], last)
    if six := _IPV6.fullmatch(value):
        with suppress(ValueError):
            yield str(ipaddress.IPv6Address(six[1] or six[2]))
    if not (address := ADDRESS.fullmatch(value)):
        return
    before, host, port, path = (part or "" for part in address.groups())
    if not before and not port and path[1:].isdecimal() and host[-1].isdecimal():
        yield from _addresses_in(value, value, value)
    elif _is_elsewhere(host):
        hosts = [host.lower()]
        with suppress(UnicodeError):
            hosts += [] if host.isascii() else [host.encode("idna").decode()]
        for each in hosts:
            yield f"{before.lower()}{each}{port}{path}"
            if port and not (before or path):
                yield each


def _addresses_in(text: str, first: str, last: str) -> Iterator[str]:
    """From the start of one address or network to the end of another."""
    try:
        start, end = (ipaddress.IPv4Network(each, strict=False) for each in (first, last))
    except ValueError:
        return
    numbers = range(int(start[0]), int(end[-1]) + 1)
    if len(numbers) > 1 << 32 - WIDEST_NETWORK:
        raise ValueError(
            f"{text} is a network wider than /{WIDEST_NETWORK}, and has too many addresses to "
            r"search for. Give a pattern instead, such as --regex '\b10\.1\.\d+\.\d+'"
        )
    yield from (str(ipaddress.IPv4Address(number)) for number in numbers)
