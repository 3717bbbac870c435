"""Strings that FLOSS sees built on the stack or decoded."""

from collections.abc import Iterator

from pydantic import AliasChoices, BaseModel, Field

from luduan_tools.contract.findings import Basis, Finding, Frozen, Item, Location
from luduan_tools.outside.program import Program

PROGRAM = Program("FLOSS", "flare-floss", "floss.main")


class Params(Frozen):
    min_length: int = Field(default=4, ge=2, le=256, description="The shortest string to report")


class _String(BaseModel):
    string: str
    encoding: str
    at: int = Field(validation_alias=AliasChoices("decoded_at", "program_counter"))
    function: int = Field(validation_alias=AliasChoices("decoding_routine", "function"))


class _Strings(BaseModel):
    stack_strings: list[_String]
    tight_strings: list[_String]
    decoded_strings: list[_String]


class _Report(BaseModel):
    strings: _Strings


def arguments(params: Params) -> list[str]:
    # Once FLOSS knows a file for Go, Rust or .NET, it decodes nothing unless a person agrees.
    kinds = ["--only", "stack", "tight", "decoded", "--language", "none"]
    return [*kinds, "--json", "--quiet", "--minimum-length", str(params.min_length)]


def run(output: bytes, params: Params) -> Iterator[Item]:
    report = _Report.model_validate_json(output).strings
    for method, strings in (
        ("built on the stack", report.stack_strings),
        ("decoded in a loop on the stack", report.tight_strings),
        ("decoded", report.decoded_strings),
    ):
        for found in sorted(strings, key=lambda found: (found.at, found.string)):
            yield Finding(
                kind="decoded",
                value=found.string,
                basis=Basis.SEEN,
                where=Location(address=found.at, encoding=found.encoding.lower()),
                about={"by": PROGRAM.title},
                chain=(f"FLOSS saw it {method} by the function at {found.function:#x}",),
            )
