"""Reads lists as Notepad, Excel or a paste saves them, and cleans search terms.

A term that is misread cannot match, and its miss would be reported as a true one. So where a line
may be decorated, both readings are searched; where a file is ambiguous, it is refused.
"""

import csv
import json
import re
import sys
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

MAX_LIST = 256 << 20

_INVISIBLE = "\xad\u200b\u200e\u200f\u202a\u202c\u2060\ufeff"  # comes with text copied from a page
_ODD_SPACES = "\xa0\u2002\u2003\u2007\u2009\u200a\u202f\u3000"
_PADDING = f" \t\r\n\v\f\x1a{_INVISIBLE}{_ODD_SPACES}"
_PLAIN = str.maketrans(_ODD_SPACES + "\u2010\u2011", " " * len(_ODD_SPACES) + "--", _INVISIBLE)

_NEWLINE = re.compile("\r\n|[\r\n\x85\u2028\u2029]")
_NOT_TEXT = re.compile("[\0-\x08\x0e-\x19\ufffd]")
_DOCUMENTS = (b"PK\3\4", b"\xd0\xcf\x11\xe0", b"{\\rtf", b"%PDF")
_NOT_AN_ENTRY = re.compile(r"#+(?:\s.*)?|sep=.|[,;\s]*")
_QUOTED = re.compile(r'=?"((?:[^"]|"")*+)"')
_ROUNDED = re.compile(r"\d[.,]\d+E\+\d\d")
_DELIMITERS = {"\t": "tabs", ",": "commas", ";": "semicolons"}

_DEFANGED = re.compile(
    r"(?P<scheme>\b(?:h[x*]{2}p|fxp)(?=s?[\[(]?:))"
    r"| ?[\[({] ?(?P<mark>\.|dot|@|at|://|:|/) ?[\])}] ?",
    re.IGNORECASE,
)
_MARKS = {"dot": ".", "at": "@"}
# A bullet, quotes, a trailing comma or comment, or the file name that `sha256sum` prints.
_DECORATED = re.compile(
    r"""(?:[-*•]\ +|\d{1,6}[.)]\ +)?["'`“‘]?(?P<core>[^\s"'`“”‘’,;]{4,}+)["'`”’]?[,;]?(?:\s+\#.*)?
    | ["'`“‘](?P<quoted>[^"'`“”‘’]{4,})["'`”’][,;]?
    | (?P<digest>[0-9a-fA-F]{32,64})\s.+""",
    re.VERBOSE,
)
_LIST_GAP = re.compile(r"[,;，、] ?| ")  # between hosts or hashes that were pasted on one line
_LIST_ITEM = re.compile(r"[\w:/@-]+(?:\.[\w:/@-]+)+|[0-9a-fA-F]{32,64}")
_ORDINARY = re.compile(r"[A-Za-z0-9./:@_\\?=&%-]+")
_COLOUR = re.compile(r"\x1b\[[0-9;]*[mK]")  # from a terminal
_SURROGATE = re.compile("[\ud800-\udfff]")


def read_lines(path: Path | str, name: str | None = None) -> list[str]:
    """The entries of a list, one a line, less `# ` comments. `-` is standard input."""
    name = name or ("standard input" if str(path) == "-" else str(path))
    numbered = enumerate(_NEWLINE.split(_read_text(path, name)), 1)
    lines = {n: x for n, line in numbered if not _NOT_AN_ENTRY.fullmatch(x := line.strip(_PADDING))}
    entries = []
    for number, cell in _cells(lines, name):
        if _ROUNDED.fullmatch(cell):
            raise ValueError(
                f"{name}, line {number}: {cell} is a number that a spreadsheet has rounded. "
                "Format the column as text, enter the values again and save it"
            )
        if entry := cell.strip(_PADDING):
            entries.append(entry)
    return entries


def _read_text(path: Path | str, name: str) -> str:
    try:
        if str(path) == "-":
            raw = sys.stdin.buffer.read(MAX_LIST + 1)
        else:
            with open(path, "rb") as file:
                raw = file.read(MAX_LIST + 1)
    except OSError as error:
        raise ValueError(f"cannot read {name}: {error.strerror}") from None
    if len(raw) > MAX_LIST:
        raise ValueError(f"{name} is over the limit of {MAX_LIST >> 20} MB for a list")
    if raw.startswith(_DOCUMENTS):
        raise ValueError(f"{name} is a workbook or document. Save the list as UTF-8 text")
    text = raw.decode(json.detect_encoding(raw), "replace")
    if bad := _NOT_TEXT.search(text):
        line = len(_NEWLINE.findall(text, 0, bad.start())) + 1
        raise ValueError(
            f"{name}, line {line}: this is not UTF-8 or UTF-16 text, and its code page cannot be "
            'told. Save it as UTF-8 (in Excel, "CSV UTF-8")'
        )
    return text


def _cells(lines: dict[int, str], name: str) -> Iterator[tuple[int, str]]:
    """The one cell of each line. A table with several filled columns is refused."""
    exported = name.lower().endswith((".csv", ".tsv"))
    for delimiter, title in _DELIMITERS.items():
        rows = {n: _split(line, delimiter) for n, line in lines.items() if delimiter in line}
        filled = {n: [cell for cell in row if cell.strip(_PADDING)] for n, row in rows.items()}
        several = [n for n in rows if len(filled[n]) > 1 and (exported or _tabular(rows[n]))]
        widths = Counter(len(rows[n]) for n in rows)
        regular = bool(rows) and 2 * max(widths.values()) > len(lines)
        if several and (delimiter == "\t" or regular or (exported and delimiter == ",")):
            raise ValueError(
                f"{name}, line {several[0]}: {lines[several[0]][:60]!r} has columns parted by "
                f"{title}. Keep one entry a line, or put a line in double quotes to take it whole"
            )
        if regular and all(len(cells) == 1 < len(rows[n]) for n, cells in filled.items()):
            yield from ((n, filled[n][0] if n in rows else _unquote(x)) for n, x in lines.items())
            return
    yield from ((number, _unquote(line)) for number, line in lines.items())


def _split(line: str, delimiter: str) -> list[str]:
    if '"' not in line or len(line) > csv.field_size_limit():
        return line.split(delimiter)
    return next(csv.reader([line], delimiter=delimiter))


def _tabular(row: list[str]) -> bool:
    """Whether cells are columns, and not the clauses of a sentence or a user agent."""
    if row[0].isalpha() and row[-1].endswith(("?", "？")):
        return False
    return " " not in row[0].strip() or not any(cell.startswith(" ") for cell in row[1:])


def _unquote(line: str) -> str:
    return quoted[1].replace('""', '"') if (quoted := _QUOTED.fullmatch(line)) else line


def clean_terms(terms: Iterable[str]) -> list[str]:
    """Distinct terms in order. A defanged or decorated one gives its plain form, then the typed."""
    cleaned: dict[str, None] = {}
    for term in terms:
        if typed := term.strip(_PADDING):
            if not _ORDINARY.fullmatch(typed) or "://" in typed:
                cleaned.update(dict.fromkeys(_plain_forms(typed)))
            cleaned[typed] = None
    return list(cleaned)


def _plain_forms(typed: str) -> Iterator[str]:
    if _SURROGATE.search(typed):
        raise ValueError(f"the term {typed!r} is not UTF-8 text. Search for its bytes as hex")
    visible = unicodedata.normalize("NFC", _COLOUR.sub("", typed).translate(_PLAIN))
    plain = _DEFANGED.sub(_refang, visible)
    if (found := _DECORATED.fullmatch(plain)) and found.lastgroup:
        yield found[found.lastgroup]
    if len(items := _LIST_GAP.split(plain)) > 1 and all(map(_LIST_ITEM.fullmatch, items)):
        yield from items
    if plain:
        yield plain


def _refang(found: re.Match[str]) -> str:
    if found["scheme"]:
        return "http" if len(found["scheme"]) == 4 else "ftp"
    return _MARKS.get(found["mark"].lower(), found["mark"])
