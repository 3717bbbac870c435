"""The checks of `luduan doctor`. Each says what it found and, if that is wrong, how to mend it."""

from dataclasses import dataclass
from enum import StrEnum


class Health(StrEnum):
    GOOD = "ok"
    UNUSED = "off"  # optional, and not set up
    POOR = "warn"
    BROKEN = "FAIL"


@dataclass(frozen=True, slots=True)
class Diagnosis:
    subject: str
    health: Health
    found: str
    remedy: str | None = None
