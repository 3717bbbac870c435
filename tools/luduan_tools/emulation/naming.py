"""What the label that a program gives one value makes of it."""

import re
from collections.abc import Iterator

from luduan_tools.emulation.record import Use
from luduan_tools.emulation.shapes import HOLE
from luduan_tools.meaning.labels import (
    is_about,
    is_remark,
    kinds_for,
    meanings,
    unit_of,
    withdraws,
)

# A value of any other kind could be any word, such as the "failed" of "mutex failed".
SHAPED = frozenset({"url", "host", "port", "email", "wallet", "url_path", "version", "phone"})
SHAPED |= {"interval", "iterations"}
_ALGORITHM = re.compile(r"(?i)(?<![a-z])(aes|rc4|xor|des|hmac|x{0,2}tea|chacha20|rsa|sm4|blowfish)")
_HEX = re.compile(r"(?:[0-9a-f]{2}){8,}|(?:[0-9A-F]{2}){8,}")
# What a program says of a thing: "mutex acquired", "password ****", "key: AES-256".
_REPORT = re.compile(
    r"[a-z]{3,}(?:ed|ing)|[*#xX.]{3,}|.*\*{3}|<.*>|(?:ERROR|STATUS)_\w+"
    r"|(?i:(?:aes|rsa|rc4|3?des|sha|chacha)[-_ ]?\d*(?:[-_][a-z]{3})?)"
)
_TIMED = re.compile(r"(\d+)([a-z]+)")
URL = re.compile(r"""(?:https?|ftp)://[^\s'"|;)<>]+""")


def recast(use: Use, kind: str, value: str, **about: str) -> Use:
    return use._replace(kind=kind, value=value, about=tuple(about.items()))


def setting(use: Use, label: str, value: str, then: str = "") -> Iterator[Use]:
    """A value under a label of one word is a setting, if it is nothing more particular."""
    found = list(under(use, label, value, then))
    name = re.fullmatch(r"\W*(\w[\w.-]+)\W*", label)
    yield from found or ([recast(use, "setting", value, label=name[1])] if name else [])


def under(use: Use, label: str, value: str, then: str = "") -> Iterator[Use]:
    """What a label makes of a value. `then` is the text that follows it."""
    label = label.strip(" :=：")
    if withdraws(then):
        return
    if HOLE not in value:
        if (timed := _TIMED.fullmatch(value)) and unit_of("", timed[2]):
            value, then = (timed[1], timed[2]) if "interval" in kinds_for(label) else (value, then)
        for kind, part in meanings(label, value):
            yield recast(use, kind, part, label=label, **_details(kind, label, part, then))
        return
    kinds = kinds_for(label)
    host, colon, port = value.rpartition(":")
    if "host" in kinds and colon and "/" not in value:
        yield from under(use, label, host)
        yield from under(use, "port", port)
    elif "://" in value and "url" in kinds:
        yield recast(use, "url", value, label=label)
    else:
        yield from (
            recast(use, kind, value, label=label) for kind in kinds[: 2 if "url" in kinds else 1]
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


def is_value(found: Use, then: str) -> bool:
    """Whether a value of no fixed shape is the thing itself, and not a report on it."""
    words = found.value.split() or [""]
    reported = _REPORT.fullmatch(found.value) or (len(words) > 1 and is_remark(words[0]))
    return not reported and not is_about(then)
