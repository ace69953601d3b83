"""The page on a phone, on paper, as a saved picture, to a screen reader, and in a second browser."""

import shutil
import struct
from xml.etree import ElementTree

import harness
import pytest
from playwright.sync_api import expect
from report_samples import AWKWARD_TEXTS, fleet, frame_of, row, sweep, write_passes
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

from uvkbench.report.page import write_page
from uvkbench.results.load import load, load_passes

AXE = harness.FORGE.parent / "axe/node_modules/axe-core/axe.min.js"

IS_UNCOVERED = """part => {
    const { left, right, top, bottom } = part.getBoundingClientRect();
    const corners = [[left + 2, top + 2], [right - 2, bottom - 2]];
    return corners.every(([x, y]) => part.contains(document.elementFromPoint(x, y)));
}"""


def test_on_a_phone_nothing_hides_a_cell_or_the_focus(open_report):
    axes = {"tunable_axes": "variant local_size loads", "flags": "spills"}
    rows = [
        row(2e6 / 2**power + loads, local_size=2**power, loads=loads, **axes)
        for power in range(11)
        for loads in range(9)
    ]
    page = open_report(rows, 390)
    boxes = [cell.bounding_box() for cell in page.locator("#grid td > button").all()]
    assert len(boxes) == 11 and all(box["x"] >= 0 and box["x"] + box["width"] <= 390 for box in boxes)
    assert page.evaluate("document.documentElement.scrollWidth") <= 390

    focused, card = page.locator(":focus"), page.locator("#cell")
    page.locator("#grid button[tabindex='0']").focus()
    expect(focused).to_have_attribute("data-size", "1024")
    for key in ["Enter", *["ArrowLeft"] * 10, "Enter"]:
        page.keyboard.press(key)
        assert focused.evaluate(IS_UNCOVERED), key
    expect(card.locator("h4")).to_have_text("subgroup, GPU A, 32 lanes, local_size=1")
    assert card.locator("h4").evaluate(IS_UNCOVERED)
    card.locator(".more").click()
    expect(card.locator("li")).to_have_count(9)
    for close in (card.locator(".close").click, lambda: page.keyboard.press("Escape"), focused.click):
        close()
        expect(card).to_have_count(0)
        expect(focused).to_have_attribute("data-size", "1")
        page.keyboard.press("Enter")
        expect(card.locator("li")).to_have_count(6)

    for width in (320, 800):
        page.set_viewport_size({"width": width, "height": 700})
        page.wait_for_function("document.documentElement.scrollWidth <= innerWidth")
        page.locator("#table summary").nth(30).focus()
        for _ in range(31 + page.locator("#table th").count() - 1):
            page.keyboard.press("Shift+Tab")
            assert focused.evaluate(IS_UNCOVERED), focused.text_content()


def test_the_chart_has_a_line_for_each_width_and_can_be_saved_and_printed(open_report, tmp_path):
    odd = [{**cells, "device": AWKWARD_TEXTS[1] + "\x1b!"} for cells in sweep() if cells["device"] == "Phone B"]
    tall = [row(benchmark="tall", n=n, device=f"GPU {number}") for number in range(12) for n in (1, 2)]
    page = open_report([*fleet(), *odd, *tall], address="#problem=dtype=f32+n=4096")
    lines = [f"{AWKWARD_TEXTS[1]} !, 16 lanes", "Adreno, 64 lanes", "Adreno, 128 lanes", "GeForce, 32 lanes"]
    lines += ["Mali, 16 lanes", "Radeon, 32 lanes", "Radeon, 64 lanes", "Radeon, 64 lanes (not pinned)"]
    chart = page.locator("#size-chart .chart")
    chart.scroll_into_view_if_needed()
    expect(chart.locator(".legendtext")).to_have_text(lines)
    for variant, cost in (("", 1), ("shared", 1.4)):
        page.select_option("#variant", variant)
        expect(chart.locator(".errorbar")).to_have_count(3 + 4 + 6 * 5)
        mali = chart.evaluate("chart => chart.data[4]")
        times = [101.6 * cost * factor * 1.03 for factor in (1.125, 1, 1.125, 1.5)]
        assert mali["x"] == [32, 64, 128, 256] and mali["y"] == pytest.approx(times)
        assert mali["error_y"]["array"] == pytest.approx([0.002 * time for time in times])

    saved = {}
    for kind in ("SVG", "PNG"):
        with page.expect_download() as started:
            page.click(f"#size-chart >> text=Save as {kind}")
        assert started.value.suggested_filename.startswith("argmax-dtype-f32-n-4096-")
        saved[kind] = started.value.path().read_bytes()
    texts = ["".join(text.itertext()) for text in ElementTree.fromstring(saved["SVG"]).findall(".//{*}text")]
    assert {*lines, "local_size"} <= {*texts} and any("argmax dtype=f32 n=4096" in text for text in texts)
    assert saved["PNG"][1:4] == b"PNG" and struct.unpack(">I", saved["PNG"][16:20]) == (1800,)

    # Printing is the only thing that comes near the charts further down.
    page.set_viewport_size({"width": 390, "height": 900})
    page.select_option("#benchmark", "tall")
    drawn = "[...document.querySelectorAll('.chart')].map(chart => chart.querySelectorAll('.point').length > 0)"
    assert not all(page.evaluate(drawn))
    page.evaluate(f"addEventListener('beforeprint', () => (window.printed = {drawn}))")
    page.pdf()
    assert page.evaluate("printed") == [True] * 13


def test_an_accessibility_check_finds_nothing(open_report, tmp_path):
    harness.require(AXE.exists(), "axe-core")
    wrong = row(status="wrong", local_size=2, reason="see `uvkbench check`\n  line", error_map="shape=20 block=10 09")
    shades = [row(2.6 * 1.4**power, local_size=100 + power, flags="noisy") for power in range(0, 15)]
    passes = [(cells, {"a": 1, "b": 2} if "median_us" in cells else {}) for cells in [*sweep(), wrong, *shades]]
    folder = write_passes(tmp_path / "run", passes)
    address = "#problem=dtype=f32+n=4096&show=x&cause=1"
    page = open_report(load(folder), passes=load_passes(folder), address=address)
    page.add_script_tag(path=AXE)
    page.locator("#grid td > button").first.click()
    for width in (1200, 390):
        page.set_viewport_size({"width": width, "height": 900})
        page.locator("#curves").scroll_into_view_if_needed()
        expect(page.locator("#curves .point").first).to_be_attached()
        page.evaluate("scrollTo(0, 0)")
        found = page.evaluate("axe.run({rules: {'target-size': {enabled: true}}, resultTypes: ['violations']})")
        assert {fault["id"]: fault["nodes"][0]["html"] for fault in found["violations"]} == {}
        assert "color-contrast" in [rule["id"] for rule in found["passes"]]


def test_firefox_draws_narrows_goes_back_and_saves(tmp_path):
    # Playwright drives only its own build of Firefox.
    firefox, driver = shutil.which("firefox-esr") or shutil.which("firefox"), harness.FORGE / "bin/geckodriver"
    harness.require(firefox and driver.exists(), "Firefox or geckodriver")
    write_page(frame_of(tmp_path, sweep()), tmp_path / "report.html")
    options = webdriver.FirefoxOptions()
    options.binary_location = firefox
    options.add_argument("--headless")
    options.set_preference("browser.download.folderList", 2)
    options.set_preference("browser.download.dir", str(tmp_path / "saved"))
    (tmp_path / "saved").mkdir()
    with webdriver.Firefox(options, webdriver.FirefoxService(str(driver))) as browser:

        def expect_texts(selector, texts):
            read = "return [...document.querySelectorAll(arguments[0])].map(part => part.textContent)"
            WebDriverWait(browser, 60, 0.1).until(lambda _: browser.execute_script(read, selector) == texts, selector)

        browser.get((tmp_path / "report.html").as_uri() + "#at=sizes")
        expect_texts("#size-chart .legendtext", ["GPU A, 32 lanes", "Phone B, 16 lanes"])
        Select(browser.find_element(By.ID, "device")).select_by_value("Phone B")
        expect_texts("#size-chart .legendtext", ["Phone B, 16 lanes"])
        expect_texts("#grid .shade0 b", ["★6,713"])
        browser.back()
        expect_texts("#grid .shade0 b", ["★338"])
        browser.find_element(By.CSS_SELECTOR, "#grid .shade0 button").click()
        expect_texts("#cell h4", ["subgroup, GPU A, 32 lanes, local_size=256"])
        browser.find_element(By.ID, "search").send_keys("lanes=16 local_size=16,64 n=2**20")
        expect_texts("#count", ["Rows 1 to 4 of 4"])
        leave = "const link = document.querySelector('#advice article:last-child a'); link.scrollIntoView();"
        left_at = browser.execute_script(f"{leave} const at = scrollY; link.click(); return at")
        expect_texts("#shown", ["copy dtype=f32 n=67108864"])
        browser.back()
        WebDriverWait(browser, 60, 0.1).until(lambda _: abs(browser.execute_script("return scrollY") - left_at) < 2)
        browser.execute_script("document.querySelectorAll('#size-chart button')[1].click()")
        pictures = lambda _: [path for path in (tmp_path / "saved").glob("*.png") if path.stat().st_size]  # noqa: E731
        assert WebDriverWait(browser, 60, 0.1).until(pictures)[0].read_bytes()[1:4] == b"PNG"
