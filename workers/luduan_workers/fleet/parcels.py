"""A reply on its way from a worker: the result, then its members' bytes, each after its length."""

import hashlib
from collections.abc import Iterator

from pydantic import ValidationError

from luduan_tools.contract import limits
from luduan_tools.contract.actions import Coverage, MemberRecord, Request, Result
from luduan_tools.formats import FORMATS
from luduan_workers.blobs import Blob, Spool
from luduan_workers.fleet.pipes import Reader, TransferError
from luduan_workers.sandbox.intake import BUNDLE_SIZE, MAX_RESULT, Reply

_LENGTH = 8
_TRAILER = 20  # the most that a bundle has after its members


def pack(reply: Reply) -> tuple[int, Iterator[bytes]]:
    """A parcel's length and its bytes."""
    result = reply.result.model_dump_json(exclude_defaults=True).encode()
    blobs = [reply.blobs[digest] for digest in _contents(reply.result)]

    def pieces() -> Iterator[bytes]:
        yield len(result).to_bytes(_LENGTH) + result
        for blob in blobs:
            yield blob.size.to_bytes(_LENGTH)
            yield from blob.chunks()

    return _LENGTH + len(result) + sum(_LENGTH + blob.size for blob in blobs), pieces()


def unpack(parcel: Reader, request: Request, spool: Spool) -> Reply:
    """Hashes every member again. Raises TransferError unless all is as the result says."""
    result = _result(parcel, request)
    blobs: dict[str, Blob] = {}
    for digest, members in _contents(result).items():
        size = int.from_bytes(parcel.read(_LENGTH))
        stated = sum(member.size or 0 for member in members)
        if members[0].bundle:
            if not stated <= size <= min(stated + _TRAILER, 2 * BUNDLE_SIZE):
                raise TransferError("a bundle of the wrong size")
            content = parcel.read(size)
            blob = spool.add_bytes(content)
            blobs |= _parts(blob, memoryview(content), members)
        elif all(member.size == size for member in members):
            blob = spool.add(parcel.take(size), size)
        else:
            raise TransferError("a member of the wrong size")
        if blob.sha256 != digest:
            raise TransferError("a member with the wrong hash")
        blobs[digest] = blob
    parcel.finish()
    return Reply(result, blobs)


def _result(parcel: Reader, request: Request) -> Result:
    size = int.from_bytes(parcel.read(_LENGTH))
    if size > 2 * MAX_RESULT:  # a child's limit, and as much again for the list of its members
        raise TransferError("a result over the size limit")
    try:
        result = Result.model_validate_json(parcel.read(size))
    except ValidationError:
        raise TransferError("a malformed result") from None
    read = [member for member in result.members if member.sha256]
    if any(m.size is None or m.size < 0 or m.type not in FORMATS for m in read):
        raise TransferError("a malformed member")
    if len(read) < len(result.members) and result.coverage is not Coverage.PARTIAL:
        raise TransferError("unread members under full coverage")
    params = request.action.params
    if read and (
        len(read) > params.get("max_members", limits.MAX_MEMBERS)
        or sum(m.size or 0 for m in read) > params.get("max_expanded", limits.MAX_EXPANDED)
    ):
        raise TransferError("members past the limits")
    return result


def _contents(result: Result) -> dict[str, list[MemberRecord]]:
    """The blobs that a result needs, in order, and the members that each one holds."""
    contents: dict[str, list[MemberRecord]] = {}
    for member in result.members:
        if member.sha256:
            contents.setdefault(member.bundle or member.sha256, []).append(member)
    return contents


def _parts(bundle: Blob, content: memoryview, members: list[MemberRecord]) -> dict[str, Blob]:
    parts, start = {}, 0
    for member in members:
        size = member.size or 0
        digest = hashlib.sha256(content[start : start + size]).hexdigest()
        if digest != member.sha256:
            raise TransferError("a member with the wrong hash")
        parts[digest] = Blob(digest, size, bundle.source, bundle.offset + start)
        start += size
    return parts
