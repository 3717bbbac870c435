"""Disassembly, references and the strings of Go and Rust, on code assembled by hand."""

import struct

import pytest

from luduan_tools.programs.unterminated import string_spans
from tests.support.dotnet import build_dotnet
from tests.support.programs import (
    CODE,
    DATA,
    ELF_DATA,
    ELF_TEXT,
    PE_BASE,
    SLOTS,
    TEXT,
    build_elf,
    build_pe,
)

IMPORTS = {"kernel32.dll": ["Sleep", "CreateMutexA"]}
STRINGS = b"Global\\Marker\0\0\0" + "wide text\0".encode("utf-16-le") + b"unused\0"


def x86(at, *parts):
    """Bytes stand for themselves; a number is an address, written relative to its own end."""
    code = b""
    for part in parts:
        code += part if isinstance(part, bytes) else struct.pack("<i", part - at - len(code) - 4)
    return code


def arm64(*words):
    return struct.pack(f"<{len(words)}I", *words)


def adrp(register, target, at=TEXT):
    pages = (target >> 12) - (at >> 12)
    return 0x90000000 | (pages & 3) << 29 | pages >> 2 << 5 | register


def add(register, source, number):
    return 0x91000000 | number << 10 | source << 5 | register


def absolute(address):
    return struct.pack("<I", PE_BASE[32] + address)


RET = 0xD65F03C0
SAMPLES = {
    "x86-64": x86(TEXT, b"\x48\x8d\x0d", DATA, b"\xe8", TEXT + 13, b"\xc3", b"\xff\x25", SLOTS + 8),
    "x86": x86(
        TEXT, b"\x68", absolute(DATA), b"\xe8", TEXT + 11, b"\xc3\xff\x25", absolute(SLOTS + 4)
    ),
    "arm64": arm64(
        adrp(0, DATA), add(0, 0, 0), 0x94000002, RET, adrp(16, SLOTS), 0xF9400610, 0xD61F0200
    ),
}


def sample(machine):
    return build_pe(
        SAMPLES[machine], STRINGS, machine=machine, imports=IMPORTS, exports={"Run": TEXT}
    )


@pytest.mark.parametrize("machine", SAMPLES)
def test_the_entry_point_is_listed_with_its_strings_and_imports(run_tool, machine):
    ran = run_tool("disassemble", sample(machine))
    *_, loads, calls, returns = ran.findings
    assert ran.conclusive and returns.value == "ret"
    assert loads.about["string"] == "Global\\Marker"
    assert calls.value.endswith(" ; kernel32.dll!CreateMutexA")
    assert (calls.where.symbol, calls.where.section, calls.basis) == ("Run", ".text", "stated")


@pytest.mark.parametrize(
    "params", [{"function": "Run"}, {"function": "0x140001000"}, {"address": TEXT}]
)
def test_a_function_is_named_by_export_address_or_rva(run_tool, params):
    first = run_tool("disassemble", sample("x86-64"), **params).findings[0]
    assert (first.where.address, first.where.offset) == (PE_BASE[64] + TEXT, 1024)


def test_a_function_goes_on_past_a_return_that_a_branch_passes(run_tool):
    ran = run_tool("disassemble", build_pe(b"\x74\x01\xc3\x90\xc3\x90\x90"))
    assert [value.split()[0] for value in ran.values("instruction")] == ["je", "ret", "nop", "ret"]


def test_a_long_range_is_paged(run_tool):
    program = build_elf(b"\x90" * 500)
    first = run_tool("disassemble", program, address=ELF_TEXT, size=500)
    assert len(first.findings) == 400 and "skip=400" in first.causes[0]
    rest = run_tool("disassemble", program, address=ELF_TEXT, size=500, skip=400)
    assert rest.conclusive
    assert [f.where.address - ELF_TEXT for f in rest.findings] == list(range(400, 500))


@pytest.mark.parametrize("params", [{"function": "missing"}, {"address": 1 << 60}])
def test_what_is_not_there_cannot_be_disassembled(run_tool, params):
    assert run_tool("disassemble", sample("x86"), **params).coverage == "not_applicable"


@pytest.mark.parametrize("machine", SAMPLES)
@pytest.mark.parametrize(
    ("target", "operations"),
    [("Marker", ("lea", "push", "add")), ("CreateMutex", ("call", "bl"))],
)
def test_references_to_a_string_and_through_a_stub(run_tool, machine, target, operations):
    ran = run_tool("references", sample(machine), target=target)
    (found,) = ran.findings
    assert ran.conclusive
    assert (found.value, found.basis, found.where.symbol) == (target, "match", "Run")
    assert found.about["instruction"].split()[0] in operations


@pytest.mark.parametrize("machine", SAMPLES)
@pytest.mark.parametrize("target", ["unused", "Sleep", "absent"])
def test_what_no_code_names_is_a_conclusive_miss(run_tool, machine, target):
    ran = run_tool("references", sample(machine), target=target)
    assert ran.conclusive and ran.findings == ()


def test_wide_text_and_text_behind_a_pointer_are_found(run_tool):
    data = STRINGS.ljust(64, b"\0") + struct.pack("<Q", ELF_DATA)
    code = x86(ELF_TEXT, b"\x48\x8d\x0d", ELF_DATA + 16, b"\x48\x8b\x3d", ELF_DATA + 64, b"\xc3")
    (wide,) = run_tool("references", build_elf(code, data), target="text").findings
    (held,) = run_tool("references", build_elf(code, data), target="Marker").findings
    assert (wide.where.address, wide.about["encoding"]) == (ELF_TEXT, "utf-16-le")
    assert (held.where.address, held.about["pointer"]) == (ELF_TEXT + 7, ELF_DATA + 64)


def test_a_stub_is_found_deep_in_a_table_that_never_falls_into_step(run_tool):
    names = [f"f{n}" for n in range(40)]
    stubs = b"".join(b"\xff\x25" + absolute(SLOTS + 4 * n) + b"\x90\x90" for n in range(40))
    calls = x86(TEXT + 320, *(part for n in range(40) for part in (b"\xe8", TEXT + 8 * n)))
    program = build_pe(stubs + calls, machine="x86", imports={"a.dll": names}, entry=TEXT + 320)
    for n in range(0, 40, 3):
        (found,) = run_tool("references", program, target=names[n]).findings
        assert found.where.offset == 1024 + 320 + 5 * n


def test_a_tail_call_that_nothing_calls_is_itself_the_reference(run_tool):
    program = build_pe(x86(TEXT, b"\x90\xff\x25", SLOTS), imports=IMPORTS)
    (found,) = run_tool("references", program, target="Sleep").findings
    assert found.about["instruction"].startswith("jmp")


def test_an_arm64_page_is_followed_along_a_branch(run_tool):
    clobber, branch = 0xD2800001, 0xB5000060  # mov x1, #0; cbnz x0, +12
    code = arm64(adrp(1, DATA), branch, clobber, RET, add(0, 1, 0), RET)
    ran = run_tool("references", build_pe(code, STRINGS, machine="arm64"), target="Marker")
    assert [found.where.offset for found in ran.findings] == [1024 + 16]


@pytest.mark.parametrize(
    ("cause", "program"),
    [
        ("packed", build_pe(sections=[("UPX1", b"x", CODE)])),
        ("truncated", build_pe()[:-1]),
        ("managed code", build_dotnet()),
        ("not mips", build_elf(machine="mips")),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_miss_in_code_that_cannot_be_seen_is_inconclusive(run_tool, cause, program):
    ran = run_tool("references", program, target="absent")
    assert ran.coverage == "partial" and cause in ran.causes[0]


GLUED = b"one.example.comtwo.example.orgthree.example.net"
GO, RUST = b"\0all goroutines are asleep", b"\0/rustc/"


def unterminated(code, mark, machine="x86-64", data=b""):
    """The glued strings lie where import slots would: at the start of `.rdata`."""
    program = bytearray(build_pe(code, data, machine=machine))
    program[-512 : -512 + len(GLUED + mark)] = GLUED + mark
    return bytes(program)


def delimited(program):
    return [program[at : at + size] for at, size in string_spans(program)]


@pytest.mark.parametrize(
    ("machine", "mark", "code"),
    [
        ("x86-64", GO, x86(TEXT, b"\x90\x48\x8d\x05", SLOTS + 15, b"\xbb\x0f\0\0\0")),
        ("x86-64", RUST, x86(TEXT, b"\x48\x8d\x15", SLOTS + 15, b"\x41\xb8\x0f\0\0\0")),
        (
            "x86",
            GO,
            b"\x8d\x05" + absolute(SLOTS + 15) + bytes.fromhex("89442404 c74424080f000000"),
        ),
        ("arm64", GO, arm64(adrp(0, SLOTS), add(0, 0, 15), 0xB2400FE1)),
        ("arm64", RUST, arm64(adrp(2, SLOTS), add(2, 2, 15), 0x528001E3)),
    ],
)
def test_a_length_loaded_with_an_address_delimits_a_string(machine, mark, code):
    assert delimited(unterminated(code, mark, machine)) == [b"two.example.org"]


def test_pairs_in_data_delimit_strings_and_confirm_a_length_near_a_load():
    pair = struct.pack("<QQ", PE_BASE[64] + SLOTS + 15, 15)
    code = x86(TEXT, b"\xbe\x0f\0\0\0\x90\x48\x8d\x05", SLOTS)
    assert delimited(unterminated(code, GO, data=pair)) == [b"one.example.com", b"two.example.org"]


def test_an_unrelated_constant_is_no_length():
    code = x86(TEXT, b"\x48\x8d\x05", SLOTS, b"\xbe\x0b\0\0\0")
    assert delimited(unterminated(code, GO)) == []


def test_other_languages_are_left_alone():
    code = x86(TEXT, b"\x48\x8d\x05", SLOTS, b"\xbb\x0f\0\0\0")
    assert delimited(unterminated(code, b"")) == delimited(b"text") == []


def test_go_functions_are_named_from_the_line_table(run_tool):
    header = b"\xf1\xff\xff\xff\0\0\1\x08" + struct.pack("<8Q", 1, 0, ELF_TEXT, 72, 0, 0, 0, 88)
    table = header + b"main.beacon".ljust(16, b"\0") + struct.pack("<5I", 1, 12, 3, 1, 0)
    program = build_elf(b"\xc3\x90\x90\x90", table, sections=[(".rodata", GO)])
    ran = run_tool("disassemble", program, function="main.beacon")
    assert [(f.value, f.where.symbol) for f in ran.findings] == [("nop", "main.beacon")] * 2
