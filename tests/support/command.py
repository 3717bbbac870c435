"""Runs the real `luduan` command, with a home of its own."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

PROGRAM = str(Path(sys.executable).with_name("luduan"))


def read_lines(path):
    return [json.loads(line) for line in Path(path).read_bytes().splitlines()]


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return value


@dataclass
class Folder:
    """A run folder, as a user's script would read it."""

    path: Path

    def lines(self, name):
        return read_lines(self.path / f"{name}.jsonl")

    @property
    def results(self):
        return self.lines("results")

    @property
    def summary(self):
        return json.loads((self.path / "summary.json").read_bytes())


class Command:
    program = (PROGRAM,)

    def __init__(self, work):
        self.work, self.home, self._runs = work, work / "home", 0

    def start(self, *arguments, env=None, **options):
        clean = {k: v for k, v in os.environ.items() if not k.startswith("LUDUAN_")}
        environment = clean | {"LUDUAN_HOME": str(self.home)} | (env or {})
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
        command = [*self.program, *map(str, arguments)]
        return subprocess.Popen(command, env=environment, cwd=self.work, **options)

    def __call__(self, *arguments, status=0, env=None, stdin=""):
        with self.start(*arguments, env=env, stdin=subprocess.PIPE) as process:
            try:
                out, err = process.communicate(stdin, timeout=180)
            finally:
                process.kill()
        assert "Traceback" not in err, err
        assert process.returncode == status, err
        return subprocess.CompletedProcess(process.args, process.returncode, out, err)

    def run(self, *arguments, output=None, **options):
        """Run `triage`, `hunt` or `ask` into a new folder, or into `output`."""
        self._runs += 1
        folder = output or self.work / f"run{self._runs}"
        self(*arguments, "-o", folder, **options)
        return Folder(folder)
