"""What orchestrators and workers say to each other. All of it is JSON, and neither trusts it.

A ticket's id is `SESSION.WAVE.POSITION`. An entry of an inbox is a ticket's id, a space, a note,
a newline, and any bytes that go with the note.
"""

import base64
from typing import Annotated, Literal

from pydantic import Field, TypeAdapter
from pydantic_core import to_json

from luduan_tools.contract.actions import Digest, Request
from luduan_tools.contract.findings import Frozen

TASK = "luduan.action"
MAX_TICKET = 32 << 20
MAX_NOTE = 4096
MAX_PRESENCE = 1 << 18
MAX_INLINE = 4 << 20  # bytes that travel with a wave or an answer. More go through a pipe

Name = Annotated[str, Field(pattern=r"^[0-9A-Za-z_.+-]{1,100}$")]
Size = Annotated[int, Field(ge=0)]


class Ticket(Frozen):
    """A task's one argument is this as text, since kombu gives some JSON objects a meaning."""

    id: Annotated[str, Field(pattern=r"^[0-9a-f]{16}\.[0-9]{1,20}\.[0-9]{1,9}$")]
    run: Name
    key: Name  # the action's key, as in the run's journal
    tools: Name
    request: Request
    sizes: dict[Digest, Size]  # of the sample and the asset
    stored: bool = False  # the sample is in the shared store
    flight: bool = False  # other runs may be waiting for the same answer
    suspect: bool = False  # it was lost before: run it alone, and say so first

    @property
    def session(self) -> str:
        return self.id.partition(".")[0]

    @property
    def wave(self) -> str:
        return self.id.rpartition(".")[0]

    def as_task(self, queue: str) -> bytes:
        """A message of Celery's protocol 2, in the envelope of kombu's Redis transport.

        Celery's own producer would cost an import and a round trip for each action. The scripts
        in Redis rely on the order of the first fields.
        """
        body = base64.b64encode(b"[[%s],{},null]" % to_json(self.model_dump_json()))
        head = (
            f'{{"headers":{{"id":"{self.id}","lead":false,"task":"{TASK}","lang":"py"}},'
            f'"properties":{{"delivery_tag":"{self.id}","body_encoding":"base64",'
            f'"delivery_info":{{"exchange":"","routing_key":"{queue}"}}}},'
            '"content-type":"application/json","content-encoding":"utf-8","body":"'
        )
        return b'%s%s"}' % (head.encode(), body)


class Answer(Frozen):
    """A parcel follows, or comes through `pipe`."""

    note: Literal["answer"] = "answer"
    ticket: Name
    key: Name
    tools: Name
    worker: Name
    seconds: float = Field(ge=0, allow_inf_nan=False)  # from the start of the task
    pipe: Name | None = None


class Want(Frozen):
    """Send this sample or asset through `pipe`."""

    note: Literal["want"] = "want"
    sha256: Digest
    pipe: Name


class Started(Frozen):
    """If this worker now dies, the sample may be to blame."""

    note: Literal["started"] = "started"
    worker: Name


class Trouble(Frozen):
    """The worker gives the task up, through no fault of the sample."""

    note: Literal["trouble"] = "trouble"
    worker: Name
    cause: str = Field(max_length=300)


Note = Answer | Want | Started | Trouble
_NOTE: TypeAdapter[Note] = TypeAdapter(Annotated[Note, Field(discriminator="note")])


def read_entry(entry: bytes) -> tuple[str, Note, memoryview]:
    """A ticket's id, a note and its bytes. Raises ValueError at anything else."""
    end = entry.index(b"\n", 0, MAX_NOTE)
    if len(entry) - end - 1 > MAX_INLINE:
        raise ValueError("an entry over the size limit")
    ticket, _, note = entry[:end].partition(b" ")
    return ticket.decode(), _NOTE.validate_json(note), memoryview(entry)[end + 1 :]


class Presence(Frozen):
    """A live worker. It holds a lease on each wave in `held`."""

    id: Name
    tools: Name
    versions: dict[Name, Name]
    sandbox: tuple[Name, ...]
    lanes: tuple[Name, ...]
    slots: int = Field(gt=0, le=1024)
    draining: bool = False
    held: tuple[str, ...] = ()
