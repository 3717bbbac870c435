"""What a register or field can hold, and how the values of two paths become one.

A number is a Python int: a float is kept as its bits, and null is 0, as in Dalvik itself.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from os.path import commonprefix
from typing import Any, NamedTuple

Value = Any  # int | Text | Const | Obj | Unknown | Choice; hostile code may put any anywhere
Guard = frozenset[int]  # the merges that a value came through: +n on one side, -n on the other
Option = tuple[Value, Guard]

OBJECT, STRING = "Ljava/lang/Object;", "Ljava/lang/String;"
ALWAYS: Guard = frozenset()
GAP = "{?}"
MAX_OPTIONS = 8
MAX_LENGTH = 1 << 22  # of a string or an array

UNDECIDED = "a branch or loop that the code alone does not decide"
UNMODELLED = "the unmodelled call "


class Site(NamedTuple):
    member: str | None
    symbol: str
    offset: int


@dataclass(slots=True, eq=False)
class Trace:
    """One step in the making of a value."""

    step: str
    parents: tuple["Trace | None", ...] = ()
    field: str | None = None

    def history(self, most: int = 400) -> list["Trace"]:
        """The steps, each after those that it rests on."""
        seen: dict[Trace, None] = {}
        done, stack = [], [(self, False)]
        while stack:
            trace, expanded = stack.pop()
            if expanded:
                done.append(trace)
            elif trace not in seen and len(seen) < most:
                seen[trace] = None
                stack.append((trace, True))
                stack += ((parent, False) for parent in reversed(trace.parents) if parent)
        return done


@dataclass(slots=True, eq=False)
class Unknown:
    cause: str
    aliases: tuple["Obj", ...] = ()  # the objects that it might be
    least: int = 0  # if positive, it is a length that is known to be no less


@dataclass(slots=True, eq=False)
class Text:
    """A string of UTF-16 units, in known and unknown pieces."""

    parts: tuple[str | Unknown, ...]
    trace: Trace | None = None
    fields: tuple[tuple[str, Site], ...] = ()  # who gave a value to each `name=` in it
    interned: bool = False  # it is the very object of a constant

    @property
    def known(self) -> str | None:
        first = self.parts[0]
        return first if len(self.parts) == 1 and isinstance(first, str) else None

    @property
    def prefix(self) -> str:
        return self.parts[0] if isinstance(self.parts[0], str) else ""

    @property
    def shown(self) -> str:
        return "".join(part if isinstance(part, str) else GAP for part in self.parts)


@dataclass(frozen=True, slots=True)
class Const:
    """An immutable object of the platform: a box, a class, a charset, a key, a path."""

    cls: str
    data: Any
    trace: Trace | None = field(default=None, compare=False)


@dataclass(slots=True, eq=False)
class Obj:
    """`state` is a dict of fields or entries, a list of elements, or an immutable value."""

    cls: str
    state: Any
    born: int
    stamp: int  # when `state` was last copied
    trace: Trace | None = None
    inner: "Obj | None" = None  # the collection or stream that a class of the app extends
    base: "Obj | None" = None  # what changes with it, if it is a view, an iterator or a buffer
    copied: "tuple[Obj, Any] | None" = (
        None  # what it should follow, and the state that it has of it
    )


@dataclass(slots=True, eq=False)
class Choice:
    options: tuple[Option, ...]


def text(value: str, trace: Trace | None = None) -> Text:
    return Text((value,), trace)


def literal(string: str, trace: Trace) -> Text:
    return Text((to_units(string),), trace, interned=True)


def class_of(value: Value) -> str | None:
    return STRING if type(value) is Text else getattr(value, "cls", None)


def trace_of(value: Value) -> Trace | None:
    return getattr(value, "trace", None)


def same(a: Value, b: Value) -> bool:
    """Whether nothing that we know tells two values apart."""
    if a is b:
        return True
    kind = type(a)
    if kind is not type(b):
        return False
    if kind is Text:
        return same(a.parts, b.parts)
    if kind is tuple or kind is list:
        return len(a) == len(b) and (a == b or all(map(same, a, b)))
    if kind is dict:
        return a.keys() == b.keys() and all(same(value, b[key]) for key, value in a.items())
    if kind is Const:
        return a.cls == b.cls and same(a.data, b.data)
    return bool(a.least == b.least if kind is Unknown else a == b)


def compatible(a: Guard, b: Guard) -> bool:
    return not (a and b) or not any(-side in b for side in a)


def options(value: Value, assumed: Guard = ALWAYS) -> Sequence[Option]:
    if type(value) is not Choice:
        return ((value, ALWAYS),)
    return [option for option in value.options if compatible(assumed, option[1])] or value.options


def combinations(values: Sequence[Value], assumed: Guard) -> list[tuple[list[Value], Guard]] | None:
    """Each way in which the values can hold together, or None if there are too many."""
    found: list[tuple[list[Value], Guard]] = [([], ALWAYS)]
    for value in values:
        found = [
            ([*chosen, option], guard | more)
            for chosen, guard in found
            for option, more in options(value, assumed)
            if compatible(guard, more)
        ]
        if not 0 < len(found) <= MAX_OPTIONS:
            return None
    return found


def lift(function: Callable[..., Value], values: Sequence[Value], assumed: Guard) -> Value:
    """Apply a function that has no effects to each combination of the values."""
    if (found := combinations(values, assumed)) is None:
        return function(*(blur([v]) if type(v) is Choice else v for v in values))
    return choose((function(*chosen), guard) for chosen, guard in found)


def choose(candidates: Iterable[Option]) -> Value:
    kept: list[Option] = []
    for candidate, outer in candidates:
        for value, inner in options(candidate, outer):
            for index, (other, guard) in enumerate(kept[: MAX_OPTIONS + 1]):
                if same(value, other):
                    both = blur([other, value]) if type(value) is Unknown else other
                    kept[index] = both, guard & (outer | inner)
                    break
            else:
                kept.append((value, outer | inner))
    if len(kept) == 1:
        return kept[0][0]
    values = [value for value, _ in kept]
    kinds = set(map(type, values))
    if len(kept) > MAX_OPTIONS or kinds == {int, Unknown}:
        return blur(values)
    return Choice(tuple(kept))


def either(*values: Value) -> Value:
    return choose((value, ALWAYS) for value in values)


def not_null(value: Value) -> Value:
    """Where a reference is used, a path on which it is null has ended."""
    if type(value) is Choice and any(option == 0 for option, _ in value.options):
        return choose(option for option in value.options if option[0] != 0)
    return value


def blur(values: Sequence[Value]) -> Value:
    """One value that stands for all of these: what their texts begin with, or an unknown."""
    flat = [option for value in values for option, _ in options(value) if option != 0]
    if flat and all(type(value) is Text for value in flat):
        prefix = commonprefix([value.prefix for value in flat])  # noqa: RUF071
        fields = tuple(dict.fromkeys(field for value in flat for field in value.fields))
        return Text((prefix, Unknown(cause_of(flat))), flat[0].trace, fields)
    aliases = dict.fromkeys(obj for value in flat for obj in objects_in(value))
    return Unknown(cause_of(flat), tuple(aliases))


def widen(old: Value, new: Value) -> Value:
    return old if same(old, new) else blur([old, new])


def objects_in(value: Value) -> Iterator[Obj]:
    for option, _ in options(value):
        if type(option) is Obj:
            yield option
        elif type(option) is Unknown:
            yield from option.aliases


def cause_of(values: Iterable[Value], otherwise: str = UNDECIDED) -> str:
    """The most telling reason why any of the values is unknown."""
    unmodelled = undecided = None
    for cause in _causes(values, 3):
        if cause == UNDECIDED:
            undecided = cause
        elif cause.startswith(UNMODELLED):
            unmodelled = unmodelled or cause
        else:
            return cause
    return unmodelled or undecided or otherwise


def _causes(values: Iterable[Value], depth: int) -> Iterator[str]:
    for value in values:
        kind = type(value)
        if kind is Unknown:
            yield value.cause
        elif kind is Text:
            yield from (part.cause for part in value.parts if type(part) is Unknown)
        elif depth and kind is Choice:
            yield from _causes((option for option, _ in value.options), depth - 1)
        elif depth and kind is Const:
            yield from _causes([value.data], depth - 1)
        elif depth and kind is Obj:
            state = value.state
            yield from _causes(state[:64] if type(state) is list else [state], depth - 1)


def concatenate(left: Text, right: Text, trace: Trace | None) -> Text:
    last, first = left.parts[-1], right.parts[0]
    if type(last) is str and type(first) is str:
        long = len(last) + len(first) > MAX_LENGTH
        middle: tuple[str | Unknown, ...] = (
            Unknown("a very long string") if long else last + first,
        )
    elif first == "" or type(last) is type(first):
        middle = (last,)
    else:
        middle = (first,) if last == "" else (last, first)
    parts = left.parts[:-1] + middle + right.parts[1:]
    if len(parts) > 200:
        parts = (*parts[:199], Unknown(cause_of([left])))
    return Text(parts, trace, (left.fields + right.fields)[:200])


def to_units(string: str) -> str:
    """Split characters beyond U+FFFF into the surrogate pairs that Java indexes."""
    if string.isascii() or max(string) <= "\uffff":
        return string
    return "".join(map(chr, memoryview(string.encode("utf-16-le", "surrogatepass")).cast("H")))
