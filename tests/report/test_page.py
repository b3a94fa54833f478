"""The report page in headless Chromium."""

import csv
import re
import shutil

import pytest
import stand_in
from playwright.sync_api import sync_playwright
from report_samples import OPTIONS, simulate_reviews

from hf_absa.analysis import analyze_file
from hf_absa.report.files import ReportFile, load_report

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
SCRIPT = "<script>document.title='ran'</script>"
IMAGE = '"><img src=x onerror="document.title=\'ran\'">'

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="Needs Chromium on the PATH.")


@pytest.fixture(scope="module")
def loaded_page(tmp_path_factory):
    directory = tmp_path_factory.mktemp("page")
    rows = [[IMAGE, "2025-01-01", SCRIPT, f"{SCRIPT} the strap is broken {IMAGE}"], ["2", "2025-01-01", "Watch", ""]]
    for index in range(100):
        month, text = (1, "Fish &amp; <b>chips</b> is good") if index % 2 else (2, "The battery is weak")
        rows.append([index + 3, f"2025-0{month}-01", "Watch", text])
    with (directory / "in.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["id", "date", IMAGE, "review"], *rows])
    with (directory / "page.groups.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["aspect", "group"], ["strap", SCRIPT]])
    report = ReportFile(directory / "page.html", by=IMAGE, date_column="date", title=f"</title>{SCRIPT}")
    analyze_file(directory / "in.csv", directory / "out.jsonl", lambda: stand_in.predict, report=report, progress=False)

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu", "--disable-quic"])
        page, events = browser.new_page(), []
        page.on("request", lambda request: events.append(request.url))
        page.on("console", lambda message: events.append(message.text))
        page.goto(report.path.as_uri())
        yield page, events
        browser.close()


def test_page_escapes_input_and_makes_no_requests(loaded_page):
    page, events = loaded_page
    assert events == [page.url]
    assert page.locator("script, img, link, iframe").count() == 0
    assert page.title() == f"</title>{SCRIPT}: in.csv"
    quote = page.locator("#quotes blockquote", has_text="strap is broken")
    assert f"{SCRIPT} the strap is broken {IMAGE}" in quote.inner_text()
    assert quote.locator("mark").all_inner_texts() == ["strap", "broken"]
    assert quote.locator("cite").inner_text().startswith(f"Row 1 · id {IMAGE}")
    assert "Fish & chips is good" in page.locator("#positive").inner_text()


def test_page_shows_rankings_changes_and_comparison(loaded_page):
    page, _ = loaded_page
    first_row = page.locator("#negative tbody tr").first
    assert first_row.inner_text().split()[:5] == ["1", "battery", "49.5%", "50", "reviews"]
    assert first_row.locator(".bar").get_attribute("title") == "95% interval: 40.0% to 59.1%"
    assert first_row.locator(".fill").bounding_box()["width"] > 50
    assert "rose from 0.0% to 100.0% since Feb 2025" in page.locator("#summary").inner_text()
    assert page.locator("#quotes article", has_text="battery").locator("circle").count() == 2
    assert page.locator("#comparison tbody tr").first.inner_text().split()[:3] == ["Watch", "100", "50.0%"]
    assert page.locator("#coverage tr", has_text="Blank").inner_text().split() == ["Blank", "No", "1"]
    first_row.get_by_role("link", name="battery").click()
    assert page.locator("article:target h3").inner_text() == "battery"


@pytest.mark.parametrize("width", [400, 1280])
def test_page_has_no_horizontal_overflow(loaded_page, width):
    page, _ = loaded_page
    page.set_viewport_size({"width": width, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= width


@pytest.fixture(scope="module")
def topic_page(loaded_page):
    """A page with long topic names and quotes, every optional column, and more topics than the slide lists."""
    frame = simulate_reviews(12, 300, "Topic {} with a name that needs several lines", "Fails " + "every day " * 14)
    report = load_report(frame, title="A long title " * 9, topic_names=["Unused topic " * 4] * 9, **OPTIONS)
    page = loaded_page[0].context.browser.new_page()
    page.set_content(report.to_html())
    return page, report


def test_number_opens_capped_list_of_its_reviews(topic_page):
    page, report = topic_page
    top = report.top("negative").iloc[0]
    page.locator("#negative tbody .count").first.click()
    panel = page.locator(".reviews:visible")
    assert f"A sample of 25 of {top.reviews} reviews" in panel.inner_text()
    rows = {int(cite.split()[1]) for cite in panel.locator("cite").all_inner_texts()}
    assert len(rows) == 25 and rows <= set(report.get_reviews(top.group)["row"])
    panel.get_by_role("link", name="Close").click()
    assert panel.count() == 0


def test_topic_page_is_legible_at_phone_width(topic_page):
    page, _ = topic_page
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert page.locator("#negative tbody .name").first.bounding_box()["width"] > 150


def test_slide_fits_on_one_printed_page(topic_page):
    page, _ = topic_page
    assert page.locator("#negative tbody tr").count() == page.locator("#negative .sparkline").count() == 12
    style = page.add_style_tag(content="main > :not(.slide) { display: none }")
    assert len(re.findall(rb"/Type\s*/Page\b", page.pdf(prefer_css_page_size=True))) == 1
    style.evaluate("element => element.remove()")
