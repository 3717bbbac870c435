"""Checks of this machine: the sandbox, the tools, the rules and the data folder."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import closing
from difflib import get_close_matches

from luduan.checkup import Diagnosis, Health
from luduan.errors import UsageError, install_command
from luduan.index.store import StoreError, open_store
from luduan.inputs.files import as_text
from luduan.inputs.rules import load_rules
from luduan.settings import Settings
from luduan_tools.catalogue import OUTSIDE
from luduan_tools.contract.actions import Action, Execution, Request, Result
from luduan_workers.blobs import Spool
from luduan_workers.sandbox.handles import SandboxError
from luduan_workers.sandbox.outside import installed
from luduan_workers.sandbox.supervisor import Sandbox

_OTHER_VARIABLES = ("LUDUAN_CAPA_RULES", "LUDUAN_CAPA_SIGNATURES")  # the sandbox reads these
_SECCOMP = "Install libseccomp (apt-get install libseccomp2), on a kernel with seccomp filters."
_LANDLOCK = "Linux 5.13 or later, with landlock in its lsm= list, adds a second layer."


def check_tools(settings: Settings) -> Iterator[Diagnosis]:
    with Sandbox(confined=not settings.no_sandbox) as sandbox:
        try:
            layers = sandbox.layers()
        except SandboxError as error:
            yield Diagnosis("sandbox", Health.BROKEN, str(error), _SECCOMP)
            return
        if (trial := _try(sandbox, "identify")).execution is not Execution.COMPLETED:
            yield Diagnosis("sandbox", Health.BROKEN, "; ".join(trial.causes), _SECCOMP)
            return
        if not layers:
            yield Diagnosis("sandbox", Health.POOR, "turned off", "Unset LUDUAN_NO_SANDBOX.")
        elif "landlock" not in layers:
            yield Diagnosis("sandbox", Health.POOR, ", ".join(layers), _LANDLOCK)
        else:
            yield Diagnosis("sandbox", Health.GOOD, ", ".join(layers))
        yield _check_rules(sandbox, settings)


def check_outside(settings: Settings) -> Iterator[Diagnosis]:
    for name in sorted(OUTSIDE):
        if not (found := installed(name)):
            yield Diagnosis(name, Health.UNUSED, f"optional; {install_command(f'flare-{name}')}")
        elif shutil.which("bwrap"):
            yield Diagnosis(name, Health.GOOD, found)
        else:
            yield Diagnosis(name, Health.POOR, "it needs bubblewrap", "apt-get install bubblewrap")


def check_variables(settings: Settings) -> Iterator[Diagnosis]:
    """A misspelt variable is otherwise passed over in silence."""
    known = [*(f"LUDUAN_{name.upper()}" for name in Settings.model_fields), *_OTHER_VARIABLES]
    for name in sorted(os.environ):
        if name.upper().startswith("LUDUAN_") and name.upper() not in known:
            remedy = f"The nearest is {get_close_matches(name.upper(), known, cutoff=0)[0]}."
            yield Diagnosis("variable", Health.POOR, f"{name} is no setting", remedy)


def check_home(settings: Settings) -> Iterator[Diagnosis]:
    try:
        settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=settings.home).close()
        yield Diagnosis("home", Health.GOOD, as_text(settings.home))
    except OSError as error:
        yield Diagnosis("home", Health.BROKEN, str(error), "Set LUDUAN_HOME to a folder of yours.")
    try:
        with closing(open_store(settings)) as store:
            yield Diagnosis("index", Health.GOOD, f"{store.size():,} bytes in {store.name}")
    except StoreError as error:
        remedy = None if settings.redis else "`luduan index purge` starts a new one."
        yield Diagnosis("index", Health.BROKEN, str(error), remedy)


def _check_rules(sandbox: Sandbox, settings: Settings) -> Diagnosis:
    try:
        rules = load_rules(settings.rules)
    except UsageError as error:
        return Diagnosis("rules", Health.BROKEN, str(error), "Check --rules or LUDUAN_RULES.")
    trial = _try(sandbox, "yara", rules.content)
    if trial.causes:
        health = Health.POOR if trial.execution is Execution.COMPLETED else Health.BROKEN
        return Diagnosis("rules", health, "; ".join(trial.causes), "Mend or remove those files.")
    return Diagnosis(
        "rules", Health.GOOD, f"{'yours' if settings.rules else 'the starter rules'} compile"
    )


def _try(sandbox: Sandbox, tool: str, asset: bytes | None = None) -> Result:
    spool = Spool()
    sample, prepared = spool.add_bytes(b"luduan"), spool.add_bytes(asset or b"")
    action = Action(tool=tool, sample=sample.sha256, asset=prepared.sha256 if asset else None)
    blobs = {blob.sha256: blob for blob in (sample, prepared)}
    return sandbox.run([Request(action=action, timeout=60.0)], blobs, spool)[0].result
