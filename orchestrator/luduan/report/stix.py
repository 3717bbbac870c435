"""A run as a STIX 2.1 bundle of observations and notes.

It holds no `indicator` or `malware` object: those assert malice, which Luduan never does.
"""

import base64
import ipaddress
import json
import re
import uuid
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from typing import Any

from luduan.report.answers import describe, place
from luduan.report.defang import defanged
from luduan.report.escape import visible
from luduan.runs.folder import RunFolder
from luduan.runs.results import AskResult, HuntResult, ResultLine, TriageResult
from luduan.runs.scratch import Scratch
from luduan.runs.summary import State, Summary

Object = dict[str, Any]

_OBSERVABLES = uuid.UUID("00abedb4-aa42-466c-9c01-fed23315a9b7")  # STIX 2.1, section 2.9
_LABEL = r"[a-z0-9](?:[a-z0-9-]{0,61}[a-z0-9])?"
_DOMAIN = rf"(?:{_LABEL}\.)+[a-z](?:[a-z0-9-]{{0,61}}[a-z0-9])"
_URL_PART = r"(?:[\w.~!$&'()*+,;=:@/?-]|%[0-9a-f]{2})*"
# kind of finding: type of observable, and the values that the type admits
_TYPES = {
    "url": ("url", rf"[a-z][a-z0-9+.-]*://[\w.-]+(?::\d+)?(?:[/?]{_URL_PART})?(?:#{_URL_PART})?"),
    "domain": ("domain-name", _DOMAIN),
    "host": ("domain-name", _DOMAIN),
    "email": ("email-addr", rf"[\w+-]+(?:\.[\w+-]+)*@{_DOMAIN}"),
    "registry": ("windows-registry-key", r"HKEY_[A-Z_]+\\[ -~]*"),
    "mutex": ("mutex", r"[ -~]+"),
}
_PROPERTIES = {"windows-registry-key": "key", "mutex": "name"}


def stix(folder: RunFolder) -> Iterator[bytes]:
    with closing(_Bundle(folder.summary)) as bundle:
        yield b'{"type": "bundle", "id": "bundle--%s", "objects": [\n' % str(uuid.uuid4()).encode()
        yield json.dumps(bundle.author).encode()
        for item in bundle.objects(folder.results()):
            yield b",\n" + json.dumps(item).encode()
        yield b"\n]}\n"


class _Bundle:
    def __init__(self, summary: Summary) -> None:
        self._summary = summary
        self._time = f"{summary.started:%Y-%m-%dT%H:%M:%S.%f}"[:-3] + "Z"
        self._written = Scratch()
        self.close = self._written.close
        self.author = self._object(
            "identity",
            name="Luduan",
            identity_class="system",
            description=f"Version {summary.versions.get('luduan')}, run {summary.run}",
        )

    def objects(self, lines: Iterable[ResultLine]) -> Iterator[Object]:
        if self._summary.state is not State.FINISHED:
            missing = "What it had not reached is missing from this bundle."
            yield self._note("The run did not finish", [missing], [self.author])
        for line in lines:
            for item in self._of(line):
                if self._written.get(item["id"]) is None:
                    self._written.put(item["id"], b"")
                    yield item

    def _of(self, line: ResultLine) -> Iterator[Object]:
        if isinstance(line, AskResult):
            return self._question(line)
        assert isinstance(line, TriageResult | HuntResult)
        if line.sha256 is None:
            told = [line.path, *_unresolved(line)]
            return iter([self._note("An input could not be read", told, [self.author])])
        return self._triaged(line) if isinstance(line, TriageResult) else self._hunted(line)

    def _triaged(self, line: TriageResult) -> Iterator[Object]:
        seen = [
            _value(found.kind if found.exact else None, found.value)
            for found in line.indicators
            if not found.boilerplate
        ]
        file = _file(line.path, line.sha256, line.identity)
        yield from self._observed([file], seen)
        self._written.put(f"{line.sha256}", file["id"].encode())
        if line.parent and (container := self._written.get(line.parent)):
            yield self._by_author(
                "relationship",
                relationship_type="derived-from",
                source_ref=file["id"],
                target_ref=container.decode(),
            )
        told = [f"Rule {match.rule} matched {place(match.where)}".strip() for match in line.yara]
        if told or line.gap.reasons:
            yield self._note(
                f"Triage: {line.status}", [line.path, *told, *_unresolved(line)], [file]
            )

    def _hunted(self, line: HuntResult) -> Iterator[Object]:
        file = _file(line.path, line.sha256)
        terms = [_value(None, hit.term) for hit in line.hits if hit.term]
        yield from self._observed([file], terms)
        told = [f"Found {describe(x, defanged(x.term or '', None))}" for x in line.hits]
        told = told or [f"The search saw no match in what it read of the scope {line.scope}."]
        yield self._note(f"Hunt: {line.outcome}", [line.path, *told, *_unresolved(line)], [file])

    def _question(self, line: AskResult) -> Iterator[Object]:
        files = {sha256: _file(path, sha256) for sha256, path in line.paths.items()}
        backing = [evidence for evidence in line.cited if evidence.id in line.evidence]
        answers = [_value(e.kind if e.supports == e.value else None, e.supports) for e in backing]
        leads = [_value(None, lead.value) for lead in line.leads]
        sources = [files[s] for s in dict.fromkeys(e.sample for e in backing) if s in files]
        yield from files.values()
        yield from self._observed(sources, answers)
        yield from self._observed([files[x.sample] for x in line.leads if x.sample in files], leads)
        kinds = {evidence.value: evidence.kind for evidence in backing}
        told = [
            f"Question: {line.question}",
            *(f"Answer: {defanged(answer, kinds.get(answer))}" for answer in line.answers),
            *(f"Evidence {e.id}: {line.paths.get(e.sample)} {place(e.where)}" for e in backing),
            *(f"Lead, not established: {defanged(x.value, None)} ({x.why})" for x in line.leads),
            *(f"Conflict: {conflict.description}" for conflict in line.conflicts),
            *line.ruled_out,
            *line.caveats,
            *_unresolved(line),
        ]
        about = [*(sources or files.values()), *answers] or [self.author]
        yield self._note(f"Question: {line.status}", told, about)

    def _observed(self, files: list[Object], values: list[Object]) -> Iterator[Object]:
        if seen := [*files, *values]:
            yield from seen
            yield self._by_author(
                "observed-data",
                first_observed=self._time,
                last_observed=self._time,
                number_observed=1,
                object_refs=_ids(seen),
            )

    def _note(self, abstract: str, lines: list[str], about: list[Object]) -> Object:
        # Platforms render a note as Markdown, in which an indented block is shown as it is.
        content = "\n".join(f"    {defanged(visible(line))}" for line in lines)
        return self._by_author("note", abstract=abstract, content=content, object_refs=_ids(about))

    def _by_author(self, kind: str, **properties: Any) -> Object:
        return self._object(kind, created_by_ref=self.author["id"], **properties)

    def _object(self, kind: str, **properties: Any) -> Object:
        """An id follows from the run and the content, so a second import adds nothing."""
        name = uuid.uuid5(_OBSERVABLES, json.dumps([self._summary.run, kind, properties]))
        times = {"created": self._time, "modified": self._time}
        return _head(kind, uuid.UUID(bytes=name.bytes, version=4)) | times | properties


def _file(path: str, sha256: str | None, facts: dict[str, Any] | None = None) -> Object:
    facts = facts or {}
    known = {"MD5": facts.get("md5"), "SHA-1": facts.get("sha1"), "SHA-256": sha256}
    hashes = {name: digest for name, digest in known.items() if digest}
    name = visible(re.split("[/!]", path)[-1]) or visible(path)
    file = _observable("file", hashes=dict([next(iter(hashes.items()))]), name=name)
    size = {"size": facts["size"]} if facts.get("size") is not None else {}
    return file | {"hashes": hashes} | size


def _value(kind: str | None, text: str) -> Object:
    """What no type of observable admits as it stands is an artifact, which keeps its bytes."""
    if kind in ("ip", "host") and "%" not in text:
        with suppress(ValueError):
            return _observable(f"ipv{ipaddress.ip_address(text).version}-addr", value=text)
    if kind in _TYPES and re.fullmatch(_TYPES[kind][1], text, re.ASCII | re.IGNORECASE):
        name = _TYPES[kind][0]
        return _observable(name, **{_PROPERTIES.get(name, "value"): text})
    payload = base64.b64encode(text.encode()).decode()
    return _observable("artifact", payload_bin=payload) | {"mime_type": "text/plain"}


def _observable(kind: str, **identifying: Any) -> Object:
    canonical = json.dumps(identifying, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return _head(kind, uuid.uuid5(_OBSERVABLES, canonical)) | identifying


def _head(kind: str, name: uuid.UUID) -> Object:
    return {"type": kind, "spec_version": "2.1", "id": f"{kind}--{name}"}


def _ids(objects: list[Object]) -> list[str]:
    return list(dict.fromkeys(item["id"] for item in objects))


def _unresolved(line: ResultLine) -> Iterator[str]:
    return (f"Unresolved: {unmet.reason}" for unmet in line.gap.reasons)
