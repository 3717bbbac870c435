"""The metadata of a .NET assembly (ECMA-335, partition II, chapters 22 and 24)."""

import struct
from collections.abc import Iterator
from functools import cached_property

from luduan_tools.contract.sharing import per_sample
from luduan_tools.programs.mapped import Damaged, Span, text, unpack
from luduan_tools.programs.pe.layout import Directory, Pe, parse

# The tables in order, as far as the last that is read. A column is a number (`struct` code), an
# index into the Strings, GUID or Blob heap, an index into a table, or a coded index.
_TABLES = {
    "Module": "H #S #G #G #G",
    "TypeRef": "ResolutionScope #S #S",
    "TypeDef": "I #S #S TypeDefOrRef Field MethodDef",
    "FieldPtr": "Field",
    "Field": "H #S #B",
    "MethodPtr": "MethodDef",
    "MethodDef": "I H H #S #B Param",
    "ParamPtr": "Param",
    "Param": "H H #S",
    "InterfaceImpl": "TypeDef TypeDefOrRef",
    "MemberRef": "MemberRefParent #S #B",
    "Constant": "H HasConstant #B",
    "CustomAttribute": "HasCustomAttribute CustomAttributeType #B",
    "FieldMarshal": "HasFieldMarshal #B",
    "DeclSecurity": "H HasDeclSecurity #B",
    "ClassLayout": "H I TypeDef",
    "FieldLayout": "I Field",
    "StandAloneSig": "#B",
    "EventMap": "TypeDef Event",
    "EventPtr": "Event",
    "Event": "H #S TypeDefOrRef",
    "PropertyMap": "TypeDef Property",
    "PropertyPtr": "Property",
    "Property": "H #S #B",
    "MethodSemantics": "H MethodDef HasSemantics",
    "MethodImpl": "TypeDef MethodDefOrRef MethodDefOrRef",
    "ModuleRef": "#S",
    "TypeSpec": "#B",
    "ImplMap": "H MemberForwarded #S ModuleRef",
    "FieldRVA": "I Field",
    "EncLog": "I I",
    "EncMap": "I",
    "Assembly": "I H H H H I #B #S #S",
    "AssemblyProcessor": "I",
    "AssemblyOS": "I I I",
    "AssemblyRef": "H H H H I #B #S #S #B",
    "AssemblyRefProcessor": "I AssemblyRef",
    "AssemblyRefOS": "I I I AssemblyRef",
    "File": "I #S #B",
    "ExportedType": "I I #S #S Implementation",
    "ManifestResource": "I I #S Implementation",
}
_ORDER = [*_TABLES, "NestedClass", "GenericParam", "MethodSpec", "GenericParamConstraint"]
_CODED = {
    "TypeDefOrRef": "TypeDef TypeRef TypeSpec",
    "HasConstant": "Field Param Property",
    "HasCustomAttribute": "MethodDef Field TypeRef TypeDef Param InterfaceImpl MemberRef Module "
    "DeclSecurity Property Event StandAloneSig ModuleRef TypeSpec Assembly AssemblyRef File "
    "ExportedType ManifestResource GenericParam GenericParamConstraint MethodSpec",
    "HasFieldMarshal": "Field Param",
    "HasDeclSecurity": "TypeDef MethodDef Assembly",
    "MemberRefParent": "TypeDef TypeRef ModuleRef MethodDef TypeSpec",
    "HasSemantics": "Event Property",
    "MethodDefOrRef": "MethodDef MemberRef",
    "MemberForwarded": "Field MethodDef",
    "Implementation": "File AssemblyRef ExportedType",
    "CustomAttributeType": "unused unused MethodDef MemberRef unused",
    "ResolutionScope": "Module ModuleRef AssemblyRef TypeRef",
}
_HEAPS = {"#S": 1, "#G": 2, "#B": 4}
_EXTRA_WORD = 0x40  # undocumented, honoured by the runtime, and used by obfuscators


def is_managed(pe: Pe) -> bool:
    return bool(pe.directories[Directory.CLR][0])


class Metadata:
    def __init__(self, data: bytes) -> None:
        self.pe = pe = parse(data)
        address, self.flags, self.resources = pe.fields(
            "8xI4xI4xI", pe.directories[Directory.CLR][0]
        )
        root, _ = pe.locate(address)
        magic, length = unpack("<4s8xI", data, root)
        if magic != b"BSJB":
            raise Damaged("the .NET metadata has no signature")
        self.runtime = text(data[root + 16 : root + 16 + min(length, 256)].partition(b"\0")[0])
        at = root + 20 + length
        self._streams: dict[str, Span] = {}
        for _ in range(unpack("<B", data, at - 2)[0]):
            offset, size = unpack("<II", data, at)
            name = data[at + 8 : at + 40].partition(b"\0")[0]
            self._streams[text(name)] = Span(text(name), root + offset, size)  # the last one wins
            at += 12 + len(name) // 4 * 4

    def _heap(self, *names: str) -> Span:
        found = [stream for stream in self._streams.values() if stream.name in names]
        if found and found[-1].offset + found[-1].size > len(self.pe.data):
            raise Damaged(f"the {names[0]} stream is past the end of the file")
        return found[-1] if found else Span(names[0], 0, 0)

    @cached_property
    def _tables(self) -> dict[str, tuple[struct.Struct, int, int]]:
        """Each table's row format, offset and number of rows."""
        stream = self._heap("#~", "#-")
        if not stream.size:
            raise Damaged("the .NET metadata has no tables")
        wide, present = unpack("<6xBxQ", self.pe.data, stream.offset)
        counts = iter(unpack(f"<{present.bit_count()}I", self.pe.data, stream.offset + 24))
        rows = {name: next(counts) for bit, name in enumerate(_ORDER) if present >> bit & 1}
        codes = {"H": "H", "I": "I"} | {
            heap: "HI"[bool(wide & bit)] for heap, bit in _HEAPS.items()
        }
        for name, targets in ({table: table for table in _ORDER} | _CODED).items():
            sizes = [rows.get(target, 0) for target in targets.split()]
            codes[name] = "HI"[max(sizes) << (len(sizes) - 1).bit_length() >= 1 << 16]
        at = stream.offset + 24 + 4 * present.bit_count() + 4 * bool(wide & _EXTRA_WORD)
        tables = {}
        for name, columns in _TABLES.items():
            row = struct.Struct("<" + "".join(codes[column] for column in columns.split()))
            tables[name] = row, at, rows.get(name, 0)
            at += row.size * rows.get(name, 0)
        return tables

    def rows(self, table: str) -> list[tuple[int, ...]]:
        row, offset, count = self._tables[table]
        if count and offset + row.size * count > len(self.pe.data):
            raise Damaged(f"the {table} table is past the end of the file")
        return list(row.iter_unpack(self.pe.data[offset : offset + row.size * count]))

    def string(self, index: int) -> str:
        _, offset, size = self._heap("#Strings")
        end = self.pe.data.find(0, offset + index, offset + size)
        if end < 0:
            raise Damaged("a name is outside the #Strings stream")
        self.pe.spend(end - offset - index)
        return text(self.pe.data[offset + index : end])

    def guid(self, index: int) -> bytes | None:
        _, offset, size = self._heap("#GUID")
        if 16 * index > size:
            raise Damaged("an identifier is outside the #GUID stream")
        return self.pe.data[offset + 16 * index - 16 : offset + 16 * index] if index else None

    def blob(self, index: int) -> bytes:
        start, size = self._counted(self._heap("#Blob"), index) if index else (0, 0)
        return self.pe.data[start : start + size]

    def _counted(self, heap: Span, index: int) -> tuple[int, int]:
        """The offset and size of a value that follows its compressed length."""
        at = heap.offset + index
        (first,) = unpack("B", self.pe.data, at)
        width, mask = (
            (1, 0x7F) if first < 0x80 else (2, 0x3FFF) if first < 0xC0 else (4, 0x1FFFFFFF)
        )
        size = int.from_bytes(self.pe.data[at : at + width]) & mask
        if index + width + size > heap.size:
            raise Damaged(f"a value runs out of the {heap.name} stream")
        return at + width, size

    def user_strings(self) -> Iterator[tuple[int, int]]:
        """The offset and size of each string literal, in UTF-16."""
        heap, index = self._heap("#US"), 1
        while index < heap.size:
            start, size = self._counted(heap, index)
            if size > 1:
                yield start, size & ~1  # an odd last byte says whether the text is plain
            index = start + size - heap.offset


metadata = per_sample(Metadata)
