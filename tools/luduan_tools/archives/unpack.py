"""Reads the files inside any container, and says what a raw scan of the sample cannot see."""

from collections.abc import Iterator
from importlib import import_module

from pydantic import Field

from luduan_tools.contract import limits
from luduan_tools.contract.findings import Frozen, Item, Member, Skipped, Unread
from luduan_tools.formats import FORMATS
from luduan_tools.scan.sniff import sniff


class Params(Frozen):
    passwords: tuple[str, ...] = Field(default=(), description="Tried after the usual ones")
    max_members: int = Field(default=limits.MAX_MEMBERS, gt=0)
    max_member_size: int = Field(default=limits.MAX_MEMBER_SIZE, gt=0)
    max_expanded: int = Field(default=limits.MAX_EXPANDED, gt=0)


def run(data: bytes, params: Params) -> Iterator[Item]:
    kind = FORMATS[sniff(data)]
    if kind.opaque:
        scanned = "its raw bytes and its parts" if kind.opener else "its raw bytes"
        yield Skipped(f"Luduan has no reader for this {kind.title}; only {scanned} are scanned")
    if kind.opener:
        opener = import_module(f"luduan_tools.{kind.opener}")
        yield from _bounded(opener.members(data, params), params)


def _bounded(items: Iterator[Item], params: Params) -> Iterator[Item]:
    count = expanded = 0
    for item in items:
        count += isinstance(item, Member | Unread)
        expanded += len(item.content) if isinstance(item, Member) else 0
        if count > params.max_members:
            yield Skipped(f"more than {params.max_members:,} members; raise --max-members")
            return
        if expanded > params.max_expanded:
            yield Skipped(f"expands past {params.max_expanded:,} bytes; raise --max-expanded")
            return
        yield item
