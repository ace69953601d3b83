"""What a report makes of rows that took turns, and what `compare` makes of many cases at once."""

import numpy as np
import pytest
from report_samples import frame_of, row

from uvkbench.analysis.comparison import compare
from uvkbench.report.ranking import rank

SOFTWARE = {"device_type": "cpu", "spread": 0.1}


def raced(local_size, median_us, low=1.0, high=1.0, **cells):
    return row(median_us, local_size=local_size, race_low=low, race_high=high, **{"race_id": "r", **SOFTWARE, **cells})


def verdicts(tmp_path, rows):
    return rank(frame_of(tmp_path, rows)).sort_values("local_size")["verdict"].tolist()


@pytest.mark.parametrize(
    ("rival", "expected"),
    [
        (raced(2, 110, 0.95, 1.05), ["best", "slower"]),
        (raced(2, 102, 0.92, 1.08), ["tied", "tied"]),
        (raced(2, 110, 0.8, 1.2), ["too noisy to tell"] * 2),
        (raced(2, 110, 0.95, 1.05, race_id="another"), ["too noisy to tell"] * 2),
        (raced(2, 110, 0.95, 1.05, run_id="another"), ["too noisy to tell"] * 2),
    ],
)
def test_ratios_within_rounds_decide_only_between_rows_of_one_race(tmp_path, rival, expected):
    assert verdicts(tmp_path, [raced(1, 100), rival]) == expected


def test_slower_than_the_yardstick_is_slower_even_where_a_later_heat_has_the_leader(tmp_path):
    rows = [raced(1, 100), raced(2, 120, 0.85, 1.3), raced(3, 99, 0.95, 1.05)]
    assert verdicts(tmp_path, rows) == ["tied", "slower", "tied"]


def test_runs_at_different_speeds_still_agree_on_the_order(tmp_path):
    rows = [
        one
        for run, speed in (("a", 1), ("b", 2), ("c", 1.4))
        for one in (raced(1, 100 * speed, run_id=run), raced(2, 115 * speed, 0.92, 1.08, run_id=run))
    ]
    assert verdicts(tmp_path, rows) == ["best", "slower"]


def sweep_of(folder, times, **cells):
    folder.mkdir()
    return frame_of(folder, [row(time, 0.001, n=n, machine_id="m", **cells) for n, time in enumerate(times, 1)])


@pytest.mark.parametrize(
    ("count", "slowed", "factor", "slower"),
    [(1, 1, 1.02, 1), (120, 1, 1.03, 0), (120, 2, 1.03, 0), (120, 1, 1.05, 1), (120, 60, 1.025, 60)],
)
def test_a_lone_change_among_many_cases_must_be_larger_to_fail(tmp_path, count, slowed, factor, slower):
    times = np.full(count, 100.0)
    old = sweep_of(tmp_path / "old", times)
    times[:slowed] *= factor
    found = compare(old, sweep_of(tmp_path / "new", times))
    assert (found["verdict"] == "slower").sum() == found["fails"].sum() == slower


@pytest.mark.parametrize(
    ("factor", "cells", "slower"),
    [(1.05, {}, 0), (1.08, {}, 1), (1.02, {"job_fingerprint": "edited"}, 1), (1.02, {"driver": "newer"}, 1)],
)
def test_a_repeat_of_the_same_work_is_allowed_more_luck_and_hides_no_change(tmp_path, factor, cells, slower):
    same = {"machine_id": "m", "job_fingerprint": "same"}
    others = [row(100, 0.001, n=n, **same) for n in range(2, 121)]
    (tmp_path / "new").mkdir()
    old = frame_of(tmp_path, [row(100, 0.001, n=1, **same), *others])
    new = frame_of(tmp_path / "new", [row(100 * factor, 0.001, n=1, **same | cells), *others])
    assert compare(old, new)["fails"].sum() == slower


@pytest.mark.parametrize(
    ("cells", "verdict"),
    [({}, "slower"), ({"race_drift": 0.08}, "inconclusive"), ({"timer": "pipeline"}, "inconclusive")],
)
def test_a_time_that_drifted_within_its_run_or_is_the_hosts_may_differ_between_runs(tmp_path, cells, verdict):
    old, new = sweep_of(tmp_path / "old", [100.0], **cells), sweep_of(tmp_path / "new", [110.0], **cells)
    assert compare(old, new)["verdict"].tolist() == [verdict]
