import pytest

from tests.support.archives import zipcrypto_zip
from tests.support.command import Command
from tests.support.files import write, zipped
from tests.support.programs import build_pe
from tests.support.report import HOSTILE_NAMES, MARKUP, QUESTION, login_capture

SHARED = b"http://shared.example.org/gate 203.0.113.77 ann@example.org"
RULE = r"""rule marked {
    meta: author = "</script><b>x</b>"
    strings: $a = "beacon-7"
    condition: $a
}"""


@pytest.fixture(scope="session")
def runs(tmp_path_factory):
    """A finished run of each command, on the same exhibits."""
    luduan = Command(tmp_path_factory.mktemp("reports"))
    imports = {"KERNEL32.dll": ["CreateMutexA"]}
    files = {name: f"beacon-7 {name} http://odd.example.org/<b>|x" for name in HOSTILE_NAMES}
    files |= {
        "one.exe": build_pe(data=SHARED, imports=imports, overlay=bytes(range(256)) * 8),
        "outer.zip": zipped(
            {"inner.zip": zipped({"two.exe": build_pe(data=SHARED * 2, imports=imports)})}
        ),
        "locked.zip": zipcrypto_zip(b"secret" * 20, b"unguessable"),
        "login.pcap": login_capture(f"={MARKUP.replace(' ', '+')}%E2%80%AE%1B"),
    }
    write(luduan.work, files | {"rules.yar": RULE})
    (luduan.work / "gone").symlink_to("nowhere")
    inputs = ("--", *files, "gone")

    def run(command, *options):
        folder = luduan.work / command
        luduan(command, "-o", folder, *options, *inputs)
        return folder

    return {
        "triage": run("triage", "--rules", "rules.yar"),
        "hunt": run("hunt", "--term", "shared.example.org", "--term", "=1+1", "--term", MARKUP),
        "ask": run("ask", "-q", QUESTION, "-q", "Which server does one.exe contact?"),
    }
