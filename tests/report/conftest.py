import shutil

import harness
import pytest
from playwright.sync_api import expect, sync_playwright
from report_samples import LAVAPIPE, REFERENCE, frame_of

from uvkbench.analysis.overview import analyse
from uvkbench.report.page import write_page
from uvkbench.results.load import load

PATIENCE_MS = 60_000


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    harness.require(chromium, "Chromium")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def open_report(browser, tmp_path):
    """Opens the page for some rows, or for loaded results. The test then fails on any error, dialog or request."""
    context = browser.new_context(offline=True)
    context.set_default_timeout(PATIENCE_MS)
    path = tmp_path / "report.html"
    faults = []

    def open_page(rows, width=1200, passes=None, address=""):
        frame = frame_of(tmp_path, rows) if isinstance(rows, list) else rows
        write_page(frame, path, None if passes is None else analyse(frame, passes))
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 900})
        own = path.as_uri(), "blob:", "data:"
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("request", lambda request: not request.url.startswith(own) and faults.append(request.url))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.goto(path.as_uri() + address)
        expect(page.locator("#loading")).to_be_hidden()
        return page

    yield open_page
    context.close()
    assert faults == []


@pytest.fixture(scope="session")
def real():
    """A small run on software drivers, merged with a GPU's full one."""
    return load(LAVAPIPE, REFERENCE)
