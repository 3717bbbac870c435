"""Packets, names, requests, logins and transfers in a capture. docs/captures.md lists the kinds."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from luduan_tools.capture.frames import is_capture
from luduan_tools.capture.reading import Capture, read
from luduan_tools.capture.record import MAX_OF_A_KIND, NO_TIME, Entry, Record, known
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

MAX_IN_ALL = 75_000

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
    yield from _findings(capture.record)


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


def _findings(record: Record) -> Iterator[Item]:
    """The kinds share one limit. Rare kinds are listed whole, and the rest get equal parts."""
    room = MAX_IN_ALL
    shelves = sorted(record.shelves.items(), key=lambda each: (each[1].weight, str(each[0])))
    listed: list[tuple[str, Entry]] = []
    for index, ((kind, direction), shelf) in enumerate(shelves):
        share, count = room // (len(shelves) - index), 0
        for entry in sorted(shelf.entries.values(), key=lambda each: each.packet):
            if share <= 0:
                break
            share, room, count = share - entry.weight, room - entry.weight, count + 1
            listed.append((kind, entry))
        if shelf.overflowed or count < len(shelf.entries):
            name = f"{kind} {direction}".strip()
            yield Skipped(
                f"only {count:,} {name} findings are listed and counted, under"
                f" the limits of {MAX_OF_A_KIND:,} a kind and {MAX_IN_ALL:,} in all;"
                " split the capture to list the rest"
            )
    listed.sort(key=lambda each: (each[1].packet, each[0]))
    yield from (_finding(record, kind, entry) for kind, entry in listed)


def _finding(record: Record, kind: str, entry: Entry) -> Finding:
    about = {}
    if kind not in INDICATOR_KINDS:
        about = known(**entry.ends._asdict()) if entry.ends else {}
        about |= entry.about | (entry.first or {})
        about |= known(time=_utc(record.times[entry.packet - 1]), count=entry.count)
        if entry.count > 1:
            last = entry.last_packet
            about |= known(last_time=_utc(record.times[last - 1]), last_packet=last)
    where = Location(packet=entry.packet)
    return Finding(kind=kind, value=entry.value, basis=Basis.STATED, where=where, about=about)


def _utc(nanoseconds: int) -> str | None:
    if nanoseconds == NO_TIME:
        return None
    micro, nano = divmod(nanoseconds, 1000)
    moment = (_EPOCH + timedelta(microseconds=micro)).isoformat(timespec="microseconds")
    return f"{moment}{nano:03}Z" if nano else f"{moment}Z"
