import bz2
import gzip
import io
import lzma
import random
import struct
import zipfile
import zlib

import pytest

from luduan_tools.archives.compressed import zstd
from tests.support.dotnet import build_dotnet, resource_set
from tests.support.programs import CODE, build_elf, build_pe

NOISE = random.Random(3).randbytes(300_000)
STREAM = zlib.compress(b"server=hidden.example.com;" * 3)
INNER = build_pe(data=b"inner")


def zipped(stub=b""):
    file = io.BytesIO(stub)
    with zipfile.ZipFile(file, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(zipfile.ZipInfo("note.txt"), "a buried needle " * 9, zipfile.ZIP_DEFLATED)
    return file.getvalue()


def contents(ran):
    assert ran.conclusive, ran.causes
    return [content for _, content in ran.contents]


def test_resources_that_need_a_reader_are_members(run_tool):
    resources = {("RCDATA", 1): INNER, ("ICON", 2): STREAM, ("RCDATA", 3): b"plain text" * 9}
    ran = run_tool("unpack", build_pe(resources=resources))
    assert ran.conclusive
    assert ran.contents == [("resources/ICON/2", STREAM), ("resources/RCDATA/1", INNER)]


@pytest.mark.parametrize("build", [build_pe, build_elf])
def test_streams_are_found_at_any_offset_of_an_overlay(run_tool, build):
    other = zlib.compress(b"second", 1)
    sample = build(overlay=b"CFG1" + STREAM + NOISE[:999] + other + b"tail")
    assert contents(run_tool("unpack", sample)) == [STREAM, other]


def test_a_stream_before_an_archive_is_found_as_well(run_tool):
    overlay = b"CFG1" + STREAM + zipped()
    assert contents(run_tool("unpack", build_pe(overlay=overlay))) == [overlay, STREAM]


def test_programs_end_to_end_are_parted_and_the_last_keeps_its_overlay(run_tool):
    last = build_pe(overlay=b"its own")
    assert contents(run_tool("unpack", build_pe(overlay=INNER + last))) == [INNER, last]


@pytest.mark.parametrize("sample", [zipped(build_pe()), build_pe(overlay=b"pad" + zipped())])
def test_a_zip_behind_a_stub_opens(run_tool, sample):
    (archive,) = contents(run_tool("unpack", sample))
    assert contents(run_tool("unpack", archive)) == [b"a buried needle " * 9]


@pytest.mark.parametrize("build", [build_pe, build_elf])
def test_whole_files_among_data_are_members_and_bare_signatures_are_not(run_tool, build):
    files = [gzip.compress(b"one", mtime=0), zipped(), lzma.compress(b"two"), INNER, STREAM]
    files += [bz2.compress(b"three"), zstd.compress(b"four")]
    marks = b"7z\xbc\xaf\x27\x1c\0\4" + b"\xfd7zXZ\0\0\0YZ" + b"\x1f\x8b\x08\0" + b"x\x9c"
    marks += b"BZh91AY&SY" + b"\x28\xb5\x2f\xfd\xff"
    sample = build(data=marks + b"".join(file + bytes(5) for file in files))
    assert contents(run_tool("unpack", sample)) == files


@pytest.mark.parametrize("place", ["code", "certificate"])
def test_files_among_code_or_certificates_are_members(run_tool, place):
    sample = build_pe(**{place: b"\xc3" * 9 + zipped() + b"\xc3" + INNER})
    assert contents(run_tool("unpack", sample)) == [zipped(), INNER]


def test_a_program_among_data_is_a_member_whatever_its_machine(run_tool):
    inner = INNER.replace(b"PE\0\0\x64\x86", b"PE\0\0\x66\x01", 1)  # MIPS
    assert inner != INNER
    assert contents(run_tool("unpack", build_pe(data=b"pad" + inner))) == [inner]


def test_programs_behind_a_picture_are_members_side_by_side(run_tool):
    stub = b"MZ\x90\0\3\0\0\0"
    programs = [stub + build_pe(data=b"%d" % n)[len(stub) :] + b"between" for n in range(20)]
    assert contents(run_tool("unpack", b"GIF89a" + NOISE[:999] + b"".join(programs))) == programs


def test_an_overlay_of_no_known_format_is_covered_by_the_raw_scan(run_tool):
    assert contents(run_tool("unpack", build_pe(overlay=NOISE))) == []


def test_the_pixels_of_a_picture_are_no_member(run_tool):
    picture = b"\x89PNG\r\n\x1a\n" + b"\0\0\0\x30IDAT" + STREAM
    assert contents(run_tool("unpack", build_pe(resources={("PNG", 1): picture}))) == []


def test_an_added_elf_section_is_a_member(run_tool):
    ran = run_tool("unpack", build_elf(sections=[(".payload", zipped())]))
    assert ran.contents == [("sections/.payload", zipped())]


def test_managed_resources_are_members(run_tool):
    resources = {
        "App.resources": resource_set({"stage": STREAM, "text": b"plain text"}),
        "costura.lib.dll.compressed": zlib.compress(INNER, wbits=-15),
    }
    assert run_tool("unpack", build_dotnet(resources=resources)).contents == [
        ("resources/App.resources/stage", STREAM),
        ("resources/costura.lib.dll.compressed", INNER),
    ]


@pytest.mark.parametrize(
    ("packer", "sample"),
    [
        ("UPX", build_pe(sections=[("UPX1", b"x", CODE)])),
        ("UPX", build_elf(interpreter="UPX!", section_headers=False)),
        ("NSIS", build_pe(overlay=bytes(4) + b"\xef\xbe\xad\xdeNullsoftInst")),
        ("PyInstaller", build_pe(overlay=NOISE + b"MEI\x0c\x0b\x0a\x0b\x0e" + bytes(80))),
        ("AutoIt", build_pe(resources={("RCDATA", "SCRIPT"): bytes(16) + b"AU3!EA06"})),
        ("an unknown packer", build_pe(NOISE)),
        ("an unknown packer", build_elf(NOISE)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_packer_makes_the_scan_incomplete(run_tool, packer, sample):
    assert f"packed with {packer}," in run_tool("unpack", sample).causes[0]
    assert run_tool("pe" if sample[0] == ord("M") else "elf", sample).facts["packer"] == packer


def test_a_mention_of_a_packer_is_no_mark(run_tool):
    assert run_tool("unpack", build_pe(b"UPX!", data=b"\xef\xbe\xad\xdeNullsoftInst")).conclusive


@pytest.mark.parametrize("sample", [build_pe(), build_pe(certificate=b"x"), build_elf()], ids=len)
def test_the_loss_of_one_byte_is_truncation(run_tool, sample):
    assert "truncated" in run_tool("unpack", sample[:-1]).causes[0]


def test_a_member_past_the_limit_names_the_option(run_tool):
    ran = run_tool("unpack", build_pe(overlay=INNER), max_member_size=100)
    assert ran.contents == [] and "--max-member-size" in ran.causes[0]


def test_a_cabinet_and_a_7z_among_data_end_where_their_headers_say(run_tool):
    cabinet = struct.pack("<4s4xI4xI4x2B", b"MSCF", 80, 44, 3, 1).ljust(80, b"c")
    place = struct.pack("<QQI", 8, 4, 0)
    seven = b"7z\xbc\xaf\x27\x1c\0\4" + struct.pack("<I", zlib.crc32(place)) + place + b"s" * 12
    sample = build_pe(data=b"before" + cabinet + b"between" + seven + b"after")
    assert contents(run_tool("unpack", sample)) == [cabinet, seven]
