"""pefile, spared the work that serves only to edit a file or to give attributes that go unread.

None of this changes a table that it returns. The tests hold it to `pefile.PE`.
"""

from types import SimpleNamespace
from typing import Any

import pefile

_NO_CAP = 1 << 20


class Reader(pefile.PE):  # type: ignore[misc]
    def __init__(self, data: bytes) -> None:
        self.few_imports = False  # its cap on imports counts both tables, and bears on the imphash
        self._next_is_addresses = self._names_read = False
        super().__init__(
            data=data, fast_load=True, max_symbol_exports=_NO_CAP, max_repeated_symbol=_NO_CAP
        )

    def parse_imports(self, *arguments: Any, **options: Any) -> Any:
        self._next_is_addresses = False
        return super().parse_imports(*arguments, **options)

    def get_import_table(self, *arguments: Any) -> Any:
        """A library's names come first. Its addresses matter only if it has no table of names."""
        if self._next_is_addresses and self._names_read and self.few_imports:
            return []
        table = super().get_import_table(*arguments)
        self._next_is_addresses, self._names_read = True, bool(table)
        return table

    def get_rva_from_offset(self, offset: int) -> None:
        """It walks every section for each import, to note where the import could be rewritten."""


pefile.ImportData = pefile.ExportData = SimpleNamespace  # the originals write changes back
pefile.retrieve_flags = lambda *_: []  # an attribute for each flag of each section
pefile.parse_strings = lambda *_: None  # the text of every string table
