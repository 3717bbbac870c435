"""Tries the passwords that one exhibit gives away on the locked archives among the others."""

import re
from collections.abc import Iterator, Sequence

from luduan.case.brief import Check
from luduan.jobs.examine import Examiner, brief_of
from luduan.jobs.tree import Node
from luduan.runs.run import Run
from luduan.runs.samples import Sample
from luduan_tools.archives.passwords import LOCKED
from luduan_tools.catalogue import CATALOGUE
from luduan_tools.contract.actions import Result
from luduan_tools.contract.findings import Finding
from luduan_tools.meaning.labels import labelled

MAX_CANDIDATES = 256  # each costs a key derivation, which is slow by design in 7z and RAR
MAX_SOURCES = 50
MAX_NOTE = 1 << 20

_NOTES = ("text", "script", "eml", "pcap", "pcapng")
_LIGHT = (Check(tool="capture"), Check(tool="apk", params={"declarations": True}))
_HEAVY = (Check(tool="emulate"), Check(tool="evaluate"))
_NOTE_CHECK = Check(tool="strings", params={"min_length": 3})
_ANNOUNCED = re.compile(r"(?i)pass|pwd|\bpw\b|secret|unlock|\bkey\b|密码|口令")
_TAG = re.compile(r"</?[a-zA-Z][^<>]{0,200}>")
_WORD = re.compile(r"[!-~]{3,64}")


class Locksmith:
    def __init__(self, run: Run, examiner: Examiner, opening: Check) -> None:
        self._run, self._examiner, self._opening = run, examiner, opening
        self._tried: dict[str, set[str]] = {}

    async def keys(self, nodes: Sequence[Node]) -> dict[str, str]:
        """The password of each locked archive that one can be found for. Cheap sources go first."""
        locked = {
            n.sample.sha256: n.sample for n in nodes if _locks(n.examined.results.get("unpack"))
        }
        found: dict[str, str] = {}
        for heavy in (False, True):
            if not locked or found:
                break
            candidates = await self._candidates([node.sample for node in nodes], heavy)
            for sha256, sample in locked.items():
                tried = self._tried.setdefault(sha256, set())
                fresh = [word for word in candidates if word not in tried][:MAX_CANDIDATES]
                tried.update(fresh)
                if fresh and (password := await self._single_out(sample, fresh)):
                    found[sha256] = password
        return found

    async def _candidates(self, samples: Sequence[Sample], heavy: bool) -> list[str]:
        sources = [(s, check) for s in samples for check in _sources(s, heavy)]
        sources.sort(key=lambda source: source[0].depth)
        ranked: list[tuple[int, str]] = []
        for sample, check in sources[:MAX_SOURCES]:
            result = await self._result(sample, "passwords", check, check.tool)
            ranked += (each for finding in result.findings for each in _offered(finding))
        ranked.sort(key=lambda each: each[0])
        return list(dict.fromkeys(word for _, word in ranked if word))

    async def _single_out(self, sample: Sample, candidates: list[str]) -> str | None:
        """A tool never says which password fitted, so halve the list until one is left."""
        if not await self._opens(sample, candidates):
            return None
        while len(candidates) > 1:
            first, rest = candidates[: len(candidates) // 2], candidates[len(candidates) // 2 :]
            candidates = first if await self._opens(sample, first) else rest
        return candidates[0]

    async def _opens(self, sample: Sample, passwords: list[str]) -> bool:
        check = Check(tool="unpack", params=self._opening.params | {"passwords": passwords})
        result = await self._result(sample, "members", check, repr(passwords))
        return result.facts.get("password") == "given" and not _locks(result)

    async def _result(self, sample: Sample, name: str, check: Check, variant: str) -> Result:
        brief = brief_of(self._run.settings, {name: (check,)})
        return (await self._examiner.examine(sample, brief, variant)).results[check.tool]


def _locks(result: Result | None) -> bool:
    return result is not None and any(cause.endswith(LOCKED) for cause in result.causes)


def _sources(sample: Sample, heavy: bool) -> Iterator[Check]:
    if sample.parent and sample.parent.type == "apk" and sample.type not in _NOTES:
        return  # the app reaches its own code
    checks = _HEAVY if heavy else _LIGHT
    yield from (check for check in checks if sample.type in CATALOGUE[check.tool].reads)
    if sample.type in _NOTES and sample.size <= MAX_NOTE and not heavy:
        yield _NOTE_CHECK


def _offered(finding: Finding) -> Iterator[tuple[int, str]]:
    """What a finding offers as a password, the likeliest with the lowest number."""
    kind, value = finding.kind, finding.value
    if kind == "login":
        yield 0, str(finding.about.get("password", ""))
    elif kind == "password":
        yield 0, value
    elif kind in ("http_field", "http_header", "string_resource"):
        yield 0 if _ANNOUNCED.search(str(finding.about.get("name"))) else 3, value
    elif kind in ("key", "token", "setting", "decoded"):
        yield 1, value
    elif kind in ("string", "mail", "message", "output", "command", "dns_answer"):
        yield from ((0, text) for meaning, _, text in labelled(value) if meaning == "password")
        rank = 1 if _ANNOUNCED.search(value) else 2
        yield from ((rank, word) for word in re.findall(r"[\"'“「](.+?)[\"'”」]", value))
        for word in reversed(_WORD.findall(_TAG.sub(" ", value))):
            bare = word.strip("\"'`,.;:()[]<>")
            yield from ((rank, each) for each in (word, bare, re.sub(r"^-[pP]|^.*?[:=]", "", bare)))
        yield 2, value.strip()
