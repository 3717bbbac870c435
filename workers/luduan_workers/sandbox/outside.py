"""Runs FLOSS or capa under bubblewrap: one sample, no network, and nothing else of the machine."""

import hashlib
import json
import os
import selectors
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import ModuleType

from pydantic import ValidationError

from luduan_tools.contract.actions import Execution, Request, Result
from luduan_tools.contract.invoke import explain, invoke
from luduan_tools.outside import capa, floss
from luduan_tools.outside.program import Program
from luduan_workers.blobs import Blob, UnavailableError

TOOLS: dict[str, ModuleType] = {"floss": floss, "capa": capa}

SAMPLE = "/sample"
MAX_MEMORY = 6 << 30  # address space
MAX_OUTPUT = 64 << 20
_SCRATCH_SIZE = 512 << 20
_LIBRARIES = ("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/etc/ld.so.cache")

# Asks a package's own interpreter where the package and everything that it imports lie.
_PROBE = """
import importlib.metadata, json, os, site, sys, sysconfig
package = importlib.metadata.distribution(sys.argv[1])
library = sysconfig.get_path("stdlib")
paths = [library, library + "/lib-dynload", str(package.locate_file("")), *site.getsitepackages()]
print(json.dumps([package.version, os.path.realpath(sys.executable), sys.base_prefix, paths]))
"""


@dataclass(frozen=True, slots=True)
class Installation:
    version: str
    command: tuple[str, ...]
    needs: tuple[str, ...]
    standalone: bool = False


@dataclass(frozen=True, slots=True)
class Ended:
    """How a confined program ended. `code` is None if it was stopped at a limit."""

    code: int | None
    output: bytes
    complaint: str  # the last line of its standard error


def installed(name: str) -> str | None:
    """The version of an outside program, if it is there."""
    found = _find(name)
    return found.version if found else None


def run_outside(request: Request, sample: Blob) -> Result:
    start = time.monotonic()
    try:
        result = _run(request, sample)
    except UnavailableError as error:
        result = Result.unfinished(Execution.FAILED, str(error))
    return result.model_copy(update={"seconds": round(time.monotonic() - start, 5)})


def _run(request: Request, sample: Blob) -> Result:
    name = request.action.tool
    tool, program = TOOLS[name], TOOLS[name].PROGRAM
    try:
        params = tool.Params.model_validate_json(json.dumps(request.action.params))
    except ValidationError as error:
        return _refused(explain(error))
    if not (found := _find(name)):
        return _refused(
            f"{program.title} is not installed; run `pip install {program.distribution}`"
        )
    if not shutil.which("bwrap"):
        return _refused(f"{program.title} needs bubblewrap; run `apt-get install bubblewrap`")
    command, view = [*found.command, *tool.arguments(params)], {path: path for path in found.needs}
    for folder in program.folders:
        if path := os.environ.get(folder.setting):
            if not os.path.exists(path := os.path.expanduser(path)):
                return _refused(f"{folder.setting} names {path}, which does not exist")
            view[place := f"/{folder.setting.lower()}"] = os.path.abspath(path)
            command += [folder.option, place]
        elif folder.stand_in and not found.standalone:
            command += [folder.option, "/empty"]
    ended = confine([*command, SAMPLE], view, sample, request.timeout, proc=found.standalone)
    failure = _failure(program, ended, request.timeout)
    return failure or invoke(tool.__name__, request, ended.output, None, lambda member: None)


def _refused(cause: str) -> Result:
    return Result.unfinished(Execution.REFUSED, cause)


def _failure(program: Program, ended: Ended, timeout: float) -> Result | None:
    if len(ended.output) > MAX_OUTPUT:
        cause = f"{program.title} printed more than {MAX_OUTPUT:,} bytes"
        return Result.unfinished(Execution.FAILED, cause)
    if ended.code is None:
        cause = f"stopped after {timeout:.3g} s; raise --timeout"
        return Result.unfinished(Execution.TIMEOUT, cause)
    if ended.code in program.refusals:
        return _refused(program.refusals[ended.code])
    if ended.code and ended.complaint.startswith("bwrap:"):
        return _refused(f"bubblewrap cannot confine {program.title} here: {ended.complaint}")
    if ended.code or not ended.output:
        cause = f"{program.title} gave no report: {ended.complaint or f'exit status {ended.code}'}"
        return Result.unfinished(Execution.FAILED, cause)
    return None


def confine(
    command: Sequence[str],
    view: Mapping[str, str],
    sample: Blob,
    timeout: float,
    *,
    proc: bool = False,
) -> Ended:
    """Run a command that sees the sample, the system's libraries, and `view` (inside: outside)."""
    deadline = time.monotonic() + timeout
    bwrap = shutil.which("bwrap") or "bwrap"
    options = ["--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]
    options += [*_newer_options(bwrap), "--tmpfs", "/tmp", "--dir", "/empty", "--chdir", "/tmp"]
    options += ["--setenv", "HOME", "/tmp", "--setenv", "USER", "nobody"]  # vivisect needs both
    options += ["--proc", "/proc"] if proc else []
    for device in ("/dev/null", "/dev/urandom"):
        options += ["--dev-bind", device, device]
    for inside, outside in sorted(({path: path for path in _LIBRARIES} | dict(view)).items()):
        options += ["--ro-bind-try", outside, inside]
    # A shell sets the limits, since Python cannot do so safely between fork and exec in a thread.
    limits = f'ulimit -c 0; ulimit -v {MAX_MEMORY >> 10} 2>&-; exec "$@"'
    with tempfile.TemporaryFile() as copy:
        copy.writelines(sample.chunks())
        copy.seek(0)
        options += ["--ro-bind-data", str(copy.fileno()), SAMPLE, "--remount-ro", "/"]
        process = subprocess.Popen(
            ["/bin/sh", "-c", limits, "sh", bwrap, *options, "--", *command],
            env={},
            cwd="/",
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            pass_fds=[copy.fileno()],
            start_new_session=True,
        )
    with process:
        try:
            return _collect(process, deadline)
        finally:
            process.kill()  # its namespace, and all that runs there, ends with it


def _collect(process: "subprocess.Popen[bytes]", deadline: float) -> Ended:
    assert process.stdout and process.stderr
    output, errors = bytearray(), bytearray()
    with selectors.DefaultSelector() as selector:
        selector.register(process.stdout, selectors.EVENT_READ, output)
        selector.register(process.stderr, selectors.EVENT_READ, errors)
        while selector.get_map():
            if (left := deadline - time.monotonic()) <= 0 or len(output) > MAX_OUTPUT:
                return Ended(None, bytes(output), "")
            for key, _ in selector.select(left):
                key.data.extend(chunk := os.read(key.fd, 1 << 16))
                if not chunk:
                    selector.unregister(key.fileobj)
            del errors[:-4096]
    complaint = errors.decode(errors="replace").strip().rpartition("\n")[2].strip()[:300]
    try:
        return Ended(process.wait(max(0.1, deadline - time.monotonic())), bytes(output), complaint)
    except subprocess.TimeoutExpired:
        return Ended(None, bytes(output), complaint)


@cache
def _newer_options(bwrap: str) -> tuple[str, ...]:
    """Those that bubblewrap gained in 0.7 and 0.8. The last bounds the file system named next."""
    known = subprocess.run([bwrap, "--help"], capture_output=True, text=True, check=False).stdout
    nested = ("--unshare-user", "--disable-userns") if "--disable-userns" in known else ()
    return (*nested, *(("--size", str(_SCRATCH_SIZE)) if "--size" in known else ()))


def _find(name: str) -> Installation | None:
    beside = os.path.dirname(sys.executable)  # an extra of an environment that is not on PATH
    path = shutil.which(name) or shutil.which(name, path=beside)
    return _inspect(name, Path(path).resolve()) if path else None


@cache
def _inspect(name: str, path: Path) -> Installation | None:
    program = TOOLS[name].PROGRAM
    with path.open("rb") as file:
        first = file.readline(4096)
        if not first.startswith(b"#!"):  # it takes seconds to unpack itself and say its version
            file.seek(0)
            version = f"standalone {hashlib.file_digest(file, 'sha256').hexdigest()[:12]}"
            return Installation(version, (str(path),), (str(path),), standalone=True)
    named = Path(os.fsdecode(first[2:].strip()))
    python = (
        named if named.name.startswith("python") and named.exists() else path.with_name("python")
    )
    try:
        probe = [str(python), "-c", _PROBE, program.distribution]
        said = subprocess.run(probe, cwd="/", capture_output=True, check=True, timeout=30).stdout
    except (OSError, subprocess.SubprocessError):
        return None
    version, interpreter, prefix, paths = json.loads(said)
    start = (
        f"import sys, runpy; sys.path[:] = {paths!r};"
        f"runpy.run_module({program.main!r}, run_name='__main__')"
    )
    needs = (interpreter, f"{prefix}/lib", *paths)
    return Installation(version, (interpreter, "-I", "-S", "-X", "utf8", "-c", start), needs)
