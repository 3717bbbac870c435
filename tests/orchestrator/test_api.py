import asyncio
import signal
import subprocess
import sys

import pytest

from luduan import UsageError, hunt
from tests.support.command import Folder, wait_for
from tests.support.files import write


def test_saved_lists_are_read_from_paths_and_never_searched_by_name(tmp_path):
    write(tmp_path, {"sample": "a.example b", "list.txt": "C2: a[.]example\r\n".encode("utf-16")})
    sample, saved = tmp_path / "sample", tmp_path / "list.txt"
    for terms in (saved, ["absent", saved]):
        (result,) = hunt(sample, terms, home=tmp_path)
        assert [hit.term for hit in result.hits] == ["a.example"]
    with pytest.raises(UsageError, match="as a Path"):
        hunt(sample, str(saved), home=tmp_path)


def test_it_works_inside_a_running_loop(tmp_path):
    async def cell():
        return hunt(write(tmp_path / "in", {"a": "needle"}), "needle", home=tmp_path)

    assert [result.outcome for result in asyncio.run(cell())] == ["found"]


def test_ctrl_c_in_a_notebook_interrupts_the_run_and_its_log_says_so(tmp_path):
    endless = "rule slow { condition: for any i in (0..999999999999): (i < 0) }"
    write(tmp_path, {"a": "text", "slow.yar": endless})
    script = """
import asyncio, luduan
async def cell():
    luduan.hunt("a", rules="slow.yar", home="home", output="run", log="info")
asyncio.new_event_loop().run_until_complete(cell())
"""
    command, run = [sys.executable, "-c", script], Folder(tmp_path / "run")
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        try:
            wait_for((run.path / "results.jsonl").exists)
            process.send_signal(signal.SIGINT)
            said = process.communicate(timeout=20)[1]
        finally:
            process.kill()
    assert run.summary["state"] == "interrupted"
    assert '"event": "run ended"' in said
