"""What the readers of one capture have learnt: findings, files, decoded text and blind spots."""

import codecs
import hashlib
import re
from array import array
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from luduan_tools.archives.inside import places
from luduan_tools.archives.streams import Fault
from luduan_tools.archives.zip_layout import LOCAL_HEADER
from luduan_tools.capture.codings import Wire, decode
from luduan_tools.contract import limits

About = dict[str, str | int | bool]

MAX_OF_A_KIND = 30_000
WEIGHT_CHARACTERS = 400  # a finding counts once more against the limit for each run of this length
MAX_DECODED_TEXT = 256 << 20
BATCH = 16 << 20
NO_TIME = -1
NOT_WHOLE = "transfers that were not captured whole"

_UTF_8, _GB2312 = map(codecs.getdecoder, ("utf-8", "gb2312"))
_RECENT = 50_000  # notes and names that are remembered, to pass over their repeats
_PUNYCODE = re.compile(rb"\bxn--([a-z0-9-]{1,59})")
_SMALLEST_FILE = 24
_BOMBS = 2  # after so many, nothing more is expanded, so that the PARTIAL comes quickly
_ADDRESS = re.compile(r"\d+\.\d+\.\d+\.\d+|[0-9a-f.]*:[0-9a-f.]*:[0-9a-f:.]*")
_MARKS = {
    (b"MZ", b"\x7fELF"): "program",
    (b"PK\3\4", b"Rar!", b"7z\xbc\xaf", b"\x1f\x8b"): "archive",
    (b"%PDF", b"\xd0\xcf\x11\xe0"): "document",
    (b"\x89PNG", b"\xff\xd8\xff", b"GIF8"): "picture",
}
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x1a\x1c-\x1f]")


class Ends(NamedTuple):
    """Who talks to whom. The names are keys of `about`."""

    client: str
    client_port: int
    server: str
    server_port: int
    protocol: str

    def turned(self) -> "Ends":
        return Ends(self.server, self.server_port, self.client, self.client_port, self.protocol)


@dataclass(slots=True)
class Entry:
    """A finding, with its repeats folded in."""

    value: str
    packet: int
    last_packet: int
    ends: Ends | None
    about: About
    first: About | None
    weight: int
    count: int


@dataclass(slots=True)
class Shelf:
    """The findings of one kind and direction. Each has its own limit, so none starves another."""

    entries: dict[object, Entry] = field(default_factory=dict)
    weight: int = 0
    overflowed: bool = False


class Content(NamedTuple):
    plain: Wire
    wire: Wire
    codings: tuple[str, ...]
    sound: bool  # it decoded to its end


class File(NamedTuple):
    """Content as it travelled. It is decoded again on the way out, so that it is never all held."""

    member: str
    wire: Wire
    codings: tuple[str, ...]


def text(raw: bytes) -> str:
    return raw.decode("utf-8", "backslashreplace")


def typed(raw: bytes) -> str:
    """What a person entered. Chinese sites send GB2312, which is strict enough to tell by."""
    for codec in (_UTF_8, _GB2312):
        with suppress(UnicodeError):
            return str(codec(raw)[0])
    return text(raw)


def is_text(raw: Wire) -> bool:
    return not _CONTROL.search(raw)


def authority(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def base_name(path: str) -> str:
    return path.rpartition("/")[2].rpartition("\\")[2]


def known(**about: str | int | bool | None) -> About:
    """The keys that have a value."""
    return {key: value for key, value in about.items() if value is not None and value != ""}


class Notes:
    """Lines of decoded text, in batches that are each to be a member."""

    def __init__(self) -> None:
        self.batches: list[bytearray] = []
        self._size = 0
        self._recent: set[bytes] = set()

    def add(self, content: bytes) -> bool:
        """False if there is no room for it."""
        if content in self._recent:
            return True
        if self._size + len(content) > MAX_DECODED_TEXT:
            return False
        self._size += len(content) + 1
        if not self.batches or len(self.batches[-1]) >= BATCH:
            self.batches.append(bytearray())
        self.batches[-1] += content + b"\n"
        if len(content) < 256:
            if len(self._recent) == _RECENT:
                self._recent.clear()
            self._recent.add(content)
        return True


class Record:
    def __init__(self) -> None:
        self.times = array("q")  # nanoseconds since 1970, by packet
        self.link_types: dict[str, None] = {}
        self.protocols: Counter[str] = Counter()
        self.shelves: defaultdict[tuple[str, object], Shelf] = defaultdict(Shelf)
        self.files: dict[str, File] = {}  # by SHA-256
        self.streams: list[tuple[int, Wire]] = []  # with the packet that starts each
        self.names, self.bodies = Notes(), Notes()
        self._named: dict[str, int] = {}
        self._expanded = 0
        self._skipped: dict[str, list[int]] = {}

    def state(
        self,
        kind: str,
        value: str,
        packet: int,
        ends: Ends | None,
        about: About,
        count: int = 1,
        first: About | None = None,
    ) -> Entry | None:
        """Keep a finding. Keys in `first` may differ between repeats; a count of 0 adds none."""
        shelf = self.shelves[kind, about.get("direction", "")]
        if shelf.overflowed:
            return None
        key = (value, ends and (ends[0], *ends[2:]), *about, *about.values())
        if entry := shelf.entries.get(key):
            entry.count += count
            if packet < entry.packet:
                entry.packet, entry.ends, entry.first = packet, ends, first
            elif count and packet > entry.last_packet:
                entry.last_packet = packet
        elif shelf.weight >= MAX_OF_A_KIND:
            shelf.overflowed = True
        else:
            size = len(value) + sum(len(v) for v in about.values() if isinstance(v, str))
            weight = 1 + size // WEIGHT_CHARACTERS
            shelf.weight += weight
            entry = Entry(value, packet, packet, ends, about, first, weight, count or 1)
            shelf.entries[key] = entry
        return entry

    def wants(self, kind: str, direction: str = "") -> bool:
        """False once findings of this kind have been turned away, which spares making more."""
        return not self.shelves[kind, direction].overflowed

    def indicate(self, kind: str, value: str, packet: int) -> None:
        """Keep an indicator, and make it searchable as it is written."""
        if value:
            if not self.shelves[kind, ""].overflowed:
                self.state(kind, value, packet, None, {}, 0)
            self.note(value.encode())

    def name(self, host: str, packet: int) -> None:
        """Keep a server's name or address as an indicator."""
        if self._named.get(host, packet + 1) <= packet:
            return
        if len(self._named) == _RECENT:
            self._named.clear()
        self._named[host] = packet
        self.indicate("ip" if _ADDRESS.fullmatch(host) else "domain", host, packet)
        if "xn--" in host and len(host) < 256:
            with suppress(UnicodeError):  # it is not Punycode after all
                self.note(
                    _PUNYCODE.sub(lambda label: label[1].decode("punycode").encode(), host.encode())
                )

    def login(self, packet: int, ends: Ends, about: About) -> None:
        self.state("login", str(about.get("username", "")), packet, ends, about)

    def note(self, content: bytes) -> None:
        """Keep a name or value that a raw search of the capture could miss."""
        self._add(self.names, content)

    def unwrap(self, content: bytes) -> None:
        """Keep text that was sent, and is in no other member."""
        self._add(self.bodies, content)

    def _add(self, notes: Notes, content: bytes) -> None:
        if content and not notes.add(content):
            self.skip(f"decoded names and fields past the limit of {MAX_DECODED_TEXT:,} bytes")

    def sift(self, content: bytes, packet: int) -> None:
        """A raw search sees all of one packet, but opens no file that lies in it."""
        if len(content) >= _SMALLEST_FILE and (
            any(places(content)) or LOCAL_HEADER.search(content)
        ):
            self.streams.append((packet, content))

    def afford(self, size: int) -> bool:
        """Count expanded bytes against the capture's budget, and say whether it still holds."""
        self._expanded += size
        return self._expanded <= limits.MAX_EXPANDED

    def expand(self, wire: Wire, codings: tuple[str, ...], packet: int) -> Content:
        """Undo the codings of transferred content, within one budget for the whole capture."""
        if not codings:
            return Content(wire, wire, codings, True)
        room = max(0, min(limits.MAX_MEMBER_SIZE, limits.MAX_EXPANDED - self._expanded))
        plain, fault = decode(wire, codings, room)
        self.afford(len(plain))
        if fault is Fault.TOO_LARGE:
            sizes = f"{limits.MAX_MEMBER_SIZE:,} bytes each and {limits.MAX_EXPANDED:,} in all"
            self.skip(f"transfers that expand past the limits of {sizes}", packet)
            self.afford(limits.MAX_EXPANDED // _BOMBS)
            plain = b""
        elif fault:
            self.skip(f"transfers that could not be decoded ({fault})", packet)
        return Content(plain, wire, codings, not fault)

    def keep(self, content: Content, name: str, packet: int, whole: bool = True) -> About:
        """Keep content as a member, and describe it."""
        digest = hashlib.sha256(content.plain).hexdigest()
        if digest not in self.files:
            base = base_name(name)[-200:] or "content"
            self.files[digest] = File(f"packet-{packet}/{base}", content.wire, content.codings)
        member = self.files[digest].member
        if not whole:
            self.skip(NOT_WHOLE, packet)
        if not (whole and content.sound):
            return {"member": member, "incomplete": True}
        start = bytes(content.plain[:8])
        sort = next((sort for mark, sort in _MARKS.items() if start.startswith(mark)), None)
        return known(content=sort) | {
            "member": member,
            "size": len(content.plain),
            "md5": hashlib.md5(content.plain, usedforsecurity=False).hexdigest(),
            "sha1": hashlib.sha1(content.plain, usedforsecurity=False).hexdigest(),
            "sha256": digest,
        }

    def transfer(
        self, content: Content, path: str, direction: str, packet: int, ends: Ends, whole: bool
    ) -> None:
        """Keep a file that was asked for by its path."""
        name = base_name(path)
        about = self.keep(content, name, packet, whole)
        about |= known(direction=direction, file_name=name, path=path)
        self.state("transfer", name or path, packet, ends, about)

    def skip(self, what: str, packet: int = 0, count: int = 1) -> None:
        """Count something that neither the findings nor the members cover."""
        tally = self._skipped.setdefault(what, [0, packet])
        tally[0] += count
        tally[1] = min(tally[1], packet)

    def causes(self) -> list[str]:
        return [
            f"{what}: {count:,}" + (f" (first at packet {packet})" if packet else "")
            for what, (count, packet) in self._skipped.items()
        ]
