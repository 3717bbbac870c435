import json

from luduan.inputs.rules import load_rules
from luduan_workers.sandbox.forking import COLLAPSE_AFTER
from luduan_workers.sandbox.handles import WARM_AFTER
from luduan_workers.sandbox.supervisor import Sandbox
from tests.support.files import sha256
from tests.support.programs import build_pe
from tests.support.tools import run_in


def test_a_rehearsal_leaves_no_trace_in_later_results():
    program, rules = build_pe(imports={"a.dll": ["f"]}), load_rules().content

    def results(sandbox):
        ran = [run_in(sandbox, tool, program) for tool in ("pe", "indicators", "unpack")]
        ran.append(run_in(sandbox, "yara", program, asset=rules))
        sandbox.release(sha256(program))
        return [each.result.model_dump(exclude={"seconds"}) for each in ran]

    with Sandbox() as sandbox:
        first, *later = (results(sandbox) for _ in range(WARM_AFTER + 3))
    assert all(again == first for again in later)


def test_a_pattern_that_never_ends_on_a_program_does_not_hang_the_zygote():
    patterns = json.dumps({"regex": [r"(\x00+)+never"]}).encode()
    with Sandbox() as sandbox:
        for number in range(WARM_AFTER + 3):
            assert run_in(sandbox, "locate", b"text %d" % number, asset=patterns).conclusive


def test_a_slot_in_huge_pages_gives_the_same_results():
    with Sandbox() as sandbox:
        for number in range(WARM_AFTER + COLLAPSE_AFTER + 3):
            program = build_pe(imports={"a.dll": [f"f{number}"]})
            assert run_in(sandbox, "pe", program).facts["imports"] == {"a.dll": [f"f{number}"]}
