"""The quick preset, on every driver."""

import harness
from harness import cli

import uvkbench
from uvkbench.engine.plan import benchmarks

# The other families' own tests already run on every driver.
FAMILIES = ("histogram", "image", "mad", "quantized_matvec", "rms_norm", "softmax", "sort", "topk")


def run_quick(out, *arguments, env=None):
    done = cli("run", *arguments, "--max-time", 0.001, "--timeout", 120, "--out", out, env=env)
    rows = uvkbench.load(out)
    failed = rows[rows["status"].isin(["wrong", "error"])]
    assert failed.empty, failed[["benchmark", "variant", "reason"]].to_string()
    assert not rows["flags"].str.contains("loose-tolerance|unverified").any()
    assert done.returncode == 0
    return rows


def test_the_direct_back_end_is_clean_under_validation(tmp_path):
    log = tmp_path / "log"
    rows = run_quick(tmp_path, "--device", "lavapipe:4", "--backend", "vulkan", env=harness.validation(log))
    assert set(rows["benchmark"][rows["status"] == "ok"]) == set(benchmarks.built_in())
    assert not harness.validation_messages(log)


def test_every_family_passes_on_the_back_end_that_is_chosen_for_it(tmp_path):
    rows = run_quick(tmp_path, "--device", "lavapipe:4")
    passed = rows[rows["status"] == "ok"]
    assert set(passed["benchmark"]) == set(benchmarks.built_in())
    assert set(passed["backend"][passed["benchmark"] == "argmax"]) == {"kompute"}
    assert set(passed["backend"][passed["benchmark"] == "image"]) == {"vulkan"}
    assert set(rows["subgroup_size_measured"].dropna()) == {4}


def test_swiftshader(tmp_path):
    rows = run_quick(tmp_path, *FAMILIES, env=harness.swiftshader())
    reasons = rows["reason"][rows["status"] == "unsupported"]
    assert len(reasons) and (reasons != "").all()


def test_a_driver_that_misreports_its_width(tmp_path, new_glslang):
    rows = run_quick(tmp_path, *FAMILIES, env=harness.new_lavapipe(1024))
    measured = rows[rows["status"] == "ok"]
    assert set(zip(measured["subgroup_size_reported"], measured["subgroup_size_measured"], strict=True)) == {(32, 16)}
    assert measured["flags"].str.contains("subgroup-mismatch").all()
