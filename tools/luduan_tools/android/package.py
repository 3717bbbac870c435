"""Manifest, signers, assets, libraries and packer marks of an APK."""

from collections.abc import Iterator

from pydantic import Field

from luduan_tools.android.apk import MANIFEST, RESOURCES, Apk, open_apk
from luduan_tools.android.chunks import ResourceId
from luduan_tools.android.damage import DAMAGE, cause_of
from luduan_tools.android.manifest import Attribute
from luduan_tools.android.signers import signers
from luduan_tools.contract.findings import Basis, Fact, Finding, Frozen, Item, Location, Skipped

_SHOWN_VARIANTS = 3  # of a translated string: enough to show that it has no one value


class Params(Frozen):
    declarations: bool = Field(
        default=False, description="Also list each component's filters, and the string resources"
    )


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
    if params.declarations:
        try:
            yield from _declarations(apk)
        except DAMAGE as error:
            yield Skipped(f"its components and strings could not all be read: {cause_of(error)}")
    if apk.packer or apk.whole:
        yield Fact("packer", apk.packer and apk.packer.name)
    if apk.whole:
        yield from signers(apk)
        yield Fact("dex_files", apk.dex_names)
        yield Fact("assets", [name for name in apk.names if name.startswith("assets/")])
        yield Fact("native_libraries", apk.native_libraries)


def _declarations(apk: Apk) -> Iterator[Finding]:
    def stated(kind: str, value: str, member: str, **about: str | int) -> Finding:
        where = Location(member=member)
        return Finding(kind=kind, value=value, basis=Basis.STATED, where=where, about=about)

    for component in apk.manifest.components_in_full():
        name, actions = component.name, " ".join(component.actions)
        about = {"type": component.type, "actions": actions}
        yield stated("component", name, MANIFEST, exported=component.exported, **about)
        for kind, values in component.addresses.items():
            yield from (stated(kind, value, MANIFEST, component=name) for value in values)
    label = apk.manifest.application.attributes.get(Attribute.LABEL)  # it goes by its default
    for name, number in apk.resources.names("string").items() if RESOURCES in apk.names else ():
        shown = 1 if ResourceId(number) == label else _SHOWN_VARIANTS
        for value in apk.resources.alternatives(ResourceId(number))[:shown]:
            if isinstance(value, str):
                yield stated("string_resource", value, RESOURCES, name=name)
