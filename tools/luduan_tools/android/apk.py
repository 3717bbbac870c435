"""An APK as Android sees it: members by name, a manifest and a table of resources."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from luduan_tools.android.damage import DAMAGE, Damaged
from luduan_tools.android.manifest import Manifest
from luduan_tools.android.packers import Packer, packer_of
from luduan_tools.android.resources import Resources
from luduan_tools.archives.zip import Zip
from luduan_tools.archives.zip_layout import DEFLATED, ENCRYPTED, STORED
from luduan_tools.contract import limits
from luduan_tools.contract.findings import Skipped
from luduan_tools.contract.sharing import per_sample

MANIFEST, RESOURCES = "AndroidManifest.xml", "resources.arsc"

_DEX = re.compile(r"classes([2-9]|[1-9][0-9]{1,3})?\.dex")
_LIBRARY = re.compile(r"lib/[^/]+/[^/]+\.so")


class Apk:
    def __init__(self, data: bytes) -> None:
        self._zip = Zip(data)
        self._allowance = 2 * limits.MAX_MEMBER_SIZE
        self.data = data
        self.directory_offset = self._zip.directory.start
        self.whole = self._zip.fault is None  # every member is listed
        self._entries = {e.name: e for e in reversed(self._zip.entries) if e.name[-1:] != "/"}
        self.names = dict.fromkeys(sorted(self._entries))

    def read(self, name: str) -> bytes:
        if name not in self._entries:
            raise Damaged(f"the package has no {name}")
        read = self._zip.read(self._entries[name], min(self._allowance, limits.MAX_MEMBER_SIZE))
        self._allowance = max(1, self._allowance - len(read.content))
        if read.fault:
            raise Damaged(f"the member {name} is {read.fault}")
        return read.content

    @cached_property
    def manifest(self) -> Manifest:
        return Manifest(self.read(MANIFEST), lambda: self.resources)

    @property
    def resources(self) -> Resources:
        if isinstance(self._resources, Exception):
            raise self._resources
        return self._resources

    @cached_property
    def _resources(self) -> Resources | Exception:
        """A damaged table is parsed once, however many values refer to it."""
        try:
            return Resources(self.read(RESOURCES))
        except DAMAGE as error:
            return error

    @cached_property
    def package(self) -> str | None:
        with suppress(*DAMAGE):
            return self.manifest.package
        return None

    @cached_property
    def packer(self) -> Packer | None:
        application = None
        with suppress(*DAMAGE):
            application = self.manifest.class_name(self.manifest.application)
        return packer_of(self.names, application)

    @property
    def dex_names(self) -> list[str]:
        """In the order in which Android looks for a class."""
        return sorted(filter(_DEX.fullmatch, self.names), key=lambda name: (len(name), name))

    @property
    def native_libraries(self) -> list[str]:
        return list(filter(_LIBRARY.fullmatch, self.names))

    def gaps(self) -> Iterator[Skipped]:
        """What keeps any reader from seeing all of the app's code."""
        if self._zip.fault:
            yield Skipped(self._zip.fault)
        if self.packer:
            yield Skipped(self.packer.cause)
        for name in self._repeated():
            if name in (MANIFEST, RESOURCES) or _DEX.fullmatch(name):
                yield Skipped(f"several members are named {name}; only the first was read")

    def _repeated(self) -> list[str]:
        counts = Counter(entry.name for entry in self._zip.entries)
        return [name for name, count in counts.items() if count > 1]

    def anomalies(self) -> Iterator[str]:
        """Signs that the package was altered to defeat analysis."""
        entries = self._zip.entries
        if any(entry.flags & ENCRYPTED for entry in entries):
            yield "members are flagged as encrypted, which Android ignores"
        if any(entry.method not in (STORED, DEFLATED) for entry in entries):
            yield "members state a compression method that Android lacks"
        if self._repeated():
            yield "members share a name"
        if any(name.partition("/")[0] in self._entries for name in self.names if "/" in name):
            yield "a file and a folder share a name"


open_apk = per_sample(Apk)
