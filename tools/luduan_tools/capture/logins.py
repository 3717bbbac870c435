"""Credentials in HTTP requests and SASL exchanges (RFC 7617, 4616 and 2195)."""

import binascii
import re
from collections.abc import Iterator

from luduan_tools.capture.messages import Message, parameter
from luduan_tools.capture.record import About, Record, known, typed

# Names of form fields, in lower case. The first that a request has is taken.
# fmt: off
_USER_FIELDS = (
    "username", "user_name", "user", "uname", "usr", "login", "loginname", "login_name",
    "user_login", "j_username", "pma_username", "account", "userid", "user_id", "log", "email",
    "mobile", "phone", "name",
)
_PASSWORD_FIELDS = (
    "password", "passwd", "pass", "pwd", "passwort", "user_pass", "user_password", "userpass",
    "j_password", "pma_password", "loginpass", "upass", "psw", "pw",
)
# fmt: on
_PASSWORD = re.compile("|".join(_PASSWORD_FIELDS).encode(), re.IGNORECASE)
_REFUSALS = {"authorization": b"401", "proxy-authorization": b"407"}


def may_hold_password(raw: bytes) -> bool:
    return bool(_PASSWORD.search(raw))


def unbase64(record: Record, token: bytes) -> bytes:
    """Decode a token and make it searchable. One that is not base64 gives nothing."""
    try:
        plain = binascii.a2b_base64(token.strip().rstrip(b"=") + b"==")
    except binascii.Error:
        return b""
    record.note(plain)
    return plain


def from_http(
    record: Record, headers: dict[str, str], sent: dict[str, str], response: Message | None
) -> Iterator[About]:
    for header, refusal in _REFUSALS.items():
        if header in headers and (login := _authorization(record, headers[header])):
            status = response.line[1] if response else b""
            outcome = False if status == refusal else status.startswith((b"2", b"3")) or None
            yield login | known(succeeded=outcome)
    password = (
        next((sent[name] for name in _PASSWORD_FIELDS if name in sent), None) if sent else None
    )
    if password and (user := next((sent[name] for name in _USER_FIELDS if name in sent), None)):
        yield {"username": user, "password": password, "mechanism": "form"}


def _authorization(record: Record, header: str) -> About:
    scheme, _, token = header.partition(" ")
    scheme = scheme.lower()
    if scheme == "digest":
        user = parameter("digest; " + token.replace(",", ";"), "username")
        return known(username=user, mechanism=scheme) if user else {}
    if scheme not in ("basic", "ntlm", "negotiate"):
        return {}
    name, colon, password = unbase64(record, token.encode()).partition(b":")
    if scheme != "basic" or not colon:
        return {}
    return known(username=typed(name), password=typed(password), mechanism=scheme)


def from_sasl(record: Record, mechanism: bytes, tokens: list[bytes]) -> About:
    """The credentials in what a client sent after naming a mechanism."""
    first, second, *_ = *(unbase64(record, token) for token in tokens), b"", b""
    name = typed(mechanism).lower()
    user = password = b""
    if name == "plain" and first.count(b"\0") == 2:
        _, user, password = first.split(b"\0")
    elif name == "login":
        user, password = first, second
    elif name == "cram-md5":
        user = first.rpartition(b" ")[0]
    elif name == "xoauth2":
        user = first.partition(b"\1")[0].removeprefix(b"user=")
    return known(username=typed(user), password=typed(password), mechanism=name) if user else {}
