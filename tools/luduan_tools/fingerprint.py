"""Names the exact tools that a result came from."""

import hashlib
import sys
from functools import cache
from importlib.metadata import version
from pathlib import Path

# Every distribution that a tool imports. Its version can change a result.
PARSERS = (
    "ahocorasick-rs",
    "asn1crypto",
    "brotli",
    "capstone",
    "hyperscan",
    "numpy",
    "pefile",
    "pillow",
    "publicsuffixlist",
    "pybit7z",
    "pycryptodome",
    "unicorn",
    "yara-python",
    *(["backports.zstd"] if sys.version_info < (3, 14) else []),
)


@cache
def parser_versions() -> dict[str, str]:
    python = f"{sys.version_info.major}.{sys.version_info.minor}"
    return {"python": python} | {name: version(name) for name in PARSERS}


@cache
def fingerprint() -> str:
    """A digest of the tools' code and data, and of the versions of their parsers."""
    root = Path(__file__).parent
    digest = hashlib.sha256(repr(parser_versions()).encode())
    for path in sorted(root.rglob("*.*")):
        if path.suffix != ".pyc" and path.is_file():
            digest.update(f"{path.relative_to(root)}\0".encode() + path.read_bytes())
    return digest.hexdigest()[:24]
