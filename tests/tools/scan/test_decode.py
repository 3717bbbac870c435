import base64
import gzip
import string
import zlib

import pytest

SECRET = "http://bad-site.com/gate"
RAW = SECRET.encode()
STANDARD = string.ascii_uppercase + string.ascii_lowercase + string.digits + "+/"


def xored(data, key):
    return bytes(byte ^ key[at % len(key)] for at, byte in enumerate(data))


@pytest.mark.parametrize(
    ("encoded", "params"),
    [
        (base64.b64encode(RAW), {"steps": ["base64"]}),
        (base64.b64encode(SECRET.encode("utf-16le")), {"steps": ["base64"]}),
        (
            base64.b64encode(RAW).translate(
                bytes.maketrans(STANDARD.encode(), STANDARD[::-1].encode())
            ),
            {"steps": ["base64"], "alphabet": STANDARD[::-1]},
        ),
        (RAW.hex(" ").encode("utf-16le"), {"steps": ["hex"]}),
        (xored(RAW, b"key"), {"steps": ["xor"], "key": "key"}),
        (xored(RAW, b"\x9a\x01"), {"steps": ["xor"], "key": "0x9a01"}),
        (base64.b64encode(xored(RAW, b"\x21")), {"steps": ["base64", "xor"], "crib": "http"}),
        (base64.urlsafe_b64encode(zlib.compress(RAW)).rstrip(b"="), {"steps": ["base64", "zlib"]}),
        (gzip.compress(RAW, mtime=0), {"steps": ["gzip"]}),
        (zlib.compress(RAW, wbits=-15), {"steps": ["deflate"]}),
    ],
)
def test_a_range_is_decoded_through_its_steps(run_tool, encoded, params):
    ran = run_tool(
        "decode", b"...." + encoded + b"..", scope=f"range:4-{4 + len(encoded)}", **params
    )
    assert ran.conclusive
    assert ran.values("decoded") == ran.values("url") == [SECRET]
    for finding in ran.findings:
        assert (finding.where.offset, finding.where.length) == (4, len(encoded))
        assert [step.split()[0] for step in finding.chain] == params["steps"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16le"])
def test_a_crib_finds_the_key_and_the_whole_string(run_tool, encoding):
    data = bytes(8) + xored(SECRET.encode(encoding), b"\x5a") + bytes(8)
    found = run_tool("decode", data, steps=["xor"], crib="site.com").findings[0]
    assert (found.value, found.where.offset, found.chain) == (SECRET, 8, ("xor with 0x5a",))


def test_without_steps_encoded_runs_are_found(run_tool):
    wrapped = base64.encodebytes(b"a sentence that goes on. " * 8).decode()
    layered = base64.b64encode(gzip.compress(b"inner words")).decode()
    text = f"GetProcAddressForCaller\0x={base64.b64encode(RAW).decode()};{wrapped}\0{layered}\0"
    ran = run_tool("decode", text.encode() + b"\0" + b"wide words".hex().encode("utf-16le"))
    assert [(f.value, f.chain) for f in ran.findings if f.kind == "decoded"] == [
        (SECRET, ("base64",)),
        ("a sentence that goes on. " * 8, ("base64",)),
        ("inner words", ("base64", "gzip")),
        ("wide words", ("hex",)),
    ]


def test_given_text_has_a_place_only_if_the_sample_holds_it(run_tool):
    (held,) = run_tool("decode", b"..00ff", text="00ff", steps=["hex"]).findings
    (foreign,) = run_tool("decode", b"......", text="00ff", steps=["hex"]).findings
    assert (held.value, held.about["encoding"], held.where.offset) == ("00ff", "hex", 2)
    assert foreign.where.offset is None
    assert "not in the sample" in foreign.chain[0]


def test_a_decoded_container_becomes_a_member(run_tool):
    packed = gzip.compress(RAW)
    ran = run_tool("decode", packed.hex().encode(), steps=["hex"])
    assert [content for _, content in ran.contents] == [packed]


def test_a_step_that_does_not_fit_is_named(run_tool):
    ran = run_tool("decode", b"2a2a", steps=["hex", "base64"])
    assert (ran.findings, ran.causes) == ((), ("step 2, base64: it is not base64",))


def test_a_bomb_stops_at_the_limit(run_tool):
    ran = run_tool("decode", zlib.compress(bytes(70 << 20), 1), steps=["zlib"])
    assert ran.coverage == "partial"
    assert "limit of 64 MB" in ran.causes[-1]


@pytest.mark.parametrize(
    "params",
    [
        {"steps": ["xor"]},
        {"key": "k"},
        {"steps": ["xor"], "key": "0x5"},
        {"steps": ["base64"], "alphabet": "abc"},
    ],
)
def test_parameters_that_do_not_go_together_are_refused(run_tool, params):
    assert run_tool("decode", b"data", **params).execution == "refused"
