"""A method's basic blocks, its loops, and an order in which paths meet before they go on."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from math import inf
from typing import Any

from luduan_tools.android.dalvik.decoding import Instruction, instruction_at, switch_table
from luduan_tools.android.dalvik.program import Method
from luduan_tools.android.dex import opcodes

Rank = tuple[float, ...]

EXIT = -1
RETURNS, GOTOS, SWITCHES, IFS = map(opcodes.opcodes, ("0e-11", "28-2a", "2b 2c", "32-3d"))
THROW = 0x27
_ENDS = frozenset([*RETURNS, *GOTOS, *SWITCHES, *IFS, THROW])
# Calls, casts and indexing.
_FALLIBLE = frozenset([*opcodes.INVOKES, *opcodes.opcodes("1f 44-51 fc fd")])


@dataclass(slots=True, eq=False)
class Block:
    start: int
    instructions: list[Instruction]
    successors: list[int]
    handlers: list[tuple[str | None, int]]
    steps: list[Callable[..., Any]] = field(default_factory=list)  # compiled at the first visit
    catchers: list[int] | None = None


@dataclass(slots=True)
class Loop:
    blocks: set[int]
    tests: set[int]  # the blocks that hold its `while` or `for` condition


class Body:
    """Only what control can reach is decoded, so junk after a `goto` does no harm."""

    def __init__(self, method: Method) -> None:
        dex = method.owner.dex
        self.registers, self.arguments, self.units = dex.code(method.code_at)
        self._tries = list(dex.tries(method.code_at))
        self._decoded: dict[int, tuple[Instruction, list[int]]] = {}
        handlers = {to for one in self._tries for _, to in one.handlers}
        self._leaders = {0, *handlers}
        self._leaders.update(edge for one in self._tries for edge in (one.start, one.end))
        pending = [0, *handlers]
        while pending:
            if (at := pending.pop()) not in self._decoded:
                instruction = instruction_at(self.units, at)
                following = self._following(instruction)
                self._decoded[at] = instruction, following
                pending += following
                # What may throw ends its block, so that its handler can be explored.
                if instruction.opcode in _ENDS or (
                    instruction.opcode in _FALLIBLE and self._handlers(at)
                ):
                    self._leaders.update(following)
        self.instructions = [self._decoded[at][0] for at in sorted(self._decoded)]
        self.blocks = {at: self._block(at) for at in self._leaders if at in self._decoded}

    def _following(self, instruction: Instruction) -> list[int]:
        opcode = instruction.opcode
        if opcode not in _ENDS:
            return [instruction.next]
        if opcode in SWITCHES:
            return list(
                dict.fromkeys([instruction.next, *switch_table(self.units, instruction).values()])
            )
        if opcode in IFS:
            return [instruction.next, instruction.operands[-1]]
        return [instruction.operands[0]] if opcode in GOTOS else []

    def _handlers(self, at: int) -> list[tuple[str | None, int]]:
        return next((one.handlers for one in self._tries if one.start <= at < one.end), [])

    def _block(self, start: int) -> Block:
        instruction, following = self._decoded[start]
        instructions = [instruction]
        while instruction.opcode not in _ENDS and instruction.next not in self._leaders:
            instruction, following = self._decoded[instruction.next]
            instructions.append(instruction)
        return Block(start, instructions, following, self._handlers(start))

    def catchers(self, block: Block) -> list[int]:
        """The handlers that are no `finally`. D8 gives `catch (Throwable)` no class either."""
        if block.catchers is None:
            block.catchers = [
                to for kind, to in block.handlers if kind or self._recovers(block, to)
            ]
        return block.catchers

    def _recovers(self, block: Block, handler: int) -> bool:
        pending = [handler]
        seen: set[Block] = set()
        while pending:
            if (following := self.blocks[pending.pop()]) not in seen:
                if following.instructions[-1].opcode in RETURNS or (seen and following is block):
                    return True
                seen.add(following)
                pending += following.successors
        return False

    def _edges(self, at: int) -> list[int]:
        block = self.blocks[at]
        return block.successors + [to for _, to in block.handlers]

    @cached_property
    def _positions(self) -> dict[int, int]:
        """Reverse post-order."""
        done, seen, stack = [], {0}, [(0, iter(self._edges(0)))]
        while stack:
            if (to := next((to for to in stack[-1][1] if to not in seen), None)) is None:
                done.append(stack.pop()[0])
            else:
                seen.add(to)
                stack.append((to, iter(self._edges(to))))
        return {at: position for position, at in enumerate(reversed(done))}

    def is_back_edge(self, source: int, target: int) -> bool:
        return target != EXIT and self._positions[target] <= self._positions[source]

    @cached_property
    def loops(self) -> dict[int, Loop]:
        """By their heads, outer ones first."""
        sources: dict[int, list[int]] = {}
        for at in self._positions:
            for to in self._edges(at):
                sources.setdefault(to, []).append(at)
        loops = {}
        for head, position in self._positions.items():
            if latches := [at for at in sources.get(head, ()) if self.is_back_edge(at, head)]:
                blocks, pending = {head}, list(latches)
                while pending:
                    if (at := pending.pop()) not in blocks and self._positions[at] > position:
                        blocks.add(at)
                        pending += sources[at]
                loops[head] = Loop(blocks, self._tests(head, blocks, latches))
        return loops

    def _tests(self, head: int, blocks: set[int], latches: list[int]) -> set[int]:
        for _ in blocks:
            if len(following := self.blocks[head].successors) != 1:
                break
            head = following[0]
        if not blocks.issuperset(self.blocks[head].successors):
            return {head}
        return {at for at in latches if not blocks.issuperset(self.blocks[at].successors)}

    @cached_property
    def ranks(self) -> dict[int, Rank]:
        """Everything in a loop ranks before whatever follows the loop."""
        around: dict[int, list[float]] = {at: [] for at in self._positions}
        for head, loop in self.loops.items():
            for at in loop.blocks:
                around[at].append(self._positions[head])
        return {at: (*around[at], own) for at, own in self._positions.items()} | {EXIT: (inf,)}
