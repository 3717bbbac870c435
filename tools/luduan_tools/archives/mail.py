"""Opens e-mail: attachments, and the bodies and headers whose encoding hides them from a scan."""

import codecs
import re
from collections.abc import Iterator
from email import errors, message_from_bytes
from email import parser as parser  # message_from_bytes imports it only when called
from email.header import decode_header
from email.message import Message
from encodings import normalize_encoding
from encodings.aliases import aliases
from itertools import pairwise

from luduan_tools.archives.allowance import Allowance
from luduan_tools.archives.streams import Expanded, Fault
from luduan_tools.archives.unpack import Params
from luduan_tools.contract.findings import Item, Member, Skipped
from luduan_tools.formats import FORMATS
from luduan_tools.scan.sniff import sniff

# A message may name any codec, so only these are loaded. Text in another keeps its bytes.
_CODECS = {
    name: codecs.lookup(name).name
    for name in (
        *("ascii", "utf_8", "utf_7", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "latin_1"),
        *("gb18030", "hz", "big5hkscs", "cp932", "euc_jp", "iso2022_jp_ext", "cp949"),
        *("koi8_r", "koi8_u", "cp437", "cp850", "cp866", "cp874", "mac_roman"),
        *(f"cp{number}" for number in range(1250, 1259)),
        *(f"iso8859_{number}" for number in (*range(2, 12), *range(13, 17))),
    )
}
# Mail programs give the old name and write its superset.
_CODECS |= {"gb2312": "gb18030", "gbk": "gb18030", "big5": "big5hkscs", "shift_jis": "cp932"}
_CODECS |= {"iso2022_jp": "iso2022_jp_ext", "euc_kr": "cp949", "tis_620": "cp874"}

_TRANSFER = "Content-Transfer-Encoding"
_VISIBLE = ("", "7bit", "8bit", "binary")
_HIDING = ("base64", "quoted-printable", "x-uuencode", "uuencode", "uue", "x-uue")
_SEPARATOR = re.compile(rb"^From [^\n]*\n(?=[!-9;-~]+:)", re.MULTILINE)
_UUENCODED = re.compile(rb"^begin [0-7]{3,4} [^\n]+\n[!-M][ -`]+\r?$", re.MULTILINE)
_INNER_PADDING = re.compile(r"=\s*[A-Za-z0-9+/]")
_STRUCTURE_DEFECTS = (
    errors.NoBoundaryInMultipartDefect,
    errors.StartBoundaryNotFoundDefect,
    errors.CloseBoundaryNotFoundDefect,
    errors.MissingHeaderBodySeparatorDefect,
)


class _Part(Message):
    def get_content_type(self) -> str:
        """Keep the parser out of an attached message, so that its bytes stay exact."""
        stated = super().get_content_type()
        return "application/x-message" if stated.startswith("message/") else stated


def members(data: bytes, params: Params) -> Iterator[Item]:
    allowance = Allowance(params)
    kind = sniff(data)
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        data = data.decode("utf-16", "replace").encode()
    if b"\n" not in data:
        data = data.replace(b"\r", b"\n")
    data = data.lstrip(codecs.BOM_UTF8 + b" \t\r\n")
    try:
        yield from _mailbox(data, allowance) if kind == "mbox" else _message(data, allowance)
    except RecursionError:
        yield Skipped("the message's parts are nested too deeply to read")


def _mailbox(data: bytes, allowance: Allowance) -> Iterator[Item]:
    spans = [found.span() for found in _SEPARATOR.finditer(data)] or [(0, 0)]
    for number, ((_, start), (stop, _)) in enumerate(pairwise([*spans, (len(data), 0)]), 1):
        yield from _report(allowance, f"message {number}.eml", data[start:stop])


def _message(data: bytes, allowance: Allowance) -> Iterator[Item]:
    headers = []
    parts = list(message_from_bytes(data, _Part).walk())
    unclosed = _has(parts[0], errors.CloseBoundaryNotFoundDefect)
    for number, part in enumerate(parts):
        headers += [f"{key}: {_words(text)}\n" for key, text in part.raw_items() if "=?" in text]
        if not part.is_multipart():
            yield from _leaf(part, f"(part {number})", allowance, unclosed and part is parts[-1])
        for margin in filter(None, (part.preamble, part.epilogue)):
            if not FORMATS[sniff(outside := margin.encode("ascii", "surrogateescape"))].plain:
                yield from _report(allowance, f"(margin of part {number})", outside)
        if _has(part, *_STRUCTURE_DEFECTS):
            yield Skipped("the message is malformed or cut short")
    if headers:
        yield Member("(decoded headers)", "".join(headers).encode("utf-8", "backslashreplace"))


def _has(part: Message, *defects: type[errors.MessageDefect]) -> bool:
    return any(isinstance(defect, defects) for defect in part.defects)


def _leaf(part: Message, label: str, allowance: Allowance, cut: bool) -> Iterator[Item]:
    transfer = re.split(r"[\s;(]", str(part.get(_TRANSFER, "")).strip().lower())[0]
    del part[_TRANSFER]
    part[_TRANSFER] = transfer  # the library decodes nothing if a stray space follows the name
    content = part.get_payload(decode=True)
    assert isinstance(content, bytes)
    name = _file_name(part)
    if transfer not in _VISIBLE + _HIDING:
        yield Skipped(f"{name or label} has a transfer encoding that Luduan does not know")
    fault = Fault.CUT if cut or _has(part, errors.InvalidBase64PaddingDefect) else None
    if _has(part, errors.InvalidBase64LengthDefect):
        # The library gave the text back. Without its odd last character, the rest decodes.
        part.set_payload(re.sub(r"[^A-Za-z0-9+/]", "", str(part.get_payload()))[:-1])
        content, fault = bytes(part.get_payload(decode=True)), Fault.CUT
    elif transfer == "base64" and _INNER_PADDING.search(str(part.get_payload())):
        fault = Fault.DAMAGED  # decoding ends at the first padding
    if _UUENCODED.search(content):
        yield Skipped(f"{name or label} holds a uuencoded file, which Luduan does not decode")
    if not name and sniff(content) in ("text", "empty") and part.get_content_maintype() == "text":
        raw, content = (
            content,
            _text(content, str(part.get_param("charset"))).encode(errors="replace"),
        )
        if raw == content and transfer in _VISIBLE:
            return
    yield from _report(allowance, name or label, content, fault)


def _file_name(part: Message) -> str:
    name = part.get_param("filename", header="content-disposition") or part.get_param("name") or ""
    if isinstance(name, tuple):  # RFC 2231. The library would look up any codec that it names.
        return _text(name[2].encode("latin-1", "replace"), name[0])
    return _words(name)


def _report(
    allowance: Allowance, name: str, content: bytes, fault: Fault | None = None
) -> Iterator[Item]:
    fault = Fault.TOO_LARGE if len(content) > allowance.room else fault
    return allowance.report(name, Expanded(content, 0, fault))


def _words(header: str) -> str:
    """Decode RFC 2047's encoded words."""
    header = _text(header.encode("utf-8", "surrogateescape"), None)
    try:
        pieces = decode_header(header)
    except errors.HeaderParseError:
        return header
    return "".join(
        piece if isinstance(piece, str) else _text(piece, charset) for piece, charset in pieces
    )


def _text(content: bytes, charset: str | None) -> str:
    label = normalize_encoding(charset or "").lower()
    return content.decode(_CODECS.get(aliases.get(label, label), "utf-8"), "backslashreplace")
