import base64

import pytest

from tests.support.archives import FILES, make_mail, make_zip

ALL = list(FILES.items())
HEAD = b"From: a@example.org\nTo: b@example.org\n"


@pytest.mark.parametrize(
    "save",
    [
        lambda data: data,
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: data.replace(b"\n", b"\r"),
        lambda data: b"\xef\xbb\xbf\n" + data,
        lambda data: data.decode().encode("utf-16"),
        lambda data: data.replace(b"base64", b"BASE64 "),
    ],
)
def test_attachments_are_members_however_the_message_was_saved(run_tool, save):
    ran = run_tool("unpack", save(make_mail()))
    assert ran.conclusive and ran.contents == ALL


@pytest.mark.parametrize("cte", ["base64", "quoted-printable", "8bit"])
@pytest.mark.parametrize("charset", ["gb18030", "shift_jis", "iso-2022-jp"])
def test_an_encoded_body_is_a_member_in_utf_8(run_tool, cte, charset):
    ran = run_tool("unpack", make_mail({}, "文件 evil.example\n", cte=cte, charset=charset))
    assert ran.conclusive and ran.contents[-1] == ("(part 0)", "文件 evil.example\n".encode())


@pytest.mark.parametrize("charset", [b"utf-8", b"iso-8859-1", b"x-gbk"])
def test_text_whose_character_set_is_misnamed_keeps_its_bytes(run_tool, charset):
    coded = base64.b64encode(raw := "会议地点".encode("gbk"))
    head = b"Subject: =?%b?B?%b?=\nContent-Type: text/plain; charset=%b\n" % (
        charset,
        coded,
        charset,
    )
    read = dict(
        run_tool("unpack", HEAD + head + b"Content-Transfer-Encoding: base64\n\n" + coded).contents
    )
    assert raw == read["(part 0 as sent)"] and raw in read["(decoded headers)"]


def test_encoded_headers_and_file_names_are_decoded(run_tool):
    name = b"=?gb2312?B?" + base64.b64encode("镕.doc".encode("gbk")) + b"?="
    data = make_mail({"NAME": b"x", "发票.exe": b"y"}, subject="紧急").replace(b"NAME", name)
    read = dict(run_tool("unpack", data).contents)
    assert read.keys() == {"镕.doc", "发票.exe", "(decoded headers)"}
    assert "Subject: 紧急".encode() in read["(decoded headers)"]


def test_a_file_name_in_plain_utf_8_is_kept(run_tool):
    data = make_mail({"NAME": b"x"}).replace(b"NAME", "报告.bin".encode())
    assert run_tool("unpack", data).contents == [("报告.bin", b"x")]


def test_a_file_name_in_a_codec_that_does_not_exist_is_kept(run_tool):
    data = make_mail({"NAME": b"x"}).replace(b'filename="NAME"', b"filename*=u\0f''a%2Eexe")
    assert run_tool("unpack", data).contents == [("a.exe", b"x")]


@pytest.mark.parametrize(("cte", "encode"), [(b"7bit", bytes), (b"base64", base64.encodebytes)])
def test_an_attached_message_keeps_its_bytes(run_tool, cte, encode):
    head = HEAD + b"Content-Type: message/rfc822\nContent-Transfer-Encoding: %b\n\n" % cte
    assert run_tool("unpack", head + encode(make_mail())).contents == [("(part 0)", make_mail())]


def test_a_file_that_poses_as_a_body_keeps_its_bytes(run_tool):
    data = HEAD + b"Content-Transfer-Encoding: base64\n\n" + base64.encodebytes(make_zip())
    assert run_tool("unpack", data).contents == [("(part 0)", make_zip())]


def test_each_message_of_a_mailbox_is_a_member(run_tool):
    messages = [make_mail(), make_mail({}, "From here on\nit is text\n")]
    ran = run_tool("unpack", b"".join(b"From a@example.org Mon Jan 1\n" + m for m in messages))
    assert ran.conclusive and [content for _, content in ran.contents] == messages


@pytest.mark.parametrize("lost", [200, 201, 202, 203])
def test_a_truncated_message_gives_what_it_has(run_tool, lost):
    ran = run_tool("unpack", make_mail()[:-lost])
    assert not ran.conclusive and ran.contents[:2] == ALL[:2]
    name, content = ran.contents[2]
    assert name == "docs/c.txt (recovered part)" and content.startswith(FILES["docs/c.txt"][:4000])


@pytest.mark.parametrize(
    "rest",
    [
        b"Content-Transfer-Encoding: x-gzip64\n\nH4sI",
        b"Content-Transfer-Encoding: base64\n\nYQ==\nc2VjcmV0\n",
        b"a broken line\nContent-Transfer-Encoding: base64\n\nc2VjcmV0\n",
        b"Content-Type: multipart/mixed\n\n--x\nContent-Transfer-Encoding: base64\n\nc2VjcmV0\n",
        b"\nHello\nbegin 644 a.exe\n&<V5C<F5T\n`\nend\n",
        b"".join(
            b"Content-Type: multipart/mixed; boundary=%d\n\n--%d\n" % (n, n) for n in range(1100)
        ),
    ],
    ids=["encoding", "padding", "header", "boundary", "uuencode", "depth"],
)
def test_what_is_left_encoded_counts_against_coverage(run_tool, rest):
    ran = run_tool("unpack", HEAD + rest)
    assert ran.execution == "completed" and ran.coverage == "partial"
