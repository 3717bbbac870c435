"""`luduan mcp`, driven by the official client."""

import asyncio
import base64
import json

import pytest
from mcp import Client, StdioServerParameters

from luduan.mcp.pages import PAGE
from luduan_tools.catalogue import CATALOGUE, OUTSIDE
from tests.support.command import PROGRAM, Folder
from tests.support.programs import TEXT, build_pe

PDB = "C:\\build\\heron.pdb"
STRINGS = [f"string number {number}" for number in range(400)]


@pytest.fixture
def session(tmp_path):
    """Runs a coroutine function, which gets `call(name, **arguments)` and the client."""
    sample = tmp_path / "a.exe"
    sample.write_bytes(build_pe(data="\0".join(STRINGS).encode(), pdb_path=PDB))
    (tmp_path / "secret.txt").write_text("not an exhibit")
    server = StdioServerParameters(
        command=PROGRAM,
        args=["mcp", str(sample), "-o", "RUN"],
        env={"LUDUAN_HOME": str(tmp_path / "home")},
    )

    async def run(steps):
        server.args[-1] = str(tmp_path / steps.__name__)
        async with Client(server) as client:

            async def call(name, **arguments):
                reply = await client.call_tool(name, arguments)
                assert len(reply.content[0].text) < 2 * PAGE
                return (
                    reply.content[0].text if reply.is_error else json.loads(reply.content[0].text)
                )

            await steps(call, client)

    return lambda steps: asyncio.run(run(steps))


def test_a_client_gets_answers_pages_advice_and_remembered_no_matches(session, tmp_path, luduan):
    async def first(call, client):
        listed = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert listed.keys() >= {"ask", *(CATALOGUE.keys() - OUTSIDE)}
        assert listed["unpack"].input_schema["properties"].keys() == {"sample"}
        assert [row["id"] for row in (await call("exhibits"))["rows"]] == ["s1"]

        answer = await call("ask", question="What is the PDB path?")
        assert (answer["answer"], answer["information_gain"]) == (PDB, "NEW_EVIDENCE")
        assert (answer["coverage"], answer["gap"]["unresolved"]) == ("full", 0)

        missed, again = [await call("locate", sample="s1", terms=["absent"]) for _ in range(2)]
        assert missed["result"] == again["result"] == "no_match"
        assert "remembered" not in missed and again["remembered"]
        for number in range(35):
            reply = await call("locate", sample="s1", terms=[f"guess{number}"])
        assert reply["execution"] == "completed" and "switch" in reply["advice"]
        examined = await call("identify", sample="s1")
        assert examined["gap"]["unresolved"] == reply["gap"]["unresolved"] - 1

        pages = [await call("strings", sample="s1", containing="string number")]
        while pages[-1]["next"]:
            pages.append(await call("more", cursor=pages[-1]["next"]))
        assert len(pages) > 1 and all("gap" in page for page in pages)
        assert [row["value"] for page in pages for row in page["rows"]] == STRINGS

        assert "exhibit's id" in await call("strings", sample=str(tmp_path / "secret.txt"))
        assert "no such tool" in await call("shell")
        assert "cursor" in await call("more", cursor="9999:x")
        assert "no kind" in await call("ask", find="colour")

    async def second(call, _):
        remembered = await call("locate", sample="s1", terms=["absent"])
        assert (remembered["result"], remembered["remembered_from"]) == ("no_match", earlier["run"])

        assert (await call("ask", find="export"))["status"] == "PARTIAL"
        forged = base64.b64encode(build_pe(exports={"Planted": TEXT})).decode()
        decoded = await call("decode", sample="s1", text=forged, steps=["base64"])
        assert decoded["rows"][0]["id"] == "s2"
        read = await call("pe", sample="s2")
        assert "Planted" in json.dumps(read["rows"]) and "answer" not in read
        assert (await call("ask", find="export"))["answers"] == []

    session(first)
    earlier = Folder(tmp_path / "first").summary
    assert earlier["state"] == "finished"
    session(second)
    luduan("verify", "second")
