"""The seconds from each fault, or its end, until results flow again.

Results come in input order, so they flow only once all that the fault lost has been done again.

python -m benchmarks.fleet_recovery [FAULT]...
"""

import sys
import tempfile
import time
from pathlib import Path

from tests.support import fleet_faults
from tests.support.fleet_faults import Trial, Workload

FILES = 400
WINDOW = 30  # more results than were under way when the fault struck


def main():
    faults = [*fleet_faults.ANYWHERE, *fleet_faults.AS_ROOT * (not fleet_faults.why_not_root())]
    with tempfile.TemporaryDirectory() as work:
        workload = Workload(Path(work), FILES)
        for fault in faults:
            if sys.argv[1:] and fault.__name__ not in sys.argv[1:]:
                continue
            (folder := Path(work, fault.__name__)).mkdir()
            with Trial(folder, workload) as trial:
                fault(trial)
                start = time.monotonic()
                trial.reach(min(trial.progress + WINDOW, FILES))
                seconds = time.monotonic() - start
                verdict = "equal" if trial.finish() == workload.expected else "DIFFERENT"
                resends = trial.folder.summary["events"].get("resend", 0)
            print(f"{fault.__name__:<22} {seconds:4.1f} s  {resends:3} resent  findings {verdict}")


if __name__ == "__main__":
    main()
