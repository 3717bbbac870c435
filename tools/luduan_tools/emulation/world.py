"""The unknowns that a program meets, and the made-up answers that one run gives to them.

A program is run in several worlds that answer every unknown differently. What it computes alike in
all of them does not depend on the unknowns.
"""

from dataclasses import dataclass, field, replace
from functools import lru_cache
from hashlib import shake_128
from typing import NamedTuple

from luduan_tools.emulation.cpu.machine import Visit

WORLDS = 8
UNINITIALISED = "uninitialised memory"
COMMAND_LINE = "the command line"
PROCESSES = "the running processes"
NETWORK = "the network"
OWN_PATH = "where the program is stored"
CLOCK = "the clock"
RANDOMNESS = "randomness"
ACCOUNT = "the user's account"
HARDWARE = "the computer's hardware"
VERSION = "the version of the system"
PROCESS_NUMBER = "the process's number"
LAYOUT = "the addresses or handles that the system gives it"
LENGTH = "length of text"  # the name of the draw that says how long a source's texts are
_LONGEST = 80

# Each world has its own shape of text, so that a parser of numbers or names accepts some.
# No two in a row have one length, and `l`, `u` and `d` stand for a letter, a capital and a digit.
_SHAPES = (
    "llllllll",
    "dddd",
    "ulllddl.lll",
    "dd.dd.dd.dd",
    "uuuuuuu",
    "ddddd",
    "dllll-ull",
    "uldull",
)
_DIGITS = {"l": "abcdefghijklmnopqrstuvwxyz", "u": "ABCDEFGHIJKLMNOPQRSTUVWXYZ", "d": "123456789"}
_COMPLEMENT = bytes(range(255, -1, -1))


class Pin(NamedTuple):
    """Bytes put into an unknown answer so that the program takes a branch."""

    draw: str
    offset: int
    values: tuple[bytes, ...]  # one for each world, or one for all
    inserts: bool = False  # what they would cover moves along, and so stays unknown


class Draw(NamedTuple):
    source: str
    content: bytes
    bounds: tuple[int, int] | None = None  # those of a number


@dataclass(frozen=True, slots=True)
class Start:
    """Where a run goes once the program has initialised itself."""

    functions: tuple[int, ...] = ()
    midway: bool = False  # nothing that was run leads there


@dataclass(frozen=True, slots=True)
class Script:
    """What is the same in all the worlds of one path through the program."""

    start: Start = field(default_factory=Start)
    outcomes: tuple[tuple[int, int], ...] = ()  # a call's address, and which outcome it has
    pins: tuple[Pin, ...] = ()
    forced: tuple[Visit, ...] = ()
    watched: tuple[int, ...] = ()

    def moved(self, by: int) -> "Script":
        """The same path through a program that is loaded so many bytes higher."""
        return replace(
            self,
            start=replace(self.start, functions=tuple(at + by for at in self.start.functions)),
            forced=tuple((at + by, count) for at, count in self.forced),
            watched=tuple(at + by for at in self.watched),
        )


class World:
    def __init__(self, script: Script, index: int, changed: str | None = None) -> None:
        """With `changed`, that one source answers as it would in another world."""
        self.script, self.index, self.changed = script, index, changed
        self.draws: dict[str, Draw] = {}
        self.choices: dict[int, int] = {}  # a call's address, and how many outcomes it has
        self.wishes: dict[Pin, int] = {}  # pins that would satisfy a comparison, and its address
        self._outcomes = dict(script.outcomes)

    def variant(self, source: str) -> int:
        return (self.index + (source == self.changed)) % WORLDS

    def choose(self, site: int, count: int = 2) -> int:
        self.choices[site] = count
        return self._outcomes.get(site, 0) % count

    def noise(self, source: str, size: int, name: str = "") -> bytes:
        """Bytes of which every bit differs between an even world and the next."""
        return _noise(f"{source}/{name}", self.variant(source), size)

    def binary(self, source: str, size: int, name: str = "") -> bytes:
        return self.given_bytes(source, self.noise(source, size, name), name)

    def given_bytes(self, source: str, content: bytes, name: str = "") -> bytes:
        """Unknown bytes whose value in this world the caller has chosen."""
        return self._record(source, name, content)[: len(content)]

    def number(self, source: str, low: int, high: int, name: str = "") -> int:
        """Worlds 2 and 3 are at the two ends of the range, to get past thresholds."""
        variant, span = self.variant(source), high - low + 1
        pair = int.from_bytes(self.noise(source, 8, name), "little")
        pair = (pair ^ (1 << 64) - 1 if variant % 2 else pair) % span
        if variant in (2, 3):
            pair %= span // 16 + 1
        value = high - pair if variant % 2 else low + pair
        return self.given(source, value, low, high, name)

    def process_number(self, name: str = "") -> int:
        return self.number(PROCESS_NUMBER, 300, 30_000, name)

    def processors(self) -> int:
        return self.number(HARDWARE, 1, 64, "processors")

    def given(self, source: str, value: int, low: int, high: int, name: str = "") -> int:
        """An unknown number whose value in this world the caller has chosen."""
        content = self._record(source, name, value.to_bytes(8, "little"), (low, high))
        return int.from_bytes(content[:8], "little")

    def text(self, source: str, name: str = "", parts: int = 1) -> str:
        made = _text(f"{source}/{name}", self.variant(source), parts)
        if parts == 1:  # so that a script can give it the length that the program asks for
            length = self.given(source, len(made), 1, _LONGEST, LENGTH)
            made = (made * _LONGEST)[:length]
        return self._record(source, name, made).decode("latin-1").partition("\0")[0]

    def _record(
        self, source: str, name: str, content: bytes, bounds: tuple[int, int] | None = None
    ) -> bytes:
        key = f"{source}/{name}"
        for pin in self.script.pins:
            if pin.draw == key:
                value = pin.values[self.variant(source) % len(pin.values)]
                before = content[: pin.offset].ljust(pin.offset, b"x")
                content = before + value + content[pin.offset + len(value) * (not pin.inserts) :]
        self.draws[key] = Draw(source, content, bounds)
        return content

    def origin(self, text: str) -> tuple[str, int] | None:
        """The draw that a string starts in, and where."""
        start = text[:12].rstrip("\r\n").encode("latin-1", "replace")
        if len(start) < 3:
            return None
        for key, draw in self.draws.items():
            offset = -1 if draw.bounds else draw.content.find(start)
            # A few characters could be there by chance, unless they are all that is left of it.
            if offset >= 0 and (len(start) > 4 or offset + len(start) == len(draw.content)):
                return key, offset
        return None

    def source_in(self, text: str) -> str | None:
        """The source of some unknown text that this string holds, or is part of."""
        if found := self.origin(text):
            return self.draws[found[0]].source
        raw = text.encode("latin-1", "replace")
        held = (draw for draw in self.draws.values() if not draw.bounds and len(draw.content) > 3)
        return next((draw.source for draw in held if draw.content in raw), None)

    def holed(self, text: str, hole: str) -> str:
        """A string with a hole for each unknown text in it."""
        drawn = (draw.content for draw in self.draws.values() if not draw.bounds)
        for content in sorted(drawn, key=len, reverse=True):
            if len(content) > 3:
                text = text.replace(content.decode("latin-1"), hole)
        return text

    def could_equal(self, text: str, other: str) -> bool:
        """Whether other unknowns could make two strings the same, going by their known ends."""
        one, two = (self.holed(string, "\0").lower().split("\0") for string in (text, other))
        if len(one) == 1 or self.source_in(text) == self.source_in(other):
            return False
        starts = two[0].startswith(one[0]) or (len(two) > 1 and one[0].startswith(two[0]))
        return starts and (
            two[-1].endswith(one[-1]) or (len(two) > 1 and one[-1].endswith(two[-1]))
        )

    def wish(self, text: str, wanted: str, site: int) -> bool:
        """Note that the program looked for `wanted` at the start of `text`, if that is unknown."""
        if not (0 < len(wanted) < 200 and (found := self.origin(text))):
            return False
        self.wishes[Pin(*found, (wanted.encode("latin-1", "replace"),), inserts=True)] = site
        return True


def _noise(key: str, variant: int, size: int) -> bytes:
    content = shake_128(f"{key}/{variant // 2}".encode(errors="replace")).digest(size)
    return content.translate(_COMPLEMENT) if variant % 2 else content


@lru_cache(maxsize=4096)
def _text(key: str, variant: int, parts: int) -> bytes:
    letters = [_DIGITS.get(mark, mark) for mark in _SHAPES[variant] * parts]
    pairs = zip(letters, _noise(key, variant, len(letters)), strict=True)
    return "".join(among[byte % len(among)] for among, byte in pairs).encode()
