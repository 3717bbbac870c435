"""A sample's place in a run: its path of provenance, and how to get its bytes."""

import asyncio
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from luduan_tools.contract.actions import Action, MemberRecord, Part
from luduan_workers.blobs import Blob, Spool, UnavailableError


@dataclass(eq=False, slots=True)
class Sample:
    path: str  # `outer.zip!inner.exe` for a member
    sha256: str
    size: int
    spool: Spool  # where its members go, shared by everything inside one input
    blob: Blob | None = None  # of an input. A member's is with its parent
    type: str | None = None
    parent: "Sample | None" = None
    origin: Action | None = None  # the action on the parent that gives its bytes
    parts: tuple[Part, ...] = ()  # it is a bundle of its parent's plain members
    member_blobs: dict[str, Blob] = field(default_factory=dict)
    reopening: asyncio.Lock | None = None

    @property
    def depth(self) -> int:
        return self.parent.depth + 1 if self.parent else 0

    @property
    def root(self) -> "Sample":
        return self.parent.root if self.parent else self

    def unreadable(self) -> str | None:
        """Why an input no longer gives the bytes that were hashed, if it does not."""
        assert self.blob
        try:
            with self.blob.source.open():
                return None
        except UnavailableError as error:
            return str(error)

    def members(
        self, origin: Action, records: Iterable[MemberRecord], bundled: bool = False
    ) -> Iterator["Sample"]:
        """The members that were read. With `bundled`, plain ones come last, many to a sample."""
        bundles: dict[str, list[Part]] = {}
        for record in records:
            if record.sha256 is None or record.size is None:
                continue
            if bundled and record.bundle:
                parts = bundles.setdefault(record.bundle, [])
                parts.append(Part(name=record.name, size=record.size))
            else:
                path = f"{self.path}!{record.name}"
                yield self._member(path, record.sha256, record.size, record.type, origin)
        for digest, parts in bundles.items():
            bundle = self._member(self.path, digest, sum(p.size for p in parts), "data", origin)
            bundle.parts = tuple(parts)
            yield bundle

    def _member(
        self, path: str, sha256: str, size: int, kind: str | None, origin: Action
    ) -> "Sample":
        return Sample(path, sha256, size, self.spool, type=kind, parent=self, origin=origin)
