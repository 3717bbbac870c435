import pytest

from tests.support.fleet import Fleet
from tests.support.fleet_faults import Trial, Workload


@pytest.fixture
def fleet(luduan, redis_server):
    with Fleet(luduan, redis_server.url) as fleet:
        yield fleet


@pytest.fixture(scope="session")
def workload(tmp_path_factory):
    return Workload(tmp_path_factory.mktemp("workload"), 80)


@pytest.fixture
def trial(tmp_path, workload):
    with Trial(tmp_path, workload) as trial:
        yield trial
