"""Gets a recorded run's samples again: inputs from their paths, members from their containers."""

from collections import deque
from collections.abc import Iterable

from luduan.case.events import Step
from luduan.errors import LuduanError
from luduan.inputs.files import as_text, why_unreadable
from luduan.runs.journal import Entry, InputEntry, replay
from luduan.settings import Settings
from luduan_tools.catalogue import CATALOGUE
from luduan_tools.contract.actions import Action, Request
from luduan_workers.blobs import Blob, Spool
from luduan_workers.sandbox.intake import Reply
from luduan_workers.sandbox.supervisor import Sandbox


class Provenance:
    """Trusts the journal only for where to look: every sample is hashed again."""

    def __init__(self, entries: Iterable[Entry], sandbox: Sandbox, settings: Settings) -> None:
        self._sandbox, self._settings = sandbox, settings
        self.inputs: dict[str, list[str]] = {}
        self.names: dict[str, list[str]] = {}  # what results call them
        self.origins: dict[str, list[Action]] = {}
        self.blobs: dict[str, Blob] = {}
        self._spool = Spool()
        for _, step in replay(map(self._noting_inputs, entries)):
            if isinstance(step, Step):
                for member in step.result.members:
                    for digest in filter(None, (member.sha256, member.bundle)):
                        if step.action not in (origins := self.origins.setdefault(digest, [])):
                            origins.append(step.action)

    def blob(self, sha256: str) -> Blob:
        """Raises LuduanError, with the cause, if no recorded path still leads to these bytes."""
        faults: list[str] = []
        routes: deque[tuple[str, tuple[Action, ...]]] = deque([(sha256, ())])
        visited = {sha256}
        while routes and sha256 not in self.blobs:
            outer, openings = routes.popleft()
            if outer in self.blobs or self._read_input(outer, faults):
                self._open(openings, sha256, faults)
            for origin in self.origins.get(outer, ()):
                if origin.sample not in visited:
                    visited.add(origin.sample)
                    routes.append((origin.sample, (origin, *openings)))
        if sha256 not in self.blobs:
            raise LuduanError(faults[0] if faults else f"The run has no sample {sha256}.")
        return self.blobs[sha256]

    def changed_inputs(self) -> list[str]:
        """Hash every input at every path, and say what is wrong with any."""
        faults = (
            self._hash(path, sha256) for sha256, paths in self.inputs.items() for path in paths
        )
        return list(filter(None, faults))

    def run(self, action: Action) -> Reply:
        """Run a recorded action again, with no index. Its asset, if any, must be in `blobs`."""
        self.blob(action.sample)
        passwords = self._settings.passwords if CATALOGUE[action.tool].takes_passwords else ()
        request = Request(action=action, timeout=self._settings.timeout, passwords=passwords)
        (reply,) = self._sandbox.run([request], self.blobs, self._spool)
        self.blobs |= reply.blobs
        return reply

    def _noting_inputs(self, entry: Entry) -> Entry:
        if isinstance(entry, InputEntry):
            self.inputs.setdefault(entry.sha256, []).append(entry.system_path)
            self.names.setdefault(entry.sha256, []).append(entry.label or entry.system_path)
        return entry

    def _read_input(self, sha256: str, faults: list[str]) -> bool:
        for path in self.inputs.get(sha256, ()):
            if not (fault := self._hash(path, sha256)):
                return True
            faults.append(fault)
        return False

    def _hash(self, path: str, sha256: str) -> str | None:
        try:
            blob = Blob.of_file(path)
        except OSError as error:
            gone = isinstance(error, FileNotFoundError)
            cause = "it is gone" if gone else why_unreadable(path, error)
            return f"{as_text(path)} cannot be read: {cause}."
        if blob.sha256 != sha256:
            return f"{as_text(path)} has changed since the run."
        self.blobs[sha256] = blob
        return None

    def _open(self, openings: tuple[Action, ...], sought: str, faults: list[str]) -> None:
        inner = [*(action.sample for action in openings[1:]), sought]
        for action, member in zip(openings, inner, strict=False):
            result = self.run(action).result
            if member not in self.blobs:
                faults.append(f"A container did not open as before: {'; '.join(result.causes[:2])}")
                return
