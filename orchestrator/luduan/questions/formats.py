"""Reads how a question wants its answer written, from its words and its example."""

import re
from collections.abc import Iterator

from luduan.questions.gist import Gist
from luduan.questions.subjects import Subject

DATE = "%Y-%m-%d %H:%M:%S"
BEIJING = 8

_HIVES = {"hkcu", "hklm", "hkcr", "hku"}
_PREFIXES = {"prefixed", "scheme", "http", "hive", *_HIVES}  # those that can be left off
_SERVERS = (None, "server", "endpoint", "c2", "host", "domain", "ip", "url")
_HOST = r"[\w*-]+(?:(?:\.|\[\.\])[\w*-]+)+"
_SERVER_EXAMPLES = {
    "host_and_port": rf"(?i)(?:{_HOST}|\w+)\s*:\s*(?:\d+|port|端口|[x*]+)",
    "url": r"\w+://[^/\s]+/\S+",
    "origin": r"\w+://[^/\s]+/?",
    "host": _HOST,
}
# The joints that an example may have before it shows several values in one answer.
_SINGLE = {"endpoint": 1, "port": 0, "ip": 0, "domain": 0, "host": 0}
_WRAPPED = re.compile(r"(\w+)\{(.*)\}")
_DATE_PART = re.compile(r"(?i)\d+|y{2,4}|m{2}|d{2}|h{2}|s{2}")
_PLACEHOLDER = re.compile(r"(?i)[x*_ ]*|string|text|name|abc\w*|.*\s.*|.*[^\x00-\x7f].*")


def refocus(gist: Gist) -> None:
    """An example or an aside says which part of a server is meant: `example.com:80`, "(URL)"."""
    focus = gist.focus
    if focus.head not in _SERVERS or (
        not focus.head and not focus.span & {"address", "where", "computer"}
    ):
        return
    example = _WRAPPED.sub(r"\2", gist.example)
    shapes = (name for name, shape in _SERVER_EXAMPLES.items() if re.fullmatch(shape, example))
    head = next(shapes, None)
    hinted = [name for name in ("url", "ip", "domain", "host") if name in gist.hinted]
    if hinted and gist.hinted >= {"scheme", "path"}:
        head = "url"
    elif hinted and "port" in gist.hinted and "url" not in hinted:
        head = "host_and_port"
    elif hinted and not head and focus.head in (None, "server", "endpoint", "c2"):
        head = hinted[0] if len(hinted) == 1 or hinted[0] == "url" else "host"
    if head == "origin" and focus.head not in ("host", "domain", "ip"):
        head = "url"
    if head and not (head == "host" and focus.head in ("domain", "ip", "url")):
        gist.focus, gist.restated = focus.on(head), None
        gist.said[head] = gist.said.get(head, "")


def forms_for(subject: Subject, gist: Gist) -> list[str] | None:
    """The forms to apply, in order, or None if what is asked for cannot be done."""
    said, example = set(gist.said) | gist.hinted, gist.example
    wrapped = _WRAPPED.fullmatch(example)
    if wrapped:
        example = wrapped[2]
    several = (
        subject.kind in _SINGLE
        and len(re.findall(r"\w[:/|,_](?!/)\w", example)) > _SINGLE[subject.kind]
    )
    trimmed = "part" in gist.without and not gist.without & _PREFIXES
    in_base64 = "in_base64" in gist.said and not said & {"cipher", "write", "embed"}
    several |= subject.kind == "login_pair" and not re.fullmatch(r"\w+:\w+", example)
    if several or "unwritten" in said or (trimmed and not subject.short):
        return None
    if in_base64 and not subject.binary:
        return None  # it may be wanted so, or be hidden so
    if subject.nature == "time":
        forms = list(_time(said, example, gist.zone))
    else:
        forms = [*_parts(subject, gist, said, example), *_notation(subject, gist, said, example)]
    letters = re.sub(r"^0x|[^A-Za-z]", "", example)
    in_hex = subject.nature == "hex" or any(form.startswith(("0x", "hex")) for form in forms)
    shouted = in_hex and letters.isupper() and not _PLACEHOLDER.fullmatch(letters.lower()[:2])
    if "upper" in said or (shouted and "lower" not in said):
        forms.append("upper")
    elif "lower" in said:
        forms.append("lower")
    if "defanged" in said or re.search(r"hxxp|\[\.\]", example):
        forms.append("defanged")
    return [*forms, f"wrap:{wrapped[1]}"] if wrapped else forms


def _parts(subject: Subject, gist: Gist, said: set[str], example: str) -> Iterator[str]:
    """How much of a path, URL or class name is wanted."""
    without, telling = gist.without, not _PLACEHOLDER.fullmatch(example)
    if subject.kind == "registry" and not without & {"hive", *_HIVES}:
        if re.match(r"(?i)HK(?!EY)", example):
            yield "short_hive"
        elif example.upper().startswith("HKEY") or {"including", "hive"} <= said:
            yield "hive"
        elif "including" in said and (hives := gist.hinted & _HIVES):
            yield "short_hive" if any(len(gist.said[hive]) <= 4 for hive in hives) else "hive"
        elif "full" in said and not (telling or said & _HIVES):
            yield "hive"
    if subject.kind.endswith("url") or subject.kind.startswith("server"):
        if without & {"scheme", "http"} or re.fullmatch(rf"{_HOST}(:\d+)?/\S+", example):
            yield "no_scheme"
        if without & {"query_string", "field"}:
            yield "no_query"
    if subject.short == "last_part" and re.fullmatch(r"L\w+(/\w+)+;?", example):
        yield "smali"
    elif subject.short:
        paths = subject.short == "base_name"
        if telling:
            short = not re.search(r"[\\/]" if paths else r"\.", example)
        else:
            by_name = paths and "name" in gist.focus.span | gist.hinted and "path" not in said
            by_name &= "path" not in gist.focus.span and "full" not in said
            short = (
                by_name
                or "short" in said
                or bool(without & {"path", "directory", "package", "part"})
            )
        if short:
            yield subject.short


def _notation(subject: Subject, gist: Gist, said: set[str], example: str) -> Iterator[str]:
    numeric = subject.nature != "text" or subject.binary
    in_hex = "hex" in said or "hex_encoded" in gist.hinted
    units = [
        u for c, u in (("milliseconds", "ms"), ("seconds", "s"), ("minutes", "min")) if c in said
    ]
    if subject.kind == "interval" and units:
        yield f"unit:{units[0]}"
    if subject.kind == "key_size":
        yield from ["times:8"] * bool(said & {"in_bits", "bits"})
    elif subject.kind == "mac":
        yield from ["dashes"] * ("-" in example) + ["upper"] * bool(re.search("[A-F]", example))
    elif not numeric:
        return
    elif (digits := re.fullmatch(r"0[xX](\w*|\*+)", example)) or "prefixed" in said:
        padded = digits and digits[1].startswith("0")
        yield f"0x:{len(digits[1])}" if digits and padded else "0x"
    elif "colons" in said or re.fullmatch(r"\w\w(:\w\w)+(:?\.*|:…)", example):
        yield "pairs::"
    elif re.fullmatch(r"\w\w( \w\w){2,}", example):
        yield "pairs: "
    elif "decimal" in said:
        yield "decimal"
    elif in_hex:
        bare = example or "prefixed" in gist.without
        yield from subject.forms if subject.forms and not bare else ["hex"]
    elif "in_base64" in (gist.hinted if "cipher" in said else said):
        yield "base64"
    elif "ascii" in gist.hinted and subject.binary:
        yield "plain"
    elif subject.kind == "key" and re.fullmatch(r"\d{1,3}|[0-9a-fA-F]{2}", example):
        yield "decimal" if example.isdigit() else "hex"
    elif not example.isdigit():
        yield from subject.forms


def _time(said: set[str], example: str, zone: float | None) -> Iterator[str]:
    if said & {"hex", "prefixed"} or example.startswith("0x"):
        yield "epoch:#x"
        return
    if said & {"epoch", "decimal"} or re.fullmatch(r"\d{9,10}", example):
        yield "epoch"
        return
    if hours := zone or BEIJING * ("beijing" in said):
        yield f"zone:{hours}"
    yield f"date:{_date_pattern(example) or DATE}"


def _date_pattern(example: str) -> str | None:
    if re.fullmatch(r"\d{8}|\d{14}", example):
        return "%Y%m%d%H%M%S"[: len(example) - 2]
    example = re.sub(r"(?i)\s*(,.*|UTC.*|GMT.*)", "", example)
    parts = _DATE_PART.findall(example)
    if not 3 <= len(parts) <= 7:
        return None
    if len(parts[0]) == 4:
        codes = "YmdHMSf"
    elif len(parts[2]) == 4:
        month_first = parts[0].lower() == "mm" or (parts[1].isdigit() and int(parts[1]) > 12)
        codes = "mdYHMSf" if month_first else "dmYHMSf"
    else:
        codes = "HMSf" if ":" in example[:3] and len(parts) <= 4 else "ymdHMSf"
    left = iter(codes)
    return _DATE_PART.sub(lambda _: f"%{next(left)}", example.replace("%", ""))
