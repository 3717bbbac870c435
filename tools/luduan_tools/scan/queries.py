"""How hex and regular-expression queries are written. This imports no parser."""

import re
import warnings

_HEX_DECORATION = re.compile(r"\\x|\b0x|[\s,:{}-]", re.IGNORECASE)
_HEX = re.compile(r"(?:[0-9a-f?]{2})+")


def parse_hex(text: str) -> list[str]:
    """The bytes of a hex query as pairs of lower-case digits, in which `?` is any digit."""
    groups = _HEX_DECORATION.sub(" ", text).lower().split()
    if not all(map(_HEX.fullmatch, groups)):
        raise ValueError(
            f"{text!r} is not hex. Write two digits a byte and ?? for any byte, such as 4d 5a ?? 00"
        )
    digits = "".join(groups)
    pairs = [digits[at : at + 2] for at in range(0, len(digits), 2)]
    if all("?" in pair for pair in pairs):
        raise ValueError(f"the hex query {text!r} needs at least one whole byte")
    return pairs


def parse_regex(text: str, ignore_case: bool = False) -> re.Pattern[str]:
    """Compile a query in the syntax of Python's `re`."""
    # Under Unicode's rules, `\w` would match nearly any two bytes read as UTF-16.
    flags = (re.ASCII if text.isascii() else 0) | (re.IGNORECASE if ignore_case else 0)
    try:
        with warnings.catch_warnings(action="error"):  # `[[:alpha:]]` only warns, and then misses
            pattern = re.compile(text, flags | re.MULTILINE)
    except (re.error, Warning, OverflowError, RecursionError, ValueError) as error:
        raise ValueError(
            f"{text!r} is not a regular expression in Python's syntax: {error}"
        ) from None
    if pattern.fullmatch(""):
        raise ValueError(f"the regular expression {text!r} matches empty text, so every file")
    return pattern
