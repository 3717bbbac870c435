import json
import os
import socket
import subprocess
import sys

import pytest

from luduan_tools.contract.actions import Action, Request
from luduan_workers.blobs import Spool
from luduan_workers.sandbox import outside

FLOSS_REPORT = {
    "strings": {
        "stack_strings": [
            {"string": "gate.php", "encoding": "ASCII", "program_counter": 4200, "function": 4096}
        ],
        "tight_strings": [],
        "decoded_strings": [
            {
                "string": "Mutex7",
                "encoding": "UTF-16LE",
                "decoded_at": 4300,
                "decoding_routine": 4352,
            }
        ],
    }
}
CAPA_REPORT = {
    "rules": {
        "a part": {"meta": {"lib": True}, "matches": [[{"type": "no address"}, {}]]},
        "encode data": {
            "meta": {"namespace": "data/xor", "attack": [{"id": "T1027"}]},
            "matches": [[{"type": "absolute", "value": 4096}, {}]],
        },
    }
}


def run(name, data=b"the sample", timeout=60, **params):
    sample = Spool().add_bytes(data)
    action = Action(tool=name, sample=sample.sha256, params=params)
    return outside.run_outside(Request(action=action, timeout=timeout), sample)


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Install a program of our own under the name of FLOSS or capa, as pip would."""

    def install(name, code):
        for path, text in {
            f"bin/{name}": f"#!{sys.executable}\n",
            f"site/{name}/__init__.py": "",
            f"site/{name}/main.py": f"import json, os, socket, sys, time\n{code}",
            f"site/flare_{name}-9.9.dist-info/METADATA": f"Name: flare-{name}\nVersion: 9.9\n",
        }.items():
            (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / path).write_text(text)
        (tmp_path / "bin" / name).chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
        monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))

    return install


@pytest.fixture
def observe(install):
    """What an expression gives inside the confinement, or the name of what it raises."""

    def observe(expression):
        install(
            "floss",
            f"try: v = {expression}\nexcept Exception as e: v = type(e).__name__\nsys.exit(str(v))",
        )
        return run("floss").causes[0].removeprefix("FLOSS gave no report: ")

    return observe


def test_floss_strings_are_leads(install):
    install("floss", f"print({json.dumps(FLOSS_REPORT)!r})")
    result = run("floss")
    assert outside.installed("floss") == "9.9" and result.conclusive
    assert [(f.kind, f.value, f.basis, f.where.address) for f in result.findings] == [
        ("decoded", "gate.php", "seen", 4200),
        ("decoded", "Mutex7", "seen", 4300),
    ]


def test_capa_reads_the_rules_that_a_setting_names(install, tmp_path, monkeypatch):
    (rules := tmp_path / "rules").mkdir()
    (rules / "report").write_text(json.dumps(CAPA_REPORT))
    install("capa", "print(open(sys.argv[sys.argv.index('--rules') + 1] + '/report').read())")
    monkeypatch.setenv("LUDUAN_CAPA_RULES", str(rules))
    (finding,) = run("capa").findings
    assert (finding.kind, finding.value, finding.basis) == ("capability", "encode data", "seen")
    assert finding.about == {"by": "capa", "namespace": "data/xor", "attack": "T1027"}
    assert run("capa", rules=str(rules)).execution == "refused"


def test_capa_without_rules_says_how_to_give_them(install):
    install("capa", "sys.exit(10)")
    result = run("capa")
    assert result.execution == "refused" and "LUDUAN_CAPA_RULES" in result.causes[0]


def test_a_missing_program_is_refused_with_its_install_command(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(sys, "executable", str(tmp_path / "python"))
    result = run("floss")
    assert outside.installed("floss") is None
    assert result.execution == "refused" and "pip install flare-floss" in result.causes[0]


def test_nothing_runs_without_bubblewrap(install, monkeypatch, tmp_path):
    install("floss", "")
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    result = run("floss")
    assert result.execution == "refused" and "apt-get install bubblewrap" in result.causes[0]


def test_the_program_reads_the_sample(observe):
    assert observe("open(sys.argv[-1]).read()") == "the sample"


def test_it_sees_no_other_file(observe, tmp_path):
    (secret := tmp_path / "secret").write_text("x")
    paths = [str(secret), __file__, "/etc/passwd", "/usr/bin/env"]
    assert observe(f"[p for p in {paths} if os.path.exists(p)]") == "[]"


@pytest.mark.parametrize("path", ["sys.argv[-1]", "sys.path[2] + '/planted'", "'/planted'"])
def test_it_cannot_write_outside_its_scratch_folder(observe, path):
    assert observe(f"open({path}, 'w')") == "OSError"


def test_it_has_no_network(observe):
    with socket.create_server(("127.0.0.1", 0)) as server:
        seen = observe(f"socket.socket().connect({server.getsockname()})")
    assert seen == "ConnectionRefusedError"


def test_it_inherits_no_environment(observe, monkeypatch):
    monkeypatch.setenv("LUDUAN_API_KEY", "secret")
    assert (
        observe("sorted(os.environ.keys() - {'HOME', 'USER', 'PWD', 'LC_CTYPE', 'SHLVL'})") == "[]"
    )


def test_its_memory_is_limited(observe, monkeypatch):
    monkeypatch.setattr(outside, "MAX_MEMORY", 200 << 20)
    assert observe("len(bytes(300 << 20))") == "MemoryError"


def test_its_time_is_limited(install):
    install("floss", "os.close(1); os.close(2); time.sleep(600)")
    assert run("floss", timeout=0.5).execution == "timeout"


def test_its_output_is_limited(install, monkeypatch):
    monkeypatch.setattr(outside, "MAX_OUTPUT", 1 << 20)
    install("floss", "while True: print('x' * 4096)")
    assert "printed more than" in run("floss").causes[0]


@pytest.mark.parametrize("code", ["", "print('not JSON')", "print('{}')"])
def test_a_missing_or_malformed_report_is_a_failure(install, code):
    install("floss", code)
    assert run("floss").execution == "failed"


@pytest.mark.skipif(not outside.installed("floss"), reason="FLOSS is not installed")
def test_the_real_floss_finds_a_stack_string(tmp_path):
    text = "heron-on-the-stack"
    stores = "".join(f"s[{at}] = {ord(letter)};" for at, letter in enumerate(text + "\0"))
    source = f"int puts(const char *); int start() {{ char s[32]; {stores} return puts(s); }}"
    assert text in [f.value for f in run("floss", compile_pe(tmp_path, source), 300).findings]


@pytest.mark.skipif(not outside.installed("capa"), reason="capa is not installed")
def test_the_real_capa_applies_a_rule(tmp_path, monkeypatch):
    (rules := tmp_path / "rules").mkdir()
    scopes = {"static": "function", "dynamic": "call"}
    rule = {
        "meta": {"name": "print", "authors": ["a"], "scopes": scopes},
        "features": [{"api": "puts"}],
    }
    (rules / "print.yml").write_text(json.dumps({"rule": rule}))
    monkeypatch.setenv("LUDUAN_CAPA_RULES", str(rules))
    data = compile_pe(tmp_path, 'int puts(const char *); int start() { return puts("hello"); }')
    assert {f.value for f in run("capa", data, 300).findings} == {"print"}


def compile_pe(folder, source):
    command = ["x86_64-w64-mingw32-gcc", "-nostartfiles", "-e", "start", "-xc", "-", "-o", "a.exe"]
    subprocess.run(command, input=source.encode(), cwd=folder, check=True)
    return (folder / "a.exe").read_bytes()
