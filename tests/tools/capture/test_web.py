import base64
import gzip
import hashlib
import io
import zipfile
import zlib

import brotli
import pytest

from luduan_tools.capture.codings import zstd
from tests.support.capture import CLIENT, SERVER, Capture, chunked, request, response

BODY = b"a hidden-marker, " * 50
FORM = "application/x-www-form-urlencoded"


def get(path, **headers):
    return request("GET", "example.org", path, **headers)


def post(body, kind, **headers):
    return request("POST", "example.org", "/send", body, Content_Type=kind, **headers)


def fields(seen, **about):
    return [(f.about["name"], f.value) for f in seen.find("http_field", **about)]


def test_a_request_carries_its_response_and_file(read):
    sent = request("GET", "Example.org:8000", "/a/b%20c.txt?x=1", User_Agent="probe/1", Referer="r")
    reply = response(BODY, Server="nginx", Content_Type="text/plain; charset=utf-8")
    seen = read(Capture().talk(8000, sent, reply))
    (finding,) = seen.find("http_request")
    url = "http://Example.org:8000/a/b%20c.txt?x=1"
    assert (finding.value, finding.basis, finding.where.packet) == (url, "stated", 4)
    assert finding.about == {
        "client": CLIENT,
        "client_port": 50001,
        "server": SERVER,
        "server_port": 8000,
        "protocol": "http",
        "method": "GET",
        "host": "example.org",
        "path": "/a/b%20c.txt",
        "url": url,
        "query": "x=1",
        "fields": "x",
        "user_agent": "probe/1",
        "referer": "r",
        "status": 200,
        "server_header": "nginx",
        "response_type": "text/plain",
        "file_name": "b c.txt",
        **{name: hashlib.new(name, BODY).hexdigest() for name in ("md5", "sha1", "sha256")},
        "size": len(BODY),
        "member": "packet-5/b c.txt",
        "end_packet": 4,
        "response_packet": 5,
        "time": "2024-03-01T12:00:00.003000Z",
        "count": 1,
    }
    assert seen.values("transfer", direction="download") == ["b c.txt"]
    assert seen.values("http_header", name="server", direction="response") == ["nginx"]
    assert (seen.values("url"), seen.values("domain")) == ([url], ["example.org"])
    assert seen.reveals(url)
    assert not seen.causes


@pytest.mark.parametrize(
    ("coding", "encode"),
    [
        ("gzip", gzip.compress),
        ("gzip", lambda body: gzip.compress(body[:9]) + gzip.compress(body[9:]) + b"\r\n"),
        ("deflate", zlib.compress),
        ("deflate", lambda body: zlib.compress(body, wbits=-15)),
        ("br", brotli.compress),
        ("zstd", zstd.compress),
        ("GZIP, br", lambda body: brotli.compress(gzip.compress(body))),
    ],
)
def test_chunked_and_compressed_bodies_are_decoded(read, coding, encode):
    body = BODY * 3000
    wire = chunked(encode(body), 700)
    reply = response(wire, Transfer_Encoding="chunked", Content_Encoding=coding)
    seen = read(Capture().http(get("/f"), reply, size=50))
    assert seen.member("/f") == body
    assert seen.about("transfer")["size"] == len(body)
    assert all(member.type in ("data", "text") for member in seen.opened.members)
    assert not seen.causes


@pytest.mark.parametrize(
    ("coding", "wire"),
    [("gzip", gzip.compress(BODY, mtime=0)[:-12]), ("br", b"\xff" * 9), ("sdch", b"x")],
)
def test_a_body_that_does_not_decode_is_counted_and_gets_no_hash(read, coding, wire):
    seen = read(Capture().http(get("/f"), response(wire, Content_Encoding=coding)))
    assert "sha256" not in seen.about("transfer")
    assert "could not be decoded" in seen.causes


def test_a_body_past_the_size_limit_is_unread(run_tool):
    reply = response(gzip.compress(bytes(1 << 20)), Content_Encoding="gzip")
    ran = run_tool("unpack", Capture().http(get("/big"), reply).pcap(), max_member_size=1000)
    (unread,) = (member for member in ran.members if member.unread)
    assert unread.name == "packet-5/big"
    assert "--max-member-size" in unread.unread


def test_pipelined_responses_go_to_their_own_requests(read):
    asked = request("HEAD", "example.org", "/head") + b"".join(get(f"/{n}") for n in "abcd")
    replies = (
        response(None, Content_Length=999)
        + response(None, 100)
        + response(b"first")
        + response(None, 204)
        + response(None, 304, Content_Length=50)
        + response(None)
        + b"until the connection closes"
    )
    seen = read(Capture().http(asked, replies))
    outcomes = {f.about["path"]: f.about["status"] for f in seen.find("http_request")}
    assert outcomes == {"/head": 200, "/a": 200, "/b": 204, "/c": 304, "/d": 200}
    assert (seen.member("/a"), seen.member("/d")) == (b"first", b"until the connection closes")
    assert not seen.causes


@pytest.mark.parametrize("lost", [5, 6])
def test_after_a_lost_message_no_file_is_given_to_the_wrong_request(read, lost):
    turns = [part for n in "abcd" for part in (get(f"/{n}"), response(n.encode() * 9))]
    capture = Capture().http(*turns)
    del capture.frames[lost]
    seen = read(capture)
    named = {
        f.about["file_name"]: f.about["md5"] for f in seen.find("transfer") if "url" in f.about
    }
    assert {"a", "d"} <= named.keys()
    assert named == {name: hashlib.md5(name.encode() * 9).hexdigest() for name in named}


def test_a_range_of_a_file_is_not_hashed_as_the_file(read):
    seen = read(Capture().http(get("/f"), response(b"12345", 206, Content_Range="bytes 0-4/90")))
    assert seen.about("transfer")["incomplete"]
    assert "not captured whole" in seen.causes


def test_a_download_takes_the_name_that_the_server_gives(read):
    named = "attachment; filename=\"x.bin\"; filename*=UTF-8''..%2F%E6%8A%A5%E5%91%8A.bin"
    seen = read(Capture().http(get("/get.php"), response(b"data", Content_Disposition=named)))
    assert seen.values("transfer") == ["报告.bin"]
    assert seen.member("packet-5/报告.bin") == b"data"
    assert seen.reveals("报告.bin")


def test_query_form_and_cookie_fields_are_decoded(read):
    body = b"user=an+na&password=p%40ss%2Bword&data=%7B%22id%22%3A%22%5Cu4f60%22%7D"
    sent = request("POST", "h", "/in?q=%E5%A5%BD", body, Content_Type=FORM, Cookie="a=b%3Dc; d=e")
    seen = read(Capture().http(sent, response(Set_Cookie="sid=42; Path=/")))
    assert fields(seen, source="query") == [("q", "好")]
    assert fields(seen, source="form")[:2] == [("user", "an na"), ("password", "p@ss+word")]
    assert fields(seen, source="json") == [("id", "你")]
    assert fields(seen, source="cookie") == [("a", "b=c"), ("d", "e"), ("sid", "42")]
    assert seen.about("login", mechanism="form", username="an na")["password"] == "p@ss+word"
    assert all(map(seen.reveals, ["好", "an na", "p@ss+word", "你", "b=c"]))


def test_json_fields_keep_their_path_and_spelling(read):
    body = rb'{"user": {"phones": ["1", "2"], "price": 1.50, "ok": true}, "u": "a\/\ud83d\ude00"}'
    seen = read(Capture().http(post(body, FORM), response(b'{"token": "t"}')))
    sent = {f.about["json_path"]: f.value for f in seen.find("http_field", direction="request")}
    assert sent == {
        "user.phones[0]": "1",
        "user.phones[1]": "2",
        "user.price": "1.50",
        "user.ok": "true",
        "u": "a/😀",
    }
    assert fields(seen, direction="response", path="/send") == [("token", "t")]
    assert seen.reveals("a/😀")


@pytest.mark.parametrize(
    "body",
    [
        b'<?xml version="1.0"?><s:a xmlns:s="urn:s" id="7"><s:os><![CDATA[a+b]]></s:os></s:a>',
        b"[main]\r\nid=7\r\n# a remark\r\nos: a+b\r\n",
        b"id=7|os=a+b",
        b"id=7&os=a%2Bb",
        b'back({"id": 7, "os": "a+b"});',
        base64.b64encode(b'{"id": 7, "os": "a+b"}'),
        gzip.compress(b'{"id": 7, "os": "a+b"}', mtime=0),
    ],
)
def test_fields_are_read_in_other_layouts(read, body):
    seen = read(Capture().http(post(body, "text/plain"), response(body)))
    for direction in ("request", "response"):
        assert fields(seen, direction=direction) == [("id", "7"), ("os", "a+b")]
    assert all(finding.about["count"] == 1 for finding in seen.find("http_field"))


@pytest.mark.parametrize(
    "body", [b"aGVsbG8=", b"Note: this\nis prose", b'<!DOCTYPE a [<!ENTITY e "x">]><a>&e;</a>']
)
def test_other_text_has_no_fields(read, body):
    assert not fields(read(Capture().http(post(body, "text/plain"), response(body))))


def test_a_short_body_is_a_value_and_any_other_is_unknown(read):
    short = response(gzip.compress(b"welcome\n"), Content_Encoding="gzip")
    seen = read(Capture().http(get("/"), response(b"x" * 3000), post(b"", FORM), short))
    assert [(f.about["direction"], f.value, f.basis) for f in seen.find("http_body")] == [
        ("response", "{?}", "unknown"),
        ("request", "{?}", "unknown"),
        ("response", "welcome", "stated"),
    ]


@pytest.mark.parametrize("name", ["%E6%8A%A5.bin", "=?gb2312?B?sag=?=.bin"])
def test_an_encoded_file_name_is_read_as_a_browser_does(read, name):
    reply = response(b"data", Content_Disposition=f'attachment; filename="{name}"')
    assert read(Capture().http(get("/get.php"), reply)).values("transfer") == ["报.bin"]


def test_a_cut_form_gives_no_cut_value(read):
    seen = read(Capture().http(post(b"user=anna&password=secret", FORM)[:-3]))
    assert fields(seen) == [("user", "anna")]
    assert "not captured whole" in seen.causes


def test_multipart_gives_fields_and_files(read):
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as writer:
        writer.writestr("inner.txt", BODY)
    body = (
        b'--X\r\nContent-Disposition: form-data; name="note"\r\n\r\nhello there\r\n--Xy\r\n'
        b'--X\r\nContent-Disposition: form-data; name="f"; filename="C:\\up\\a.zip"\r\n\r\n'
        + archive.getvalue()
        + b"\r\n--X--\r\n"
    )
    seen = read(Capture().http(post(body, "multipart/form-data; boundary=X"), size=8))
    assert fields(seen) == [("note", "hello there\r\n--Xy"), ("f", "C:\\up\\a.zip")]
    assert seen.values("transfer", direction="upload") == ["a.zip"]
    assert seen.member("a.zip") == archive.getvalue()
    assert [member.type for member in seen.opened.members].count("zip") == 1
    assert seen.reveals("hello there")
    assert not seen.causes


@pytest.mark.parametrize(("status", "succeeded"), [(200, True), (401, False), (500, None)])
def test_basic_credentials_are_a_login(read, status, succeeded):
    token = base64.b64encode(b"anna:se:cret").decode()
    seen = read(Capture().http(get("/", Authorization=f"Basic {token}"), response(status=status)))
    about = seen.about("login", username="anna", password="se:cret", protocol="http")
    assert about.get("succeeded") is succeeded
    assert seen.reveals("se:cret")


def test_a_hand_made_request_is_read(read):
    seen = read(Capture().talk(81, b"POST /a b HTTP/1.0\nX-Id: one\n two\n\nid=7"))
    assert seen.values("http_request") == [f"http://{SERVER}:81/a b"]
    assert seen.values("http_header") == ["one two"]
    assert fields(seen) == [("id", "7")]
    assert not seen.values("domain")


def test_a_request_cut_before_its_host_is_given_no_url(read):
    seen = read(Capture().http(get("/a")[:-17]))
    assert seen.values("http_request", headers_cut=True) == ["/a"]
    assert not seen.values("url")
    assert "headers do not end" in seen.causes


def test_bytes_between_messages_are_counted(read):
    seen = read(Capture().http(get("/a") + b"\x01\x02 stray bytes " + get("/b")))
    assert len(seen.find("http_request")) == 2
    assert "belong to no message: 1" in seen.causes


def test_websocket_messages_are_unmasked_and_inflated(read):
    key, deflater = b"\1\2\3\4", zlib.compressobj(wbits=-15)

    def masked(first, payload):
        return bytes(
            [first, 128 + len(payload), *key, *(b ^ key[i % 4] for i, b in enumerate(payload))]
        )

    def deflated(payload):
        wire = (deflater.compress(payload) + deflater.flush(zlib.Z_SYNC_FLUSH))[:-4]
        return bytes([0xC1, len(wire)]) + wire

    seen = read(
        Capture().http(
            get("/ws", Upgrade="websocket"),
            response(None, 101, Upgrade="websocket"),
            masked(0x01, b"from the ") + masked(0x89, b"") + masked(0x80, b"client"),
            deflated(b"from the server") + deflated(b'{"k": "from the server again"}'),
        )
    )
    assert seen.reveals("from the client")
    assert seen.reveals("from the server again")
    assert fields(seen, direction="response") == [("k", "from the server again")]
    assert not seen.causes


def test_a_plus_stays_in_base64_and_is_a_space_in_words(read):
    body = b"a=YWI+PmNkfn4/eA==&b=YWI+PmNkfn4/&c=Hello+World1&d=100+200+300="
    seen = read(Capture().http(post(body, FORM), response()))
    values = ["YWI+PmNkfn4/eA==", "YWI+PmNkfn4/", "Hello World1", "100 200 300="]
    assert seen.values("http_field") == values
