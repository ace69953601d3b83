"""softmax and rms_norm, which share their way of covering rows."""

import numpy as np
import pytest
from harness import check, verify
from hypothesis import given, strategies as st

from uvkbench import Unsupported, evaluate, random_array
from uvkbench.kernels import rms_norm, softmax
from uvkbench.model.errors import WrongResult

SMALL = {"local_size": 22, "loads": 2}
SHAPES = st.tuples(st.integers(1, 4), st.one_of(st.integers(1, 20), st.integers(1, 900)))
DTYPES = st.sampled_from(["f32", "f16"])
VARIANTS = st.sampled_from(softmax.VARIANTS)


def assert_close(found, expected):
    assert found.shape == expected.shape
    np.testing.assert_allclose(found, expected, *((1e-5, 0) if found.dtype == np.float32 else (1e-3, 1e-7)))


def numpy_softmax(x):
    powers = np.exp(x.astype(float) - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def numpy_rms_norm(x, weight, eps=1e-6):
    return weight.astype(float) * x / np.sqrt(np.mean(x.astype(float) ** 2, -1, keepdims=True) + eps)


def kernel_of(family, shape, dtype, **axes):
    weight = [random_array(shape[-1], dtype, 1)] * (family is rms_norm)
    return family.kernel(random_array(shape, dtype), *weight, **axes)


@pytest.mark.parametrize("name", ["lavapipe8", "swiftshader", "reports32runs16"])
def test_passes_the_benchmarks_checks(driver, name):
    check(driver(name), kernel_of(softmax, (3, 101), "f16", **SMALL))
    check(driver(name), kernel_of(rms_norm, (3, 2000), "f32", **SMALL))


@given(shape=SHAPES, dtype=DTYPES, variant=VARIANTS)
def test_softmax_equals_numpy_at_any_shape(driver, shape, dtype, variant):
    x = 9 * random_array(shape, dtype)
    x[:, 1::3] = -np.inf
    assert_close(evaluate(driver("emulator:8"), "softmax", x, variant=variant, **SMALL), numpy_softmax(x))


@given(shape=SHAPES, dtype=DTYPES, variant=VARIANTS)
def test_rms_norm_equals_numpy_at_any_shape(driver, shape, dtype, variant):
    x, weight = random_array(shape, dtype), random_array(shape[1], dtype, 1)
    found = evaluate(driver("emulator:8"), "rms_norm", x, weight, eps=0.25, variant=variant, **SMALL)
    assert_close(found, numpy_rms_norm(x, weight, 0.25))


def test_defaults_on_a_vocabulary(driver):
    device, x, weight = driver("lavapipe16"), random_array(151_936), random_array(151_936, seed=1)
    assert_close(evaluate(device, "softmax", x), numpy_softmax(x))
    assert_close(evaluate(device, "rms_norm", x, weight), numpy_rms_norm(x, weight))


@pytest.mark.parametrize("n", [5, 500])
def test_a_row_with_no_softmax_is_all_nan_and_spoils_no_other(driver, n):
    x = np.zeros((4, n), np.float32)
    x[0], x[1, -1], x[2, 0] = -np.inf, np.nan, np.inf
    found = evaluate(driver("emulator:8"), "softmax", x, **SMALL)
    assert np.isnan(found[:3]).all()
    assert_close(found[3], np.full(n, 1 / n))


@pytest.mark.parametrize(
    ("weight", "eps", "message"),
    [(np.ones(3, "f4"), 0, "the weight 3"), (np.ones(4, "f2"), 0, "must agree"), (np.ones(4, "f4"), -1, "eps must")],
)
def test_bad_arguments(weight, eps, message):
    with pytest.raises(ValueError, match=message):
        rms_norm.kernel(np.ones(4, np.float32), weight, eps)


def test_squares_that_overflow_are_not_passed_unchecked(driver):
    with pytest.raises(Unsupported, match="overflows"):
        verify(driver("emulator:8"), rms_norm.kernel(np.full(4, 1e30, np.float32), np.ones(4, np.float32)))


@pytest.mark.parametrize(
    ("family", "n", "file", "old", "new"),
    [
        (softmax, 64, "softmax/rows.comp", "summary.x = max(summary.x, held_element(i))", "summary.x = 0.0"),
        (softmax, 64, "softmax/rows.comp", "subgroupMax", "subgroupMin"),
        (softmax, 2000, "include/scaled_rows.glsl", "part < parts", "part + 1u < parts"),
        (softmax, 63, "include/scaled_rows.glsl", "place - lead < n", "place - lead < n - 1u"),
        (rms_norm, 64, "rms_norm/rows.comp", " + eps", ""),
        (rms_norm, 64, "rms_norm/rows.comp", "i = 0u; i < HELD", "i = 1u; i < HELD"),
        (rms_norm, 63, "rms_norm/rows.comp", "min(place - lead,", "min(place,"),
    ],
)
def test_the_benchmark_catches_a_broken_shader(driver, mutate, family, n, file, old, new):
    mutate(file, old, new)
    with pytest.raises(WrongResult):
        verify(driver("emulator:8"), kernel_of(family, (2, n), "f32", **SMALL))
