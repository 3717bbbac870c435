"""The baseline for triage, written the ordinary way: analyst.py FOLDER RULES JOBS."""

import hashlib
import json
import re
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path

import pefile
import yara

INDICATORS = [
    r"[a-z]+://\S+",
    r"\b\d{1,3}(?:\.\d{1,3}){3}\b",
    r"\b[\w.-]{1,200}\.(?:com|net|org|ru|cn|io)\b",
    r"\b[\w.-]{1,64}@[\w.-]+\b",
    r"\bHK[A-Z_]+\\\S+",
    r"\b[A-Z]:\\\S+",
]


@cache
def rules():
    return yara.compile(sys.argv[2])


def examine(path):
    data = path.read_bytes()
    narrow = (text.decode() for text in re.findall(rb"[ -~]{5,}", data))
    wide = (text.decode("utf-16-le") for text in re.findall(rb"(?:[ -~]\0){5,}", data))
    strings = "\n".join([*narrow, *wide])
    found = {
        "hashes": [hashlib.new(name, data).hexdigest() for name in ("md5", "sha1", "sha256")],
        "indicators": [sorted(set(re.findall(pattern, strings))) for pattern in INDICATORS],
        "rules": [match.rule for match in rules().match(data=data)],
    }
    if data[:2] == b"MZ":
        program = pefile.PE(data=data)
        found["imphash"] = program.get_imphash()
        found["entropy"] = [section.get_entropy() for section in program.sections]
    return json.dumps(found)


if __name__ == "__main__":
    with ProcessPoolExecutor(int(sys.argv[3])) as pool:
        print(*pool.map(examine, sorted(Path(sys.argv[1]).iterdir())), sep="\n")
