"""What every request must pass: its Host, its Origin and the token, before any of its body."""

import hmac
import ipaddress
import re

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from luduan.settings import Settings
from luduan.web.pages import sign_in_page

OPEN_PATHS = ("/health", "/metrics")

_HOST = re.compile(r"(?:\[(?P<six>[0-9a-f:.]+)\]|(?P<name>[\w.-]+))(?::\d+)?")
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; frame-ancestors 'none'; sandbox",
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    def __init__(
        self, app: ASGIApp, token: str, address: str, port: int, settings: Settings
    ) -> None:
        self._app, self._token = app, token
        self._local = ipaddress.ip_address(address).is_loopback
        names = ("localhost", settings.host, *settings.allow_host)
        self._names = {_host_name(name) for name in names} - {None}
        self._cookie = f"luduan-{port}"
        # A browser sends a host's cookies to all of its ports. This one is bound to a path that no
        # other service there can guess, so none is ever sent it.
        self._desk = "/s/" + hmac.new(token.encode(), b"path", "sha256").hexdigest()[:20]
        self._session = hmac.new(token.encode(), b"session", "sha256").hexdigest()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        if scope["path"].startswith(f"{self._desk}/"):
            scope = {**scope, "path": scope["path"].removeprefix(self._desk)}
        await (self._intercept(Request(scope)) or self._app)(scope, receive, send_guarded)

    def _intercept(self, request: Request) -> Response | None:
        path, host = request.scope["path"], request.headers.get("host", "").lower()
        origin = request.headers.get("origin")
        if path in OPEN_PATHS and not self._local:
            return None  # monitors call it by whatever name their network gives it
        if not self._is_own(_host_name(host)):
            return _refusal(400, "This is not a name of the server. Add it with --allow-host.")
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
            return _refusal(403, "The request comes from a page of another origin.")
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        if path in OPEN_PATHS or (scheme.lower() == "bearer" and _same(bearer, self._token)):
            return None
        offered = request.query_params.get("token") if path == "/" else None
        if offered and _same(offered, self._token):
            return self._signed_in(request)
        if _same(request.cookies.get(self._cookie, ""), self._session):
            unproven = request.method not in ("GET", "HEAD") and origin is None
            return _refusal(403, "A change needs an Origin or the token.") if unproven else None
        if "text/html" in request.headers.get("accept", ""):
            response = sign_in_page()
        else:
            response = _refusal(401, "Send the server's token as `Authorization: Bearer TOKEN`.")
        response.headers["WWW-Authenticate"] = "Bearer"
        return response

    def _is_own(self, name: str | None) -> bool:
        """DNS rebinding needs a name, so an address that reached this socket is safe."""
        try:
            return ipaddress.ip_address(name or "").is_loopback or not self._local
        except ValueError:
            return name in self._names

    def _signed_in(self, request: Request) -> Response:
        response = RedirectResponse(f"{self._desk}/", 303)
        secure = request.scope["scheme"] == "https"
        response.set_cookie(
            self._cookie,
            self._session,
            path=self._desk,
            httponly=True,
            samesite="strict",
            secure=secure,
        )
        return response


def _host_name(host: str) -> str | None:
    found = _HOST.fullmatch(host.lower())
    return found["six"] or found["name"] if found else None


def _same(offered: str, secret: str) -> bool:
    return hmac.compare_digest(offered.strip().encode(), secret.encode())


def _refusal(status: int, detail: str) -> Response:
    return JSONResponse({"detail": detail}, status)
