"""Compiles harmless C and C++ for the emulator to read. Nothing that it builds is ever run."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

COMPILERS = {
    "pe32": "i686-w64-mingw32-gcc",
    "pe64": "x86_64-w64-mingw32-gcc",
    "elf": "gcc",
    "arm64": "aarch64-linux-gnu-gcc",
    "elf++": "g++",
    "pe64++": "x86_64-w64-mingw32-g++",
}
_C = "stdint stdio stdlib string time"
_POSIX = "arpa/inet fcntl netdb pthread sys/socket unistd"

XOR = """__attribute__((noipa)) char *unxor(void *text, int size, int key) {
    for (int i = 0; i < size; i++) ((char *)text)[i] ^= key;
    return (char *)text; }"""


def array(name, content):
    """A writable global, whose content the optimiser cannot assume."""
    return f"unsigned char {name}[] = {{{','.join(map(str, content))}}};\n"


def xored(name, text, key):
    """The same, holding a string and its terminator under a repeating key."""
    key = bytes([key]) if isinstance(key, int) else key
    plain = text.encode() + b"\0"
    return array(name, bytes(byte ^ key[n % len(key)] for n, byte in enumerate(plain)))


def build(target, source, flags="-O1", *, libraries="", headers="", resources="", files=None):
    """The compiled file. `resources` is a resource script, and `files` are what it names."""
    compiler = COMPILERS[target]
    if not shutil.which(compiler):
        pytest.skip(f"{compiler} is not installed")
    windows = target.startswith("pe")
    names = f"{_C} {'windows' if windows else _POSIX} {headers}".split()
    prelude = "#define WIN32_LEAN_AND_MEAN\n" + "".join(f"#include <{name}.h>\n" for name in names)
    with tempfile.TemporaryDirectory() as folder:
        for name, content in {"a.c": (prelude + source).encode(), **(files or {})}.items():
            Path(folder, name).write_bytes(content)
        inputs = ["a.c"]
        if resources:
            Path(folder, "a.rc").write_text(resources)
            _run(folder, compiler.replace("gcc", "windres"), "a.rc", "rc.o")
            inputs.append("rc.o")
        linked = [f"-l{name}" for name in libraries.split()]
        _run(folder, compiler, "-w", *flags.split(), "-o", "a.exe", *inputs, *linked)
        return Path(folder, "a.exe").read_bytes()


def _run(folder, *command):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert not done.returncode, done.stderr
