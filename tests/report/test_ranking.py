import math

import numpy as np
import pytest
from report_samples import frame_of, row, write

from uvkbench.analysis.overview import analyse
from uvkbench.analysis.ranking import subgroup_gains
from uvkbench.report.ranking import portable_picks, rank
from uvkbench.results.load import load


@pytest.fixture
def ranked(tmp_path):
    return lambda *rows: rank(frame_of(tmp_path, rows))


def test_the_best_is_tied_with_those_whose_interval_overlaps(ranked):
    cases = ranked(row(100, 0.01, local_size=16), row(101.5, 0.01, local_size=32), row(110, 0.01, local_size=64))
    assert cases["best"].tolist() == [True, False, False]
    assert cases["tied"].tolist() == [False, True, False]
    assert cases["slowdown"].tolist() == pytest.approx([1, 1.015, 1.1])


@pytest.mark.parametrize(
    "difference",
    [
        {"timer": "submit"},
        {"clocks": "as-is"},
        {"cache": "cold"},
        {"backend": "kompute"},
        {"n": 8},
        {"dtype": "f16"},
        {"input": "x.npy"},
        {"rows": 2, "problem_axes": "dtype n rows"},
        {"benchmark": "sum"},
        {"device": "GPU B"},
        {"driver": "2.0"},
        {"label": "after"},
    ],
    ids=lambda difference: next(iter(difference)),
)
def test_unlike_rows_are_never_ranked_together(ranked, difference):
    assert ranked(row(1), row(2, local_size=8, **difference))["best"].all()


def test_a_column_added_in_a_spreadsheet_changes_nothing(ranked):
    cases = ranked(row(1, note="good", best="no", problem="x"), row(2, local_size=128, note="bad"))
    assert cases["best"].tolist() == [True, False]


def test_labels_that_look_alike_are_one_device(ranked):
    cases = ranked(row(1, label="caf\u00e9"), row(2, local_size=128, label="cafe\u0301\u00a0"))
    assert cases["best"].tolist() == [True, False]


def test_a_file_without_axis_lists_ranks_by_the_usual_axes(tmp_path):
    names = ["schema_version", "device", "benchmark", "status", "median_us", "variant", "dtype", "n", "local_size"]
    rows = [row(2), row(1, local_size=8), row(3, variant="shared"), row(9, n=8)]
    cases = rank(load(write(tmp_path / "few.csv", rows, [*names, "subgroup_size"])))
    assert cases[cases["best"]]["median_us"].tolist() == [9, 1]
    assert subgroup_gains(cases)["gain"].tolist() == [1.5]


def test_repeats_are_pooled_and_one_wrong_result_condemns_a_case(ranked):
    repeats = [row(time, 0, run_id=f"run-{time}") for time in (10, 14, 11)]
    cases = ranked(*repeats, row(1, local_size=8), row(local_size=8, run_id="b", status="wrong", min_us=1))
    assert cases["status"].tolist() == ["wrong", "ok"]
    assert cases[cases["best"]][["ci_low_us", "median_us", "ci_high_us"]].to_numpy().tolist() == [[10, 11, 14]]


def test_the_portable_pick_has_the_least_worst_slowdown(ranked):
    """By problem, device and local_size. The small whole numbers make ties."""
    random = np.random.default_rng(0)
    times = np.concatenate([random.uniform(1, 100, (20, 3, 4)), random.integers(1, 4, (20, 3, 4)), np.ones((1, 3, 4))])
    rows = [row(float(time), n=n, device=f"GPU {d}", local_size=size) for (n, d, size), time in np.ndenumerate(times)]
    picks = portable_picks(ranked(*rows))
    worst = (times / times.min(axis=2, keepdims=True)).max(axis=1)
    sizes = picks["configuration"].str.rpartition("=")[2].astype(int)
    assert picks["worst_slowdown"].tolist() == pytest.approx(worst.min(axis=1))
    assert worst[np.arange(len(times)), sizes] == pytest.approx(worst.min(axis=1))


@pytest.mark.parametrize("status", ["unsupported", "wrong", "error"])
def test_the_portable_pick_passes_on_every_device_whatever_its_back_end(ranked, status):
    phone = {"device": "Phone", "backend": "kompute"}
    rows = [row(1, local_size=1024), row(3), row(local_size=1024, status=status, **phone), row(50, **phone)]
    pick = portable_picks(ranked(*rows)).iloc[0]
    assert pick["configuration"] == "variant=subgroup local_size=64"
    assert (pick["worst_slowdown"], pick["worst_target"]) == (3, "GPU A")


def test_there_may_be_no_portable_pick(ranked):
    rows = [row(), row(device="B", local_size=8), row(device="C", status="unsupported")]
    pick = portable_picks(ranked(*rows)).iloc[0]
    assert math.isnan(pick["worst_slowdown"])
    assert (pick["targets"], pick["left_out"]) == (2, ["C"])


def test_a_size_is_pinned_only_on_the_devices_that_have_it(ranked):
    pinned = [row(10), row(5, subgroup_size=32), row(10, subgroup_size=64)]
    cannot_pin = [row(7, device="Phone"), row(device="Phone", subgroup_size=32, status="unsupported")]
    pick = portable_picks(ranked(*pinned, *cannot_pin)).iloc[0]
    assert pick["configuration"] == "variant=subgroup local_size=64 subgroup_size=32"
    assert (pick["worst_slowdown"], pick["partly_pinned"]) == (1, True)


def test_devices_with_no_pinned_size_in_common_still_get_a_pick(ranked):
    pick = portable_picks(ranked(row(subgroup_size=32), row(device="B", subgroup_size=8))).iloc[0]
    assert (pick["configuration"], pick["partly_pinned"]) == ("variant=subgroup local_size=64", False)


def test_subgroup_operations_are_credited_only_against_a_like_case(ranked):
    axes = {"tunable_axes": "variant local_size groups"}
    rows = [row(10), row(20, local_size=8), row(10.05, variant="shared"), row(1, variant="loop", local_size=1)]
    whole_gpu = [row(2, variant="grid", groups=1024, **axes), row(3, variant="wide", launched_groups=512)]
    gains = subgroup_gains(ranked(*rows, *whole_gpu, row(5, variant="ballot"), row(1, variant="x", flags="unverified")))
    assert gains["variant"].tolist() == ["ballot", "subgroup"]
    assert gains["gain"].tolist() == pytest.approx([2.01, 1.005])
    assert gains["gain_is_clear"].tolist() == [True, False]


def test_subgroup_operations_get_no_credit_for_a_better_width(ranked):
    cases = [row(100, subgroup_size=32), row(200, subgroup_size=64), row(200, variant="shared", subgroup_size=64)]
    assert subgroup_gains(ranked(*cases))["gain"].tolist() == [1]


def test_a_pick_far_from_the_best_is_not_offered_and_says_what_to_measure(ranked):
    loop = {"variant": "loop", "local_size": 1}
    rows = [row(88, **loop), row(1), row(30, device="B", **loop), row(1, device="B", local_size=8)]
    pick = portable_picks(ranked(*rows)).iloc[0]
    assert (pick["configuration"], pick["verdict"]) == ("variant=loop local_size=1", "too far from the best")
    assert pick["to_measure"] == {"variant=subgroup local_size=64": ["B"], "variant=subgroup local_size=8": ["GPU A"]}
    pick = portable_picks(ranked(*rows, row(1.2, device="B"))).iloc[0]
    assert (pick["configuration"], pick["verdict"]) == ("variant=subgroup local_size=64", "offered")


@pytest.mark.parametrize(
    ("elsewhere", "verdict"),
    [({"status": "unsupported"}, "too far from the best"), ({}, "offered"), ({"flags": "screened"}, "offered")],
)
def test_a_slow_compromise_is_offered_only_if_every_best_has_a_time_everywhere(ranked, elsewhere, verdict):
    rows = [row(1, local_size=8), row(1, device="B", local_size=16), row(30), row(30, device="B")]
    rows += [row(99, local_size=16, **elsewhere), row(99, device="B", local_size=8, **elsewhere)]
    assert portable_picks(ranked(*rows))[["worst_slowdown", "verdict"]].to_numpy().tolist() == [[30, verdict]]


def test_an_unverified_configuration_is_never_offered(ranked):
    unverified = [row(1, flags="unverified", device=device) for device in "AB"]
    assert portable_picks(ranked(*unverified))["verdict"].tolist() == ["unproven"]
    pick = portable_picks(ranked(*unverified, *(row(2, local_size=8, device=device) for device in "AB"))).iloc[0]
    assert (pick["configuration"], pick["verdict"]) == ("variant=subgroup local_size=8", "offered")


def test_two_machines_with_one_gpu_name_are_two_devices(ranked):
    cases = ranked(row(1, machine_id="aaaaaa11"), row(2, machine_id="bbbbbb22"))
    assert cases["target"].tolist() == ["GPU A [machine aaaaaa]", "GPU A [machine bbbbbb]"]
    assert ranked(row(1, machine_id="aaaaaa11"), row(2, run_id="older"))["target"].tolist() == ["GPU A"]


def test_a_software_driver_is_named_by_its_lanes_unless_that_is_ambiguous(ranked):
    def on(version, bits):
        name = f"llvmpipe (LLVM {version}, {bits} bits)"
        return row(device=name, device_type="cpu", subgroup_size_measured=bits // 32)

    names = ranked(on(15, 128), on(15, 256))["target_name"].tolist()
    assert names == ["llvmpipe, 4 lanes (software)", "llvmpipe, 8 lanes (software)"]
    assert ranked(on(15, 128), on(19, 128))["target_name"][1] == "llvmpipe (LLVM 19), 4 lanes (software)"


def test_shares_are_of_the_same_devices_peak_at_its_largest_size(tmp_path):
    big = {"footprint_bytes": 2**30}
    peaks = [
        row(benchmark="copy", n=1, peak_of="memory", gbytes_per_s=900, footprint_bytes=2**20),
        row(benchmark="copy", n=2, peak_of="memory", gbytes_per_s=100, **big),
        row(benchmark="copy", n=3, peak_of="memory", gbytes_per_s=95, footprint_bytes=2**31),
        row(benchmark="mad", peak_of="arithmetic", gops_per_s=1000),
        row(benchmark="mad", dtype="f16", peak_of="arithmetic", gops_per_s=2000),
        row(benchmark="mad", dtype="f16", variant="matrix", peak_of="matrix", gops_per_s=8000),
    ]
    rows = [
        row(n=1, gbytes_per_s=80, gops_per_s=20, **big),
        row(n=2, gbytes_per_s=300, **big),
        row(n=3, gbytes_per_s=10, gops_per_s=500, footprint_bytes=4096),
        row(n=4, dtype="f16", gops_per_s=4000),
        row(n=5, gbytes_per_s=80, cache="cold", footprint_bytes=4096),
        row(n=6, gbytes_per_s=80, device="GPU B", **big),
        row(n=7, gbytes_per_s=700, op="shared", footprint_bytes=4096),
    ]
    cases = analyse(frame_of(tmp_path, peaks + rows)).ranked.query("benchmark == 'argmax'").sort_values("n")
    assert cases["share"].tolist() == pytest.approx([0.8, 3, 0.5, 0.5, 0.8, math.nan, math.nan], nan_ok=True)
    assert cases["share_of"].tolist() == ["memory", "memory", "f32 arithmetic", "f16 matrix", "memory", "", ""]
    assert cases["cache_note"].tolist() == ["", "in cache", "likely in cache", "", "", "", ""]
