"""Manifest, signers, assets, libraries and packer marks of an APK."""

from collections.abc import Iterator

from luduan_tools.android.apk import MANIFEST, open_apk
from luduan_tools.android.damage import DAMAGE, cause_of
from luduan_tools.android.signers import signers
from luduan_tools.contract.findings import Fact, Frozen, Item, Skipped


class Params(Frozen):
    pass


def run(data: bytes, params: Params) -> Iterator[Item]:
    apk = open_apk(data)
    anomalies = list(apk.anomalies())
    try:
        yield from apk.manifest.facts()
        anomalies += (f"{MANIFEST} {oddity}" for oddity in apk.manifest.oddities)
    except DAMAGE as error:
        yield Skipped(f"{MANIFEST} could not be read: {cause_of(error)}")
    yield Fact("anomalies", anomalies)
    yield from apk.gaps()
    if apk.packer or apk.whole:
        yield Fact("packer", apk.packer and apk.packer.name)
    if apk.whole:
        yield from signers(apk)
        yield Fact("dex_files", apk.dex_names)
        yield Fact("assets", [name for name in apk.names if name.startswith("assets/")])
        yield Fact("native_libraries", apk.native_libraries)
