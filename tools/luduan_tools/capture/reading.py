"""Reads a capture from end to end, once for both the tool and the opener."""

import gc
import heapq
from typing import NamedTuple

from luduan_tools.capture.flows import Flow, Table
from luduan_tools.capture.network import Network
from luduan_tools.capture.record import MAX_OF_A_KIND, About, Entry, Record, authority, known
from luduan_tools.capture.sessions import Sessions
from luduan_tools.capture.streams import assemble
from luduan_tools.contract.sharing import per_sample

MAX_IN_ALL = 60_000  # findings
MAX_CONVERSATIONS = 100  # among the facts


class Capture(NamedTuple):
    record: Record
    listed: list[tuple[str, Entry]]  # findings with their kinds, in the order of their packets
    unlisted: list[str]  # the kinds that had too many
    conversation_count: int
    conversations: list[About]


@per_sample
def read(data: bytes) -> Capture:
    # Millions of small objects and no cycles: the collector would only walk them, again and again.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        return _read(data)
    finally:
        if was_collecting:
            gc.enable()


def _read(data: bytes) -> Capture:
    record = Record()
    network = Network(data, record)
    network.read()
    network.udp.close()
    network.hosts.close()
    sessions = Sessions(record)
    for flow in network.tcp.flows:
        streams = [assemble(side, data, network.tcp.spill, record) for side in flow.sides]
        if any(stream.content for stream in streams):
            sessions.read(flow, streams)
            for packet, content, spans in (piece for stream in streams for piece in stream.rest()):
                if spans:
                    record.streams.append((packet, content))
                else:
                    record.sift(bytes(content), packet)
    tables = (network.tcp, network.udp)
    for table in tables:
        _connections(record, table)
    flows = ((flow, table.transport) for table in tables for flow in table.flows)
    largest = heapq.nlargest(MAX_CONVERSATIONS, flows, key=lambda each: each[0].size)
    conversations = [_conversation(flow, transport) for flow, transport in largest]
    count = sum(len(table.flows) for table in tables)
    return Capture(record, *_choose(record), count, conversations)


def _choose(record: Record) -> tuple[list[tuple[str, Entry]], list[str]]:
    """Empty the shelves under one limit. Rare kinds are listed whole; the rest get equal parts."""
    room = MAX_IN_ALL
    shelves = sorted(record.shelves.items(), key=lambda each: (each[1].weight, str(each[0])))
    record.shelves.clear()
    listed: list[tuple[str, Entry]] = []
    unlisted = []
    for index, ((kind, direction), shelf) in enumerate(shelves):
        share, count = room // (len(shelves) - index), 0
        for entry in sorted(shelf.entries.values(), key=lambda each: each.packet):
            if share <= 0:
                break
            share, room, count = share - entry.weight, room - entry.weight, count + 1
            listed.append((kind, entry))
        if shelf.overflowed or count < len(shelf.entries):
            name = f"{kind} {direction}".strip()
            unlisted.append(
                f"only {count:,} {name} findings are listed and counted, under the limits of"
                f" {MAX_OF_A_KIND:,} a kind and {MAX_IN_ALL:,} in all; split the capture for more"
            )
    return sorted(listed, key=lambda each: (each[1].packet, each[0])), unlisted


def _conversation(flow: Flow, transport: str) -> About:
    ends = flow.ends(flow.likely_client(), flow.protocol)
    return known(**ends._asdict(), transport=transport, packets=flow.packets, bytes=flow.size)


def _connections(record: Record, table: Table) -> None:
    for flow in table.flows:
        record.protocols[table.transport] += flow.packets
        if flow.protocol:
            record.protocols[flow.protocol] += flow.packets
        client = flow.likely_client()
        ends = flow.ends(client, flow.protocol)
        server = authority(ends.server, ends.server_port)
        record.note(server.encode())
        if not record.wants("connection"):
            continue
        about: About = {"transport": table.transport}
        if flow.sides and (flow.size or flow.client is not None):
            about["accepted"] = bool(flow.size) or flow.sides[1 - client].first is not None
        if entry := record.state("connection", server, flow.packet, ends, about):
            totals = entry.first or {"packets": 0, "bytes": 0}
            entry.first = {
                "packets": int(totals["packets"]) + flow.packets,
                "bytes": int(totals["bytes"]) + flow.size,
            }
