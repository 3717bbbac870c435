"""The TEA family, which no library here has. Only encryption is needed to check a key."""

import struct
from collections.abc import Iterator

DELTA, MASK = 0x9E37_79B9, 0xFFFF_FFFF


def tea(left: int, right: int, key: tuple[int, ...]) -> Iterator[tuple[int, int]]:
    """The block after 16, 32 and 64 cycles."""
    for cycle in range(1, 65):
        total = DELTA * cycle
        left = left + ((right << 4) + key[0] ^ right + total ^ (right >> 5) + key[1]) & MASK
        right = right + ((left << 4) + key[2] ^ left + total ^ (left >> 5) + key[3]) & MASK
        if cycle in (16, 32, 64):
            yield left, right


def xtea(left: int, right: int, key: tuple[int, ...]) -> Iterator[tuple[int, int]]:
    for cycle in range(1, 65):
        before, total = DELTA * (cycle - 1), DELTA * cycle
        left = left + ((right << 4 ^ right >> 5) + right ^ before + key[before & 3]) & MASK
        right = right + ((left << 4 ^ left >> 5) + left ^ total + key[total >> 11 & 3]) & MASK
        if cycle in (16, 32, 64):
            yield left, right


def xxtea(content: bytes, key: bytes) -> bytes:
    count = len(content) // 4
    words, parts = list(struct.unpack(f"<{count}I", content)), struct.unpack("<4I", key)
    for cycle in range(1, 7 + 52 // count):
        total = DELTA * cycle & MASK
        for at in range(count):
            left, right = words[at - 1], words[(at + 1) % count]
            shifted = (left >> 5 ^ right << 2) + (right >> 3 ^ left << 4)
            keyed = (total ^ right) + (parts[(at ^ total >> 2) & 3] ^ left)
            words[at] = words[at] + (shifted ^ keyed) & MASK
    return struct.pack(f"<{count}I", *words)
