"""Reads the files inside any container, and says what a raw scan of the sample cannot see."""

import re
from collections.abc import Iterator
from importlib import import_module

from pydantic import Field

from luduan_tools.contract import limits
from luduan_tools.contract.findings import Frozen, Item, Member, Skipped, Unread
from luduan_tools.formats import FORMATS
from luduan_tools.scan.sniff import sniff

_MAY_PACK_NAMES = ("archives.native", "archives.mail", "archives.tar")
_OUR_NAME = re.compile(r"\([a-z0-9 ]+\)|.* \(recovered part\)", re.DOTALL)


class Params(Frozen):
    passwords: tuple[str, ...] = Field(default=(), description="Tried after the usual ones")
    max_members: int = Field(default=limits.MAX_MEMBERS, gt=0)
    max_member_size: int = Field(default=limits.MAX_MEMBER_SIZE, gt=0)
    max_expanded: int = Field(default=limits.MAX_EXPANDED, gt=0)
    names: bool = Field(default=False, description="Add members that spell out encoded names")


def run(data: bytes, params: Params) -> Iterator[Item]:
    kind = FORMATS[sniff(data)]
    if kind.opaque:
        scanned = "its raw bytes and its parts" if kind.opener else "its raw bytes"
        yield Skipped(f"Luduan has no reader for this {kind.title}; only {scanned} are scanned")
    if kind.opener:
        opener = import_module(f"luduan_tools.{kind.opener}")
        items = opener.members(data, params)
        listed = params.names and kind.opener in _MAY_PACK_NAMES
        yield from _bounded(_with_names(items, data) if listed else items, params)


def _with_names(items: Iterator[Item], data: bytes) -> Iterator[Item]:
    """Add a list of the names, unless a scan of the container would see every one."""
    names, at = [], 0
    for item in items:
        if isinstance(item, Member | Unread) and not _OUR_NAME.fullmatch(item.name):
            names.append(name := item.name.encode(errors="backslashreplace"))
            at = data.find(name, at) if at >= 0 else at  # in order, so one pass finds them all
        yield item
    if at < 0:
        yield Member("(member names)", b"\n".join(names))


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
