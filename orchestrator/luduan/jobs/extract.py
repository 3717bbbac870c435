"""Saves one sample of a recorded run."""

import os
import re
from pathlib import Path

from luduan.errors import LuduanError, UsageError
from luduan.inputs.files import as_text
from luduan.runs.folder import RunFolder
from luduan.runs.provenance import Provenance
from luduan.settings import Settings
from luduan_workers.sandbox.supervisor import Sandbox


def extract_member(run: Path, digits: str, output: Path | None, settings: Settings) -> Path:
    """Write the sample whose SHA-256 starts with `digits`. Its own name is never used as a path."""
    digits = digits.strip().lower()
    if not re.fullmatch("[0-9a-f]{8,64}", digits):
        raise UsageError("Give a SHA-256, or at least its first 8 digits.")
    folder = RunFolder(run)
    with Sandbox(confined=not settings.no_sandbox) as sandbox:
        provenance = Provenance(folder.journal(), sandbox, settings)
        known = {d for d in (*provenance.inputs, *provenance.origins) if d.startswith(digits)}
        if len(known) != 1:
            raise LuduanError(f"The run has {len(known) or 'no'} samples that start with {digits}.")
        blob = provenance.blob(*known)
    target = output or Path()
    if target.is_dir():
        target /= f"{blob.sha256}.bin"
    try:
        descriptor = os.open(target, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    except FileExistsError:
        raise LuduanError(f"{as_text(target)} exists already.") from None
    with open(descriptor, "wb") as file:
        file.writelines(blob.chunks())
    return target
