"""The files that a run sees: its own, those that it writes, and others whose content is unknown."""

import ntpath
import posixpath
import re
from dataclasses import dataclass, field
from enum import Flag, auto

from luduan_tools.emulation.call import MAX_VALUE, Call, to_text
from luduan_tools.emulation.process import Process
from luduan_tools.emulation.record import LISTED, SENT, Use
from luduan_tools.emulation.world import OWN_PATH, RANDOMNESS

INPUT, CONSOLE = 0, 1
TYPED = "standard input"

_MAX_WRITTEN = 16 << 20
_SELF = re.compile(r"/proc/(?:self|\d+)/exe")
_RANDOM = ("/dev/urandom", "/dev/random")
# What a C library reads on its own account. It does well enough without them.
_LIBRARY_FILES = re.compile(
    r"/etc/(?:(?:nsswitch|resolv|host|gai)\.conf|hosts|services|localtime|ld\.so\..*)"
    r"|/(?:usr/)?lib.*|/sys/devices/system/cpu.*|/proc/self/maps|/"
)
# Only an administrator may write there.
_PROTECTED = re.compile(r"/(?!tmp/|dev/|var/tmp/)|(?i:c:\\(?:windows|program files))")
_TEXT = re.compile(rb"[^\0-\x08\x0e-\x1f]{4,}")


@dataclass(eq=False)
class Stream:
    """An open file, console or connection."""

    content: bytes | bytearray = b""
    source: str | None = None  # what its content depends on
    position: int = 0
    remote: bool = False
    own: bool = False
    ended: bool = False  # a read has asked for more than there was
    appends: bool = False
    scheme: str = "http"
    _pending: bytes = b""
    _heading: bytes = b""
    _writer: tuple[int, str] = (0, "")

    def whole(self, c: Call) -> bytes | bytearray:
        if self.source and not self.content:
            self.content = (c.world.text(self.source, "content", 8) + "\n").encode("latin-1")
        return self.content

    def read(self, c: Call, size: int) -> bytes:
        if self._pending and self is c.process.state(Files).console:
            c.process.state(Files).prompt = to_text(self._pending[-80:])
        self.flush(c.process)
        if self.source == RANDOMNESS:
            return c.world.binary(
                RANDOMNESS, min(size, 1 << 16), str(c.process.ordinal(RANDOMNESS))
            )
        piece = bytes(self.whole(c)[self.position : self.position + max(size, 0)])
        if self.own and piece:
            c.made(f"read from the program's own file at offset {self.position:#x}", b"", piece)
        if not piece:
            c.check_progress()
        self.position, self.ended = self.position + len(piece), len(piece) < size
        return piece

    def write(self, c: Call, content: bytes) -> int:
        if self.appends:
            self.position = len(self.content)
        if isinstance(self.content, bytearray) and self.position + len(content) < _MAX_WRITTEN:
            self.content.extend(bytes(max(0, self.position - len(self.content))))
            self.content[self.position : self.position + len(content)] = content
            self.position += len(content)
        if not self._pending:
            self._writer = c.site, c.name
            c.process.state(Files).unflushed[self] = None
        self._pending += content[:MAX_VALUE]
        if len(self._pending) >= MAX_VALUE or (b"\n" in content and not self.remote):
            self.flush(c.process)
            c.check_progress()
        return len(content)

    def flush(self, process: Process) -> None:
        """Record what has been written: a line at a time, or a whole request."""
        pending, self._pending = self._pending[:MAX_VALUE], b""
        if self.remote:
            about = (("scheme", self.scheme),)
            for text in _TEXT.findall(pending)[:8]:
                process.note(Use(*self._writer, SENT, to_text(text), about))
        elif b"\0" not in pending.rstrip(b"\0"):
            for line in filter(None, map(bytes.strip, pending.rstrip(b"\0").splitlines())):
                process.note(Use(*self._writer, "output", to_text(line)))
                # A label may have a line of its own, with its values below it.
                if self._heading and len(line.split()) == 1 and not line.endswith(b":"):
                    label = (("label", to_text(self._heading)),)
                    process.note(Use(*self._writer, LISTED, to_text(line), label))
                else:
                    self._heading = line if line.endswith(b":") else b""


@dataclass
class Files:
    written: dict[str, bytearray] = field(default_factory=dict)
    unflushed: dict[Stream, None] = field(default_factory=dict)
    console: Stream = field(default_factory=lambda: Stream(source=TYPED))
    prompt: str = ""  # what it printed just before it last read the console


def stream_of(c: Call, handle: int) -> Stream:
    """A handle that was not opened here is taken for the console's."""
    return c.process.find(handle, Stream) or c.process.state(Files).console


def own_path(process: Process) -> str:
    folder, name = (process.world.text(OWN_PATH, part) for part in ("folder", "name"))
    drive = "CD"[process.world.variant(OWN_PATH) % 2]
    return f"{drive}:\\{folder}\\{name}.exe" if process.program.windows else f"/{folder}/{name}"


def absolute(c: Call, path: str) -> str:
    rules = ntpath if c.windows else posixpath
    if not rules.isabs(path) and not c.world.source_in(path):
        path = rules.join(c.world.text("the working folder"), path)
    return str(rules.normpath(path))


class Mode(Flag):
    READ = 0
    WRITE = auto()
    CREATE = auto()
    EMPTY = auto()
    APPEND = auto()


def _is_protected(c: Call, path: str) -> bool:
    return bool(_PROTECTED.match(path)) or c.world.source_in(path) == "where Windows is installed"


def open_file(c: Call, address: int, mode: Mode = Mode.READ) -> Stream | None:
    writes = Mode.WRITE in mode
    path = c.text(address)
    if _SELF.fullmatch(path) or path.removeprefix("\\\\?\\") == own_path(c.process):
        return Stream(c.process.program.data, own=True)
    if path in _RANDOM:
        return Stream(source=RANDOMNESS)
    if c.process.program.static and not writes and _LIBRARY_FILES.fullmatch(path):
        return None
    if path.lower().startswith("\\\\.\\pipe\\"):
        c.use("pipe", path, address)
    else:
        c.use("file", path, address, access="write" if writes else "read")
    written = c.process.state(Files).written
    if Mode.EMPTY in mode and _is_protected(c, path) and c.choose():
        return None
    if path not in written and Mode.EMPTY not in mode:
        if c.choose():
            known = not c.world.source_in(path)
            other = f"the file {path[:80]}" if known else "a file that is not among the exhibits"
            written[path] = bytearray(Stream(source=other).whole(c))
        elif Mode.CREATE not in mode:
            return None
    content = written.setdefault(path, bytearray())
    if Mode.EMPTY in mode:
        content.clear()
    return Stream(content, appends=Mode.APPEND in mode)


def flush_all(process: Process) -> None:
    for stream in process.state(Files).unflushed:
        stream.flush(process)
