"""The table in which a module lists the calls that it models in code."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar, get_args

from luduan_tools.emulation.call import Call, signed
from luduan_tools.emulation.process import Routine

Result = Routine | int | None
F = TypeVar("F", bound=Callable[..., Result])

_CUTS: dict[str, Callable[[int], int]] = {
    "unsigned": lambda value: value & 0xFFFF_FFFF,
    "signed": signed,
}


def spelled_out(names: str) -> Iterator[tuple[str, bool]]:
    """Each name, and whether it is wide: `Name*` is NameA and NameW, and `^name` is wide."""
    for name in names.split():
        if name.endswith("*"):
            yield name[:-1] + "A", False
            yield name[:-1] + "W", True
        else:
            yield name.lstrip("^"), name.startswith("^")


class Model(NamedTuple):
    function: Callable[..., Result]
    wide: bool
    reads: tuple[tuple[int, Callable[[int], int]], ...]  # each parameter's argument, and its type

    def __call__(self, call: Call) -> Result:
        return self.function(
            call, *[cut(call.argument(n)) if n >= 0 else 0 for n, cut in self.reads]
        )


class Models(dict[str, Model]):
    def add(self, names: str, layout: str = "") -> Callable[[F], F]:
        """Model these calls by a function of a `Call` and their arguments.

        Where the arguments are not the function's parameters in order, `layout` names the parameter
        that takes each, or has `_`. A parameter that it leaves out gets 0.
        """

        def register(function: F) -> F:
            parameters = list(function.__annotations__.items())[1:-1]  # less the call and result
            order = layout.split() or [name for name, _ in parameters]
            reads = tuple(
                (
                    order.index(name) if name in order else -1,
                    _CUTS[marks[1]] if (marks := get_args(annotation)) else int,
                )
                for name, annotation in parameters
            )
            for name, wide in spelled_out(names):
                self[name] = Model(function, wide, reads)
            return function

        return register
