"""What the page shows. Opening one takes seconds, so each test puts several questions to its page."""

import re

import pandas as pd
import pytest
from playwright.sync_api import expect
from report_samples import AWKWARD_TEXTS, fleet, row, sweep, widths, write, write_passes

from uvkbench import Flag
from uvkbench.report.ranking import rank
from uvkbench.results.load import load, load_passes


def download(page, folder):
    with page.expect_download() as started:
        page.click("#download")
    started.value.save_as(folder / "downloaded.csv")
    return load(folder / "downloaded.csv")


def headings(page):
    return page.locator("#table th").all_text_contents()


def in_view(page, selector, box):
    inner, outer = (page.locator(name).first.bounding_box() for name in (selector, box))
    return all(0 <= inner[axis] - outer[axis] < outer[size] - 10 for axis, size in (("x", "width"), ("y", "height")))


def test_the_page_of_real_results(open_report, real):
    page = open_report(real)
    check_that_real_devices_lead_and_every_label_and_flag_is_clear(page, real)
    page.click("#clear")
    check_that_the_table_filters_in_a_click_and_its_address_brings_it_back(page, real)


def check_that_real_devices_lead_and_every_label_and_flag_is_clear(page, real):
    measured, ship, trust = page.locator("#short p:not(.caution)").all_text_contents()
    assert measured.startswith(f"This report covers {len(real):,} cases of {real['benchmark'].nunique()} benchmarks")
    largest = real.query("benchmark == 'argmax'")["n"].max()
    assert ship.startswith(f"For argmax dtype=f32 rows=1 n={largest} on NVIDIA H200, ship variant=grid")
    assert re.match(r"Every timed case was verified .* Of the [\d,]+ rankings \(one per problem and GPU", trust)
    firsts = page.locator("#findings li:first-child").all_text_contents()
    assert firsts.pop(1).startswith("On llvmpipe, 4 lanes")
    assert len(firsts) == real["benchmark"].nunique() and all(text.startswith("On NVIDIA H200") for text in firsts)
    page.click("#absent a")
    devices = ["NVIDIA H200, 32 lanes", *(f"llvmpipe, {lanes} lanes (software)" for lanes in (4, 8, 16))]
    assert page.locator("#grid tbody").first.locator(".device").all_text_contents() == devices
    assert "bits" not in page.inner_text("body")
    expect(page.locator("#table td").first).to_have_text("NVIDIA H200")
    expect(page.locator("#view-flags")).to_contain_text(Flag.NOISY.advice)
    expect(page.locator("#trouble")).to_contain_text(Flag.NOISY.advice)

    labels = page.locator("#problem option").all_text_contents()
    assert len(set(labels)) == len(labels) == rank(real).query("benchmark == 'argmax'")["question"].nunique()
    page.click("#findings a:has-text('copy')")
    expect(page.locator("#shown")).to_contain_text("copy")
    expect(page.locator("#answers")).to_contain_text("of memory peak")


def check_that_the_table_filters_in_a_click_and_its_address_brings_it_back(page, real):
    page.check("#all-columns")
    filled = page.locator("#table tbody").evaluate(
        "body => [...body.rows[0].cells].map((_, at) => [...body.rows].some(line => line.cells[at].textContent))"
    )
    assert all(filled) and "run_id" in headings(page)
    page.locator("#table").evaluate("box => box.scrollTo(900, 600)")
    for part in ("th:first-child", "th:nth-child(2)", "tbody tr:nth-child(25) td:nth-child(2)"):
        assert in_view(page, f"#table {part}", "#table")
    assert not in_view(page, "#table th:nth-child(3)", "#table")
    page.uncheck("#all-columns")

    page.click(".chip[value=flagged]")
    page.select_option("#benchmark", "argmax")
    page.select_option("#device", "llvmpipe, 8 lanes (software)")
    wanted = real.query("flags != '' and benchmark == 'argmax' and device.str.contains('256 bits')")
    expect(page.locator("#count")).to_have_text(f"Rows 1 to {len(wanted)} of {len(wanted)}")
    page.locator("#table summary").first.click()
    expect(page.locator("#table details").first).to_contain_text(Flag.NOISY.advice, use_inner_text=True)
    page.locator("#table th button", has_text="median_us").focus()
    for direction in ("ascending", "descending"):
        page.keyboard.press("Enter")
        expect(page.locator(f"th[aria-sort={direction}] button")).to_be_focused()
    page.select_option("#problem", index=0)
    page.fill("#search", "variant=grid")

    before = [page.inner_text(part) for part in ("#view", "#table", "#count")]
    page.reload()
    expect(page.locator("#loading")).to_be_hidden()
    assert [page.inner_text(part) for part in ("#view", "#table", "#count")] == before
    expect(page.locator(".chip[aria-pressed=true]")).to_have_count(1)


def test_a_benchmark_that_settles_nothing_names_no_best(open_report, real):
    cases = rank(real).query("benchmark == 'argmax'")
    tied = cases[cases["verdict"] == "tied"]
    kinds = {
        "noisy": (cases[(cases["verdict"] == "too noisy to tell") & (cases["flags"] == "noisy")], "too noisy to tell"),
        "tied": (tied[tied["contest"] == tied["contest"].iloc[0]], "is tied with"),
        "alone": (tied.head(1), "it is not ranked"),
    }
    frames = [real.iloc[chosen["source_row"]].assign(benchmark=kind) for kind, (chosen, _) in kinds.items()]
    page = open_report(pd.concat(frames, ignore_index=True))
    for kind, (_, said) in kinds.items():
        page.select_option("#benchmark", kind)
        for part in ("#short", "#findings"):
            expect(page.locator(part)).to_contain_text(said)
        shown = "".join(page.inner_text(part) for part in ("#opening", "#widths", "#grid", "#answers"))
        assert not re.search("best|fastest|★", shown), kind


def test_the_subgroup_size_view_of_desktop_cards_and_phones_on_a_phone(open_report):
    reason = "output 0 differs at index 5. " * 20 + "The end."
    older = [{**cells, "variant_note": ""} for cells in fleet()[:10]]
    page = open_report(
        [*older, *fleet()[10:], row(device="GeForce", local_size=16, status="wrong", reason=reason)], 375
    )
    expect(page.locator("#opening")).to_contain_text(f"1 case gave a wrong result, in argmax. The reason: {reason}")
    first = page.locator("#grid tbody").first
    expect(first.locator(".variant")).to_have_text("subgroup Subgroup arithmetic, then one atomic.")
    assert len(first.locator(".device").all()) == 7
    mali = first.locator("tr", has_text="Mali").locator("td")
    assert mali.all_text_contents() == ["", "118 µs 1.14×", "★105 µs 1.01×", "118 µs 1.14× pick", "157 µs 1.52×", "n/a"]
    picks = page.locator("#grid .pick button").evaluate_all("all => all.map(one => one.ariaLabel)")
    places = ["Adreno, 128 lanes", "GeForce, 32 lanes", "Mali, 16 lanes", "64 lanes (not pinned)"]
    assert all(f"{place}, local_size=128" in label for place, label in zip(places, picks, strict=True))

    page.locator("#grid td > button").first.focus()
    for key in ("ArrowRight", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#cell h4")).to_have_text("subgroup, Adreno, 128 lanes, local_size=64")
    page.click("#grid .failed button")
    expect(page.locator("#cell")).to_contain_text(reason)
    page.click(".chip[value=failed]")
    assert page.locator("#table td.long").evaluate(
        "cell => [cell.textContent, cell.scrollWidth <= cell.clientWidth]"
    ) == [reason, True]
    assert page.evaluate("document.documentElement.scrollWidth") <= 375


def test_the_grid_has_one_baseline_and_shows_every_mark(open_report):
    rows = widths({4: (14000, 15000, 90000), 16: (13000, 10000, 90000)}, n=2**20)
    small = {"n": 1, "device_type": "cpu"}
    others = [row(flags="stray-run", **small), row(1, local_size=4, flags="unverified", **small)]
    page = open_report([{**rows[0], "flags": "noisy"}, *rows[1:], *others])
    cells = page.locator("#grid td")
    assert cells.all_text_contents() == [
        *("?14,000! µs 1.40×", "?15,000 µs 1.50× pick", "90,000 µs 9.00×"),
        *("?13,000 µs 1.30×", "?10,000 µs 1.00× pick", "90,000 µs 9.00×"),
    ]
    expect(cells).to_have_class([re.compile(f"shade{shade}") for shade in (2, 2, 5, 2, 0, 5)])
    expect(page.locator("#widths p")).to_contain_text(["size 16 has the least time (1.40 times as fast as size 4)"])
    page.select_option("#device", "llvmpipe, 4 lanes (software)")
    expect(cells.first).to_have_text("?14,000! µs 1.00×")
    page.select_option("#device", "GPU A (software)")
    expect(cells).to_have_text(["1.00! µs", "10.0! µs 1.00×"])
    expect(page.locator("#widths")).to_contain_text("The least verified time here is 10.0 µs")

    page.click("#clear")
    assert "`" not in page.inner_text("body")
    expect(page.locator("#trouble code")).to_contain_text(["uvkbench check"])
    # An axis is copied as the command line takes it, and shown with commas.
    expect(page.locator("#shown")).to_have_text("argmax dtype=f32 n=1048576")
    expect(page.locator("#shown")).to_match_aria_snapshot("- heading /n=1 ?, ?048 ?, ?576/")
    expect(page.locator("#table td[data-name=n]").last).to_have_text("1")
    expect(page.locator("#table td[data-name=n]").first).to_have_text("1,048,576")


def test_the_charts_and_the_table_of_a_sweep(open_report, tmp_path):
    sizes = [row(benchmark="sum", n=n) for n in (2**10, 60_000, 2**16, 1_000_000, 2**26)]
    axes = {"benchmark": "scaled", "tunable_axes": "variant local_size scale"}
    scaled = [row(local_size=16, scale=0.9995, **axes), row(local_size=32, scale=1000.25, **axes)]
    others = [*scaled, row(50, variant="team", scale=1, **axes), *(row(benchmark="tail", n=n) for n in range(1, 13))]
    page = open_report([*sweep(), *sizes, *others])
    expect(page.locator("#devices")).to_contain_text("1,000 GB/s over 512 MiB")
    page.locator("#curves").scroll_into_view_if_needed()
    expect(page.locator("#curves")).to_contain_text("memory peak, 1,000 GB/s")
    expect(page.locator("#curves .chart").first.locator(".errorbar")).to_have_count(6)

    # Sizes that are too close to label give way to powers of two.
    page.select_option("#benchmark", "sum")
    ticks = page.locator("#curves .chart").first.locator(".xtick text")
    expect(ticks).to_have_count(4)
    assert [text.replace("\u200b", "") for text in ticks.all_text_contents()] == ["210", "216", "1,000,000", "226"]

    # A point of another variant is labelled, one value of n makes no curve, and the table rounds no axis.
    page.select_option("#benchmark", "scaled")
    expect(page.locator("#size-chart .textpoint text")).to_have_text(["team"])
    expect(page.locator("#size-chart")).to_contain_text("with variant=subgroup unless it is labelled")
    expect(page.locator("#against-n")).to_be_hidden()
    expect(page.locator("#table td[data-name=scale]")).to_have_text(["0.9995", "1,000.25", "1"])

    page.click("#clear")
    lines = page.locator("#table tbody tr")
    page.click("#next")
    expect(page.locator("#count")).to_have_text("Rows 51 to 61 of 61")
    page.fill("#search", "local_size=16 shared phone")
    page.click("th >> text=median_us")
    expect(lines).to_contain_text(["4.36", "161", "10,070"])
    page.click("th >> text=median_us")
    expect(lines).to_contain_text(["10,070", "161", "4.36"])

    shown = load(tmp_path).query("local_size == 16 and variant == 'shared' and device == 'Phone B'")
    # The type of an axis that none of these rows has cannot be told from the download.
    saved = download(page, tmp_path).astype({"scale": "float64"})
    pd.testing.assert_frame_equal(saved, shown[::-1].reset_index(drop=True))


def test_every_row_comes_back_whatever_the_width_of_its_codes(open_report, tmp_path):
    """A column's codes take one byte up to 127 distinct values, and two up to 2**15 - 1."""
    page = open_report(
        [row(1 + at / 8, run_id=f"run-{at}", samples=6 + at % 127, checked_runs=at % 129) for at in range(2**15 + 1)]
    )
    pd.testing.assert_frame_equal(download(page, tmp_path), load(tmp_path))


def test_names_stay_text_and_each_configuration_has_a_bar_of_its_passes(open_report, tmp_path):
    rows = [row(device=text, label=text) for text in AWKWARD_TEXTS]
    marked_up = [row(variant="<b>bold</b>", variant_note="<i>x</i>", n=n) for n in (1, 4096)]
    name, scan = AWKWARD_TEXTS[1], {"benchmark": "scan"}
    cases = [({"local_size": 32, "median_us": 150, **scan}, {name: 150, "b": 50}), (scan, {name: 25, "b": 75})]
    folder = write_passes(tmp_path / "run", cases)
    page = open_report(load(write(tmp_path / "names.csv", [*rows, *marked_up]), folder), passes=load_passes(folder))
    assert set(AWKWARD_TEXTS) <= set(page.locator("#table td").all_text_contents())
    expect(page.locator("#findings")).to_contain_text('"><img src=x onerror=alert(1)>')
    expect(page.locator("#devices")).to_contain_text("<script>alert(1)</script>")
    expect(page.locator("#grid")).to_contain_text("<b>bold</b> <i>x</i>")
    assert download(page, tmp_path)["label"].tolist()[: len(rows)] == AWKWARD_TEXTS
    assert ",'=1+1," in (tmp_path / "downloaded.csv").read_text(encoding="utf-8")
    page.select_option("#device", AWKWARD_TEXTS[1])
    expect(page.locator("#opening")).to_contain_text(f"1 case of argmax on {AWKWARD_TEXTS[1]}")

    page.click("#clear")
    page.select_option("#benchmark", "scan")
    expect(page.locator(".bar span")).to_have_text([name, "b"] * 2)
    lengths = [part.bounding_box()["width"] for part in page.locator(".bar span").all()]
    assert [length / lengths[0] for length in lengths] == pytest.approx([1, 3, 6, 2], rel=0.02)
    expect(page.locator(".bars small")).to_have_text(["its passes add up to 200 µs"])
    expect(page.locator("#breakdowns td")).to_have_text([name, "25.0", "25%", "b", "75.0", "75%"])


def test_a_run_in_which_nothing_passed_shows_why_and_maps_its_errors(open_report):
    maps = "shape=20x3 block=10x1 009 000", AWKWARD_TEXTS[0]
    wrong = [row(status="wrong", n=n, reason=f"r{n}", error_map=text) for n, text in enumerate(maps)]
    page = open_report([*wrong, row(status="error", reason="device lost"), row(status="error", n=9, tunable_axes="")])
    expect(page.locator("#table")).to_contain_text("device lost")
    expect(page.locator("#trouble")).to_contain_text("no reason was recorded")
    expect(page.locator("#answers")).to_contain_text("nothing passed")
    expect(page.locator("#by-pass")).to_be_hidden()
    page.check("#all-columns")
    for part in ("#trouble", "#table"):
        expect(page.locator(f"{part} .error-map i")).to_have_class(["", "", "wrong", "", "", ""])
        expect(page.locator(f"{part} figcaption")).to_contain_text("20 × 3 in blocks of 10 × 1")
    page.select_option("#problem", "dtype=f32 n=9")
    page.click("#grid .failed button")
    expect(page.locator("#cell code")).to_have_text("the only configuration")
    expect(open_report([]).locator("body")).to_contain_text("No results.")
