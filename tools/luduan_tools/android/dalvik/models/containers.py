"""Arrays, lists, sets and their iterators. A list's state is a Python list."""

from functools import partial

from luduan_tools.android.dalvik.arrays import any_of
from luduan_tools.android.dalvik.control import Thrown
from luduan_tools.android.dalvik.models.registry import Call, NotKnown, identity, model
from luduan_tools.android.dalvik.models.strings import cut, hash_code, store
from luduan_tools.android.dalvik.values import Const, Obj, Text, Unknown, Value, cause_of, same

LIST = "Ljava/util/ArrayList;"
_COLLECTION = "java.util.Collection"
_LISTS = """java.util.ArrayList java.util.LinkedList java.util.Vector java.util.Stack
    java.util.ArrayDeque java.util.HashSet java.util.LinkedHashSet
    java.util.concurrent.CopyOnWriteArrayList
    java.util.concurrent.ConcurrentLinkedQueue java.util.concurrent.LinkedBlockingQueue"""
_COLLECTIONS = "java.util.Collections"


def key_of(value: Value) -> object:
    """What a known value is compared by."""
    if type(value) is Text and value.known is not None:
        return value.known
    if type(value) in (int, Obj) or (type(value) is Const and type(value.data) in (int, str)):
        return value
    raise NotKnown


def sought(c: Call, value: Value) -> object:
    """The key to look for, unless the app has its own idea of what equals it."""
    if type(value) is Obj and c.m.program.method(value.cls, "equals", "(Ljava/lang/Object;)Z"):
        raise NotKnown
    return key_of(value)


def _position(c: Call, items: list[Value], value: Value) -> int:
    c.pay(8 * len(items))
    key = sought(c, value)
    return next((at for at, item in enumerate(items) if key_of(item) == key), -1)


def elements(c: Call, source: Value) -> list[Value]:
    items: list[Value] = c.state(source, list)
    c.pay(len(items))
    if source.cls == "Ljava/util/HashSet;":
        return in_hash_order(items, list(map(key_of, items)))
    return items.copy()


def in_hash_order(items: list[Value], keys: list[object], capacity: int = 16) -> list[Value]:
    """The order of a `HashMap` whose keys are strings or integers."""
    size = 1 << min(capacity - 1, 1 << 30).bit_length()
    while len(keys) > size * 3 // 4:
        size *= 2

    def bucket(key: object) -> int:
        if len(keys) > 1 and type(key) is Obj:
            raise NotKnown
        code = (hash_code(key) if isinstance(key, str) else getattr(key, "data", 0)) & 0xFFFFFFFF
        return (code ^ code >> 16) % size

    return [
        item for _, item in sorted(zip(keys, items, strict=True), key=lambda pair: bucket(pair[0]))
    ]


@model(_LISTS, "<init>")
def _construct(c: Call, this: Obj, source: Value = 0) -> None:
    if this.cls == "Ljava/util/HashSet;" and c.parameters == ["I"]:
        raise NotKnown  # its capacity decides its order
    c.m.heap.assign(this, [])
    if c.parameters[:1] not in ([], ["I"]):
        _add_all(c, this, source)


@model(_COLLECTION, "add addElement offer addLast addFirst push put", splits=False)
def _add(c: Call, this: Obj, *given: Value) -> Value:
    if len(given) > 2:
        raise NotKnown  # it waits for room in a queue
    items = c.edit(this, list)
    if this.cls.endswith("Set;") and _position(c, items, given[-1]) >= 0:
        return 0
    first = c.name == "addFirst" or (c.name == "push" and this.cls != "Ljava/util/Stack;")
    at = given[0] if len(given) == 2 else 0 if first else len(items)
    cut(range(len(items)), at)
    items.insert(at, given[-1])
    return 1 if c.result == "Z" else given[-1]


@model(f"{_COLLECTION} {_COLLECTIONS}", "addAll")
def _add_all(c: Call, this: Obj, source: Value) -> int:
    for item in elements(c, source):
        c.m.fuel -= 2
        if not (this.cls.endswith("Set;") and _position(c, c.state(this, list), item) >= 0):
            c.edit(this, list).append(item)
    return 1


@model(_COLLECTION, "get elementAt", pure=True)
def _get(c: Call, this: Value, at: Value) -> Value:
    state = c.state(this, object)
    c.m.risks += type(state) is Unknown or type(at) is not int
    if type(state) is Unknown:
        return state
    if type(at) is not int:
        return any_of(c.m, c.state(this, list), cause_of([at]))
    return cut(state, at, at + 1)[0]


@model(_COLLECTION, "set")
def _set(c: Call, this: Obj, at: int, value: Value) -> Value:
    (old,) = cut(c.state(this, list), at, at + 1)
    c.edit(this, list)[at] = value
    return old


@model(_COLLECTION, "remove poll pop take removeFirst removeLast peek getFirst getLast")
def _remove(c: Call, this: Obj, which: Value = None) -> Value:
    items = c.state(this, list)
    last = c.name.endswith("Last") or this.cls == "Ljava/util/Stack;"
    if c.parameters not in ([], ["I"]):
        if (at := _position(c, items, which)) >= 0:
            del c.edit(this, list)[at]
        return int(at >= 0)
    at = which if c.parameters else len(items) - 1 if last else 0
    if not 0 <= at < len(items):
        raise NotKnown  # another thread may yet fill it
    return items[at] if c.name.startswith(("peek", "get")) else c.edit(this, list).pop(at)


model(_COLLECTION, "size", pure=True)(lambda c, this: len(c.state(this, list)))
model(_COLLECTION, "isEmpty empty", pure=True)(lambda c, this: int(not c.state(this, list)))
model(_COLLECTION, "clear")(lambda c, this: c.reset(this, []))
model(_COLLECTION, "indexOf", pure=True)(lambda c, this, x: _position(c, c.state(this, list), x))
model(_COLLECTION, "contains", pure=True)(
    lambda c, this, x: int(_position(c, c.state(this, list), x) >= 0)
)
model(f"{_COLLECTIONS} java.util.Arrays", "sort")(
    lambda c, this: c.m.heap.assign(
        this, sorted(elements(c, this), key=partial(c.plain, kind=this.cls[-1]))
    )
)
model(_COLLECTIONS, "reverse")(lambda c, this: c.edit(this, list).reverse())


@model(_COLLECTIONS, "swap")
def _swap(c: Call, this: Obj, one: int, other: int) -> None:
    _set(c, this, one, _set(c, this, other, _get(c, this, one)))


identity(
    _COLLECTIONS,
    """unmodifiableList unmodifiableSet unmodifiableMap unmodifiableCollection synchronizedList
    synchronizedMap synchronizedSet""",
)


@model(_COLLECTION, "toArray")
def _to_array(c: Call, this: Obj, target: Obj | None = None) -> Value:
    items = elements(c, this)
    if target and len(c.state(target, list)) >= len(items):
        store(c, target, 0, items, this)
        return target
    return c.m.heap.new(target.cls if target else "[Ljava/lang/Object;", items, this.trace)


@model("java.util.Arrays", "asList", pure=True)
def _as_list(c: Call, array: Obj) -> Value:
    """The list is a view of the array, so it is the same object here."""
    return array


@model("java.util.List", "of", pure=True, splits=False)
@model(_COLLECTIONS, "singletonList singleton emptyList emptySet", pure=True, splits=False)
def _of(c: Call, *items: Value) -> Obj:
    spread = c.parameters == ["[Ljava/lang/Object;"]
    return c.m.heap.new(LIST, elements(c, items[0]) if spread else list(items))


@model("java.lang.Iterable", "iterator", pure=True)
def _iterator(c: Call, this: Obj) -> Value:
    state = c.state(this, object)
    rest = elements(c, this)[::-1] if type(state) is list else c.state(this, Unknown)
    return c.m.heap.new("Ljava/util/Iterator;", rest, base=this)


@model("java.util.Iterator", "hasNext", pure=True)
def _has_next(c: Call, this: Obj) -> int:
    return int(bool(c.state(this, list)))


@model("java.util.Iterator", "next")
def _next(c: Call, this: Obj) -> Value:
    state = c.state(this, object)
    if state == []:
        raise Thrown("java.util.NoSuchElementException")
    return state if type(state) is Unknown else c.m.heap.edit(this).pop()


@model("java.util.Iterator", "remove")
def _remove_last(c: Call, this: Obj) -> None:
    if not this.base or this.base.cls == "Ljava/util/HashSet;":
        raise NotKnown
    del c.edit(this.base, list)[-1 - len(c.state(this, list))]


@model("java.lang.Iterable", "forEach")
def _for_each(c: Call, this: Obj, action: Value) -> None:
    for item in elements(c, this):
        c.m.calls.virtual(action, "accept", "(Ljava/lang/Object;)V", item)


@model("java.lang.System", "arraycopy")
def _copy(c: Call, source: Value, start: Value, target: Value, at: Value, count: Value) -> None:
    try:
        store(c, target, at, cut(c.state(source, list), start, start + count), source)
    except (NotKnown, TypeError):
        c.m.spoil(target, cause_of([source, start, at, count]), keeping=[source])


@model("java.util.Arrays", "copyOf copyOfRange", pure=True)
def _copy_of(c: Call, array: Obj, *span: int) -> Obj:
    start, end = (0, *span)[-2:]
    if end < start:
        raise Thrown("java.lang.IllegalArgumentException")
    c.pay(end - start)
    items = cut(c.state(array, list), start)[: end - start]
    return c.m.heap.new(array.cls, items + [0] * (end - start - len(items)), c.trace(array))


@model("java.util.Arrays", "fill")
def _fill(c: Call, array: Obj, *given: Value) -> None:
    start, end = given[:-1] or (0, len(c.state(array, list)))
    c.pay(end - start)
    store(c, array, start, [given[-1]] * (end - start), None)


@model("java.util.Arrays java.security.MessageDigest", "equals isEqual", pure=True)
def _equal(c: Call, a: Value, b: Value) -> int:
    return int(same(c.plain(a), c.plain(b)))


@model("java.lang.reflect.Array", "newInstance", pure=True)
def _new_array(c: Call, element: Const, sizes: Value) -> Obj:
    def make(dimensions: list[int]) -> Obj:
        size, *rest = dimensions
        c.pay(16 * size)
        if c.m.fuel < c.m.floor or size < 0:
            raise NotKnown
        items = [make(rest) for _ in range(size)] if rest else [0] * size
        return c.m.heap.new("[" * len(dimensions) + element.data, items)

    return make([sizes] if type(sizes) is int else c.plain(sizes))
