import random
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from luduan_tools.scan.indicators import indicators

BITCOIN = "1A1zP1eP5QGefi2DMPTfTL5SLmv7DivfNa"  # the genesis block's


def seen(data):
    return [(f.kind, f.value) for f in indicators(data)]


VALUES = [
    ("url", "https://user:pw@cdn.bad-site.top:8443/a/b.php?x=1&y=(2)#z"),
    ("url", "tcp://[2001:db8::1]:4444"),
    ("url", "http://intranet/gate"),
    ("url", "http://bad-site.cn/下载/文件.exe"),
    ("domain", "bad-site.com"),
    ("domain", "t.me"),
    ("domain", "qq.com"),
    ("domain", "update.badsite.party"),
    ("domain", "www.badsite.py"),
    ("domain", "badsite.com.pl"),
    ("domain", "badsite.duckdns.org"),
    ("domain", "bad-site.cc"),
    ("domain", "android.googleapis.com"),
    ("domain", "xn--e1afmkfd.xn--p1ai"),
    ("domain", "abcdefghijklmnop.onion"),
    ("ip", "203.0.113.7"),
    ("ip", "8.8.8.8"),
    ("ip", "10.0.0.5"),
    ("ip", "2001:db8:85a3::8a2e:370:7334"),
    ("email", "first.last+x@proton.me"),
    ("registry", r"HKEY_CURRENT_USER\Software\Microsoft\Windows NT\CurrentVersion\Run"),
    ("registry", r"SYSTEM\CurrentControlSet\Control\Session Manager"),
    ("path", r"C:\Program Files (x86)\Some App\my tool.exe"),
    ("path", r"C:\Users\张三\桌面\a.txt"),
    ("path", r"%APPDATA%\svc\run.bat"),
    ("path", r"\\.\pipe\agent_1"),
    ("path", "/tmp/.x/run.sh"),
    ("wallet", BITCOIN),
    ("wallet", "bc1qw508d6qejxtdg4y5r3zarvary0c5xw7kv8f3t4"),  # BIP 173's example
    ("wallet", "0x5aAeb6053F3E94C9b9A09f33669435E7Ef1BeAed"),  # EIP 55's
]


@pytest.mark.parametrize(("kind", "value"), VALUES)
@pytest.mark.parametrize(("encoding", "shift"), [("utf-8", 2), ("utf-16le", 2), ("utf-16le", 3)])
def test_a_value_is_found_whole_and_located(kind, value, encoding, shift):
    raw = value.encode(encoding)
    first = next(indicators(bytes(shift) + raw + bytes(2) + raw + bytes(2)))
    assert (first.kind, first.value, first.about) == (kind, value, {})
    assert (first.where.offset, first.where.length, first.where.encoding) == (
        shift,
        len(raw),
        encoding,
    )


@pytest.mark.parametrize(
    "text",
    """1.0.0.0 6.1.0.4 Version=4.12.33.101 v2.30.41.7 2.5.29.37 1.3.6.1.4.1.311 300.1.2.3 1.2.3.4.5
    System.IO System.Net ASP.NET java.net android.app com.example.app setup.py libc.so README.md
    main.rs run.sh kernel32.dll lexer.cc logger.info window.top item.name .data.rel.ro co.uk
    command.com http:// http://www. user@host icon@2x.png a:\\n
    1A1zP1eP5QGefi2DMPTfTL5SLmv7DivfNb""".split(),  # noqa: SIM905
)
def test_a_look_alike_is_not_reported(text):
    assert seen(b"\0" + text.encode() + b"\0\0" + text.encode("utf-16le") + b"\0\0") == []


def test_the_literals_of_a_dotnet_assembly_are_parted():
    strings = ["x" * 40, BITCOIN, "http://bad-site.com/a", "y" * 45]
    heap = b"".join(bytes([2 * len(s) + 1]) + s.encode("utf-16le") + b"\0" for s in strings)
    assert seen(b"MZ\0" + heap)[:2] == [("wallet", BITCOIN), ("url", strings[2])]


def test_the_length_of_the_next_constant_is_not_read_as_a_character():
    url = "http://bad-site.com/a.xsd".encode("utf-16le")
    assert seen(b"\x32" + url + b"\x72" + url)[0] == ("url", "http://bad-site.com/a.xsd")


def test_a_url_is_not_hidden_by_a_shorter_one():
    data = "http://bad-site.cn/\0http://bad-site.cn/下载\0".encode()
    assert ("url", "http://bad-site.cn/下载") in seen(data)


def test_a_version_resource_gives_no_address():
    assert seen("\0FileVersion\0\x0012.40.21.55\0".encode("utf-16le")) == []


def test_values_are_cut_from_the_sentence_around_them(run_tool):
    text = (
        "See (http://bad-site.com/a), or mail bob@bad-site.org. Try 1.2.3.4:80 or BAD-SITE.NET. "
        "Copy C:\\a\\b.exe to the share\\x. Done.http://203.0.113.9/x 访问https://bad-site.cn/y获取"
    )
    ran = run_tool("indicators", text.encode())
    assert ran.conclusive
    assert [f.value for f in ran.findings] == [
        *("http://bad-site.com/a", "bad-site.com", "bob@bad-site.org", "1.2.3.4", "bad-site.net"),
        *(
            "C:\\a\\b.exe",
            "http://203.0.113.9/x",
            "203.0.113.9",
            "https://bad-site.cn/y",
            "bad-site.cn",
        ),
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16le", "utf-16be"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_a_text_file_is_read_to_its_last_character(encoding, mark):
    data = f"{mark}one.example.com\r\nbad-site.ru".encode(encoding)
    assert seen(data) == [("domain", "one.example.com"), ("domain", "bad-site.ru")]


def test_a_certificate_url_is_routine_and_ends_at_its_length():
    url = b"http://crl3.digicert.com/DigiCertAssuredIDRootCA.crl"
    first, host = indicators(b"\xa0\x36\x86" + bytes([len(url)]) + url + b"0O\x06\x03")
    assert (first.value, first.about) == (url.decode(), {"boilerplate": True})
    assert host.about == {"boilerplate": True}


def test_a_look_alike_of_a_routine_host_is_not_routine():
    data = b"http://www.w3.org/2000/svg http://www.w3.org.bad-site.com/ http://w3.org@bad-site.net/"
    assert [bool(f.about) for f in indicators(data) if f.kind == "url"] == [True, False, False]


def test_a_printable_length_is_not_part_of_a_string():
    host = "a" * 44 + ".com"
    assert seen(b"dex\n035\0" + bytes([len(host)]) + host.encode() + b"\0") == [("domain", host)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16le"])
def test_no_length_of_a_plain_string_is_mistaken_for_a_prefix(encoding):
    urls = [
        "http://bad-site.com/" + "path/"[: n % 5] + "ab" * (n // 2) + "c" * (n % 2)
        for n in range(400)
    ]
    data = b"MZ" + b"".join(bytes(4) + url.encode(encoding) for url in urls) + bytes(4)
    assert {value for kind, value in seen(data) if kind == "url"} == set(urls)


def test_the_strings_of_a_resource_table_are_parted():
    strings = ["http://bad-site.com/one", "x" * 70]
    table = b"".join(struct.pack("<H", len(s)) + s.encode("utf-16le") for s in strings)
    assert seen(b"MZ" + bytes(6) + table + bytes(4))[0] == ("url", strings[0])


def test_what_cannot_be_delimited_in_a_go_program_is_not_exact(run_tool):
    data = (
        b"\x7fELF\0\xff Go buildinf:\0foohttp://bad-site.com/gatebar\0see http://bad-site.org/ now"
    )
    urls = {f.value: f.about for f in run_tool("indicators", data).findings if f.kind == "url"}
    assert urls == {"http://bad-site.com/gatebar": {"exact": False}, "http://bad-site.org/": {}}


def test_random_bytes_hold_no_indicator():
    assert seen(random.Random(1).randbytes(20 << 20)) == []


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16le"])
def test_no_value_is_cut_in_one_endless_line(encoding):
    hosts = [f"host-{n}.example.com" for n in range(6000)]
    line = "".join(f"{'word ' * (n % 150)}{host} " for n, host in enumerate(hosts))
    assert [value for _, value in seen(line.encode(encoding))] == hosts


PIECES = [
    "http://",
    "a.com",
    "/",
    "\\",
    "C:",
    " ",
    ".",
    "1.2",
    "@",
    "é",
    "中",
    "\0",
    "HKLM",
    ":",
    "[",
]


@given(st.lists(st.tuples(st.sampled_from(PIECES), st.sampled_from(["utf-8", "utf-16le"]))))
def test_every_value_is_at_its_location(pieces):
    data = b"".join(text.encode(encoding) for text, encoding in pieces)
    for found in indicators(data):
        raw = data[found.where.offset :][: found.where.length]
        assert raw.decode(found.where.encoding).lower() == found.value.lower()
