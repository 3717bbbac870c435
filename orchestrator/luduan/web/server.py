"""Starts the server: its folder, token and socket, then the application."""

import asyncio
import fcntl
import os
import secrets
import signal
import socket
import sys
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

import uvicorn
from fastapi import FastAPI

from luduan.errors import LuduanError
from luduan.inputs.files import as_text
from luduan.settings import Settings
from luduan.web import api, pages
from luduan.web.guard import Guard
from luduan.web.registry import Registry
from luduan.web.runner import Runner
from luduan_workers.fleet.logs import log_to_stderr

GRACE = 2  # seconds that open requests get at a shutdown


def run_server(settings: Settings) -> None:
    """Serve until SIGTERM or Ctrl-C."""
    if settings.log:
        log_to_stderr(settings.log)
    folder = settings.home / "server"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise LuduanError(
                f"Another server uses {as_text(settings.home)}. Give this one its own LUDUAN_HOME."
            ) from None
        with _listen(settings) as listener, closing(Registry(folder)) as registry:
            sys.setswitchinterval(0.0005)  # a slot's thread must not wait long for its next action
            asyncio.run(_serve(settings, registry, listener))


async def _serve(settings: Settings, registry: Registry, listener: socket.socket) -> None:
    token = settings.token.get_secret_value() if settings.token else _kept_token(registry.folder)
    async with Runner(settings, registry) as runner:
        app = FastAPI(
            title="Luduan",
            version=version("luduan"),
            docs_url=None,  # these pages load their scripts from elsewhere
            redoc_url=None,
            redirect_slashes=False,
            exception_handlers=api.ERROR_HANDLERS,
            generate_unique_id_function=lambda route: route.name,
        )
        app.state.runner = runner
        for router in (api.runs, api.monitoring, pages.router):
            app.include_router(router)
        address, port = listener.getsockname()[:2]
        config = uvicorn.Config(
            Guard(app, token, address, port, settings),
            lifespan="off",
            ws="none",
            log_level="error",
            access_log=False,
            server_header=False,
            timeout_graceful_shutdown=GRACE,
        )
        server = _Server(config, runner)
        for number in (signal.SIGINT, signal.SIGTERM):  # uvicorn raises it again once it is done
            signal.signal(number, server.handle_exit)
        _announce(address, port, token, None if settings.token else registry.folder / "token")
        await server.serve([listener])


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, runner: Runner) -> None:
        super().__init__(config)
        self._runner = runner

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        await self._runner.stop()
        await super().shutdown(sockets)


def _listen(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        return socket.create_server((settings.host, settings.port), family=family, backlog=1024)
    except OSError as error:
        raise LuduanError(
            f"Cannot listen on {settings.host}, port {settings.port}: "
            f"{str(error.strerror).partition(' (')[0]}. Give another --host or --port."
        ) from None


def _kept_token(folder: Path) -> str:
    path = folder / "token"
    if not (path.exists() and path.read_text().strip()):
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
            file.write(f"{secrets.token_urlsafe(32)}\n")
    return path.read_text().strip()


def _announce(address: str, port: int, token: str, kept: Path | None) -> None:
    """The token is shown on a terminal, and kept out of logs."""
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, address)
    url = f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"
    link = f"{url}?token={token}" if kept and sys.stderr.isatty() else url
    place = as_text(kept) if kept else "LUDUAN_TOKEN"
    print(f"Serving on {link}\nThe token is in {place}", file=sys.stderr, flush=True)
