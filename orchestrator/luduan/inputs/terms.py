"""Reads lists as Notepad, Excel or a paste saves them, and cleans search terms.

A term that is misread cannot match, and its miss would be reported as a true one. So where a line
may be decorated, both readings are searched; where a file is ambiguous, it is refused.
"""

import csv
import json
import os
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from luduan.errors import UsageError
from luduan.inputs.files import AnyPath
from luduan.inputs.pasted import INVISIBLE, ODD_SPACES, plain_forms

MAX_LIST = 256 << 20

_PADDING = f" \t\r\n\v\f\x1a{INVISIBLE}{ODD_SPACES}"
_NEWLINE = re.compile("\r\n|[\r\n\x85\u2028\u2029]")
_NOT_TEXT = re.compile("[\0-\x08\x0e-\x19\ufffd]")
_DOCUMENTS = (b"PK\3\4", b"\xd0\xcf\x11\xe0", b"{\\rtf", b"%PDF")
_LIST_SUFFIXES = (".txt", ".csv", ".tsv", ".list", ".lst", ".ioc", ".iocs")
_MARKUP = re.compile(r"\s*<(?:\?xml\s.*\s*<|!doctype html|html\b)", re.IGNORECASE)
# A comment, Excel's hint, an empty row, and Markdown's fences and rules.
_NOT_AN_ENTRY = re.compile(r"#+(?:\s.*)?|sep=.|[,;\s]*|```\w*|[|: ]*---[-|: ]*")
_QUOTED = re.compile(r'=?"((?>[^"]|"")*+)"')
_QUOTED_WORD = re.compile(r'"[^"]*"[^",;\t]')  # no spreadsheet ends a cell's quotes early
_ROUNDED = re.compile(r"\d(?:[.,]\d+)?E\+\d\d")
_DELIMITERS = {"\t": "tabs", ",": "commas", ";": "semicolons"}

_BULLET = re.compile(r"^(?:[-*•·o§\uf0a7\uf0b7]|\d{1,6}[.)])\t", re.MULTILINE)  # Word's
# Most of a long list has no other reading, and is spared the search for one.
_ORDINARY = re.compile(
    r"""(?!0x)\w[\w/@-]*+(?>\\[\w/@-]++)*+                             # no dot
    | (?![\d.]++-\d)[a-z0-9]++(?>[._@-][a-z0-9]++)++                  # a host in lower case
    | https?://[a-z0-9.-]++(?:/[\w./?=&%-]*+)?                        # a URL on one
    | (?:[A-Z]:|%\w+%|\w+)(?>\\\w[\w.-]*+){2,}+ | (?>/[\w.-]++){2,}+  # a path""",
    re.ASCII | re.VERBOSE,
)


class Line(str):
    """An entry of a list that was not in quotes, and so may hold more than the term."""


def read_lines(path: Path | str, name: str | None = None) -> list[str]:
    """The entries of a list, one a line, less `# ` comments. `-` is standard input."""
    name = name or ("standard input" if str(path) == "-" else str(path))
    text = _read_text(path, name)
    numbered = enumerate(_NEWLINE.split(_BULLET.sub("", text) if "\t" in text else text), 1)
    lines = {n: x for n, line in numbered if not _NOT_AN_ENTRY.fullmatch(x := line.strip(_PADDING))}
    entries: list[str] = []
    for number, cell in _cells(lines, name):
        if _ROUNDED.fullmatch(cell):
            raise UsageError(
                f"{name}, line {number}: {cell} is a number that a spreadsheet has rounded. "
                "Format the column as text, enter the values again and save it"
            )
        if entry := cell.strip(_PADDING):
            quoted = _QUOTED.fullmatch(lines[number].strip(",;"))
            entries.append(entry if quoted else Line(entry))
    if not entries:
        raise UsageError(f"{name} has no entries")
    return entries


def gather(given: Iterable[AnyPath]) -> Iterator[str]:
    """Texts as they are and, for each path object, the entries of that list."""
    for each in given:
        if isinstance(each, os.PathLike):
            yield from read_lines(os.fspath(each))
        elif each.lower().endswith(_LIST_SUFFIXES) and os.path.isfile(each):
            # A search for the list's name would miss in every file.
            raise UsageError(
                f"{each} names a file here. To use its entries, give it with --terms or "
                "--questions, or in Python as a Path. To search for the name, use --regex."
            )
        else:
            yield each


def _read_text(path: Path | str, name: str) -> str:
    try:
        if str(path) == "-":
            raw = sys.stdin.buffer.read(MAX_LIST + 1)
        else:
            with open(path, "rb") as file:
                raw = file.read(MAX_LIST + 1)
    except OSError as error:
        raise UsageError(f"cannot read {name}: {error.strerror}") from None
    if len(raw) > MAX_LIST:
        raise UsageError(f"{name} is over the limit of {MAX_LIST >> 20} MB for a list")
    if raw.startswith(_DOCUMENTS):
        raise UsageError(f"{name} is a workbook or document. Save the list as UTF-8 text")
    text = raw.decode(encoding := json.detect_encoding(raw), "replace")
    if encoding.startswith("utf-16") and raw.endswith(b"\n") and not text.endswith("\n"):
        text += "\ufffd"  # a shell has appended 8-bit lines, which would be read as Chinese
    if bad := _NOT_TEXT.search(text):
        line = len(_NEWLINE.findall(text, 0, bad.start())) + 1
        raise UsageError(
            f"{name}, line {line}: this is not UTF-8 or UTF-16 text, and its code page cannot be "
            'told. Save it as UTF-8 (in Excel, "CSV UTF-8")'
        )
    if _MARKUP.match(text) or _is_json(text):
        raise UsageError(f"{name} is a JSON, XML or HTML document. Give its values, one a line")
    return text


def _is_json(text: str) -> bool:
    try:
        return isinstance(json.loads(text), dict | list)
    except (ValueError, RecursionError):
        return False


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
            raise UsageError(
                f"{name}, line {several[0]}: {lines[several[0]][:60]!r} has columns parted by "
                f"{title}. Keep one entry a line, or put a line in double quotes to take it whole"
            )
        if regular and all(len(cells) == 1 < len(rows[n]) for n, cells in filled.items()):
            yield from ((n, filled[n][0] if n in rows else _unquote(x)) for n, x in lines.items())
            return
    yield from ((number, _unquote(line)) for number, line in lines.items())


def _split(line: str, delimiter: str) -> list[str]:
    if '"' not in line or len(line) > csv.field_size_limit() or _QUOTED_WORD.match(line):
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
        if _ORDINARY.fullmatch(term):
            cleaned[str(term)] = None
        elif typed := term.strip(_PADDING):
            if len(lines := _NEWLINE.split(typed)) > 1:  # a whole list, given as one term
                forms = clean_terms(map(Line, lines))
            else:
                forms = list(plain_forms(typed, mined=isinstance(term, Line)))
            cleaned.update(dict.fromkeys(form for form in forms if form and form != typed))
            cleaned[str(typed)] = None
    return list(cleaned)
