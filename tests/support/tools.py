"""Runs one tool on some bytes, in the real sandbox."""

from dataclasses import dataclass

from luduan_tools.contract.actions import Action, Request, Result
from luduan_workers.blobs import Spool


@dataclass
class Ran:
    result: Result
    contents: list[tuple[str, bytes]]  # the members that were read, in order

    def __getattr__(self, name):
        return getattr(self.result, name)

    def values(self, kind, basis=None):
        return [f.value for f in self.findings if f.kind == kind and basis in (None, f.basis)]


def run_in(sandbox, tool, data, *, asset=None, user_passwords=(), timeout=120, **params):
    spool = Spool()
    sample = spool.add_bytes(data)
    blobs = {sample.sha256: sample}
    digest = None
    if asset is not None:
        prepared = spool.add_bytes(asset)
        blobs[digest := prepared.sha256] = prepared
    action = Action(tool=tool, sample=sample.sha256, params=params, asset=digest)
    request = Request(action=action, timeout=timeout, passwords=tuple(user_passwords))
    (reply,) = sandbox.run([request], blobs, spool)
    read = [m for m in reply.result.members if m.sha256]
    return Ran(reply.result, [(m.name, reply.blobs[m.sha256].read()) for m in read])
