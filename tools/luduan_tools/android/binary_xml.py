"""Reads compiled XML as Android does, which lets through much that other readers reject."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass, field

from luduan_tools.android.chunks import (
    NO_ENTRY,
    STRING_POOL,
    Chunk,
    StringPool,
    Typed,
    children,
    chunk_at,
    typed,
)
from luduan_tools.android.damage import Damaged

_XML, _START, _END, _RESOURCE_MAP = 0x0003, 0x0102, 0x0103, 0x0180
_NODES = range(0x0100, 0x0180)
_KNOWN_NODES = range(0x0100, 0x0105)
_ATTRIBUTE = struct.Struct("<III3xBI")


@dataclass(slots=True)
class Element:
    """Android finds its own attributes by resource id, whatever they are named.

    So those are keyed by id, and the ones without a namespace by name.
    """

    tag: str
    attributes: dict[int | str, Typed] = field(default_factory=dict)
    damaged: set[int | str] = field(default_factory=set)  # attributes whose value is unreadable
    children: list["Element"] = field(default_factory=list)

    def all(self, *tags: str) -> list["Element"]:
        return [child for child in self.children if child.tag in tags]

    def descendants(self) -> Iterator["Element"]:
        pending = [self]
        while pending:
            yield (element := pending.pop())
            pending += element.children


def parse(data: bytes) -> tuple[Element, list[str]]:
    """The root element, and the oddities that were passed over."""
    document = chunk_at(data, 0, len(data))
    oddities = {} if document.type == _XML else {"has a false file type": None}
    pool, ids = None, ()
    stack: list[Element] = []
    in_tree = False
    for chunk in children(data, document):
        in_tree = in_tree or chunk.type in _NODES
        if chunk.type == STRING_POOL and not in_tree:
            pool = StringPool(data, chunk)
        elif chunk.type == _RESOURCE_MAP and not in_tree:
            ids = struct.unpack_from(f"<{(chunk.end - chunk.body) // 4}I", data, chunk.body)
        elif chunk.type == _START and pool:
            element = _element(data, chunk, pool, ids, oddities)
            if stack:
                stack[-1].children.append(element)
            stack.append(element)
        elif chunk.type == _END and stack:
            closed = stack.pop()
            if not stack:
                return closed, list(oddities)
        elif chunk.type not in _KNOWN_NODES:
            oddities["has chunks that Android skips"] = None
    if not stack:
        raise Damaged("it has no elements")
    return stack[0], [*oddities, "has unclosed elements"]


def _element(
    data: bytes, chunk: Chunk, pool: StringPool, ids: tuple[int, ...], oddities: dict[str, None]
) -> Element:
    tag, start, size, count = struct.unpack_from("<4xIHHH", data, chunk.body)
    if chunk.body + start + size * count > chunk.end:
        raise Damaged("an element's attributes run past its end")
    if count and (start, size) != (_ATTRIBUTE.size, _ATTRIBUTE.size):
        oddities["has padded attributes"] = None
    element = Element(pool.get(tag) or "")
    for row in range(count if size else min(count, 1)):
        space, name, raw, kind, value = _ATTRIBUTE.unpack_from(
            data, chunk.body + start + row * size
        )
        keys: list[int | str] = [ids[name]] if name < len(ids) and ids[name] else []
        if not (text := pool.get(name)):
            oddities["has attributes without names"] = None
        elif space == NO_ENTRY or pool.get(space) is None:
            keys.append(text)
        for key in keys:
            if key in element.attributes or key in element.damaged:
                continue
            try:
                literal = pool.get(raw) if isinstance(key, str) else None
                element.attributes[key] = typed(kind, value, pool) if literal is None else literal
            except Damaged:
                element.damaged.add(key)
    return element
