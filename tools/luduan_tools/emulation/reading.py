"""Values that a program names in what it prints, sends, formats, looks up or returns."""

import re
from collections.abc import Iterator

from luduan_tools.emulation.naming import SHAPED, URL, is_value, recast, setting, under
from luduan_tools.emulation.prose import StandsAlone, prose
from luduan_tools.emulation.record import LABELLED, LISTED, RESULT, RETURNED, SENT, Use
from luduan_tools.meaning.labels import pairs

_REQUEST = re.compile(r"([A-Z]{3,8}) (\S+) HTTP/\d\.\d\r?\n")
_HEADER = re.compile(r"^([\w-]+):[ \t]*(.*?)\s*$", re.MULTILINE)
_COMMAND = re.compile(r"^(USER|PASS|NICK|MAIL FROM:|RCPT TO:) ?<?([^\s>]+)", re.MULTILINE)
_COMMAND_KINDS = {"USER": "username", "NICK": "username", "PASS": "password"}
_FETCHER = re.compile(
    r"(?i)\b(?:wget|curl|certutil|bitsadmin|mshta|iwr|irm|Invoke-(?:WebRequest|RestMethod)"
    r"|Download(?:String|File|Data))\b"
)


def read(use: Use, stands_alone: StandsAlone) -> Iterator[Use]:
    """The values of reportable kinds that a use amounts to."""
    about = dict(use.about)
    if use.kind == LABELLED:
        then = about.get("then", "")  # a lone space means that another conversion follows
        found = setting(use, about["label"], use.value, then)
        yield from (u for u in found if u.kind in SHAPED or (then != " " and is_value(u, then)))
    elif use.kind == LISTED:
        yield from (u for u in under(use, about["label"], use.value) if u.kind in SHAPED)
    elif use.kind == RETURNED:
        method = re.sub(r"^Java_.*_(?!1)", "", use.api.partition("__")[0]).replace("_1", "_")
        yield from under(use, method, use.value)
        yield use._replace(kind="decoded")
    elif use.kind == SENT:
        yield from _sent(use, about)
    elif use.kind != RESULT:
        yield use
        if use.kind in ("output", "message"):
            yield from prose(use, stands_alone)
        elif use.kind == "command" and _FETCHER.search(use.value):
            yield from (recast(use, "url", url) for url in URL.findall(use.value))


def _sent(use: Use, about: dict[str, str]) -> Iterator[Use]:
    request = _REQUEST.match(use.value)
    head, body = (*re.split(r"\r?\n\r?\n", use.value, maxsplit=1), "")[:2]
    if not request and about.get("part") != "headers":
        head, body = "", use.value
    for name, value in _HEADER.findall(head):
        yield recast(use, "http_header", value, name=name)
        if name.lower() == "authorization":
            value = re.sub(r"(?i)^(?:bearer|token) ", "", value)
        yield from under(use, name, value)
        if request and name.lower() == "host":
            url = (
                request[2]
                if "://" in request[2]
                else f"{about.get('scheme', 'http')}://{value}{request[2]}"
            )
            yield recast(use, "url", url)
    if request:
        yield recast(use, "http_method", request[1])
        if request[2].startswith("/"):
            yield recast(use, "url_path", request[2])
    for command, value in _COMMAND.findall(body):
        yield recast(use, _COMMAND_KINDS.get(command, "email"), value, label=command)
    query = request[2].partition("?")[2] if request else ""
    for label, value in (*pairs(query), *pairs(body)):
        if re.fullmatch(r"[\w.\[\]-]+", label):
            yield recast(use, "field", label)
            # A report to a server names this machine, not the server.
            yield from (
                u for u in under(use, label, value) if u.kind not in ("host", "url", "port")
            )
