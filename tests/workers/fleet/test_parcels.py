import pytest

from luduan_tools.contract.actions import Action, Request
from luduan_workers.blobs import Spool
from luduan_workers.fleet.parcels import pack, unpack
from luduan_workers.fleet.pipes import Reader, TransferError
from luduan_workers.sandbox.intake import Reply
from luduan_workers.sandbox.supervisor import Sandbox
from tests.support.files import zipped


@pytest.fixture(scope="module")
def opened():
    """The request that opens a zip, and a reply with a bundle and a member on its own."""
    inner = zipped({"deep": b"the inner zip"})
    members = {f"{n}.txt": b"plain text %d" % (n % 15) for n in range(20)}
    spool = Spool()
    blob = spool.add_bytes(zipped(members | {"inner.zip": inner, "again.zip": inner}))
    request = Request(action=Action(tool="unpack", sample=blob.sha256), timeout=60.0)
    with Sandbox() as sandbox:
        return request, sandbox.run([request], {blob.sha256: blob}, spool)[0]


def parcel(reply):
    size, pieces = pack(reply)
    content = b"".join(pieces)
    assert size == len(content)
    return content


def contents(reply):
    return {digest: blob.read() for digest, blob in reply.blobs.items()}


def test_a_reply_arrives_as_it_left_however_it_is_cut(opened):
    request, reply = opened
    content = parcel(reply)
    chunks = [content[start : start + 7] for start in range(0, len(content), 7)]
    arrived = unpack(Reader(chunks), request, Spool())
    assert any(member.bundle for member in reply.result.members)
    assert (arrived.result, contents(arrived)) == (reply.result, contents(reply))


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: content.replace(b"plain text 3", b"plain text !"),
        lambda content: content.replace(b"deep", b"DEEP"),
        lambda content: content[:-1],
        lambda content: content + b"!",
        lambda content: b"\xff" * 8 + content[8:],
        lambda content: content.replace(b'"completed"', b'"fulfilled"'),
    ],
)
def test_a_damaged_parcel_is_refused(opened, damage):
    request, reply = opened
    with pytest.raises(TransferError):
        unpack(Reader([damage(parcel(reply))]), request, Spool())


@pytest.mark.parametrize("lie", [{"sha256": "0" * 64}, {"type": "novel"}, {"sha256": None}])
def test_a_false_record_of_a_bundled_member_is_refused(opened, lie):
    request, reply = opened
    first, *rest = reply.result.members
    result = reply.result.model_copy(update={"members": (first.model_copy(update=lie), *rest)})
    with pytest.raises(TransferError):
        unpack(Reader([parcel(Reply(result, reply.blobs))]), request, Spool())


def test_members_past_the_requests_limits_are_refused(opened):
    request, reply = opened
    action = request.action.model_copy(update={"params": {"max_members": 5}})
    with pytest.raises(TransferError, match="past the limits"):
        unpack(Reader([parcel(reply)]), request.model_copy(update={"action": action}), Spool())
