import pytest

from tests.support.command import Command
from tests.support.report import Server


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with Server(Command(tmp_path_factory.mktemp("server")), "--max-upload", "1MB") as running:
        yield running
