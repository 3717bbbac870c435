"""Turns the paths that were run into findings."""

import re
import tomllib
from collections.abc import Iterator
from importlib.resources import files
from itertools import pairwise

from luduan_tools.contract.findings import Basis, Finding, Location
from luduan_tools.emulation.agreement import Attribution, Value, values_of
from luduan_tools.emulation.call import to_bytes
from luduan_tools.emulation.entries import (
    MANY,
    Entry,
    assign_slots,
    mark_parents,
    without_preparations,
)
from luduan_tools.emulation.explore import Trial
from luduan_tools.emulation.keys import SEARCHED
from luduan_tools.emulation.provenance import (
    Origin,
    Provenance,
    function_name,
    shown,
    spellings,
    stored_at,
)
from luduan_tools.emulation.reading import read
from luduan_tools.emulation.record import Run, Use
from luduan_tools.emulation.runner import Runner
from luduan_tools.emulation.shapes import HOLE, readable, spoiled
from luduan_tools.emulation.trace import trace
from luduan_tools.emulation.world import UNINITIALISED, World
from luduan_tools.meaning.labels import labelled

_MAX_TRACES = 6
_MAX_DECODED = 300
_NOT_TEXT = "how the program is started: on the path that was run, its bytes were not text"

_RUNTIMES = tomllib.loads(
    files("luduan_tools.emulation").joinpath("runtimes.toml").read_text("utf-8")
)
_NOT_ITS_OWN = {kind: re.compile("|".join(entries.split())) for kind, entries in _RUNTIMES.items()}


class Report:
    def __init__(self, runner: Runner, trials: list[Trial]) -> None:
        self.runner, self.program, self.trials = runner, runner.program, trials
        self.attribution = Attribution(runner)
        self._traced: dict[tuple[Trial, int], Provenance] = {}
        self._secrets: dict[tuple[str, str], Finding] = {}
        self._runs_with: dict[Use, list[Run]] = {}
        for run in runner.runs:
            for use in run.uses:
                self._runs_with.setdefault(use, []).append(run)

    def findings(self) -> list[Finding]:
        entries = without_preparations(self._entries())
        mark_parents(entries)
        assign_slots(entries)
        # Chains and attributions cost runs, so the kinds that are asked about most come first.
        entries.sort(key=lambda entry: entry.use.kind in MANY)
        found = [self._finding(entry) for entry in entries]
        decoded = list(
            self._decoded([finding.value for finding in found if finding.basis is Basis.USED])
        )
        claimed = {
            (finding.kind, finding.value) for finding in found if finding.basis is Basis.USED
        }
        # A decoded setting speaks for its kind only where nothing else does.
        kinds = {finding.kind for finding in found if finding.basis is not Basis.SEEN}
        decoded = [f for f in decoded if f.kind == "decoded" or f.kind not in kinds]
        extra = [f for f in (*self._secrets.values(), *decoded) if (f.kind, f.value) not in claimed]
        return found + extra

    def explain(self, value: Value, content: bytes) -> tuple[list[str], list[Finding]]:
        """The steps behind bytes that are no finding themselves, and any keys not yet reported."""
        before = len(self._secrets)
        steps = self._steps(Entry(value.use, Basis.USED, value), [content])
        return steps, list(self._secrets.values())[before:]

    def _entries(self) -> list[Entry]:
        entries: dict[object, Entry] = {}
        for trial in self.trials:
            for value in values_of(self.runner, trial):
                runs = {run for _, use in value.sightings for run in self._runs_with[use]}
                for use, basis in self._readings(value):
                    key = (
                        use.kind,
                        use.value,
                        basis,
                        tuple(p for p in use.about if p[0] != "label" or use.kind == "setting"),
                    )
                    entry = entries.setdefault(key, Entry(use, basis, value))
                    if "label" in dict(entry.use.about) and "label" not in dict(use.about):
                        entry.use, entry.value = use, value  # an API says more than a label does
                    entry.runs |= runs
                    entry.sites[use.site] = use.api
        used = {key[:2] for key in entries if isinstance(key, tuple) and key[2] is Basis.USED}
        return [e for e in entries.values() if e.basis is not Basis.SEEN or e.use[2:4] not in used]

    def _readings(self, value: Value) -> Iterator[tuple[Use, Basis]]:
        script = value.trial.script
        text = readable(value.use) if value.known else value.use.value
        if text is None and (script.forced or script.start.functions):
            return  # the step that decodes it was probably passed over
        # A program that goes on after a failure uses what the call would have filled in.
        careless = not value.known and script.outcomes and value.use.kind != "output"
        if careless and self.attribution.of(value) == UNINITIALISED:
            return
        whole = value.use._replace(value=text or spoiled(value.use))
        for use in read(whole, lambda word: self._stands_alone(value, word)):
            if use.kind in _NOT_ITS_OWN and _NOT_ITS_OWN[use.kind].fullmatch(use.value):
                continue
            if HOLE in use.value:
                if not script.start.midway and use.kind != "decoded":
                    yield use, Basis.UNKNOWN
            elif readable(use):
                yield (
                    use,
                    Basis.SEEN if script.start.midway or use.kind == "decoded" else Basis.USED,
                )

    def _stands_alone(self, value: Value, word: str) -> bool:
        content = to_bytes(word)
        whole = re.escape(content) + rb"\0(?<![ -~].{%d})" % (len(content) + 1)
        if re.compile(whole, re.DOTALL).search(self.program.data, 0, SEARCHED):
            return True
        provenance = self._provenance(value)
        return bool(provenance) and any(made.content == content for made in provenance.made)  # type: ignore[union-attr]

    def _provenance(self, value: Value) -> Provenance | None:
        run, use = value.sightings[0]
        for provenance in self._traced.values():
            if use in provenance.trace.run.uses:
                return provenance
        return self._trace(value.trial, run)

    def _trace(self, trial: Trial, run: Run) -> Provenance | None:
        key = trial, run.world.index
        affordable = self.runner.spent + run.steps / self.runner.budget < 1
        if key not in self._traced and len(self._traced) < _MAX_TRACES and affordable:
            self._traced[key] = Provenance(self.program, trace(self.runner, run.world))
        return self._traced.get(key)

    def _finding(self, entry: Entry) -> Finding:
        use, value = entry.use, entry.value
        about: dict[str, str | int | bool] = {"api": use.api, **dict(use.about)}
        script = value.trial.script
        chain = []
        if entry.basis is Basis.UNKNOWN:
            about["depends_on"] = _NOT_TEXT if value.known else self.attribution.of(value)
            about.pop("encoding", None)
        else:
            chain = self._origin(entry)
        if script.start.midway:
            about["lead"] = "no path that was run reaches this call"
        elif script.start.functions:
            about["entry"] = function_name(self.program, script.start.functions[-1])
        if script.forced:
            test = script.forced[-1][0] - self.program.bias
            chain.append(f"reached by taking the other side of the test at {test:#x}")
        under = f" under the label {about['label']!r}" if "label" in about else ""
        chain.append(f"reached {use.api} at {use.site:#x}{under}")
        where = self._location(use.site)
        return Finding(
            kind=use.kind,
            value=use.value,
            basis=entry.basis,
            where=where,
            about=about,
            chain=tuple(chain),
            slot=entry.slot,
        )

    def _location(self, address: int) -> Location:
        image = self.program.image
        function = image.function_at(address)
        symbol = None if function is None else image.names.get(function, f"sub_{function:x}")
        return Location(address=max(address, 0), offset=image.offset_of(address), symbol=symbol)

    def _origin(self, entry: Entry) -> list[str]:
        use, value, program = entry.use, entry.value, self.program
        run, whole = value.sightings[0]
        if use.kind in ("port", "interval", "iterations", "algorithm", "http_method"):
            return []
        if program.stores(run.uses[whole], whole.value) or (
            use.kind in MANY and len(use.value) < 4
        ):
            offset = program.image.offset_of(run.uses[whole] - program.bias)
            return [] if offset is None else [stored_at(program, offset)]
        hexadecimal = ("encoding", "hex") in use.about
        return self._steps(
            entry, [bytes.fromhex(use.value)] if hexadecimal else spellings(use.value)
        )

    def _steps(self, entry: Entry, forms: list[bytes]) -> list[str]:
        if not (provenance := self._provenance(entry.value)):
            return []
        origin = provenance.of(forms)
        if entry.basis is Basis.USED and origin.secrets:
            self._keep_secrets(entry, origin, provenance, forms)
        return origin.steps

    def _keep_secrets(
        self, entry: Entry, origin: Origin, provenance: Provenance, forms: list[bytes]
    ) -> None:
        secrets = origin.secrets
        if not origin.stored:
            # A program may hide a value under a random key for a while; another world shows it.
            others = [
                run
                for run, _ in entry.value.sightings
                if run.world.index != provenance.trace.run.world.index
            ]
            second = others and self._trace(entry.value.trial, others[0])
            secrets = [s for s in secrets if second and s in second.of(forms).secrets]
        for secret, algorithm, function in secrets:
            text, form = shown(secret)
            chain = (
                *origin.steps,
                f"gave {entry.use.value[:200]!r}, which reached {entry.use.api}",
            )
            where = self._location(function - self.program.bias if function else entry.use.site)
            about: dict[str, str | int | bool] = {"algorithm": algorithm, **form}
            finding = Finding(
                kind=secret.kind,
                value=text,
                basis=Basis.USED,
                where=where,
                about=about,
                chain=chain,
            )
            self._secrets.setdefault((secret.kind, text), finding)

    def _decoded(self, used: list[str]) -> Iterator[Finding]:
        """Strings that were built and reached no use, and the settings among them."""
        if not self._traced:
            self._trace(self.trials[0], self.trials[0].runs[0])
        found: dict[str, Location] = {}
        for provenance in list(self._traced.values()):
            world = provenance.trace.run.world
            for text, made in provenance.strings():
                if _worth_showing(text, world) and not any(_repeats(text, value) for value in used):
                    at = made.function - self.program.bias if made and made.function else None
                    found.setdefault(text, Location() if at is None else self._location(at))
        texts = sorted(found, key=len, reverse=True)[:_MAX_DECODED]
        for text in found:
            if text in texts and not any(text != other and text[:-2] in other for other in texts):
                yield Finding(kind="decoded", value=text, basis=Basis.SEEN, where=found[text])
                for kind, label, value in labelled(text):
                    # A setting counts once the program is seen to do something with it.
                    taken = any(
                        re.search(rf"(?<!\w){re.escape(value)}(?!\w)", other) for other in used
                    )
                    chain = (f"decoded at run time under the label {label!r}",)
                    basis = Basis.USED if taken else Basis.SEEN
                    yield Finding(
                        kind=kind,
                        value=value,
                        basis=basis,
                        where=found[text],
                        about={"label": label},
                        chain=chain,
                    )


def _repeats(text: str, value: str) -> bool:
    """Whether it is part of a reported value, or that value with a few stray bytes."""
    return text in value or (value in text and len(text) <= len(value) + 4)


def _worth_showing(text: str, world: World) -> bool:
    counting = 2 * sum(ord(b) - ord(a) in (0, 1) for a, b in pairwise(text)) > len(text)
    wordy = sum(mark.isalnum() for mark in text) >= 0.6 * len(text)
    return len(text) >= 6 and wordy and not counting and not world.source_in(text)
