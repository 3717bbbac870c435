"""One unicorn engine, run in short slices that end at a call, a special instruction or a count."""

import ctypes
import re
from collections.abc import Collection
from typing import TYPE_CHECKING, NamedTuple

from unicorn import (
    UC_HOOK_BLOCK,
    UC_HOOK_CODE,
    UC_HOOK_INTR,
    UC_HOOK_MEM_INVALID,
    UC_HOOK_MEM_WRITE,
)
from unicorn import unicorn_const as codes
from unicorn.unicorn_py3.arch import arm64, intel  # noqa: F401  (loaded at first use otherwise)
from unicorn.unicorn_py3.unicorn import Uc, UcError, uclib

from luduan_tools.emulation.cpu.blocks import Block, Branch, Instruction, decode, operand
from luduan_tools.emulation.cpu.conventions import Convention, Registers
from luduan_tools.emulation.cpu.memory import PAGE, STUB_SIZE, STUBS, Cause, Fault, Memory, Trap

if TYPE_CHECKING:
    from luduan_tools.emulation.trace import Tracer

SLICE = 10_000  # instructions
_SLOWER = 20  # how much more a slice costs in a loop of slow instructions
_HOT = 1_500  # visits after which a block runs unwatched, 50 times as fast
_MAX_UNWATCHED = 48  # ranges
_PROBED, _WATCHED = 3, 40  # visits to a branch whose operands are recorded
_MAX_SPECIAL = 1_000
_MAX_GUARDS = 32
_REWRITE = 800  # steps for a write to code that has been translated
_CODE_CACHE = 16 << 20  # unicorn's default of 1 GiB is more than the sandbox allows

_FAULTS = {
    codes.UC_ERR_READ_UNMAPPED: "it read memory that is not there",
    codes.UC_ERR_WRITE_UNMAPPED: "it wrote to memory that is not there",
    codes.UC_ERR_WRITE_PROT: "it wrote to read-only memory",
    codes.UC_ERR_FETCH_UNMAPPED: "it jumped to memory that is not there",
    codes.UC_ERR_FETCH_PROT: "it jumped to memory that is not code",
    codes.UC_ERR_INSN_INVALID: "it met an instruction that the emulator lacks",
}
_CAUSES = {
    codes.UC_ERR_READ_UNMAPPED: Cause.READ,
    codes.UC_ERR_WRITE_UNMAPPED: Cause.WRITE,
    codes.UC_ERR_WRITE_PROT: Cause.WRITE,
}
_UD2 = b"\x0f\x0b"
# On x86 and on ARM64: the zero flag, and the carry and sign flags.
_FLAGS = ((0x40, 0x81), (1 << 30, 0b1010 << 28))

Visit = tuple[int, int]  # a branch's address, and how many times it has been met


class Probe(NamedTuple):
    """What a branch compared, and where it went."""

    branch: Branch
    left: int
    right: int
    went: int


class Interrupt(NamedTuple):
    number: int


class Machine:
    def __init__(self, convention: Convention, start: int, end: int, moved: bool) -> None:
        self.convention = convention
        architecture, mode, model = convention.engine
        self.uc = Uc(architecture, mode, model)
        self.uc.ctl_set_tcg_buffer_size(_CODE_CACHE)
        self.memory = Memory(self.uc, start, end, convention.word, moved)
        self.blocks: dict[int, Block] = {}
        self.visits: dict[int, int] = {}
        self.probes: dict[Visit, Probe] = {}
        self.watched: Collection[int] = ()
        self.forced: Collection[Visit] = ()
        self.observer: Tracer | None = None
        self.steps = 0  # the work done, in units of about one visit to a block
        self.last = 0  # the latest block
        self._sizes: dict[int, int] = {}
        self._special: dict[int, Instruction] = {}
        self._unwatched: list[tuple[int, int]] = []
        self._guards: dict[int, int] = {}
        self._written_code = set[int]()
        self._slow: list[range] = []
        self._hooks: list[int] = []
        self._pending: tuple[Branch, int] | None = None
        self._latest: Probe | None = None
        self._stop: int | Instruction | Interrupt | None = None
        self._midway = False
        self._selects: tuple[tuple[int, Branch], ...] = ()
        self._skip = 0  # a block that is only the rest of one already counted
        self._cell = ctypes.c_uint64()
        self._at_cell = ctypes.byref(self._cell)
        self._stubs = range(self.memory.stubs, self.memory.stubs + STUB_SIZE * STUBS)
        self.uc.hook_add(UC_HOOK_INTR, lambda _, number, __: self._halt(Interrupt(number)))
        self._refused = 0  # the address of the latest access that failed
        self.uc.hook_add(UC_HOOK_MEM_INVALID, self._on_refusal)
        self._watch()

    def get(self, register: int) -> int:
        # The binding's own accessors cost five times as much, and every call needs several.
        self._cell.value = 0
        uclib.uc_reg_read(self.uc._uch, register, self._at_cell)
        return self._cell.value

    def set(self, register: int, value: int) -> None:
        self._cell.value = value
        uclib.uc_reg_write(self.uc._uch, register, self._at_cell)

    def widened(self, name: str) -> str:
        """The x86-64 register of which this is the lower half, or else the same."""
        return re.sub(r"^e(..)$|^r(\d+)d$", r"r\1\2", name) if self.convention.word == 8 else name

    def put(self, name: str, value: int) -> None:
        """Set a register as an instruction would: on x86-64, the lower half clears the upper."""
        whole = self.widened(name)
        self.set(self.convention.registers[whole], value if whole == name else value & 0xFFFF_FFFF)

    def snapshot(self) -> Registers:
        cpu = self.convention
        self.steps += 60
        plain = {register: self.get(register) for register in (*cpu.general, cpu.pc, cpu.flags)}
        return plain | {register: self.uc.reg_read(register) for register in cpu.vectors}

    def restore(self, registers: Registers) -> None:
        self.steps += 2 * len(registers)
        for register, value in registers.items():
            self.uc.reg_write(register, value)

    def report(self, place: tuple[int, int], writes: bool) -> None:
        """Tell the observer of memory that an instruction emulated in Python touches."""
        if self.observer:
            self.observer.touch(*place, writes)

    def reset(self) -> None:
        memory = self.memory
        if memory.made_code:
            for address in [address for address in self.blocks if memory.is_writable(address)]:
                del self.blocks[address]
            self._written_code.clear()
            self._unwatched = [part for part in self._unwatched if not memory.is_writable(part[0])]
            self._watch()
            while self._guards:
                self.uc.hook_del(self._guards.popitem()[1])
            self.uc.ctl_flush_tb()
            memory.made_code = False
        self.steps += 300 + memory.reset() // 2048
        self.visits, self.probes, self._midway = {}, {}, False
        self._pending = self._latest = None
        self._selects = ()

    def run(self, pc: int) -> int | Instruction | Interrupt | None:
        """Go on from `pc`, up to an address to go on from or call, or to something to emulate.

        None means that the slice ran out.
        """
        if self.observer:
            self.observer.between_slices(self._midway)
        self._stop = None
        selects, self._selects = self._selects, ()
        for count, select in selects:  # a block is stepped through, to see what these compare
            self._skip = pc
            self._start(pc, count)
            if self._stop is not None:
                return self._stop
            self._skip = pc = select.address
            self._select(select)
        self._start(pc, SLICE)
        if self._stop is not None:
            # The count is lost at a stop, so unwatched code is charged for half a slice.
            self.steps += 12 + (self._slice_cost // 2 if self._unwatched else 0)
            return self._stop
        if not (pc := self.get(self.convention.pc)):
            raise Fault("it called a null pointer")
        self.steps += self._slice_cost * (_SLOWER if any(pc in part for part in self._slow) else 1)
        self._midway = True
        self._unwatch_hot_code()
        return None

    @property
    def stepping(self) -> bool:
        """Whether it stopped only to go through a block in pieces."""
        return bool(self._selects)

    @property
    def _slice_cost(self) -> int:
        """Unicorn looks through every hook on code at each instruction."""
        return SLICE // 50 * (10 + len(self._special)) // 10

    def _start(self, pc: int, count: int) -> None:
        try:
            self.uc.emu_start(pc, 0, 0, count)
        except UcError as error:
            if self._stop is None:
                raise self._fault(error.errno) from None
        finally:
            self._skip = 0

    def _fault(self, error: int) -> Fault:
        self._pending, self._selects = None, ()
        text = _FAULTS.get(error, "the processor raised an exception")
        if error in _CAUSES:
            return Trap(text, _CAUSES[error], self._refused)
        pc = self.get(self.convention.pc)
        if self.memory.is_code(pc) and self.memory.read(pc, 2) == _UD2:
            return Trap("the program raised an exception", Cause.UNDEFINED, pc)
        return Fault(text)

    def _on_refusal(self, _: Uc, __: int, address: int, *___: object) -> bool:
        self._refused = address
        return False

    def _select(self, select: Branch) -> None:
        visit = select.address, self.visits[self.last]
        self.steps += 15
        context = select.compared_at, self.convention, self.memory, self.get
        left, right = operand(select.left, *context), operand(select.right, *context)
        if visit in self.forced:
            (zero, order), flags = _FLAGS[bool(self.convention.link)], self.convention.flags
            self.set(flags, self.get(flags) ^ (zero if select.equality else order))
        elif left is not None and right is not None:
            holds = left == right if select.equality else left < right
            self.probes[visit] = Probe(
                select, left, right, select.target if holds else select.following
            )

    def block_at(self, address: int) -> Block:
        """The start of a block that may never have been run."""
        if address in self.blocks:
            return self.blocks[address]
        size = 48 if self.memory.is_code(address) and self.memory.is_code(address + 48) else 0
        listing = decode(self.convention, self.memory, address, size).instructions
        ends = (n for n, row in enumerate(listing) if row[2].removeprefix("notrack ")[0] in "jb")
        return Block(listing[: next(ends, len(listing)) + 1], None)

    def _halt(self, why: int | Instruction | Interrupt) -> None:
        self._stop = why
        self.uc.emu_stop()

    def _on_block(self, _: Uc, address: int, size: int, __: None) -> None:
        if address == self._skip:
            self._skip = 0
            return
        if self._pending and self._probe(address):
            return
        if address in self._stubs:
            self._halt(address)
            return
        count = self.visits.get(address, 0) + 1
        self.steps += 1
        if count <= _WATCHED or self.observer:
            if self._midway and address not in self.blocks:
                self._midway = False  # the rest of a block that a slice cut in two
                return
            if self.observer and not self.observer.looking:
                self._midway = False
                self._halt(address)
                return
            block = self.blocks.get(address) or self._learn(address, size)
            if block is None:
                return
            branch = block.branch
            if branch and (count <= _PROBED or branch.address in self.watched):
                self._pending = branch, count
            if self.observer:
                self.observer.enter(address, block)
            if block.selects and count <= _PROBED:
                self._selects = block.selects
                self._halt(address)
        self._midway = False
        self.visits[address] = count
        self.last = address

    def _learn(self, address: int, size: int) -> Block | None:
        """Decode a block. None means that it must be translated again first."""
        block = self.blocks[address] = decode(self.convention, self.memory, address, size)
        self._sizes[address] = size
        self.steps += 60 + 8 * len(block.instructions)
        if self.memory.is_writable(address):
            self.memory.made_code = True
            self._guard(address - address % PAGE)
            self._written_code.update(range(address, address + size))
        fresh = [row for row in block.special if self._special.get(row[0]) != row]
        if not fresh:
            return block
        if len(self._special) > _MAX_SPECIAL:
            del self.blocks[address]
            raise Fault("it has too many instructions that the emulator lacks")
        for row in fresh:
            if row[0] not in self._special:
                self.uc.hook_add(UC_HOOK_CODE, self._on_special, None, row[0], row[0])
            self._special[row[0]] = row
        self.uc.ctl_remove_cache(address, address + size + 1)
        self._halt(address)
        return None

    def _guard(self, page: int) -> None:
        """Charge for writes to a page of running code, which must then be translated again."""
        if page not in self._guards and len(self._guards) < _MAX_GUARDS:
            place = page, page + PAGE - 1
            self._guards[page] = self.uc.hook_add(UC_HOOK_MEM_WRITE, self._on_rewrite, None, *place)

    def _on_rewrite(self, _: Uc, __: int, address: int, *___: object) -> None:
        self.steps += _REWRITE if address in self._written_code else 5

    def _on_special(self, _: Uc, address: int, __: int, ___: None) -> None:
        self.steps += 10 + len(self._special) // 50
        self._halt(self._special[address])

    def _probe(self, went: int) -> bool:
        """Record the branch just taken, and say whether the run was sent the other way."""
        assert self._pending
        (branch, count), self._pending = self._pending, None
        if went not in (branch.target, branch.following):
            return False
        visit = branch.address, count
        if visit in self.forced:
            self._halt(branch.target + branch.following - went)
            return True
        self.steps += 4
        context = branch.compared_at, self.convention, self.memory, self.get
        left, right = operand(branch.left, *context), operand(branch.right, *context)
        if not branch.left and self._latest and self._latest.went == self.last:
            # It tests the flags that the branch before it left.
            earlier, left, right, _ = self._latest
            branch = branch._replace(left=earlier.left, right=earlier.right)
        self._latest = None
        if left is not None and right is not None:
            self._latest = self.probes[visit] = Probe(branch, left, right, went)
        return False

    def _unwatch_hot_code(self) -> None:
        self.steps += len(self.visits) // 20
        hot = [address for address, count in self.visits.items() if count > _HOT]
        if not hot or len(self._unwatched) >= _MAX_UNWATCHED:
            return
        # Blocks that take turns with a hot one are nearly as hot.
        warm = [address for address, count in self.visits.items() if count > _HOT // 4]
        ranges: list[tuple[int, int]] = []
        for start, end in sorted(self._unwatched + [(a, a + self._sizes[a]) for a in warm]):
            if ranges and start <= ranges[-1][1]:
                start, earlier = ranges.pop()
                end = max(end, earlier)
            ranges.append((start, end))
        for address in warm:
            self.visits[address] = _WATCHED
            if self.block_at(address).slow:
                self._slow.append(range(address, address + self._sizes[address]))
        self._unwatched = ranges
        self._watch()
        self.uc.ctl_flush_tb()
        self.steps += 20 * len(self.visits)

    def _watch(self) -> None:
        for hook in self._hooks:
            self.uc.hook_del(hook)
        edges = [0, *(edge for pair in self._unwatched for edge in pair), 1 << 64]
        self._hooks = [
            self.uc.hook_add(UC_HOOK_BLOCK, self._on_block, None, start, end - 1)
            for start, end in zip(edges[::2], edges[1::2], strict=True)
        ]
