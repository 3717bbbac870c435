"""The same jobs through the Python API, a fleet, the HTTP API and MCP, beside the command line."""

import asyncio
import os
import secrets
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
from mcp import Client, StdioServerParameters

from benchmarks import inputs
from benchmarks.measure import CORES, LUDUAN, Cost, Row, cost, luduan, peak_megabytes
from benchmarks.rows import QUESTION, described
from tests.support.command import Command, wait_for
from tests.support.fleet import Fleet
from tests.support.redis_server import RedisServer, free_port

BESIDE = "The command line"


def jobs(corpus):
    """Each job's title, input, command line, Python arguments and form fields."""
    terms = inputs.terms(1000)
    listed = f"open({str(terms)!r}).read().split()"
    for folder in (inputs.copies(corpus, 10), inputs.copies(corpus, 100)):
        size = described(folder)
        yield f"Triage of {size}", folder, ["triage"], "", {}
        fields = {"term": terms.read_text().split()}
        yield f"Hunt of {size}", folder, ["hunt", "--terms", terms], listed, fields
    for program in (inputs.exhibit(0), inputs.exhibit(2000)):
        title = f"`ask` on {program.stat().st_size // 1000} KB"
        yield title, program, ["ask", "-q", QUESTION], repr(QUESTION), {"question": QUESTION}


def interfaces(corpus):
    for title, path, (command, *options), arguments, fields in jobs(corpus):
        baseline = luduan(command, path, *options)
        script = f"import luduan; luduan.{command}({str(path)!r}, {arguments})"
        yield Row(f"{title}, from Python", cost(sys.executable, "-c", script), BESIDE, baseline)
        yield Row(f"{title}, on a fleet", on_a_fleet(command, path, *options), BESIDE, baseline)
        posted = over_http(path, fields | {"command": command})
        yield Row(f"{title}, posted to a running server", posted, BESIDE, baseline)
        if command == "ask":
            yield Row(
                f"{title}, in an open MCP session", asyncio.run(over_mcp(path)), BESIDE, baseline
            )


def on_a_fleet(*command):
    """One worker, on the same cores as its orchestrator, with little room to keep samples."""
    with (
        tempfile.TemporaryDirectory() as work,
        RedisServer(work) as redis,
        Fleet(Command(Path(work)), redis.url) as fleet,
    ):
        (worker,) = fleet.workers(1, "--cache-size", "4MiB", jobs=CORES)
        ours = luduan(*command, "--fresh", "--redis", redis.url)
        return Cost(ours.seconds, max(ours.megabytes, peak_megabytes(worker.process.pid)))


@contextmanager
def server():
    port = free_port()
    with tempfile.TemporaryDirectory() as home:
        environment = os.environ | {"LUDUAN_HOME": home, "LUDUAN_TOKEN": secrets.token_hex()}
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        process = subprocess.Popen([LUDUAN, "serve", "--port", str(port)], env=environment, **quiet)
        headers = {"Authorization": f"Bearer {environment['LUDUAN_TOKEN']}"}
        transport = httpx.HTTPTransport(retries=8)  # until it listens
        try:
            with httpx.Client(
                base_url=f"http://127.0.0.1:{port}",
                headers=headers,
                transport=transport,
                timeout=120,
            ) as client:
                wait_for(lambda: client.get("/health").is_success)
                yield client, process.pid
        finally:
            process.terminate()
            process.wait()


def over_http(path, fields):
    with server() as (client, pid):
        start = time.perf_counter()
        files = [
            ("files", (p.name, p.read_bytes()))
            for p in (path.iterdir() if path.is_dir() else [path])
        ]
        run = client.post("/api/runs", data=fields, files=files).raise_for_status().json()["id"]
        assert client.get(f"/api/runs/{run}?wait=60").json()["state"] == "finished"
        client.get(f"/api/runs/{run}/results").raise_for_status()
        return Cost(time.perf_counter() - start, peak_megabytes(pid))


async def over_mcp(path):
    with tempfile.TemporaryDirectory() as home:
        started = StdioServerParameters(
            command=LUDUAN, args=["mcp", str(path)], env={"LUDUAN_HOME": home}
        )
        async with Client(started) as client:
            start = time.perf_counter()
            reply = await client.call_tool("ask", {"question": QUESTION})
            assert "gate.example.net" in reply.content[0].text
            return Cost(time.perf_counter() - start, peak_megabytes(os.getpid(), itself=False))
