"""The live workers on a Redis, which of them count, and why the others do not."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from pydantic import ValidationError

from luduan_tools.fingerprint import parser_versions
from luduan_workers.fleet import layout
from luduan_workers.fleet.messages import MAX_PRESENCE, Presence

# Leaves `workers` and `presences`, for a script that goes on from here.
ROLL_CALL = f"""
local workers, presences = {{}}, {{}}
for _, worker in ipairs(redis.call('SMEMBERS', '{layout.ROSTER}')) do
    local presence = redis.call('GET', '{layout.PRESENCE}' .. worker)
    if not presence then
        redis.call('SREM', '{layout.ROSTER}', worker)
    elseif #presence <= {MAX_PRESENCE} then
        table.insert(workers, worker)
        table.insert(presences, presence)
    end
end
"""


class Census:
    def __init__(self, tools: str, presences: Iterable[bytes] = ()) -> None:
        self._tools = tools
        self.everyone: list[Presence] = []
        for presence in presences:
            with suppress(ValidationError):
                self.everyone.append(Presence.model_validate_json(presence))
        ours = [worker for worker in self.everyone if worker.tools == tools]
        self.held = {wave for worker in ours for wave in worker.held}
        self.alive = {worker.id for worker in ours}
        self.serving = {worker.id: worker for worker in ours if not worker.draining}
        self.slots = sum(worker.slots for worker in self.serving.values())
        self.lanes = {lane for worker in self.serving.values() for lane in worker.lanes}

    @classmethod
    def take(cls, client: Any, tools: str) -> "Census":
        return cls(tools, client.eval(f"{ROLL_CALL} return presences", 0))

    def sandbox(self) -> list[str]:
        """The kinds of confinement that every worker has."""
        first, *others = (worker.sandbox for worker in self.serving.values())
        return [layer for layer in first if all(layer in other for other in others)]

    def objection(self, worker: Presence) -> str | None:
        """Why a worker does not count."""
        if worker.tools == self._tools:
            return "is shutting down" if worker.draining else None
        if worker.tools.startswith(self._tools):
            return "runs with --no-sandbox, and this command does not"
        if self._tools.startswith(worker.tools):
            return "is sandboxed, and this command has --no-sandbox"
        differences = [
            f"{name} {worker.versions.get(name, 'missing')} for {version}"
            for name, version in parser_versions().items()
            if worker.versions.get(name) != version
        ]
        return f"has other tools ({', '.join(differences[:3]) or 'another version of Luduan'})"

    def absence(self, lane: str | None = None) -> str:
        """Says that no worker serves, or none in this lane, and why those present do not count."""
        if lane and self.serving:
            return f"No live worker takes {lane} tasks."
        objections = [f" Worker {w.id} {self.objection(w)}." for w in self.everyone[:3]]
        return (
            "No live worker is on this Redis."
            if not objections
            else (f"No live worker on this Redis can be used.{''.join(objections)}")
        )
