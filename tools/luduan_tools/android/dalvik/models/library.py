"""Every module of models. Importing one declares its models."""

from luduan_tools.android.dalvik.models import (
    addresses,
    builders,
    charsets,
    coding,
    containers,
    context,
    crypto,
    dynamic,
    gson,
    handover,
    loaders,
    maps,
    numbers,
    objects,
    patterns,
    streams,
    strings,
    threads,
)

__all__ = [
    "addresses", "builders", "charsets", "coding", "containers", "context", "crypto", "dynamic",
    "gson", "handover", "loaders", "maps", "numbers", "objects", "patterns", "streams",
    "strings", "threads",
]  # fmt: skip
