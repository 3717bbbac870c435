"""One run of a program: its threads, its heap and its handles."""

from collections import Counter
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from unicorn.unicorn_py3.unicorn import UcContext

from luduan_tools.emulation.cpu.conventions import Registers
from luduan_tools.emulation.cpu.memory import STACK_SIZE, THREADS, Fault, aligned
from luduan_tools.emulation.record import Run, Use
from luduan_tools.emulation.world import UNINITIALISED, WORLDS, Script, World

if TYPE_CHECKING:
    from luduan_tools.emulation.program import Program

T = TypeVar("T")

MAX_VALUES = 400  # at one call, in one run
_NEW_VALUES = 24  # later ones at the same call are no sign of progress
_FILLED_STACK, _FILLED_BLOCK = 96 << 10, 4096
_UNKNOWN_SIZE = 640
_SKEW = 0x1A50  # of the heap and stacks of a program that is moved


def _fill(variant: int) -> bytes:
    """Uninitialised memory: never text, with a terminator now and then to keep strings short."""
    noise = World(Script(), variant).noise(UNINITIALISED, 30)
    bits = (byte & 0x1F or 1 if variant % 2 else byte | 0xE0 for byte in noise)
    return (bytes(bits) + bytes(2)) * (_FILLED_STACK // 32)


_FILLS = [_fill(variant) for variant in range(WORLDS)]


class Invoke(NamedTuple):
    """Asks for one of the program's functions to be called. Its result is sent back."""

    function: int
    arguments: Sequence[int] = ()
    stack: int = 0  # for an entry point, which is given a stack and never returns


class Wait(NamedTuple):
    """Lets other threads run: until one has ended, for a time, or else for a turn."""

    thread: "Thread | None" = None
    milliseconds: int = 0


class Jump(NamedTuple):
    """Leaves the routine for good, and goes on with these registers."""

    registers: Registers


Routine = Generator[Invoke | Wait | Jump, int, int | None]


class Exit(Exception):
    """The thread ends here. Others go on, as they might have done before the process ended."""


class Frame(NamedTuple):
    """A routine that waits for the program, and how to return from the call that it models."""

    routine: Routine
    sp: int
    back: int = 0
    pops: int = 0


@dataclass(eq=False)
class Local:
    """What a thread has to itself. Callbacks and exports share that of whoever started them."""

    block: int = 0  # Windows' TEB, or the thread's variables
    slots: dict[int, int] = field(default_factory=dict)


@dataclass(eq=False)
class Thread:
    frames: list[Frame]
    local: Local = field(default_factory=Local)
    context: UcContext | None = None
    pc: int = 0  # 0 if the top frame is to go on
    awaits: "Thread | None" = None
    done: bool = False
    result: int | None = None
    wakes: int = 0  # by the process's clock
    turn: int = 0  # the number of its latest turn


@dataclass(slots=True)
class Idle:
    """When a call that waits was first made with nothing new done since."""

    progress: int
    steps: int
    calls: int = 0


@dataclass(eq=False)
class Process:
    program: "Program"
    world: World
    threads: list[Thread] = field(default_factory=list)
    objects: dict[int, object] = field(default_factory=dict)  # by handle or descriptor
    values: dict[object, int] = field(default_factory=dict)  # numbers that models keep, by name
    sizes: dict[int, int] = field(default_factory=dict)  # of heap blocks
    counts: Counter[object] = field(default_factory=Counter)
    at_exit: list[Invoke] = field(default_factory=list)
    idle: dict[int, Idle] = field(default_factory=dict)
    context: UcContext | None = None  # that in which a thread starts, once there is one
    new_block: Callable[[], int] | None = None  # gives the running thread a block of its own
    elapsed: int = 0  # milliseconds
    novelty: int = 0

    def __post_init__(self) -> None:
        self.machine = self.program.machine
        self.memory = self.machine.memory
        self.run = Run(self.world)
        self.current = Thread([])
        self._fill = _FILLS[self.world.variant(UNINITIALISED)]
        self._next = self.memory.heap + 64 + _SKEW * self.program.moved
        self._free: dict[int, list[int]] = {}
        self._kept: dict[type, Any] = {}

    def state(self, kind: type[T]) -> T:
        """This run's one instance of a class in which a group of models keeps its state."""
        if kind not in self._kept:
            self._kept[kind] = kind()
        kept: T = self._kept[kind]
        return kept

    def allocate(self, size: int, zeroed: bool = True, alignment: int = 16) -> int:
        """A block of the heap, or 0 if there is no room."""
        room = aligned(size + 16, 16)
        if alignment == 16 and self._free.get(room):
            address = self._free[room].pop()
            self.memory.load(address, bytes(room))
            self.machine.steps += room // 2048
        else:
            address = aligned(self._next, alignment)
            if address + room > self.memory.limit:
                self.run.causes["the program asked for more memory than the emulator has"] = None
                return 0
            self._next = address + room
        if not zeroed:
            self.memory.load(address, self._fill[: min(size, _FILLED_BLOCK)])
        self.sizes[address] = size
        return address

    def free(self, address: int) -> None:
        # Small blocks are not used again, so that what the program decoded stays where it was.
        if (size := self.sizes.pop(address, 0)) > _FILLED_BLOCK:
            self._free.setdefault(aligned(size + 16, 16), []).append(address)

    def store(self, content: bytes) -> int:
        if not (address := self.allocate(len(content))):
            raise Fault("the heap is full")
        self.memory.load(address, content)
        return address

    def unknown(self, source: str, name: str) -> int:
        """A value that is unknown whether it is taken for a number, a string or a buffer."""
        if (source, name) not in self.values:
            text = self.world.text(source, name).encode("latin-1") + bytes(2)
            shift = 37 * self.world.variant(source)
            # It may be a structure. Its other fields are null, but for one world in four.
            odd = self.world.variant(source) % 4 == 2
            rest = self.world.noise(source, _UNKNOWN_SIZE) if odd else bytes(_UNKNOWN_SIZE)
            block = self.store((bytes(shift) + text + rest)[:_UNKNOWN_SIZE])
            self.values[source, name] = block + shift
        address = self.values[source, name]
        return self.world.given(source, address, 0, (1 << 63) - 1, f"{name} as a number")

    def cell(self, name: str, size: int = 256) -> int:
        """Zeroed memory that a library keeps under a name."""
        if name not in self.values:
            self.values[name] = self.allocate(size)
        return self.values[name]

    def handle(self, thing: object = None) -> int:
        """A handle is also a pointer to zeros, since some callers look inside."""
        address = self.store(bytes(256))
        self.objects[address] = thing
        return address

    def descriptor(self, thing: object) -> int:
        number = 3 + self.serial("descriptors")
        self.objects[number] = thing
        return number

    def find(self, handle: int, kind: type[T]) -> T | None:
        thing = self.objects.get(handle & 0xFFFF_FFFF)
        return thing if isinstance(thing, kind) else None

    def serial(self, name: str) -> int:
        """The next number of a row in which a real system may have used some already."""
        return self.ordinal(name) + 5 * self.program.moved

    def ordinal(self, name: object) -> int:
        """How many times this has been asked before."""
        self.counts[name] += 1
        return self.counts[name] - 1

    def spawn(self, routine: Routine) -> Thread:
        """A new thread takes the place and the stack of any that has ended, but for the first."""
        threads = self.threads
        place = next((n for n, thread in enumerate(threads) if n and thread.done), len(threads))
        if place == THREADS:
            self.run.causes[f"only {THREADS} threads were run at a time"] = None
            return Thread([], done=True)
        top = self.memory.stacks + STACK_SIZE * (place + 1)
        self.memory.load(top - _FILLED_STACK, self._fill)
        self.machine.steps += _FILLED_STACK >> 11
        frames = [Frame(routine, top - 4096 - _SKEW * self.program.moved)]
        threads[place : place + 1] = [Thread(frames, self.current.local, wakes=self.elapsed)]
        return threads[place]

    def note(self, use: Use, address: int = 0) -> None:
        if use in self.run.uses:
            return
        count = self.ordinal((use.site, use.kind))
        if count < MAX_VALUES:
            self.run.uses[use] = address
            self.novelty += count < _NEW_VALUES
        else:
            self.run.causes[f"only the first {MAX_VALUES} values at each call were kept"] = None


def calling(function: int, *arguments: int) -> Routine:
    return (yield Invoke(function, arguments))


def after(thread: Thread | None, result: int) -> Routine:
    """Gives the result once that thread has ended, or once the others have had a turn."""
    yield Wait(thread)
    return result
