"""The parts of libstdc++'s lists, maps and threads that are not in its headers."""

from luduan_tools.emulation.apis.models import Models
from luduan_tools.emulation.apis.threads import create_thread
from luduan_tools.emulation.call import Call
from luduan_tools.emulation.cpu.memory import Fault
from luduan_tools.emulation.process import Routine, Thread, after

MODELS = Models()

_PARENT, _LEFT, _RIGHT = 1, 2, 3  # words of a tree's node, after its colour
_BLACK = 1  # only the header is red, which is how an iterator knows the end
_MAX_DEPTH = 10_000


def _link(c: Call, node: int, which: int) -> int:
    c.process.machine.steps += 1
    return c.memory.number(node + which * c.word)


@MODELS.add("std::tree_insert")
def insert(c: Call, left: int, node: int, parent: int, header: int) -> None:
    """The tree is not balanced, which changes nothing but its speed."""
    side = _LEFT if left & 0xFF else _RIGHT
    c.write(node, c.memory.pack([_BLACK, parent, 0, 0]))
    if parent == header:
        c.write(header + c.word, c.memory.pack([node] * 3))
        return
    c.memory.put(parent + side * c.word, node)
    if _link(c, header, side) == parent:
        c.memory.put(header + side * c.word, node)


@MODELS.add("std::tree_increment std::tree_decrement")
def neighbour(c: Call, node: int) -> int:
    ahead, behind = (_RIGHT, _LEFT) if c.name.endswith("increment") else (_LEFT, _RIGHT)
    if c.memory.number(node, 4) != _BLACK:
        return _link(c, node, _RIGHT)
    below = _link(c, node, ahead)
    for _ in range(_MAX_DEPTH):
        following = _link(c, below, behind) if below else _link(c, node, _PARENT)
        if below and not following:
            return below
        if below:
            below = following
        elif c.memory.number(following, 4) != _BLACK or _link(c, following, ahead) != node:
            return following
        else:
            node = following
    raise Fault("it walks a map that is too deep")


@MODELS.add("std::list_hook")
def hook(c: Call, node: int, following: int) -> None:
    before = _link(c, following, 1)
    c.write(node, c.memory.pack([following, before]))
    c.memory.put(before, node)
    c.memory.put(following + c.word, node)


@MODELS.add("std::list_unhook")
def unhook(c: Call, node: int) -> None:
    following, before = _link(c, node, 0), _link(c, node, 1)
    c.memory.put(before, following)
    c.memory.put(following + c.word, before)


@MODELS.add("std::thread_start")
def start(c: Call, thread: int, holder: int) -> None:
    """The third method of the state is the one that runs it."""
    state = c.memory.number(holder)
    c.memory.put(holder, 0)
    c.memory.put(thread, create_thread(c, _link(c, _link(c, state, 0), 2), state))


@MODELS.add("std::thread_join std::thread_detach")
def release(c: Call, thread: int) -> Routine | None:
    running = c.process.find(c.memory.number(thread), Thread)
    c.memory.put(thread, 0)
    return after(running, 0) if c.name.endswith("join") else None
