from base64 import b64encode

import pytest

from tests.support.capture import Capture

MAIL = (
    b'From: "boss@fake.test" <anna@example.org>\r\nTo: bo@example.net,\r\n cy@example.net\r\n'
    b"Subject: Re: =?gb2312?B?sai45g==?=\r\nContent-Type: multipart/mixed; boundary=X\r\n\r\n"
    b'--X\r\nContent-Disposition: attachment;\r\n filename="plan.txt"\r\n\r\n.dot\r\n--X--\r\n'
)
STUFFED = MAIL.replace(b"\n.", b"\n..") + b"."
PLAIN = b64encode(b"\0anna\0secret")
EHLO = b"220 hi", b"EHLO pc", b"250-ok\r\n250 AUTH"
ENVELOPE = b"MAIL FROM:<anna@example.org>", b"250 ok", b"RCPT TO:<hidden@example.net>", b"250 ok"
LOGIN = b"AUTH LOGIN", b"334 VQ==", b64encode(b"anna"), b"334 UA==", b64encode(b"secret")
SIZE = len(MAIL)


def talk(*lines):
    return Capture().talk(7000, *(line + b"\r\n" for line in lines), server_first=True, size=40)


@pytest.mark.parametrize(
    ("protocol", "succeeded", "lines"),
    [
        ("smtp", True, (*EHLO, *LOGIN, b"235 ok")),
        ("smtp", False, (*EHLO, b"AUTH PLAIN " + PLAIN, b"535 no")),
        ("pop3", True, (b"+OK hi", b"USER anna", b"+OK", b"PASS secret", b"+OK in")),
        ("pop3", False, (b"+OK hi", b"AUTH PLAIN", b"+ ", PLAIN, b"-ERR no")),
        ("imap", True, (b"* OK hi", b'a1 LOGIN anna "secret"', b"a1 OK in")),
        ("imap", True, (b"* OK hi", b"a1 LOGIN anna {6}", b"+ go", b"secret", b"a1 OK in")),
        ("imap", False, (b"* OK hi", b"a1 AUTHENTICATE PLAIN", b"+", PLAIN, b"a1 NO no")),
    ],
)
def test_logins_are_decoded(read, protocol, succeeded, lines):
    seen = read(talk(*lines))
    assert seen.values("login", protocol=protocol, password="secret", succeeded=succeeded) == [
        "anna"
    ]
    assert not seen.causes


@pytest.mark.parametrize(
    ("direction", "lines"),
    [
        ("upload", (*EHLO, *ENVELOPE, b"DATA", b"354 go", STUFFED, b"250 ok", b"QUIT")),
        ("upload", (*EHLO, *ENVELOPE, b"BDAT %d LAST\r\n" % SIZE + MAIL[:-2], b"250 ok")),
        ("download", (b"+OK", b"LIST", b"+OK\r\n1 99\r\n.", b"RETR 1", b"+OK\r\n" + STUFFED)),
        (
            "download",
            (b"* OK x", b"a FETCH 1 BODY[]", b"* 1 FETCH (BODY[] {%d}\r\n%b)" % (SIZE, MAIL)),
        ),
        ("upload", (b"* OK x", b"a APPEND Sent {%d}" % SIZE, b"+ go", MAIL, b"a OK done")),
    ],
)
def test_a_message_is_a_member(read, direction, lines):
    seen = read(talk(*lines))
    about = seen.about("mail", direction=direction, size=SIZE)
    assert (about["subject"], about["sender"]) == ("Re: 报告", "anna@example.org")
    assert about["recipients"] == "bo@example.net, cy@example.net"
    assert about["attachments"] == "plan.txt"
    assert seen.member("message.eml") == MAIL
    assert "cy@example.net" in seen.values("email")
    assert seen.reveals("报告")
    assert not seen.causes


def test_the_envelope_shows_a_hidden_recipient(read):
    seen = read(talk(*EHLO, *ENVELOPE, b"DATA", b"354 go", STUFFED))
    assert seen.about("mail")["envelope_recipients"] == "hidden@example.net"


def test_a_part_fetched_alone_counts_against_coverage(read):
    seen = read(talk(b"* OK x", b"a FETCH 1 BODY[2]", b"* 1 FETCH (BODY[2] {4}\r\naGk=)"))
    assert "fetched in parts" in seen.causes


@pytest.mark.parametrize("subject", [b"=?gb2312?B?6UY=?=", b"=?x?Q?=E9=95=95?=", "镕".encode()])
def test_a_subject_is_read_in_the_superset_of_its_character_set(read, subject):
    seen = read(talk(*EHLO, b"DATA", b"354 go", b"Subject: %b\r\n\r\nhi\r\n." % subject, b"250 ok"))
    assert seen.values("mail") == ["镕"]
