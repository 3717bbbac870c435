"""The server's pages. Each is one document, which shares its parts with `report.html`."""

from collections.abc import Iterable
from pathlib import Path

from fastapi import APIRouter, Response
from fastapi.responses import StreamingResponse

from luduan.report.document import ASSETS, REPORT_ASSETS, Document
from luduan.report.page import stored_blocks
from luduan.runs.folder import REPORT
from luduan.web.api import Known, Runs, batched

_OWN = Path(__file__).with_name("assets")
_COMMON = (ASSETS / "base.css", _OWN / "server.css", ASSETS / "text.js", ASSETS / "parts.js")

_SIGN_IN = Document([*_COMMON, _OWN / "signin.js"], served=True)
_HOME = Document([*_COMMON, _OWN / "client.js", _OWN / "submit.js", _OWN / "home.js"], served=True)
_LIVE = Document([*_COMMON, _OWN / "client.js", _OWN / "live.js"], served=True)
_REPORT = Document([*REPORT_ASSETS, _OWN / "client.js", _OWN / "served.js"], served=True)

router = APIRouter(include_in_schema=False)


@router.get("/")
async def home() -> Response:
    return _page(_HOME, "Luduan")


@router.get("/runs/{run}")
async def run_page(state: Known, runner: Runs) -> Response:
    """The live gap, and then the report."""
    report, title = runner.registry.output(state.id) / REPORT, f"Luduan {state.command} {state.id}"
    if state.has_report and not state.error:
        return _page(_REPORT, title, stored_blocks(report))
    return _page(_LIVE, title)


def sign_in_page() -> Response:
    return _page(_SIGN_IN, "Luduan", status=401)


def _page(
    document: Document, title: str, blocks: Iterable[bytes] = (), status: int = 200
) -> Response:
    headers = {"Content-Security-Policy": f"{document.policy}; frame-ancestors 'none'"}
    return StreamingResponse(batched(document.around(title, blocks)), status, headers, "text/html")
