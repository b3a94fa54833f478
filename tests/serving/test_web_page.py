"""The web page in headless Chromium."""

import csv
import io
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
SCRIPT = "<script>document.title='ran'</script>"
IMAGE = "<img src=x onerror=\"document.title='ran'\">"
REVIEW = f"😀 {SCRIPT} The strap is broken {IMAGE} but the screen is sharp"
FILE_NAME = "<img src=x onerror=alert(1)>.csv"
DROP_FILE = """([name, text]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([text], name));
  document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
}"""

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="Needs Chromium on the PATH.")


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=120_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu", "--disable-quic"])
        yield browser
        browser.close()


@pytest.fixture
def open_page(browser, start_server):
    """Return a function that opens the page at phone width. A script error or an external request fails the test."""

    def open_server_page(**options):
        server = start_server(**options)
        context.on("request", lambda request: server.url in request.url or failures.append(request.url))
        page = context.new_page()
        page.goto(server.url)
        return page, server

    failures = []
    with browser.new_context(viewport={"width": 360, "height": 740}) as context:
        context.set_default_timeout(120_000)
        context.on("weberror", lambda error: failures.append(error.error))
        context.on("dialog", lambda dialog: dialog.accept())
        context.on("console", lambda message: "Content Security" in message.text and failures.append(message.text))
        yield open_server_page
    assert failures == []


def focus_by_tab(page, selector):
    expect(page.locator(selector)).to_be_visible()
    for _ in range(30):
        if page.locator(selector).evaluate("element => element === document.activeElement"):
            return
        page.keyboard.press("Tab")
    pytest.fail(f"The Tab key does not reach {selector}.")


def press_on(page, selector, key="Enter"):
    focus_by_tab(page, selector)
    page.keyboard.press(key)


def type_into(page, selector, text):
    focus_by_tab(page, selector)
    page.keyboard.type(text)


def assert_layout_and_escaping(page):
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert page.title() != "ran" and page.locator("body script, img[src=x]").count() == 0


def test_review_is_highlighted_as_text_by_keyboard(open_page):
    page, _ = open_page(max_text_length=200)
    press_on(page, "#review-form button")
    expect(page.locator("#review-error")).to_have_text("Paste or type a review first.")
    expect(page.locator("#review")).to_be_focused()
    page.keyboard.insert_text(REVIEW)
    press_on(page, "#review-form button")
    expect(page.locator("#highlighted")).to_have_text(REVIEW)
    assert page.locator("#highlighted mark.aspect").all_inner_texts() == ["strap", "screen"]
    assert page.locator("#highlighted mark.opinion.negative").all_inner_texts() == ["broken"]
    assert page.locator("#tuples tbody tr").last.inner_text().split() == ["screen", "sharp", "positive", "50%"]
    assert_layout_and_escaping(page)

    page.fill("#review", "a" * 201)
    press_on(page, "#review-form button")
    expect(page.locator("#review-error")).to_contain_text("too long")


def test_file_job_survives_reload_and_cancellation_by_keyboard(open_page, wait_until):
    page, server = open_page(api_key="example-key")
    type_into(page, "#key", "incorrect\n")
    expect(page.locator("#key-error")).to_contain_text("did not accept")
    page.keyboard.press("ControlOrMeta+A")
    page.keyboard.type("example-key\n")
    focus_by_tab(page, "#file")

    content = io.StringIO()
    rows = [["01/02/2025", REVIEW], ["03/04/2025", "=1+1 The battery is weak"], ["05/06/2025", ""]]
    csv.writer(content).writerows([["day", IMAGE], *rows])
    page.evaluate(DROP_FILE, [FILE_NAME, content.getvalue()])
    expect(page.locator("#file-name")).to_have_text(FILE_NAME)
    expect(page.locator("#preview th")).to_have_text(["day", IMAGE])
    expect(page.locator("#preview td").nth(1)).to_have_text(REVIEW)
    assert_layout_and_escaping(page)

    if page.locator("#preview input").last.is_checked():
        press_on(page, "#preview th:last-child input", "Space")
    press_on(page, "#start")
    expect(page.locator("#text_columns-error")).to_contain_text("Tick the column")
    press_on(page, "#preview th:last-child input", "Space")
    type_into(page, "#date_column", "day")
    type_into(page, "#output_format", "CSV")
    press_on(page, "#start")
    expect(page.locator("#date_order-error")).to_contain_text("Choose the order of day and month")
    expect(page.locator("#date_order")).to_be_focused()
    page.keyboard.type("Day")

    server.predictor.release_event.clear()
    press_on(page, "#start")
    wait_until(lambda: page.title() and server.predictor.batches)
    page.reload()
    expect(page.locator("#stage")).to_have_text("Analyzing the reviews…")
    press_on(page, "#cancel")
    expect(page.locator("#stage")).to_have_text("Cancelling…")
    server.predictor.release_event.set()
    expect(page.locator("#file-status")).to_have_text("The analysis was cancelled.")
    press_on(page, "#start")
    expect(page.locator("#counts")).to_have_text("Read 3 rows: 1 blank.")
    assert_layout_and_escaping(page)

    with page.expect_popup() as popup:
        press_on(page, "#open-report")
    expect(popup.value.locator("blockquote", has_text="strap is broken").first).to_contain_text(SCRIPT)
    assert_layout_and_escaping(popup.value)
    popup.value.close()
    with page.expect_download() as download:
        press_on(page, "#download-results")
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        results = list(csv.DictReader(file))
    assert [row["aspect"] for row in results] == ["strap", "screen", "battery", ""]
    assert results[0][IMAGE] == REVIEW and not results[2][IMAGE].startswith("=")

    job_path = f"/jobs/{page.evaluate('localStorage["hf-absa-job"]')}"
    press_on(page, "#delete")
    expect(page.locator("#file")).to_be_focused()
    assert server.client.get(job_path, headers={"Authorization": "Bearer example-key"}).status_code == 404
