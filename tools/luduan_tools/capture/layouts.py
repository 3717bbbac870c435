"""The named values in a small body that is no form and no plain JSON: XML, lists and wrappers."""

import pyexpat  # noqa: F401  # the parser loads it only when it is first used
import re
from contextlib import suppress
from xml.etree.ElementTree import ParseError, fromstring

from luduan_tools.archives.streams import inflate
from luduan_tools.capture.fields import (
    JSON_IN_BASE64,
    JSON_START,
    Field,
    json_fields,
    nested,
    pairs,
)
from luduan_tools.capture.record import is_text, typed

SMALL = 1 << 16

_NAME = r"[A-Za-z_][\w.\[\]-]{0,63}"
_PAIR = re.compile(rf"({_NAME})(?: ?=(?!=)|:(?= )) *(.*)")
_FORM = re.compile(rf"(?>{_NAME}=[^&\s]*&)++{_NAME}=[^&\s]*|{_NAME}=[^&\s=|;][^&\s|;]*")
_CALLBACK = re.compile(r"(?:/\*\*/)?[\w$.]{1,128}\((\{.*\})\);?", re.DOTALL)
_SHOWN = re.compile(r"css|javascript|image|xhtml")


def fields_of(body: bytes, media_type: str) -> list[Field]:
    if body.startswith(b"\x1f\x8b"):  # with no header to say so
        body, _, fault = inflate(body, SMALL, "gzip")
        if fault:
            return []
        if JSON_START.match(body):
            return list(json_fields(typed(body)))
    if not is_text(body):
        return []
    text = typed(body).lstrip("\ufeff").strip()
    if text.startswith(JSON_IN_BASE64):
        return list(json_fields(text))
    if call := _CALLBACK.fullmatch(text):
        return list(json_fields(call[1]))
    if _SHOWN.search(media_type):
        return []
    if text.startswith("<"):
        return _xml(text) if "html" not in media_type or text.startswith("<?xml") else []
    return list(pairs(body.strip(), "form")) if _FORM.fullmatch(text) else _listed(text)


def _xml(text: str) -> list[Field]:
    """Attributes, and elements that hold only text. Entities of its own could make it a bomb."""
    found: list[tuple[str, str]] = []
    with suppress(ParseError, ValueError):
        for element in fromstring(text).iter() if "<!ENTITY" not in text else ():
            found += element.attrib.items()
            if not len(element) and element.text:
                found.append((element.tag, element.text.strip()))
    return [
        f for name, value in found for f in nested(Field("xml", name.rpartition("}")[2], value))
    ]


def _listed(text: str) -> list[Field]:
    """Nothing but `name=value` or `name: value`, on lines of their own or between marks."""
    for mark in "\n|;":
        pieces = (piece.strip() for piece in text.split(mark))
        found = [_PAIR.fullmatch(piece) for piece in pieces if piece[:1] not in "#[;"]
        if mark in text and found and all(found):
            return [f for pair in found if pair for f in nested(Field("text", pair[1], pair[2]))]
    return []
