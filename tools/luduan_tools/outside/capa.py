"""Capabilities that capa's rules see in a program."""

from collections.abc import Iterator

from pydantic import BaseModel

from luduan_tools.contract.findings import Basis, Finding, Frozen, Item, Location, Skipped
from luduan_tools.outside.program import Folder, Program

PROGRAM = Program(
    "capa",
    "flare-capa",
    "capa.main",
    folders=(
        Folder("LUDUAN_CAPA_RULES", "--rules"),
        Folder("LUDUAN_CAPA_SIGNATURES", "--signatures", stand_in=True),
    ),
    refusals={
        10: "capa has no rules; set LUDUAN_CAPA_RULES to a copy of github.com/mandiant/capa-rules",
        12: "capa cannot load the rules in LUDUAN_CAPA_RULES; they must match its major version",
    },
)


class Params(Frozen):
    pass


class _Technique(BaseModel):
    id: str


class _Meta(BaseModel):
    namespace: str | None = None
    attack: list[_Technique] = []
    lib: bool = False
    is_subscope_rule: bool = False


class _Address(BaseModel):
    type: str
    value: int | list[int] | None = None


class _Rule(BaseModel):
    meta: _Meta
    matches: list[tuple[_Address, object]]


class _Report(BaseModel):
    rules: dict[str, _Rule]


def arguments(params: Params) -> list[str]:
    return ["--json", "--quiet"]


def run(output: bytes, params: Params) -> Iterator[Item]:
    for name, rule in sorted(_Report.model_validate_json(output).rules.items()):
        meta = rule.meta
        namespace = meta.namespace or ""
        if namespace.startswith(("internal/limitation/static", "internal/limitation/file")):
            yield Skipped(f"capa doubts its own results: {name}")
        if meta.lib or meta.is_subscope_rule or namespace.startswith("internal/"):
            continue
        about = {
            "by": PROGRAM.title,
            "namespace": namespace,
            "attack": " ".join(technique.id for technique in meta.attack),
        }
        for where in sorted({_place(address) for address, _ in rule.matches}, key=repr):
            yield Finding(
                kind="capability",
                value=name,
                basis=Basis.SEEN,
                where=where,
                about={key: value for key, value in about.items() if value},
            )


def _place(address: _Address) -> Location:
    match address.type, address.value:
        case "absolute", int(value):
            return Location(address=value)
        case "file", int(value):
            return Location(offset=value)
        case ("dn token", int(token)) | ("dn token offset", [token, _]):
            return Location(symbol=f"token {token:#x}")
    return Location()
