"""Array instructions whose array, index or size is not simply known."""

from typing import TYPE_CHECKING

from luduan_tools.android.dalvik.control import Thrown
from luduan_tools.android.dalvik.heap import vague
from luduan_tools.android.dalvik.values import (
    MAX_LENGTH,
    MAX_OPTIONS,
    Choice,
    Obj,
    Trace,
    Unknown,
    Value,
    cause_of,
    either,
    lift,
    not_null,
)

if TYPE_CHECKING:
    from luduan_tools.android.dalvik.machine import Machine

OUT_OF_BOUNDS = "java.lang.ArrayIndexOutOfBoundsException"


def create(m: "Machine", name: str, size: Value, trace: Trace) -> Obj:
    if type(size) is Choice:
        size = lift(lambda value: value, [size], m.assumed)
    if type(size) is not int or size > MAX_LENGTH:
        return m.heap.new(name, Unknown(cause_of([size], "an array of unknown size")), trace)
    if size < 0:
        raise Thrown("java.lang.NegativeArraySizeException")
    m.fuel -= size // 8
    return m.heap.new(name, [0] * size, trace)


def _state(m: "Machine", array: Value) -> list[Value] | Unknown:
    array = m.dereference(array)
    state = m.state_of(array) if type(array) is Obj else None
    return state if isinstance(state, list | Unknown) else Unknown(cause_of([array]))


def length(m: "Machine", array: Value) -> Value:
    def measure(one: Value) -> Value:
        state = _state(m, one)
        return len(state) if isinstance(state, list) else Unknown(state.cause)

    return lift(measure, [not_null(array)], m.assumed) if type(array) is Choice else measure(array)


def any_of(m: "Machine", elements: list[Value], cause: str) -> Value:
    """What an unknown index picks. A number from a table is as unknown as its index."""
    m.fuel -= len(elements) // 8
    references = [element for element in elements if type(element) is not int]
    if 0 < len(references) <= MAX_OPTIONS:
        return either(*references)
    return Unknown(cause, vague(references).aliases)


def get(m: "Machine", array: Value, index: Value) -> Value:
    certain = Choice not in (type(array), type(index))

    def pick(one: Value, at: Value) -> Value:
        state = _state(m, one)
        m.risks += isinstance(state, Unknown) or type(at) is not int
        if isinstance(state, Unknown):
            return state
        if type(at) is not int:
            return any_of(m, state, cause_of([at]))
        if 0 <= at < len(state):
            return state[at]
        if certain:
            raise Thrown(OUT_OF_BOUNDS)
        m.risks += 1
        return Unknown(cause_of([]))

    m.fuel -= 10
    return lift(pick, [not_null(array), index], m.assumed)


def put(m: "Machine", array: Value, index: Value, value: Value) -> None:
    def store(one: Value, at: Value) -> Value:
        if type(one) is Obj and type(one.state) is list and type(at) is int:
            if not 0 <= at < len(one.state):
                raise Thrown(OUT_OF_BOUNDS)
            m.heap.edit(one)[at] = value
        else:
            m.risks += 1
            m.spoil(m.dereference(one), cause_of([at, one]), keeping=[value])
        return 0

    m.each([not_null(array), index], store)
