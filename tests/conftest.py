from functools import partial

import pytest
from hypothesis import settings

from luduan_workers.sandbox.supervisor import Sandbox
from tests.support.tools import run_in

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def run_tool():
    """`run_tool(name, data, **params)` runs a catalogue tool in the sandbox."""
    with Sandbox() as sandbox:
        yield partial(run_in, sandbox)
