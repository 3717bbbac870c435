import hashlib
import io
import json
import zipfile

import pytest

from tests.support.archives import zipcrypto_zip
from tests.support.command import wait_for
from tests.support.files import rule, sha256, zipped
from tests.support.programs import build_pe
from tests.support.report import QUESTION, SLOW_RULE, login_capture, notes

NOTE = {"note.txt": b"beacon-7"}


def results(server, run):
    return [json.loads(line) for line in server.client.get(f"{run}/results").content.splitlines()]


def test_an_uploaded_name_is_shown_and_is_never_a_path(server):
    names = ["../../样本.exe", "/etc/passwd", "invoice.pdf", "a\u202eb"]
    run = server.finish({name: build_pe(data=name.encode()) for name in names})
    lines = results(server, run)
    assert [line["path"] for line in lines] == names
    assert "misleading_extension" in lines[2]["facts"]
    assert not list(server.luduan.work.rglob("样本.exe"))


def test_hunt_takes_terms_lists_and_rules(server):
    files = {"a": b"one.example", "b": b"two", "c": b"three", "d": b"none"}
    saved_by_notepad = "\ufeffone[.]example\r\n".encode("utf-16-le")
    rules = {"r.yar": rule("third", "three").encode()}
    run = server.finish(
        files, command="hunt", term="two", terms={"t": saved_by_notepad}, rules=rules
    )
    assert [line["outcome"] for line in results(server, run)] == [*["found"] * 3, "no_match"]
    assert server.state(run)["flagged"] == 3


def test_a_run_can_be_followed_to_its_answer(server):
    run = server.submit({"c.pcap": login_capture("tulip")}, command="ask", question=QUESTION)
    last = json.loads(server.client.get(f"{run}/events").text.split("data: ")[-1])
    assert (last["state"], last["gap"]["unresolved"]) == ("finished", 0)
    assert results(server, run)[0]["answer"] == "tulip"
    assert server.client.get("/api/runs").json()[0] == last
    assert "luduan_actions_total" in server.stranger.get("/metrics").text


def test_a_download_names_no_server_path_or_password_and_can_be_verified(server, luduan):
    locked = zipcrypto_zip(b"beacon-7 " * 9, b"unguessable")
    rules = {"mine.yar": rule("beacon", "beacon-7").encode()}
    run = server.finish({"in/locked.zip": locked}, password="unguessable", rules=rules)
    assert server.state(run)["flagged"] == 1
    archive = zipfile.ZipFile(io.BytesIO(server.client.get(f"{run}/download").content))
    exports = [server.client.get(f"{run}/report", params={"format": f}) for f in ("csv", "stix")]
    for content in (*map(archive.read, archive.namelist()), *(reply.content for reply in exports)):
        assert bytes(server.luduan.work) not in content
    assert server.client.get(f"{run}/summary").json()["settings"]["rules"] == ["mine.yar"]
    kept = (path for path in server.luduan.home.rglob("*") if path.is_file())
    assert not [path for path in kept if b"unguessable" in path.read_bytes()]
    archive.extractall(luduan.work)
    (luduan.work / f"{sha256(locked)}.bin").write_bytes(locked)
    luduan("verify", run.rpartition("/")[2], "--password", "unguessable")


def test_samples_and_members_are_found_by_hash_and_download_as_attachments(server):
    page = b"<html><script>alert(1)</script></html>"
    archive = zipped({"page.html": page})
    run = server.finish({'x"\r\n.zip': archive})
    for content in (archive, page):
        (seen,) = server.client.get(
            f"/api/hashes/{hashlib.md5(content).hexdigest().upper()}"
        ).json()
        assert (f"/api/runs/{seen['run']}", seen["sha256"]) == (run, sha256(content))
        reply = server.client.get(f"{run}/samples/{sha256(content)}")
        assert reply.content == content
        assert reply.headers["content-type"] == "application/octet-stream"
        assert (
            reply.headers["content-disposition"] == f'attachment; filename="{seen["sha256"]}.bin"'
        )
    assert server.client.get(f"{run}/samples/{'0' * 64}").status_code == 404
    assert server.client.delete(run).status_code == 204
    assert server.client.get(run).status_code == 404
    assert server.client.get(f"/api/hashes/{sha256(page)}").json() == []
    assert not list(server.luduan.home.glob(f"server/*/{seen['run']}"))


def test_a_cancelled_run_keeps_what_it_found(server):
    run = server.submit(notes(900), rules={"slow.yar": SLOW_RULE.encode()})
    wait_for(lambda: server.state(run)["status"])
    assert server.client.get(f"{run}/results").status_code == 409
    assert server.client.post(f"{run}/cancel").json()["state"] == "cancelled"
    assert 0 < len(results(server, run)) < 900
    assert server.client.get(f"{run}/summary").json()["state"] == "interrupted"
    assert server.client.get(f"{run}/report").text.startswith("<!doctype html>")


@pytest.mark.parametrize(
    ("fields", "told"),
    [
        ({"command": "hunt"}, "Nothing to hunt for"),
        ({"command": "hunt", "hex": "zz"}, "zz"),
        ({"command": "hunt", "terms": {"list.xlsx": b"PK\3\4"}}, "list.xlsx is a workbook"),
        ({"command": "ask"}, "Nothing is asked"),
        ({"command": "run"}, "`command`"),
        ({"term": "x"}, "needs `command=hunt`"),
        ({"path": "/etc"}, "no field `path`"),
        ({"rules": {"r.yar": b'include "other.yar"'}}, "r.yar: an include names a path"),
    ],
)
def test_a_mistake_is_refused_with_its_cause_and_leaves_nothing(server, fields, told):
    before = set(server.luduan.home.glob("server/*/*"))
    reply = server.post(NOTE, **fields)
    assert (reply.status_code, told in reply.json()["detail"]) == (422, True), reply.text
    assert set(server.luduan.home.glob("server/*/*")) <= before


def test_rules_that_do_not_compile_fail_their_run_alone(server):
    state = server.state(server.submit(NOTE, rules={"r.yar": b"rule broken {"}), wait=100)
    assert (state["state"], "r.yar, line 1" in state["error"]) == ("failed", True), state
    server.finish(NOTE)


def test_an_upload_that_is_cut_short_or_names_a_path_is_not_accepted(server):
    def post(disposition, end):
        body = f"--b\r\nContent-Disposition: form-data; {disposition}\r\n\r\n/etc/passwd{end}"
        headers = {"Content-Type": "multipart/form-data; boundary=b"}
        return server.client.post("/api/runs", content=body, headers=headers).status_code

    assert post('name="files"; filename="a"', "") == 400
    assert post('name="files"', "\r\n--b--\r\n") == 422
    assert post('name="files"; filename="a"', "\r\n--b--\r\n") == 202
