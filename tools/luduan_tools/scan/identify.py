"""Type by content, size and hashes."""

import hashlib
from collections.abc import Iterator

from luduan_tools.contract.findings import Fact, Frozen, Item
from luduan_tools.scan.sniff import sniff


class Params(Frozen):
    pass


def run(data: bytes, params: Params) -> Iterator[Item]:
    yield Fact("type", sniff(data))
    yield Fact("size", len(data))
    yield Fact("md5", hashlib.md5(data, usedforsecurity=False).hexdigest())
    yield Fact("sha1", hashlib.sha1(data, usedforsecurity=False).hexdigest())
