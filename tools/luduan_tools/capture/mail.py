"""Logins and messages in SMTP, POP3 and IMAP (RFC 5321, 1939 and 9051)."""

import re
from functools import partial

from luduan_tools.archives import charsets
from luduan_tools.capture.dialogue import Replies
from luduan_tools.capture.logins import from_sasl
from luduan_tools.capture.messages import HEAD_END, MAX_HEAD, parameter, read_headers
from luduan_tools.capture.record import About, Ends, Record, known, text, typed
from luduan_tools.capture.streams import Cursor, Stream

_ADDRESS = re.compile(r"(?<![\w.+'=-])[\w.+'=-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63}){0,16}")
_PART_HEADER = re.compile(
    rb"\n(?i:content-(?:disposition|type)):([^\n]{0,998}(?:\n[ \t][^\n]{0,998}){0,16})"
)
_LITERAL = re.compile(rb"~?\{(\d{1,12})\+?\}$")
_WHOLE_MESSAGE = re.compile(rb"(?i)(?:BODY\[\]|BINARY\[\]|RFC822)(<0>)? ~?\{\d+\}$")
_HEADERS_ONLY = re.compile(rb"(?i)(?:HEADER[^\]]{0,2048}\]|MIME\]|RFC822\.HEADER) \{\d+\}$")
_PIECE = re.compile(rb"(?i)(?:\](?:<\d+>)?|RFC822\.TEXT) ~?\{\d+\}$")
_IMAP_WORD = re.compile(rb'"((?>[^"\\]|\\.)*+)"|(\S+)')
_ESCAPE = re.compile(rb"\\(.)")
_TOKEN = re.compile(rb"[A-Za-z0-9+/=]*+\r?\n")
_STATUS = re.compile(rb"\+|-ERR")
_FIRST_HEADER = re.compile(rb"From |[!-9;-~]{1,76}:")
_DISPLAY_NAME = re.compile(r'"[^"]{0,256}"')
_SMTP_VERBS = b"EHLO HELO LHLO DATA BDAT RSET VRFY EXPN HELP NOOP QUIT STARTTLS".split()
_FETCHED: About = {"direction": "download"}
_ASTRAY = "lines of mail connections that belong to no command or reply"


def smtp(record: Record, ends: Ends, up: Stream, down: Stream) -> None:
    commands, replies = Cursor(up), Replies(down)
    envelope: dict[bytes, list[str]] = {b"MAIL": [], b"RCPT": []}
    chunks: list[tuple[int, bytes, bool]] = []
    while commands:
        packet, line = commands.packet, commands.line()
        verb, *words = line.split() or [b""]
        verb = verb.upper()
        if verb == b"BDAT" and words and words[0].isdigit() and len(words[0]) < 13:
            chunks.append((packet, *commands.take(int(words[0]))))
        reply = replies.to(packet, commands) if verb else None
        if verb == b"MAIL":
            envelope = {b"MAIL": [], b"RCPT": []}
        if verb in envelope:
            envelope[verb] += _addresses(record, text(line), packet)
        elif verb == b"AUTH" and words:
            while commands and (reply.code == 334 if reply else _wants_more(words)):
                sent = commands.packet
                words.append(commands.line())
                reply = replies.to(sent, commands)
            _sasl(record, ends, packet, words, reply.code == 235 if reply else None)
        elif verb == b"DATA" and commands and (not reply or reply.code == 354):
            packet = commands.packet
            _keep(record, ends, packet, *commands.dotted(), _sent(envelope))
            replies.to(packet, commands)
        elif chunks and (line.upper().endswith(b"LAST") or not commands):
            packets, pieces, captured = zip(*chunks, strict=True)
            whole = all(captured) and line.upper().endswith(b"LAST")
            _keep(record, ends, packets[0], b"".join(pieces), whole, _sent(envelope))
            chunks.clear()
        elif verb and verb not in _SMTP_VERBS:
            record.skip(_ASTRAY, packet)


def _sent(envelope: dict[bytes, list[str]]) -> About:
    sender, recipients = "".join(envelope[b"MAIL"][:1]), ", ".join(envelope[b"RCPT"][:1000])
    return known(direction="upload", envelope_sender=sender, envelope_recipients=recipients)


def _wants_more(words: list[bytes]) -> bool:
    """With no reply to go by, whether a mechanism still lacks a line from the client."""
    return len(words) < (3 if words[0].upper() == b"LOGIN" else 2)


def _sasl(record: Record, ends: Ends, packet: int, words: list[bytes], good: bool | None) -> None:
    if about := from_sasl(record, words[0], words[1:]):
        record.login(packet, ends, about | known(succeeded=good))


def _password(
    record: Record, ends: Ends, packet: int, given: tuple[bytes, bytes], good: bool | None
) -> None:
    user, password = map(typed, given)
    about = known(username=user, password=password, succeeded=good, mechanism="password")
    record.login(packet, ends, about)


def _pop3_reply(
    record: Record, ends: Ends, replies: Cursor, packet: int, verb: bytes = b""
) -> bytes:
    """Read up to the reply to a command, keeping the messages on the way."""
    while replies:
        sent, line = replies.packet, replies.line()
        is_answer = sent >= packet and bool(_STATUS.match(line))
        has_lines = replies and not _STATUS.match(replies.stream.content, replies.at)
        if line.startswith(b"+OK") and has_lines:
            start, (lines, whole) = replies.packet, replies.dotted()
            if _FIRST_HEADER.match(lines):
                is_top = is_answer and verb == b"TOP"
                _keep(record, ends, start, lines, whole and not is_top, _FETCHED)
        elif not _STATUS.match(line):
            record.skip(_ASTRAY, sent)
        if is_answer:
            return b"" if replies.stream.gaps else line
    return b""


def pop3(record: Record, ends: Ends, up: Stream, down: Stream) -> None:
    commands, replies = Cursor(up), Cursor(down)
    reply = partial(_pop3_reply, record, ends, replies)
    user = (0, b"")
    while commands:
        packet, line = commands.packet, commands.line()
        verb, _, argument = line.partition(b" ")
        verb, words = verb.upper(), argument.split()
        answer = reply(packet, verb)
        if verb == b"AUTH" and words:
            while commands and (answer[:2] in (b"+", b"+ ") if answer else _wants_more(words)):
                answer = reply(commands.packet)
                words.append(commands.line())
        good = answer.startswith(b"+OK") if answer else None
        if verb == b"USER":
            user = (packet, argument)
        elif verb == b"PASS":
            _password(record, ends, user[0] or packet, (user[1], argument), good)
        elif verb == b"APOP" and words:
            about = known(username=text(words[0]), succeeded=good, mechanism="apop")
            record.login(packet, ends, about)
        elif verb == b"AUTH" and words:
            _sasl(record, ends, packet, words, good)
    while replies:  # to commands that were not captured
        reply(0)


def imap(record: Record, ends: Ends, up: Stream, down: Stream) -> None:
    outcomes = _imap_replies(record, ends, Cursor(down))
    commands = Cursor(up)
    while commands:
        packet, words = commands.packet, _imap_command(record, ends, commands)
        tag, verb, *words = words if len(words) > 1 else [b"", b""]
        verb, good = verb.upper(), outcomes.get(tag)
        if verb == b"LOGIN" and len(words) == 2:
            record.note(b" ".join(words))
            _password(record, ends, packet, (words[0], words[1]), good)
        elif verb == b"AUTHENTICATE" and words:
            while commands and _TOKEN.match(up.content, commands.at):
                words.append(commands.line())
            _sasl(record, ends, packet, words, good)
        elif verb == b"COMPRESS" and good is not False:
            record.skip("compressed IMAP connections", packet)
            return


def _imap_command(record: Record, ends: Ends, commands: Cursor) -> list[bytes]:
    words: list[bytes] = []
    while commands:
        line = commands.line()
        literal = _LITERAL.search(line[-16:])
        for quoted, bare in _IMAP_WORD.findall(line.removesuffix(literal[0] if literal else b"")):
            words.append(bare or _ESCAPE.sub(rb"\1", quoted))
        if not (literal and commands):
            break
        packet, (content, whole) = commands.packet, commands.take(int(literal[1]))
        if len(words) > 2 and words[1].upper() == b"APPEND":
            _keep(record, ends, packet, content, whole, {"direction": "upload"})
        words.append(content)
    return words


def _imap_replies(record: Record, ends: Ends, replies: Cursor) -> dict[bytes, bool | None]:
    """Keep the fetched messages, and give the outcome of each tag that was used only once."""
    outcomes: dict[bytes, bool | None] = {}
    while replies:
        packet, line = replies.packet, replies.line()
        tag, status, *_ = *line.split(None, 2), b"", b""
        if status.upper() in (b"OK", b"NO", b"BAD"):
            outcomes[tag] = None if tag in outcomes else status.upper() == b"OK"
        elif tag not in (b"*", b"+"):
            record.skip(_ASTRAY, packet)
        while replies and (literal := _LITERAL.search(line[-16:])):
            packet, (content, whole) = replies.packet, replies.take(int(literal[1]))
            if message := _WHOLE_MESSAGE.search(line[-64:]):
                _keep(record, ends, packet, content, whole and not message[1], _FETCHED)
            elif _HEADERS_ONLY.search(line[-2100:]) or not _PIECE.search(line[-64:]):
                record.note(charsets.words(text(content)).encode())
            else:
                record.skip("mail that was fetched in parts, searched raw", packet)
            line = replies.line()
        if b"=?" in line:
            record.note(charsets.words(text(line)).encode())
    return outcomes


def _keep(record: Record, ends: Ends, packet: int, raw: bytes, whole: bool, about: About) -> None:
    blank = HEAD_END.search(raw, 0, MAX_HEAD)
    headers = read_headers(raw[: blank.start() if blank else MAX_HEAD]).first
    subject = charsets.words(headers.get("subject", ""))
    sender = _addresses(record, headers.get("from", ""), packet)
    listed = ",".join(headers.get(name, "") for name in ("to", "cc", "bcc"))
    attachments: dict[str, None] = {}
    for part in _PART_HEADER.finditer(raw):
        header = " ".join(typed(part[1]).split())
        if name := parameter(header, "filename") or parameter(header, "name"):
            attachments[name] = None
    for words in (
        subject,
        *attachments,
        charsets.words(headers.get("from", "")),
        charsets.words(listed),
    ):
        record.note(words.encode())
    about = about | record.keep(record.expand(raw, (), packet), "message.eml", packet, whole)
    about |= known(
        subject=subject,
        sender=sender[0] if sender else about.get("envelope_sender"),
        recipients=", ".join(_addresses(record, listed, packet))
        or about.get("envelope_recipients"),
        attachments=", ".join(attachments),
        date=headers.get("date"),
    )
    record.state("mail", subject, packet, ends, about)


def _addresses(record: Record, header: str, packet: int) -> list[str]:
    found = list(dict.fromkeys(_ADDRESS.findall(_DISPLAY_NAME.sub("", header))))
    for address in found:
        record.indicate("email", address, packet)
    return found
