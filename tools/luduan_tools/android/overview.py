"""Version, classes and packages of a DEX file. It reads no code, so triage can afford it."""

from collections import Counter
from collections.abc import Iterator

from luduan_tools.android.damage import DAMAGE, cause_of
from luduan_tools.android.dex.file import dex_files, dotted
from luduan_tools.android.ownership import Ownership
from luduan_tools.contract.findings import Fact, Frozen, Item, Skipped


class Params(Frozen):
    pass


def run(data: bytes, params: Params) -> Iterator[Item]:
    try:
        parts = list(dex_files(data))
    except DAMAGE as error:
        yield Skipped(f"the DEX file could not be read: {cause_of(error)}")
        return
    yield Fact("dex_version", f"{parts[0].version:03}")
    yield Fact("class_count", sum(dex.class_count for dex in parts))
    yield Fact("method_count", sum(dex.method_count for dex in parts))
    yield Fact("string_count", max(dex.string_count for dex in parts))
    if parts[0].truncated:
        yield Skipped(
            f"the DEX file is cut short: {len(data):,} of {parts[0].container_size:,} bytes"
        )
    names = [name for dex in parts for name, _ in dex.named_classes()]
    if unread := names.count(None):
        yield Skipped(f"the names of {unread:,} classes could not be read")
        return
    ownership = Ownership()
    own: Counter[str] = Counter()
    libraries: Counter[str] = Counter()
    for name in filter(None, names):
        if library := ownership.library_of(name):
            libraries[library] += 1
        else:
            own[dotted(name).rpartition(".")[0]] += 1
    yield Fact("app_packages", dict(sorted(own.items())))
    yield Fact("library_packages", dict(sorted(libraries.items())))
