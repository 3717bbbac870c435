from dataclasses import dataclass

import pytest

from tests.support.tools import Ran


@dataclass
class Seen:
    """What the tool and the opener made of one capture."""

    data: bytes
    tool: Ran
    opened: Ran

    @property
    def facts(self):
        return self.tool.facts

    @property
    def causes(self):
        """What both say that they could not cover."""
        assert self.tool.causes == self.opened.causes
        return " | ".join(self.tool.causes)

    def find(self, kind, **about):
        found = (f for f in self.tool.findings if f.kind == kind)
        return [f for f in found if about.items() <= f.about.items()]

    def values(self, kind, **about):
        return [finding.value for finding in self.find(kind, **about)]

    def about(self, kind, **about):
        (finding,) = self.find(kind, **about)
        return finding.about

    def member(self, name):
        (content,) = (content for path, content in self.opened.contents if path.endswith(name))
        return content

    def reveals(self, term):
        """Whether a member shows a term that a raw search of the capture misses."""
        term = term.encode() if isinstance(term, str) else term
        assert term not in self.data
        return any(term in content for _, content in self.opened.contents)


@pytest.fixture
def read(run_tool):
    def both(capture):
        data = capture if isinstance(capture, bytes) else capture.pcap()
        seen = Seen(data, run_tool("capture", data), run_tool("unpack", data, names=True))
        assert seen.tool.execution == seen.opened.execution == "completed", seen.tool.causes
        return seen

    return both
