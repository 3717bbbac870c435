"""Takes in a child's reply: caps its size, validates it, and hashes and spools its members."""

import hashlib
from dataclasses import dataclass, field

from pydantic import TypeAdapter, ValidationError

from luduan_tools.contract import limits
from luduan_tools.contract.actions import Coverage, MemberRecord, Request, Result
from luduan_tools.formats import FORMATS
from luduan_workers.blobs import Blob, Spool
from luduan_workers.sandbox.launch import LOADABLE
from luduan_workers.sandbox.wire import ProtocolError, Tag, Wire

MAX_RESULT = 128 << 20
MAX_HEADING = 1 << 19

# Small plain members lie end to end in a bundle, so that one action can scan thousands.
BUNDLED_FROM = 16  # fewer are each worth a line of their own
BUNDLE_SIZE = 8 << 20
BUNDLE_PARTS = 1000
BUNDLED_MEMBER_SIZE = 1 << 20

_HEADING = TypeAdapter(tuple[str, str])


@dataclass(frozen=True, slots=True)
class Reply:
    """A result, with the bytes of its members and bundles by SHA-256."""

    result: Result
    blobs: dict[str, Blob] = field(default_factory=dict)


class ModuleNeeded(Exception):
    """The child stopped at an import, and can start again once its zygote has the module."""


class Intake:
    def __init__(self, wire: Wire, request: Request, spool: Spool) -> None:
        self._wire, self._spool = wire, spool
        params = request.action.params
        self._bytes_left = _limit(params.get("max_expanded"), limits.MAX_EXPANDED)
        self._members_left = _limit(params.get("max_members"), limits.MAX_MEMBERS)
        self._members: list[MemberRecord] = []
        self._blobs: dict[str, Blob] = {}
        self._plain: list[tuple[int, bytes]] = []
        self._plain_size = 0

    def take(self) -> Reply:
        try:
            while True:
                tag, size = self._wire.header()
                if size > (MAX_RESULT if tag is Tag.RESULT else MAX_HEADING):
                    raise ProtocolError("a reply over the size limit")
                payload = self._wire.read(size)
                if tag is Tag.RESULT:
                    return self._finish(Result.model_validate_json(payload))
                if tag is Tag.MEMBER:
                    self._member(*_HEADING.validate_json(payload))
                elif tag is Tag.NEED and LOADABLE.fullmatch(module := payload.decode("latin-1")):
                    raise ModuleNeeded(module)
                else:
                    raise ProtocolError("a frame out of turn")
        except ValidationError:
            raise ProtocolError("a malformed reply") from None

    def _member(self, name: str, kind: str) -> None:
        tag, size = self._wire.header()
        self._bytes_left -= size
        self._members_left -= 1
        if tag is not Tag.CONTENT or kind not in FORMATS:
            raise ProtocolError("a malformed member")
        if self._bytes_left < 0 or self._members_left < 0:
            raise ProtocolError("members past the limits")
        if FORMATS[kind].plain and size <= BUNDLED_MEMBER_SIZE:
            content = self._wire.read(size)
            digest = hashlib.sha256(content).hexdigest()
            self._plain.append((len(self._members), content))
            self._plain_size += size
        else:
            blob = self._spool.add(self._wire.chunks(size), size)
            digest = blob.sha256
            self._blobs[digest] = blob
        self._members.append(MemberRecord(name=name, sha256=digest, size=size, type=kind))
        if self._plain_size >= BUNDLE_SIZE or len(self._plain) >= BUNDLE_PARTS:
            self._bundle()

    def _bundle(self) -> None:
        trailer = b"%d" % len(self._members)  # tells two bundles of the same content apart
        whole = self._spool.add_bytes(b"".join([*(content for _, content in self._plain), trailer]))
        bundled = len(self._plain) >= BUNDLED_FROM
        if bundled:
            self._blobs[whole.sha256] = whole
        offset = whole.offset
        for position, content in self._plain:
            member = self._members[position]
            assert member.sha256
            self._blobs[member.sha256] = Blob(member.sha256, len(content), whole.source, offset)
            if bundled:
                self._members[position] = member.model_copy(update={"bundle": whole.sha256})
            offset += len(content)
        self._plain, self._plain_size = [], 0

    def _finish(self, result: Result) -> Reply:
        if any(member.sha256 or member.bundle or not member.unread for member in result.members):
            raise ProtocolError("a member that it did not send")
        if result.members and result.coverage is not Coverage.PARTIAL:
            raise ProtocolError("unread members under full coverage")
        if self._plain:
            self._bundle()
        if self._members:
            result = result.model_copy(update={"members": (*self._members, *result.members)})
        return Reply(result, self._blobs)


def _limit(given: object, default: int) -> int:
    return given if isinstance(given, int) else default
