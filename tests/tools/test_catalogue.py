"""The contract that every tool keeps."""

import ast
import random
import sys
from importlib import import_module
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

import luduan_tools
from luduan.inputs.rules import load_rules
from luduan_tools.catalogue import CATALOGUE, OUTSIDE, module_of
from luduan_tools.fingerprint import PARSERS
from tests.support.files import zipped
from tests.support.programs import build_elf, build_pe

SAMPLES = {
    "empty": b"",
    "noise": random.Random(1).randbytes(5000),
    "pe": build_pe(),
    "cut pe": build_pe()[:700],
    "elf": build_elf(),
    "zip": zipped({"a": b"text"}),
    "false dex": b"dex\n035\0" + bytes(200),
    "false pcap": b"\xd4\xc3\xb2\xa1" + b"\xff" * 60,
}
READERS = sorted({name for name, tool in CATALOGUE.items() if tool.reads} - OUTSIDE - {"unpack"})
NEEDED = {
    "locate": {"terms": ["text"]},
    "references": {"target": "text"},
    "yara": {"asset": load_rules().content},
}


@pytest.mark.parametrize("name", CATALOGUE)
def test_parameters_are_strict_and_none_is_a_path_url_or_command(name):
    params = import_module(module_of(CATALOGUE[name])).Params
    assert params.model_config["extra"] == "forbid"
    assert set(CATALOGUE[name].query) <= set(params.model_fields)
    assert not {"path", "file", "url", "command"} & set(params.model_fields)
    assert params.model_json_schema()["type"] == "object"


@pytest.mark.parametrize("name", sorted(set(CATALOGUE) - OUTSIDE))
def test_any_bytes_give_the_same_completed_result_and_a_cause_for_any_shortfall(run_tool, name):
    for label, sample in SAMPLES.items():
        first = run_tool(name, sample, **NEEDED.get(name, {})).result
        assert first.execution == "completed", (label, first.causes)
        assert bool(first.causes) == (first.coverage != "full"), label
        again = run_tool(name, sample, **NEEDED.get(name, {})).result
        assert again.model_dump(exclude={"seconds"}) == first.model_dump(exclude={"seconds"})


@pytest.mark.parametrize("name", READERS)
def test_a_reader_never_claims_to_have_covered_what_it_cannot_read(run_tool, name):
    assert not run_tool(name, SAMPLES["noise"], **NEEDED.get(name, {})).conclusive


def test_the_fingerprint_covers_every_library_that_a_tool_imports():
    imported = set()
    for path in Path(luduan_tools.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported.add(node.module.partition(".")[0])
    plumbing = {"luduan_tools", "pydantic", "pydantic_core", "greenlet", *sys.stdlib_module_names}
    plumbing.add("backports" if sys.version_info >= (3, 14) else "compression")  # not imported
    owners = packages_distributions()

    def plain(names):
        return {name.lower().replace("_", "-").replace(".", "-") for name in names}

    assert [m for m in sorted(imported - plumbing) if not plain(owners[m]) & plain(PARSERS)] == []
