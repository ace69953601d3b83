"""A case is not proven if the output of a kernel that did nothing would pass."""

import numpy as np
import pytest
from harness import cli
from own_shaders import write_shader

from uvkbench import Copy, Dispatch, Expected, Fill, Kernel, Output, measure, random_floats

N = 64
X = random_floats(N)
ZEROS = np.zeros(N, np.float32)
SHADER = """
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) buffer Y { float y[]; };
layout(binding = 2) buffer Z { float z[]; };
layout(push_constant) uniform Work { float factor; uint writes_y, writes_z; };
void main() {
    uint i = gl_LocalInvocationIndex;
    if (writes_y != 0u) y[i] = factor * x[i];
    if (writes_z != 0u) z[i] = x[i];
}
"""


def anything(_):
    return None


def close_to(wanted, atol):
    return lambda y: None if np.allclose(y, wanted, rtol=0, atol=atol) else "too far"


@pytest.fixture
def scaling(tmp_path):
    """`y` becomes `factor * x`, or is left alone if the factor is None. A second output is written unless in place."""
    shader = write_shader(tmp_path, SHADER)

    def kernel(factor, y, z=None, x=X):
        first, second = Output(N, **y), z and Output(N, **z)
        push = [float(factor or 0), int(factor is not None), int(bool(z) and "initial" not in z)]
        return Kernel(Dispatch(shader, [x, first, second or first], push=push))

    return kernel


TIGHT = {"reference": X}
UNPROVEN = {
    "in place, within atol": (None, {"initial": X, "reference": X + 1e-4, "atol": 1e-3}),
    "in place, within rtol": (None, {"initial": X, "reference": 1.001 * X, "rtol": 0.01}),
    "in place, within an error": (None, {"initial": X, "reference": Expected(X + 1e-4, np.full(N, 1e-3))}),
    "in place, right already": (None, {"initial": X, "reference": X}),
    "in place, by a check": (None, {"initial": X, "check": close_to(X + 1e-4, 1e-3)}),
    "zeros pass, beside a check": (0, {"reference": 1e-4 * X, "atol": 1e-3, "check": anything}),
    "zeros pass a check": (0, {"check": close_to(1e-4 * X, 1e-3)}),
    "a check of anything": (None, {"check": anything}),
    "an empty prefix": (None, {"reference": Expected(X[:0], prefix=True)}),
    "an empty prefix and a check": (None, {"reference": Expected(X[:0], prefix=True), "check": anything}),
    "a loose output beside a tight one": (0, {"reference": 1e-4 * X, "atol": 1e-3}, TIGHT),
    "a loose start beside a tight output": (None, {"initial": X, "reference": X + 1e-4, "atol": 1e-3}, TIGHT),
    "a check of anything beside a tight output": (None, {"initial": X, "check": anything}, TIGHT),
    "two that need no work": (None, {"initial": X, "reference": X}, {"initial": ZEROS, "reference": ZEROS}),
}
PROVEN = {
    "in place": (2, {"initial": X, "reference": 2 * X, "atol": 1e-3}),
    "zeros are the answer": (0, {"reference": ZEROS, "atol": 1e-3}),
    "a check wants zeros": (0, {"check": lambda y: "not cleared" if y.any() else None}),
    "a check makes up for the tolerance": (1, {"reference": X, "atol": 10, "check": close_to(X, 1e-6)}),
    "the reference makes up for the check": (1, {"reference": X, "check": anything}),
    "a check that raises on poison": (1, {"check": lambda y: np.testing.assert_array_equal(y, X)}),
    "a check that only NaN slips through": (1, {"check": lambda y: "far" if abs(y - X).max() > 1e-6 else None}),
    "a short prefix": (1, {"reference": Expected(X[:1], prefix=True)}),
    "an empty list beside its count": (None, {"reference": Expected(X[:0], prefix=True)}, TIGHT),
    "a count in a range beside a result": (1, {"check": lambda y: None if abs(y).max() <= 1 else "large"}, TIGHT),
    "a flag that a check wants clear": (1, TIGHT, {"initial": ZEROS, "check": lambda z: "set" if z.any() else None}),
    "a flag that must stay clear": (1, TIGHT, {"initial": ZEROS, "reference": ZEROS}),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", [*UNPROVEN, *PROVEN])
def test_the_flag_says_whether_doing_nothing_would_pass(lavapipe, scaling, name):
    result = measure(lavapipe, scaling(*(UNPROVEN | PROVEN)[name]), budget=0.001)
    assert result.status == "ok", result.reason
    assert ("loose-tolerance" in result.flags) == (name in UNPROVEN)


@pytest.mark.parametrize(
    ("set_up", "factor", "reference", "is_proven"),
    [
        (lambda y: Copy(X, y), None, X + 1e-4, False),
        (lambda y: Fill(y, 0x3F800000), None, ZEROS + 1.0001, False),
        (Fill, None, ZEROS, False),
        (lambda y: Copy(X, y), 2, 2 * X, True),
        (Fill, 2, 2 * X, True),
    ],
)
def test_a_copy_or_a_fill_that_sets_an_output_up_is_no_work(lavapipe, scaling, set_up, factor, reference, is_proven):
    [dispatch] = scaling(factor, {"reference": reference, "atol": 1e-3}).steps
    result = measure(lavapipe, Kernel(set_up(dispatch.buffers[1]), dispatch), budget=0.001)
    assert result.status == "ok" and ("loose-tolerance" not in result.flags) == is_proven


def test_a_copy_alone_is_work(lavapipe):
    result = measure(lavapipe, Kernel(Copy(X, Output(N, reference=X))), budget=0.001)
    assert result.status == "ok" and "loose-tolerance" not in result.flags


def test_one_element_far_into_a_large_output_is_proof(lavapipe, tmp_path):
    source = "layout(binding = 0) buffer Y { uint y[]; }; void main() { y[199999] += 1u; }"
    start = np.arange(200_000, dtype=np.uint32)
    y = Output(start.shape, "u32", initial=start, reference=start + (start == 199_999))
    result = measure(lavapipe, Kernel(Dispatch(write_shader(tmp_path, source), [y])), budget=0.001)
    assert result.status == "ok" and "loose-tolerance" not in result.flags


@pytest.mark.parametrize(("factor", "is_proven"), [(1, True), (2, False)], ids=["the same launch", "another"])
def test_an_edge_case_of_the_same_launch_is_proof(lavapipe, scaling, factor, is_proven):
    kernel = scaling(1, {"reference": 1e-4 * X, "atol": 1e-3}, x=1e-4 * X)
    kernel.edge_cases = lambda: [scaling(factor, {"reference": factor * X, "atol": 1e-3})]
    assert ("loose-tolerance" not in measure(lavapipe, kernel, budget=0.001).flags) == is_proven


def test_a_check_sees_the_real_output_first(lavapipe, scaling):
    seen = []

    def like_the_first(y):
        seen.append(y.copy())
        return None if np.array_equal(y, seen[0]) else "changed"

    result = measure(lavapipe, scaling(1, {"check": like_the_first}), budget=0.001)
    assert result.status == "ok" and np.array_equal(seen[0], X) and "loose-tolerance" not in result.flags


def test_the_check_command_holds_to_the_same_rule(tmp_path):
    write_shader(tmp_path, "layout(binding = 0) buffer Y { float y[]; }; void main() { y[0] += 0.0; }")
    (tmp_path / "bench_idle.py").write_text(
        "import numpy as np\n"
        "from uvkbench import Dispatch, Kernel, Output\n"
        "def test_idle(gpu_benchmark):\n"
        "    y = Output(1, initial=np.float32([5]), reference=[5.001], atol=0.01)\n"
        "    gpu_benchmark(Kernel(Dispatch('mine.comp', [y])))\n"
    )
    done = cli("check", "bench_idle.py", "--axis", "subgroup_size=4", cwd=tmp_path)
    assert "unverified" in done.stdout and "did nothing" in " ".join(done.stdout.split())
