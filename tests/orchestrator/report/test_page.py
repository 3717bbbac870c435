import json
import shutil

import pytest
from playwright.sync_api import expect

from luduan.report.page import html
from luduan.runs.folder import RunFolder
from tests.support.command import read_lines
from tests.support.files import sha256
from tests.support.report import HOSTILE_NAMES, MARKUP, UNSEEN, chromium, watched_page

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def opened(browser):
    with watched_page(browser, "file:") as page:

        def visit(folder):
            page.goto((folder / "report.html").as_uri())
            page.locator("h1").wait_for()
            return page

        yield visit


def listed(page):
    return page.locator(".files td.file a")


def altered(run, folder, **files):
    """A copy of a run with other lines, and its report rendered again."""
    shutil.copytree(run, folder, dirs_exist_ok=True)
    for name, lines in files.items():
        (folder / f"{name}.jsonl").write_text("".join(f"{json.dumps(line)}\n" for line in lines))
    (folder / "report.html").write_bytes(b"".join(html(RunFolder(folder))))
    return folder


def assert_inert(page):
    text = page.locator("main").text_content()
    assert not set(UNSEEN) & set(text)
    assert "http://" not in text
    assert page.locator("main :is(img, script), main a:not([href^='#'])").count() == 0


def test_files_are_ranked_searched_filtered_and_shown_as_a_tree(runs, opened):
    page = opened(runs["triage"])
    expect(page.locator(".files tbody tr").first).to_contain_text("rule marked")
    page.get_by_label("Search").fill("hxxp://shared[.]example")
    expect(listed(page)).to_have_text(["one.exe", "two.exe"])
    page.get_by_label("Search").fill("createmutexa")
    expect(listed(page)).to_have_count(0)
    page.get_by_label("every detail").check()
    expect(listed(page)).to_have_text(["one.exe", "two.exe"])
    page.get_by_role("button", name="Clear").click()
    page.get_by_label("Type").select_option(label="zip (3)")
    page.get_by_label("Order").select_option("Tree of members")
    expect(listed(page)).to_have_text(["outer.zip", "inner.zip", "locked.zip"])
    page.get_by_label("Status").select_option(label="PARTIAL (1)")
    expect(listed(page)).to_have_text(["locked.zip"])
    for shared in ("imphash", "indicator"):
        group = page.locator("section", has_text=f"Files that share an {shared}")
        group.locator("tr", has_text="one.exe, two.exe").first.get_by_role("button").click()
        expect(listed(page)).to_have_text(["one.exe", "two.exe"])


def test_a_file_shows_its_hash_sections_indicators_and_what_was_not_read(runs, opened):
    page = opened(runs["triage"])
    listed(page).get_by_text("one.exe").click()
    expect(page.locator("main")).to_contain_text(
        sha256((runs["triage"].parent / "one.exe").read_bytes())
    )
    expect(page.locator("main")).to_contain_text("hxxp://shared[.]example[.]org/gate")
    overlay, code = (
        page.locator(f".bar.{tone}").bounding_box() for tone in ("overlay", "executable")
    )
    assert overlay["x"] > code["x"]
    assert overlay["height"] > code["height"]
    page.go_back()
    listed(page).get_by_text("locked.zip").click()
    expect(page.locator(".callout")).to_contain_text("--password")


def test_names_and_strings_stay_text_in_every_view(runs, opened):
    page = opened(runs["triage"])
    assert {MARKUP, "photo\\u202egpj.exe", "\\x1b[31mred", "样本.txt"} <= set(
        listed(page).all_text_contents()
    )
    assert_inert(page)
    for number, line in enumerate(read_lines(runs["triage"] / "results.jsonl")):
        page.goto(f"{page.url.partition('#')[0]}#file/{number}")
        expect(page.locator("main > dl")).to_contain_text(line["sha256"] or "0 of 1")
        assert_inert(page)
        if number < len(HOSTILE_NAMES):
            expect(page.locator("main")).to_contain_text("</script><b>x</b>")
    for command in ("hunt", "ask"):
        assert MARKUP in opened(runs[command]).locator("main").text_content()
        assert_inert(page)


def test_a_hunt_tells_a_miss_from_a_file_that_could_not_be_read(runs, opened):
    page = opened(runs["hunt"])
    page.get_by_label("Outcome").select_option(label="incomplete (2)")
    expect(listed(page)).to_have_text(["gone", "locked.zip"])
    page.get_by_role("button", name="Clear").click()
    listed(page).get_by_text("outer.zip").click()
    expect(page.locator("main")).to_contain_text("member inner.zip!two.exe, offset 0x")


def test_a_question_shows_conflicts_leads_and_a_run_of_zeros(runs, opened, tmp_path):
    line = read_lines(runs["ask"] / "results.jsonl")[0]
    evidence = line["cited"][0] | {"where": {"address": 0xFFFFF80000001235}}
    lead = {
        "value": "c2.example.net",
        "why": "never used",
        "sample": evidence["sample"],
        "where": {},
    }
    line |= {"answers": [], "answer": None, "evidence": [], "cited": [evidence], "leads": [lead]}
    line |= {"conflicts": [{"description": "two values", "evidence": [evidence["id"]]}]}
    step = next(s for s in read_lines(runs["ask"] / "observations.jsonl") if s["case"] == "q1")
    gains = ["NEW_FACT", "ZERO", "ZERO", "ZERO", "CONFLICT", "ZERO"]
    steps = [step | {"information_gain": gain, "unresolved": 1} for gain in gains]
    page = opened(altered(runs["ask"], tmp_path, results=[line], observations=steps))
    expect(page.locator(".chart .letter")).to_have_text(list("F000C0"))
    expect(page.locator(".chart .idle")).to_have_text(["3 × ZERO"])
    for text in (
        "No answer is established",
        "two values",
        "c2[.]example[.]net",
        "0xfffff80000001235",
    ):
        expect(page.locator(".question")).to_contain_text(text)
    outer = sha256((runs["ask"].parent / "outer.zip").read_bytes())
    expect(page.locator("section", has_text="Exhibits")).to_contain_text(outer)


def test_one_file_with_nonsense_for_facts_spoils_no_other(runs, opened, tmp_path):
    first, *others = read_lines(runs["triage"] / "results.jsonl")
    first["facts"] = {"type": {"a": 1}, "size": "big", "imphash": [1], "sections": 7}
    page = opened(altered(runs["triage"], tmp_path, results=[first, *others]))
    expect(listed(page)).to_have_count(1 + len(others))


def test_a_long_run_shows_one_page_finds_any_file_and_prints_them_all(runs, opened, tmp_path):
    line = next(x for x in read_lines(runs["triage"] / "results.jsonl") if x["path"] == "one.exe")
    lines = [line | {"path": f"file{n}.exe", "sha256": f"{n:064x}"} for n in range(200)]
    page = opened(altered(runs["triage"], tmp_path, results=lines))
    expect(listed(page)).to_have_count(25)
    page.pdf()
    expect(listed(page)).to_have_count(200)
    page.get_by_label("Search").fill(f"{199:064X}")
    listed(page).get_by_text("file199.exe").click()
    expect(page.locator("main > dl")).to_contain_text(f"{199:064x}")


@pytest.mark.parametrize("command", ["triage", "ask"])
def test_a_narrow_window_needs_no_sideways_scrolling(runs, opened, command):
    page = opened(runs[command])
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
