"""Opens e-mail: attachments, and the bodies and headers whose encoding hides them from a scan."""

import codecs
import re
from collections.abc import Iterator
from email import errors, message_from_bytes
from email import parser as parser  # message_from_bytes imports it only when called
from email.message import Message
from itertools import pairwise

from luduan_tools.archives import charsets
from luduan_tools.archives.allowance import Allowance
from luduan_tools.archives.streams import Expanded, Fault
from luduan_tools.archives.unpack import Params
from luduan_tools.contract.findings import Item, Member, Skipped
from luduan_tools.formats import FORMATS
from luduan_tools.scan.sniff import sniff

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
    def set_raw(self, name: str, value: str) -> None:
        """Headers may be in UTF-8 (RFC 6532), which the library would give back as blots."""
        super().set_raw(name, charsets.decoded(value.encode("utf-8", "surrogateescape"), None))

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
        headers += [_header(key, text) for key, text in part.raw_items() if "=?" in text]
        if not part.is_multipart():
            yield from _leaf(part, f"(part {number})", allowance, unclosed and part is parts[-1])
        for margin in filter(None, (part.preamble, part.epilogue)):
            if not FORMATS[sniff(outside := margin.encode("ascii", "surrogateescape"))].plain:
                yield from _report(allowance, f"(margin of part {number})", outside)
        if _has(part, *_STRUCTURE_DEFECTS):
            yield Skipped("the message is malformed or cut short")
    if headers:
        yield Member("(decoded headers)", b"".join(headers))


def _header(name: str, text: str) -> bytes:
    plain, raw = f"{name}: {charsets.words(text)}\n".encode(), charsets.word_bytes(text)
    return plain if raw in plain else b"%b%b\n" % (plain, raw)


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
        raw = content
        content = charsets.decoded(raw, str(part.get_param("charset"))).encode(errors="replace")
        if raw == content and transfer in _VISIBLE:
            return
        if raw != content and transfer in _HIDING:  # the character set may be misnamed
            yield from _report(allowance, f"{label[:-1]} as sent)", raw)
    yield from _report(allowance, name or label, content, fault)


def _file_name(part: Message) -> str:
    name = part.get_param("filename", header="content-disposition") or part.get_param("name") or ""
    return charsets.parameter_text(name)


def _report(
    allowance: Allowance, name: str, content: bytes, fault: Fault | None = None
) -> Iterator[Item]:
    fault = Fault.TOO_LARGE if len(content) > allowance.room else fault
    return allowance.report(name, Expanded(content, 0, fault))
