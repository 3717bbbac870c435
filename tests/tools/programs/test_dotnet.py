from tests.support.dotnet import MVID, build_dotnet
from tests.support.programs import build_pe


def test_identity_strings_imports_and_resources(run_tool):
    strings = ["http://example.com/", "密码", "long " * 100]
    sample = build_dotnet(
        strings, pinvoke=[("user32", "A"), ("user32", "B")], resources={"Sample.key": b"1234"}
    )
    ran = run_tool("dotnet", sample)
    assert ran.conclusive
    assert ran.facts == {
        "runtime_version": "v4.0.30319",
        "il_only": True,
        "assembly": {
            "name": "Sample",
            "version": "1.2.3.4",
            "culture": None,
            "public_key_token": "b77a5c561934e089",
        },
        "module": "Sample.dll",
        "mvid": MVID,
        "assembly_references": ["mscorlib 4.0.0.0"],
        "pinvoke": {"user32": ["A", "B"]},
        "user_strings": strings,
        "managed_resources": [{"name": "Sample.key", "offset": sample.index(b"1234"), "size": 4}],
    }


def test_a_damaged_heap_costs_only_its_own_fact(run_tool):
    ran = run_tool("dotnet", build_dotnet(["ab"]).replace(b"\5a\0b\0", b"\x7fa\0b\0"))
    assert ran.causes == ("user_strings not read: a value runs out of the #US stream",)
    assert "user_strings" not in ran.facts and ran.facts["mvid"] == MVID


def test_metadata_without_its_signature_is_partial(run_tool):
    ran = run_tool("dotnet", build_dotnet().replace(b"BSJB", b"XXXX"))
    assert (ran.coverage, ran.facts) == ("partial", {})


def test_a_native_program_is_not_applicable(run_tool):
    assert run_tool("dotnet", build_pe()).coverage == "not_applicable"
