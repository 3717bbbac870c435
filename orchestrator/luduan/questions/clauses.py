"""Takes a question apart: numbering, format examples, context, the question itself and asides."""

import re
import unicodedata
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from luduan.questions.lexicon import (
    CJK,
    REWRITES,
    SIMPLIFIED,
    Group,
    Token,
    chinese,
    english,
    words_of,
)

Clause = list[Token]

_NUMBERING = re.compile(
    r"""^\W*?(?:(?:q(?:uestion)?|task|no\.?|问题|题目|第)\s*\#?\d+(?:[.-]\d+)*\s*题?\s*[.:)、-]?
    | [(\[]?(?:\d+(?:[./-]\d+)?|[一二三四五六七八九十]+)\s*(?:[)\]、:]|\.(?!\d))
    | \d+\s(?=[^\d\s])
    | \(?[a-z]\) | [qQ问]\s*: | [-*•>]\s | 【[^【】]{1,20}】 | \[[^\[\]]{1,20}\](?=\s*\w))\s*""",
    re.IGNORECASE | re.VERBOSE,
)
_POINTS = re.compile(r"[(\[【]\s*\d+\s*(?:分|points?|pts?|marks?)\s*[)\]】]", re.IGNORECASE)
_EXAMPLE = re.compile(
    r"""(?: (?:(?:answer|flag|expected)\s+)?\bformat(?:\s+example)?\s*(?::|is\b|like\b)
        | \b(?:in|use|using)\s+(?:the\s+)?(?:format|form)\b(?!\s+(?:field|param|data|post))
          (?:\s+of)?
        | (?<=\()format\b | formatted\s+(?:as|like) | \be\.g\b\.? | \beg[.:]
        | for\s+(?:example|instance)
        | \bexample\s*: | (?:(?<=\()|(?<=,\s))(?:like|such\s+as|as\s+in)\b
        | (?:答案|答题|标准|参考|提交|回答)?格式(?![为是](?:什么|啥|哪))
          (?:示例|参考|例如|如|为|是|(?=\s*[:\w\\/%]))
          (?![的是])
        | 例如 | 比如 | 形如 | 示例 | 样例 | 例(?=:) | (?<=[(,\[【])如(?![果何]) )
    [\s:,]*(?P<example>(?:[^()\[\]【】?。;]|\[[.:]\]|\?(?=\w))*)""",
    re.IGNORECASE | re.VERBOSE,
)
_SIZE = re.compile(
    r"(?i)(?<!bit or )(?<!\d or )(?<!还是)(?<![\d.])"
    r"(?P<number>\d{1,4})[- ]?(?:(?P<bytes>byte|个?字节)|bit|位|比特)"
    r"(?:s\b|\b|(?<![a-z]))(?!\s*(?:or\b|还是))(?:[- ]long)?|(?<=AES)-?(?P<bits>128|192|256)"
)
_PORTION = re.compile(
    r"""\b(?:first|second|third|last|final|leading|trailing)\s
        (?:(?:\d+|two|three|four|five|six|eight|ten|sixteen)[- ])?(?:hex\s)?
        (?:byte|char|character|letter|digit|octet|word|half|part)s?\b
    | (?:最后|[前后第末])[\d一二两三四五六七八九十]+个?(?:字节|字符|字母|位)""",
    re.IGNORECASE | re.VERBOSE,
)
# A class of Chinese characters is slow to compile, so units are found in a text that has a NUL for
# each of them.
_CHINESE = re.compile(f"[{CJK}]")
_UNIT = re.compile(
    r"""(?P<quoted>"[^"]+"|`[^`]+`|“[^”]+”|‘[^’]+’|「[^」]+」
        | (?<![A-Za-z0-9])'[^']+'(?![A-Za-z0-9]))
    | (?P<chinese>\0+)
    | (?P<chunk>[A-Za-z][A-Za-z0-9+.-]*://[^\s,;()"'\0。]*(?<![.?!])
        | (?:(?<![A-Za-z0-9])[./%])?\w(?:(?:[-.@:/\\%&+$]+(?=\w))?\w)*\\?)
    | (?P<mark>[(\[【]|[)\]】]|[?!。;\n]|\.(?=\s|$)|[,:、—–]|\s-\s)""",
    re.VERBOSE,
)
_REWRITES = [(re.compile(old, re.ASCII), new) for old, new in REWRITES.items()]
_SHAPES = {
    "url": r"[A-Za-z][\w+.-]*://\S+",
    "email": r"[\w.+-]+@[\w.-]+",
    "ip": r"\d+(\.\d+){3}(:\d+)?|[0-9a-fA-F]*(:[0-9a-fA-F]*){2,}",
    "registry_path": r"(?i:HK\w+|software|system)\\.*",
    "path": r"/\S*",
    "section": r"\.\w+",
    "file": r"(?i).*\\.*|.+\.(exe|dll|sys|bat|ps1|sh|txt|docx?|xlsx?|pdf|zip|rar|7z|gz|apk|bin|dat|"
    r"php|aspx?|jsp|html?|js|json|xml|png|jpe?g|gif|csv|pcap(ng)?|so|dex|ini|cfg|log|elf)",
    "host": r"[a-z0-9-]+(\.[a-z0-9-]+)+(?<=[a-z])",
    "number": r"\d+",
}
_IDENTIFIER = re.compile(r".*[_.].*|.*[a-z][A-Z].*|X-.*|(?=.*\d)(?=.*[A-Za-z]).{4,}")
_LABELS = frozenset({"field", "header", "headers", "cookie", "setting", "meta_data"})
_NO_NAMES = frozenset(
    {"http", "form", "post", "get", "request", "response", "value", "name", "url", "lookup"}
)
_HIVE = re.compile(r"(?i)(HK\w+)\\(.*)")


@dataclass(slots=True)
class Sentence:
    clauses: list[Clause] = field(default_factory=lambda: [[]])
    asks: bool = False  # it ends with a question mark

    @property
    def tokens(self) -> list[Token]:
        return [token for clause in self.clauses for token in clause]


@dataclass(slots=True)
class Parts:
    sentences: list[Sentence]
    asides: list[Clause]  # what stood in brackets
    example: str
    sizes: tuple[int, ...]  # the lengths in bytes that "16-byte" or "128位" may mean


def take_apart(question: str, names: Collection[str], eager: bool) -> Parts:
    """`names` are the exhibits'. When `eager`, a known word beside "field" is the field's name."""
    text = unicodedata.normalize("NFKC", question).translate(SIMPLIFIED).strip()
    text = _POINTS.sub(" ", _NUMBERING.sub("", _NUMBERING.sub("", text)))
    for pattern, instead in _REWRITES:
        text = pattern.sub(instead, text)
    example = " ".join(found["example"].strip() for found in _EXAMPLE.finditer(text))
    text = _PORTION.sub(" substring ", _EXAMPLE.sub(" ", text))
    sizes = tuple(size for found in _SIZE.finditer(text) for size in _sizes(found))
    text = _SIZE.sub(" ", text)
    sentences, asides, depth = [Sentence()], Sentence(), 0
    for token in _tokens(text, names, eager):
        current = asides if depth else sentences[-1]
        if token.concept != "punctuation":
            current.clauses[-1].append(token)
        elif token.text in "([【":
            depth += 1
        elif token.text in ")]】":
            depth = max(depth - 1, 0)
            asides.clauses.append([])
        elif depth or token.text not in "?!。;\n.":
            current.clauses.append([])
        else:
            current.asks = token.text == "?"
            sentences.append(Sentence())
    example = example.strip(" .,\"'`“”")
    return Parts(
        [s for s in sentences if s.tokens], [c for c in asides.clauses if c], example, sizes
    )


def _sizes(found: re.Match[str]) -> list[int]:
    """位 counts bits, characters or hex digits."""
    number = int(found["number"] or found["bits"])
    if "位" in found[0]:
        return [number, number // 2, number // 8]
    return [number if found["bytes"] else number // 8]


def read(text: str) -> list[Token]:
    return list(_tokens(text, (), eager=False))


def _tokens(text: str, names: Collection[str], eager: bool) -> Iterator[Token]:
    units = list(_units(text, names))
    words: list[str] = []
    for index, (kind, unit) in enumerate(units):
        if kind == "chunk" and not (kind := _literal_kind(units, index, eager)):
            words += words_of(unit)
            continue
        yield from english(words)
        words = []
        if kind == "chinese":
            yield from chinese(unit)
        elif kind == "mark":
            yield Token(unit, Group.GRAMMAR, "punctuation")
        elif kind == "exhibit":
            yield Token(unit, Group.LITERAL, "exhibit")
        else:
            yield from _literal(unit[1:-1] if kind == "quoted" else unit)
    yield from english(words)


def _units(text: str, names: Collection[str]) -> Iterator[tuple[str, str]]:
    """An exhibit's name is taken whole, unless it is also an ordinary word."""
    lowered = text.lower()
    said = [n for n in names if n.lower() in lowered and not _is_ordinary(n)]
    listed = "|".join(map(re.escape, sorted(said, key=len, reverse=True))) or "(?!)"
    edge = rf"(?<![A-Za-z0-9_./\\-])[\"'`“]?({listed})(?![A-Za-z0-9_]|\.\w)(?:[\"`”]|'(?!s))?"
    for index, piece in enumerate(re.split(edge, text, flags=re.IGNORECASE)):
        if index % 2:
            yield "exhibit", piece
        else:
            for found in _UNIT.finditer(_CHINESE.sub("\0", piece.replace("\0", " "))):
                yield found.lastgroup or "", piece[found.start() : found.end()]


def _is_ordinary(name: str) -> bool:
    return name.isalpha() and all(token.group is not Group.UNKNOWN for token in read(name))


def _literal_kind(units: list[tuple[str, str]], index: int, eager: bool) -> str:
    chunk = units[index][1]
    tokens = english(words_of(chunk))
    known = all(token.group is not Group.UNKNOWN for token in tokens)
    if _names_a_field(units, index, tokens, eager):
        return "literal"
    if eager and "_" in chunk and not chunk.startswith("HKEY_"):
        return "literal"
    if chunk.isdigit():  # unless it is part of a term, such as "SHA 256" or "base 64"
        beside = (units[max(index - 1, 0) : index + 1], units[index : index + 2])
        terms = ([word for _, unit in pair for word in words_of(unit)] for pair in beside)
        return "" if any(term[1:] and len(english(term)) == 1 for term in terms) else "literal"
    if known and re.fullmatch(r"[A-Z]\w*\d(-[a-z]+)+", chunk):  # "RC4-encrypted"
        return ""
    if re.fullmatch(r"(?i)(utc|gmt)[+-].*|\w+://", chunk) or (known and len(tokens) == 1):
        return "literal" if chunk[0] in "./" and chunk.lower() != ".net" else ""
    shaped = any(re.fullmatch(pattern, chunk) for pattern in _SHAPES.values())
    return "literal" if shaped or _IDENTIFIER.fullmatch(chunk) else ""


def _names_a_field(units: list[tuple[str, str]], at: int, own: list[Token], eager: bool) -> bool:
    def edge(index: int, side: int) -> Token:
        kind, unit = units[index] if 0 <= index < len(units) else ("", "")
        tokens = chinese(unit) if kind == "chinese" else english(words_of(unit))
        return tokens[side] if tokens else Token("", Group.UNKNOWN)

    before, after = edge(at - 1, -1), edge(at + 1, 0)
    if before.text in ("named", "called", "名为") and own[0].group is not Group.GRAMMAR:
        return edge(at - 2, -1).concept in _LABELS or not before.text.isascii()
    if before.text in ("中", "里") and edge(at - 2, -1).concept == "cookie":
        before = edge(at - 2, -1)
    label = next((t for t in (before, after) if t.concept in _LABELS), None)
    if label is None or len(english([*words_of(units[at][1]), after.text])) < len(own) + 1:
        return False
    if any(token.group is Group.UNKNOWN for token in own):
        return label is after or not own[0].text.endswith(("ed", "ing"))
    of_a_field = label.concept == "field" or (label.concept == "cookie" and label is before)
    if not eager or not of_a_field or own[0].group is Group.GRAMMAR:
        return False
    if len(own) > 1 or own[0].text == "id":
        return True
    if own[0].concept in _NO_NAMES | _LABELS:
        return False
    ends = label is before and after.group in (Group.GRAMMAR, Group.UNKNOWN)
    if own[0].group in (Group.ACT, Group.PLAIN, Group.FORMAT, Group.HOLDER):
        inflected = own[0].text.endswith(("ed", "ing", "sent", "built", "json"))
        inflected |= own[0].text.endswith("s") and not (ends and own[0].text.endswith("ss"))
        return not inflected and (
            ends or edge(at - 1, -1).concept == "the" or not label.text.isascii()
        )
    return True


def _literal(text: str) -> Iterator[Token]:
    if hive := _HIVE.fullmatch(text):
        yield from english(words_of(hive[1]))
        text = hive[2]
    if re.search(r"(?i)\\Run(Once)?\\?$", text):
        yield Token(text, Group.MARK, "persistence")
    elif text:
        text = text.replace("[.]", ".")
        shapes = (name for name, pattern in _SHAPES.items() if re.fullmatch(pattern, text))
        yield Token(text, Group.LITERAL, "registry_path" if hive else next(shapes, "name"))
