"""`uvkbench run` with the quick preset: all of it on lavapipe, and a case of each kind on the other drivers."""

import harness
import pytest

import uvkbench
from uvkbench.cli import main
from uvkbench.engine.checking import verify
from uvkbench.engine.plan import benchmarks
from uvkbench.engine.plan.cases import Plan
from uvkbench.engine.race import rounds

# These are run on SwiftShader and on the driver that misreports its width. For the rest, tests/kernels does that.
FAMILIES = ("histogram", "image", "mad", "quantized_matvec", "rms_norm", "softmax", "sort", "topk")


@pytest.fixture
def run_quick(tmp_path, monkeypatch):
    """No test here looks at a time, so each case is timed once. It is still checked before and after that."""
    # A slow case is checked in three runs, and a quick one in up to 32.
    monkeypatch.setattr(verify, "_CHECKING_SECONDS", 0.02)
    monkeypatch.setattr(rounds, "wanting_turns", lambda entrants, *_: [one for one in entrants if not one.times])

    def run(*arguments, env=None):
        for name, value in (env or {}).items():
            monkeypatch.setenv(name, value)
        status = main(["run", *arguments, "--max-time", "0.001", "--timeout", "120", "--out", str(tmp_path)])
        rows = uvkbench.load(tmp_path)
        failed = rows[rows["status"].isin(["wrong", "error"])]
        assert failed.empty, failed[["benchmark", "variant", "reason"]].to_string()
        assert not rows["flags"].str.contains("loose-tolerance|unverified").any()
        assert status == 0
        return rows

    return run


@pytest.fixture
def one_case_of_each_kind(monkeypatch):
    """Of the cases that differ only in numbers, such as their sizes, the first is kept. Every variant still runs."""
    all_cases = Plan.cases

    def first_of_each_kind(*arguments):
        kinds = {}
        for case in all_cases(*arguments):
            kinds.setdefault(tuple(value for value in case.axes.values() if isinstance(value, str)), case)
        return list(kinds.values())

    monkeypatch.setattr(Plan, "cases", first_of_each_kind)


def test_the_direct_back_end_is_clean_under_validation(run_quick, one_case_of_each_kind, tmp_path, monkeypatch):
    # The next test repeats these shaders more often on this driver.
    monkeypatch.setattr(verify, "_CHECKING_SECONDS", 1e-9)
    log = tmp_path / "log"
    rows = run_quick("--device", "lavapipe:4", "--backend", "vulkan", env=harness.validation(log))
    assert set(rows["benchmark"][rows["status"] == "ok"]) == set(benchmarks.built_in())
    assert not harness.validation_messages(log)


def test_every_family_passes_on_the_back_end_that_is_chosen_for_it(run_quick):
    rows = run_quick("--device", "lavapipe:4")
    passed = rows[rows["status"] == "ok"]
    assert set(passed["benchmark"]) == set(benchmarks.built_in())
    assert set(passed["backend"][passed["benchmark"] == "argmax"]) == {"kompute"}
    assert set(passed["backend"][passed["benchmark"] == "image"]) == {"vulkan"}
    assert set(rows["subgroup_size_measured"].dropna()) == {4}


def test_on_swiftshader_each_case_is_right_or_is_refused_with_a_reason(run_quick, one_case_of_each_kind):
    rows = run_quick(*FAMILIES, env=harness.swiftshader())
    reasons = rows["reason"][rows["status"] == "unsupported"]
    assert len(reasons) and (reasons != "").all()


def test_a_driver_that_misreports_its_width_is_right_and_flagged(run_quick, one_case_of_each_kind, new_glslang):
    rows = run_quick(*FAMILIES, env=harness.new_lavapipe(1024))
    measured = rows[rows["status"] == "ok"]
    assert set(zip(measured["subgroup_size_reported"], measured["subgroup_size_measured"], strict=True)) == {(32, 16)}
    assert measured["flags"].str.contains("subgroup-mismatch").all()
