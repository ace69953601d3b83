"""A wrong result mentions lavapipe's cap on loop trips exactly when a loop was cut short by it."""

import numpy as np
import pytest
from own_shaders import write_shader

from uvkbench import DeviceError, Dispatch, Kernel, Output, measure
from uvkbench.engine.running import probes

HINT = "ends an invocation's loops after 65,535"
COUNTING = """
layout(local_size_x = 16) in;
layout(binding = 0) readonly buffer X { uint ones[]; };
layout(binding = 1) buffer Y { uint y[]; };
layout(push_constant) uniform Trips { uint outer, inner, after; };
uint count(uint trips) {
    uint sum = 0u;
    for (uint i = 0u; i < trips; ++i) sum += ones[i % ones.length()];
    return sum;
}
void main() {
    uint sum = 0u;
    for (uint i = 0u; i < outer; ++i) sum += count(inner);
    barrier();
    y[gl_GlobalInvocationID.x] = sum;
    // Only the last invocation goes on.
    if (gl_GlobalInvocationID.x != 31u) return;
    y[31] += count(after);
}
"""


@pytest.fixture
def counting(tmp_path):
    """A dispatch that counts its trips, and is right unless its reference is put off by `error`."""
    shader = write_shader(tmp_path, COUNTING)

    def dispatch(outer, inner, after=0, error=0, reference=None, **more):
        wanted = outer * inner + after * (np.arange(32) == 31) + error
        y = Output(32, "u32", reference=reference or wanted)
        return Dispatch(shader, [np.ones(7, np.uint32), y], groups=2, push=[outer, inner, after], **more)

    return dispatch


def reason(device, kernel, backend="auto"):
    result = measure(device, kernel, backend=backend, budget=0.001)
    assert result.status == "wrong" and "elements differ" in result.reason
    return result.reason


@pytest.mark.parametrize("trips", [(3, 5, 7), (1, 65_000), (250, 250), (1, 30_000, 30_000)])
def test_loops_within_the_cap_get_no_hint(lavapipe, counting, trips):
    assert "65,535" not in reason(lavapipe, Kernel(counting(*trips, error=1)))


@pytest.mark.parametrize("trips", [(1, 70_000), (300, 300), (1, 40_000, 40_000)])
@pytest.mark.parametrize("backend", ["kompute", "vulkan"])
def test_long_nested_and_successive_loops_get_the_hint(lavapipe, counting, trips, backend):
    assert f"{HINT} iterations in all, and pass mine reaches" in reason(lavapipe, Kernel(counting(*trips)), backend)


def test_the_hint_names_the_pass_whatever_it_declares(lavapipe, counting):
    long = counting(1, 70_000, name="long", loop_iterations=10, vulkan="1.2")
    assert "pass long reaches" in reason(lavapipe, Kernel(counting(1, 9, name="short"), long))


def test_an_edge_case_goes_by_its_own_loops(lavapipe, counting):
    assert HINT in reason(lavapipe, Kernel(counting(1, 9), edge_cases=lambda: [Kernel(counting(1, 70_000))]))
    short = Kernel(counting(1, 9, error=1))
    assert HINT not in reason(lavapipe, Kernel(counting(1, 70_000), edge_cases=lambda: [short]))


def test_a_reference_kernel_that_is_cut_short_is_named(lavapipe, counting):
    kernel = Kernel(counting(1, 9, reference=Kernel(counting(1, 70_000))))
    assert "pass mine of the reference kernel reaches" in reason(lavapipe, kernel)


def test_a_driver_with_no_cap_gives_no_hint(driver, counting):
    assert "65,535" not in reason(driver("new_lavapipe"), Kernel(counting(1, 70_000, error=1)))


def test_a_probe_that_fails_leaves_the_result_wrong(lavapipe, counting, monkeypatch):
    def fail(*_):
        raise DeviceError("the driver crashed")

    monkeypatch.setattr(probes, "passes_cut_short", fail)
    assert "could not be measured" in reason(lavapipe, Kernel(counting(1, 70_000)))
