"""The format of each Dalvik opcode.

Reference: "Dalvik bytecode format" and "Dalvik executable instruction formats",
source.android.com/docs/core/runtime. A format's first digit is its width in 16-bit units.
"""

_FORMATS = {
    "10x": "00 0e",
    "12x": "01 04 07 21 7b-8f b0-cf",
    "11n": "12",
    "11x": "0a-0d 0f-11 1d 1e 27",
    "10t": "28",
    "20t": "29",
    "22x": "02 05 08",
    "21t": "38-3d",
    "21s": "13 16",
    "21h": "15 19",
    "21c": "1a 1c 1f 22 60-6d fe ff",
    "23x": "2d-31 44-51 90-af",
    "22b": "d8-e2",
    "22t": "32-37",
    "22s": "d0-d7",
    "22c": "20 23 52-5f",
    "30t": "2a",
    "32x": "03 06 09",
    "31i": "14 17",
    "31t": "26 2b 2c",
    "31c": "1b",
    "35c": "24 6e-72 fc",
    "3rc": "25 74-78 fd",
    "45cc": "fa",
    "4rcc": "fb",
    "51l": "18",
}


def opcodes(spans: str) -> list[int]:
    """Expand a list such as "1a 60-6d"."""
    bounds = (span.split("-") for span in spans.split())
    return [code for span in bounds for code in range(int(span[0], 16), int(span[-1], 16) + 1)]


FORMAT = {code: name for name, spans in _FORMATS.items() for code in opcodes(spans)}
WIDTH = [int(FORMAT.get(code, "0")[0]) for code in range(256)]  # 0 for an unused opcode

CONST_STRINGS = opcodes("1a 1b")
CONST_STRING_JUMBO = 0x1B
INVOKES = opcodes("6e-72 74-78 fa fb")
PACKED_SWITCH_DATA, SPARSE_SWITCH_DATA, ARRAY_DATA = 0x100, 0x200, 0x300
