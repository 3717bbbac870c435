"""python -m benchmarks [GROUP...] [--corpus FOLDER]: run it on an idle machine.

A group prints rows of one table. A study has a shape of its own, and also runs as its own module.
"""

import argparse
import subprocess
import sys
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
STUDIES = ("report", "fold", "fleet_throughput", "fleet_recovery", "fleet_scale", "fleet_index")
NAMES = [*GROUPS, *STUDIES]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("names", nargs="*", metavar="GROUP", help=", ".join(NAMES))
parser.add_argument("--corpus", type=Path, help="a folder of PE files, in place of the fetched one")
given = parser.parse_args()
if unknown := set(given.names) - set(NAMES):
    parser.error(f"no such group: {', '.join(sorted(unknown))}")
wanted, corpus = given.names or NAMES, given.corpus or inputs.programs()
if groups := [GROUPS[name] for name in wanted if name in GROUPS]:
    print(HEADING)
for group in groups:
    for row in group(corpus):
        print(row, flush=True)
for study in filter(STUDIES.__contains__, wanted):
    print(f"\n{study}", flush=True)
    folder = [corpus] if study in ("report", "fleet_throughput") else []
    subprocess.run([sys.executable, "-m", f"benchmarks.{study}", *folder], check=True)
