"""Identity, references, user strings, P/Invoke imports and resources of a .NET assembly."""

import hashlib
from collections.abc import Iterator
from typing import Any
from uuid import UUID

from luduan_tools.contract.findings import Frozen, Item, NotApplicable, Skipped
from luduan_tools.programs.facts import Readers, read_facts
from luduan_tools.programs.mapped import Damaged, whole, wide_text
from luduan_tools.programs.pe.layout import is_pe, parse
from luduan_tools.programs.pe.managed import managed_resources
from luduan_tools.programs.pe.metadata import Metadata, is_managed, metadata

_IL_ONLY = 1


class Params(Frozen):
    pass


def run(data: bytes, params: Params) -> Iterator[Item]:
    if not is_pe(data) or not whole("headers", lambda: is_managed(parse(data))):
        yield NotApplicable("not a .NET assembly")
        return
    found = whole(".NET metadata", lambda: metadata(data))
    if isinstance(found, Skipped):
        yield found
    else:
        yield from read_facts(_readers(found, data))


def _readers(found: Metadata, data: bytes) -> Readers:
    return {
        "runtime_version": lambda: found.runtime,
        "il_only": lambda: bool(found.flags & _IL_ONLY),
        "assembly": lambda: _assembly(found),
        "module": lambda: found.string(_module(found)[1]),
        "mvid": lambda: (raw := found.guid(_module(found)[2])) and str(UUID(bytes_le=raw)),
        "assembly_references": lambda: [
            f"{found.string(row[6])} {_version(row[:4])}" for row in found.rows("AssemblyRef")
        ],
        "pinvoke": lambda: _pinvoke(found),
        "user_strings": lambda: [wide_text(data[at : at + n]) for at, n in found.user_strings()],
        "managed_resources": lambda: [span._asdict() for span in managed_resources(data)],
    }


def _module(found: Metadata) -> tuple[int, ...]:
    for row in found.rows("Module"):
        return row
    raise Damaged("the Module table is empty")


def _version(parts: tuple[int, ...]) -> str:
    return ".".join(map(str, parts))


def _assembly(found: Metadata) -> dict[str, Any] | None:
    for _, *version, _, key_index, name, culture in found.rows("Assembly"):
        key = found.blob(key_index)
        token = hashlib.sha1(key, usedforsecurity=False).digest()[:-9:-1].hex()
        return {
            "name": found.string(name),
            "version": _version(tuple(version)),
            "culture": found.string(culture) or None,
            "public_key_token": token if key else None,
        }
    return None


def _pinvoke(found: Metadata) -> dict[str, list[str]]:
    modules = {n: found.string(name) for n, (name,) in enumerate(found.rows("ModuleRef"), 1)}
    imports: dict[str, dict[str, None]] = {}
    for _, _, index, module in found.rows("ImplMap"):
        if name := found.string(index):  # a mixed assembly leaves its own functions nameless
            imports.setdefault(modules.get(module, "*"), {})[name] = None
    return {library: list(names) for library, names in imports.items()}
