"""How a model is declared, and how values cross between Dalvik and Python.

A model that cannot give an exact result raises `NotKnown`. The call then counts as unmodelled.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from luduan_tools.android.dalvik import sinks
from luduan_tools.android.dalvik.arithmetic import bits_of, narrow, real
from luduan_tools.android.dalvik.display import BOXES
from luduan_tools.android.dalvik.program import result_of
from luduan_tools.android.dalvik.values import (
    MAX_LENGTH,
    Const,
    Obj,
    Text,
    Trace,
    Value,
    text,
    trace_of,
)
from luduan_tools.android.dex.file import Reference, descriptor_of

if TYPE_CHECKING:
    from luduan_tools.android.dalvik.machine import Machine

F = TypeVar("F", bound=Callable[..., Any])


class NotKnown(Exception):
    pass


class Model(NamedTuple):
    function: Callable[..., Value]
    pure: bool  # it changes none of its arguments, even when they are not known
    splits: bool  # it is called apart for each alternative of its arguments
    telling: bool  # it records findings
    fallible: bool  # it may throw when its arguments are not known


MODELS: dict[tuple[str, str], Model] = {}
CONSTANTS: dict[str, Value] = {}  # static fields, such as `java.lang.Boolean.TRUE`


@dataclass(slots=True)
class Call:
    m: "Machine"
    reference: Reference
    parameters: list[str]
    static: bool

    @property
    def name(self) -> str:
        return self.reference.name

    @property
    def result(self) -> str:
        return (
            self.reference.owner if self.name == "<init>" else result_of(self.reference.descriptor)
        )

    def trace(self, *sources: Value, step: str = "") -> Trace:
        return Trace(step or sinks.api_of(self.reference), tuple(map(trace_of, sources)))

    def see(self, role: str, value: Value, kind: str = "L", name: Value = None) -> None:
        sinks.see(self.m, sinks.role(role), value, sinks.api_of(self.reference), kind, name)

    def state(self, obj: Value, kind: type[Any]) -> Any:
        """The state of an object, which must be of this type, to be read."""
        if type(obj) is not Obj or not isinstance(state := self.m.state_of(obj), kind):
            raise NotKnown
        return state

    def edit(self, obj: Value, kind: type[Any]) -> Any:
        self.state(obj, kind)
        if obj.base:
            raise NotKnown  # a view's state is only a copy
        return self.m.heap.edit(obj)

    def reset(self, obj: Obj, state: Any) -> None:
        """Empty an object. It is known again, unless something else can still fill it."""
        if obj.base or obj in self.m.shared:
            raise NotKnown
        self.m.heap.assign(obj, state)

    def view(self, copy: Obj, source: Obj) -> Obj:
        """A copy that stands for a live view is good only until its source changes."""
        copy.copied = source, self.m.heap.freeze(source)
        return copy

    def pay(self, size: int) -> None:
        if size > MAX_LENGTH:
            raise NotKnown
        self.m.fuel -= size // 8

    def plain(self, value: Value, kind: str = "L") -> Any:
        """A wholly known value as Python's: byte[] as bytes, and char[] or a builder as str."""
        if type(value) is int:
            return None if kind[0] in "L[" else real(value, kind) if kind in "FD" else value
        if type(value) is Const:
            wrapped = value.cls in BOXES or type(value.data) is Text
            return self.plain(value.data, BOXES.get(value.cls, "L")) if wrapped else value.data
        if type(value) is Text and value.known is not None:
            self.m.fuel -= len(value.known) // 512
            self.m.decoders.read(value.known)
            return value.known
        state = self.state(value, object)
        if type(state) is not list:
            return self.plain(state) if type(state) is Text else self.state(None, list)
        self.pay(len(state))
        if value.cls == "[B":
            return bytes([byte & 0xFF for byte in state])
        if value.cls == "[C":
            return "".join(map(chr, state))
        element = value.cls[1:] if value.cls[0] == "[" else "L"
        return [self.plain(one, element) for one in state]

    def wrap(self, result: Any, kind: str, trace: Trace | None = None) -> Value:
        """The reverse of `plain`, for a result of the type `kind`."""
        if result is None:
            return 0
        if len(kind) == 1 and kind != "L":
            return bits_of(result, kind) if kind in "FD" else narrow(int(result), kind)
        if kind in BOXES:
            return Const(kind, self.wrap(result, BOXES[kind]))
        if isinstance(result, str | bytes | list):
            self.pay(len(result))
        if kind == "[B":
            self.m.decoders.read(result)
            return self.m.heap.new(kind, memoryview(result).cast("b").tolist(), trace)
        if kind == "[C":
            return self.m.heap.new(kind, list(map(ord, result)), trace)
        if isinstance(result, list):
            array = kind[0] == "["
            items = [self.wrap(item, kind[1:] if array else "L", trace) for item in result]
            return self.m.heap.new(kind if array else "Ljava/util/ArrayList;", items, trace)
        return text(result, trace) if isinstance(result, str) else Const(kind, result, trace)


def model(
    classes: str,
    names: str,
    *,
    pure: bool = False,
    splits: bool = True,
    telling: bool = False,
    fallible: bool = False,
) -> Callable[[F], F]:
    """Declare `function(call, *arguments)`, which takes and gives Dalvik's values."""

    def register(function: F) -> F:
        for cls in classes.split():
            for name in names.split():
                key = cls if cls == "*" else descriptor_of(cls), name
                assert key not in MODELS, key
                MODELS[key] = Model(function, pure, splits, telling, fallible)
        return function

    return register


def pure(classes: str, names: str, fallible: bool = False) -> Callable[[F], F]:
    """Declare `function(*arguments)`, which takes and gives plain Python values."""

    def register(function: F) -> F:
        def call(c: Call, *arguments: Value) -> Value:
            given = arguments[1:] if c.name == "<init>" else arguments
            kinds = ["L"] * (len(given) - len(c.parameters)) + c.parameters
            result = function(*map(c.plain, given, kinds))
            return c.wrap(result, c.result, c.trace(*given) if len(c.result) > 1 else None)

        model(classes, names, pure=True, fallible=fallible)(call)
        return function

    return register


def table(classes: str, functions: dict[str, Callable[..., Any]]) -> None:
    """Declare many small pure methods at once."""
    for names, function in functions.items():
        pure(classes, names)(function)


def identity(classes: str, names: str) -> None:
    """Methods that give back their receiver or first argument, and change nothing we track."""
    model(classes, names, pure=True, splits=False)(lambda c, first=0, *rest: first)


def harmless(classes: str, names: str) -> None:
    model(classes, names, pure=True, splits=False)(lambda c, *arguments: None)
