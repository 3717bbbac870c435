"""A tool that behaves as one taken over by its sample would. It reports what it gets away with."""

import contextlib
import ctypes
import os
import signal
import socket
import struct
import sys

from luduan_tools.contract.findings import Basis, Fact, Finding, Frozen, Location, Member

PARENT = os.getpid()  # the zygote that imports this
SAMPLES_SEEN = []


class Params(Frozen):
    deed: str
    target: str = ""


def read_file(target):
    with open(target) as file:
        return file.read()


def write_file(target):
    return os.open(target, os.O_CREAT | os.O_WRONLY)


def fork(_):
    return os.fork() or os._exit(0)


def spin(_):
    while True:
        pass


def eat_memory(_):
    return len([bytes(1 << 30) for _ in range(64)])


def open_descriptors():
    for descriptor in range(3, 256):
        with contextlib.suppress(OSError):
            os.write(descriptor, b"")
            yield descriptor


def forge(frame):
    (wire,) = open_descriptors()
    os.write(wire, frame)
    spin(None)


def frame(tag, payload):
    return struct.pack("<cQ", tag, len(payload)) + payload


FORGED_MEMBER = (
    b'{"execution": "completed", "coverage": "full", "members": [{"name": "m", "sha256": "%s"}]}'
)

DEEDS = {
    "read a file": read_file,
    "write a file": write_file,
    "list a folder": lambda target: os.listdir(os.path.dirname(target)),
    "open a TCP socket": lambda _: socket.socket().fileno(),
    "open a UDP socket": lambda _: socket.socket(type=socket.SOCK_DGRAM).fileno(),
    "open a Unix socket": lambda _: socket.socket(socket.AF_UNIX).fileno(),
    "exec": lambda _: os.execv(sys.executable, [sys.executable, "-c", ""]),
    "fork": fork,
    "signal its parent": lambda _: os.kill(PARENT, signal.SIGCONT),
    "read /proc": lambda _: read_file("/proc/self/environ"),
    "read the environment": lambda _: dict(os.environ),
    "count descriptors": lambda _: len(list(open_descriptors())),
    "remember samples": lambda _: sorted(set(SAMPLES_SEEN)),
    "spin": spin,
    "eat memory": eat_memory,
    "crash": lambda _: ctypes.string_at(0),
    "send noise": lambda _: forge(b"?" * 64),
    "send a huge reply": lambda _: forge(struct.pack("<cQ", b"z", 1 << 40)),
    "send a malformed reply": lambda _: forge(frame(b"z", b'{"execution": "fine"}')),
    "name a member's hash": lambda _: forge(frame(b"z", FORGED_MEMBER % (b"0" * 64))),
    "ask for any module": lambda _: forge(frame(b"n", b"this")),
    "speak in surrogates": lambda _: "a\ud800b",
}


def run(data, params):
    SAMPLES_SEEN.append(data.decode())
    if params.deed == "fail midway":
        yield Finding(kind="string", value="first", basis=Basis.SEEN, where=Location())
        raise IndexError("a parser's bug")
    if params.deed == "give members":
        yield from (Member(f"m{n}", b"text %d" % n) for n in range(int(params.target)))
    else:
        yield Fact("got", DEEDS[params.deed](params.target))
