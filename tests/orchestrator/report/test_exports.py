import codecs
import csv
import io
import json
import re
import shutil
from pathlib import Path

import jsonschema
import pytest
import stix2

from luduan.report.defang import defanged
from luduan.report.exports import EXPORTS
from luduan.report.schemas import schemas
from luduan.runs.folder import RunFolder
from tests.support.command import read_lines
from tests.support.files import zipped
from tests.support.native import build
from tests.support.report import UNSEEN

SCHEMAS = Path(__file__).parents[3] / "schemas"
every_command = pytest.mark.parametrize("command", ["triage", "hunt", "ask"])


def export(folder, name):
    return b"".join(EXPORTS[name].render(RunFolder(folder)))


def rows(folder, **dialect):
    return list(csv.reader(io.StringIO(export(folder, "csv").decode("utf-8-sig")), **dialect))


def with_paths(run, folder, paths):
    shutil.copytree(run, folder, dirs_exist_ok=True)
    line = read_lines(run / "results.jsonl")[0]
    (folder / "results.jsonl").write_text(
        "".join(f"{json.dumps(line | {'path': p})}\n" for p in paths)
    )
    return folder


def test_csv_has_a_row_for_each_result_and_tells_excel_that_it_is_utf8(runs):
    heading, *body = rows(runs["triage"])
    by_path = {row[0]: dict(zip(heading, row, strict=True)) for row in body}
    assert export(runs["triage"], "csv").startswith(codecs.BOM_UTF8)
    assert len(body) == len(read_lines(runs["triage"] / "results.jsonl"))
    assert by_path["样本.txt"]["rules"] == "marked"
    assert by_path["one.exe"]["seen_url"] == "hxxp://shared[.]example[.]org/gate"
    assert by_path["one.exe"]["seen_ip"] == "203[.]0[.]113[.]77"
    assert "--password" in by_path["locked.zip"]["unresolved"]


@every_command
@pytest.mark.parametrize("separator", [",", ";"])
def test_no_cell_is_a_formula_a_link_or_a_control(runs, command, separator):
    cells = [cell for row in rows(runs[command], delimiter=separator) for cell in row]
    assert any("'=" in cell for cell in cells)
    assert not [c for c in cells if re.search(f'^[ "]*[-=+@]|http://|[{UNSEEN}\n]', c)]


def test_text_that_excel_would_alter_stays_text_and_fits_a_cell(runs, tmp_path):
    altered = ["007", "1234e56", "13800138000123", "1-2", "1.10"]
    folder = with_paths(runs["triage"], tmp_path, [*altered, "8080", "😀" * 20_000])
    *marked, port, long = (row[0] for row in rows(folder)[1:])
    assert (marked, port) == ([f"'{text}" for text in altered], "8080")
    assert len(long.encode("utf-16-le")) // 2 < 32_767
    assert "cut short" in long


@every_command
def test_stix_is_valid_inert_and_calls_nothing_malicious(runs, command):
    text = export(runs[command], "stix").decode("ascii")
    stix2.parse(text, allow_custom=False, version="2.1")
    objects = json.loads(text)["objects"]
    ids = {item["id"] for item in objects}
    assert len(ids) == len(objects)
    assert {ref for item in objects for ref in item.get("object_refs", ())} <= ids
    assert {"file", "observed-data", "note"} <= {item["type"] for item in objects}
    assert not {"indicator", "malware"} & {item["type"] for item in objects}
    shown = "".join(item.get("name", "") + item.get("content", "") for item in objects)
    assert not set(UNSEEN) & set(shown)


def test_stix_keeps_exact_values_and_the_tree_of_members(runs):
    objects = {item["id"]: item for item in json.loads(export(runs["triage"], "stix"))["objects"]}
    values = {(item["type"], item.get("value")) for item in objects.values()}
    assert {("url", "http://shared.example.org/gate"), ("ipv4-addr", "203.0.113.77")} <= values
    links = {
        (objects[item["source_ref"]]["name"], objects[item["target_ref"]]["name"])
        for item in objects.values()
        if item["type"] == "relationship"
    }
    assert {("two.exe", "inner.zip"), ("inner.zip", "outer.zip")} <= links


@pytest.mark.parametrize("name", ["csv", "stix"])
def test_the_command_exports_a_killed_run_and_says_that_it_is_unfinished(runs, luduan, name):
    folder = shutil.copytree(runs["triage"], luduan.work / "killed")
    summary = json.loads((folder / "summary.json").read_text())
    (folder / "summary.json").write_text(json.dumps(summary | {"state": "running"}))
    with (folder / "results.jsonl").open("a") as results:
        results.write('{"format": 1, "sta')
    out = luduan("report", folder, "--format", name).stdout
    assert "one.exe" in out
    assert "The run did not finish" in out


def test_the_command_renders_the_page_that_the_run_wrote(runs, luduan):
    with luduan.start("report", runs["ask"], "--format", "html", text=False) as process:
        assert process.stdout.read() == (runs["ask"] / "report.html").read_bytes()


@pytest.mark.parametrize(
    ("text", "kind", "shown"),
    [
        ("see https://a.example/b.c now", "text", "see hxxps://a[.]example/b.c now"),
        ("ann@example.org", "email", "ann@example[.]org"),
        ("192.0.2.1:443", None, "192[.]0[.]2[.]1:443"),
        ("1.0.0.0", "version", "1.0.0.0"),
        ("kernel32.dll", None, "kernel32.dll"),
        ("com.example.app", None, "com.example.app"),
    ],
)
def test_only_addresses_are_defanged(text, kind, shown):
    assert defanged(text, kind) == defanged(shown, kind) == shown


def test_the_published_schemas_are_current():
    published = {path.name: path.read_text() for path in SCHEMAS.iterdir()}
    assert published == schemas(), "run: python -m luduan.report.schemas schemas"


@every_command
def test_a_run_folder_fits_the_published_schemas(runs, command):
    def validator(name):
        name = f"results-{command}" if name == "results" else name
        return jsonschema.Draft202012Validator(
            json.loads((SCHEMAS / f"{name}.schema.json").read_text())
        )

    validator("summary").validate(json.loads((runs[command] / "summary.json").read_text()))
    for path in runs[command].glob("*.jsonl"):
        check = validator(path.stem).validate
        for line in read_lines(path):
            check(line)
    first = read_lines(runs[command] / "results.jsonl")[0]
    assert not validator("results").is_valid(first | {"status": "FINE"})


def test_a_report_shows_the_bytes_at_its_evidence_and_verify_checks_them(luduan):
    program = build("pe32", 'int main(void) { CreateMutexA(0, 0, "tulip"); }')
    (luduan.work / "a.zip").write_bytes(zipped({"a.exe": program}))
    run = luduan.run("ask", "a.zip", "--find", "mutex")
    (excerpt,) = run.results[0]["excerpts"].values()
    assert excerpt["content"] == program[excerpt["offset"] :][:32].hex()
    results = run.path / "results.jsonl"
    results.write_text(results.read_text().replace(excerpt["content"], "90" * 32))
    failed = luduan("verify", run.path, status=1)
    assert "bytes shown" in failed.stdout + failed.stderr
