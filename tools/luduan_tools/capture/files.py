"""Opens a capture: its transferred files, and whatever else a raw search of it could miss."""

from collections.abc import Iterator

from luduan_tools.archives.allowance import Allowance
from luduan_tools.archives.streams import Fault
from luduan_tools.archives.unpack import Params
from luduan_tools.capture.codings import decode
from luduan_tools.capture.frames import is_capture
from luduan_tools.capture.reading import read
from luduan_tools.capture.record import BATCH, File
from luduan_tools.contract.findings import Item, Member, Skipped, Unread

OWN_MEMBERS = 100  # streams; the rest are put together, since a member has its cost

# These members are not files, and must not be typed as the one that they start or end with.
_FENCE = b"\0" * 8


def members(data: bytes, params: Params) -> Iterator[Item]:
    if not is_capture(data):
        yield Skipped("Luduan has no reader for this variety of pcap")
        return
    record = read(data).record
    yield from map(Skipped, record.causes())
    names = record.names.batches if params.names else []
    for title, batches in (("names-and-fields", names), ("bodies", record.bodies.batches)):
        for number, batch in enumerate(batches, 1):
            name = f"decoded-{title}-{number}".removesuffix("-1")
            yield _sized(name, b"".join([_FENCE, batch]), params)
    for name, content in _streams(sorted(record.streams, key=lambda each: each[0])):
        yield _sized(name, content, params)
    for file in record.files.values():
        yield _file(file, params)


def _streams(streams: list[tuple[int, bytes | memoryview]]) -> Iterator[tuple[str, bytes]]:
    batch: list[bytes | memoryview] = []
    first = size = 0
    for count, (packet, content) in enumerate(streams, 1):
        first, size = first or packet, size + len(content)
        batch.append(content)
        if count <= OWN_MEMBERS or size >= BATCH or count == len(streams):
            name = f"packet-{first}/stream" if len(batch) == 1 else f"packet-{first}-on/streams"
            yield name, _FENCE.join([b"", *batch])
            batch, first, size = [], 0, 0


def _file(file: File, params: Params) -> Member | Unread:
    content, fault = decode(file.wire, file.codings, params.max_member_size)
    if fault is Fault.TOO_LARGE:
        return Unread(file.member, Allowance(params).overflow())
    return _sized(file.member, content, params)


def _sized(name: str, content: bytes, params: Params) -> Member | Unread:
    cause = Allowance(params).refusal(len(content))
    return Unread(name, cause) if cause else Member(name, content)
