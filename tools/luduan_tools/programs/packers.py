"""Marks of packers, protectors and installers, whose content a raw scan cannot see."""

import zlib
from collections.abc import Iterable
from typing import NamedTuple

from luduan_tools.contract.findings import Skipped
from luduan_tools.programs.mapped import Mapped, Span


class Mark(NamedTuple):
    """Any one sign is enough."""

    name: str
    sections: str = ""  # section names, parted by spaces
    header: tuple[bytes, ...] = ()  # in the first kilobyte
    payload: tuple[bytes, ...] = ()  # near either end of the overlay, or of a raw resource


MARKS = (
    Mark("UPX", "UPX0 UPX1 UPX2 UPX! .UPX0 .UPX1", header=(b"UPX!",)),
    Mark("ASPack", ".aspack ASPack .ASPack"),
    Mark("MPRESS", ".MPRESS1 .MPRESS2"),
    Mark("PECompact", "PEC2 pec1 pec2 PEC2TO PEC2MO", header=(b"PEC2",)),
    Mark("Petite", ".petite petite"),
    Mark("NsPack", ".nsp0 .nsp1 .nsp2 nsp0 nsp1"),
    Mark("FSG", header=(b"FSG!",)),
    Mark("MEW", "MEW"),
    Mark("Upack", ".Upack .ByDwing"),
    Mark("RLPack", ".RLPack"),
    Mark("kkrunchy", "kkrunchy"),
    Mark("NeoLite", ".neolite .neolit"),
    Mark("PEBundle", "pebundle PEBundle"),
    Mark("WWPack32", ".WWPACK .WWP32"),
    Mark("Yoda's Protector", ".yP .y0da"),
    Mark("PELock", "PELOCKnt"),
    Mark("PESpin", ".taz"),
    Mark("Themida", ".themida Themida .winlice WinLicen"),
    Mark("VMProtect", ".vmp0 .vmp1 .vmp2"),
    Mark("Enigma", ".enigma1 .enigma2"),
    Mark("Shielden", ".sedata"),
    Mark("NSIS", payload=(b"\xef\xbe\xad\xdeNullsoftInst",)),
    Mark("Inno Setup", payload=(b"Inno Setup Setup Data (", b"rDlPtS", b"idska32\x1a")),
    Mark("PyInstaller", "pydata", payload=(b"MEI\x0c\x0b\x0a\x0b\x0e",)),
    Mark("AutoIt", payload=(b"AU3!EA05", b"AU3!EA06")),
    Mark("InstallShield", payload=(b"ISSetupStream\0", b"InstallShield\0")),
    Mark("Setup Factory", payload=(b"\xe0\xe0\xe1\xe1\xe2\xe2\xe3\xe3\xe4\xe4\xe5\xe5",)),
    Mark("Advanced Installer", payload=(b"ADVINSTSFX",)),
    Mark("Clickteam Installer", payload=(b"wwgT)H",)),
)

RANDOM = 7.5  # dense machine code stays near 7 bits a byte; compressed data is close to 8
UNKNOWN = "an unknown packer"

_BY_SECTION = {name: mark.name for mark in MARKS for name in mark.sections.split()}
_IN_HEADER = [(sign, mark.name) for mark in MARKS for sign in mark.header]
_IN_PAYLOAD = [(sign, mark.name) for mark in MARKS for sign in mark.payload]
_NEAR = 4096
_SAMPLE = 8192


def packer_of(program: Mapped, payloads: Iterable[Span]) -> str | None:
    data = program.data
    for section in program.sections:
        if section.name in _BY_SECTION:
            return _BY_SECTION[section.name]
    headers = min([1024, *(s.offset for s in program.sections if s.size and s.offset)])
    for sign, name in _IN_HEADER:
        if data.find(sign, 0, headers) >= 0:
            return name
    for _, offset, size in payloads:
        ends = data[offset : offset + min(size, _NEAR)]
        ends += data[offset + max(_NEAR, size - _NEAR) : offset + size]
        for sign, name in _IN_PAYLOAD:
            if sign in ends:
                return name
    return UNKNOWN if _looks_packed(program) else None


def _looks_packed(program: Mapped) -> bool:
    """Whether it starts in random bytes, or in writable code beside room to unpack into."""
    start = program.segment_at(program.entry) if program.entry else None
    if start is None:
        return False
    if start.flags.endswith("wx") and any(
        "x" in other.flags and not other.size and other.virtual_size > start.size // 2
        for other in program.segments
    ):
        return True
    if start.size < _SAMPLE:
        return False
    places = (start.offset + (start.size - _SAMPLE) * n // 4 for n in (2, 1, 3))
    return all(_random(program.data[place : place + _SAMPLE]) for place in places)


def _random(sample: bytes) -> bool:
    """By the size of its Huffman code, since Pillow in the zygote would slow every hunt."""
    if sample.count(0) >= _SAMPLE // 25:  # code is full of zeros, which are quicker to count
        return False
    coder = zlib.compressobj(strategy=zlib.Z_HUFFMAN_ONLY)
    return 8 * len(coder.compress(sample) + coder.flush()) > RANDOM * _SAMPLE


def unopened(packer: str) -> Skipped:
    return Skipped(f"packed with {packer}, which Luduan does not open; only raw bytes are scanned")
