"""Damaged programs get a result with a cause, never an exception or unbounded work."""

import random
import struct
import zlib

import pytest

from luduan_tools.archives import unpack
from luduan_tools.programs import disassemble, dotnet, elf, references
from luduan_tools.programs.pe import structure
from luduan_tools.programs.regions import regions
from luduan_tools.programs.unterminated import string_spans
from tests.support.dotnet import build_dotnet, resource_set
from tests.support.programs import ELF_TEXT, TABLES, TEXT, build_elf, build_pe, version_resource

GO = b"\xff Go buildinf:\x08\x02".ljust(32, b"\0") + b"\x02go\0text"
CODE = bytes.fromhex("488d05f9ef0f00 bb04000000 ff15eeef1f00 000800b0 00000091 c3")
PE = {
    "imports": {"a.dll": ["text", 2]},
    "delay_imports": {"b.dll": ["g"]},
    "exports": {"h": TEXT, 2: TEXT},
    "resources": {("VERSION", 1): version_resource({"a": "b"}), ("X", "Y"): zlib.compress(b"z")},
    "directories": {3: (TABLES, 24), 5: (TABLES, 24)},
    "tls_callbacks": [TEXT],
    "pdb_path": "a.pdb",
    "certificate": b"\x30\x03\x06\x01\x01",
}
ELF = {"needed": ["a"], "imports": ["text"], "exports": {"h": (ELF_TEXT, 9)}, "build_id": b"1234"}
SEEDS = {
    **{f"pe-{m}": build_pe(CODE, GO, machine=m, **PE) for m in ("x86", "x86-64", "arm64")},
    **{f"elf-{m}": build_elf(CODE, GO, machine=m, **ELF) for m in ("x86-64", "arm64", "mips")},
    "dotnet": build_dotnet(["s"], pinvoke=[("a", "b")], resources={"r": resource_set({"k": b"v"})}),
}
EXTREMES = (b"\0", b"\x80", b"\xff" * 2, bytes(4), b"\xff" * 4, b"\xff\xff\xff\x7f", b"\xff" * 8)


def mutated(seed, chance):
    data = bytearray(seed)
    for _ in range(chance.randint(1, 6)):
        at = next((n for n in chance.choices(range(4, len(data)), k=50) if data[n]), 4)
        at = max(4, at - chance.randrange(4))
        patch = chance.choice((*EXTREMES, *(chance.randbytes(1) for _ in range(4))))
        data[at : at + len(patch)] = patch
    return bytes(data[: chance.randrange(4, len(data))] if chance.random() < 0.15 else data)


def read_everything(data):
    tools = (unpack, structure, dotnet, elf, disassemble)
    items = [item for tool in tools for item in tool.run(data, tool.Params())]
    items += references.run(data, references.Params(target="text"))
    for scope in ("section:.text", "resources", "overlay", "user-strings"):
        items += regions(data, scope)
    assert all(at >= 0 and at + size <= len(data) for at, size in string_spans(data))
    return items


@pytest.mark.parametrize("name", SEEDS)
def test_mutants_are_read_without_an_exception(name):
    chance = random.Random(name)
    for _ in range(120):
        assert read_everything(mutated(SEEDS[name], chance))


def test_a_resource_tree_that_loops_is_partial(run_tool):
    data = bytearray(build_pe(resources={("RCDATA", 1): b"x"}))
    struct.pack_into("<I", data, 2048 + 20, 1 << 31)
    ran = run_tool("pe", bytes(data))
    assert "resources" not in ran.facts and any("loops" in cause for cause in ran.causes)


def test_entries_that_all_share_one_long_name_are_refused(run_tool):
    data = bytearray(build_pe(imports={"a.dll": ["n" * 100_000, *range(1, 5000)]}))
    data = data.replace(data[2048 + 8 : 2048 + 40_000], data[2048 : 2048 + 8] * 4999)
    ran = run_tool("pe", bytes(data))
    assert "imports" not in ran.facts and "entries overlap" in ran.causes[0]


def patched(data, offset, value):
    return data[:offset] + struct.pack("<Q", value) + data[offset + 8 :]


@pytest.mark.parametrize("value", [(1 << 64) - 4096, (1 << 63) + 8])
def test_offsets_and_addresses_too_large_for_a_machine_integer(value):
    program = SEEDS["elf-x86-64"]
    sections = struct.unpack_from("<Q", program, 40)[0]
    for offset in [*range(64, 400, 8), *range(sections, len(program), 8)]:
        assert read_everything(patched(program, offset, value))
    assert read_everything(patched(SEEDS["pe-x86-64"], 64 + 48, value))  # the image base
