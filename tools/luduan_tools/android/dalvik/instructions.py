"""Turns each instruction into a step: a function of the machine and the registers.

A block's last step says where control goes.
"""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from luduan_tools.android.dalvik import arithmetic, arrays
from luduan_tools.android.dalvik.control import Edge, Thrown
from luduan_tools.android.dalvik.decoding import Instruction, array_data, switch_table
from luduan_tools.android.dalvik.flow import EXIT, GOTOS, IFS, RETURNS, SWITCHES, THROW, Block, Body
from luduan_tools.android.dalvik.program import Method, parameters_of
from luduan_tools.android.dalvik.values import (
    ALWAYS,
    OBJECT,
    Choice,
    Const,
    Guard,
    Obj,
    Text,
    Trace,
    Unknown,
    Value,
    cause_of,
    choose,
    class_of,
    combinations,
    lift,
    literal,
    options,
    same,
)
from luduan_tools.android.dex.opcodes import opcodes

if TYPE_CHECKING:
    from luduan_tools.android.dalvik.machine import Machine

Registers = list[Value]
Step = Callable[["Machine", Registers], Value]
CLASS = "Ljava/lang/Class;"
_INVOKE_KINDS = ("virtual", "super", "direct", "static", "virtual")


class Place(NamedTuple):
    m: "Machine"
    method: Method
    body: Body


Compiler = Callable[[Place, Instruction], Step]
_COMPILERS: dict[int, Compiler] = {}


def compile_block(m: "Machine", method: Method, body: Body, block: Block) -> list[Step]:
    place = Place(m, method, body)
    steps = [_COMPILERS[one.opcode](place, one) for one in block.instructions]
    last = block.instructions[-1]
    if last.opcode not in (*RETURNS, *GOTOS, *IFS, *SWITCHES):
        following = last.next
        steps.append(lambda m, r: following)
    m.fuel -= 8 * len(steps)
    block.steps = steps
    return steps


def _compiles(codes: str | Sequence[int]) -> Callable[[Compiler], Compiler]:
    def register(compiler: Compiler) -> Compiler:
        _COMPILERS.update(
            dict.fromkeys(opcodes(codes) if isinstance(codes, str) else codes, compiler)
        )
        return compiler

    return register


def _sets(target: int, compute: Step) -> Step:
    def step(m: "Machine", r: Registers) -> None:
        r[target] = compute(m, r)

    return step


def _constant(target: int, value: Value) -> Step:
    def step(m: "Machine", r: Registers) -> None:
        r[target] = value

    return step


@_compiles("00 1d 1e")
def _nothing(place: Place, one: Instruction) -> Step:
    """Monitors change no value."""
    return lambda m, r: None


@_compiles("01-0d")
def _move(place: Place, one: Instruction) -> Step:
    target, source = (*one.operands, -1)[:2]

    def step(m: "Machine", r: Registers) -> None:
        r[target] = r[source]

    return step


@_compiles("12-19")
def _number(place: Place, one: Instruction) -> Step:
    return _constant(*one.operands)


@_compiles("1a 1b")
def _string(place: Place, one: Instruction) -> Step:
    string = place.method.owner.dex.string(one.operands[1])
    trace = Trace(f'constant "{string:.80}" in {place.method.symbol}')
    return _constant(one.operands[0], literal(string, trace))


@_compiles("1c")
def _class(place: Place, one: Instruction) -> Step:
    return _constant(one.operands[0], Const(CLASS, place.method.owner.dex.type(one.operands[1])))


@_compiles("fe ff")
def _handle(place: Place, one: Instruction) -> Step:
    return _constant(one.operands[0], Unknown("a method handle"))


def _calculate(m: "Machine", function: Callable[..., int], *values: Value) -> Value:
    def apply(*chosen: Value) -> Value:
        try:
            if all(type(value) is int for value in chosen):
                return function(*chosen)
        except ZeroDivisionError:
            m.risks += 1
        first, last = chosen[0], chosen[-1]
        shifts = function in (arithmetic.ADD, arithmetic.SUBTRACT) and type(last) is int
        least = first.least if shifts and type(first) is Unknown else 0
        return Unknown(cause_of(chosen), least=least and max(function(least, last), 0))

    m.fuel -= 10
    return lift(apply, values, m.assumed) if Choice in map(type, values) else apply(*values)


@_compiles(list(arithmetic.UNARY))
def _unary(place: Place, one: Instruction) -> Step:
    function, (target, source) = arithmetic.UNARY[one.opcode], one.operands

    def step(m: "Machine", r: Registers) -> None:
        a = r[source]
        r[target] = function(a) if type(a) is int else _calculate(m, function, a)

    return step


@_compiles([*arithmetic.BINARY, *arithmetic.IN_PLACE])
def _binary(place: Place, one: Instruction) -> Step:
    function = arithmetic.BINARY.get(one.opcode) or arithmetic.IN_PLACE[one.opcode]
    target, (left, right) = one.operands[0], one.operands[-2:]

    def step(m: "Machine", r: Registers) -> None:
        a, b = r[left], r[right]
        r[target] = function(a, b) if type(a) is int is type(b) else _calculate(m, function, a, b)

    return step


@_compiles(list(arithmetic.LITERAL))
def _literal(place: Place, one: Instruction) -> Step:
    function, (target, source, b) = arithmetic.LITERAL[one.opcode], one.operands

    def step(m: "Machine", r: Registers) -> None:
        a = r[source]
        r[target] = function(a, b) if type(a) is int else _calculate(m, function, a, b)

    return step


@_compiles(RETURNS)
def _return(place: Place, one: Instruction) -> Step:
    def step(m: "Machine", r: Registers) -> int:
        r[-1] = r[one.operands[0]] if one.operands else 0
        return EXIT

    return step


@_compiles([THROW])
def _throw(place: Place, one: Instruction) -> Step:
    def step(m: "Machine", r: Registers) -> None:
        raise Thrown(r[one.operands[0]])

    return step


@_compiles(GOTOS)
def _goto(place: Place, one: Instruction) -> Step:
    (target,) = one.operands
    return lambda m, r: target


def identical(a: Value, b: Value) -> bool | None:
    """Java's `==` on references. Only equal constants are sure to be one string."""
    if Unknown in (type(a), type(b)):
        return None
    if type(a) is type(b) is Const and a is not b and cause_of([a, b], ""):
        return None
    if type(a) is type(b) is Text and (a.known == b.known or None in (a.known, b.known)):
        return a is b or (a.interned and b.interned) or None
    return same(a, b)


def _branch(
    m: "Machine", r: Registers, tested: Sequence[int], ways: Callable[..., list[int]]
) -> int | list[Edge]:
    """Where the values of the tested registers can lead, and which of them lead where."""
    m.fuel -= 8
    values = [r[register] for register in tested]
    found = combinations(values, m.assumed) if Choice in map(type, values) else [(values, ALWAYS)]
    leading: dict[int, list[tuple[list[Value], Guard]]] = {}
    for chosen, guard in found or [([Unknown("")] * len(values), ALWAYS)]:
        for to in ways(*chosen):
            leading.setdefault(to, []).append((chosen, guard))
    if len(leading) == 1:
        return next(iter(leading))
    return [
        Edge(
            to,
            {
                register: choose((chosen[place], guard) for chosen, guard in cases)
                for place, register in enumerate(tested)
                if found and type(values[place]) is Choice
            },
            frozenset.intersection(*(guard for _, guard in cases)),
        )
        for to, cases in leading.items()
    ]


@_compiles(IFS)
def _if(place: Place, one: Instruction) -> Step:
    kind = (one.opcode - IFS[0]) % 6
    test, (*tested, taken), passed = arithmetic.TESTS[kind], one.operands, one.next
    left, right = tested[0], tested[1] if len(tested) == 2 else None

    def ways(a: Value, b: Value = 0) -> list[int]:
        if type(a) is int is type(b):
            return [taken if test(a, b) else passed]
        equal = identical(a, b) if kind < 2 else None
        return [passed, taken] if equal is None else [taken if equal != kind else passed]

    def step(m: "Machine", r: Registers) -> int | list[Edge]:
        a, b = r[left], 0 if right is None else r[right]
        if type(a) is int is type(b):
            return taken if test(a, b) else passed
        return _branch(m, r, tested, ways)

    return step


@_compiles(SWITCHES)
def _switch(place: Place, one: Instruction) -> Step:
    table, register = switch_table(place.body.units, one), one.operands[0]

    def ways(key: Value) -> list[int]:
        return [table.get(key, one.next)] if type(key) is int else [one.next, *table.values()]

    def step(m: "Machine", r: Registers) -> int | list[Edge]:
        key = r[register]
        return table.get(key, one.next) if type(key) is int else _branch(m, r, [register], ways)

    return step


@_compiles("20")
def _instance_of(place: Place, one: Instruction) -> Step:
    target, source, index = one.operands
    wanted = place.method.owner.dex.type(index)

    def test(value: Value) -> Value:
        actual = class_of(value)
        found = place.m.program.is_a(actual, wanted) if actual else (False if value == 0 else None)
        return Unknown(cause_of([value])) if found is None else int(found)

    return _sets(target, lambda m, r: lift(test, [r[source]], m.assumed))


@_compiles("1f")
def _cast(place: Place, one: Instruction) -> Step:
    """A model's object may stand for another class, so a cast never fails for sure."""
    source, wanted = one.operands[0], place.method.owner.dex.type(one.operands[1])

    def step(m: "Machine", r: Registers) -> None:
        for value, _ in options(r[source]):
            m.risks += value != 0 and not m.program.is_a(class_of(value) or OBJECT, wanted)

    return step


@_compiles("22")
def _new_instance(place: Place, one: Instruction) -> Step:
    name = place.method.owner.dex.type(one.operands[1])
    return _sets(one.operands[0], lambda m, r: m.instantiate(name))


@_compiles("21")
def _array_length(place: Place, one: Instruction) -> Step:
    target, source = one.operands

    def step(m: "Machine", r: Registers) -> None:
        array = r[source]
        plain = type(array) is Obj and array.born >= m.started and type(array.state) is list
        r[target] = len(array.state) if plain else arrays.length(m, array)

    return step


@_compiles("23")
def _new_array(place: Place, one: Instruction) -> Step:
    target, size, index = one.operands
    name, trace = (
        place.method.owner.dex.type(index),
        Trace(f"array filled in {place.method.symbol}"),
    )
    return _sets(target, lambda m, r: arrays.create(m, name, r[size], trace))


@_compiles("24 25")
def _filled_array(place: Place, one: Instruction) -> Step:
    index, *sources = one.operands
    name, trace = (
        place.method.owner.dex.type(index),
        Trace(f"array filled in {place.method.symbol}"),
    )
    return _sets(-1, lambda m, r: m.heap.new(name, [r[source] for source in sources], trace))


@_compiles("26")
def _fill_array(place: Place, one: Instruction) -> Step:
    def step(m: "Machine", r: Registers) -> None:
        array = r[one.operands[0]]
        if type(array) is Obj and type(array.state) is list:
            data = array_data(place.body.units, one.operands[1], array.cls[1:])
            m.fuel -= len(data) // 16
            if len(data) > len(array.state):
                raise Thrown(arrays.OUT_OF_BOUNDS)
            m.heap.edit(array)[: len(data)] = data
            m.decoders.read_all([array])
        else:
            m.spoil(array, cause_of([array]))

    return step


@_compiles("44-4a")
def _array_get(place: Place, one: Instruction) -> Step:
    target, source, position = one.operands

    def step(m: "Machine", r: Registers) -> None:
        array, index = r[source], r[position]
        if type(array) is Obj and type(index) is int:
            state = array.state if array.born >= m.started else m.state_of(array)
            if type(state) is list and 0 <= index < len(state):
                r[target] = state[index]
                return
        r[target] = arrays.get(m, array, index)

    return step


@_compiles("4b-51")
def _array_put(place: Place, one: Instruction) -> Step:
    source, target, position = one.operands
    kind = {0x4F: "B", 0x50: "C", 0x51: "S"}.get(one.opcode)

    def step(m: "Machine", r: Registers) -> None:
        array, index, value = r[target], r[position], r[source]
        if kind and type(value) is int and not 0 <= value < 128:
            value = arithmetic.narrow(value, kind)
        plain = type(array) is Obj and type(index) is int and type(array.state) is list
        if plain and 0 <= index < len(array.state):
            m.heap.edit(array)[index] = value
        else:
            arrays.put(m, array, index, value)

    return step


@_compiles("52-6d")
def _field(place: Place, one: Instruction) -> Step:
    reference = place.method.owner.dex.field(one.operands[-1])
    field, (register, holder) = place.m.program.field(reference), one.operands[:2]
    if one.opcode < 0x59:
        return _sets(register, lambda m, r: m.fields.get(r[holder], field))
    if one.opcode < 0x60:
        return lambda m, r: m.fields.put(r[holder], field, r[register])
    if one.opcode < 0x67:
        return _sets(register, lambda m, r: m.fields.get_static(reference, field))
    return lambda m, r: m.fields.put_static(field, r[register])


def _without_high_halves(registers: Sequence[int], kinds: Sequence[str]) -> list[int]:
    kept, place = [], 0
    for kind in kinds:
        kept.append(registers[place])
        place += 2 if kind in "JD" else 1
    return kept


@_compiles("6e-72 74-78")
def _invoke(place: Place, one: Instruction) -> Step:
    reference = place.method.owner.dex.method(one.operands[0])
    kind, at = _INVOKE_KINDS[(one.opcode - 0x6E) % 6], one.at
    kinds = ["L"] * (kind != "static") + parameters_of(reference.descriptor)
    sources = _without_high_halves(one.operands[1:], kinds)
    constructs = reference.name == "<init>" and kind == "direct"

    def step(m: "Machine", r: Registers) -> None:
        m.stack[-1].at = at
        arguments = [r[source] for source in sources]
        r[-1] = result = m.calls.invoke(kind, reference, arguments)
        if constructs and result != 0:  # a model's constructor gives the object that it made
            r[:] = [result if value is arguments[0] else value for value in r]

    return step


@_compiles("fa fb")
def _invoke_handle(place: Place, one: Instruction) -> Step:
    reference, sources = place.method.owner.dex.method(one.operands[0]), one.operands[1:]
    return _sets(-1, lambda m, r: m.calls.unmodelled(reference, [r[s] for s in sources]))


@_compiles("fc fd")
def _invoke_call_site(place: Place, one: Instruction) -> Step:
    dex = place.method.owner.dex
    site = dex.call_site(one.operands[0])
    sources = _without_high_halves(one.operands[1:], parameters_of(dex.prototype(site[2].value)))
    return _sets(-1, lambda m, r: m.calls.link(dex, site, [r[source] for source in sources]))
