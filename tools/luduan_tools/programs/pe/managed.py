"""The resources of a .NET assembly, and the entries of its `.resources` sets."""

from collections.abc import Iterator
from itertools import pairwise

from luduan_tools.programs.mapped import Damaged, Span, unpack, varint, wide_text
from luduan_tools.programs.pe.layout import parse
from luduan_tools.programs.pe.metadata import is_managed, metadata

_SET = b"\xce\xca\xef\xbe"
_BYTE_ARRAY, _STREAM = 0x20, 0x21  # lower type codes are strings and numbers


def managed_resources(data: bytes) -> Iterator[Span]:
    """Those that are stored in this file."""
    pe = parse(data)
    if not is_managed(pe):
        return
    found = metadata(data)
    for place, _, index, elsewhere in found.rows("ManifestResource"):
        if not elsewhere >> 2:
            name, (size,) = found.string(index), pe.fields("I", found.resources + place)
            start, end = pe.locate(found.resources + place)
            if start + 4 + size > min(end, len(data)):
                raise Damaged(f"{name} is not all in the file")
            yield Span(name, start + 4, size)


def binary_values(data: bytes, resource: Span) -> Iterator[Span]:
    """The entries of a set that can hold a file. Any other resource is one value."""
    content = data[resource.offset : resource.offset + resource.size]
    try:
        entries = list(_entries(content)) if content.startswith(_SET) else None
    except Damaged:
        entries = None
    if entries is None:
        yield resource
    for name, offset, size in entries or ():
        yield Span(f"{resource.name}/{name}", resource.offset + offset, size)


def _entries(content: bytes) -> Iterator[Span]:
    at = 12 + unpack("<8xI", content)[0]
    version, count, types = unpack("<3I", content, at)
    at += 12
    for _ in range(types):
        size, at = varint(content, at)
        at += size
    at += -at % 8 + 4 * count
    *positions, values = unpack(f"<{count + 1}I", content, at)
    starts = {}
    for position in positions:
        size, name = varint(content, at + 4 * count + 4 + position)
        start = values + unpack("<I", content, name + size)[0]
        starts[start] = wide_text(content[name : name + min(size, 512)])
    for start, end in pairwise([*sorted(starts), len(content)]):
        kind, value = varint(content, start)
        if version == 2 and kind in (_BYTE_ARRAY, _STREAM):
            yield Span(
                starts[start], value + 4, min(unpack("<I", content, value)[0], end - value - 4)
            )
        elif version != 2 or kind > _STREAM:
            yield Span(starts[start], value, end - value)
