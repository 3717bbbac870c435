"""A real server, a real browser, and exhibits whose names and strings try to be obeyed."""

import re
import shutil
import signal
from contextlib import contextmanager

import httpx
import pytest
from playwright.sync_api import sync_playwright

from tests.support.capture import Capture, request, response
from tests.support.command import wait_for

MARKUP = "<img src=x onerror=alert(1)><script>alert(2)<\\script>"
FORMULAS = ("=1+1", "@SUM(1)", "+2", "-3", "a;=4", "\t=5")
HOSTILE_NAMES = (MARKUP, *FORMULAS, "\x1b[31mred", "photo\u202egpj.exe", "two\nlines", "样本.txt")
UNSEEN = "\x1b\u202e\t"
# Some tens of milliseconds for each file, so that a run can be caught under way.
SLOW_RULE = "rule slow { condition: for any i in (0..400000): (i < filesize - 9999) }\n"
QUESTION = "What is the value of the HTTP field password?"


def login_capture(password):
    body = f"user=ann&password={password}".encode()
    form = "application/x-www-form-urlencoded"
    post = request("POST", "portal.example.org", "/login", body, Content_Type=form)
    return Capture().http(post, response()).pcap()


def notes(count, mark=""):
    return {f"note{n}.txt": f"{mark} see http://host{n}.example.org/a" for n in range(count)}


class Server:
    """`luduan serve` on a free port. `client` sends the token."""

    def __init__(self, luduan, *options):
        self.luduan, self._options = luduan, options
        self.log = luduan.work / "serve.log"

    def start(self):
        with self.log.open("w") as log:
            self.process = self.luduan.start("serve", "--port", 0, *self._options, stderr=log)
        wait_for(lambda: self.process.poll() is not None or "The token" in self.log.read_text())
        assert self.process.poll() is None, self.log.read_text()
        self.url = re.search(r"http://[\d.:]+", self.log.read_text())[0]
        self.token = (self.luduan.home / "server" / "token").read_text().strip()
        self.stranger = httpx.Client(base_url=self.url, timeout=120, trust_env=False)
        bearer = {"Authorization": f"Bearer {self.token}"}
        self.client = httpx.Client(base_url=self.url, headers=bearer, timeout=120, trust_env=False)
        return self

    def stop(self, number=signal.SIGTERM):
        self.client.close()
        self.stranger.close()
        self.process.send_signal(number)
        try:
            self.process.communicate(timeout=60)
        finally:
            self.process.kill()
        assert "Traceback" not in self.log.read_text(), self.log.read_text()
        return self.process.returncode

    __enter__ = start

    def __exit__(self, *_):
        assert self.stop() == 0

    def post(self, files, rules=None, terms=None, **fields):
        given = {"files": files, "rules": rules or {}, "terms": terms or {}}
        parts = [(field, part) for field, each in given.items() for part in each.items()]
        return self.client.post("/api/runs", files=parts, data=fields)

    def submit(self, files, **fields):
        """Gives the run's address."""
        reply = self.post(files, **fields)
        assert reply.status_code == 202, reply.text
        return reply.headers["location"]

    def state(self, run, wait=0):
        return self.client.get(run, params={"wait": wait}).json()

    def finish(self, files, **fields):
        run = self.submit(files, **fields)
        assert (state := self.state(run, 100))["state"] == "finished", state
        return run


@contextmanager
def chromium():
    if not (program := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=program, args=["--disable-gpu", "--disable-quic"]
        )
        yield browser
        browser.close()


@contextmanager
def watched_page(browser, origin):
    """A page that must raise no error or dialog, and request nothing outside `origin`."""
    page, faults = browser.new_page(), []
    page.set_default_timeout(60_000)
    page.on("console", lambda line: line.type in ("error", "warning") and faults.append(line.text))
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda sent: sent.url.startswith(origin) or faults.append(sent.url))
    try:
        yield page
    finally:
        page.close()
    assert not faults
