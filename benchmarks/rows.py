"""Each feature through the command line, at a usual size and at ten times that."""

import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks import inputs
from benchmarks.measure import CORES, Row, cost, luduan

PEERS = Path(__file__).with_name("peers")
QUESTION = "Which URL does it contact?"
RULES = 1200


def described(folder):
    sizes = [path.stat().st_size for path in folder.rglob("*") if path.is_file()]
    return f"{len(sizes):,} file{'s' * (len(sizes) > 1)}, {sum(sizes) / 1e6:,.0f} MB"


def start_up(corpus):
    empty = cost(sys.executable, PEERS / "empty.py", "--help")
    beside = "`--help` of an empty Typer program"
    yield Row("`--help`", luduan("--help"), beside, empty)
    yield Row("Triage of one small PE", luduan("triage", inputs.exhibit(0)), beside, empty)


def triage(corpus):
    rules = inputs.rules(RULES)
    for folder in (inputs.copies(corpus, 20), corpus):
        ours = luduan("triage", folder, "--rules", rules)
        theirs = cost(sys.executable, PEERS / "analyst.py", folder, rules, CORES)
        yield Row(f"Triage of PE files: {described(folder)}", ours, "An analyst's script", theirs)


def ask(corpus):
    for filler in (0, 2000):
        program = inputs.exhibit(filler)
        work = f"a PE of {program.stat().st_size // 1000} KB"
        ours = luduan("ask", program, "-q", QUESTION, "--strict")
        yield Row(
            f"`ask` on {work}", ours, "FLOSS", cost(inputs.peers() / "bin/floss", "-q", program)
        )
        with tempfile.TemporaryDirectory() as run:
            luduan("ask", program, "-q", QUESTION, "-o", run)
            yield Row(f"`verify` on {work}", luduan("verify", run), "That `ask`", ours)


def android(corpus):
    apps, androguard = inputs.apps(), (inputs.peers() / "bin/python", PEERS / "android.py")
    theirs = cost(*androguard, "analyse", apps)
    yield Row(f"Triage of APKs: {described(apps)}", luduan("triage", apps), "`AnalyzeAPK`", theirs)
    ours = luduan("hunt", apps, "--scope", "dex-strings", "--term", "http")
    yield Row(
        "Hunt of their `const-string`s", ours, "androguard", cost(*androguard, "strings", apps)
    )


def hunt(corpus):
    for megabytes in (100, 1000):
        folder = inputs.copies(corpus, megabytes)
        for count in (1000, 100_000):
            ours = luduan("hunt", folder, "--terms", inputs.terms(count))
            theirs = cost("yara", "-w", "-p", CORES, inputs.terms_as_rules(count), folder)
            work = f"First hunt of {described(folder)}, for {count:,} terms"
            yield Row(work, ours, "The `yara` command", theirs)
        command = ("hunt", folder, "--terms", inputs.terms(1000), "--rules", inputs.rules(RULES))
        with tempfile.TemporaryDirectory() as home:
            luduan(*command, home=home)
            again = luduan(*command, home=home)
        work = f"Repeated hunt of {megabytes:,} MB, with rules"
        yield Row(work, again, "The first", luduan(*command))


def containers(corpus):
    archives = [luduan("triage", inputs.archive(members)) for members in (1000, 10_000)]
    yield Row("Triage of a zip of 10,000 members", archives[1], "One of 1,000", archives[0])
    for megabytes in (20, 200):
        ours = luduan("triage", capture := inputs.capture(megabytes))
        fields = ("-T", "fields", "-e", "dns.qry.name", "-e", "http.request.full_uri")
        if shutil.which("tshark"):
            theirs = cost("tshark", "-n", "-r", capture, *fields)
            yield Row(
                f"Triage of a {megabytes} MB capture",
                ours,
                "tshark, listing names and URLs",
                theirs,
            )


def many_files(corpus):
    small, large = (luduan("triage", inputs.notes(count)) for count in (10_000, 100_000))
    beside = f"10,000 ({small.megabytes:.0f} MB)"
    yield Row("Triage of 100,000 small files", large, beside, small)
