"""Tells whether a term is a host, alone or within a URL or an e-mail address."""

import re

_NAME = r"(?:[\w-]+\.)+(?:[a-z][a-z0-9]+|xn--[\w-]+)|(?:[A-Z0-9-]+\.)+[A-Z][A-Z0-9]+"
_HOST = rf"{_NAME}|\d+(?:\.\d+){{3}}"
ADDRESS = re.compile(
    rf"(?P<before>[a-zA-Z]{{2,}}://|[\w.+-]+@)?(?P<host>{_HOST})(?P<port>:\d+)?(?P<path>[/?].*)?"
)


def is_host(name: str) -> bool:
    """Whether it is more than a file name or a piece of code with a dot in it."""
    from luduan_tools.scan.hosts import IPV4, LAST_LABELS  # few lists need the public suffixes

    return bool(IPV4.fullmatch(name)) or name.rpartition(".")[2].lower() in LAST_LABELS
