import os
import shutil

import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright
from report_samples import AWKWARD_TEXTS, frame_of, row, sweep

from uvkbench.report.page import write_page
from uvkbench.results.load import load

PATIENCE_MS = 60_000


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if chromium is None:
        stop = pytest.fail if os.environ.get("UVKBENCH_TEST_ALL_DRIVERS") == "1" else pytest.skip
        stop("chromium is not on PATH")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def open_report(browser, tmp_path):
    """Opens the page for some rows. The test then fails on any error, dialog or request."""
    context = browser.new_context(offline=True)
    context.set_default_timeout(PATIENCE_MS)
    path = tmp_path / "report.html"
    faults = []

    def open_page(rows, width=1200):
        write_page(frame_of(tmp_path, rows), path)
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 3000})
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("request", lambda request: request.url != path.as_uri() and faults.append(request.url))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.goto(path.as_uri())
        expect(page.locator("#loading")).to_be_hidden()
        return page

    yield open_page
    context.close()
    assert faults == []


def download(page, folder):
    with page.expect_download() as started:
        page.click("#download")
    started.value.save_as(folder / "downloaded.csv")
    return load(folder / "downloaded.csv")


def test_findings_and_charts_on_a_phone(open_report):
    page = open_report(sweep(), width=375)
    expect(page.locator("#findings")).to_contain_text("On GPU A, variant=subgroup local_size=256 is fastest at 338 µs")
    expect(page.locator("#findings")).to_contain_text("the portable pick is variant=subgroup local_size=64")
    expect(page.locator("#devices")).to_contain_text("1,000 GB/s over 512 MiB")
    expect(page.locator("#heat-maps")).to_contain_text("★338")
    expect(page.locator("#curves")).to_contain_text("memory roof, 1,000 GB/s")
    expect(page.locator("#curves .chart").first.locator(".errorbar")).to_have_count(6)
    assert page.evaluate("document.documentElement.scrollWidth") <= 375

    page.select_option("#problem", index=0)
    for label in ("★2.52", "3.78!", "wrong", "n/a"):
        expect(page.locator("#heat-maps")).to_contain_text(label)
    page.click(".finding >> a:text('copy')")
    expect(page.locator("#answers")).to_contain_text("100% of memory peak")
    expect(page.locator("#against-n")).to_be_hidden()


def test_the_table_filters_sorts_pages_and_downloads(open_report, tmp_path):
    page = open_report([*sweep(), *(row(benchmark="sum", n=n) for n in range(1, 21))])
    lines = page.locator("#table tbody tr")
    page.click("#next")
    expect(page.locator("#count")).to_have_text("Rows 51 to 61 of 61")
    page.fill("#search", "NOISY")
    expect(lines).to_have_count(1)
    page.fill("#search", "local_size=16 shared")
    expect(lines).to_have_count(6)
    page.select_option("[data-filter=device]", label="Phone B")
    page.click("th >> text=median_us")
    expect(lines).to_contain_text(["4.36", "161", "10,070"])
    page.click("th >> text=median_us")
    expect(lines).to_contain_text(["10,070", "161", "4.36"])

    shown = load(tmp_path).query("local_size == 16 and variant == 'shared' and device == 'Phone B'")
    pd.testing.assert_frame_equal(download(page, tmp_path), shown[::-1].reset_index(drop=True))


@pytest.mark.parametrize("count", [127, 129, 2**15 + 1])
def test_every_row_comes_back_whatever_the_width_of_its_codes(open_report, tmp_path, count):
    page = open_report([row(1 + number / 8, run_id=f"run-{number}") for number in range(count)])
    pd.testing.assert_frame_equal(download(page, tmp_path), load(tmp_path))


def test_sizes_too_close_to_label_give_way_to_powers_of_two(open_report):
    page = open_report([row(n=n) for n in (2**10, 60_000, 2**16, 1_000_000, 2**26)])
    ticks = page.locator("#curves .chart").first.locator(".xtick text")
    expect(ticks).to_have_count(4)
    assert [text.replace("\u200b", "") for text in ticks.all_text_contents()] == ["210", "216", "1,000,000", "226"]


def test_names_stay_text(open_report, tmp_path):
    rows = [row(device=text, label=text) for text in AWKWARD_TEXTS]
    page = open_report([*rows, *(row(variant="<b>bold</b>", n=n) for n in (1, 4096))])
    assert set(AWKWARD_TEXTS) <= set(page.locator("#table td").all_text_contents())
    expect(page.locator("#findings")).to_contain_text('"><img src=x onerror=alert(1)>')
    expect(page.locator("#devices")).to_contain_text("<script>alert(1)</script>")
    expect(page.locator("#heat-maps")).to_contain_text("<b>bold</b>")
    assert download(page, tmp_path)["label"].tolist()[: len(rows)] == AWKWARD_TEXTS
    assert ",'=1+1," in (tmp_path / "downloaded.csv").read_text(encoding="utf-8")


def test_a_run_with_nothing_to_chart_says_so(open_report):
    expect(open_report([row(status="error", reason="device lost")]).locator("#table")).to_contain_text("device lost")
    expect(open_report([]).locator("body")).to_contain_text("No results.")
