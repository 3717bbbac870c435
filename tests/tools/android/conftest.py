import pytest

from luduan_tools.contract.actions import Execution
from tests.support.android.apps import Built


class Evaluated:
    def __init__(self, ran):
        assert ran.execution is Execution.COMPLETED, ran.causes
        self.findings, self.causes = ran.findings, ran.causes

    def of(self, kind, basis):
        return [f for f in self.findings if f.kind == kind and f.basis == basis]

    def used(self, kind):
        """The values that are established."""
        return {f.value for f in self.of(kind, "used") if not f.slot}

    def rivals(self, kind):
        """The values of which only one can hold."""
        return {f.value for f in self.of(kind, "used") if f.slot}

    def leads(self, kind):
        return {f.value for f in self.of(kind, "seen")}

    def unknown(self, kind):
        """What an unknown value depends on. No value of its kind may be offered beside it."""
        assert not self.of(kind, "used")
        return " ".join(f.about["depends_on"] for f in self.of(kind, "unknown"))

    def builders(self, name):
        fields = self.of("field", "used")
        return {f.about["class"].rpartition(".")[2] for f in fields if f.value == name}


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    return Built(tmp_path_factory.mktemp("apps"))


@pytest.fixture
def evaluate(run_tool):
    return lambda data, **params: Evaluated(run_tool("evaluate", data, **params))


@pytest.fixture
def found(request, built, evaluate):
    """What `evaluate` finds in the app that the test declares."""
    return evaluate(built.apk(request.node.name), max_steps=1_500_000)
