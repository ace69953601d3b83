import pandas as pd
import pytest
from report_samples import row, sweep, write

from uvkbench.cli import main


@pytest.fixture
def compare(tmp_path, capsys):
    """Gives the exit status, the verdicts and the printed text."""

    def run(old, new, *options):
        paths = [str(write(tmp_path / name, rows)) for name, rows in (("old.csv", old), ("new.csv", new))]
        status = main(["compare", *paths, "--csv", str(tmp_path / "out.csv"), *options])
        return status, pd.read_csv(tmp_path / "out.csv")["verdict"].tolist(), capsys.readouterr().out

    return run


@pytest.mark.parametrize(
    ("old", "new", "verdict", "status"),
    [
        (row(100), row(101), "same", 0),
        (row(100), row(104), "slower", 1),
        (row(100), row(96), "faster", 0),
        (row(100, 0.1), row(100, 0.1), "inconclusive", 0),
        (row(100, 0.1), row(108, 0.1), "inconclusive", 0),
        (row(100, 0.1), row(150, 0.1), "slower", 1),
        (row(3, 0, empty_dispatch_us=2.5), row(3.128, 0, empty_dispatch_us=2.5), "inconclusive", 0),
        (row(100), row(180, flags="low-clock", clock_ratio=0.5), "inconclusive", 0),
        (row(100), row(300, flags="low-clock", clock_ratio=0.5), "slower", 1),
        (row(300, flags="throttled"), row(100), "inconclusive", 0),
        (row(100), row(900, flags="shared-gpu"), "inconclusive", 0),
        (row(100), row(50, flags="shared-gpu"), "faster", 0),
        (row(100, samples=3), row(119, samples=3), "inconclusive", 0),
        (row(100, samples=3), row(100, samples=3), "inconclusive", 0),
        (row(100, device_type="cpu"), row(190, device_type="cpu"), "inconclusive", 0),
        (row(100, device_type="cpu"), row(300, device_type="cpu"), "slower", 1),
        (row(100, machine_id="a"), row(102.5, machine_id="b"), "inconclusive", 0),
        (row(100, machine_id="a"), row(105, machine_id="b"), "slower", 1),
        (row(100), row(105, machine_id="b"), "slower", 1),
        (row(100), row(status="wrong"), "newly wrong", 1),
        (row(100), row(status="error"), "stopped passing", 1),
        (row(100), row(status="unsupported"), "stopped passing", 1),
        (row(status="wrong"), row(100), "started passing", 0),
        (row(status="wrong"), row(status="wrong"), "untimed", 0),
    ],
)
def test_verdicts(compare, old, new, verdict, status):
    steady = row(benchmark="steady")
    assert compare([old, steady], [new, steady])[:2] == (status, [verdict, "same"])


def test_a_run_is_the_same_as_itself(compare):
    status, verdicts, _ = compare(sweep(), sweep()[::-1])
    assert (status, verdicts.count("same"), verdicts.count("untimed")) == (0, 38, 3)


@pytest.mark.parametrize(("threshold", "verdict"), [("5", "slower"), ("10", "same"), ("7.5%", "same")])
def test_the_threshold_is_a_percentage(compare, threshold, verdict):
    assert compare([row(100)], [row(106)], "--threshold", threshold)[1] == [verdict]


@pytest.mark.parametrize("threshold", ["-1", "nan", "lots"])
def test_a_bad_threshold_is_refused(capsys, threshold):
    assert main(["compare", "a", "b", f"--threshold={threshold}"]) == 2
    assert "not a percentage" in capsys.readouterr().err


def test_cases_that_came_or_went_are_listed_and_fail_only_if_wrong(compare):
    status, verdicts, text = compare([row(n=1), row(n=2)], [row(n=2), row(n=3)])
    assert (status, verdicts) == (0, ["vanished", "same", "appeared"])
    assert "n=1" in text
    assert "n=3" in text
    assert compare([row(n=2)], [row(n=2), row(n=3, status="wrong")])[:2] == (1, ["same", "newly wrong"])
    assert compare([row(n=2)], [row(n=2), row(n=3, status="error")])[:2] == (1, ["same", "appeared"])
    assert compare([row(n=1), row(n=2)], [row(n=2)], "--strict")[:2] == (1, ["vanished", "same"])


@pytest.mark.parametrize("new", [[], [row(n=1)], [row(timer="submit")], [row(cache="cold")], [row(input="x.npy")]])
def test_it_fails_when_nothing_matches(compare, new):
    status, _, text = compare([row()], new)
    assert status == 1
    assert "nothing matches" in text


def test_a_change_of_device_driver_or_back_end_is_named(compare):
    new = {"device": "GPU|B", "driver": "2.0", "backend": "kompute"}
    rows = [row(5, **new), row(n=8192, status="unsupported", **new)]
    status, verdicts, text = compare([row(10), row(n=8192)], rows, "--markdown", "-")
    assert (status, verdicts) == (0, ["faster", "stopped passing"])
    assert r"Device changed: GPU A to GPU\|B" in text
    assert r"Driver changed on GPU\|B: 1.2.3 to 2.0" in text
    assert r"Back end changed on GPU\|B: vulkan to kompute" in text


def test_devices_and_back_ends_are_matched_with_their_own_kind(compare):
    rows = [row(1), row(5, backend="kompute"), row(50, device="Phone")]
    assert compare(rows, rows[::-1])[:2] == (0, ["same"] * 3)


def test_on_one_card_a_smaller_change_counts(compare):
    on_card = {"machine_id": "a", "empty_dispatch_us": 4.6, "spread": 0.001}
    assert compare([row(25, **on_card)], [row(25.33, **on_card)])[:2] == (1, ["slower"])
    assert compare([row(25, **on_card)], [row(25.22, **on_card)])[:2] == (0, ["same"])


@pytest.mark.parametrize(
    ("old", "new", "verdicts"),
    [
        ({"a": 10, "b": 30, "c": 30}, {"a": 30, "b": 30, "c": 30}, ["slower", "same", "same"]),
        ({"before": 10}, {"after": 30}, ["slower"]),
        ({"a": 10, "before": 20}, {"a": 10, "after": 5}, ["same", "faster"]),
        ({"base": 10}, {"base": 10, "mine": 30}, ["same", "slower"]),
        ({"a": 10, "b": 10}, {"c": 10, "d": 30}, ["same", "slower"]),
        ({"a": 10, "b": 10}, {"c": 10, "d": 10, "e": 10}, ["vanished"] * 2 + ["appeared"] * 3),
    ],
)
def test_labels_are_paired_and_never_pooled(compare, old, new, verdicts):
    sides = [[row(time, label=label) for label, time in side.items()] for side in (old, new)]
    assert compare(*sides)[1] == verdicts


def test_an_error_in_any_new_run_fails_and_one_in_an_old_run_does_not(compare):
    flaky = [row(), row(status="error", reason="segfault", run_id="run-b")]
    status, verdicts, text = compare([row()], flaky)
    assert (status, verdicts) == (1, ["stopped passing"]) and "segfault" in text
    assert compare(flaky, [row(30)])[1] == ["slower"]


def test_what_was_not_shown_to_be_right_is_not_faster(compare):
    assert compare([row(30)], [row(10, flags="unverified")])[1] == ["inconclusive"]


def test_a_machine_on_both_sides_is_set_against_itself_and_runners_against_each_other(compare):
    old = [row(10, machine_id="a"), row(30, machine_id="b")]
    assert compare(old, [row(30, machine_id="a"), row(30, machine_id="b")])[1] == ["slower", "same"]
    _, verdicts, text = compare(old[:1], [row(20, machine_id="c")])
    assert verdicts == ["slower"]
    assert "different machines" in text


def test_an_older_run_matches_a_newer_ones_text_axes(compare):
    rows = [row(version=name, tunable_axes="version") for name in ("1.0", "2.0")]
    assert compare(rows, [{**cells, "text_axes": "version", "machine_id": "a"} for cells in rows])[1] == ["same"] * 2


@pytest.mark.parametrize(
    ("olds", "news", "device_type", "status"),
    [
        ([100, 100.2, 99.9], [106, 106.1, 105.8], "discrete", 1),
        ([100, 92, 109], [106, 98, 115], "discrete", 0),
        ([100], [180], "cpu", 0),
        ([100], [400, 1000], "discrete", 1),
        ([100], [200, 300], "discrete", 1),
        ([100], [110, 150], "discrete", 0),
        ([100, 104, 97, 101], [180, 175, 186, 183], "cpu", 1),
    ],
)
def test_several_runs_a_side_are_judged_by_their_spread(tmp_path, olds, news, device_type, status):
    def paths(side, times):
        runs = {f"{side}{time}": time for time in times}
        return [str(write(tmp_path / id, [row(time, run_id=id, device_type=device_type)])) for id, time in runs.items()]

    assert main(["compare", "--old", *paths("old", olds), "--new", *paths("new", news)]) == status


@pytest.mark.parametrize("arguments", [[], ["a"], ["--old", "a", "b"], ["a", "b", "--new", "c"]])
def test_two_sides_are_needed(capsys, arguments):
    assert main(["compare", *arguments]) == 2
    assert "give two sides" in capsys.readouterr().err
