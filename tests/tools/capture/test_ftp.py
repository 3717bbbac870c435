import hashlib

import pytest

from tests.support.capture import CLIENT, SERVER, Capture

FILE = bytes(range(256)) * 9


def say(connection, *turns):
    for turn, line in enumerate(turns):
        connection.send(turn % 2, line.encode() + b"\r\n")


def logged_in(capture):
    control = capture.connect(2121)
    control.send(1, b"220-Welcome\r\n230 not a reply\r\n220 Ready\r\n")
    say(control, "USER anna", "331 more", "PASS wrong", "530 no")
    say(control, "USER anna", "331 more", "PASS right one", "230 in")
    return control


def test_each_login_has_its_outcome(read):
    logged_in(capture := Capture())
    seen = read(capture)
    logins = seen.find("login", protocol="ftp", username="anna", client=CLIENT, server=SERVER)
    outcomes = [(login.about["password"], login.about["succeeded"]) for login in logins]
    assert outcomes == [("wrong", False), ("right one", True)]
    assert seen.values("ftp_command", status=530) == ["PASS wrong"]
    assert not seen.causes


@pytest.mark.parametrize(
    ("agreement", "passive"),
    [
        (("PASV", "227 Entering Passive Mode (10,0,0,5,195,80)"), True),
        (("EPSV", "229 Entering Extended Passive Mode (|||50000|)"), True),
        (("PORT 192,168,1,10,195,80", "200 ok"), False),
        (("EPRT |1|192.168.1.10|50000|", "200 ok"), False),
    ],
)
def test_files_are_tied_to_their_commands(read, agreement, passive):
    control = logged_in(capture := Capture())
    for command, content in (("RETR /pub/a b.bin", FILE), ("STOR up.bin", FILE[::-1])):
        say(control, *agreement)
        data = capture.connect(50000) if passive else capture.connect(50000, SERVER, CLIENT)
        say(control, command, "150 opening")
        data.send(int(command.startswith("RETR") == passive), content)
        data.close()
        control.send(1, b"226 done\r\n")
    seen = read(capture)
    fetched = seen.about("transfer", direction="download", protocol="ftp", client=CLIENT)
    assert (fetched["file_name"], fetched["md5"]) == ("a b.bin", hashlib.md5(FILE).hexdigest())
    assert seen.values("transfer", direction="upload") == ["up.bin"]
    assert (seen.member("a b.bin"), seen.member("up.bin")) == (FILE, FILE[::-1])
    assert not seen.causes


@pytest.mark.parametrize(("before", "after"), [(("REST 100", "350 ok"), "226 ok"), ((), "426 no")])
def test_a_resumed_or_aborted_transfer_gets_no_hash(read, before, after):
    control = logged_in(capture := Capture())
    say(control, "EPSV", "229 (|||50000|)", *before, "RETR a.bin", "150 opening")
    capture.talk(50000, FILE, server_first=True)
    control.send(1, after.encode() + b"\r\n")
    seen = read(capture)
    assert "md5" not in seen.about("transfer")
    assert "not captured whole" in seen.causes


def test_a_lost_reply_leaves_the_outcome_unknown(read):
    logged_in(capture := Capture())
    capture.frames = [frame for frame in capture.frames if b"530 no" not in frame]
    seen = read(capture)
    assert "succeeded" not in seen.about("login", password="wrong")
    assert seen.about("login", password="right one")["succeeded"]


def test_tftp_blocks_make_a_file(read):
    capture = Capture().datagrams(69, b"\0\1boot/image.bin\0octet\0")
    for number, at in enumerate(range(0, len(FILE), 512), 1):
        block = b"\0\3" + number.to_bytes(2) + FILE[at : at + 512]
        capture.datagrams(
            40000, block, block[:1] + b"\4" + block[2:4], client=SERVER, server=CLIENT
        )
    seen = read(capture)
    assert seen.values("transfer", protocol="tftp", size=len(FILE)) == ["image.bin"]
    assert seen.member("image.bin") == FILE
    assert not seen.causes


def test_a_name_in_gb2312_is_read(read):
    capture = Capture().talk(21, b"220 hi\r\n", "USER 张三\r\n".encode("gbk"), server_first=True)
    assert read(capture).values("login") == ["张三"]
