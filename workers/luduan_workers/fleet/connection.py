"""Reads a Redis URL once, for every client, and never repeats any of it in an error."""

import re
import socket
from typing import Any
from urllib.parse import parse_qs, urlsplit

import hiredis
import redis
from redis.connection import parse_url

CUT_AFTER = 3.0  # seconds in which the other host acknowledges nothing
TIMEOUT = 10.0  # for one command, which may carry megabytes

_OPTIONS = {"ssl_ca_certs", "ssl_certfile", "ssl_keyfile", "ssl_cert_reqs", "ssl_check_hostname"}
_FORM = (
    "--redis (LUDUAN_REDIS) must look like redis://[USER:PASSWORD@]HOST[:PORT][/DB], or rediss:// "
    "for TLS. In a password, write / ? # and % as %2F %3F %23 and %25."
)


class AddressError(ValueError):
    """The URL is not one of a Redis."""


class Packer:
    """redis-py's own spends ten times as long on checks of each argument."""

    @staticmethod
    def pack(*arguments: Any) -> list[bytes]:
        return [hiredis.pack_command((*arguments[0].split(), *arguments[1:]))]


def parameters(url: str) -> dict[str, Any]:
    """The keywords of a redis-py connection pool. TLS checks the certificate and its name."""
    try:
        parts = urlsplit(url := url.strip())
        sound = (
            parts.scheme in ("redis", "rediss")
            and parts.hostname
            and re.fullmatch(r"/?\d*", parts.path)
            and not parts.fragment
            and "@" not in parts.query
            and parse_qs(parts.query).keys() <= (_OPTIONS if parts.scheme == "rediss" else set())
        )
        given = parse_url(url) if sound else None  # type: ignore[no-untyped-call,unused-ignore]
    except ValueError:  # its text may quote the password
        given = None
    if given is None:
        raise AddressError(_FORM)
    return {
        "connection_class": redis.Connection,
        "protocol": 2,
        "command_packer": Packer,
        "socket_timeout": TIMEOUT,
        "socket_connect_timeout": CUT_AFTER,
        "socket_keepalive": True,
        # Without this, a link that was cut stays silent through TCP's ever longer retries.
        "socket_keepalive_options": {
            socket.TCP_USER_TIMEOUT: int(CUT_AFTER * 1000),
            socket.TCP_KEEPIDLE: 1,
            socket.TCP_KEEPINTVL: 1,
        },
        **given,
    }


def connect(url: str, timeout: float = TIMEOUT) -> Any:
    """A client that any thread may use. It never retries: its callers decide that."""
    given: dict[str, Any] = {**parameters(url), "socket_timeout": timeout}
    given["socket_connect_timeout"] = min(timeout, CUT_AFTER)
    pool = redis.ConnectionPool(max_connections=4096, **given)
    return redis.Redis.from_pool(pool)
