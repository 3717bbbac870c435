"""The `emulate` tool: runs native code in an emulator, and reports the values that reach APIs."""

from collections.abc import Iterator

from pydantic import Field

from luduan_tools.contract.findings import Frozen, Item, NotApplicable, Skipped
from luduan_tools.emulation import gaps
from luduan_tools.emulation.cpu.memory import Fault
from luduan_tools.emulation.explore import Explorer
from luduan_tools.emulation.program import Program
from luduan_tools.emulation.report import Report
from luduan_tools.emulation.runner import DEFAULT_STEPS, Runner
from luduan_tools.programs.image import Image
from luduan_tools.programs.loader import load
from luduan_tools.programs.mapped import Damaged
from luduan_tools.programs.packers import packer_of
from luduan_tools.programs.pe.layout import Pe
from luduan_tools.programs.pe.metadata import is_managed


class Params(Frozen):
    max_steps: int = Field(
        default=DEFAULT_STEPS,
        ge=100_000,
        le=100 * DEFAULT_STEPS,
        description="Work to spend on all paths; a step is about 50 instructions of a tight loop",
    )


def run(data: bytes, params: Params) -> Iterator[Item]:
    image = load(data)
    if not isinstance(image, Image):
        yield image
        return
    if isinstance(image.file, Pe) and is_managed(image.file):
        yield Skipped("it is managed (.NET) code, which is not emulated")
        return
    if not image.code:
        yield from image.faults
        yield NotApplicable("the file holds no code")
        return
    if image.file.truncated:  # missing bytes would pass for zeros
        yield Skipped(f"not emulated: {image.file.truncated}")
        return
    if packer := packer_of(image.file, image.file.overlay):
        yield Skipped(f"packed with {packer}; what it unpacks may not have been reached")
    try:
        program = Program(data, image)
    except (Fault, Damaged) as fault:
        yield Skipped(f"not emulated: {fault}")
        return
    runner = Runner(program, params.max_steps)
    explorer = Explorer(runner)
    explorer.explore()
    unreached = gaps.follow_unreached(explorer)
    yield from Report(runner, explorer.trials).findings()
    yield from map(Skipped, gaps.causes(explorer, unreached))
    yield from image.faults
