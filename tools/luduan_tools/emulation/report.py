"""Turns the paths that were run into findings."""

import re
import tomllib
from collections.abc import Iterator
from functools import partial
from importlib.resources import files

from luduan_tools.contract.findings import Basis, Finding
from luduan_tools.emulation.agreement import Attribution, Value, values_of
from luduan_tools.emulation.call import to_bytes
from luduan_tools.emulation.decoding import Decoding
from luduan_tools.emulation.entries import MANY, Entry, related
from luduan_tools.emulation.explore import Trial
from luduan_tools.emulation.places import Places
from luduan_tools.emulation.reading import read
from luduan_tools.emulation.record import CONVERTED, Run, Use
from luduan_tools.emulation.runner import Runner
from luduan_tools.emulation.shapes import HOLE, readable, spoiled
from luduan_tools.emulation.steering import ENOUGH
from luduan_tools.emulation.world import UNINITIALISED

_NOT_TEXT = "how the program is started: on the path that was run, its bytes were not text"
_NOT_STORED = frozenset({"port", "interval", "iterations", "algorithm", "http_method"})
_RUNTIMES = files("luduan_tools.emulation").joinpath("runtimes.toml").read_text("utf-8")
_NOT_ITS_OWN = {
    kind: re.compile("|".join(entries.split()))
    for kind, entries in tomllib.loads(_RUNTIMES).items()
}


def _unlabelled(finding: Finding) -> Finding:
    about = {"name" if name == "label" else name: value for name, value in finding.about.items()}
    return finding.model_copy(update={"about": about})


class Report:
    def __init__(self, runner: Runner, trials: list[Trial]) -> None:
        self.runner, self.program, self.trials = runner, runner.program, trials
        self.attribution = Attribution(runner)
        self.places = Places(runner)
        self.decoding = Decoding(self.places)
        self._runs_with: dict[Use, list[Run]] = {}
        for run in runner.runs:
            for use in run.uses:
                self._runs_with.setdefault(use, []).append(run)

    def findings(self) -> list[Finding]:
        # Chains and attributions cost runs, so the kinds that are asked about most come first.
        entries = sorted(related(self._entries()), key=lambda entry: entry.use.kind in MANY)
        found = [self._finding(entry) for entry in entries]
        used = [(finding.kind, finding.value) for finding in found if finding.basis is Basis.USED]
        strings = self.decoding.strings(self.trials[0].runs[0], [value for _, value in used])
        # A decoded setting speaks for its kind only where nothing else does.
        kinds = {finding.kind for finding in found if finding.basis is not Basis.SEEN}
        keys = [key for named, key in self.decoding.keys.items() if named not in used]
        if keys:  # a key that the program names is no less in use than one that hides it
            found = [_unlabelled(f) if f.kind == "key" and "label" in f.about else f for f in found]
        return [*found, *keys, *(string for string in strings if string.kind not in kinds)]

    def _entries(self) -> list[Entry]:
        entries: dict[tuple[object, ...], Entry] = {}
        values = (value for trial in self.trials for value in values_of(self.runner, trial))
        readings = {value: list(self._readings(value)) for value in values}
        known = {
            (use.site, use.value)
            for value, found in readings.items()
            for use in (value.use, *(use for use, _ in found))
            if value.known
        }
        for value, found in readings.items():
            # What is known of the same call is the rival of an unknown value, and no case of it.
            own = (u for _, u in value.sightings if value.known or (u.site, u.value) not in known)
            runs = {run for use in own for run in self._runs_with[use]}
            for use, basis in found if runs else ():
                about = [p for p in use.about if p[0] != "label" or use.kind == "setting"]
                key = use.kind, use.value, basis, *about
                entry = entries.setdefault(key, Entry(use, basis, value))
                if "label" in dict(entry.use.about) and "label" not in dict(use.about):
                    entry.use, entry.value = use, value  # an API says more than a label does
                entry.runs |= runs
                entry.sites[use.site] = use.api
        used = {key[:2] for key in entries if key[2] is Basis.USED}
        return [e for key, e in entries.items() if e.basis is not Basis.SEEN or key[:2] not in used]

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
        for use in read(whole, partial(self.decoding.stands_alone, value)):
            if use.kind in _NOT_ITS_OWN and _NOT_ITS_OWN[use.kind].fullmatch(use.value):
                continue
            lead = script.start.midway or use.kind == "decoded" or ("role", CONVERTED) in use.about
            if HOLE in use.value:
                if not lead:
                    yield use, Basis.UNKNOWN
            elif readable(use):
                # The rest of a line with holes in it is known only if enough worlds gave the line.
                few = not value.known and len({run for run, _ in value.sightings}) < ENOUGH
                yield use, Basis.SEEN if lead or few else Basis.USED

    def _finding(self, entry: Entry) -> Finding:
        use, value = entry.use, entry.value
        about: dict[str, str | int | bool] = {"api": use.api, **dict(use.about)}
        script = value.trial.script
        chain = []
        if entry.basis is Basis.UNKNOWN:
            about["depends_on"] = _NOT_TEXT if value.known else self.attribution.of(value)
            about.pop("encoding", None)
        elif use.kind not in _NOT_STORED:
            chain = self._origin(entry)
        if script.start.midway:
            about["lead"] = "no path that was run reaches this call"
        elif script.start.functions:
            about["entry"] = self.places.function(script.start.functions[-1])
        if script.forced:
            test = script.forced[-1][0] - self.program.bias
            chain.append(f"reached by taking the other side of the test at {test:#x}")
        under = f" under the label {about['label']!r}" if "label" in about else ""
        return Finding(
            kind=use.kind,
            value=use.value,
            basis=entry.basis,
            where=self.places.location(use.site),
            about=about,
            chain=(*chain, f"reached {use.api} at {use.site:#x}{under}"),
            slot=entry.slot,
        )

    def _origin(self, entry: Entry) -> list[str]:
        use = entry.use
        run, whole = entry.value.sightings[0]
        if whole.value == use.value and self.program.stores(run.uses[whole], use.value):
            return self.places.stored_under(run.uses[whole])
        forms = [to_bytes(use.value), to_bytes(use.value, wide=True)]
        if ("encoding", "hex") in use.about:
            forms.insert(0, bytes.fromhex(use.value))
        used_as = use.value if entry.basis is Basis.USED else None
        return self.decoding.steps(entry.value, forms, used_as)
