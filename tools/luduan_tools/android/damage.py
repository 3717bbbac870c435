"""How the Android readers say that a structure cannot be read."""

import struct


class Damaged(ValueError):
    """The message completes a sentence for the analyst, such as "classes.dex: ..."."""


# Reading past the end of a buffer or table is damage too, so the readers need no bounds checks.
DAMAGE = (Damaged, IndexError, struct.error)


def cause_of(error: Exception) -> str:
    return str(error) if isinstance(error, Damaged) else "it is cut short or points outside itself"
