"""Errors whose message is meant for the user."""

import shlex
import sys


class LuduanError(Exception):
    """The command could not run or finish."""

    exit_status = 1


class UsageError(LuduanError, ValueError):
    """The command was given something that it cannot use."""

    exit_status = 2


def install_command(requirement: str) -> str:
    """It names this Python, since the `pip` on the user's PATH may be that of another."""
    # Without -P, a `pip.py` among the samples in the current folder would be run.
    return shlex.join([sys.executable, "-P", "-m", "pip", "install", requirement])
