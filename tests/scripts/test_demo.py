import os
import subprocess
import sys
from pathlib import Path


def test_the_demo_triages_hunts_answers_and_verifies(tmp_path):
    shown = subprocess.check_output(
        [sys.executable, "-m", "scripts.demo"],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"TMPDIR": str(tmp_path)},
        text=True,
    )
    for text in ("named .pdf", "1 found", "remembered no-matches", "luduan-demo\n", "Verified"):
        assert text in shown
