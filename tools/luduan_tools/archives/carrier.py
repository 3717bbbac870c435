"""Cuts out the archives, streams and encoded files that lie within plain bytes."""

import binascii
import re
from bisect import bisect_left
from collections.abc import Iterator

from luduan_tools.archives.allowance import Allowance
from luduan_tools.archives.compressed import CODECS, expand_all
from luduan_tools.archives.inside import Place, places
from luduan_tools.archives.streams import Expanded, Fault
from luduan_tools.archives.unpack import Params
from luduan_tools.contract.findings import Item, Member

# A line of base64, and its end in text or in a JSON string. A MIME boundary starts with `--`.
_BASE64_LINE = re.compile(rb"([\w+/-]++)((?:[ \t]*\r?\n[ \t]*|(?:\\r)?\\n)(?!--))?")
_URL_SAFE = bytes.maketrans(b"-_", b"+/")
_NEXT_PART = re.compile(rb"\n--\S|\nFrom |\Z")


def members(data: bytes, params: Params) -> Iterator[Item]:
    allowance = Allowance(params)
    done, found = 0, list(places(data))
    for at, kind, mark_end in found:
        if at < done:
            continue
        if kind in CODECS:
            read = expand_all(CODECS[kind], memoryview(data)[at:], allowance.room)
        elif kind.endswith("base64"):
            at = at if kind == "base64" else mark_end
            kind, read = "base64", _base64(data, at, wraps=kind != "argument base64")
        elif kind == "utf-32":
            read = Expanded(data.decode("utf-32", "replace").encode(), 0)
        elif kind == "quoted-printable":
            read = _quoted(data, at := mark_end)
        else:  # its own opener finds where it ends, and passes on the rest
            done = _next_program(data, at, found) if kind == "pe" else len(data)
            yield Member(f"({kind} at offset {at})", data[at:done])
            continue
        if len(read.content) > allowance.room:
            read = read._replace(fault=Fault.TOO_LARGE)
        yield from allowance.report(f"({kind} at offset {at})", read)
        if read.fault is Fault.TOO_LARGE:  # its end, and so the start of the next, is unknown
            return
        done = at if read.fault else at + read.used


def _next_program(data: bytes, at: int, found: list[Place]) -> int:
    """Programs that follow each other lie side by side, and not each in the overlay of the last."""
    from luduan_tools.programs.extents import file_end  # few carriers need pefile

    after = bisect_left(found, (file_end(data, at, len(data)) or len(data),))
    return found[after].at if after < len(found) and found[after].kind == "pe" else len(data)


def _base64(data: bytes, at: int, wraps: bool) -> Expanded:
    digits, end, width = bytearray(), at, 0
    while line := _BASE64_LINE.match(data, end):
        digits += line[1]
        end = line.end()
        if not (wraps and line[2]) or len(line[1]) < width:  # the last line is the short one
            break
        width = len(line[1])
    whole = digits[:-1] if len(digits) % 4 == 1 else digits
    return Expanded(binascii.a2b_base64(whole.translate(_URL_SAFE) + b"=="), end - at)


def _quoted(data: bytes, at: int) -> Expanded:
    end = _NEXT_PART.search(data, at)
    assert end
    return Expanded(binascii.a2b_qp(data[at : end.start()]), end.start() - at)
