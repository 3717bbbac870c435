"""Writes addresses so that no viewer makes a link of them. `assets/text.js` does so for pages."""

import re

_NETWORK_KINDS = frozenset({"url", "domain", "host", "ip", "email"})
_PLAIN_KINDS = frozenset({"text", "path", "file", "package", "version", "version_name"})
_URL = re.compile(r"(https?|ftps?|wss?)://([^\s/?#]*)", re.IGNORECASE)
_HOST = re.compile(
    r"(?:[\w+.-]+@)?(?:(?:[\w-]+\.)+(?:[a-z]{2,}|[A-Z]{2,})|\d+(?:\.\d+){3})(?::\d+)?(?:/\S*)?"
)
_FILE_OR_CLASS = re.compile(
    r"^(?:com|org|android|java)\.|\.(?:exe|dll|sys|so|dex|apk|bin|dat|txt|log|ini|json|xml|pdb)$",
    re.IGNORECASE,
)
_DOT = re.compile(r"(?<!\[)\.")


def defanged(text: str, kind: str | None = "text") -> str:
    """Any URL in `text`, and all of it if it is of a network kind or looks like an address."""
    text = _URL.sub(_url, text)
    alike = kind not in _PLAIN_KINDS and _HOST.fullmatch(text) and not _FILE_OR_CLASS.search(text)
    if alike or kind in _NETWORK_KINDS:
        host, slash, rest = text.partition("/")
        return _DOT.sub("[.]", host) + slash + rest
    return text


def _url(found: re.Match[str]) -> str:
    scheme = found[1].replace("t", "x").replace("T", "X")
    return f"{scheme}://{_DOT.sub('[.]', found[2])}"
