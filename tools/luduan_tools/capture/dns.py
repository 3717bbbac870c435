"""DNS messages (RFC 1035), and mDNS, LLMNR and NetBIOS names, which share their form."""

import struct
from functools import lru_cache
from typing import NamedTuple

from luduan_tools.capture.hosts import address_text
from luduan_tools.capture.record import About, Ends, Record, text

# fmt: off
_TYPES = {
    1: "A", 2: "NS", 5: "CNAME", 6: "SOA", 10: "NULL", 12: "PTR", 13: "HINFO", 15: "MX", 16: "TXT",
    28: "AAAA", 33: "SRV", 35: "NAPTR", 39: "DNAME", 41: "OPT", 43: "DS", 46: "RRSIG", 47: "NSEC",
    48: "DNSKEY", 64: "SVCB", 65: "HTTPS", 99: "SPF", 251: "IXFR", 252: "AXFR", 255: "ANY",
    257: "CAA",
}
# Where the name in a record's data starts.
_NAME_AT = {
    "NS": 0, "CNAME": 0, "SOA": 0, "PTR": 0, "DNAME": 0, "NSEC": 0, "MX": 2, "SVCB": 2, "HTTPS": 2,
    "SRV": 6, "RRSIG": 18,
}
# fmt: on
_ERRORS = {1: "FORMERR", 2: "SERVFAIL", 3: "NXDOMAIN", 4: "NOTIMP", 5: "REFUSED"}
_HEADER = struct.Struct(">HHHHH").unpack_from
_RECORD = struct.Struct(">HxxIH").unpack_from
_FIRST_QUESTION = b"\xc0\x0c"  # the pointer that most records start with
_MAX_STEPS = 256  # labels and pointers in one name, which has at most 255 bytes
_NETBIOS = bytes.maketrans(b"ABCDEFGHIJKLMNOP", b"0123456789abcdef")


class _Answer(NamedTuple):
    owner: str
    type: str
    ttl: int
    value: str


class _Message(NamedTuple):
    flags: int
    questions: list[tuple[str, str]]  # name as sent, and type
    answers: list[_Answer]
    hosts: list[str]  # every name and address in it
    texts: list[bytes]
    joined: list[bytes]  # those of them that were sent in pieces
    sound: bool


def looks_like_query(payload: bytes) -> bool:
    return (
        payload[2:10] in (b"\1\0\0\1\0\0\0\0", b"\1\x20\0\1\0\0\0\0") and _parse(payload[2:]).sound
    )


def quoted(record: Record, payload: bytes, packet: int) -> None:
    """Keep the names in a message that an ICMP error quotes, often only in part."""
    for host in _parse(payload[2:]).hosts:
        record.name(host, packet)


def read(record: Record, payload: bytes, packet: int, sent: Ends) -> None:
    """Read one message. `sent` has its sender as the client."""
    message = _parse(payload[2:])  # without the identifier, repeats are parsed once
    if not message.sound:
        record.skip("malformed DNS messages", packet)
    for content in message.texts:
        record.note(content)
        record.sift(content, packet)
    for content in message.joined:
        record.unwrap(content)
    if sent.protocol == "nbns":
        _netbios(record, message)
        return
    for host in message.hosts:
        record.name(host, packet)
    reply = message.flags >> 15
    is_listed = record.wants("dns_query") or (reply and record.wants("dns_answer"))
    if not (is_listed or message.flags & 15):
        return
    ends = sent.turned() if reply else sent
    for spelt, kind in message.questions:
        name = spelt.lower()
        about: About = {"type": kind} if name == spelt else {"type": kind, "as_sent": spelt}
        # A reply repeats the question, which stands in for a query that was not captured.
        record.state("dns_query", name, packet, ends, about, 1 - reply)
        if reply and (code := message.flags & 15):
            error = _ERRORS.get(code, str(code))
            record.state("dns_error", name, packet, ends, {"type": kind, "error": error})
    if reply and record.wants("dns_answer"):
        asked = _first_names(message)
        for owner, kind, ttl, value in message.answers:
            about = {"name": asked.get(owner, owner), "owner": owner, "type": kind}
            record.state("dns_answer", value, packet, ends, about, first={"ttl": ttl})


def _first_names(message: _Message) -> dict[str, str]:
    """For each name on a chain of aliases, the name that was asked."""
    aliases = {answer.owner: answer.value for answer in message.answers if answer.type == "CNAME"}
    asked: dict[str, str] = {}
    for spelt, _ in message.questions:
        name: str | None = spelt.lower()
        while name and name not in asked:
            asked[name] = spelt.lower()
            name = aliases.get(name)
    return asked


def _netbios(record: Record, message: _Message) -> None:
    """RFC 1001, 14.1: each half of a byte is a letter."""
    for host in message.hosts:
        letters = host.upper().encode()[:30]
        if len(letters) == 30 and not letters.strip(b"ABCDEFGHIJKLMNOP"):
            record.note(bytes.fromhex(letters.translate(_NETBIOS).decode()).rstrip(b" \0"))


@lru_cache(maxsize=64)
def _parse(tail: bytes) -> _Message:
    raw = b"\0\0" + tail
    message = _Message(int.from_bytes(tail[:2]), [], [], [], [], [], True)
    try:
        _, questions, answers, authorities, extras = _HEADER(tail)
        at = 12
        for _ in range(questions):
            name, at = _host(message, raw, at)
            kind = raw[at] << 8 | raw[at + 1]
            message.questions.append((name or ".", _TYPES.get(kind) or f"TYPE{kind}"))
            at += 4
        for index in range(answers + authorities + extras):
            if questions and raw.startswith(_FIRST_QUESTION, at):
                owner, at = message.questions[0][0], at + 2
            else:
                owner, at = _host(message, raw, at)
            kind, ttl, size = _RECORD(raw, at)
            start, at = at + 10, at + 10 + size
            if at > len(raw):
                return message._replace(sound=False)
            named = _TYPES.get(kind) or f"TYPE{kind}"
            value = _value(message, raw, named, start, at)
            if index < answers:
                message.answers.append(_Answer(owner.lower(), named, ttl, value))
    except (struct.error, IndexError):
        return message._replace(sound=False)
    return message


def _value(message: _Message, raw: bytes, kind: str, start: int, end: int) -> str:
    content = raw[start:end]
    if (kind, len(content)) in (("A", 4), ("AAAA", 16)):
        message.hosts.append(address_text(content))
        return message.hosts[-1]
    if kind in _NAME_AT and content:
        name, at = _host(message, raw, start + _NAME_AT[kind])
        if kind == "SOA":
            message.texts.append(_name(raw, at)[0])
        return name.lower() or "."
    if kind == "NAPTR":  # a name follows two numbers and three strings
        at = start + 4
        for _ in range(3):
            at += 1 + raw[at]
        return _host(message, raw, at)[0].lower() or "."
    if kind in ("TXT", "SPF"):
        pieces, at = [], 0
        while at < len(content):
            pieces.append(content[at + 1 : at + 1 + content[at]])
            at += 1 + content[at]
        message.texts.append(b"".join(pieces))
        if len(pieces) > 1:
            message.joined.append(message.texts[-1])
        return text(message.texts[-1])
    return content.hex()


def _host(message: _Message, raw: bytes, at: int) -> tuple[str, int]:
    spelt, end = _name(raw, at)
    name = text(spelt)
    lower = name.lower()
    if lower != name or not spelt.isascii():
        message.texts.append(spelt)
    if lower and lower not in message.hosts[-4:]:
        message.hosts.append(lower)
    return name, end


def _name(raw: bytes, at: int) -> tuple[bytes, int]:
    """A name, and where it ends. Raises IndexError if it loops or leaves the message."""
    labels: list[bytes] = []
    end = size = 0
    for _ in range(_MAX_STEPS):
        length = raw[at]
        if not length:
            return b".".join(labels), end or at + 1
        if length >= 0xC0:
            end = end or at + 2
            at = (length & 0x3F) << 8 | raw[at + 1]
        elif length < 0x40 and (size := size + length + 1) <= 255:
            labels.append(raw[at + 1 : at + 1 + length])
            at += 1 + length
        else:
            break
    raise IndexError("not a DNS name")
