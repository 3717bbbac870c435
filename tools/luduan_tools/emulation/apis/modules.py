"""Libraries: loading them, looking functions up, and the images that a PEB walk finds."""

import re
import struct
from itertools import accumulate

from luduan_tools.emulation.apis.files import own_path
from luduan_tools.emulation.apis.models import Models
from luduan_tools.emulation.call import U32, Call, to_bytes
from luduan_tools.emulation.cpu.memory import MODULE_SIZE, MODULES, STUB_SIZE
from luduan_tools.emulation.process import Process
from luduan_tools.programs.pe.linking import ordinal_name

MODELS = Models()

EXPORTS: dict[str, list[str]] = {}  # by library; `table` fills it

_HEADER, _DIRECTORY = 0x80, 0x200
_NOT_FOUND, _NO_SUCH_FUNCTION = 126, 127
# A program that finds one of these loaded takes it for a sandbox or a debugger.
_ORDINARY = re.compile(r"api-ms-|ext-ms-|kernelbase|msvcr|ucrtbase|vcruntime|msvcp")


def _stem(name: str) -> str:
    return re.split(r"[\\/]", name)[-1].lower().removesuffix(".dll")


def _export_table(names: list[str], targets: list[int], word: int, title: str, stamp: int) -> bytes:
    """The headers and export directory of a library whose functions are at these RVAs."""
    count = len(names)
    functions = _DIRECTORY + 40
    pointers, ordinals = functions + 4 * count, functions + 8 * count
    texts = [name.encode(errors="replace") + b"\0" for name in (*names, title)]
    *starts, at_title, end = accumulate(map(len, texts), initial=ordinals + 2 * count)
    header = bytearray(_DIRECTORY)
    struct.pack_into("<2s58xI", header, 0, b"MZ", _HEADER)
    machine, magic, directories = (0x14C, 0x10B, 0x78) if word == 4 else (0x8664, 0x20B, 0x88)
    struct.pack_into(
        "<4sH2xI8xHHH", header, _HEADER, b"PE\0\0", machine, stamp, 0xF0, 0x2022, magic
    )
    struct.pack_into("<I", header, _HEADER + 0x50, MODULE_SIZE)
    struct.pack_into("<3I", header, _HEADER + directories - 4, 16, _DIRECTORY, end - _DIRECTORY)
    directory = struct.pack("<12x7I", at_title, 1, count, count, functions, pointers, ordinals)
    tables = struct.pack(f"<{2 * count}I{count}H", *targets, *starts, *range(count))
    return bytes(header) + directory + tables + b"".join(texts)


def module(process: Process, name: str) -> int:
    """A library's handle, which is the address of its headers."""
    program, stem = process.program, _stem(name)
    if stem not in program.modules:
        if len(program.modules) == MODULES:
            return process.memory.base
        base = program.modules[stem] = process.memory.base + MODULE_SIZE * len(program.modules)
        if program.windows:
            names = sorted(EXPORTS.get("kernel32" if stem == "kernelbase" else stem, ()))
            first = program.stubs_for(names) - base
            targets = list(range(first, first + STUB_SIZE * len(names), STUB_SIZE))
            table = _export_table(names, targets, process.memory.word, f"{stem.upper()}.dll", base)
            process.memory.load(base, table)
    return program.modules[stem]


class Loaded(list[str]):
    """The libraries in the loader's lists."""

    def __init__(self) -> None:
        super().__init__(["ntdll", "kernel32", "kernelbase"])


def unicode_string(process: Process, text: str) -> bytes:
    content = to_bytes(text, wide=True)
    lengths = len(content) | len(content) + 2 << 16
    return process.memory.pack([lengths, process.store(content + bytes(2))])


def list_libraries(process: Process) -> int:
    """Write PEB_LDR_DATA and its three rings of LDR_DATA_TABLE_ENTRY, and give its address."""
    memory, stems = process.memory, process.state(Loaded)
    if "loader" not in process.values:
        imported = (_stem(library) for library, _ in process.program.image.imports.values())
        stems += [s for s in dict.fromkeys(imported) if s in EXPORTS and s not in stems]
    images = [(memory.start, own_path(process))]
    for stem in stems:
        name = f"{stem.upper()}.DLL" if stem == "kernel32" else f"{stem}.dll"
        images.append((module(process, stem), f"C:\\Windows\\System32\\{name}"))
    entries = []
    for base, path in images:
        names = unicode_string(process, path) + unicode_string(process, path.rpartition("\\")[2])
        entries.append(
            process.store(memory.pack([0] * 6 + [base, 0, MODULE_SIZE]) + names + bytes(64))
        )
    loader = process.cell("loader")
    # The order of initialisation leaves out the program, and has kernelbase before kernel32.
    orders = entries, entries, [entries[1], entries[3], entries[2], *entries[4:]]
    for index, order in enumerate(orders):
        ring = [at + 2 * index * memory.word for at in (loader + 8 + memory.word, *order)]
        for place, link in enumerate(ring):
            memory.load(link, memory.pack([ring[(place + 1) % len(ring)], ring[place - 1]]))
    return loader


@MODELS.add("LoadLibrary* LoadLibraryEx* dlopen")
def load_library(c: Call, name: int) -> int:
    if c.text(name) == own_path(c.process):
        return c.memory.start
    stem = _stem(c.use_text("library", name))
    if stem and stem not in EXPORTS and not _ORDINARY.match(stem) and c.choose():
        return c.fail(_NOT_FOUND)
    if c.windows and stem in EXPORTS and stem not in c.process.state(Loaded):
        c.process.state(Loaded).append(stem)
        list_libraries(c.process)
    c.process.values["library", stem] = 1
    return module(c.process, stem)


@MODELS.add("GetModuleHandle*")
def module_handle(c: Call, name: int) -> int:
    if not name and c.process.program.library:
        return module(c.process, "the program that loaded it")
    if not name or _stem(c.text(name)) == _stem(own_path(c.process)):
        return c.memory.start
    stem = _stem(c.text(name))
    loaded = stem in EXPORTS or _ORDINARY.match(stem) or ("library", stem) in c.process.values
    return module(c.process, stem) if loaded else c.fail(_NOT_FOUND)


@MODELS.add("GetModuleHandleEx*")
def module_handle_ex(c: Call, flags: U32, name: int, out: int) -> int:
    handle = c.memory.start if flags & 4 else module_handle(c, name)  # 4: from an address
    c.memory.put(out, handle)
    return bool(handle)


@MODELS.add("GetProcAddress dlsym dlvsym")
def find_function(c: Call, handle: int, name: int) -> int:
    program = c.process.program
    stem = next((stem for stem, base in program.modules.items() if base == handle), "")
    text = c.use_text("function", name) if name >> 16 else ordinal_name(f"{stem}.dll", f"#{name}")
    if handle == c.memory.start or text.startswith("wine_"):
        return program.exports.get(text, 0)
    # A name that a system library is not known to have may be new, or a test for an emulator.
    if stem in EXPORTS and program.lookup(text).stack_words is None and c.choose():
        return c.fail(_NO_SUCH_FUNCTION)
    return program.stub(text)


@MODELS.add("^LdrLoadDll", "_ _ name out")
def load_native(c: Call, name: int, out: int) -> int:
    c.memory.put(out, load_library(c, c.memory.number(name + c.word)))
    return 0


@MODELS.add("LdrGetProcedureAddress")
def find_native(c: Call, handle: int, name: int, ordinal: U32, out: int) -> int:
    c.memory.put(out, find_function(c, handle, c.memory.number(name + c.word) if name else ordinal))
    return 0


@MODELS.add("RtlInitAnsiString RtlInitString ^RtlInitUnicodeString")
def counted_string(c: Call, out: int, text: int) -> None:
    size = len(c.raw(text)) if text else 0
    c.write(out, c.memory.pack([size | size + c.width << 16, text]))


@MODELS.add("GetModuleFileName*", "_ buffer size")
@MODELS.add("GetModuleFileNameEx*", "_ _ buffer size")
@MODELS.add("GetProcessImageFileName*", "_ buffer size")
def module_path(c: Call, buffer: int, size: U32) -> int:
    return c.put_text(buffer, own_path(c.process), size)


@MODELS.add("QueryFullProcessImageName*", "_ _ buffer size")
def process_path(c: Call, buffer: int, size: int) -> int:
    c.memory.put(size, module_path(c, buffer, c.memory.number(size, 4)), 4)
    return 1


@MODELS.add("get_pgmptr ^get_wpgmptr")
def program_pointer(c: Call, out: int) -> int:
    c.memory.put(out, c.new_text(own_path(c.process)))
    return 0
