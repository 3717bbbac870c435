import asyncio
import http.client
import re
import stat

import httpx
import pytest
from fastapi import Response

from luduan.settings import Settings
from luduan.web.guard import Guard

FORM = {"Content-Type": "multipart/form-data; boundary=b"}


def test_everything_but_health_and_metrics_needs_the_token(server):
    described = server.client.get("/openapi.json").json()["paths"]
    routes = [(method, path) for path, methods in described.items() for method in methods]
    assert len(routes) > 10
    for method, path in [*routes, ("get", "/"), ("get", "/runs/x"), ("get", "/openapi.json")]:
        expected = 200 if path in ("/health", "/metrics") else 401
        for headers in ({}, {"Authorization": "Bearer wrong"}, {"Accept": "text/html"}):
            reply = server.stranger.request(method, re.sub("{.*?}", "x", path), headers=headers)
            assert reply.status_code == expected, path


def test_it_listens_on_loopback_and_keeps_its_token_private(server):
    assert server.url.startswith("http://127.0.0.1:")
    assert stat.S_IMODE((server.luduan.home / "server" / "token").stat().st_mode) == 0o600
    assert server.token not in server.log.read_text()


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:1"}, 200),
        ({"Host": "rebound.example"}, 400),
        ({"Host": "localhost.rebound.example"}, 400),
        ({"Origin": "http://elsewhere.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_host_and_origin_must_be_the_servers_own(server, headers, status):
    assert server.client.get("/api/runs", headers=headers).status_code == status


@pytest.mark.parametrize(
    ("host", "path", "status"),
    [
        ("orchestrator:8000", "/metrics", 200),
        ("orchestrator:8000", "/api/runs", 400),
        ("127.0.0.1:8000", "/api/runs", 200),
        ("192.0.2.7:8000", "/api/runs", 200),
        ("Lab.example", "/api/runs", 200),
    ],
)
def test_on_a_network_it_answers_to_addresses_allowed_names_and_any_monitor(host, path, status):
    guard = Guard(Response(), "secret", "0.0.0.0", 8000, Settings(allow_host="lab.example"))
    client = httpx.AsyncClient(transport=httpx.ASGITransport(guard))  # no socket is involved
    headers = {"Host": host, "Authorization": "Bearer secret"}
    assert asyncio.run(client.get(f"http://localhost{path}", headers=headers)).status_code == status


def test_a_session_cookie_reads_but_changes_nothing_without_its_origin(server):
    with httpx.Client(base_url=server.url, trust_env=False) as browser:
        assert browser.get("/", params={"token": "wrong"}).status_code == 401
        signed_in = browser.get("/", params={"token": server.token})
        cookie, root = signed_in.headers["set-cookie"], signed_in.headers["location"]
        assert ("HttpOnly" in cookie, "strict" in cookie, server.token in cookie) == (1, 1, 0)
        policy = browser.get(root).raise_for_status().headers["content-security-policy"]
        assert policy.startswith("default-src 'none'")
        assert "unsafe" not in policy
        assert browser.delete(f"{root}api/runs/x").status_code == 403
        assert (
            browser.delete(f"{root}api/runs/x", headers={"Origin": server.url}).status_code == 404
        )


def test_another_service_on_the_same_host_is_never_sent_the_session(server):
    with httpx.Client(base_url=server.url, trust_env=False) as browser:
        assert browser.get("/", params={"token": server.token}, follow_redirects=True).is_success
        for path in ("/", "/s/", "/api/runs"):
            assert "cookie" not in browser.build_request("GET", f"http://127.0.0.1:1{path}").headers


def test_an_oversized_upload_is_refused_before_its_body_is_sent(server):
    connection = http.client.HTTPConnection(server.url.removeprefix("http://"), timeout=60)
    headers = FORM | {"Authorization": f"Bearer {server.token}", "Content-Length": str(1 << 40)}
    connection.request("POST", "/api/runs", headers=headers)
    assert connection.getresponse().status == 413
    connection.close()


def test_an_upload_of_unstated_length_is_stopped_at_the_limit(server):
    head = b'--b\r\nContent-Disposition: form-data; name="files"; filename="a"\r\n\r\n'
    reply = server.client.post("/api/runs", content=iter([head, bytes(1_100_000)]), headers=FORM)
    assert (reply.status_code, "--max-upload" in reply.text) == (413, True)
    assert not list(server.luduan.home.glob("server/incoming/*"))


def test_a_second_server_on_the_same_home_is_refused(server):
    assert "Another server uses" in server.luduan("serve", "--port", 0, status=1).stderr
