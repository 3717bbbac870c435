"""Tells host names and addresses from the file names, code and versions that look like them."""

import re
import tomllib
from pathlib import Path

from publicsuffixlist import PSLFILE

KNOWLEDGE = tomllib.loads(Path(__file__).with_name("indicators.toml").read_text("utf-8"))


def words(table: str, name: str) -> frozenset[str]:
    return frozenset(KNOWLEDGE[table][name].split())


def _public_suffixes() -> frozenset[str]:
    """The list's ICANN part. The library's own parser takes twenty times as long to start."""
    icann = Path(PSLFILE).read_text("utf-8").partition("===END ICANN DOMAINS===")[0]
    # Punycode forms stand only in comments. `*.ck` is taken as `ck`.
    return frozenset(re.findall(r"\n(?:// (?=xn--)|\*\.)?([^\s/!]+)", icann)) | {"za"}


_SUFFIXES = _public_suffixes()
_SURE, _LIKELY = words("domains", "sure"), words("domains", "likely")
_EXTENSIONS, _PRIVATE = words("domains", "extensions"), words("domains", "private")
_HOST_LABELS, _CODE_LABELS = words("domains", "host_labels"), words("domains", "code_labels")
_NOT_HOSTS, _SHORT_HOSTS = words("domains", "not_hosts"), words("domains", "short_hosts")
LAST_LABELS = frozenset(suffix for suffix in _SUFFIXES if "." not in suffix) | _PRIVATE
_KNOWN_ADDRESSES = words("addresses", "known")
_OIDS = tuple(words("addresses", "oid_prefixes"))

_NAME = re.compile(r"(?:[^\W_](?:[\w-]{0,61}[^\W_])?\.)+[\w-]{2,63}")
_OCTET = r"(?:25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])"
IPV4 = re.compile(rf"{_OCTET}(?:\.{_OCTET}){{3}}")
_PORT = re.compile(r":[1-9][0-9]{1,4}(?![\w.:])")
_CODE_FOLLOWS = re.compile(r"[(\[]|\s?[-+*|&]?=|\s?[-+*]\s?\w+[.;)]")
_VERSION_BEFORE = re.compile(
    r"(?:version|\bver|\bv|build|release|revision|section|\brfc ?\d+)\W{0,6}$|[a-z][-/_]$", re.I
)
_ADDRESS_BEFORE = re.compile(
    r"\b(?:ip|host|server|addr|address|dns|ping|proxy|connect|to|from|nc)\W{1,4}$", re.I
)
_SHORTEST_UNFRAMED = 9  # shorter names under a two-letter suffix turn up in any compressed data


def is_public(name: str) -> bool:
    """Whether this lower-case name is well formed and lies under a public suffix."""
    listed = name.rpartition(".")[2] in _SUFFIXES and name not in _SUFFIXES
    return listed and len(name) <= 253 and bool(_NAME.fullmatch(name))


def is_private(name: str) -> bool:
    return name.rpartition(".")[2] in _PRIVATE and bool(_NAME.fullmatch(name))


def is_bare_domain(written: str, before: str, after: str, framed: bool) -> bool:
    """Whether a dotted name outside any URL is a host. A `framed` one is a string by itself."""
    name = written.lower()
    if not is_public(name) or name in _NOT_HOSTS:
        return False
    labels = name.split(".")
    first, owner, suffix = labels[0], labels[-2], labels[-1]
    if name in _SHORT_HOSTS:
        return framed or after.startswith("/")
    if first == "www":
        return len(labels) > 2
    if before.endswith(("$", "%")) or (before.endswith(("/", "\\", ".")) and suffix not in _SURE):
        return False
    if before.endswith(("..", ":.")) or (first in _CODE_LABELS and suffix not in ("com", "org")):
        return False
    if written != name:  # `System.Net` and `ASP.NET`, but `Example.com` and `EVIL-HOST.COM`
        plain = written.endswith(suffix) or (written.isupper() and ("-" in name or suffix == "com"))
        return plain and suffix in _SURE and len(name) >= _SHORTEST_UNFRAMED
    if suffix in _SURE and len(suffix) > 2:
        return (framed or len(owner) > 1) and not after.startswith("(")
    if len(name) < _SHORTEST_UNFRAMED and not (framed and len(name) > 4):
        return False
    if _CODE_FOLLOWS.match(after) or "_" in name:
        return False
    if f"{owner}.{suffix}" in _SUFFIXES or (first in _HOST_LABELS and len(labels) > 2):
        return True
    if suffix in _EXTENSIONS:
        return False
    if suffix in _SURE or (_PORT.match(after) and suffix != "cc"):
        return True
    if suffix == "cc":  # also C++ source, such as `lexer.cc` and `message.pb.cc`
        return "-" in owner or (len(labels) > 2 and len(owner) > 2)
    return suffix in _LIKELY or (framed and "-" in owner)


def is_bare_address(text: str, before: str, after: str) -> bool:
    """Whether four dotted numbers outside any URL are an address."""
    if not IPV4.fullmatch(text):
        return False
    if _PORT.match(after):
        return True
    if _VERSION_BEFORE.search(before[-16:]):
        return False
    first, second, third, last = map(int, text.split("."))
    if text in _KNOWN_ADDRESSES or first == 127:
        return True
    if text.startswith(_OIDS) or first == 0:
        return False
    if last == 0:
        return first >= 10 and after[:1] == "/" and after[1:2].isdigit()  # a network
    if first == 10 or _ADDRESS_BEFORE.search(before[-13:]):
        return True
    return (
        not ((second == 0 and first < 100) or (third == 0 and first < 20))
        and max(first, second, third, last) > 20
    )
