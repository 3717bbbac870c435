"""pefile, spared the work that serves only to edit a file or to give attributes that go unread.

None of this changes a table that it returns. The tests hold it to an untouched pefile.
"""

import re
from functools import cache
from importlib.util import find_spec, module_from_spec
from types import SimpleNamespace
from typing import Any


def _own_copy(name: str) -> Any:
    """A module that may be changed, and leave any other user of it in this process alone."""
    spec = find_spec(name)
    assert spec and spec.loader
    spec.loader.exec_module(module := module_from_spec(spec))
    return module


pefile = _own_copy("pefile")


class Reader(pefile.PE):  # type: ignore[misc,name-defined]
    def __init__(self, data: bytes) -> None:
        self.few_imports = False  # its cap on imports counts both tables, and bears on the imphash
        self._next_is_addresses = self._names_read = False
        self._window = (0, 0, 0, 0)  # a section's first and last address, shift to offsets, and end
        super().__init__(data=data, fast_load=True)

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

    # pefile finds the section anew, through five calls, for each field of each entry of a table.

    def get_section_by_rva(self, rva: int) -> Any:
        if section := super().get_section_by_rva(rva):
            first, end = section.section_min_addr, section.PointerToRawData + section.SizeOfRawData
            self._window = first, section.section_max_addr, section.get_offset_from_rva(0), end
        return section

    def get_offset_from_rva(self, rva: int) -> Any:
        first, last, shift, _ = self._window
        return rva + shift if first <= rva < last else super().get_offset_from_rva(rva)

    def get_data(self, rva: int = 0, length: int | None = None) -> Any:
        first, last, shift, end = self._window
        if length is not None and first <= rva < last and (stop := rva + shift + length) <= end:
            return self.__data__[rva + shift : stop]
        return super().get_data(rva, length)


pefile.is_valid_function_name = re.compile(rb"[\w.?@$()<>]*").fullmatch  # of an import
pefile.ImportData = SimpleNamespace  # the original writes changes back
pefile.retrieve_flags = lambda *_: []  # an attribute for each flag of each section
pefile.parse_strings = lambda *_: None  # the text of every string table
pefile.set_format = cache(pefile.set_format)  # the original copies a tuple for each structure
pefile.SectionStructure.__setattr__ = object.__setattr__  # the original keeps the flags in step
