"""Cuts out the archives and streams that lie behind a picture, a script or other plain bytes."""

import heapq
from collections.abc import Iterator
from itertools import repeat

from luduan_tools.archives.allowance import Allowance
from luduan_tools.archives.compressed import CODECS, expand_all
from luduan_tools.archives.signatures import INSIDE
from luduan_tools.archives.streams import Fault
from luduan_tools.archives.unpack import Params
from luduan_tools.contract.findings import Item, Member
from luduan_tools.scan.sniff import inside


def members(data: bytes, params: Params) -> Iterator[Item]:
    allowance = Allowance(params)
    done = 0
    for at, kind in heapq.merge(*(zip(inside(data, kind), repeat(kind)) for kind in INSIDE)):
        if at < done:
            continue
        name = f"({kind} at offset {at})"
        if kind not in CODECS:  # its own opener finds where it ends, and passes on the rest
            yield Member(name, data[at:])
            return
        read = expand_all(CODECS[kind], memoryview(data)[at:], allowance.room)
        yield from allowance.report(name, read)
        if read.fault is Fault.TOO_LARGE:  # its end, and so the start of the next, is unknown
            return
        done = at if read.fault else at + read.used
