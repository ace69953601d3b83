"""What a report says first: its three paragraphs, its leading problems, and which subgroup size is fastest."""

import itertools
import re
from random import Random

import pytest
from markdown_it import MarkdownIt
from report_samples import frame_of, row, widths

from uvkbench.analysis.overview import analyse
from uvkbench.report.findings import headline_leaders
from uvkbench.report.grid import grids
from uvkbench.report.scopes import device_choices, scopes
from uvkbench.report.summary import Detail, summary
from uvkbench.report.tables import as_markdown, as_text
from uvkbench.report.widths import width_remarks

BEST = [row(10), row(20, local_size=8)]
ELSEWHERE = {"device": "llvmpipe", "device_type": "cpu"}


@pytest.fixture
def analysed(tmp_path):
    return lambda rows: analyse(frame_of(tmp_path, rows))


def first_sentences(analysis):
    return list(itertools.islice(summary(analysis), 1, 4))


def test_the_counts_add_up_and_flags_are_among_the_timed(analysed):
    rows = [*BEST, row(30, local_size=4, flags="noisy"), row(local_size=2, status="unsupported")]
    assert first_sentences(analysed(rows)) == [
        "This report covers 4 cases of argmax on GPU A: 3 were timed and 1 was unsupported.",
        "For argmax dtype=f32 n=4096 on GPU A, ship variant=subgroup local_size=64: "
        "it is clearly the best, at 10.0 µs.",
        "Every timed case was verified to give the right result, but 1 is flagged (noisy).",
    ]


WRONG = {"status": "wrong"}
ON_B = {"device": "B"}


@pytest.mark.parametrize(
    ("rows", "said"),
    [
        (
            [*BEST, row(324, **ON_B), row(200, local_size=8, **ON_B)],
            "on 2 GPUs, ship variant=subgroup local_size=64: on its worst device, B, it takes 1.62 times as long as "
            "the best there. Every timed case was verified to give the right result, and none is flagged. "
            "Of the 2 rankings (one per problem and GPU), all have a clear leader.",
        ),
        ([*BEST, row(**WRONG, **ELSEWHERE)], "ship variant=subgroup local_size=8 on GPUs in general, since the"),
        ([row(), row(**WRONG, **ELSEWHERE)], "ship nothing yet"),
        ([row(**WRONG), row(**ELSEWHERE)], "ship nothing yet"),
        (
            [row(10, **ELSEWHERE), row(90, local_size=8, is_default=1, **ELSEWHERE)],
            "no real GPU has a time, so ship variant=subgroup local_size=8, which is the sweep's default. "
            "On llvmpipe (software), variant=subgroup local_size=64 is clearly the best",
        ),
        ([row(), row(local_size=8, **WRONG), row(**WRONG, **ON_B), row(local_size=8, **ON_B)], "ship one for each"),
        ([row(10, 0.4), row(11, 0.4, local_size=8, is_default=1)], "so ship variant=subgroup local_size=8, which is"),
        ([row(10, 0.4), row(11, 0.4, local_size=4), row(90, local_size=8, is_default=1)], "the default, so ship it."),
        ([row(tunable_axes="", **ELSEWHERE)], "n=4096 on llvmpipe (software), the only configuration takes 10.0 µs"),
        ([row(flags="unverified")], "do not ship it yet. No timed case was verified"),
        ([*BEST, row(1, local_size=4, flags="loose-tolerance")], "at 10.0 µs. Only 2 of the 3 timed cases were"),
        (
            [*BEST, row(90, local_size=4, flags="screened")],
            "Every fully timed case was verified to give the right result, and none is flagged. "
            "Tuning ruled out 1 other case after a short timing, without checking edge cases.",
        ),
        ([row(flags="screened")], "No case was timed in full"),
        ([row(status="error")], "nothing passed. No case has a time"),
        ([row(), row(run_id="b", **WRONG)], "1 case of argmax on GPU A, from 2 runs: it gave a wrong result."),
        ([{**row(), "median_us": None}], "it passed but has no time."),
    ],
)
def test_the_opening_ships_only_what_the_header_would_and_claims_only_what_was_checked(analysed, rows, said):
    assert said in " ".join(first_sentences(analysed(rows)))


def test_choosing_a_device_does_not_advise_what_was_wrong_on_another(analysed):
    analysis = analysed([*BEST, row(**WRONG, **ON_B), row(local_size=8, **ON_B)])
    firsts = headline_leaders(analysis.ranked, analysis.headlines)
    advice = {one.device: one.opening.ship for one in scopes(analysis, firsts, device_choices(analysis.ranked), {})}
    assert "ship" not in advice["GPU A"] and advice["GPU A"].endswith("It gave a wrong result on B.")


def test_a_device_leads_with_its_own_problem_whatever_it_is_merged_with(analysed):
    """Each benchmark is a random example: three devices that each ran some of six cases."""
    random, cases = Random(0), list(itertools.product([2**10, 2**20, 2**28], [32, 64]))
    devices = {"Desktop": {"device": "Desktop"}, "Phone": {"device": "Phone"}, "llvmpipe (software)": ELSEWHERE}
    runs = {(f"b{at}", name): random.sample(cases, random.randint(1, 6)) for at in range(30) for name in devices}
    rows = [
        row(n / size, benchmark=benchmark, n=n, local_size=size, **devices[device])
        for (benchmark, device), run in runs.items()
        for n, size in run
    ]
    merged = analysed(rows)
    headlines = merged.headlines.set_index(["benchmark", "target_name"])["problem_label"]
    text = as_text(summary(merged.only(["b0", "b1", "b2"]), Detail.FITTED))
    for (benchmark, device), run in runs.items():
        _, largest = max((sum(n == other for other, _ in run) > 1, n) for n, _ in run)
        assert headlines[benchmark, device] == f"dtype=f32 n={largest}"
        assert benchmark not in ("b0", "b1", "b2") or f"== {benchmark} dtype=f32 n={largest}\n" in text
    assert set(merged.headlines.groupby("benchmark")["target_name"].last()) == {"llvmpipe (software)"}


def test_a_problem_is_large_by_its_buffers_and_not_by_n_alone(analysed):
    problems = {"problem_axes": "dtype rows n"}
    rows = [
        row(size, dtype=dtype, rows=count, n=n, local_size=size, footprint_bytes=width * count * n, **problems)
        for dtype, width in (("f32", 4), ("f64", 8))
        for count, n in ((1, 150_000), (4096, 4096), (32768, 1024))
        for size in (32, 64)
    ]
    assert analysed(rows).headlines["problem_label"].tolist() == ["dtype=f32 rows=4096 n=4096"]


def pinned(times, spread=0.002):
    return [row(time, spread, subgroup_size=lanes, subgroup_size_measured=lanes) for lanes, time in times.items()]


@pytest.mark.parametrize(
    ("rows", "said"),
    [
        (
            pinned({4: 140, 8: 120, 16: 100}),
            "subgroup size 16 is fastest (1.20 times as fast as size 8 and 1.40 times as fast as size 4)",
        ),
        (
            pinned({32: 100, 64: 100.1}),
            "subgroup size 32 has the least time, but it is tied with size 64",
        ),
        (
            pinned({32: 100, 64: 140}, 0.3),
            "1.40 times as fast as size 64), but the times are too noisy to tell it from",
        ),
        (
            widths({4: (300, 280, 290), 16: (900, 200, 900)}),
            "1.40 times as fast as size 4), but the times are too noisy to tell it from size 4",
        ),
        (widths({4: (900, 900, 900), 16: (900, 200, 900)}), "size 16 is fastest (4.50 times as fast as size 4)"),
        ([*pinned({32: 100, 64: 200}), row(1, subgroup_size=8, flags="unverified")], "subgroup size 32 is fastest"),
        ([*pinned({32: 50, 64: 25}), row(10, variant="grid")], "its leading configuration was not tried at size 64"),
        ([row(10), row(90, device="Phone", subgroup_size_measured=16)], None),
    ],
)
def test_a_subgroup_size_is_called_fastest_only_on_one_chip_and_with_evidence(analysed, rows, said):
    analysis = analysed(rows)
    texts = [remark.text for remark in width_remarks(analysis.widths)[0]]
    assert len(texts) == bool(said) and all(said in text for text in texts)
    assert all(text in summary(analysis, Detail.FITTED) for text in texts)


def test_the_grid_holds_times_so_a_column_reads_as_they_do_and_no_mark_hides_another(analysed):
    rows = widths({4: (1400, 1500, 9000), 16: (1300, 1000, 9000)}, flags="noisy")
    [grid] = grids(analysed(rows).ranked, by_variant=False).values()
    assert [line[3:] for line in grid.rows] == [["?1,400!", "?1,500!", "9,000!"], ["?1,300!", "?1,000!", "9,000!"]]


def test_markdown_sets_commands_as_code_and_keeps_a_compilers_quotes(analysed):
    rows = [
        row(n=3, variant_note="a team of `team_size`"),
        row(flags="stray-run", n=1),
        row(status="error", n=2, reason="`a' is not `b' <b> `<i>`"),
    ]
    page = MarkdownIt("commonmark").render(as_markdown(summary(analysed(rows))))
    assert "<code>uvkbench check</code>" in page and "`a' is not `b' &lt;b&gt; <code>&lt;i&gt;</code>" in page
    assert len(re.findall("`", page)) == 2
