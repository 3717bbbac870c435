"""The C runtime's start and end, callbacks and pseudo-random numbers."""

from collections import deque
from collections.abc import Iterable

from luduan_tools.emulation.apis.models import Models
from luduan_tools.emulation.call import I32, U32, Call, signed
from luduan_tools.emulation.cpu.memory import Fault
from luduan_tools.emulation.process import Exit, Invoke, Local, Routine

MODELS = Models()

_MAX_SORTED = 256


def each(functions: Iterable[int], *arguments: int) -> Routine:
    for function in functions:
        yield Invoke(function, arguments)
    return 0


@MODELS.add("initterm initterm_e")
def initterm(c: Call, first: int, last: int) -> Routine:
    slots = range(first, min(last, first + (1 << 16)), c.word)
    return each(filter(c.memory.is_code, map(c.memory.number, slots)))


@MODELS.add("__libc_start_main")
def start_main(c: Call, main: int, count: I32, arguments: int, initialiser: int) -> Routine:
    given = count, arguments, arguments + (count + 1) * c.word
    # Before glibc 2.34, the program passes a function that runs its constructors.
    own = [initialiser] if c.memory.is_code(initialiser) else c.process.program.initialisers
    yield from each([*own, main], *given)
    return (yield from finish(c))


@MODELS.add("__libc_init", "block _ main")
def start_bionic(c: Call, block: int, main: int) -> Routine:
    return start_main(c, main, c.memory.number(block), block + c.word, 0)


@MODELS.add("atexit onexit crt_atexit", "function")
@MODELS.add("cxa_atexit")
@MODELS.add("register_onexit_function", "_ function")
def atexit(c: Call, function: int, argument: int) -> int:
    if c.memory.is_code(function):
        c.process.at_exit.append(Invoke(function, [argument]))
    return function if c.name.lstrip("_") == "onexit" else 0


@MODELS.add("exit")
def finish(c: Call) -> Routine:
    while c.process.at_exit:
        yield c.process.at_exit.pop()
    raise Exit


@MODELS.add("_exit _Exit quick_exit exit_group abort ExitProcess err errx")
@MODELS.add("endthread FreeLibraryAndExitThread RtlExitUserProcess")
@MODELS.add("FatalAppExit* assert_fail assert wassert amsg_exit")
def leave(c: Call) -> None:
    raise Exit


@MODELS.add("TerminateProcess NtTerminateProcess")
def terminate(c: Call, process: I32) -> int:
    if process == -1:
        raise Exit
    return 1


@MODELS.add("stack_chk_fail chk_fail invoke_watson invalid_parameter_noinfo_noreturn terminate")
@MODELS.add("Unwind_RaiseException std::throw")
def fail(c: Call) -> None:
    raise Fault(f"it called {c.name}")


@MODELS.add("errno errno_location")
def errno(c: Call) -> int:
    return c.process.cell("errno")


@MODELS.add("acrt_iob_func", "index")
@MODELS.add("iob_func p__iob", "_")
def standard_stream(c: Call, index: U32) -> int:
    return c.process.cell("standard streams", 1024) + 48 * (index % 3)


@MODELS.add("localeconv")
def localeconv(c: Call) -> int:
    if "lconv" not in c.process.values:
        marks = [c.new_text("."), *[c.new_text("")] * 9]
        c.process.values["lconv"] = c.process.store(c.memory.pack(marks) + bytes(128))
    return c.process.values["lconv"]


@MODELS.add("qsort")
def qsort(c: Call, base: int, count: int, size: int, compare: int) -> Routine:
    if count > _MAX_SORTED:
        raise Fault(f"it sorts more than {_MAX_SORTED} items")
    order: list[int] = []
    for item in range(base, base + count * size, max(size, 1)):
        low, high = 0, len(order)
        while low < high:
            middle = (low + high) // 2
            before = signed((yield Invoke(compare, [item, order[middle]]))) < 0
            low, high = (low, middle) if before else (middle + 1, high)
        order.insert(low, item)
    c.write(base, b"".join(c.read(item, size) for item in order))
    return None


@MODELS.add("bsearch")
def bsearch(c: Call, key: int, base: int, count: int, size: int, compare: int) -> Routine:
    low, high = 0, count
    while low < high:
        middle = (low + high) // 2
        order = signed((yield Invoke(compare, [key, base + middle * size])))
        if not order:
            return base + middle * size
        low, high = (low, middle) if order < 0 else (middle + 1, high)
    return 0


class _Generator:
    """`rand` gives a known sequence for a known seed, and some decoders use it as their key."""

    def __init__(self) -> None:
        self.seed = 1
        self._words: deque[int] = deque(maxlen=34)

    def microsoft(self) -> int:
        self.seed = (self.seed * 214013 + 2531011) % (1 << 32)
        return self.seed >> 16 & 0x7FFF

    def glibc(self) -> int:
        words = self._words
        if not words:
            words.append(signed(self.seed or 1))
            for _ in range(30):
                words.append(16807 * words[-1] % 2147483647)
            words.extend(list(words)[:3])
            for _ in range(310):
                words.append((words[-31] + words[-3]) % (1 << 32))
        words.append((words[-31] + words[-3]) % (1 << 32))
        return words[-1] >> 1

    def restart(self, seed: int) -> None:
        self.seed = seed
        self._words.clear()


class _Generators(dict[Local | None, _Generator]):
    """Each thread has its own on Windows."""


def _generator(c: Call) -> _Generator:
    owner = c.process.current.local if c.windows else None
    return c.process.state(_Generators).setdefault(owner, _Generator())


@MODELS.add("srand srandom")
def srand(c: Call, seed: U32) -> None:
    _generator(c).restart(seed)


@MODELS.add("rand random")
def rand(c: Call) -> int:
    generator = _generator(c)
    if not c.windows and c.process.program.musl:
        return c.world.number("musl's random numbers, which are not modelled", 0, (1 << 31) - 1)
    return generator.microsoft() if c.windows else generator.glibc()


@MODELS.add("rand_r")
def rand_r(c: Call, state: int) -> int:
    seed, result = c.memory.number(state, 4), 0
    for bits in (11, 10, 10):
        seed = (seed * 1103515245 + 12345) % (1 << 32)
        result = result << 10 ^ (seed >> 16) % (1 << bits)
    c.memory.put(state, seed, 4)
    return result


@MODELS.add("abs")
def absolute(c: Call, value: I32) -> int:
    return abs(value)
