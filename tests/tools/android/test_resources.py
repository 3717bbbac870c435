"""The layouts of a resource table that only newer build tools write."""

import struct

import pytest

from luduan_tools.android.chunks import ResourceId
from luduan_tools.android.damage import Damaged
from luduan_tools.android.resources import Resources
from tests.support.android.packages import chunk, string_pool

FULL = struct.pack("<HHIHxBI", 8, 0, 0, 8, 3, 1)
COMPACT = struct.pack("<HHI", 0, 0x0308, 1)
THIRD = ResourceId(0x7F010002)


def table(flags, count, index, entry):
    config = struct.pack("<I60x", 64)
    header = struct.pack("<BBxxII", 1, flags, count, 20 + len(config) + len(index)) + config
    package = chunk(0x200, struct.pack("<I276x", 0x7F), chunk(0x201, header, index + entry))
    return Resources(chunk(2, struct.pack("<I", 1), string_pool(["no", "yes"]) + package))


@pytest.mark.parametrize(
    "layout",
    [
        (1, 1, struct.pack("<HH", 2, 0), FULL),
        (2, 4, struct.pack("<4h", -1, -1, 0, -1), FULL),
        (0, 3, struct.pack("<3i", -1, -1, 0), COMPACT),
    ],
    ids=["sparse", "short offsets", "compact"],
)
def test_each_layout_gives_its_entry_and_no_other(layout):
    resources = table(*layout)
    assert resources.resolve(THIRD) == "yes"
    assert resources.variants(THIRD.number - 1) == []


def test_a_resource_that_refers_to_itself_is_damage():
    loop = struct.pack("<HHIHxBI", 8, 0, 0, 8, 1, THIRD.number)
    with pytest.raises(Damaged, match="loop"):
        table(1, 1, struct.pack("<HH", 2, 0), loop).resolve(THIRD)
