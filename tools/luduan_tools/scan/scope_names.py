"""How scopes are written. This imports no parser, so a command can check its arguments with it."""

import re

FORMS = (
    "file, range:START-END, section:NAME, resource:NAME, resource:TYPE/NAME, resources, overlay, "
    "user-strings, dex-strings, app-strings"
)
ANDROID_SCOPES = ("dex-strings", "app-strings")
STRING_SCOPES = ("user-strings", *ANDROID_SCOPES)  # each region is one whole string

_NAMED = re.compile(r"(?s)file|resources|overlay|(?:section|resource):.+")
_NUMBER = r"\s*(0[xX][0-9a-fA-F]{1,16}|[0-9]{1,20})\s*"
_RANGE = re.compile(f"range:{_NUMBER}-{_NUMBER}")


def check_scope(text: str) -> None:
    """Raise ValueError unless `text` is a scope."""
    if text.startswith("range:"):
        parse_range(text)
    elif text not in STRING_SCOPES and not _NAMED.fullmatch(text):
        raise ValueError(f"{text!r} is not a scope. The forms are: {FORMS}")


def parse_range(text: str) -> tuple[int, int]:
    """The first offset of a range, and the one after its last."""
    if found := _RANGE.fullmatch(text):
        start, end = (int(n, 16 if "x" in n.lower() else 10) for n in found.groups())
        if start < end:
            return start, end
    raise ValueError(
        f"{text!r} is not a range. Write range:START-END with START below END, which is left out, "
        "in decimal or hex, such as range:0x400-0x600"
    )
