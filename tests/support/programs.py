"""Builds small PE and ELF files in memory.

A PE's code is at RVA `TEXT` and its data at `DATA`; an ELF's at `ELF_TEXT` and `ELF_DATA`.
"""

import struct

TEXT, DATA, TABLES = 0x1000, 0x100000, 0x200000
SLOTS = TABLES  # import slots, in order, with a null slot after each library
PE_BASE = {32: 0x400000, 64: 0x140000000}
ELF_BASE, ELF_TEXT, ELF_DATA = 0x400000, 0x401000, 0x500000
CODE, READ_ONLY, WRITABLE = 0x60000020, 0x40000040, 0xC0000040

_PE_MACHINES = {"x86": (0x14C, 32), "x86-64": (0x8664, 64), "arm64": (0xAA64, 64)}
_ELF_MACHINES = {
    "x86": (3, 32, "<"),
    "x86-64": (62, 64, "<"),
    "arm64": (183, 64, "<"),
    "mips": (8, 32, ">"),
    "s390": (22, 64, ">"),
}
RESOURCE_TYPES = {"ICON": 3, "RCDATA": 10, "VERSION": 16, "MANIFEST": 24}


def pad(content, alignment):
    return content + bytes(-len(content) % alignment)


class _Heap:
    """Bytes that grow at a known address."""

    def __init__(self, address, reserved=0):
        self.address = address
        self.content = bytearray(reserved)

    def add(self, content):
        self.content += bytes(-len(self.content) % 8)
        self.content += content
        return self.address + len(self.content) - len(content)

    def string(self, name):
        return self.add(name.encode() + b"\0")

    def put(self, address, content):
        start = address - self.address
        self.content[start : start + len(content)] = content


def build_pe(
    code=b"\xc3",
    data=b"",
    *,
    machine="x86-64",
    imports=None,
    delay_imports=None,
    exports=None,
    resources=None,
    sections=(),
    overlay=b"",
    certificate=b"",
    pdb_path=None,
    reproducible=False,
    tls_callbacks=(),
    directories=None,
    timestamp=949363199,
    subsystem=3,
    dll=False,
    entry=TEXT,
    stub=b"",
):
    """`imports` is {library: [name or ordinal]}, `exports` {name or ordinal: RVA}, `resources`
    {(type, name): bytes}, `sections` more (name, bytes, flags), `directories` {index: (RVA, size)}.
    """
    number, bits = _PE_MACHINES[machine]
    word, base = "Q" if bits == 64 else "I", PE_BASE[bits]
    slots = sum(len(names) + 1 for names in (imports or {}).values())
    heap = _Heap(TABLES, slots * bits // 8)
    found = dict(directories or {})
    if imports:
        found[1] = _imports(heap, imports, word)
    if delay_imports:
        found[13] = _delay_imports(heap, delay_imports, word)
    if exports:
        found[0] = _exports(heap, exports)
    if tls_callbacks:
        table = heap.add(_words(word, [base + rva for rva in tls_callbacks] + [0]))
        found[9] = heap.add(_words(word, [0, 0, 0, base + table, 0, 0])), 40
    if resources:
        found[2] = _resources(heap, resources)
    code, data = pad(code, 512), pad(data or b"\0", 512)
    if pdb_path or reproducible:
        found[6] = _debug(heap, pdb_path, reproducible, 1024 + len(code) + len(data) - TABLES)
    layout = [(".text", code, CODE, TEXT), (".data", data, WRITABLE, DATA)]
    layout.append((".rdata", bytes(heap.content) or b"\0", READ_ONLY, TABLES))
    for name, content, flags in sections:
        layout.append((name, content, flags, layout[-1][3] + len(pad(layout[-1][1], 4096))))
    table = body = b""
    for name, content, flags, address in layout:
        stored = pad(content, 512)
        row = name.encode(), len(content), address, len(stored), 1024 + len(body), flags
        table += struct.pack("<8sIIII12xI", *row)
        body += stored
    body += overlay
    if certificate:
        body = pad(body, 8)
        entry_of = pad(struct.pack("<IHH", 8 + len(certificate), 0x200, 2) + certificate, 8)
        found[4] = 1024 + len(body), len(entry_of)
        body += entry_of
    size = layout[-1][3] + len(pad(layout[-1][1], 4096))
    optional = struct.pack("<HBB12xII", 0x20B if bits == 64 else 0x10B, 14, 2, entry, TEXT)
    optional += struct.pack("<Q" if bits == 64 else "<4xI", base)
    optional += struct.pack(
        "<II6H4xIIIHH", 4096, 512, 6, 0, 0, 0, 6, 0, size, 1024, 0, subsystem, 0
    )
    optional += _words(word, [1 << 20, 4096] * 2) + struct.pack("<II", 0, 16)
    optional += b"".join(struct.pack("<II", *found.get(n, (0, 0))) for n in range(16))
    coff = number, len(layout), timestamp, len(optional), 0x22 | 0x2000 * dll
    head = b"MZ".ljust(60, b"\0") + struct.pack("<I", 64 + len(stub)) + stub
    head += b"PE\0\0" + struct.pack("<HHI8xHH", *coff) + optional + table
    assert len(head) <= 1024
    return head.ljust(1024, b"\0") + body


def _words(code, values, order="<"):
    return struct.pack(f"{order}{len(values)}{code}", *values)


def _thunks(heap, names, word):
    top = 1 << 8 * struct.calcsize(word) - 1
    values = [top | n if isinstance(n, int) else heap.string("\0\0" + n) for n in names]
    return _words(word, [*values, 0])


def _imports(heap, imports, word):
    rows, slots = b"", SLOTS
    for library, names in imports.items():
        thunks = _thunks(heap, names, word)
        heap.put(slots, thunks)
        rows += _words("I", [heap.add(thunks), 0, 0, heap.string(library), slots])
        slots += len(thunks)
    return heap.add(rows + bytes(20)), len(rows) + 20


def _delay_imports(heap, imports, word):
    rows = b""
    for library, names in imports.items():
        thunks = _thunks(heap, names, word)
        rows += _words(
            "I", [1, heap.string(library), 0, heap.add(thunks), heap.add(thunks), 0, 0, 0]
        )
    return heap.add(rows + bytes(32)), len(rows) + 32


def _exports(heap, exports):
    named = sorted(name for name in exports if isinstance(name, str))
    last = max((name for name in exports if isinstance(name, int)), default=0)
    addresses = [exports.get(n + 1, 0) for n in range(last)] + [exports[name] for name in named]
    fields = [
        heap.string("sample.dll"),
        *(1, len(addresses), len(named)),
        heap.add(_words("I", addresses)),
        heap.add(_words("I", [heap.string(name) for name in named])),
        heap.add(_words("H", range(last, len(addresses)))),
    ]
    return heap.add(bytes(12) + _words("I", fields)), 40


def _debug(heap, pdb_path, reproducible, to_offset):
    rows = struct.pack("<12xI12x", 16) if reproducible else b""
    if pdb_path:
        record = b"RSDS" + bytes(20) + pdb_path.encode() + b"\0"
        address = heap.add(record)
        rows += struct.pack("<12x4I", 2, len(record), address, address + to_offset)
    return heap.add(rows), len(rows)


def _resources(heap, resources):
    tree = {}
    for (kind, name), content in resources.items():
        tree.setdefault(RESOURCE_TYPES.get(kind, kind), {})[name] = {1033: content}
    root = heap.add(b"")

    def write(node):
        if isinstance(node, bytes):
            return heap.add(_words("I", [heap.add(node), len(node), 0, 0])) - root
        labels = sorted(node, key=lambda label: (isinstance(label, int), label))
        named = sum(isinstance(label, str) for label in labels)
        at = heap.add(struct.pack("<12xHH", named, len(labels) - named) + bytes(8 * len(labels)))
        for index, label in enumerate(labels):
            key = label
            if isinstance(label, str):
                spelled = struct.pack("<H", len(label)) + label.encode("utf-16-le")
                key = heap.add(spelled) - root | 1 << 31
            heap.put(at + 16 + 8 * index, _words("I", [key, write(node[label])]))
        return at - root | 1 << 31

    write(tree)
    return root, heap.address + len(heap.content) - root


def version_resource(strings, version=(1, 2, 3, 4)):
    def block(key, value=b"", children=()):
        body = pad(bytes(6) + (key + "\0").encode("utf-16-le"), 4)[6:] + value
        body = (
            pad(bytes(6) + body, 4)[6:] + b"".join(pad(c, 4) for c in children)
            if children
            else body
        )
        return struct.pack("<3H", 6 + len(body), len(value), 0) + body

    major, minor, build, revision = version
    fixed = struct.pack("<II8H28x", 0xFEEF04BD, 0x10000, *(minor, major, revision, build) * 2)
    entries = [block(key, (value + "\0").encode("utf-16-le")) for key, value in strings.items()]
    table = block("StringFileInfo", children=[block("040904b0", children=entries)])
    return block("VS_VERSION_INFO", fixed, [table])


def build_elf(
    code=b"\xc3",
    data=b"",
    *,
    machine="x86-64",
    needed=(),
    soname=None,
    interpreter=None,
    imports=(),
    exports=None,
    build_id=None,
    sections=(),
    section_headers=True,
    overlay=b"",
):
    """`exports` is {name: (address, size)}; `sections` are (name, bytes) that are not loaded."""
    number, bits, order = _ELF_MACHINES[machine]
    word = "Q" if bits == 64 else "I"
    heap = _Heap(ELF_BASE, 0x200)
    programs, listed = [], []  # listed: name, type, flags, address, offset, size, link

    def loaded(name, kind, content, segment=None, link=0):
        address = heap.add(content)
        listed.append((name, kind, 2, address, address - ELF_BASE, len(content), link))
        if segment:
            programs.append((segment, 4, address - ELF_BASE, address, len(content)))
        return address

    if needed or soname or imports or exports:
        _dynamic(loaded, bits, order, needed, soname, imports, exports or {})
    if interpreter:
        loaded(".interp", 1, interpreter.encode() + b"\0", segment=3)
    if build_id:
        note = _words("I", [4, len(build_id), 3], order) + b"GNU\0" + pad(build_id, 4)
        loaded(".note.gnu.build-id", 7, note, segment=4)
    assert len(heap.content) <= 4096
    body = pad(bytes(heap.content), 4096)
    programs.append((1, 4, 0, ELF_BASE, len(heap.content)))
    for name, content, address, flags, access in (
        (".text", code, ELF_TEXT, 6, 5),
        (".data", data or b"\0", ELF_DATA, 3, 6),
    ):
        body = pad(body, 4096)
        programs.append((1, access, len(body), address, len(content)))
        listed.append((name, 1, flags, address, len(body), len(content), 0))
        body += content
    at_sections = 0
    if section_headers:
        names = "\0".join(["", *(row[0] for row in [*listed, *sections]), ".shstrtab", ""]).encode()
        for name, content in [*sections, (".shstrtab", names)]:
            listed.append((name, 3 if content is names else 1, 0, 0, len(body), len(content), 0))
            body += content
        body = pad(body, 8)
        at_sections, form = len(body), f"{order}II4{word}II2{word}"
        body += bytes(struct.calcsize(form))
        for name, *rest in listed:
            body += struct.pack(form, names.index(f"\0{name}\0".encode()) + 1, *rest, 0, 1, 0)
    sizes = (64, 56, 64) if bits == 64 else (52, 32, 40)
    count = len(listed) + 1 if section_headers else 0
    head = b"\x7fELF" + bytes([bits // 32, 1 + (order == ">"), 1]) + bytes(9)
    head += struct.pack(f"{order}HHI3{word}I", 2, number, 1, ELF_TEXT, sizes[0], at_sections, 0)
    head += _words("H", [*sizes[:2], len(programs), sizes[2], count, max(count - 1, 0)], order)
    for kind, flags, offset, address, size in programs:
        place = [offset, address, address, size, size]
        row = [kind, flags, *place, 4] if bits == 64 else [kind, *place, flags, 4]
        head += struct.pack(order + ("II6Q" if bits == 64 else "8I"), *row)
    return head + body[len(head) :] + overlay


def _dynamic(loaded, bits, order, needed, soname, imports, exports):
    names = "\0".join(["", *needed, soname or "", *imports, *exports, ""]).encode()

    def at(name):
        return names.index(f"\0{name}\0".encode()) + 1

    symbols = bytes(24 if bits == 64 else 16)
    for name, (address, size) in (dict.fromkeys(imports, (0, 0)) | exports).items():
        place, kind = [address, size], [0x12, 0, bool(address)]
        row = [*kind, *place] if bits == 64 else [*place, *kind]
        symbols += struct.pack(order + ("IBBHQQ" if bits == 64 else "IIIBBH"), at(name), *row)
    count = 1 + len(imports) + len(exports)
    tags = [
        5,
        loaded(".dynstr", 3, names),
        10,
        len(names),
        6,
        loaded(".dynsym", 11, symbols, link=1),
    ]
    tags += [4, loaded(".hash", 5, _words("I", [1, count] + [0] * (count + 1), order), link=2)]
    tags += [field for name in needed for field in (1, at(name))]
    tags += [14, at(soname)] if soname else []
    loaded(".dynamic", 6, _words("Q" if bits == 64 else "I", [*tags, 0, 0], order), 2, link=1)
