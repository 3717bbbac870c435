import random

import pefile

from luduan_tools.contract.findings import Fact
from luduan_tools.programs.pe import structure
from luduan_tools.programs.pe.reader import Reader
from tests.support.programs import build_pe

SAMPLE = build_pe(
    imports={"a.dll": ["Open", 4, "?x@@Y"], "WS2_32.dll": [3, "send"]},
    delay_imports={"late.dll": ["Go"]},
    resources={("RCDATA", "NAME"): b"content", ("HTML", 1): b"page"},
)


def tables(make, data):
    try:
        pe = make(data)
        pe.parse_data_directories(directories=[1, 2, 13])
    except Exception as error:
        return type(error).__name__
    libraries = [
        *getattr(pe, "DIRECTORY_ENTRY_IMPORT", ()),
        *getattr(pe, "DIRECTORY_ENTRY_DELAY_IMPORT", ()),
    ]
    tree = getattr(getattr(pe, "DIRECTORY_ENTRY_RESOURCE", None), "entries", ())
    return (
        pe.get_imphash(),
        [(each.dll, [(f.name, f.ordinal, f.address) for f in each.imports]) for each in libraries],
        [(kind.id, len(getattr(getattr(kind, "directory", None), "entries", ()))) for kind in tree],
    )


def untouched(data):
    return pefile.PE(data=data, fast_load=True)


def damaged_samples():
    chance = random.Random(1)
    telling = [at for at in range(len(SAMPLE)) if any(SAMPLE[max(0, at - 2) : at + 1])]
    for _ in range(400):
        damaged = bytearray(SAMPLE)
        for at in chance.sample(telling, 3):
            damaged[at] = chance.randrange(256)
        yield bytes(damaged)


def test_damaged_tables_are_read_as_an_untouched_pefile_reads_them():
    seen = set()
    for sample in damaged_samples():
        expected = tables(untouched, sample)
        assert tables(Reader, sample) == expected
        seen.add(repr(expected))
    assert len(seen) > 50


def test_the_imphash_of_a_damaged_table_is_that_of_pefile():
    seen = set()
    for sample in damaged_samples():
        items = structure.run(sample, structure.Params())
        facts = dict(item for item in items if isinstance(item, Fact))
        if "imphash" in facts and not isinstance(expected := tables(untouched, sample), str):
            assert (facts["imphash"] or "") == expected[0]
            seen.add(expected[0])
    assert len(seen) > 20
