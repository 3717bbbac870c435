"""What `verify` checked, and what did not hold."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any

from pydantic import BaseModel

from luduan.report.escape import shortened, visible

SHOWN_FAULTS = 20
SHOWN_VALUE = 100


@dataclass(slots=True)
class Verdict:
    faults: list[str] = field(default_factory=list)
    checked: Counter[str] = field(default_factory=Counter)
    note: str | None = None

    def fault(self, text: str) -> None:
        self.faults.append(visible(text))

    def compare(self, place: str, recorded: BaseModel, derived: BaseModel) -> None:
        if recorded != derived:
            dumps = (model.model_dump(mode="json") for model in (recorded, derived))
            if difference := next(differences("", *dumps), None):
                self.fault(f"{place}: {difference}")

    def shown_faults(self) -> list[str]:
        faults = list(dict.fromkeys(self.faults))
        if (more := len(faults) - SHOWN_FAULTS) > 0:
            faults[SHOWN_FAULTS:] = [f"and {more:,} more"]
        return [f"  {text}" for text in (*faults, self.note) if text]

    def summary(self) -> str:
        names = ("exhibits", "actions", "evidence", "claims", "results")
        return "Verified. " + ", ".join(f"{name}: {self.checked[name]:,}" for name in names)


def differences(name: str, recorded: Any, derived: Any) -> Iterator[str]:
    """Each field, by its whole name, in which two pieces of JSON differ."""
    if isinstance(recorded, dict) and isinstance(derived, dict):
        for key in recorded | derived:
            yield from differences(f"{name}.{key}", recorded.get(key), derived.get(key))
    elif isinstance(recorded, list) and isinstance(derived, list):
        for index, pair in enumerate(zip_longest(recorded, derived)):
            yield from differences(f"{name}[{index}]", *pair)
    elif recorded != derived:
        was, now = (
            shortened(json.dumps(value, ensure_ascii=False), SHOWN_VALUE)
            for value in (recorded, derived)
        )
        yield f"{name[1:]} is recorded as {was}, but is derived as {now}"
