"""Packets, names, requests, logins and transfers in a capture. docs/captures.md lists the kinds."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import lru_cache

# Loaded now, since loading the opener later would restart the child and lose the parse.
import luduan_tools.capture.files  # noqa: F401
from luduan_tools.capture.frames import is_capture
from luduan_tools.capture.reading import Capture, read
from luduan_tools.capture.record import NO_TIME, About, Ends, Entry, Record, known
from luduan_tools.contract.findings import (
    Basis,
    Fact,
    Finding,
    Frozen,
    Item,
    Location,
    NotApplicable,
    Skipped,
)
from luduan_tools.meaning.kinds import INDICATOR_KINDS

_EPOCH = datetime(1970, 1, 1)


class Params(Frozen):
    pass


def run(data: bytes, params: Params) -> Iterator[Item]:
    if not is_capture(data):
        yield NotApplicable("not a pcap or pcapng file")
        return
    capture = read(data)
    yield from _facts(capture)
    yield from map(Skipped, capture.record.causes())
    yield from map(Skipped, capture.unlisted)
    yield from (_finding(capture.record, kind, entry) for kind, entry in capture.listed)


def _facts(capture: Capture) -> Iterator[Fact]:
    record = capture.record
    yield Fact("packets", len(record.times))
    if (last := max(record.times, default=NO_TIME)) != NO_TIME:
        first = min(time for time in record.times if time != NO_TIME)
        yield Fact("first_packet", _utc(first))
        yield Fact("last_packet", _utc(last))
        yield Fact("duration", (last - first) / 1e9)
    yield Fact("link_types", list(record.link_types))
    yield Fact("protocols", dict(record.protocols.most_common()))
    yield Fact("conversation_count", capture.conversation_count)
    yield Fact("conversations", capture.conversations)


def _finding(record: Record, kind: str, entry: Entry) -> Finding:
    about = {}
    if kind not in INDICATOR_KINDS:
        about = {**_parties(entry.ends), **entry.about, **(entry.first or {})}
        if time := _utc(record.times[entry.packet - 1]):
            about["time"] = time
        about["count"] = entry.count
        if entry.count > 1:
            last = entry.last_packet
            about |= known(last_time=_utc(record.times[last - 1]), last_packet=last)
    where = _location(entry.packet)
    basis = Basis.UNKNOWN if "depends_on" in about else Basis.STATED
    return Finding(kind=kind, value=entry.value, basis=basis, where=where, about=about)


# Findings come in the order of their packets, and one packet has many.
@lru_cache(maxsize=8)
def _location(packet: int) -> Location:
    return Location(packet=packet)


@lru_cache(maxsize=8)
def _parties(ends: Ends | None) -> About:
    return known(**ends._asdict()) if ends else {}


@lru_cache(maxsize=8)
def _utc(nanoseconds: int) -> str | None:
    if nanoseconds == NO_TIME:
        return None
    micro, nano = divmod(nanoseconds, 1000)
    moment = (_EPOCH + timedelta(microseconds=micro)).isoformat(timespec="microseconds")
    return f"{moment}{nano:03}Z" if nano else f"{moment}Z"
