import base64
import re

from playwright.sync_api import expect

from tests.support.files import zipped
from tests.support.report import QUESTION, SLOW_RULE, chromium, login_capture, notes, watched_page

expect.set_options(timeout=60_000)

DROP = """([name, content]) => {
    const dataTransfer = new DataTransfer();
    const bytes = Uint8Array.from(atob(content), (c) => c.charCodeAt(0));
    dataTransfer.items.add(new File([bytes], name));
    const drop = new DragEvent("drop", { dataTransfer, bubbles: true });
    document.querySelector(".drop").dispatchEvent(drop);
}"""


def picked(name, content):
    return {"name": name, "mimeType": "application/octet-stream", "buffer": content}


def test_an_analyst_drops_an_archive_watches_the_gap_filters_and_opens_evidence(server):
    archive = zipped({f"{name}.zip": zipped({name: text}) for name, text in notes(30).items()})
    with chromium() as browser, watched_page(browser, server.url) as page:
        page.goto(f"{server.url}/?token={server.token}")
        assert server.token not in page.url
        page.evaluate(DROP, ["seized.zip", base64.b64encode(archive).decode()])
        page.get_by_label("YARA rules").set_input_files(picked("slow.yar", SLOW_RULE.encode()))
        page.get_by_role("button", name="Start").click()
        page.locator(".gap", has_text=re.compile("Unresolved: [1-9]")).wait_for()
        expect(page.locator("h1")).to_have_text("Triage report")
        expect(page.locator(".gap")).to_contain_text("Unresolved: 0")

        page.get_by_label("Type").select_option(label="zip (31)")
        page.get_by_label("Search").fill("note17")
        expect(page.locator(".files td.file a")).to_have_text(["note17.txt.zip"])

        page.get_by_role("link", name="All runs").click()
        expect(page.get_by_role("link", name="seized.zip")).to_be_visible()
        exhibit = picked("traffic.zip", zipped({"login.pcap": login_capture("tulip")}))
        page.get_by_label("Files", exact=True).set_input_files(exhibit)
        page.get_by_label("Ask").check()
        page.get_by_label("Questions").fill(QUESTION)
        page.get_by_role("button", name="Start").click()
        expect(page.locator(".answer code")).to_have_text("tulip")
        evidence = page.locator(".evidence").first
        evidence.locator("summary").click()
        expect(evidence.get_by_text(re.compile(r"^packet \d"))).to_be_visible()
        expect(evidence).to_contain_text("traffic.zip!login.pcap")

        page.get_by_role("link", name="All runs").click()
        page.get_by_label("Files", exact=True).set_input_files(picked("log", b"to a.example"))
        page.get_by_label("Hunt").check()
        page.get_by_label("Terms, one a line").fill("C2: a[.]example (since May)\nother")
        page.get_by_role("button", name="Start").click()
        expect(page.get_by_text("a[.]example", exact=True).first).to_be_visible()
