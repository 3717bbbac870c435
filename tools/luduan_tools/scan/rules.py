"""Matches the run's YARA rules."""

import hashlib
from collections.abc import Iterator
from typing import Any

import yara
from pydantic import Field

from luduan_tools.contract.findings import Basis, Finding, Frozen, Item, Location, Skipped
from luduan_tools.scan.rule_text import Bundle
from luduan_tools.scan.rulebook import Rulebook, compile_bundle
from luduan_tools.scan.scope_names import STRING_SCOPES
from luduan_tools.scan.scopes import Joined, Scope, resolve
from luduan_tools.scan.sniff import sniff

# Community rules expect the type names of the LOKI and THOR scanners. Others are upper-cased.
_FILE_TYPES = {"pe": "EXE", "dotnet": "EXE", "apk": "ZIP", "data": "UNKNOWN", "text": "UNKNOWN"}


class Params(Frozen):
    scope: Scope = "file"
    externals: dict[str, str] = Field(
        default_factory=dict, description="Values of filename, filepath and extension"
    )


def prepare(asset: bytes) -> Rulebook:
    return compile_bundle(Bundle.model_validate_json(asset))


def run(data: bytes, params: Params, book: Rulebook | None) -> Iterator[Item]:
    if book is None:
        raise ValueError("no rules were given")
    regions = yield from resolve(data, params.scope)
    if not regions:
        return
    for fault in book.faults:
        yield Skipped(f"rules not loaded: {fault}")
    externals = _externals(data, params.externals, book.externals)
    # A rule that wants several strings would never find them in one constant.
    groups = [regions] if params.scope in STRING_SCOPES else [[region] for region in regions]
    for group in groups:
        yield from _scan(Joined(group), book, externals)


def _externals(data: bytes, given: dict[str, str], used: frozenset[str]) -> dict[str, str]:
    values = {name: value for name, value in given.items() if name in used}
    if "filetype" in used:
        kind = sniff(data)
        values.setdefault("filetype", _FILE_TYPES.get(kind, kind.upper()))
    if "md5" in used:
        values["md5"] = hashlib.md5(data, usedforsecurity=False).hexdigest()
    return values


def _scan(scope: Joined, book: Rulebook, externals: dict[str, str]) -> Iterator[Item]:
    flooded: list[Any] = []

    def warn(kind: int, string: Any) -> int:
        if kind == yara.CALLBACK_TOO_MANY_MATCHES:
            flooded.append(string)
        return int(yara.CALLBACK_CONTINUE)

    matches = book.rules.match(
        data=scope.content,
        externals=externals,
        warnings_callback=warn,
        console_callback=lambda _: yara.CALLBACK_CONTINUE,
    )
    for string in flooded:
        yield Skipped(
            f"YARA stopped at a million matches of {string.string} in rule {string.rule} "
            f"({book.files[int(string.namespace)]}), so that rule may be wrong about this file"
        )
    for match in matches:
        index = int(match.namespace)
        if match.rule not in book.borrowed.get(index, ()):
            about = match.meta | {"rule_file": book.files[index], "tags": " ".join(match.tags)}
            where = _first_place(match, scope)
            yield Finding(
                kind="rule", value=match.rule, basis=Basis.MATCH, where=where, about=about
            )


def _first_place(match: Any, scope: Joined) -> Location:
    firsts = [string.instances[0] for string in match.strings if string.instances]
    for instance in sorted(firsts, key=lambda instance: instance.offset):
        if where := scope.place(instance.offset, instance.matched_length):
            return where
    whole = scope.regions[0].where
    return Location(member=whole.member, section=whole.section)
