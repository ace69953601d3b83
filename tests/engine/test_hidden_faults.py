"""Kernels that are right in their first run, or right where one looks, and wrong all the same."""

import functools

import numpy as np
import pytest
from own_shaders import adding, write_shader

from uvkbench import Dispatch, Expected, Kernel, Output, Scratch, measure, random_array
from uvkbench.engine.checking import verify
from uvkbench.engine.running.loaded import Loaded

COUNT = 64
WANTED = np.arange(COUNT) + 5


@pytest.fixture(autouse=True)
def no_hurry(monkeypatch):
    """On a busy machine even these kernels could count as long ones, which get fewer checks."""
    monkeypatch.setattr(verify, "_CHECKING_SECONDS", 600)


@pytest.fixture(params=["kompute", "vulkan"])
def judged(request, lavapipe):
    return lambda kernel: measure(lavapipe, kernel, backend=request.param, budget=0.001)


def counting(folder, statement, kind="uint", wanted=WANTED):
    """`statement` is to leave `i + 5` in `y[i]`. `run` counts the kernel's runs from 0."""
    source = f"""
    layout(local_size_x = {COUNT}) in;
    layout(binding = 0) buffer Y {{ {kind} y[]; }};
    layout(binding = 1) buffer Runs {{ uint runs[]; }};
    void main() {{
        uint i = gl_LocalInvocationIndex, run = runs[i]++;
        {kind} right = {kind}(i + 5u);
        {statement}
    }}"""
    dtype = {"uint": "u32", "int": "i32", "float": "f32"}[kind]
    return Kernel(Dispatch(write_shader(folder, source), [Output(COUNT, dtype, reference=wanted), Scratch(COUNT)]))


def test_a_sound_kernel_is_checked_32_times(judged, tmp_path):
    result = judged(counting(tmp_path, "y[i] = right;"))
    assert (result.status, result["checked_runs"]) == ("ok", 32)


def test_a_long_kernel_is_checked_less_often_and_says_so(lavapipe, tmp_path, monkeypatch):
    monkeypatch.setattr(verify, "_CHECKING_SECONDS", 1e-9)
    assert measure(lavapipe, counting(tmp_path, "y[i] = right;"))["checked_runs"] == 3


@pytest.mark.parametrize(
    ("kind", "statement", "reason"),
    [
        ("uint", "y[i] = right + uint(run % 10u == 4u);", "in run 5"),
        ("uint", "y[i] = right + uint(run == 31u && i == 17u);", "in run 32"),
        ("uint", "if (run < 2u) y[i] = right;", "in run 3"),
        ("uint", "atomicMin(y[i], right);", "on an output that held 0x00000000"),
        ("int", "atomicMin(y[i], right);", "on an output that held"),
        ("uint", "atomicMax(y[i], right);", "differ"),
        ("int", "atomicMax(y[i], right);", "differ"),
        ("float", "if (!(y[i] < right)) y[i] = right;", "on an output that held"),
        ("float", "if (!(y[i] > right)) y[i] = right;", "on an output that held"),
        ("uint", "y[i] = right; if (i == 0u) y[64] = 0u;", "past the end of its output, which has 256 bytes"),
        ("uint", "y[i] = right; if (i == 0u) y[64 + 255] = 0u;", "first at byte 1,276"),
        ("uint", "y[i] = right; if (run == 9u) y[64 + i] = 1u;", "past the end of its output"),
        ("uint", "y[i] = right; atomicMax(y[64 + i], right);", "past the end of its output"),
        ("uint", "y[i] = right; atomicOr(runs[64 + i], 4u);", "past the end of its scratch"),
        ("int", "y[i] = right; atomicMax(y[64 + i], -right);", "past the end of its output"),
        ("uint", "y[i] = right; if (run == 0u) y[64 + i] = 0u;", "past the end of its output"),
        ("uint", "y[i] = right; runs[64 + i] = 1u;", "past the end of its scratch"),
        ("uint", "y[i] = right; if (i == 0u) y[y.length()] = 0u;", "past the end of its output"),
    ],
)
def test_a_planted_fault_is_wrong(judged, tmp_path, kind, statement, reason):
    result = judged(counting(tmp_path, statement, kind))
    assert (result.status, result.median_us) == ("wrong", None) and reason in result.reason


@pytest.mark.parametrize("tolerance", [0, 0.5])
def test_a_run_that_differs_just_once_does_not_pass_unsaid(lavapipe, tmp_path, monkeypatch, tolerance):
    """The count of runs is not put back, so the fault does not recur when they are made again."""
    monkeypatch.setattr(Loaded, "reset_scratch", functools.cache(Loaded.reset_scratch))
    wanted = Expected(WANTED.astype(np.float32), tolerance)
    result = measure(lavapipe, counting(tmp_path, "y[i] = right + float(run == 9u);", "float", wanted))
    assert "stray-run" in result.flags if tolerance else "run 10 of 32" in result.reason


@pytest.mark.parametrize(("imaginary", "status"), [("1.0001", "ok"), ("0.0", "wrong")])
def test_both_parts_of_a_complex_output_count(lavapipe, tmp_path, imaginary, status):
    source = f"layout(binding = 0) buffer Y {{ vec2 y; }}; void main() {{ y = vec2(2.0, {imaginary}); }}"
    y = Output(1, np.complex64, reference=np.array([2 + 1j]), rtol=1e-3)
    assert measure(lavapipe, Kernel(Dispatch(write_shader(tmp_path, source), [y]))).status == status


def test_the_guard_does_not_show_in_a_length(judged, tmp_path):
    assert judged(counting(tmp_path, "y[i] = y.length();", wanted=np.full(COUNT, COUNT))).status == "ok"


def test_runs_may_differ_within_their_tolerance(judged, tmp_path):
    wanted = Expected(WANTED.astype(np.float32), 0.5)
    result = judged(counting(tmp_path, "y[i] = right + float(run % 7u) / 64.0;", "float", wanted))
    assert (result.status, result["checked_runs"]) == ("ok", 32)


@pytest.mark.parametrize(
    ("tolerance", "loose"), [({"atol": 100}, True), ({"rtol": 1}, True), ({"atol": 1e-3, "rtol": 1e-3}, False)]
)
def test_a_tolerance_that_zeros_would_pass_is_flagged(lavapipe, tmp_path, tolerance, loose):
    result = measure(lavapipe, adding(write_shader(tmp_path), random_array(COUNT), **tolerance))
    assert result.status == "ok" and ("loose-tolerance" in result.flags) == loose


@pytest.mark.parametrize(("start", "wanted"), [(-WANTED, -3 * WANTED), (WANTED, 4 * WANTED)])
def test_edge_cases_are_told_apart_by_their_start_and_their_reference(lavapipe, tmp_path, start, wanted):
    source = """
    layout(local_size_x = 64) in;
    layout(binding = 0) buffer Y { int y[]; };
    void main() { y[gl_LocalInvocationIndex] = 3 * abs(y[gl_LocalInvocationIndex]); }"""

    def tripling(start, wanted):
        y = Output(COUNT, "i32", initial=start.astype(np.int32), reference=wanted)
        return Kernel(Dispatch(write_shader(tmp_path, source), [y]))

    kernel = tripling(WANTED, 3 * WANTED)
    kernel.edge_cases = lambda: [tripling(WANTED, 3 * WANTED), tripling(start, wanted)]
    assert measure(lavapipe, kernel).reason.startswith("on an edge case, 64 of 64")


def test_another_kernel_can_be_the_reference(judged, tmp_path):
    shader, x = write_shader(tmp_path), random_array(100)
    shipped = adding(shader, x, offset=3.0, local_size=32, reference=None)
    assert judged(adding(shader, x, offset=3.0, reference=shipped)).status == "ok"
    assert judged(adding(shader, x, offset=3.001, reference=shipped)).status == "wrong"
    assert judged(adding(shader, x, offset=3.001, reference=shipped, atol=0.01)).status == "ok"


def test_a_loop_that_the_driver_cuts_short_is_blamed_on_the_driver(lavapipe, tmp_path):
    statement = "uint sum = 0u; while (sum < 100000u + run) sum += 1u + runs[i] / 4000000000u; y[i] = sum - run;"
    result = measure(lavapipe, counting(tmp_path, statement, wanted=np.full(COUNT, 100_000)))
    assert result.status == "wrong" and "ends an invocation's loops after 65,535" in result.reason
    assert "loops" not in measure(lavapipe, counting(tmp_path, "y[i] = 0u;")).reason
