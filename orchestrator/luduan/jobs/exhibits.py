"""Takes stock of the exhibits: each one's type, its members, and what stays shut."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

from luduan.case.brief import Check
from luduan.case.records import Gap, StopReason
from luduan.jobs.examine import Examined, Examiner, brief_of, unpack_check
from luduan.jobs.passwords import Locksmith
from luduan.jobs.tree import Explorer, Node
from luduan.jobs.window import each_input, width
from luduan.questions import Exhibit
from luduan.runs.run import Run
from luduan.runs.samples import Sample
from luduan_tools.catalogue import CATALOGUE

ROUNDS_OF_UNLOCKING = 4  # an archive that opens may hold the password of another

_NOTHING_TO_DO = Examined(gap=Gap.of(0), reason=StopReason.MET, results={})


@dataclass(slots=True)
class Inventory:
    """Each distinct sample once, at the first path that leads to it."""

    samples: dict[str, Sample] = field(default_factory=dict)
    exhibits: list[Exhibit] = field(default_factory=list)


async def take_inventory(run: Run, paths: Iterable[str]) -> Inventory:
    run.dispatcher.shared = {}  # the questions that follow ask for the same results
    unreadable: list[Exhibit] = []
    roots: list[Node] = []
    opening = unpack_check(run.settings)
    keys: dict[str, str] = {}  # the password of each archive that another exhibit opened

    def parameters(sample: Sample) -> dict[str, Any]:
        found = {"passwords": [keys[sample.sha256]]} if sample.sha256 in keys else {}
        return opening.params | found

    async def examine(sample: Sample) -> Examined:
        if sample.type and sample.type not in CATALOGUE["unpack"].reads:
            return _NOTHING_TO_DO
        checks = {"members": (Check(tool="unpack", params=parameters(sample)),)}
        if not sample.type:
            checks = {"identity": (Check(tool="identify"),), **checks}
        variant = "unlocked" if sample.sha256 in keys else ""
        examined = await examiner.examine(sample, brief_of(run.settings, checks), variant)
        if identity := examined.results.get("identify"):
            sample.type = identity.facts.get("type")
        return examined

    async def read(sample: Sample) -> Node | Exhibit:
        return await explorer.explore(sample)

    def deliver(found: Node | Exhibit) -> None:
        if isinstance(found, Node):
            roots.append(found)
        else:
            unreadable.append(found)

    explorer = Explorer(examine, run.settings, width(run), bundled=False)
    with closing(Examiner(run)) as examiner:
        await each_input(run, paths, read, _unreadable, deliver)
        locksmith = Locksmith(run, examiner, opening)
        for _ in range(ROUNDS_OF_UNLOCKING):
            if not (found := await locksmith.keys([n for root in roots for n in root.walk()])):
                break
            keys |= found
            roots[:] = [await explorer.explore(root.sample) for root in roots]

    inventory = Inventory()
    for node, exhibit in _listed(roots, None, parameters):
        if inventory.samples.setdefault(exhibit.sha256, node.sample) is node.sample:
            inventory.exhibits.append(exhibit)
    inventory.exhibits += unreadable
    return inventory


def _unreadable(path: str, cause: str) -> Node | Exhibit:
    return Exhibit("", path, "", unread=cause)


def _listed(
    nodes: Sequence[Node], parent: Exhibit | None, parameters: Callable[[Sample], dict[str, Any]]
) -> Iterator[tuple[Node, Exhibit]]:
    """Inputs before their members, so that a file that was given is known by its own name."""
    made = []
    for node in nodes:
        sample = node.sample
        causes = [*(unmet.reason for unmet in node.examined.gap.reasons), node.cut]
        unread = "; ".join(filter(None, causes)) or None
        exhibit = Exhibit(
            sample.sha256, sample.path, sample.type or "", parent, unread, parameters(sample)
        )
        made.append((node, exhibit))
    yield from made
    for node, exhibit in made:
        yield from _listed(node.children, exhibit, parameters)
