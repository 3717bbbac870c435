"""The rule sets and term lists of a run, by SHA-256."""

from luduan.index.termsets import TermSet
from luduan_tools.contract.actions import Action
from luduan_workers.blobs import Blob, Spool


class Assets:
    def __init__(self) -> None:
        self.blobs: dict[str, Blob] = {}
        self.term_sets: dict[bytes, TermSet] = {}
        self._spool = Spool()
        self._terms: dict[str, TermSet] = {}
        self._digests: dict[tuple[bytes, bool], str] = {}

    def add(self, content: bytes) -> str:
        blob = self._spool.add_bytes(content)
        self.blobs[blob.sha256] = blob
        return blob.sha256

    def add_terms(self, terms: TermSet, ignore_case: bool) -> str:
        """An action that takes this asset must give the same `ignore_case` among its parameters."""
        if (terms.id, ignore_case) not in self._digests:
            digest = self._digests[terms.id, ignore_case] = self.add(terms.asset(ignore_case))
            self._terms[digest] = self.term_sets[terms.id] = terms
        return self._digests[terms.id, ignore_case]

    def terms_of(self, action: Action) -> TermSet | None:
        """The terms of a search whose terms count one by one."""
        if action.tool != "locate":
            return None
        if action.asset:
            return self._terms[action.asset]
        lists = [action.params.get(name, []) for name in ("terms", "hex", "regex")]
        sound = all(isinstance(x, list) and all(isinstance(q, str) for q in x) for x in lists)
        return TermSet.of(action.params) if sound and any(lists) else None
