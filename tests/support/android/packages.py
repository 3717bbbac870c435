"""Binary XML, APKs and DEX files, with the knobs that damaged or hostile ones turn."""

import io
import os
import shutil
import struct
import subprocess
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import pytest

from luduan_tools.android.dex.file import Dex

FRAMEWORK = Path("/usr/share/android-framework-res/framework-res.apk")
NAMESPACE = "http://schemas.android.com/apk/res/android"
LAUNCH = """<intent-filter><action android:name="android.intent.action.MAIN"/>
    <category android:name="android.intent.category.LAUNCHER"/></intent-filter>"""
_IDS = {
    "label": 0x01010001,
    "name": 0x01010003,
    "enabled": 0x0101000E,
    "value": 0x01010024,
    "targetActivity": 0x01010202,
    "versionName": 0x0101021C,
}
_NONE = 0xFFFFFFFF


def command(*words, cwd=None):
    if not shutil.which(words[0]):
        pytest.skip(f"{words[0]} is not installed")
    quick = {
        "JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
        "PATH": os.environ["PATH"],
        "LC_ALL": "C.UTF-8",
    }
    done = subprocess.run(
        list(map(str, words)), cwd=cwd, env=quick, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def manifest_text(inside="", package="com.example.app", attributes=""):
    opening = f'<manifest xmlns:android="{NAMESPACE}" package="{package}" {attributes}>'
    return f"{opening}{inside}</manifest>"


def chunk(kind, header, body=b""):
    return struct.pack("<HHI", kind, 8 + len(header), 8 + len(header) + len(body)) + header + body


def string_pool(strings, count=None):
    offsets, body = b"", b""
    for string in strings:
        raw = string.encode("utf-16-le")
        offsets += struct.pack("<I", len(body))
        body += struct.pack("<H", len(raw) // 2) + raw + b"\0\0"
    header = struct.pack("<5I", count or len(strings), 0, 0, 28 + len(offsets), 0)
    return chunk(1, header, offsets + body + bytes(-len(body) % 4))


def binary_xml(xml, *, kind=3, nameless=False, padding=0, junk=b"", string_count=None):
    """A value such as `@0x7f010000` is a reference, and `false` a boolean."""
    strings = ["" if nameless else name for name in _IDS]

    def index(string):
        strings.append(string)
        return len(strings) - 1

    def attribute(name, value):
        space, _, local = name.rpartition("}")
        key = (index(NAMESPACE), list(_IDS).index(local)) if space else (_NONE, index(name))
        if value.startswith("@0x") or value == "false":
            typed = (_NONE, 0x12, 0) if value == "false" else (_NONE, 1, int(value[1:], 16))
        else:
            typed = (at := index(value)), 3, at
        return struct.pack("<IIIHxBI", *key, typed[0], 8, *typed[1:]) + bytes(padding)

    def nodes(element):
        name, line = struct.pack("<II", _NONE, index(element.tag)), struct.pack("<II", 1, _NONE)
        attributes = b"".join(attribute(*pair) for pair in element.attrib.items())
        layout = struct.pack("<HHH6x", 20, 20 + padding, len(element.attrib))
        inside = b"".join(map(nodes, element))
        return (
            chunk(0x102, line, name + layout + attributes)
            + junk
            + inside
            + chunk(0x103, line, name)
        )

    tree = nodes(ElementTree.fromstring(xml))
    ids = chunk(0x180, b"", struct.pack(f"<{len(_IDS)}I", *_IDS.values()))
    return chunk(kind, b"", string_pool(strings, string_count) + ids + tree)


def apk(members=(), manifest=None):
    """A package with these members, and a plain manifest unless one is given."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        first = {"AndroidManifest.xml": manifest or binary_xml(manifest_text())}
        for name, content in (first | dict(members)).items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def members_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write_all(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content, "utf-8")


def aapt(folder, manifest, resources):
    """Compile with the real tool. It leaves `base.apk` and `R.java` in the folder."""
    if not FRAMEWORK.exists():
        pytest.skip("android-framework-res is not installed")
    write_all(folder, {"AndroidManifest.xml": manifest} | resources)
    words = "aapt package -M AndroidManifest.xml -S res -J . -F base.apk -I"
    command(*words.split(), FRAMEWORK, cwd=folder)
    return folder / "base.apk"


def assemble(folder, classes, api=28):
    write_all(folder, {f"smali/{number}.smali": text for number, text in enumerate(classes)})
    said = command(
        "smali", "assemble", "--api", api, "--jobs", 1, "-o", "classes.dex", "smali", cwd=folder
    )
    assert (folder / "classes.dex").exists(), said
    return (folder / "classes.dex").read_bytes()


def only(dex, *prefixes):
    """The same DEX file, defining only the classes whose descriptors start like this."""
    parsed = Dex(dex)
    rows = [
        struct.pack("<8I", *row)
        for name, row in parsed.named_classes()
        if name.startswith(prefixes)
    ]
    cut = bytearray(dex + b"".join(rows))
    struct.pack_into("<I", cut, 0x20, len(cut))
    struct.pack_into("<II", cut, 0x60, len(rows), len(dex))
    return bytes(cut)
