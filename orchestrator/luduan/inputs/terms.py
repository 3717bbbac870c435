"""Reads lists as Notepad, Excel or a paste saves them, and cleans search terms."""

import json
import re
import sys
from collections.abc import Iterable
from pathlib import Path

MAX_LIST = 256 << 20

# Spaces of every kind, and the invisible marks that come along with text copied from a page.
_PADDING = " \t\r\n\v\f\xa0\xad\u2002\u2003\u2007\u2009\u200a\u200b\u200e\u200f\u202a\u202c\u202f\u2060\u3000\ufeff"
_NEWLINE = re.compile("\r\n|[\r\n\x85\u2028\u2029]")
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')
_DEFANGED = re.compile(
    r"(?P<scheme>\b(?:h[xX*]{2}p|fxp)(?=s?[\[(]?:))"
    r"| ?[\[({] ?(?P<mark>\.|dot|@|at|://|:|/) ?[\])}] ?",
    re.IGNORECASE,
)
_MARKS = {"dot": ".", "at": "@"}


def read_lines(path: Path | str) -> list[str]:
    """The entries of a list, one a line. `-` is standard input."""
    name = "standard input" if str(path) == "-" else str(path)
    lines = (line.strip(_PADDING) for line in _NEWLINE.split(_read_text(path, name)))
    cells = (q[1].replace('""', '"') if (q := _QUOTED.fullmatch(x)) else x for x in lines)
    return [entry for cell in cells if (entry := cell.strip(_PADDING))]


def _read_text(path: Path | str, name: str) -> str:
    try:
        with sys.stdin.buffer if str(path) == "-" else open(path, "rb") as file:
            raw = file.read(MAX_LIST + 1)
    except OSError as error:
        raise ValueError(f"cannot read {name}: {error.strerror}") from None
    try:
        return raw.decode(json.detect_encoding(raw))
    except UnicodeDecodeError:
        raise ValueError(f"{name} is not UTF-8 or UTF-16 text. Save it as UTF-8") from None


def clean_terms(terms: Iterable[str]) -> list[str]:
    """Distinct terms in order. A defanged one gives its true form, then the typed one."""
    trimmed = (term.strip(_PADDING) for term in terms)
    return list(dict.fromkeys(f for t in trimmed if t for f in (_DEFANGED.sub(_refang, t), t)))


def _refang(found: re.Match[str]) -> str:
    if found["scheme"]:
        return "http" if len(found["scheme"]) == 4 else "ftp"
    return _MARKS.get(found["mark"].lower(), found["mark"])
