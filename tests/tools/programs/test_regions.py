import pytest

from luduan_tools.contract.findings import NotApplicable, Region, Skipped
from luduan_tools.programs.regions import regions
from tests.support.dotnet import build_dotnet
from tests.support.programs import DATA, ELF_DATA, PE_BASE, build_elf, build_pe

RESOURCES = {("RCDATA", "CONFIG"): b"first", ("BLOB", "CONFIG"): b"second", ("ICON", 1): b"third"}
PE = build_pe(data=b"stored", resources=RESOURCES, overlay=b"appended")


def found(data, scope):
    pieces = list(regions(data, scope))
    for piece in pieces:
        assert data.startswith(piece.content, piece.where.offset)
    return [piece.content for piece in pieces]


@pytest.mark.parametrize(
    ("scope", "expected"),
    [
        ("resource:RCDATA/CONFIG", [b"first"]),
        ("resource:config", [b"second", b"first"]),
        ("resource:ICON/1", [b"third"]),
        ("resources", [b"second", b"third", b"first"]),
        ("overlay", [b"appended"]),
    ],
)
def test_a_scope_names_its_bytes(scope, expected):
    assert found(PE, scope) == expected


@pytest.mark.parametrize(
    ("data", "address"),
    [(PE, PE_BASE[64] + DATA), (build_elf(data=b"stored"), ELF_DATA)],
    ids=["pe", "elf"],
)
def test_a_section_knows_its_address(data, address):
    (piece,) = regions(data, "section:.data")
    assert piece.content.startswith(b"stored")
    assert (piece.where.address, piece.where.section) == (address, ".data")


def test_an_assembly_has_user_strings_and_managed_resources():
    sample = build_dotnet(["one", "二"], resources={"App.key": b"1234"})
    assert found(sample, "user-strings") == [s.encode("utf-16-le") for s in ("one", "二")]
    assert found(sample, "resource:App.key") == [b"1234"]


@pytest.mark.parametrize("scope", ["section:.none", "resource:NONE", "user-strings"])
@pytest.mark.parametrize("data", [PE, build_elf(), b"text"], ids=["pe", "elf", "text"])
def test_a_scope_that_names_nothing_is_not_applicable(data, scope):
    assert [type(piece) for piece in regions(data, scope)] == [NotApplicable]


def test_truncation_costs_only_the_scopes_that_it_cuts():
    def kinds(scope):
        return [type(piece) for piece in regions(PE[:1600], scope)]

    assert kinds("section:.text") == [Region]
    assert kinds("section:.data") == [Region, Skipped]
    assert kinds("resources") == kinds("overlay") == [Skipped]
