"""Whether a value is text of its kind. A buffer that was never decoded, or only half, is not."""

import encodings.gb2312  # noqa: F401  (a confined process cannot load a codec later)
import re

from luduan_tools.emulation.call import to_bytes
from luduan_tools.emulation.record import SENT, Use

HOLE = "{?}"

_SHAPES = {
    kind: re.compile(shape)
    for kind, shape in {
        "url": r"(?:[A-Za-z][\w+.-]+://[\w\[@:.\]%-]+|[\w-]+(?:\.[\w-]+)+(?::\d+)?)(?:[/?#]\S*)?|file:.*",
        "host": r"[\w-]+(?:\.[\w-]+)*\.?|\[?[0-9A-Fa-f:.]+\]?",
        "port": r"[1-9]\d{0,4}",
        "http_method": r"[A-Z-]+",
        "function": r"[\w@?$.]+",
    }.items()
}
_NOT_CHINESE = frozenset({"url", "host", "port", "function"})


def readable(use: Use) -> str | None:
    """The value as it should be shown, or None if it cannot be one of its kind."""
    text = use.value
    if re.search("[\udc80-\udcff]", text) and use.kind not in _NOT_CHINESE:
        text = _chinese(text)
    plain = re.sub("[\t\r\n\x1b\xa0\u3000]", "", text)
    if not plain.isprintable() or "(null)" in text:
        return None
    shape = _SHAPES.get(use.kind)
    return text if not shape or shape.fullmatch(text) else None


def spoiled(use: Use) -> str:
    """A value that is not readable, with a hole from where it stops being text."""
    sound = re.match(r"[ -~]*[ =:]", use.value) if use.kind in ("output", SENT) else None
    return (sound[0] if sound else "") + HOLE


def _chinese(text: str) -> str:
    """A narrow string that is not UTF-8 may be in the code page of Chinese Windows."""
    try:
        decoded = to_bytes(text).decode("gb2312")
    except UnicodeDecodeError:
        return text
    # Text that is XORed with a high byte also makes pairs, but few of the common characters.
    leads = [mark.encode("gb2312")[0] for mark in decoded if not mark.isascii()]
    common = sum(lead in (0xA1, 0xA3) or 0xB0 <= lead <= 0xD7 for lead in leads)
    return decoded if common >= 0.9 * len(leads) else text
