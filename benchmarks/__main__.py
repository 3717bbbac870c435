"""python -m benchmarks [GROUP...] [--corpus FOLDER]: prints a table. Run it on an idle machine."""

import argparse
from pathlib import Path

from benchmarks import inputs, interfaces, rows
from benchmarks.measure import HEADING

GROUPS = {
    group.__name__: group
    for group in (
        rows.start_up,
        rows.triage,
        rows.ask,
        rows.android,
        rows.hunt,
        rows.containers,
        rows.many_files,
        interfaces.interfaces,
    )
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("groups", nargs="*", metavar="GROUP", help=", ".join(GROUPS))
parser.add_argument("--corpus", type=Path, help="a folder of PE files, in place of the fetched one")
given = parser.parse_args()
if unknown := set(given.groups) - set(GROUPS):
    parser.error(f"no such group: {', '.join(sorted(unknown))}")
print(HEADING)
for name in given.groups or GROUPS:
    for row in GROUPS[name](given.corpus or inputs.programs()):
        print(row, flush=True)
