"""Lets consecutive tools on one sample share one parse."""

from collections.abc import Callable
from functools import wraps
from typing import TypeVar

T = TypeVar("T")


def per_sample(parse: Callable[[bytes], T]) -> Callable[[bytes], T]:
    """Remember the last result by the identity of its bytes, which spares hashing them."""
    last: list[tuple[bytes, T]] = []

    @wraps(parse)
    def shared(data: bytes) -> T:
        if not last or last[0][0] is not data:
            last[:] = [(data, parse(data))]
        return last[0][1]

    return shared
