"""The HTTP API. `guard.py` has checked the token before any of this runs."""

import asyncio
import shutil
import sqlite3
import tempfile
from collections.abc import AsyncIterator, Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from fastapi import Path as InPath
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, StreamingResponse
from fastapi.security import HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.requests import ClientDisconnect

from luduan.errors import LuduanError, UsageError
from luduan.report.exports import EXPORTS
from luduan.runs.folder import REPORT, RESULTS, SUMMARY, RunFolder
from luduan.runs.lines import whole_lines
from luduan.web import downloads
from luduan.web.models import Problem, RunState, Sighting, Submission
from luduan.web.runner import Runner
from luduan.web.uploads import receive
from luduan_workers.blobs import CHUNK

EVENT_EVERY = 0.2
MAX_SIGHTINGS = 1000


def _problems(*statuses: int) -> dict[int | str, dict[str, Any]]:
    return {status: {"model": Problem} for status in statuses}


def _stream(*media_types: str) -> dict[str, Any]:
    """The arguments of a route that sends one of these types."""
    content: dict[str, Any] = {media_type: {} for media_type in media_types}
    return {"response_class": Response, "responses": {200: {"content": content}, **_problems(409)}}


async def _runner(request: Request) -> Runner:
    runner: Runner = request.app.state.runner
    return runner


Runs = Annotated[Runner, Depends(_runner)]


async def _known(run: str, runner: Runs) -> RunState:
    if state := await runner.state(run):
        return state
    raise HTTPException(404, "There is no such run.")


Known = Annotated[RunState, Depends(_known)]


async def _written(state: Known, runner: Runs) -> Path:
    if not state.has_report:
        raise HTTPException(409, f"The run is {state.state}, and has no results to give.")
    return runner.registry.output(state.id)


Written = Annotated[Path, Depends(_written)]

monitoring = APIRouter()
runs = APIRouter(
    prefix="/api",
    dependencies=[Depends(HTTPBearer(auto_error=False))],  # so that OpenAPI names the token
    responses=_problems(401, 404, 422),
)
_FORM = {"multipart/form-data": {"schema": Submission.model_json_schema()}}


@monitoring.get("/health")
async def health() -> dict[str, str]:
    return {"status": "ok"}


@monitoring.get("/metrics", **_stream("text/plain"))
async def metrics(runner: Runs) -> Response:
    return Response(generate_latest(runner.metrics.registry), media_type=CONTENT_TYPE_LATEST)


@runs.post(
    "/runs",
    status_code=202,
    responses=_problems(400, 413, 415, 507),
    openapi_extra={"requestBody": {"required": True, "content": _FORM}},
)
async def submit(request: Request, response: Response, runner: Runs) -> RunState:
    """Start a run. By the time of the reply, it is safe on disk."""
    staged = Path(tempfile.mkdtemp(dir=runner.registry.incoming))
    try:
        ticket, passwords = await receive(request, staged, runner.settings.max_upload)
        state = await runner.accept(ticket, staged, passwords)
    finally:
        await asyncio.to_thread(shutil.rmtree, staged, ignore_errors=True)
    response.headers["Location"] = f"/api/runs/{state.id}"
    return state


@runs.get("/runs")
async def list_runs(
    runner: Runs,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
) -> list[RunState]:
    """Newest first."""
    stored = await asyncio.to_thread(runner.registry.newest, limit, offset)
    return [runner.current(state) for state in stored]


@runs.get("/runs/{run}")
async def get_run(
    state: Known,
    runner: Runs,
    wait: Annotated[float, Query(ge=0, le=3600, description="Seconds to wait for its end")] = 0,
) -> RunState:
    await runner.wait(state.id, wait)
    return await _known(state.id, runner)


@runs.get("/runs/{run}/events", **_stream("text/event-stream"))
async def follow_run(state: Known, runner: Runs) -> Response:
    """Server-sent events: the run's state at each change, until it is over."""

    async def events() -> AsyncIterator[str]:
        last = None
        while not (runner.stopping or (last and last.over)) and (
            now := await runner.state(state.id)
        ):
            if now != last:
                yield f"data: {now.model_dump_json(ensure_ascii=True)}\n\n"
            last = now
            await runner.wait(state.id, EVENT_EVERY)

    return StreamingResponse(events(), media_type="text/event-stream")


@runs.post("/runs/{run}/cancel")
async def cancel_run(state: Known, runner: Runs) -> RunState:
    """Stop a run, and keep what it has found."""
    await runner.cancel(state.id)
    return await _known(state.id, runner)


@runs.delete("/runs/{run}", status_code=204)
async def delete_run(state: Known, runner: Runs) -> None:
    """Stop a run, and delete its samples and results."""
    await runner.cancel(state.id)
    await asyncio.to_thread(runner.registry.delete, state.id)


@runs.get("/runs/{run}/results", **_stream("application/x-ndjson"))
def results(folder: Written) -> Response:
    """The lines of `results.jsonl`."""
    name = f"{folder.name}.jsonl"
    return _attachment(whole_lines(folder / RESULTS), "application/x-ndjson", name)


@runs.get("/runs/{run}/summary", **_stream("application/json"))
def summary(folder: Written) -> Response:
    """`summary.json`."""
    return Response((folder / SUMMARY).read_bytes(), media_type="application/json")


@runs.get("/runs/{run}/report", **_stream(*(export.media_type for export in EXPORTS.values())))
def report(folder: Written, format: Literal["html", "csv", "stix"] = "html") -> Response:
    render, media_type, suffix = EXPORTS[format]
    content = whole_lines(folder / REPORT) if format == "html" else render(RunFolder(folder))
    return _attachment(content, media_type, folder.name + suffix)


@runs.get("/runs/{run}/download", **_stream("application/zip"))
def download_run(folder: Written, runner: Runs) -> Response:
    """The run folder, without its samples."""
    file = downloads.zipped(runner.registry, folder.name)
    return _attachment(downloads.chunks(file), "application/zip", f"{folder.name}.zip")


@runs.get("/runs/{run}/samples/{sha256}", **_stream("application/octet-stream"))
def download_sample(
    state: Known, sha256: Annotated[str, InPath(pattern="^[0-9a-fA-F]{64}$")], runner: Runs
) -> Response:
    """An uploaded file or one of its members, named by its hash."""
    try:
        file = downloads.sample(runner.registry, state.id, sha256.lower(), runner.settings)
    except LuduanError as error:
        raise HTTPException(404, runner.told(error)) from None
    return _attachment(downloads.chunks(file), "application/octet-stream", f"{sha256.lower()}.bin")


@runs.get("/hashes/{digest}")
def look_up(
    digest: Annotated[str, InPath(pattern="^([0-9a-fA-F]{32}|[0-9a-fA-F]{40}|[0-9a-fA-F]{64})$")],
    runner: Runs,
) -> list[Sighting]:
    """Where the server's runs saw this MD5, SHA-1 or SHA-256, newest first."""
    return runner.registry.sightings(digest.lower(), MAX_SIGHTINGS)


def batched(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """Each piece of a response costs a trip to a thread, so small ones are joined."""
    batch = bytearray()
    for piece in pieces:
        batch += piece
        if len(batch) >= CHUNK:
            yield bytes(batch)
            batch.clear()
    yield bytes(batch)


def _attachment(content: Iterable[bytes], media_type: str, name: str) -> Response:
    """`name` never comes from a sample or a client."""
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return StreamingResponse(batched(content), media_type=media_type, headers=headers)


async def _explain(request: Request, error: Exception) -> Response:
    detail = (await _runner(request)).told(error)
    match error:
        case RequestValidationError():
            fault = error.errors()[0]
            status, detail = 422, f"`{fault['loc'][-1]}`: {fault['msg']}."
        case UsageError():
            status = 422
        case ClientDisconnect():
            status = 400
        case LuduanError():
            status = 409
        case _:
            status, detail = 507, f"The server's storage failed: {detail}"
    return JSONResponse({"detail": detail}, status)


ERROR_HANDLERS: dict[Any, Any] = dict.fromkeys(
    (RequestValidationError, LuduanError, ClientDisconnect, OSError, sqlite3.OperationalError),
    _explain,
)
