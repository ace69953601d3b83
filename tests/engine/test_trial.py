import itertools
from dataclasses import replace

import numpy as np
import pytest
from harness import check

import uvkbench
from uvkbench import Dispatch, Kernel, Output, Scratch, Unsupported, evaluate, random_array
from uvkbench.device.client import Device
from uvkbench.engine.checking import verify
from uvkbench.engine.race import finish
from uvkbench.engine.running import probes
from uvkbench.engine.timing import speed
from uvkbench.kernels import argmax
from uvkbench.model.errors import WrongResult

LANES = {
    "lavapipe4": (4, 4),
    "lavapipe8": (8, 8),
    "lavapipe16": (16, 16),
    "swiftshader": (4, 4),
    "reports32runs16": (32, 16),
}


def small(local_size=64):
    return argmax.kernel(random_array(999), "subgroup", local_size)


def posing(device, **capabilities):
    return Device(replace(device.target, capabilities=replace(device.capabilities, **capabilities)))


@pytest.mark.parametrize("name", LANES)
@pytest.mark.parametrize("backend", ["vulkan", "kompute"])
def test_a_partial_subgroup_is_not_a_narrow_one(driver, name, backend):
    found = check(driver(name), small(local_size=3), backend)
    assert found.width == LANES[name]
    assert ("subgroup-mismatch" in found.flags) == (name == "reports32runs16")


@pytest.mark.parametrize("name", ["lavapipe8", "reports32runs16"])
@pytest.mark.parametrize("sizes", [(4, 32), None])
def test_where_the_driver_chooses_each_pipeline_is_measured(driver, name, sizes):
    with posing(driver(name), subgroup_size_range=sizes) as device:
        assert check(device, small(64)).width == LANES[name]
        # A driver with several widths may pick a narrower one for so small a workgroup.
        assert check(device, small(3)).width == (LANES[name][0], None if sizes else LANES[name][1])


def test_a_kernel_with_every_binding_still_runs(lavapipe):
    with posing(lavapipe, subgroup_size_range=None, max_bindings=2) as device:
        assert check(device, small()).width == (8, 8)


def test_a_subgroup_size_is_pinned_or_refused(lavapipe):
    assert check(lavapipe, small(), subgroup_size=8).width == (8, 8)
    assert check(lavapipe, small(12), subgroup_size=8).width == (8, 8)
    with pytest.raises(Unsupported, match="cannot run subgroup size 16: it offers 8"):
        check(lavapipe, small(), subgroup_size=16)
    with pytest.raises(Unsupported, match="32 subgroups of 8"):
        check(lavapipe, small(512), subgroup_size=8)
    with pytest.raises(Unsupported, match="Kompute cannot pin"):
        check(lavapipe, small(), "kompute", subgroup_size=8)


@pytest.fixture
def with_a_short_sweep(lavapipe):
    """The sweep that empties the caches is sized by the device's memory."""
    with posing(lavapipe, memory_bytes=8 << 20) as device:
        yield device


def test_timers_and_cache_modes(with_a_short_sweep):
    timers = "timestamp", "submit", "submit-minus-empty"
    for backend, timer, cache in itertools.product(["vulkan", "kompute"], timers, ["hot", "cold"]):
        found = check(with_a_short_sweep, small(), backend, timer=timer, cache=cache)
        assert (found.timer, "host-timed" in found.flags) == (timer, False), (backend, cache)
        assert min(found.durations) > 0 and found.figures["empty_dispatch_us"] > 0, (backend, timer, cache)


def test_a_cold_run_follows_a_sweep_of_the_caches(lavapipe, monkeypatch):
    sweep, plans, submit = probes.cache_sweep(lavapipe, "vulkan"), [], lavapipe.submit
    check(lavapipe, small())

    def noting(batch, timestamps=False):
        plans.extend((plan, timestamps) for plan in batch)
        return submit(batch, timestamps=timestamps)

    monkeypatch.setattr(lavapipe, "submit", noting)
    # Its run is not a sample, and so needs no sweep.
    monkeypatch.setattr(finish, "_check_after_timing", lambda *_: {})
    found = check(lavapipe, small(), cache="cold")
    timed = [plan for plan, has_timestamps in plans if has_timestamps]
    assert sum(map(len, timed)) >= 2 * len(found.durations)
    assert all(set(plan[::2]) == {sweep} != set(plan[1::2]) for plan in timed)


@pytest.mark.parametrize(
    "fault", [{"timestamp_bits": 0}, {"timestamp_period_ns": 1e6}, {"timestamp_period_ns": 1e-6}], ids=str
)
def test_unusable_timestamps_mean_the_hosts_clock(lavapipe, fault):
    with posing(lavapipe, **fault) as device:
        found = check(device, small())
    assert (found.timer, "host-timed" in found.flags) == ("submit", True)


@pytest.mark.parametrize("lateness", ["by one job", "until the end"])
def test_late_timestamps_mean_the_hosts_clock(lavapipe, monkeypatch, lateness):
    """As MoltenVK takes them before macOS 15."""
    with posing(lavapipe) as device:
        submit = device.submit

        def late(run):
            ends = [stretches[-1][1] for stretches in run.ticks]
            pairs = zip(ends, [*ends[1:], *ends[-1:]], strict=True) if lateness == "by one job" else []
            ticks = [[(start, end + 30)] for start, end in pairs] or [[(ends[-1], ends[-1] + 30)] for _ in ends]
            return run._replace(ticks=ticks)

        monkeypatch.setattr(device, "submit", lambda *given, **how: list(map(late, submit(*given, **how))))
        found = check(device, small())
    assert (found.timer, "host-timed" in found.flags) == ("submit", True)


def test_kompute_is_not_chosen_where_it_would_take_no_timestamps(lavapipe):
    with posing(lavapipe, limits=(("timestampComputeAndGraphics", 0),)) as device:
        assert uvkbench.measure(device, small(), budget=0.001)["backend"] == "vulkan"


def test_doubles_are_predicted_at_their_own_rate(lavapipe, monkeypatch):
    assert speed.operations_per_second(lavapipe, True) > 0
    monkeypatch.setattr(speed, "operations_per_second", lambda _, doubles: 1e6 if doubles else 1e12)
    assert evaluate(lavapipe, "mad", dtype="f32", streams=4096, iterations=8).size == 4096
    with pytest.raises(Unsupported, match="predicted to hold the device"):
        evaluate(lavapipe, "mad", dtype="f64", streams=4096, iterations=8)


def test_a_case_that_would_hold_the_device_is_refused(driver):
    kernel = small()
    kernel.steps[0].loop_iterations = 10**11
    with pytest.raises(Unsupported, match="predicted to hold the device"):
        evaluate(driver("swiftshader"), kernel)
    kernel.steps[0].usual_iterations = 100
    assert evaluate(driver("swiftshader"), kernel) == random_array(999).argmax()


def custom(tmp_path, body, count=1, **output):
    shader = tmp_path / "custom.comp"
    shader.write_text(
        "#version 450\nlayout(local_size_x = 1) in;\n"
        "layout(binding = 0) buffer A { uint result[]; };\nlayout(binding = 1) buffer B { uint runs; };\n"
        f"void main() {{ {body} }}"
    )
    return Kernel(Dispatch(shader, [Output(count, "u32", **output), Scratch(1)]))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("runs++;  if (runs == 0u) result[0] = 0u;", r"^1 of 1 elements differ: \[0\] was never written"),
        ("result[0] = runs++;", "^in run 2"),
        ("result[0] = runs++ / 32u;", "^after timing"),
        ("if (runs++ < 32u) result[0] = 0u;", "^after timing.*never written"),
    ],
)
def test_outputs_are_poisoned_and_checked_twice(lavapipe, tmp_path, monkeypatch, body, message):
    monkeypatch.setattr(verify, "_CHECKING_SECONDS", 600)
    with pytest.raises(WrongResult, match=message):
        check(lavapipe, custom(tmp_path, body, reference=lambda: [0]))


def test_a_check_cannot_answer_with_a_bool(lavapipe, tmp_path):
    with pytest.raises(TypeError, match="not False"):
        check(lavapipe, custom(tmp_path, "result[0] = 7u;", check=lambda found: np.array_equal(found, [123])))


def test_a_large_output_that_once_passed_vouches_for_no_other(lavapipe, tmp_path):
    def kernel(last, expected):
        values = np.zeros(300_000, np.uint32)
        values[-1] = expected
        initial = np.zeros_like(values)
        return custom(tmp_path, f"result[299999] = {last}u;", 300_000, reference=lambda: values, initial=initial)

    check(lavapipe, kernel(7, 7))
    for last, expected in [(8, 7), (7, 8)]:
        with pytest.raises(WrongResult, match=r"\[299999\]"):
            check(lavapipe, kernel(last, expected))
