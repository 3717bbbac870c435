"""Which findings and facts a requirement accepts, and the value that it takes from each."""

import re
from collections.abc import Iterator
from typing import Any

from pydantic import Field

from luduan_tools.contract.actions import Result
from luduan_tools.contract.findings import Basis, Finding, Frozen, Location


class Want(Frozen):
    kinds: tuple[str, ...]  # kinds of finding, or names of facts
    bases: tuple[Basis, ...] = (Basis.USED, Basis.STATED)  # any other basis gives only a lead
    samples: tuple[str, ...] = ()  # none named means any
    having: dict[str, str] = Field(default_factory=dict)  # attribute -> pattern for all of it
    take: str = "value"  # the attribute that is the answer

    def sift(self, sample: str, result: Result) -> Iterator[tuple[str, Finding]]:
        """Each finding or fact that fits, of any basis, with the value taken from it."""
        if self.samples and sample not in self.samples:
            return
        for finding in self._of_kind(result):
            fits = all(
                re.fullmatch(pattern, _attribute(finding, name) or "", re.DOTALL)
                for name, pattern in self.having.items()
            )
            if fits and (value := _attribute(finding, self.take)):
                yield value, finding

    def _of_kind(self, result: Result) -> Iterator[Finding]:
        for name in self.kinds:
            if (value := result.facts.get(name)) is not None:
                yield from (
                    _stated(name, v) for v in (value if isinstance(value, list) else [value])
                )
        yield from (finding for finding in result.findings if finding.kind in self.kinds)


def _stated(name: str, value: Any) -> Finding:
    """A fact as a finding. The plain fields of an object become its attributes."""
    fields = value if isinstance(value, dict) else {}
    about = {key: field for key, field in fields.items() if isinstance(field, str | int)}
    text = str(fields.get("name", "") if isinstance(value, dict) else value)
    return Finding(kind=name, value=text, basis=Basis.STATED, where=Location(), about=about)


def _attribute(finding: Finding, name: str) -> str | None:
    if name == "value":
        return finding.value
    value = finding.about.get(name)
    if value is None and name in Location.model_fields:
        value = getattr(finding.where, name)
    return None if value is None else str(value)
