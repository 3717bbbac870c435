"""What one run of a program was seen to do."""

from dataclasses import dataclass, field
from typing import NamedTuple

from luduan_tools.emulation.cpu.machine import Probe, Visit
from luduan_tools.emulation.world import World

# Kinds of use that are read for labels once the worlds have been compared, and are not reported.
LABELLED, LISTED, SENT, RETURNED = "labelled", "listed", "sent", "returned"
CONVERTED = "converted"  # the role of a host or port that is not seen to be contacted
RESULT = "result"  # of a native method that the Dalvik evaluator called


class Use(NamedTuple):
    """A value that reached a call."""

    site: int
    api: str
    kind: str
    value: str
    about: tuple[tuple[str, str], ...] = ()


class Derivation(NamedTuple):
    """Bytes that a call or one of the program's functions made from others."""

    step: str
    source: bytes
    result: bytes


@dataclass(eq=False)
class Run:
    world: World
    uses: dict[Use, int] = field(default_factory=dict)  # and the address that each was read from
    derivations: list[Derivation] = field(default_factory=list)
    called: set[str] = field(default_factory=set)
    causes: dict[str, None] = field(default_factory=dict)  # why threads ended early
    blocks: frozenset[int] = frozenset()
    probes: dict[Visit, Probe] = field(default_factory=dict)
    natives: dict[tuple[str, str, str], int] = field(default_factory=dict)
    steps: int = 0
    asked: bool = False  # the program itself drew on an unknown
    guessed: bool = False  # it was given a value that may not even be of the right type
    broken: bool = False  # its first thread ended in a fault
    cut: bool = False  # it reached the limit on steps
