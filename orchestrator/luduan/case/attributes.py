"""Shows facts and members as findings, and reads the attributes of a finding by name."""

import re
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import urlsplit

from luduan.case.forms import CONSTANT
from luduan_tools.contract.actions import Action, Execution, Result
from luduan_tools.contract.findings import Basis, Finding, Location

_GAP = "{?}"  # stands in a value for the part that is not known
_DEFAULT_PORTS = {"http": 80, "https": 443, "ftp": 21, "ws": 80, "wss": 443}


def of_kinds(kinds: Sequence[str], action: Action, result: Result) -> Iterator[Finding]:
    """`imports.*` names the entries of a fact that is a table, and `member` the files inside."""
    facts = result.facts
    if action.tool == "identify" and result.execution is Execution.COMPLETED:
        facts = facts | {"sha256": action.sample}
    if facts.get("password") == "given":  # it is known only if it was the one found elsewhere
        tried = action.params.get("passwords", ())
        facts = facts | {"password": tried[0] if len(tried) == 1 else None}
    for kind in kinds:
        name = kind.removesuffix(".*")
        if kind == "member":
            yield from (_stated(kind, member.model_dump()) for member in result.members)
        elif kind == name:
            yield from (_stated(name, each) for each in _each(facts.get(name)))
        else:
            for key, values in (facts.get(name) or {}).items():
                for each in _each(values):
                    yield _stated(name, each, name=key, entry=f"{key} {each}")
    yield from (finding for finding in result.findings if finding.kind in kinds)


def attribute(finding: Finding, name: str) -> str | None:
    """`value`, a key of `about` or of the location, or a part of a URL, such as `url.host`."""
    if name in ("value", "kind"):
        return str(getattr(finding, name))
    if name == "value.length":
        digits = finding.about.get("encoding") == "hex" or re.fullmatch(CONSTANT, finding.value)
        return str(len(finding.value.removeprefix("0x")) // 2 if digits else len(finding.value))
    if name == "chain":
        return "\n".join(finding.chain)
    if name.startswith("url."):
        return _url_part(finding.value, name.removeprefix("url."))
    value = finding.about.get(name)
    if value is None and name in Location.model_fields:
        value = getattr(finding.where, name)
    return None if value is None else _text(value)


def known_in_part(finding: Finding, name: str) -> Finding:
    """A URL whose end is unknown still has a host, and an unknown header has its author."""
    if finding.basis is Basis.UNKNOWN and name == "class":
        return finding.model_copy(update={"basis": Basis.USED})
    if finding.basis is not Basis.UNKNOWN or finding.kind != "url" or not name.startswith("url."):
        return finding
    start = finding.value.partition(_GAP)[0]
    settled = r"[^?#]+[?#]" if name in ("url.path", "url.file") else r"\w+://[^/?#]+[/?#]"
    if name == "url.query" or start == finding.value or not re.match(settled, start):
        return finding
    chain = (*finding.chain, f"the rest depends on {finding.about.get('depends_on')}")
    return finding.model_copy(update={"basis": Basis.USED, "chain": chain})


def helped_to_make(key: Finding, made: Finding) -> bool:
    """Whether the chain of either names the other. A cipher API is named by its algorithm alone."""
    steps, algorithm = "\n".join(made.chain), re.escape(str(key.about.get("algorithm")))
    by_api = "api" in key.about and re.search(f"(?i)crypted with .*{algorithm}", steps)
    named = re.search(rf"\b{key.kind} {re.escape(key.value)}[,)]", steps)
    gave = re.fullmatch(r"gave .(.+?)['\"]?, which reached (.*)", "".join(key.chain[-1:]))
    part = gave and gave[1] in repr(made.value) and gave[2] == made.about.get("api")
    return bool(by_api or named or part)


def _each(fact: Any) -> list[Any]:
    return fact if isinstance(fact, list) else [] if fact is None else [fact]


def _text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _stated(kind: str, value: Any, **about: str | int) -> Finding:
    """The plain fields of an object become its attributes."""
    if isinstance(value, dict):
        about |= {k: _text(v) for k, v in value.items() if isinstance(v, str | int | float)}
        value = value.get("name", value.get("subject", kind)) or "(no name)"
    return Finding(kind=kind, value=_text(value), basis=Basis.STATED, where=Location(), about=about)


def _url_part(url: str, part: str) -> str | None:
    try:
        split = urlsplit(url)
        host, port = split.hostname, split.port
    except ValueError:
        return None
    if not host:
        return None
    usual = port or _DEFAULT_PORTS.get(split.scheme)
    address = split.netloc.rpartition("@")[2]
    parts = {
        "scheme": split.scheme,
        "username": split.username,
        "password": split.password,
        "host": address.rpartition(":")[0].strip("[]") if port else address.strip("[]"),
        "port": port,
        "port_or_default": usual,
        "endpoint": address if port else usual and f"{address}:{usual}",
        "origin": f"{split.scheme}://{address}",
        "path": split.path,
        "file": split.path.rpartition("/")[2],
        "query": split.query,
    }
    return str(parts[part]) if parts[part] else None
