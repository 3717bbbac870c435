"""Follows an input into its members, at every depth, under the limits on all of them together."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, field

from luduan.case.records import Gap, StopReason, Unmet
from luduan.jobs.examine import Examined
from luduan.jobs.window import abandon
from luduan.runs.samples import Sample
from luduan.settings import Settings
from luduan_tools.contract.actions import MemberRecord
from luduan_tools.contract.findings import Finding
from luduan_tools.formats import later_volume

SHOWN_MEMBERS = 3
LIMIT_PER_REPEAT = 100  # a few nested copies can list a million paths, at no cost to their author

Examine = Callable[[Sample], Awaitable[Examined]]


@dataclass(slots=True)
class Node:
    sample: Sample
    examined: Examined
    members: list[MemberRecord] = field(default_factory=list)
    children: list["Node"] = field(default_factory=list)
    cut: str | None = None  # the limit that kept some of its members from being examined
    gap: Gap = field(init=False)  # its own, and its members'

    def walk(self) -> Iterator["Node"]:
        """This sample, then each member that was examined on its own."""
        yield self
        for child in self.children:
            if not child.sample.parts:
                yield from child.walk()

    @property
    def bundles(self) -> list["Node"]:
        return [child for child in self.children if child.sample.parts]

    def findings(self) -> Iterator[Finding]:
        """Its own, and those in its plain members."""
        for node in (self, *self.bundles):
            for result in node.examined.results.values():
                yield from result.findings

    @property
    def stop_reason(self) -> StopReason:
        if self.gap.unresolved and not self.examined.gap.unresolved:
            return StopReason.EXHAUSTED
        return self.examined.reason

    def _later_volume(self) -> str | None:
        """A piece of a split archive that shows no sign of being one, but for its name."""
        if self.sample.parts or self.members or self.examined.gap.unresolved:
            return None
        return later_volume(self.sample.path, "data" if self.sample.size else "empty")

    def settle(self) -> None:
        """A container is no more complete than what it holds."""
        self.gap = self.examined.gap
        if cause := self._later_volume():
            self.gap += Gap.of(1, Unmet(requirement="volumes", reason=cause))
        if self.children or self.cut:
            reasons = [self.cut] if self.cut else []
            for child in self.children:
                child.settle()
                name = child.sample.path.removeprefix(self.sample.path)[1:]
                reasons += (
                    f"{name}: {u.reason}" if name else u.reason for u in child.gap.reasons[:1]
                )
            if (more := len(reasons) - SHOWN_MEMBERS) > 0:
                reasons[SHOWN_MEMBERS:] = [f"and {more:,} more"]
            unmet = [Unmet(requirement="contents", reason="; ".join(reasons))] if reasons else []
            self.gap += Gap.of(1, *unmet)


class Explorer:
    def __init__(self, examine: Examine, settings: Settings, width: int, bundled: bool) -> None:
        self._examine, self._settings, self._width, self._bundled = (
            examine,
            settings,
            width,
            bundled,
        )

    async def explore(self, sample: Sample) -> Node:
        """Breadth first. Limits are charged in that order, so a cut never depends on timing."""
        root = Node(sample, await self._examine(sample))
        allowance = _Allowance(self._settings)
        waiting = deque(self._open(root, allowance))
        running: deque[tuple[Node, Sample, asyncio.Future[Examined]]] = deque()
        try:
            while waiting or running:
                while waiting and len(running) < self._width:
                    parent, member = waiting.popleft()
                    running.append((parent, member, asyncio.ensure_future(self._examine(member))))
                parent, member, examining = running.popleft()
                parent.children.append(node := Node(member, await examining))
                waiting += self._open(node, allowance)
        finally:
            await abandon([examining for _, _, examining in running])
        root.settle()
        return root

    def _open(self, node: Node, allowance: "_Allowance") -> list[tuple[Node, Sample]]:
        if not (origin := node.examined.origin):
            return []
        admitted, repeated = [], allowance.opens(node.sample.sha256)
        for record in node.examined.results[origin.tool].members:
            if record.sha256 and (
                limit := allowance.charge(record, node.sample.depth + 1, repeated)
            ):
                node.cut = limit
                record = record.model_copy(update={"unread": limit})
            elif record.sha256:
                admitted.append(record)
            node.members.append(record)
        members = node.sample.members(origin, admitted, self._bundled)
        return [(node, member) for member in members]


class _Allowance:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._count = self._bytes = self._repeats = 0
        self._opened: set[str] = set()

    def opens(self, container: str) -> bool:
        """Note that a container is opened, and say whether this input has held it before."""
        repeated = container in self._opened
        self._opened.add(container)
        return repeated

    def charge(self, member: MemberRecord, depth: int, repeated: bool) -> str | None:
        """The limit that this member is past, if any."""
        settings = self._settings
        if depth > settings.max_depth:
            return f"nested more than {settings.max_depth} deep; raise --max-depth"
        self._repeats += repeated and not member.bundle
        if repeated and self._repeats > max(
            settings.max_members // LIMIT_PER_REPEAT, LIMIT_PER_REPEAT
        ):
            return "copies of one container nest in each other, as in a bomb; raise --max-members"
        self._count += 1
        self._bytes += member.size or 0
        if self._count > settings.max_members:
            return f"more than {settings.max_members:,} members; raise --max-members"
        if self._bytes > settings.max_expanded:
            return f"expands past {settings.max_expanded:,} bytes; raise --max-expanded"
        return None
