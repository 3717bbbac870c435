"""Small inputs for whole runs."""

import hashlib
import io
import zipfile


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def zipped(members):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return out.getvalue()


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def rule(name, text):
    return f'rule {name} {{ strings: $a = "{text}" condition: $a }}\n'
