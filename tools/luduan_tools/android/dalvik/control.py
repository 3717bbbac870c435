"""The exceptions that carry control through the interpreter, and the frames that they unwind."""

from dataclasses import dataclass
from typing import NamedTuple

from luduan_tools.android.dalvik.program import Method
from luduan_tools.android.dalvik.values import Const, Guard, Obj, Site, Value
from luduan_tools.android.dex.file import CODE_HEADER, Dex, descriptor_of


class Thrown(Exception):
    """The evaluated code throws, on every path."""

    def __init__(self, value: Value) -> None:
        self.value = Const(descriptor_of(value), None) if isinstance(value, str) else value


class OutOfSteps(Exception):
    """The running call has used its share of the budget."""


class Unpromising(Exception):
    """A call that can reach no sink has met too many unknowns to give a known result."""


class MoreCode(Exception):
    """The app loads a DEX file, so the evaluation must start again with it."""

    def __init__(self, name: str, dex: Dex) -> None:
        self.file = name, dex


@dataclass(slots=True)
class Frame:
    method: Method
    arguments: list[Value]
    doubt: int  # the machine's, on entry
    at: int = 0  # the last call or field access
    catches_null: bool = False
    undecided: bool = False  # another side of a branch is waiting to run

    @property
    def site(self) -> Site:
        method = self.method
        return Site(method.owner.member, method.symbol, method.code_at + CODE_HEADER + 2 * self.at)


class Attempt(NamedTuple):
    """A call inside a `try`."""

    risks: int  # the machine's, on entry
    began: int  # by the heap's clock
    replaced: dict[tuple[Obj, str], Value]  # what fields held while it could already have thrown


@dataclass(frozen=True, slots=True)
class Edge:
    """One way out of an undecided branch, and what is known on it."""

    to: int
    narrowed: dict[int, Value]
    guard: Guard
