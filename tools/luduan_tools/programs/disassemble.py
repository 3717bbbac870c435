"""Disassembles a range or a function, and names the imports and strings that it uses."""

import json
import re
from collections.abc import Iterator
from itertools import islice

from pydantic import Field

from luduan_tools.contract.findings import Basis, Finding, Frozen, Item, NotApplicable, Skipped
from luduan_tools.programs.image import Image
from luduan_tools.programs.instructions import Decoder, Instruction, decoder_for
from luduan_tools.programs.mapped import text, wide_text
from luduan_tools.programs.unterminated import string_spans

_NARROW = re.compile(rb"(?:[\t\n\r -~]|[\xc2-\xef][\x80-\xbf]{1,2}){2,}(?=\0|\Z)")
_WIDE = re.compile(rb"(?:[\t\n\r -~]\0){2,}")
_UNDELIMITED = re.compile(rb"[ -~]{8,48}")
_SPELLED = re.compile(r"(?:0x|sub_)([0-9a-f]{1,16})", re.IGNORECASE)
_SHOWN = 256


class Params(Frozen):
    function: str | None = Field(
        default=None, description="An export, a symbol or a 0x address; default: the entry point"
    )
    address: int | None = Field(default=None, ge=0, description="Start here instead")
    size: int | None = Field(default=None, gt=0, description="Bytes; default: the whole function")
    skip: int = Field(default=0, ge=0, le=1 << 24, description="Instructions to pass over")
    limit: int = Field(default=400, gt=0, le=20_000, description="The most instructions to list")


def run(data: bytes, params: Params) -> Iterator[Item]:
    decoder = decoder_for(data)
    if not isinstance(decoder, Decoder):
        yield decoder
        return
    image = decoder.image
    start = _start(image, params)
    if isinstance(start, NotApplicable):
        yield start
    else:
        yield from _listing(decoder, start, params)
    yield from image.faults


def _start(image: Image, params: Params) -> int | NotApplicable:
    address = params.address
    if address is None and params.function:
        name = params.function
        spelled = _SPELLED.fullmatch(name)
        address = image.symbol(name) or (int(spelled[1], 16) if spelled else None)
        if address is None:
            return NotApplicable(f"no export or symbol is named {name}")
    if address is None and (address := image.entry) is None:
        return NotApplicable("there is no entry point; name a function or an address")
    for meant in (address, image.file.base + address):  # a PE's facts give RVAs
        if image.offset_of(meant) is not None:
            return meant
    return NotApplicable(f"the file holds nothing at address {address:#x}")


def _listing(decoder: Decoder, start: int, params: Params) -> Iterator[Item]:
    image = decoder.image
    code = decoder.sweep(start, start + params.size) if params.size else decoder.function(start)
    delimited = dict(string_spans(image.file.data))
    function = None if params.size else start
    for instruction in islice(code, params.skip, params.skip + params.limit):
        function = instruction.address if instruction.address in image.functions else function
        notes = _notes(decoder, instruction, delimited)
        shown = (
            json.dumps(v, ensure_ascii=False) if k == "string" else v for k, v in notes.items()
        )
        yield Finding(
            kind="instruction",
            value=" ; ".join((str(instruction), *shown)),
            basis=Basis.STATED,
            where=decoder.locate(instruction, function),
            about={"bytes": image.read(instruction.address, instruction.size).hex(), **notes},
        )
    if next(code, None):
        yield Skipped(f"more instructions follow; ask again with skip={params.skip + params.limit}")


def _notes(decoder: Decoder, instruction: Instruction, delimited: dict[int, int]) -> dict[str, str]:
    image, notes = decoder.image, {}
    for target in instruction.targets:
        if found := decoder.imported(target):
            notes["import"] = (
                found.name if found.library == "*" else f"{found.library}!{found.name}"
            )
        elif target in image.names:
            notes["symbol"] = image.names[target]
        elif instruction.jumps or instruction.operation in ("call", "bl"):
            continue
        elif string := _string_at(image, image.relocations.get(target, target), delimited):
            notes["string"] = string
    return notes


def _string_at(image: Image, address: int, delimited: dict[int, int]) -> str | None:
    offset = image.offset_of(address)
    if offset is None or (address < image.base + 64):
        return None
    content = image.read(address, _SHOWN)
    if delimited.get(offset, 0) > 3 or (offset in delimited and b"\0" not in content[:8]):
        return text(content[: delimited[offset]]) + "…" * (delimited[offset] > _SHOWN)
    if delimited:  # in a Go or Rust program, text of unknown length runs into its neighbours
        return text(found[0]) + "…" if (found := _UNDELIMITED.match(content)) else None
    for pattern, decode in ((_NARROW, text), (_WIDE, wide_text)):
        if found := pattern.match(content):
            return decode(found[0]) + "…" * (found.end() == _SHOWN)
    return None
