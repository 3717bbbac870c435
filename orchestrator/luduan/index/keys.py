"""Keys that cover everything that can change a result. Only the orchestrator builds them."""

import hashlib
import json

from luduan.case.queries import identity_of, method_of
from luduan_tools.catalogue import CATALOGUE
from luduan_tools.contract.actions import Action
from luduan_tools.fingerprint import fingerprint


class Keys:
    def __init__(self, passwords: tuple[str, ...]) -> None:
        self._tools = fingerprint()
        self._passwords = ""
        if passwords:  # a slow hash, since keys are stored and passwords are short
            secret = json.dumps(passwords).encode()
            self._passwords = hashlib.scrypt(secret, salt=b"luduan", n=1 << 14, r=8, p=1).hex()

    def action(self, action: Action) -> str:
        return self._digest(action, identity_of(action)).hex()

    def search(self, action: Action, by_term: bool) -> bytes:
        """The same for this search of any sample and, `by_term`, for any terms."""
        if by_term:
            parts = json.dumps([(part.name, part.size) for part in action.parts])
            return self._digest(action, f"{method_of(action)} {parts}")
        return self._digest(action, identity_of(action).replace(action.sample, "", 1))

    def _digest(self, action: Action, text: str) -> bytes:
        passwords = self._passwords if CATALOGUE[action.tool].takes_passwords else ""
        return hashlib.sha256(f"{self._tools} {passwords} {text}".encode()).digest()[:16]
