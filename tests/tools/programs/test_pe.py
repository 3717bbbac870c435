import hashlib
import random
import struct
from datetime import UTC, datetime

import pefile
import pytest
from asn1crypto import cms, x509

from tests.support.programs import (
    CODE,
    DATA,
    READ_ONLY,
    TEXT,
    build_pe,
    version_resource,
)

IMPORTS = {"KERNEL32.dll": ["CreateFileW", "Sleep"], "WS2_32.dll": [4, 900], "helper.exe": [7]}


def test_headers_are_stated_in_plain_words(run_tool):
    ran = run_tool("pe", build_pe(pdb_path=r"C:\work\app.pdb", tls_callbacks=[TEXT + 1]))
    assert ran.conclusive
    expected = {
        "machine": "x86-64",
        "bits": 64,
        "pe_kind": "exe",
        "subsystem": "windows_cui",
        "compiled": "2000-01-31 23:59:59",
        "entry_point": TEXT,
        "image_base": 0x140000000,
        "linker_version": "14.2",
        "pdb_path": r"C:\work\app.pdb",
        "tls_callbacks": [TEXT + 1],
        "anomalies": [],
    }
    assert {name: ran.facts[name] for name in expected} == expected


def test_what_a_file_lacks_is_null_or_empty(run_tool):
    ran = run_tool("pe", build_pe())
    assert ran.conclusive
    for name in ("imphash", "signer", "overlay", "version_info", "pdb_path", "packer", "go"):
        assert ran.facts[name] is None
    assert (ran.facts["imports"], ran.facts["exports"], ran.facts["resources"]) == ({}, [], [])


@pytest.mark.parametrize(
    ("options", "machine", "kind"),
    [
        ({"machine": "arm64", "dll": True}, "arm64", "dll"),
        ({"subsystem": 10}, "x86-64", "efi"),
        ({"machine": "x86", "subsystem": 1, "imports": {"ntoskrnl.exe": ["f"]}}, "x86", "driver"),
        ({"subsystem": 1, "imports": {"ntdll.dll": ["f"]}}, "x86-64", "exe"),
    ],
)
def test_machine_and_kind(run_tool, options, machine, kind):
    ran = run_tool("pe", build_pe(**options))
    assert ran.conclusive
    assert (ran.facts["machine"], ran.facts["pe_kind"]) == (machine, kind)


def test_a_reproducible_build_has_no_date(run_tool):
    facts = run_tool("pe", build_pe(reproducible=True)).facts
    assert (facts["compiled"], facts["timestamp_is_hash"]) == (None, True)


@pytest.mark.parametrize("machine", ["x86", "x86-64"])
def test_imports_are_listed_by_library(run_tool, machine):
    sample = build_pe(machine=machine, imports=IMPORTS, delay_imports={"late.dll": ["Go", 2]})
    facts = run_tool("pe", sample).facts
    assert facts["imports"] == {
        "KERNEL32.dll": ["CreateFileW", "Sleep"],
        "WS2_32.dll": ["#4", "#900"],
        "helper.exe": ["#7"],
    }
    assert facts["delay_imports"] == {"late.dll": ["Go", "#2"]}


@pytest.mark.parametrize(
    "imports",
    [
        {"many.dll": [f"f{n}" for n in range(5000)]},
        {"odd name.dll": ["f"], "b.ocx": ["not-a-name", "g"], "empty.dll": []},
        {"a.dll": ["#5", "f"]},
        {f"{n}.dll": [f"f{m}" for m in range(100)] for n in range(50)},
    ],
)
def test_imports_that_pefile_passes_over_are_listed_and_left_out_of_the_imphash(run_tool, imports):
    sample = build_pe(imports=imports)
    ran = run_tool("pe", sample)
    assert ran.facts["imphash"] == pefile.PE(data=sample).get_imphash()
    assert ran.conclusive and ran.facts["imports"] == imports


def test_exports_without_names_are_listed_by_ordinal(run_tool):
    facts = run_tool("pe", build_pe(exports={2: TEXT, 5: TEXT})).facts
    assert (facts["exports"], facts["export_name"]) == (["#2", "#5"], "sample.dll")


def test_an_odd_export_name_hides_none_after_it(run_tool):
    names = ["a b", "c", "启动"]
    ran = run_tool("pe", build_pe(exports=dict.fromkeys(names, TEXT)))
    assert ran.conclusive and ran.facts["exports"] == names


def test_every_one_of_twenty_thousand_exports_is_listed(run_tool):
    names = [f"f{n:05}" for n in range(20_000)]
    ran = run_tool("pe", build_pe(exports=dict.fromkeys(names, TEXT)))
    assert ran.conclusive
    assert ran.facts["exports"] == names


def test_section_entropy_equals_pefiles_at_any_size(run_tool):
    noise = random.Random(1).randbytes(200_000)
    sample = build_pe(data=noise + bytes(99_999), sections=[(".small", noise[:700], READ_ONLY)])
    measured = [section["entropy"] for section in run_tool("pe", sample).facts["sections"]]
    sections = pefile.PE(data=sample, fast_load=True).sections
    assert measured == [round(section.get_entropy(), 3) for section in sections]


def test_resources_and_version_strings(run_tool):
    version = version_resource({"CompanyName": "甪端 Ltd", "Comments": "", "FileVersion": "9"})
    sample = build_pe(resources={("VERSION", 1): version, ("BLOB", "CONFIG"): b"secret"})
    facts = run_tool("pe", sample).facts
    assert facts["version_info"] == {
        "CompanyName": "甪端 Ltd",
        "Comments": "",
        "FileVersion": "9",
        "ProductVersion": "1.2.3.4",
    }
    blob = facts["resources"][0]
    assert (blob["type"], blob["name"], blob["language"]) == ("BLOB", "CONFIG", 1033)
    assert sample[blob["offset"] :][: blob["size"]] == b"secret"


def test_the_rich_header_is_unmasked(run_tool):
    clear = struct.pack("<4s12xHHI", b"DanS", 30148, 260, 7)
    masked = bytes(byte ^ b"mask"[n % 4] for n, byte in enumerate(clear))
    facts = run_tool("pe", build_pe(stub=bytes(64) + masked + b"Richmask")).facts
    assert facts["rich_header"] == [{"product": 260, "build": 30148, "count": 7}]
    assert facts["rich_hash"] == hashlib.md5(clear).hexdigest()


def signature():
    def certificate(subject, serial):
        when = {"utc_time": datetime(2020, 1, 1, tzinfo=UTC)}
        key = {
            "algorithm": {"algorithm": "rsa"},
            "public_key": {"modulus": 7, "public_exponent": 3},
        }
        signed = {
            "serial_number": serial,
            "signature": algorithm,
            "issuer": issuer,
            "validity": {"not_before": when, "not_after": when},
            "subject": x509.Name.build({"common_name": subject}),
            "subject_public_key_info": key,
        }
        fields = {"tbs_certificate": signed, "signature_algorithm": algorithm}
        return x509.Certificate(fields | {"signature_value": b"x"})

    issuer, algorithm = x509.Name.build({"common_name": "Root"}), {"algorithm": "sha256_rsa"}
    signer = {
        "version": "v1",
        "sid": {"issuer_and_serial_number": {"issuer": issuer, "serial_number": 0xAB}},
        "digest_algorithm": {"algorithm": "sha256"},
        "signature_algorithm": algorithm,
        "signature": b"x",
    }
    content = {
        "version": "v1",
        "digest_algorithms": [],
        "encap_content_info": {"content_type": "data"},
        "certificates": [certificate("Aaa", 1), certificate("Maker", 0xAB)],
        "signer_infos": [signer],
    }
    return cms.ContentInfo({"content_type": "signed_data", "content": content}).dump()


def test_the_signer_is_named_and_its_table_is_no_overlay(run_tool):
    facts = run_tool("pe", build_pe(certificate=signature())).facts
    assert facts["overlay"] is None
    fields = ("subject", "common_name", "issuer", "serial", "validated")
    assert [facts["signer"][name] for name in fields] == [
        "CN=Maker",
        "Maker",
        "CN=Root",
        "ab",
        False,
    ]


def test_a_damaged_signature_costs_only_the_signer(run_tool):
    ran = run_tool("pe", build_pe(certificate=b"\x30\x82junk", imports=IMPORTS))
    assert "signer" not in ran.facts and ran.facts["imphash"]
    assert ran.causes == ("signer not read: the signature is not well-formed PKCS #7",)


def test_an_overlay_stops_at_the_certificate_table(run_tool):
    facts = run_tool("pe", build_pe(overlay=b"ab" * 64, certificate=signature())).facts
    assert facts["overlay"] == {"offset": len(build_pe()), "size": 128, "entropy": 1.0}


def test_a_symbol_table_is_no_overlay_and_holds_long_section_names(run_tool):
    sample = bytearray(build_pe(sections=[("/4", b"x", READ_ONLY)]))
    struct.pack_into("<II", sample, 64 + 12, len(sample), 1)
    sample += bytes(18) + struct.pack("<I", 16) + b".debug_info\0"
    ran = run_tool("pe", bytes(sample))
    assert ran.conclusive and ran.facts["overlay"] is None
    assert ran.facts["sections"][-1]["name"] == ".debug_info"


def test_a_truncated_file_leaves_out_what_it_cannot_read(run_tool):
    ran = run_tool("pe", build_pe(imports=IMPORTS, exports={"f": TEXT})[:2060])
    assert ran.coverage == "partial" and "truncated" in ran.causes[0]
    assert ran.facts["machine"] == "x86-64"
    assert not {"imports", "imphash", "exports"} & ran.facts.keys()


@pytest.mark.parametrize("size", [4, 70, 200, 400])
def test_a_file_cut_within_its_headers_is_partial(run_tool, size):
    ran = run_tool("pe", b"MZ\x90\0" + build_pe(imports=IMPORTS)[4:size])
    assert (ran.execution, ran.coverage) == ("completed", "partial")
    assert "imports" not in ran.facts


def test_anomalies_say_what_to_look_at(run_tool):
    noise = random.Random(2).randbytes(4096)
    sample = build_pe(sections=[(".x", noise, CODE | 1 << 31)], entry=DATA, overlay=noise)
    assert run_tool("pe", sample).facts["anomalies"] == [
        ".x is writable and executable",
        "the entry point is in .data, which is not code",
        "the code in .x looks compressed or encrypted",
        "4,096 bytes that look compressed or encrypted are appended",
    ]


def test_go_build_information(run_tool):
    lines = b"path\tx/cmd\nmod\tx\tv1\t\ndep\ty\tv2\th1:\nbuild\t-ldflags=-X a=b\n"
    modules = bytes(16) + lines + bytes(16)
    header = b"\xff Go buildinf:\x08\x02".ljust(32, b"\0")
    sample = build_pe(data=header + b"\x06go1.22" + bytes([len(modules)]) + modules)
    assert run_tool("pe", sample).facts["go"] == {
        "version": "go1.22",
        "path": "x/cmd",
        "module": "x v1",
        "dependencies": ["y v2"],
        "settings": {"-ldflags": "-X a=b"},
    }


def test_go_is_recognised_without_its_build_information(run_tool):
    sample = build_pe(resources={("RCDATA", 1): b"all goroutines are asleep - deadlock!"})
    assert run_tool("pe", sample).facts["go"]["version"] is None


def test_other_files_are_not_applicable(run_tool):
    assert run_tool("pe", b"plain text").coverage == "not_applicable"
