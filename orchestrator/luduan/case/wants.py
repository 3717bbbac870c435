"""Which findings and facts a requirement accepts, and the value that it takes from each."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from typing import Literal

from pydantic import Field

from luduan.case.attributes import attribute, helped_to_make, known_in_part, of_kinds
from luduan.case.forms import Nature, shaped
from luduan.case.records import Evidence
from luduan_tools.contract.actions import Action, Execution, Result
from luduan_tools.contract.findings import Basis, Finding, Frozen, Location

SHOWN_IN_A_COUNT = 10

Taken = tuple[str, Finding]

# count: distinct values. total: occurrences. most: the commonest. endpoint: a host with its port.
Gather = Literal["count", "total", "most", "endpoint"]


class Want(Frozen):
    kinds: tuple[str, ...]  # kinds of finding, or names of facts
    bases: tuple[Basis, ...] = (Basis.USED, Basis.STATED)  # any other basis gives only a lead
    samples: tuple[str, ...] = ()  # none named means any
    tools: tuple[str, ...] = ()  # likewise
    having: dict[str, str] = Field(default_factory=dict)  # attribute -> pattern for all of it
    take: str = "value"  # the attribute that is the answer
    gather: Gather | None = None  # one value from all that a result holds
    position: int | None = None  # only the one at this index; -1 is the last
    despite: str = ""  # a pattern for the causes of partial coverage that spoil neither
    nature: Nature = "text"
    forms: tuple[str, ...] = ()  # how the answer is to be written
    rank: int = 0  # its values count only if no want of a lower rank has any
    beside: bool = False  # they count even so, unless they only repeat a part of a better one
    sole: bool = False  # it cannot tell which of several values was meant
    needed: bool = False  # the finding must have a value that the requirement needed
    needed_as: str = "value"  # the attribute that must have it; or "sample", or "chain"

    def sift(self, action: Action, result: Result) -> Iterator[Taken]:
        """Each finding or fact that fits, of any basis, with the value taken from it."""
        if self.tools and action.tool not in self.tools:
            return
        found = (known_in_part(f, self.take) for f in of_kinds(self.kinds, action, result))
        taken = [(value, f) for f in found if (value := self._taken(f)) is not None]
        if self.gather or self.position is not None:
            taken = list(self._gathered(taken, result))
        for value, finding in taken:
            if finding.basis is Basis.UNKNOWN:
                yield value, finding
            elif text := shaped(value, self.forms, self.nature, finding):
                yield text, finding

    def is_tied(self, finding: Finding, sample: str, needed: Collection[Evidence]) -> bool:
        """Whether a finding stands to a needed value as this want requires."""
        if not self.needed:
            return True
        own = [evidence for evidence in needed if evidence.sample == sample]
        if self.needed_as == "chain":
            return any(helped_to_make(finding, evidence) for evidence in own)
        if self.needed_as == "sample":
            return bool(own)
        return attribute(finding, self.needed_as) in {evidence.supports for evidence in needed}

    def _taken(self, finding: Finding) -> str | None:
        unknown = finding.basis is Basis.UNKNOWN
        for names, pattern in self.having.items():
            if unknown and names.startswith(("value", "url.")):
                continue  # its value is not known, so neither is its shape
            texts = [attribute(finding, name) or "" for name in names.split("|")]
            if not any(re.fullmatch(pattern, text, re.DOTALL) for text in texts):
                return None
        return finding.value if unknown else attribute(finding, self.take) or None

    def _gathered(self, taken: list[Taken], result: Result) -> Iterator[Taken]:
        """What depends on every one of a kind is only a lead if some may have been missed."""
        held = [each for each in taken if each[1].basis in self.bases]
        unknown = [each for each in taken if each[1].basis is Basis.UNKNOWN]
        yield from unknown
        of_facts = any(kind.removesuffix(".*") in result.facts for kind in self.kinds)
        unspoilt = all(re.fullmatch(self.despite, cause) for cause in result.causes)
        whole = result.execution is Execution.COMPLETED and (of_facts or unspoilt)
        if self.gather == "endpoint":
            yield from _endpoints(held)
        elif held or of_facts or (whole and self._none_is_a_count(result)):
            for value, finding in self._summed_up(held):
                if whole and not unknown:
                    yield value, finding
                else:
                    about = finding.about | {"depends_on": "what could not be read"}
                    yield value, finding.model_copy(update={"basis": Basis.UNKNOWN, "about": about})

    def _none_is_a_count(self, result: Result) -> bool:
        """A reader that lists all that a file states can count to nought. Emulation cannot."""
        return self.bases == (Basis.STATED,) and bool(result.facts)

    def _summed_up(self, held: list[Taken]) -> Iterator[Taken]:
        counts: Counter[str] = Counter()
        for value, finding in held:
            counts[value] += int(finding.about.get("count", 1))
        if self.position is not None:
            yield from _at(self.position, held)
        elif self.gather == "most":
            most = max(counts.values(), default=0)
            yield from (each for each in held if counts[each[0]] == most)
        else:
            number = str(counts.total() if self.gather == "total" else len(counts))
            chain = [f"counted {value}" for value in counts][:SHOWN_IN_A_COUNT]
            if len(counts) > len(chain):
                chain.append(f"and {len(counts) - len(chain):,} more")
            kind = f"count of {self.kinds[0].removesuffix('.*')}"
            where, basis = Location(), self.bases[0]
            yield (
                number,
                Finding(kind=kind, value=number, basis=basis, where=where, chain=(*chain,)),
            )


def _at(position: int, held: list[Taken]) -> list[Taken]:
    """Repeats are folded into their first, so only the first and the last keep their places."""
    if position == -1:
        return sorted(held, key=_last_seen)[-1:]
    folded = any(int(finding.about.get("count", 1)) > 1 for _, finding in held[:position])
    return [] if folded else held[position : position + 1]


def _last_seen(taken: Taken) -> int:
    return int(taken[1].about.get("last_packet", taken[1].where.packet or 0))


def _endpoints(held: list[Taken]) -> Iterator[Taken]:
    """A port belongs to a host if one call took both, or if the program has one of each."""
    hosts, ports = ([each for each in held if each[1].kind == kind] for kind in ("host", "port"))
    alone = len(dict(hosts)) == len(dict(ports)) == 1
    for host, finding in hosts:
        own = {port for port, other in ports if alone or other.where == finding.where}
        if len(own) == 1:
            chain = (*finding.chain, f"the port used with it is {min(own)}")
            yield f"{host}:{min(own)}", finding.model_copy(update={"chain": chain})
