"""Reads a zip's entries by position, as tolerantly as Android does."""

import zlib
from collections.abc import Iterator
from itertools import islice

from luduan_tools.archives.allowance import MAX_NAME, Allowance, leftover
from luduan_tools.archives.inside import places
from luduan_tools.archives.passwords import LOCKED, Passwords
from luduan_tools.archives.streams import Expanded, Fault, inflate
from luduan_tools.archives.unpack import Params
from luduan_tools.archives.zip_layout import (
    DEFLATED,
    ENCRYPTED,
    LOCAL,
    STORED,
    Entry,
    content_start,
    read_layout,
    walk,
)
from luduan_tools.contract import limits
from luduan_tools.contract.findings import Item, Member, Skipped, Unread

_OVERLAP_SHARE = 64
_USUAL_FIELDS = 40  # bytes, of times, owners and sizes
_SLACK = 1 << 16  # what a member may hold beyond its stated size before reading it stops


class Zip:
    """`entries` is in the directory's order, and names may repeat. `fault` says if it is short."""

    def __init__(self, data: bytes, max_entries: int = limits.MAX_MEMBERS) -> None:
        self.data = data
        self.entries, self.directory, self.fault = read_layout(data, max_entries + 1)
        if len(self.entries) > max_entries:
            self.fault = f"more than {max_entries:,} members; raise --max-members"

    def read(self, entry: Entry, limit: int = limits.MAX_MEMBER_SIZE) -> Expanded:
        """A stored or deflated entry, whatever its flags and method claim, if its CRC agrees."""
        if (start := content_start(self.data, entry)) is None:
            return Expanded(b"", 0, Fault.DAMAGED)
        rest = memoryview(self.data)[start:]
        if entry.method == STORED:
            stated = _checked(entry, _stored(rest, entry.packed, limit))
        else:
            stated = _checked(entry, inflate(rest, limit, "deflate"))
        if stated.fault is None or not entry.size:
            return stated
        if zlib.crc32(rest[: min(entry.size, limit)]) == entry.crc:
            return _stored(rest, entry.size, limit)
        if entry.method == STORED:
            guessed = _checked(entry, inflate(rest, limit, "deflate"))
            return stated if guessed.fault else guessed
        return stated


def _stored(rest: memoryview, size: int, limit: int) -> Expanded:
    content = bytes(rest[: min(size, limit)])
    fault = Fault.TOO_LARGE if len(content) == limit < size else Fault.CUT
    return Expanded(content, len(content), fault if len(content) < size else None)


def _checked(entry: Entry, read: Expanded) -> Expanded:
    if read.fault:
        return read
    if entry.crc is None:
        return read._replace(fault=Fault.CUT) if entry.method == STORED else read
    # AES entries state a CRC of 0, which is also that of no bytes at all.
    agrees = zlib.crc32(read.content) == entry.crc and bool(read.content or not entry.size)
    return read if agrees else read._replace(fault=Fault.DAMAGED)


def members(data: bytes, params: Params) -> Iterator[Item]:
    # Folders are entries too, and do not count as members.
    most = 2 * params.max_members + _SLACK
    archive = Zip(data, most)
    entries = list(archive.entries)
    gaps, overlapping = _gaps(archive, entries)
    if archive.directory and len(entries) < most:
        for gap in gaps:  # entries that the directory leaves out
            entries += islice(walk(data, *gap), most - len(entries))
        if len(entries) > len(archive.entries):
            gaps, _ = _gaps(archive, entries)
    files = [entry for entry in entries if not _is_folder(entry)]
    allowance = Allowance(params, [entry.size or 0 for entry in files])
    if overlapping:
        allowance.left = min(allowance.left, params.max_expanded // _OVERLAP_SHARE)
        allowance.spent = (
            f"members overlap, as in a zip bomb, and expand past {allowance.left:,} bytes;"
            " raise --max-expanded"
        )
    if allowance.crowded or len(entries) >= most:
        yield allowance.too_many()
    elif archive.fault:
        yield Skipped(archive.fault)
    passwords = Passwords(params.passwords)
    for entry in files[: allowance.members]:
        yield from _member(archive, entry, allowance, passwords)
    yield from passwords.facts()
    if not allowance.crowded:
        for gap in gaps:
            yield from leftover(data, *gap)
        yield from _in_headers(data, archive.directory.start, archive.directory.stop)


def _in_headers(data: bytes, start: int, stop: int) -> Iterator[Item]:
    """A comment or an extra field has room for a file."""
    if stop - start > _USUAL_FIELDS and any(places(fields := data[start:stop])):
        yield Member(f"(data at offset {start})", fields)


def _is_folder(entry: Entry) -> bool:
    empty = 2 + (28 if entry.flags & ENCRYPTED else 0)  # an empty deflate block, and AES's framing
    return entry.name.endswith(("/", "\\")) and not entry.size and entry.packed <= empty


def _gaps(archive: Zip, entries: list[Entry]) -> tuple[list[tuple[int, int]], bool]:
    """The ranges that no entry takes up, and whether any two entries share bytes."""
    size = len(archive.data)
    spans = [(archive.directory.start, archive.directory.stop), (size, size)]
    for entry in entries:
        if (start := content_start(archive.data, entry)) is not None:
            spans.append((entry.offset, min(size, start + entry.packed)))
    gaps, overlapping, at = [], False, 0
    for start, stop in sorted(spans):
        if start > at:
            gaps.append((at, start))
        overlapping |= start < at
        at = max(at, stop)
    return gaps, overlapping


def _member(
    archive: Zip, entry: Entry, allowance: Allowance, passwords: Passwords
) -> Iterator[Item]:
    name = entry.name[:MAX_NAME]
    if (start := content_start(archive.data, entry)) is None:
        yield Unread(name, "its data is missing: the zip is damaged, or one volume of several")
        return
    yield from _in_headers(archive.data, entry.offset + LOCAL.size + len(entry.name), start)
    if cause := allowance.refusal(entry.size or 0):
        yield Unread(name, cause)
        return
    limit = allowance.room if entry.size is None else min(allowance.room, entry.size + _SLACK)
    read = archive.read(entry, limit)
    if read.fault and (entry.flags & ENCRYPTED or entry.method not in (STORED, DEFLATED)):
        from luduan_tools.archives.zip_methods import decode  # few zips need 7-Zip's library

        packed = memoryview(archive.data)[start : start + entry.packed]
        if (decoded := decode(entry, packed, limit, passwords)) is None:
            yield Unread(name, LOCKED)
            return
        read = decoded
    if read.fault is Fault.TOO_LARGE and limit < allowance.room:
        read = read._replace(fault=Fault.DAMAGED)
    yield from allowance.report(name, read)
    if read.fault is None and entry.method == DEFLATED and not entry.flags & ENCRYPTED:
        yield from leftover(archive.data, start + read.used, start + entry.packed)
