import numpy as np
import pytest
from harness import check, verify
from hypothesis import given, strategies as st
from hypothesis.extra import numpy as hnp

from uvkbench import Unsupported, evaluate, random_array
from uvkbench.kernels import topk
from uvkbench.model.errors import WrongResult

SMALL = {"local_size": 22, "loads": 1}


def largest(x, k):
    """A stable sort of the reversed row, read backwards, has NaN first and the lowest index first in a tie."""
    return x.shape[-1] - 1 - np.argsort(x[..., ::-1], kind="stable")[..., : -k - 1 : -1]


def test_passes_the_benchmarks_checks(lavapipe):
    check(lavapipe, topk.kernel(random_array((3, 2003), "f16"), **SMALL))


@given(x=hnp.arrays("float16", st.tuples(st.integers(1, 3), st.integers(1, 1500))), k=st.integers(1, topk.MAX_K))
def test_equals_numpy_on_any_array(lavapipe, x, k):
    k = min(k, x.shape[-1])
    np.testing.assert_array_equal(evaluate(lavapipe, "topk", x, k=k, backend="vulkan", **SMALL), largest(x, k))


@pytest.mark.parametrize(("name", "team_size"), [("emulator:4", 2), ("emulator:32", 16)])
@given(x=hnp.arrays("float32", st.tuples(st.integers(1, 5), st.integers(1, 150))), k=st.integers(1, 20))
def test_teams_equal_numpy_on_any_array(driver, name, team_size, x, k):
    k, axes = min(k, x.shape[-1]), {"variant": "team", "local_size": 32, "loads": 1, "team_size": team_size}
    np.testing.assert_array_equal(evaluate(driver(name), "topk", x, k=k, **axes), largest(x, k))


def test_a_team_too_small_for_k_is_refused():
    with pytest.raises(Unsupported, match="choose a larger team_size"):
        topk.kernel(random_array(999), 200, "team", team_size=4)


def test_defaults_on_a_vocabulary(driver):
    x = random_array(151_936)
    np.testing.assert_array_equal(evaluate(driver("lavapipe16"), "topk", x, k=256), largest(x, 256), strict=True)


@pytest.mark.parametrize(("k", "message"), [(0, "from 1 up"), (257, "at most 256"), (5, "only 4 elements")])
def test_a_bad_k(k, message):
    with pytest.raises(ValueError, match=message):
        topk.kernel(np.zeros(4, np.float32), k)


@pytest.mark.parametrize(
    ("variant", "file", "old", "new"),
    [
        ("subgroup", "topk/order.glsl", "a.y > b.y", "a.y < b.y"),
        ("subgroup", "topk/select.comp", " + uint(part < n % parts);", ";"),
        ("subgroup", "topk/boundary.glsl", "subgroupExclusiveAdd", "subgroupInclusiveAdd"),
        ("shared", "topk/select.comp", "if (rank < k)", "if (rank + 1u < k)"),
        ("team", "topk/order.glsl", "a.y > b.y", "a.y < b.y"),
        ("team", "topk/team.comp", "taken >= n", "taken + 4u >= n"),
        ("team", "topk/team.comp", "SLOTS - 1u);", "0u);"),
    ],
)
def test_the_benchmark_catches_a_broken_shader(driver, mutate, variant, file, old, new):
    mutate(file, old, new)
    with pytest.raises(WrongResult):
        verify(driver("emulator:32"), topk.kernel(random_array(259 if variant == "team" else 1024), 4, variant, 128, 1))
