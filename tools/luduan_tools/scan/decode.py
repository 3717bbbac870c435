"""Decodes a scope or a given text through a list of steps, or finds what decodes by itself."""

import hashlib
import re
from collections.abc import Iterator
from typing import Literal, Self

from pydantic import Field, model_validator

from luduan_tools.contract.findings import (
    Basis,
    Finding,
    Frozen,
    Item,
    Location,
    Member,
    Region,
    Skipped,
)
from luduan_tools.formats import FORMATS
from luduan_tools.scan import decoders
from luduan_tools.scan.encoded import Decoded, encoded_runs, xor_keys, xor_step, xored_strings
from luduan_tools.scan.indicators import indicators
from luduan_tools.scan.scopes import Joined, Scope, place, resolve
from luduan_tools.scan.sniff import sniff

Step = Literal["base64", "hex", "xor", "zlib", "gzip", "deflate"]

MAX_RESULTS = 2000
MAX_SHOWN = 1 << 14  # characters of one result; its indicators come from all of it
MAX_TOTAL = 256 << 20  # bytes of all results

_HEX_KEY = re.compile(r"0x((?:[0-9a-fA-F]{2})+)")


class Params(Frozen):
    scope: Scope = "file"
    text: str = Field(default="", description="Decode this instead of the scope")
    steps: tuple[Step, ...] = Field(
        default=(), max_length=8, description="In order. With none, finds base64 and hex runs"
    )
    alphabet: str = Field(default="", description="64 characters, if base64 has its own")
    key: str = Field(default="", description="XOR key: text, or bytes such as 0x5a3b")
    crib: str = Field(
        default="", max_length=64, description="Known plain text, to find a one-byte XOR key"
    )

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if ("xor" in self.steps) != bool(self.key or self.crib) or (self.key and self.crib):
            raise ValueError("the step xor goes with either a key or a crib")
        if self.crib and (len(self.crib.encode()) < 4 or self.steps.count("xor") > 1):
            raise ValueError("a crib needs at least 4 bytes, and serves one xor step")
        if self.key.startswith("0x") and not _HEX_KEY.fullmatch(self.key):
            raise ValueError("a key that starts with 0x needs two hex digits a byte")
        digits = self.alphabet
        if digits and not (digits.isascii() and len(digits) == len(set(digits)) in (64, 65)):
            raise ValueError("an alphabet is 64 different ASCII characters, then any padding one")
        if digits and "base64" not in self.steps:
            raise ValueError("an alphabet goes with the step base64")
        return self


def run(data: bytes, params: Params) -> Iterator[Item]:
    origin: tuple[str, ...] = ()
    if params.text:
        regions = [_given(data, params.text)]
        if regions[0].where.offset is None:
            origin = ("given text, which is not in the sample as it stands",)
    else:
        regions = yield from resolve(data, params.scope)
    seen: set[bytes] = set()
    total = 0
    for result in _results(regions, params):
        if isinstance(result, Skipped):
            yield result
            continue
        where, decoded = result
        total += len(decoded.content)
        if len(seen) == MAX_RESULTS or (seen and total > MAX_TOTAL):
            limits = f"{MAX_RESULTS:,} results or {MAX_TOTAL >> 20} MB"
            yield Skipped(f"stopped at the limit of {limits}; narrow the scope")
            return
        if (digest := hashlib.sha256(decoded.content).digest()) not in seen:
            seen.add(digest)
            yield from _report(decoded.content, where, origin + decoded.chain)


def _given(data: bytes, text: str) -> Region:
    for encoding in ("utf-8", "utf-16le"):
        if (offset := data.find(raw := text.encode(encoding))) >= 0:
            return Region(
                text.encode(), Location(offset=offset, length=len(raw), encoding=encoding)
            )
    return Region(text.encode(), Location())


def _results(regions: list[Region], params: Params) -> Iterator[tuple[Location, Decoded] | Skipped]:
    if not params.steps or (params.crib and params.steps == ("xor",)):
        scope = Joined(regions)
        search = (
            xored_strings(scope.content, params.crib)
            if params.crib
            else encoded_runs(scope.content)
        )
        for found in search:
            if where := regions[0].where if params.text else scope.place(found.start, found.length):
                yield where, found
        return
    faults, decoded_any = [], False
    for region in regions:
        whole = Decoded(0, len(region.content), region.content, ())
        for result in _follow(whole, params.steps, params):
            if isinstance(result, Skipped):
                faults.append(result)
            else:
                decoded_any = True
                yield region.where if params.text else place(region, 0, whole.length), result
    if len(regions) == 1 or not decoded_any:  # among many strings, most are not meant to decode
        yield from faults[:1]


def _follow(held: Decoded, steps: tuple[Step, ...], params: Params) -> Iterator[Decoded | Skipped]:
    if not steps:
        yield held
        return
    try:
        for content, label in _apply(steps[0], held.content, params):
            yield from _follow(
                held._replace(content=content, chain=(*held.chain, label)), steps[1:], params
            )
    except ValueError as error:
        yield Skipped(f"step {len(held.chain) + 1}, {steps[0]}: {error}")
        if isinstance(error, decoders.Incomplete) and error.content:
            part = held._replace(content=error.content, chain=(*held.chain, f"{steps[0]}, in part"))
            yield from _follow(part, steps[1:], params)


def _apply(step: Step, data: bytes, params: Params) -> Iterator[tuple[bytes, str]]:
    """What a step makes of the data, and how a chain names it. A crib may fit several keys."""
    match step:
        case "base64":
            label = f"base64 with the alphabet {params.alphabet}" if params.alphabet else step
            yield decoders.from_base64(data, params.alphabet), label
        case "hex":
            yield decoders.from_hex(data), step
        case "xor" if params.crib:
            for key in dict.fromkeys(key for key, _, _ in xor_keys(data, params.crib)):
                yield decoders.xor(data, bytes([key])), xor_step(key)
        case "xor":
            digits = _HEX_KEY.fullmatch(params.key)
            stream = bytes.fromhex(digits[1]) if digits else params.key.encode()
            yield decoders.xor(data, stream), f"xor with {params.key}"
        case _:
            yield decoders.decompress(data, step), step


def _report(content: bytes, where: Location, chain: tuple[str, ...]) -> Iterator[Item]:
    about: dict[str, str | int | bool] = {}
    if (value := decoders.as_text(content)) is None:
        kind = sniff(content)
        value, about = content[: MAX_SHOWN // 2 + 1].hex(), {"encoding": "hex", "type": kind}
        if not FORMATS[kind].plain:
            yield Member(f"decoded-{where.offset or 0:#x}", content)
    if len(value) > MAX_SHOWN:
        value, about = value[:MAX_SHOWN], about | {"exact": False, "size": len(content)}
        yield Skipped(f"a result of {len(content):,} bytes is shown to {MAX_SHOWN:,} characters")
    yield Finding(
        kind="decoded", value=value, basis=Basis.SEEN, where=where, about=about, chain=chain
    )
    for item in indicators(content):
        yield (
            item.model_copy(update={"where": where, "chain": chain})
            if isinstance(item, Finding)
            else item
        )
