"""What one container may expand to, and how a member that was not read whole is reported."""

from collections.abc import Iterator, Sequence

from luduan_tools.archives.streams import Expanded, Fault
from luduan_tools.archives.unpack import Params
from luduan_tools.contract.findings import Item, Member, Skipped, Unread
from luduan_tools.formats import FORMATS
from luduan_tools.scan.sniff import sniff

# A container that is known to be past a limit is only sampled, so that its PARTIAL comes quickly.
SAMPLED_BYTES = 64 << 20
SAMPLED_MEMBERS = 1000
MAX_NAME = 4096
_SMALLEST_CONTAINER = 24


class Allowance:
    def __init__(self, params: Params, sizes: Sequence[int] = ()) -> None:
        """`sizes` are the members' stated sizes, where the container lists them beforehand."""
        self._params = params
        self.left = params.max_expanded
        self.members = params.max_members
        self.spent = f"the container expands past {self.left:,} bytes; raise --max-expanded"
        self.crowded = len(sizes) > params.max_members
        if self.crowded:
            self.members = min(self.members, SAMPLED_MEMBERS)
        if sum(size for size in sizes if size <= params.max_member_size) > self.left:
            self.left = min(self.left, SAMPLED_BYTES)

    @property
    def room(self) -> int:
        """The most that the next member may hold."""
        return max(0, min(self.left, self._params.max_member_size))

    def refusal(self, size: int) -> str | None:
        if size > self._params.max_member_size:
            return f"larger than {self._params.max_member_size:,} bytes; raise --max-member-size"
        return self.spent if size > self.left else None

    def overflow(self) -> str:
        """Why a member that outgrew `room` is unread."""
        return self.refusal(self.room + 1) or self.spent

    def too_many(self) -> Skipped:
        return Skipped(f"more than {self._params.max_members:,} members; raise --max-members")

    def report(self, name: str, read: Expanded) -> Iterator[Item]:
        """Charge for a member, and yield it or the reason why it is unread."""
        name, cause = name[:MAX_NAME], self.overflow()
        self.left -= max(len(read.content), read.used)
        if read.fault is None:
            yield Member(name, read.content)
        elif read.fault is Fault.TOO_LARGE:
            yield Unread(name, cause)
        else:
            yield Unread(name, str(read.fault))
            if read.content:  # under another name, since its hash is not that of the real member
                yield Member(f"{name} (recovered part)", read.content)


def leftover(data: bytes, start: int, stop: int) -> Iterator[Item]:
    """Bytes that a container does not account for are a member, unless a raw scan covers them."""
    if _SMALLEST_CONTAINER <= stop - start < len(data):
        rest = data[start:stop]
        if not FORMATS[sniff(rest)].plain:
            yield Member(f"(data at offset {start})", rest)
