"""A program loaded into the machine and linked to the models, ready for any number of runs."""

import re
from functools import cached_property

from luduan_tools.emulation.apis.table import Api, lookup
from luduan_tools.emulation.call import to_bytes
from luduan_tools.emulation.cpu import threads
from luduan_tools.emulation.cpu.blocks import Instruction
from luduan_tools.emulation.cpu.conventions import CONVENTIONS
from luduan_tools.emulation.cpu.machine import Machine
from luduan_tools.emulation.cpu.memory import MAX_IMAGE, PAGE, STUB_SIZE, STUBS, Fault, aligned
from luduan_tools.emulation.unwinding import dwarf
from luduan_tools.programs.elf_layout import PT_DYNAMIC, PT_INTERP, Elf
from luduan_tools.programs.elf_linking import Linking, Tag
from luduan_tools.programs.image import Image
from luduan_tools.programs.pe.layout import Directory, Pe

_LOWEST, _BIAS = 0x10000, 0x40_0000  # where a program that can be anywhere is put
_ELSEWHERE = {32: 0x0D37_0000, 64: 0x7E5B_1D37_0000}  # and where, once it is moved
_DLL, _DYNAMIC_BASE, _ET_DYN, _DF_1_PIE = 0x2000, 0x40, 3, 0x800_0000
_MAX_VARIABLES = 200

# Imports that are variables.
_DATA = frozenset(
    """stdin stdout stderr environ __environ optarg optind opterr optopt __stack_chk_guard __sF
    __progname __progname_full program_invocation_name program_invocation_short_name
    __libc_single_threaded _ZSt4cout _ZSt4cerr _ZSt4clog _iob _acmdln _wcmdln __initenv
    __winitenv _fmode _commode __mb_cur_max _adjust_fdiv _environ _wenviron __argc __argv
    _pctype""".split()  # noqa: SIM905
)
# A static program carries these, but they would need a whole system around them.
_REPLACED = """getaddrinfo freeaddrinfo gethostbyname getenv secure_getenv system pthread_create
    pthread_join pthread_detach dlopen dlsym getpwuid curl_global_init curl_easy_init
    curl_easy_setopt curl_easy_perform curl_easy_cleanup curl_slist_append"""
_VARIABLE = re.compile(rb"(?<![!-~])[A-Z][A-Z0-9_]{3,40}(?=\0)")
_WIDE_VARIABLE = re.compile(rb"(?<![!-~]\0)[A-Z]\0(?:[A-Z0-9_]\0){3,40}(?=\0\0)")
_RUNTIME_VARIABLE = re.compile(
    r"(?:LD|LC|MALLOC|GLIBC|GCONV|RES|RESOLV|RUST)_|LANG|LOCPATH|NLSPATH|TZ|LOCALDOMAIN|HOSTALIASES"
    r"|E[A-Z0-9]+$|[A-F0-9]+$|A[TUVW][A-Z]*$"  # names of errors; digits; a prologue's bytes
)


class Program:
    """Addresses in memory are `bias` more than those in the file, which are the ones reported.

    All worlds share one layout, so that code is translated once. A program that is `moved` has
    another: all that a real system may put elsewhere or number differently is changed.
    """

    def __init__(self, data: bytes, image: Image, moved: bool = False) -> None:
        self.moved = moved
        self.data, self.image, self.windows = data, image, image.format == "pe"
        if (image.architecture, self.windows) not in CONVENTIONS or image.file.order != "<":
            raise Fault(f"{image.architecture} code is not emulated; x86, x86-64 and ARM64 are")
        convention = CONVENTIONS[image.architecture, self.windows]
        self.bias = _BIAS * (image.base < _LOWEST and not self.windows)
        start = image.base - image.base % PAGE
        if moved and self._is_movable():
            self.bias = _ELSEWHERE[image.bits] + 9 * PAGE * (not self.windows) - start
        start += self.bias
        end = self.bias + max(s.address + max(s.size, s.virtual_size) for s in image.segments)
        if end - start > MAX_IMAGE:
            raise Fault(f"its image is larger than the limit of {MAX_IMAGE >> 20} MiB")
        if (
            start < _LOWEST
            or end >> min(8 * convention.word, 47)
            or image.bits != 8 * convention.word
        ):
            raise Fault("its headers put it where no program can be loaded")
        self.machine = Machine(convention, start, aligned(end + 1), moved)
        self.memory = self.machine.memory
        self.stubs = range(self.memory.stubs, self.memory.stubs + STUB_SIZE * STUBS)
        self.modules: dict[str, int] = {}  # the headers of libraries, which runs share
        self.endless: set[int] = set()  # calls in loops that were seen not to end
        self.data_symbols: dict[str, int] = {}
        self._names: list[str] = []
        self._stubs: dict[str, int] = {}
        self._apis: dict[int, Api] = {}
        self._sites: dict[int, int] = {}
        self._leading: dict[int, list[Instruction]] = {}
        self.stubs_for(["nothing"] * 37 * moved)
        self.resume = self.stub("the end of a callback")
        self.library, self.static = self._kind()
        self._load()
        threads.prepare(self.machine)
        self.memory.remember()
        self.context = self.machine.uc.context_save()

    lookup = staticmethod(lookup)

    def _is_movable(self) -> bool:
        file = self.image.file
        if not isinstance(file, Pe):
            return bool(self.bias)
        chosen = file.parsed.OPTIONAL_HEADER.DllCharacteristics & _DYNAMIC_BASE
        return bool(
            file.directories[Directory.RELOCATIONS][1] and (chosen or file.characteristics & _DLL)
        )

    def _kind(self) -> tuple[bool, bool]:
        file = self.image.file
        if isinstance(file, Pe):
            return bool(file.characteristics & _DLL), False
        assert isinstance(file, Elf)
        types = {header.type for header in file.program_headers}
        if PT_INTERP in types:
            return False, False
        shared = file.type == _ET_DYN and PT_DYNAMIC in types
        library = shared and not Linking(file).tags.get(Tag.FLAGS_1, 0) & _DF_1_PIE
        return library, not library

    def _load(self) -> None:
        image, memory, bias = self.image, self.memory, self.bias
        if sum(segment.size for segment in image.segments) > 2 * MAX_IMAGE:
            raise Fault("its sections overlap, and add up to more than can be loaded")
        for segment in image.segments:
            memory.load(segment.address + bias, image.content(segment))
        # A static program relocates itself.
        pointers = image.relocations if not self.static and (bias or not self.windows) else {}
        if isinstance(image.file, Pe):  # Windows corrects the header too
            place = image.file.parsed.OPTIONAL_HEADER.get_field_absolute_offset("ImageBase")
            pointers = pointers | {image.file.base + place: image.file.base}
        words = {place: value + bias for place, value in pointers.items()}
        words |= {slot: self._import(name) for slot, (_, name) in image.imports.items()}
        for place, value in words.items():
            if memory.start <= place + bias <= memory.end - memory.word:
                memory.load(place + bias, memory.pack([value]))
        self.data_symbols |= {n: at for n, at in self.exports.items() if n in _DATA}
        for name in _REPLACED.split() if self.static else ():
            if image.is_code(address := image.symbols.get(name, 0)):
                memory.load(address + bias, self._jump(self.stub(name)))
        for segment in image.segments:
            memory.permit(
                segment.address + bias, max(segment.size, segment.virtual_size), segment.flags
            )

    def _import(self, name: str) -> int:
        if name not in _DATA:
            return self.stub(name)
        if name not in self.data_symbols:
            self.data_symbols[name] = self.memory.reserve(1024)
        return self.data_symbols[name]

    def _jump(self, target: int) -> bytes:
        if self.machine.convention.link:  # movz x16; movk x16, lsl 16; br x16
            words = 0xD2800010 | (target & 0xFFFF) << 5, 0xF2A00010 | target >> 16 << 5, 0xD61F0200
            return self.memory.pack(words, 4)
        return b"\x68" + target.to_bytes(4, "little") + b"\xc3"  # push; ret

    def stubs_for(self, names: list[str]) -> int:
        """The first of a row of addresses at which these functions can be called."""
        if len(self._names) + len(names) > STUBS:
            raise Fault(f"it uses more than {STUBS:,} functions of libraries")
        first = self.stubs[STUB_SIZE * len(self._names)]
        ret = b"\xc0\x03\x5f\xd6" * 2 if self.machine.convention.link else b"\xc3" * STUB_SIZE
        self.memory.load(first, ret * len(names))
        self._names += names
        return first

    def stub(self, name: str) -> int:
        if name not in self._stubs:
            self._stubs[name] = self.stubs_for([name])
        return self._stubs[name]

    def api_at(self, stub: int) -> Api:
        if stub not in self._apis:
            index = (stub - self.stubs.start) // STUB_SIZE
            if index >= len(self._names):
                raise Fault("it jumped to memory that is not code")
            self._apis[stub] = lookup(self._names[index])
        return self._apis[stub]

    def site_before(self, back: int) -> int:
        """The address of the call that returns to `back`."""
        if back not in self._sites:
            machine = self.machine
            recent = (machine.blocks.get(at) for at in reversed(machine.visits))
            block = next((b for b in recent if b and sum(b.last[:2]) == back), None)
            # A jump from a callback leaves no call of its own.
            block = block or machine.blocks.get(machine.last)
            site = (block.last[0] if block else back) - self.bias
            if back == self.resume:
                return site
            self._sites[back], self._leading[site] = site, block.instructions if block else []
        return self._sites[back]

    def leading_to(self, site: int) -> list[Instruction]:
        return self._leading.get(site, [])

    def popped(self, api: Api, site: int, back: int) -> int:
        """How many words of arguments a call takes off the stack."""
        if not self.windows or self.memory.word == 8:
            return 0
        if api.stack_words is not None:
            return api.stack_words
        # GCC puts back what the callee took; MSVC takes off what the callee left.
        following = self.machine.block_at(back).instructions[:4]
        for *_, name, operands in following:
            if name in ("sub", "add") and re.fullmatch(r"esp, (?:0x\w+|\d)", operands):
                return int(operands[5:], 0) // 4 if name == "sub" else 0
        if following and following[0][2:] == ("pop", "ecx"):
            return 0
        # When it is short of room, GCC does that with pushes.
        stores = any(row[3].startswith("dword ptr [esp") for row in self.leading_to(site))
        listing = following if stores else self.leading_to(site)
        return sum(row[2] == "push" and row[3] != "ebp" for row in listing)

    def is_function(self, address: int) -> bool:
        """Whether a pointer is to the start of code, and not to a constant kept beside it."""
        if not self.memory.is_code(address):
            return False
        linked = address - self.bias
        if linked in self.image.functions:
            return True
        in_text = any(0 <= linked - piece.address < piece.size for piece in self.image.code)
        text = self.memory.string(address, 1, 6).replace(b"\0", b"")
        looks_like_text = text.isascii() and text.decode().isprintable()
        return in_text and self.windows and self.memory.word == 4 and not looks_like_text

    def stores(self, address: int, text: str) -> bool:
        """Whether the file has this text at an address, narrow or wide."""
        if not self.memory.start <= address < self.memory.end:
            return False
        stored = self.image.read(address - self.bias, 4 * len(text) + 2)
        return stored.startswith((to_bytes(text), to_bytes(text, wide=True)))

    @cached_property
    def exports(self) -> dict[str, int]:
        return {name: address + self.bias for name, address in self.image.exports.items()}

    @cached_property
    def initialisers(self) -> list[int]:
        return [address + self.bias for address in self.image.initialisers[:4096]]

    @cached_property
    def imported(self) -> frozenset[str]:
        return frozenset(name for _, name in self.image.imports.values())

    @cached_property
    def android(self) -> bool:
        return not self.windows and b"\0libc.so\0" in self.data[: 1 << 20]

    @cached_property
    def frame_entries(self) -> list[tuple[int, int, int]]:
        return dwarf.entries(self)

    @cached_property
    def musl(self) -> bool:
        return b"ld-musl-" in self.data[:PAGE]

    @cached_property
    def own_getenv(self) -> bool:
        """Whether its C runtime is linked in, where the models do not see a variable looked up."""
        if self.windows:
            return not self.imported.isdisjoint({"GetEnvironmentStringsW", "GetEnvironmentStrings"})
        return self.static and "getenv" not in self.image.symbols

    @cached_property
    def variable_names(self) -> list[str]:
        """Its strings that could be the names of environment variables."""
        pieces = [s for s in self.image.sections or self.image.segments if s.flags[1:] == "--"]
        text = b"\0\0".join(map(self.image.content, pieces or self.image.segments))[: 4 << 20]
        found = [*_VARIABLE.findall(text), *_WIDE_VARIABLE.findall(text)]
        names = dict.fromkeys(name.replace(b"\0", b"").decode() for name in found)
        likely = sorted(names, key=lambda name: "_" not in name)
        return [name for name in likely if not _RUNTIME_VARIABLE.match(name)][:_MAX_VARIABLES]
