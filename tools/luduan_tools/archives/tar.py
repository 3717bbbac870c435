"""Opens tar archives of every dialect, and carries on past a damaged header."""

import io
import re
import tarfile
from collections.abc import Iterator
from contextlib import suppress

from luduan_tools.archives.allowance import MAX_NAME, Allowance, leftover
from luduan_tools.archives.streams import Expanded, Fault
from luduan_tools.archives.unpack import Params
from luduan_tools.contract.findings import Item, Skipped, Unread

_MAX_FRESH_STARTS = 100
_HEADER_MARK = re.compile(rb"ustar[\0 ]")
_END_MARK = bytes(tarfile.BLOCKSIZE)
# tarfile lets these out when a header holds nonsense.
_BAD_HEADER = (tarfile.TarError, ValueError, IndexError, OverflowError, RecursionError)


def members(data: bytes, params: Params) -> Iterator[Item]:
    files: list[tarfile.TarInfo] = []
    gaps: list[tuple[int, int]] = []
    end = 0
    for header, start, stop in _headers(data):
        if start > end:
            gaps.append((end, start))
        end = stop
        if header.isreg() or header.type not in tarfile.SUPPORTED_TYPES:
            files.append(header)
        if len(files) > params.max_members:
            break
    allowance = Allowance(params, [header.size for header in files])
    for header in files[: allowance.members]:
        if cause := allowance.refusal(header.size):
            yield Unread(header.name[:MAX_NAME], cause)
        else:
            yield from allowance.report(header.name, _content(data, header))
    if allowance.crowded:
        yield allowance.too_many()
        return
    for start, stop in (*gaps, (end, len(data))):
        if start >= len(data):
            yield Skipped("the tar archive is cut short")
        elif not data.startswith(_END_MARK, start) or _HEADER_MARK.search(data, start, stop):
            yield Skipped(f"the tar archive is damaged or cut short at offset {start}")
            start += tarfile.BLOCKSIZE
        yield from leftover(data, start, stop)


def _headers(data: bytes) -> Iterator[tuple[tarfile.TarInfo, int, int]]:
    """Each sound header, with the range that it and its content take up."""
    file, at = io.BytesIO(data), 0
    for _ in range(_MAX_FRESH_STARTS):
        file.seek(at)
        with suppress(*_BAD_HEADER):
            archive = tarfile.TarFile(
                fileobj=file, ignore_zeros=True, encoding="utf-8", errors="backslashreplace"
            )
            for header in archive:
                if header.size < 0 or archive.offset <= at:
                    break
                # A global header, as git writes, is not counted into the member that follows it.
                start = at if data[at + 156 : at + 157] == tarfile.XGLTYPE else header.offset
                at = archive.offset
                yield header, start, at
            else:
                return
        at += tarfile.BLOCKSIZE
        if at >= len(data):
            return


def _content(data: bytes, header: tarfile.TarInfo) -> Expanded:
    at = header.offset_data
    if header.sparse is None:
        content = data[at : at + header.size]
        return Expanded(content, 0, Fault.CUT if len(content) < header.size else None)
    whole = bytearray(header.size)
    extents: list[tuple[int, int]] = header.sparse  # type: ignore[assignment]  # typed as bytes
    for offset, size in extents:
        if min(offset, size) < 0 or offset + size > header.size or at + size > len(data):
            return Expanded(bytes(whole), 0, Fault.DAMAGED)
        whole[offset : offset + size] = data[at : at + size]
        at += size
    return Expanded(bytes(whole), 0)
