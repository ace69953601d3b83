"""Times by pass, from `measure` and from the commands. Where a time is asserted, the clock is a fake."""

import io

import pandas as pd
import pytest
import without_summary
from harness import cli
from own_shaders import adding, write_shader
from several_passes import NAMES, adding_three, write_benchmark

import uvkbench
from uvkbench import Fill, Kernel, measure, random_floats
from uvkbench.device.client import Device, Submission
from uvkbench.engine.timing import bracketing

QUICK = ("--device", "lavapipe:4", "--max-time", 0.001, "--passes")


@pytest.fixture
def shader(tmp_path):
    return write_shader(tmp_path)


@pytest.mark.parametrize("backend", ["kompute", "vulkan"])
def test_each_step_has_a_time_and_a_share(device, shader, backend):
    result = measure(device, adding_three(shader), backend=backend, passes=True, budget=0.01)
    passes = result.passes
    assert passes["pass"].tolist() == NAMES and (passes["median_us"] > 0).all()
    assert passes["share"].tolist() == pytest.approx(passes["median_us"] / passes["median_us"].sum(), rel=1e-4)
    assert set(passes["kernel_us"]) == {result.median_us} and set(passes["local_size"]) == {64}


@pytest.mark.parametrize("options", [{}, {"cache": "cold"}, {"timer": "submit"}, {"timer": "submit-minus-empty"}])
def test_a_fill_is_a_pass_too(lavapipe, shader, options):
    kernel = adding_three(shader, before=lambda scratch: [Fill(scratch)])
    assert measure(lavapipe, kernel, passes=True, budget=0.01, **options).passes["pass"].tolist() == ["Fill", *NAMES]


def test_more_steps_than_the_usual_pool_has_timestamps(driver, shader):
    kernel = adding_three(shader, 8, before=lambda scratch: [Fill(scratch)] * 4200)
    assert len(measure(driver("lavapipe4"), kernel, passes=True, budget=0.001).passes) == 4203


def test_a_single_pass_takes_the_kernels_time(lavapipe, shader):
    result = measure(lavapipe, adding(shader, random_floats(100)), passes=True, budget=0.01)
    assert result.passes[["pass", "median_us", "share"]].to_numpy().tolist() == [["mine", result.median_us, 1]]


def test_there_are_none_unless_asked_for_and_timed(lavapipe, shader):
    wrong = measure(lavapipe, adding(shader, random_floats(100), offset=2), passes=True)
    for result in (wrong, measure(lavapipe, adding_three(shader), budget=0.01)):
        assert result.passes.empty and {"pass", "median_us", "share"} <= set(result.passes)


def test_a_number_of_passes_is_still_a_familys_own_axis(lavapipe, shader):
    @uvkbench.family
    def repeated(x, passes=1):
        return Kernel(*adding(shader, x).steps * passes)

    result = measure(lavapipe, repeated, random_floats(100), passes=3, budget=0.01)
    assert (result["passes"], result["launched_groups"], result.passes.empty) == (3, 6, True)


@pytest.mark.parametrize(("backend", "stamp_us"), [("vulkan", 0), ("vulkan", 2), ("kompute", 0)])
def test_the_kernel_is_timed_whole_and_drift_leaves_the_passes_alone(lavapipe, shader, monkeypatch, backend, stamp_us):
    """Passes take 1, 6 and 3 µs times a factor that wanders from turn to turn. A timestamp between them may add."""
    real, slowdown = Device.submit, [1.0]
    bracketing.timestamps_work(lavapipe, backend)

    def submit(self, plans, timestamps=False):
        answers, per_us = real(self, plans, timestamps), 1000 / self.capabilities.timestamp_period_ns
        if not timestamps or len(plans[0][0].job.steps) != 3:
            return answers
        slowdown[0] = slowdown[0] if timestamps == "steps" else 1 + (slowdown[0] + 0.37) % 1
        lengths = [(us + stamp_us * (timestamps == "steps")) * slowdown[0] * per_us for us in (1, 6, 3)]
        counts = {len(stretches) for stretches in answers[0].ticks}
        assert counts == {3 if timestamps == "steps" or backend == "kompute" else 1}
        stretches = [(0, round(length)) for length in (lengths if counts == {3} else [sum(lengths)])]
        return [Submission(1.0, [stretches] * len(plans[0]))]

    monkeypatch.setattr(Device, "submit", submit)
    result = measure(lavapipe, adding_three(shader), backend=backend, passes=True, budget=0.01)
    assert 10 <= result.median_us <= 20
    expected = [(us + stamp_us) / 10 * result.median_us for us in (1, 6, 3)]
    assert result.passes["median_us"].tolist() == pytest.approx(expected, rel=0.002)
    assert ("do not add up" in repr(result)) == bool(stamp_us)


@pytest.mark.parametrize("backend", ["kompute", "vulkan"])
def test_without_timestamps_the_host_times_each_pass(lavapipe, shader, monkeypatch, backend):
    real = Device.submit

    def submit(self, plans, timestamps=False):
        """Any submission takes 50 µs, and a pass as many more as its number of earlier passes, plus one."""
        answers, steps = real(self, plans, timestamps), [plan[-1].job.steps for plan in plans]
        whole = next((live.job.steps for live in self._live.values() if len(live.job.steps) == 3), ())
        costs = [50 + sum(whole.index(step) + 1 for step in its if step in whole) for its in steps]
        return [answer._replace(seconds=cost / 1e6) for answer, cost in zip(answers, costs, strict=True)]

    monkeypatch.setattr(bracketing, "timestamps_work", lambda *_: False)
    monkeypatch.setattr(Device, "submit", submit)
    result = measure(lavapipe, adding_three(shader), backend=backend, passes=True, budget=0.01)
    lavapipe.memo.clear()
    assert "host-timed" in result.flags and result.median_us == pytest.approx(56)
    assert result.passes["median_us"].tolist() == pytest.approx([1, 2, 3], rel=1e-3)


def test_a_run_writes_them_and_a_resumed_one_has_each_once(tmp_path):
    # An axis may be named like one of the file's own columns.
    bench, out = write_benchmark(tmp_path, "n=[1000], local_size=[32, 64], share=[-1, 0.5]"), tmp_path / "run"
    done = cli("run", bench, *QUICK, "--out", out)
    assert done.returncode == 0 and "Passes of three" in done.stdout and "middle" in done.stdout
    lines = (out / "results.csv").read_text().splitlines(keepends=True)
    (out / "results.csv").write_text("".join(lines[:2]))
    assert without_summary.cli("run", "--resume", "--out", out).returncode == 0
    passes, rows = pd.read_csv(out / "passes.csv"), uvkbench.load(out)
    assert passes["pass"].tolist() == NAMES * 4
    cases = passes[["local_size", "axis_share", "kernel_us"]].drop_duplicates()
    assert cases.to_numpy().tolist() == rows[["local_size", "share", "median_us"]].to_numpy().tolist()
    assert cli("report", out).stdout.count("Passes of three") == 2
    assert "give the run's folder" in " ".join(cli("report", out / "passes.csv").stderr.split())


def test_a_file_of_that_name_is_left_alone(tmp_path):
    (tmp_path / "passes.csv").write_text("mine")
    done = cli("run", write_benchmark(tmp_path), *QUICK, "--out", tmp_path)
    assert (done.returncode, (tmp_path / "passes.csv").read_text()) == (2, "mine")


def test_a_tuning_has_them_too(tmp_path):
    done = cli("tune", write_benchmark(tmp_path), *QUICK, "--out", tmp_path / "run")
    assert "Passes of three" in done.stdout and pd.read_csv(tmp_path / "run/passes.csv")["pass"].tolist() == NAMES * 2


def test_inspect_gives_times_only_where_a_device_runs(tmp_path):
    done = cli("inspect", write_benchmark(tmp_path), "--device", "lavapipe:4", "--passes", "--csv", "-")
    assert done.returncode == 0 and pd.read_csv(io.StringIO(done.stdout))["pass"].tolist() == NAMES * 2
    assert "only times" in " ".join(done.stderr.split())
    assert cli("inspect", "sort", "--device", "mesa:navi21", "--passes").returncode == 2
