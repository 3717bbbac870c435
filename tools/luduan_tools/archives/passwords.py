"""The passwords to try on a container, and what may be said of the one that worked."""

from collections.abc import Iterator, Sequence

from luduan_tools.contract.findings import Fact

USUAL = ("infected", "malware", "virus")
LOCKED = "encrypted, and no password fits; give it with --password"


class Passwords:
    def __init__(self, given: Sequence[str]) -> None:
        self.candidates = list(dict.fromkeys((*USUAL, *given)))
        self._given = given
        self._worked: str | None = None

    def worked(self, password: str) -> None:
        """Try this one first from now on."""
        self._worked = password
        self.candidates = list(dict.fromkeys((password, *self.candidates)))

    def facts(self) -> Iterator[Fact]:
        if self._worked is not None:
            yield Fact("password", "given" if self._worked in self._given else self._worked)
