from functools import partial

import pytest
from hypothesis import settings

from luduan_workers.sandbox.supervisor import Sandbox
from tests.support.command import Command
from tests.support.redis_server import RedisServer
from tests.support.tools import run_in

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def run_tool():
    """`run_tool(name, data, **params)` runs a catalogue tool in the sandbox."""
    with Sandbox() as sandbox:
        yield partial(run_in, sandbox)


@pytest.fixture
def luduan(tmp_path):
    """`luduan(*arguments)` runs the command in `tmp_path`; `luduan.run(...)` gives its folder."""
    return Command(tmp_path)


@pytest.fixture
def redis_server(tmp_path):
    with RedisServer(tmp_path) as server:
        yield server
