"""Shows Luduan on harmless real programs, the Windows launchers that come with pip."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path


def show(work: Path, caption: str, *arguments: str) -> None:
    print(f"\n## {caption}\n$ luduan {shlex.join(arguments)}", flush=True)
    program = Path(sys.executable).with_name("luduan")
    environment = os.environ | {"LUDUAN_HOME": str(work / "home")}
    subprocess.run([program, *arguments], cwd=work, env=environment, check=True)


def main() -> None:
    work = Path(tempfile.mkdtemp(prefix="luduan-demo-"))
    (samples := work / "samples").mkdir()
    for launcher in Path(find_spec("pip").origin).parent.rglob("*.exe"):
        shutil.copy(launcher, samples)
    shutil.copy(samples / "t64.exe", samples / "invoice.pdf")

    show(work, "Triage: what needs a look comes first", "triage", "samples", "-o", "triage")
    hunt = ("hunt", "samples", "--term", "hxxp://evil[.]example/gate", "--term", "mimikatz")
    show(work, "Hunt for two terms", *hunt, "-o", "hunt")
    show(work, "Hunt again: the index remembers each miss", *hunt, "-o", "hunt-again")
    print(f"\nThe run folders are in {work}. The command is {Path('.venv/bin/luduan').resolve()}.")


if __name__ == "__main__":
    main()
