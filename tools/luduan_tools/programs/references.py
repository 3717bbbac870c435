"""Finds the instructions that refer to a string, an import or a symbol."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import numpy as np
from pydantic import Field

from luduan_tools.contract.findings import Basis, Finding, Frozen, Item, Skipped
from luduan_tools.programs.crossref import MAX_REFERENCES, About, Search, Targets
from luduan_tools.programs.image import Image
from luduan_tools.programs.instructions import Decoder, decoder_for
from luduan_tools.programs.operands import among
from luduan_tools.programs.packers import packer_of, unopened
from luduan_tools.programs.pe.layout import Pe
from luduan_tools.programs.pe.metadata import is_managed
from luduan_tools.programs.unterminated import string_spans

MAX_OCCURRENCES = 10_000
_MAX_TARGETS = 1 << 20
_LOOK_BACK = 4096
_NARROW = re.compile(rb"[\t\n\r -~\x80-\xf4]*")
_WIDE_BACKWARDS = re.compile(rb"(?:\0[\t\n\r -~]|[\x4e-\x9f].)*", re.DOTALL)


class Params(Frozen):
    target: str = Field(
        min_length=1,
        max_length=4096,
        description="Text in a string, or the name of an import or symbol",
    )


def run(data: bytes, params: Params) -> Iterator[Item]:
    decoder = decoder_for(data)
    if not isinstance(decoder, Decoder):
        yield decoder
        return
    image, search = decoder.image, Search(decoder)
    occurrences = list(islice(_occurrences(image, params.target), MAX_OCCURRENCES + 1))
    if len(occurrences) > MAX_OCCURRENCES:
        yield Skipped(f"the text occurs over {MAX_OCCURRENCES:,} times; give more of it")
    targets = _strings(image, occurrences) | _named(image, params.target)
    targets = _pointers(image, targets) | targets
    found = search.instructions(targets)
    search.through_stubs(found, targets)
    if search.capped:
        yield Skipped(
            f"too many places to check, or over {MAX_REFERENCES:,} references; give more text"
        )
    for _, instruction in sorted(found.items()):
        about = next(targets[target] for target in instruction.targets if target in targets)
        yield Finding(
            kind="reference",
            value=params.target,
            basis=Basis.MATCH,
            where=decoder.locate(instruction, search.function_of(instruction.address)),
            about={"instruction": str(instruction), **about},
        )
    yield from _blind_spots(image)


def _blind_spots(image: Image) -> Iterator[Skipped]:
    yield from image.faults
    if packer := packer_of(image.file, ()):
        yield unopened(packer)
    if image.architecture == "x86" and not image.base:
        yield Skipped("position-independent x86 code reaches data through a register")
    if isinstance(image.file, Pe) and is_managed(image.file):
        yield Skipped("the assembly's managed code is not searched")


def _named(image: Image, target: str) -> Targets:
    """`CreateFile` also means `CreateFileA` and `CreateFileW`."""
    library, _, name = target.lower().rpartition("!")
    names = (name, name + "a", name + "w") if image.format == "pe" else (name,)
    targets: Targets = {}
    if address := image.symbol(target):
        targets[address] = {"symbol": target}
    for slot, found in image.imports.items():
        if found.name.lower() in names and found.library.lower().startswith(library):
            targets[slot] = {"import": found.name}
    return targets


def _occurrences(image: Image, target: str) -> Iterator[tuple[int, str]]:
    data, spellings = image.file.data, dict[bytes, str]()
    for encoding in ("utf-8", "utf-16-le", "gbk"):
        with suppress(UnicodeEncodeError):
            spellings.setdefault(target.encode(encoding), encoding)
    for spelling, encoding in spellings.items():
        at = -1
        while (at := data.find(spelling, at + 1)) >= 0:
            yield at, encoding


def _strings(image: Image, occurrences: list[tuple[int, str]]) -> Targets:
    """Every address from the start of a string up to the text, since linkers share tails."""
    data, targets = image.file.data, Targets()
    spans = string_spans(data) if occurrences else []
    covered = 0
    for offset, encoding in occurrences:
        if (address := image.address_of(offset)) is None:
            continue
        pattern = _WIDE_BACKWARDS if encoding == "utf-16-le" else _NARROW
        run = pattern.match(data[max(0, offset - _LOOK_BACK) : offset][::-1])
        start = offset - (run.end() if run else 0)
        if index := bisect_right(spans, (offset, len(data))):
            first, length = spans[index - 1]
            start = first if offset < first + length else max(start, first + length)
        about: About = {"encoding": encoding, "text_address": address}
        fresh = covered if start <= covered <= offset else start
        targets |= dict.fromkeys(range(address - offset + fresh, address + 1), about)
        covered = offset
        if len(targets) > _MAX_TARGETS:
            image.faults.append(
                Skipped("the text occurs in too many long strings; give more of it")
            )
            break
    return targets


def _pointers(image: Image, targets: Targets) -> Targets:
    """The variables that hold one of these addresses, which code loads in its stead."""
    held = (
        [(place, to) for place, to in image.relocations.items() if to in targets] if targets else []
    )
    width = image.bits // 8
    wanted = np.array([target % (1 << 64) for target in targets], np.uint64)
    for piece in image.distinct(image.segments) if targets and image.base else ():
        content = image.content(piece)
        values = np.frombuffer(content, f"<u{width}", len(content) // width)
        index = np.flatnonzero(among(values, wanted))
        places = (piece.address + width * n for n in index.tolist())
        held += zip(places, values[index].tolist(), strict=True)
    return {place: targets[to] | {"pointer": place} for place, to in held if to in targets}
