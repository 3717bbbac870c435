"""Where the model is, and the secrets that reaching it takes."""

import base64
import ipaddress
import re
from importlib.util import find_spec
from urllib.parse import parse_qsl, unquote, urlsplit

from luduan.errors import LuduanError, UsageError, install_command
from luduan.settings import Settings

MASK = "***"
_TELLING = 12  # a piece of a secret this long is masked wherever it stands
_EXAMPLE = "such as http://127.0.0.1:8080/v1"


class Endpoint:
    """Raises UsageError for settings that cannot be used. There is no default server."""

    def __init__(self, settings: Settings) -> None:
        assert settings.model
        if not settings.base_url:
            raise UsageError(f"--model needs --base-url, the address of its server, {_EXAMPLE}.")
        self.model = settings.model
        try:
            url = urlsplit(settings.base_url.get_secret_value().strip())
            usable = url.scheme in ("http", "https") and url.hostname and url.port != 0
            usable = usable and url.geturl().isprintable() and " " not in url.netloc
        except ValueError:
            usable = False
        if not usable or "@" in url.path + url.query + url.fragment:
            raise UsageError(f"--base-url (LUDUAN_BASE_URL) must be an HTTP address, {_EXAMPLE}.")
        path = url.path.rstrip("/").removesuffix("/chat/completions")
        self.url = f"{url.scheme}://{url.netloc.rpartition('@')[2]}{path}"
        self.query = dict(parse_qsl(url.query))
        self.is_local = _is_loopback(url.hostname or "")

        key = settings.api_key.get_secret_value().strip() if settings.api_key else ""
        if not (key.isascii() and key.isprintable()):
            raise UsageError("LUDUAN_API_KEY holds a character that no key has. Copy it again.")
        user, password = unquote(url.username or ""), unquote(url.password or "")
        login = base64.b64encode(f"{user}:{password}".encode()).decode() if user or password else ""
        if key and login:
            raise UsageError("Give LUDUAN_API_KEY or a password in --base-url, but not both.")
        self.authorization = f"Bearer {key}" if key else f"Basic {login}" if login else None
        secrets = [key, login, password or user, url.password or "", *self.query.values()]
        self._secrets = re.compile("|".join(map(_pattern, filter(None, secrets))) or "(?!)")

        if not find_spec("openai"):
            command = install_command("openai")
            raise LuduanError(f"--model needs the model client. Install it: {command}")

    def masked(self, text: str) -> str:
        return self._secrets.sub(MASK, text)


def _pattern(secret: str) -> str:
    """Servers echo a key whole or cut short. A short one is masked only as a word of its own."""
    if len(secret) < _TELLING:
        return rf"(?<![A-Za-z0-9]){re.escape(secret)}(?![A-Za-z0-9])"
    pieces = (secret[start : start + _TELLING] for start in range(len(secret) - _TELLING + 1))
    return rf"{re.escape(secret)}|(?:{'|'.join(map(re.escape, pieces))})[\w+/=-]*"


def _is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    return address.is_loopback or address.is_unspecified
