"""The page as a web page: its address, Back, its filters, and a way to everything that it leaves out at first."""

import re

from playwright.sync_api import expect
from report_samples import row, sweep, widths

LANES_8 = "llvmpipe, 8 lanes (software)"
LETTERS = "abcdefghijklmnopqrstuvwx"


def expect_choices(page, *values):
    for name, value in zip(("benchmark", "device", "search"), values, strict=True):
        expect(page.locator(f"#{name}")).to_have_value(value)


def shown_text(page):
    """Without the lists that one chooses from."""
    return " ".join(page.locator("section").all_inner_texts())


def test_one_choice_narrows_the_whole_page_and_back_undoes_it(open_report):
    slow = widths({4: (900, 800, 700), 8: (300, 200, 100)}, flags="spills")
    page = open_report([*sweep(), *slow, row(benchmark="scan", device="Phone B", status="error", reason="hung")])
    whole = shown_text(page)
    page.select_option("#benchmark", "argmax")
    of_argmax = shown_text(page)
    assert "copy" in whole and "hung" in whole and not re.search("copy|scan|hung", of_argmax)

    page.select_option("#device", "Phone B")
    narrow = shown_text(page)
    assert not re.search("GPU A|llvmpipe|spills|noisy:|device lost|Portable pick", narrow)
    for said in (
        "20 cases of argmax on Phone B: 18 were timed",
        "1.50 times as fast on Phone B.",
        "Rows 1 to 20 of 20",
    ):
        assert said in narrow
    expect(page.locator("#size-chart .legendtext")).to_have_text(["Phone B, 16 lanes"])
    expect(page.locator("#grid .shade0")).to_contain_text(["6,713 µs"])

    page.locator("#search").press_sequentially("wrong")
    expect(page.locator("#count")).to_have_text("Rows 1 to 1 of 1")
    page.click("#clear")
    expect_choices(page, "", "", "")
    for chosen, text in ((["argmax", "Phone B", "wrong"], None), (["argmax", "Phone B", ""], narrow)):
        page.go_back()
        expect_choices(page, *chosen)
        assert text is None or words(shown_text(page)) == words(text)
    page.reload()
    expect(page.locator("#loading")).to_be_hidden()
    assert words(shown_text(page)) == words(narrow)
    for chosen in (["argmax", "", ""], ["", "", ""]):
        page.go_back()
        expect_choices(page, *chosen)
    page.go_forward()
    expect_choices(page, "argmax", "", "")

    page.select_option("#problem", "dtype=f32 n=1048576")
    page.select_option("#device", "Phone B")
    expect(page.locator("#shown")).to_contain_text("n=1048576")
    page.select_option("#device", "llvmpipe (software), all widths")
    expect(page.locator("#notices p")).to_have_count(0)
    expect(page.locator("#widths p")).to_have_text(
        ["On llvmpipe (software), subgroup size 8 is fastest (7.00 times as fast as size 4)."]
    )
    page.select_option("#benchmark", "copy")
    expect(page.locator("#notices")).to_contain_text("copy was not run on llvmpipe")
    expect(page.locator("section:visible")).to_have_count(0)


def words(text):
    """A page's text without its charts' own, which are drawn only as they near the screen."""
    return re.sub(r"(?s)Time against local_size.*?On each device|Time and bandwidth.*?What to ship", "", text)


def test_an_address_that_names_what_the_report_lacks_says_so_and_shows_the_rest(open_report):
    names = "device", "benchmark", "problem", "variant", "show", "cause", "sort"
    page = open_report(sweep(), address="#at=data&page=x&" + "&".join(f"{name}=no+{name}" for name in names))
    notices = page.locator("#notices p").all_text_contents()
    assert len(notices) == len(names) and all(f"no {name}”" in " ".join(notices) for name in names)
    expect(page.locator("#count")).to_have_text("Rows 1 to 41 of 41")
    page.goto(page.url.partition("#")[0] + "#device=GPU+A")
    expect(page.locator("#count")).to_have_text("Rows 1 to 20 of 20")
    expect(page.locator("#notices p")).to_have_count(0)

    page.locator("#trouble a").first.scroll_into_view_if_needed()
    left_at = page.evaluate("scrollY")
    page.locator("#trouble a").first.click()
    expect(page.locator("#rows h2")).to_be_focused()
    page.click("#clear")
    expect(page.locator("#rows h2")).to_be_in_viewport()
    for _ in range(2):
        page.go_back()
    page.wait_for_function("at => Math.abs(scrollY - at) < 2", arg=left_at)


def test_a_search_takes_what_the_page_and_the_command_line_spell_and_finds_whatever_a_row_holds(open_report):
    rows = widths({4: (1, 2, 3), 8: (4, 5, 6), 16: (7, 8, 9)}, n=2**20)
    flags = ["noisy", "noisy spills", "spills"]
    rows += [row(1 + place / 1000, local_size=size, flags=flags[place]) for place, size in enumerate((1, 256, 1024))]
    odd = {"benchmark": "odd"}
    special = row(10070.25, device="Ünï GPU", driver="r535-beta", reason="got n=5, not 6", samples=4321, **odd)
    others = [special, row(n=8192, **odd), row(n=5000, status="error", **odd)]
    page = open_report([*rows[:-1], {**rows[-1], "reason": "at n=4096"}, *others], address="#benchmark=argmax")

    def expect_count(text, count):
        page.fill("#search", text)
        none = "No row matches for this benchmark and device"
        assert page.text_content("#count") == (f"Rows 1 to {count} of {count}" if count else none), text

    for text, count in {
        "lanes=8": 3,
        "8 lanes": 3,
        LANES_8: 3,
        "subgroup size 16": 3,
        "device=lavapipe:4": 3,
        "lanes=4,16 local_size=16,32,64": 6,
        "local_size = 16, 1024": 4,
        "local_size=1,024": 1,
        "local_size=1,256": 2,
        "local_size=16,": 3,
        "local_size=4,016": 0,
        "n=4": 0,
        "n=4,096,1,048,576": 12,
        "n=2**20": 9,
        "n=2^12,1e9": 3,
        "n=1,048,576": 9,
        "variant=shared,subgroup": 12,
        "flags=noisy": 2,
        "verdict=tied": 3,
    }.items():
        expect_count(text, count)

    page.select_option("#benchmark", "odd")
    expect_count("subgroup_size=32", 2)
    for text in (
        "10,070",
        "10070.25",
        "ÜNÏ",
        "device=Ünï GPU",
        "n=5,",
        "n=4096",
        "n=4,096",
        "samples=4321",
        "535-BETA",
    ):
        expect_count(text, 1)
    assert "driver" in page.locator("#table th").all_text_contents()
    page.click(".chip[value=failed]")
    expect(page.locator("#count")).to_have_text("1 row is hidden by the filters")
    page.click("#clear")
    page.fill("#search", "n=409")
    expect(page.locator("#count")).to_have_text("No row matches")


def test_every_list_has_a_way_to_the_rest_and_every_cause_to_its_own_rows(open_report):
    ties = [row(100 + size / 100, local_size=size) for size in range(1, 11)]
    refused = [row(local_size=20 + n, status="unsupported", reason=f"needs `Int{8 * n}`") for n in range(1, 6)]
    refused += [row(local_size=30 + n, status="unsupported", reason="too many invocations") for n in range(2)]
    crashes = [
        row(n=1, local_size=40 + n, status="error", reason=f"fault {letter}") for n, letter in enumerate(LETTERS)
    ]
    others = [row(benchmark=f"kernel{number}") for number in range(1200)]
    page = open_report([*ties, *refused, *crashes, *others])
    for part, entry, first, whole in (
        ("#answers", "td:text-is('tied')", 5, 10),
        ("#causes", "article", 20, 26),
        ("#causes article:has-text('Int8')", "li", 3, 5),
        ("#findings", "article", 60, 560),
    ):
        expect(page.locator(f"{part} {entry}")).to_have_count(first)
        page.locator(f"{part} .more:visible").last.click()
        expect(page.locator(f"{part} {entry}")).to_have_count(whole)
    expect(page.locator("#findings .more")).to_have_text("Show 500 more problems of 641")
    expect(page.locator("#count")).to_have_text("Rows 1 to 50 of 1,241")

    for place, reasons in enumerate(([f"needs Int{8 * n}" for n in range(1, 6)], ["too many invocations"] * 2)):
        page.locator("#causes a", has_text="unsupported").nth(place).click()
        expect(page.locator("#table td.long")).to_have_text(reasons)
    page.click(".chip[name=cause]")
    expect(page.locator("#count")).to_have_text("Rows 1 to 50 of 1,241")
