"""Errors whose message is meant for the user."""


class LuduanError(Exception):
    """The command could not run or finish."""

    exit_status = 1


class UsageError(LuduanError, ValueError):
    """The command was given something that it cannot use."""

    exit_status = 2
