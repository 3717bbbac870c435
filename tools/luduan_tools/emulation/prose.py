"""Finds the labelled values in a line that a program prints or shows."""

import re
from collections.abc import Callable, Iterator

from luduan_tools.emulation.naming import SHAPED, URL, is_value, setting, under
from luduan_tools.emulation.record import Use
from luduan_tools.emulation.shapes import HOLE
from luduan_tools.meaning.labels import kinds_for, pairs

# Whether the program holds this text as a string of its own.
StandsAlone = Callable[[str], bool]

_WORD = re.compile(r"[!-~]+")
_TRIM = re.compile(r"""^[\[<("']+|(?:\.{2,}|[\]>)"',;:.!])+$""")
_JOINED = re.compile(r"([\w.-]+(?==)|[\w-]+(?=:)|[\w.-]+(?=:\D))[=:](?!//|=*$)(.+)")
_SPACED = frozenset({"user_agent", "command", "file", "directory", "service", "setting"})
_SPACED_HEX = re.compile(r"[0-9A-Fa-f]{2}(?:[ ,-] ?[0-9A-Fa-f]{2}\b){7,}")
_AGENT = re.compile(r"[\w.-]+/[\w.]+(?: \([^()]*\)| [\w.-]+/[\w.]+)+")  # RFC 9110, 10.1.5
_HELP = re.compile(r"(?i)\s*(?:--?[a-z]|usage\b|用法)")
_IDENTIFIER = re.compile(r"(?=.*[A-Za-z])(?=.*(?:[\d_\\]|[a-z][A-Z]))(?!0x).{4,}")


def prose(use: Use, stands_alone: StandsAlone) -> Iterator[Use]:
    """Each word of a line, under the words between it and the value before it."""
    text, start = use.value, 0
    if _HELP.match(text):
        return
    if text.startswith(('{"', "<")) or re.search(r"=[^=]*[;&|]\w+=", URL.sub("", text)):
        for label, value in pairs(text):
            yield from setting(use, label, value)
        return
    for word in _WORD.finditer(text):
        if word.start() < start:
            continue
        label, value = text[start : word.start()], _TRIM.sub("", word[0])
        whole = word[0].lstrip("[<(\"'")
        # Marks at its end are the sentence's, unless the program holds them with the value.
        if whole != value and kinds_for(label) and HOLE not in whole and stands_alone(whole):
            value = whole
        if dumped := _SPACED_HEX.match(text, word.start()):
            value = re.sub(r"\W", "", dumped[0])
        if joined := _JOINED.fullmatch(value):
            label, value = label + joined[1], joined[2].strip("\"'")
        if "://" not in value and not joined and "." in value.partition("/")[0]:
            value = value.partition("/")[0]
        assigned = bool(joined) and "=" in word[0]
        named = assigned or label.rstrip().endswith((":", "="))
        for found in (setting if named else under)(use, label, value, text[word.end() :]):
            if found.kind not in SHAPED and HOLE not in value and not dumped:
                rest = text[text.find(value, word.start()) :]
                found = _delimited(found, rest, assigned, stands_alone)
                if not is_value(found, rest[len(found.value) :]):
                    continue
            if found.value:
                yield found
                start = (dumped or word).end()


def _delimited(found: Use, rest: str, assigned: bool, stands_alone: StandsAlone) -> Use:
    """A value of no fixed shape, which starts the rest of the line; it is empty if in doubt."""
    ends = [match.start() for match in re.finditer(r"[ ,;)\]\"']|$", rest)][:12]
    if text := next((rest[:end] for end in reversed(ends) if stands_alone(rest[:end])), None):
        after = re.match(r" (\S{3,})", rest[len(text) :])
        if after and not kinds_for(after[1]) and stands_alone(after[1]):
            # Another string follows with no label of its own, and may be more of the same value.
            text = rest if found.kind == "command" and stands_alone(rest[len(text) + 1 :]) else ""
        return found._replace(value=text)
    if found.kind == "user_agent" and not assigned and _AGENT.fullmatch(rest):
        return found._replace(value=rest)
    if "@" in found.value and stands_alone(found.value.partition("@")[0]):
        return found._replace(value="")
    # "user agent Mozilla/5.0 (X11)" goes on past the word.
    whole = found.kind not in _SPACED or len(rest) <= len(found.value) + 1
    certain = whole and (assigned or _IDENTIFIER.fullmatch(found.value))
    return found if certain else found._replace(value="")
