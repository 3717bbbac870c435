"""Headers, sections, imports, exports, resources and signer of a Windows program."""

from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from functools import cache
from typing import Any

from luduan_tools.contract.findings import Frozen, Item, NotApplicable, Skipped
from luduan_tools.programs import go
from luduan_tools.programs.entropy import describe_overlay, describe_sections
from luduan_tools.programs.facts import program_facts
from luduan_tools.programs.mapped import Damaged, whole
from luduan_tools.programs.pe import linking, origin
from luduan_tools.programs.pe.embedded import packer
from luduan_tools.programs.pe.imphash import imphash
from luduan_tools.programs.pe.layout import Directory, Pe, parse
from luduan_tools.programs.pe.reader import pefile
from luduan_tools.programs.pe.resources import resources, version_info
from luduan_tools.programs.pe.signer import signer

_SUBSYSTEMS = {
    number: name.removeprefix("IMAGE_SUBSYSTEM_").lower() for name, number in pefile.subsystem_types
}
_NATIVE, _EFI = 1, range(10, 14)
_DLL, _WDM_DRIVER = 0x2000, 0x2000
_FEW_IMPORTS = 6
_KERNEL = frozenset(
    {"ntoskrnl.exe", "hal.dll", "ndis.sys", "wdfldr.sys", "fltmgr.sys", "storport.sys", "ks.sys"}
)


class Params(Frozen):
    pass


def run(data: bytes, params: Params) -> Iterator[Item]:
    if not data.startswith(b"MZ"):
        yield NotApplicable("not a PE file")
        return
    pe = whole("headers", lambda: parse(data))
    if isinstance(pe, Skipped):
        yield pe
        return
    yield from program_facts(pe, _readers(pe), _oddities)
    yield from resources(data)[1]


def _readers(pe: Pe) -> dict[str, Callable[[], Any]]:
    libraries = cache(lambda: list(linking.imports(pe)))
    optional = pe.parsed.OPTIONAL_HEADER
    return {
        "machine": lambda: pe.architecture,
        "bits": lambda: pe.bits,
        "pe_kind": lambda: _kind(pe, libraries),
        "subsystem": lambda: _SUBSYSTEMS.get(optional.Subsystem, str(optional.Subsystem)),
        "timestamp": lambda: pe.parsed.FILE_HEADER.TimeDateStamp,
        "timestamp_is_hash": lambda: origin.reproducible(pe),
        "compiled": lambda: _compiled(pe),
        "entry_point": lambda: pe.entry,
        "image_base": lambda: pe.base,
        "linker_version": lambda: f"{optional.MajorLinkerVersion}.{optional.MinorLinkerVersion}",
        "checksum": lambda: optional.CheckSum,
        "sections": lambda: describe_sections(pe),
        "imports": lambda: _by_library(libraries()),
        "imphash": lambda: imphash(pe, libraries),
        "delay_imports": lambda: _by_library(linking.imports(pe, Directory.DELAY_IMPORTS)),
        "exports": lambda: [export.name for export in linking.exports(pe)],
        "export_name": lambda: linking.export_name(pe),
        "resources": lambda: _resources(pe),
        "version_info": lambda: version_info(pe.data),
        "rich_header": lambda: origin.rich_header(pe),
        "rich_hash": lambda: origin.rich_hash(pe),
        "pdb_path": lambda: origin.pdb_path(pe),
        "tls_callbacks": lambda: origin.tls_callbacks(pe),
        "signer": lambda: signer(pe),
        "overlay": lambda: describe_overlay(pe.data, pe.overlay),
        "packer": lambda: packer(pe.data),
        "go": lambda: go.build_information(pe),
    }


def _kind(pe: Pe, libraries: Callable[[], list[linking.Library]]) -> str:
    optional = pe.parsed.OPTIONAL_HEADER
    if optional.Subsystem in _EFI:
        return "efi"
    if optional.Subsystem == _NATIVE and (
        optional.DllCharacteristics & _WDM_DRIVER
        or any(library.name.lower() in _KERNEL for library in libraries())
    ):
        return "driver"
    return "dll" if pe.characteristics & _DLL else "exe"


def _compiled(pe: Pe) -> str | None:
    stamp = pe.parsed.FILE_HEADER.TimeDateStamp
    if not stamp or whole("", lambda: origin.reproducible(pe)) is True:
        return None
    return datetime.fromtimestamp(stamp, UTC).replace(tzinfo=None).isoformat(" ")


def _by_library(libraries: Iterable[linking.Library]) -> dict[str, list[str]]:
    merged: dict[str, list[str]] = {}
    for library in libraries:
        merged.setdefault(library.name, []).extend(library.functions.values())
    return merged


def _resources(pe: Pe) -> list[dict[str, Any]]:
    found, faults = resources(pe.data)
    if faults and not found:
        raise Damaged("the resources are damaged")
    return [entry._asdict() for entry in found]


def _oddities(facts: dict[str, Any]) -> Iterator[str]:
    functions = {name for names in facts.get("imports", {}).values() for name in names}
    if (
        "GetProcAddress" in functions
        and len(functions) <= _FEW_IMPORTS
        and facts.get("pe_kind") == "exe"
    ):
        yield "it imports little but the means to look functions up at run time"
