"""pefile, spared the work that serves only to edit a file or to give attributes that go unread.

None of this changes a table that it returns. The tests hold it to an untouched pefile.
"""

import struct
from functools import cache
from importlib.util import find_spec, module_from_spec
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
        self._window = (0, 0, 0, 0)  # a section's first and last address, shift to offsets, and end
        self._versions: list[Any] = []
        super().__init__(data=data, fast_load=True)

    # pefile reads these two in passing. A hunt needs neither, so each waits until it is asked for.

    def parse_rich_header(self) -> None:
        pass

    def read_rich_header(self) -> Any:
        return super().parse_rich_header()

    def parse_version_information(self, resource: Any) -> None:
        self._versions.append(resource)

    def read_versions(self) -> None:
        while self._versions:
            super().parse_version_information(self._versions.pop(0))

    def __unpack_data__(self, format: Any, data: bytes, file_offset: int) -> Any:
        """pefile lays out each structure anew, and keeps it to write the file back."""
        kind, layout, fields = _laid_out(format[0], tuple(format[1]))
        if len(data) < layout.size:
            return super().__unpack_data__(format, data, file_offset)
        values, structure = layout.unpack_from(data), kind()
        structure.__dict__ = {name: values[index] for name, index in fields}
        structure.__file_offset__ = file_offset
        structure.__all_zeroes__ = data.count(0, 0, layout.size) == layout.size
        return structure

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


@cache
def _laid_out(
    name: str, form: tuple[str, ...]
) -> tuple[type, struct.Struct, list[tuple[str, int]]]:
    """A class with all that structures of one format share, their layout, and their fields."""
    model = pefile.Structure((name, form))
    kind = type(name, (pefile.Structure,), vars(model) | {"__init__": object.__init__})
    fields = [(key, index) for index, keys in enumerate(model.__keys__) for key in keys]
    return kind, struct.Struct(model.__format_str__), fields


pefile.retrieve_flags = lambda *_: []  # an attribute for each flag of each section
pefile.parse_strings = lambda *_: None  # the text of every string table
pefile.set_format = cache(pefile.set_format)  # the original copies a tuple for each structure
pefile.SectionStructure.__setattr__ = object.__setattr__  # the original keeps the flags in step
