"""A slot's zygote: forks a confined child for each sample, and ends it on request.

After a fork, both processes must copy each page that they touch. So this runs little code.
"""

import gc
import os
import signal
import socket
import sys
from collections.abc import Mapping

from luduan_workers.sandbox import child, heap
from luduan_workers.sandbox.confine import Confinement, die_with_parent, fork
from luduan_workers.sandbox.wire import ORDER, Tag, Wire

COLLAPSE_AFTER = 30  # children. It takes about as long as it saves the next fifty

_FORK, _AUTOPSY, _OK, _KILL = Tag.FORK, Tag.AUTOPSY, Tag.OK, int(signal.SIGKILL)


def serve(
    connection: int, confinement: Confinement | None, assets: Mapping[str, object], warm: bool
) -> None:
    """This returns only in a child that has done."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    os.environ.clear()
    sys.meta_path.insert(0, child.Importer)
    spans = heap.spans()
    if confinement:
        confinement.restrict()
    wire = Wire(socket.socket(fileno=connection))
    childs_wire = Wire(wire.socket, reads_ahead=True)
    if warm:
        heap.reserve()
    children: dict[int, int] = {}  # process ids, by the supervisor's numbers
    while True:
        tag, payload, descriptors = wire.receive_with_descriptors()
        if tag is not _FORK:
            os.kill(pid := children.pop(int(payload)), _KILL)
            status = os.waitpid(pid, 0)[1]
            if tag is _AUTOPSY:
                wire.send(_OK, b"%d" % os.waitstatus_to_exitcode(status))
            continue
        number, offset, size, memory = ORDER.unpack(payload)
        if pid := fork():
            children[number] = pid
            for descriptor in descriptors:
                os.close(descriptor)
            if number == COLLAPSE_AFTER:
                heap.collapse(spans)
        else:
            die_with_parent()
            os.dup2(descriptors[0], connection)  # the child's socket takes the place of ours
            try:
                data = child.load(descriptors[1], offset, size)
                if confinement:
                    confinement.seal(connection, memory)
            except (OSError, EOFError) as error:
                return childs_wire.send(Tag.ERROR, str(error).encode())
            childs_wire.send(_OK)
            gc.enable()
            return child.serve(childs_wire, data, assets)
