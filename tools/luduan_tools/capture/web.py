"""Pairs the requests and responses of an HTTP/1 connection."""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from luduan_tools.capture.exchange import Exchange
from luduan_tools.capture.messages import REQUEST, RESPONSE, Message, Reader
from luduan_tools.capture.record import Ends, Record
from luduan_tools.capture.streams import Stream


class Handover(NamedTuple):
    """The rest of a connection that another protocol takes over."""

    protocol: str  # "tunnel" after CONNECT, or what the Upgrade header names
    up: Stream
    down: Stream


def read(record: Record, ends: Ends, up: Stream, down: Stream) -> Handover | None:
    requests, responses = Reader(record, up, REQUEST), Reader(record, down, RESPONSE)
    for request, response in _exchanges(requests, responses):
        Exchange(record, ends, request, response, up, down).report()
        if response and (protocol := _new_protocol(request, response)):
            return Handover(protocol, up.after(requests.at), down.after(response.end))
    return None


def _new_protocol(request: Message | None, response: Message) -> str | None:
    status = response.line[1]
    if status == b"101":
        return response.headers.first.get("upgrade", "").lower() or "tunnel"
    return "tunnel" if request and request.line[0] == b"CONNECT" and status[0] == 0x32 else None


def _exchanges(
    requests: Reader, responses: Reader
) -> Iterator[tuple[Message | None, Message | None]]:
    """Responses come in the order of their requests. Where some may be lost, nothing is guessed."""
    up, down = requests.stream, responses.stream
    waiting: deque[Message] = deque()

    def take() -> bool:
        if request := requests.head():
            requests.body(request)
            waiting.append(request)
        return bool(request)

    sure = up.unbroken and down.unbroken
    breaks = 0 if up.opened and down.opened else -1
    while response := responses.head():
        status = response.line[1]
        if status.startswith(b"1") and status != b"101":
            continue
        if sure:
            take()
        else:
            while requests.at < len(up.content) and up.packet(requests.at) <= response.packet:
                take()
            lost = responses.breaks + requests.breaks != breaks
            breaks = responses.breaks + requests.breaks
            if lost and len(waiting) > 1:
                yield from ((request, None) for request in waiting)
                waiting.clear()
        answered = waiting and (sure or waiting[0].packet <= response.packet)
        request = waiting.popleft() if answered else None
        is_head = request and request.line[0].upper() == b"HEAD"
        if not (is_head or status in (b"204", b"304") or _new_protocol(request, response)):
            responses.body(response)
        yield request, response
    while waiting or take():
        yield waiting.popleft(), None
