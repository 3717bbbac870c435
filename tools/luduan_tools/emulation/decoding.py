"""What traced runs add to a report: chains of evidence, keys, and strings that reach no use."""

import re
from collections.abc import Iterator
from itertools import pairwise

from luduan_tools.contract.findings import Basis, Finding, Location
from luduan_tools.emulation.agreement import Value
from luduan_tools.emulation.call import to_bytes
from luduan_tools.emulation.places import Places
from luduan_tools.emulation.provenance import Provenance
from luduan_tools.emulation.record import Run
from luduan_tools.emulation.trace import trace
from luduan_tools.emulation.world import World
from luduan_tools.meaning.keys import shown
from luduan_tools.meaning.labels import labelled

_MAX_TRACES = 6
_MAX_DECODED = 300


class Decoding:
    def __init__(self, places: Places) -> None:
        self.places, self.runner, self.program = places, places.runner, places.program
        self.keys: dict[tuple[str, str], Finding] = {}
        self._traced: dict[Run, Provenance] = {}

    def _trace(self, run: Run) -> Provenance | None:
        affordable = self.runner.spent + run.steps / self.runner.budget < 1
        if run not in self._traced and len(self._traced) < _MAX_TRACES and affordable:
            self._traced[run] = Provenance(self.places, trace(self.runner, run.world))
        return self._traced.get(run)

    def _provenance(self, value: Value) -> Provenance | None:
        run, use = value.sightings[0]
        holding = (found for found in self._traced.values() if use in found.trace.run.uses)
        return next(holding, None) or self._trace(run)

    def stands_alone(self, value: Value, text: str) -> bool:
        """Whether the program holds, or has made, part of a value as a string of its own."""
        content = to_bytes(text)
        if self.places.find(b"\0" + content + b"\0") is not None:
            return True
        offset = self.places.find(content + b"\0")
        if offset and not 0x20 <= self.program.data[offset - 1] < 0x7F:
            return True
        provenance = self._provenance(value)
        return any(made.content == content for made in (provenance.made if provenance else ()))

    def steps(self, value: Value, forms: list[bytes], used_as: str | None) -> list[str]:
        """How a value came to be. If it is in use, the keys behind it are kept."""
        if not (provenance := self._provenance(value)):
            return []
        origin = provenance.of(forms)
        secrets = origin.secrets if used_as else []
        if secrets and not origin.stored:
            # A program may hide a value under a random key for a while; another world shows it.
            traced = provenance.trace.run.world.index
            others = [run for run, _ in value.sightings if run.world.index != traced]
            second = self._trace(others[0]) if others else None
            secrets = [found for found in secrets if second and found in second.of(forms).secrets]
        for secret, algorithm, function in secrets:
            text, form = shown(secret)
            address = function - self.program.bias if function else value.use.site
            finding = Finding(
                kind=secret.kind,
                value=text,
                basis=Basis.USED,
                where=self.places.location(address),
                about={"algorithm": algorithm, **form},
                chain=(*origin.steps, f"gave {used_as!r:.200}, which reached {value.use.api}"),
            )
            self.keys.setdefault((secret.kind, text), finding)
        return origin.steps

    def strings(self, first: Run, used: list[str]) -> Iterator[Finding]:
        """Strings that were built and reached no use, and the settings among them."""
        if not self._traced:
            self._trace(first)
        found: dict[str, int] = {}
        for provenance in self._traced.values():
            for text, function in provenance.strings():
                if _worth_showing(text, provenance.trace.run.world):
                    found.setdefault(text, function)
        longest = sorted(found, key=len, reverse=True)[:_MAX_DECODED]
        for text in longest:
            partial = any(text != other and text[:-2] in other for other in longest)
            if not partial and not any(_repeats(text, value) for value in used):
                address = found[text] - self.program.bias
                where = self.places.location(address) if found[text] else Location()
                yield Finding(kind="decoded", value=text, basis=Basis.SEEN, where=where)
                yield from _settings(text, where, used)


def _settings(text: str, where: Location, used: list[str]) -> Iterator[Finding]:
    for kind, label, value in labelled(text):
        if not re.fullmatch(r"[\w.-]+", label):
            continue  # a line of help
        # A setting counts once the program is seen to do something with it.
        taken = any(re.search(rf"(?<!\w){re.escape(value)}(?!\w)", other) for other in used)
        yield Finding(
            kind=kind,
            value=value,
            basis=Basis.USED if taken else Basis.SEEN,
            where=where,
            about={"label": label},
            chain=(f"decoded at run time under the label {label!r}",),
        )


def _repeats(text: str, value: str) -> bool:
    """Whether it is part of a reported value, or that value with a few stray bytes."""
    return text.strip() in value or (value in text and len(text) <= len(value) + 4)


def _worth_showing(text: str, world: World) -> bool:
    counting = 2 * sum(ord(b) - ord(a) in (0, 1) for a, b in pairwise(text)) > len(text)
    wordy = sum(mark.isalnum() for mark in text) >= 0.6 * len(text)
    return len(text) >= 6 and wordy and not counting and not world.source_in(text)
