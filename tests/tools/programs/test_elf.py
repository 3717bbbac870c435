import pytest

from tests.support.programs import ELF_TEXT, build_elf

LINKED = {
    "needed": ["libc.so.6", "libz.so.1"],
    "soname": "libsample.so",
    "interpreter": "/lib/ld.so",
    "imports": ["connect", "send"],
    "exports": {"start": (ELF_TEXT, 1)},
    "build_id": bytes(range(20)),
}


def assert_linked(facts):
    assert facts["needed"] == ["libc.so.6", "libz.so.1"]
    assert (facts["soname"], facts["interpreter"]) == ("libsample.so", "/lib/ld.so")
    assert (facts["imports"], facts["exports"]) == ({"*": ["connect", "send"]}, ["start"])
    assert facts["build_id"] == bytes(range(20)).hex()


@pytest.mark.parametrize(
    ("machine", "bits", "endian"),
    [("x86", 32, "little"), ("arm64", 64, "little"), ("mips", 32, "big"), ("s390", 64, "big")],
)
def test_every_class_and_byte_order_is_read(run_tool, machine, bits, endian):
    ran = run_tool("elf", build_elf(bytes(range(256)), machine=machine, **LINKED))
    facts = ran.facts
    assert ran.conclusive and facts["anomalies"] == [] and facts["overlay"] is None
    assert (facts["machine"], facts["bits"], facts["endian"]) == (machine, bits, endian)
    assert_linked(facts)
    code = next(section for section in facts["sections"] if section["name"] == ".text")
    assert (code["address"], code["flags"], code["entropy"]) == (ELF_TEXT, "r-x", 8.0)
    assert [s["flags"] for s in facts["segments"] if s["type"] == "LOAD"] == ["r--", "r-x", "rw-"]


def test_linking_is_read_without_section_headers(run_tool):
    ran = run_tool("elf", build_elf(section_headers=False, **LINKED))
    assert ran.conclusive
    assert_linked(ran.facts)
    assert ran.facts["anomalies"] == ["the section headers have been removed"]


def test_a_false_class_and_byte_order_are_ignored_as_linux_does(run_tool):
    facts = run_tool("elf", b"\x7fELF\1\2" + build_elf(**LINKED)[6:]).facts
    assert_linked(facts)
    assert facts["anomalies"] == ["the header misstates its class or byte order"]


def test_a_truncated_file_keeps_what_precedes_the_cut(run_tool):
    ran = run_tool("elf", build_elf(**LINKED)[:5000])
    assert "truncated" in ran.causes[0] and "sections" not in ran.facts
    assert_linked(ran.facts)


@pytest.mark.parametrize("size", [70, 130, 500])
def test_a_file_cut_before_its_tables_claims_no_absence(run_tool, size):
    ran = run_tool("elf", build_elf(**LINKED)[:size])
    assert ran.coverage == "partial"
    assert not {"needed", "imports", "interpreter", "build_id", "go"} & ran.facts.keys()


def test_an_overlay_follows_the_section_headers(run_tool):
    overlay = run_tool("elf", build_elf(overlay=b"more")).facts["overlay"]
    assert overlay == {"offset": len(build_elf()), "size": 4, "entropy": 2.0}
