"""softmax and rms_norm, which share the code that divides rows among invocations."""

import numpy as np
import pytest
from harness import check, verify
from hypothesis import given, strategies as st

from uvkbench import evaluate, measure, random_array
from uvkbench.kernels import rms_norm, softmax
from uvkbench.kernels.common import scaled_rows
from uvkbench.model.errors import WrongResult

SMALL = {"local_size": 22, "loads": 2, "team_size": 4, "groups": 6}
SHAPES = st.tuples(st.integers(1, 4), st.one_of(st.integers(1, 20), st.integers(1, 900)))
DTYPES = st.sampled_from(["f32", "f16"])
VARIANTS = st.sampled_from(scaled_rows.VARIANTS)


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


def test_passes_the_benchmarks_checks(device):
    check(device, kernel_of(softmax, (3, 101), "f16", **SMALL))
    check(device, kernel_of(rms_norm, (3, 2000), "f32", **SMALL))
    check(device, kernel_of(softmax, (7, 13), "f16", variant="team", local_size=32, team_size=2))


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


@pytest.mark.parametrize(("n", "dtype", "variant"), [(5, "f4", "subgroup"), (500, "f4", "subgroup"), (5, "f2", "team")])
def test_a_row_with_no_softmax_is_all_nan_and_spoils_no_other(driver, n, dtype, variant):
    x = np.zeros((4, n), dtype)
    x[0], x[1, -1], x[2, 0] = -np.inf, np.nan, np.inf
    found = evaluate(driver("emulator:8"), "softmax", x, variant=variant, **SMALL)
    assert np.isnan(found[:3]).all()
    assert_close(found[3], np.full(n, 1 / n))


@pytest.mark.parametrize("dtype", ["f4", "f2"])
def test_a_row_of_zeros_with_no_eps_gives_nan_without_undefined_behaviour(driver, dtype):
    x = np.array([[0] * 5, [2] * 5], dtype)
    found = evaluate(driver("emulator:8"), "rms_norm", x, np.ones(5, dtype), eps=0)
    np.testing.assert_allclose(found, [[np.nan] * 5, [1] * 5], rtol=1e-6)


@pytest.mark.parametrize(
    ("weight", "eps", "message"),
    [(np.ones(3, "f4"), 0, "the weight 3"), (np.ones(4, "f2"), 0, "must agree"), (np.ones(4, "f4"), -1, "eps must")],
)
def test_bad_arguments(weight, eps, message):
    with pytest.raises(ValueError, match=message):
        rms_norm.kernel(np.ones(4, np.float32), weight, eps)


def extreme_rows(n):
    """Every size of row from subnormal to the largest, rows of mixed sizes, and outliers in each of those."""
    generator = np.random.default_rng(n)
    sizes = 2.0 ** np.array([-147, -135, -126, -80, -63, -41, -39, -37, 0, 42, 44, 46, 63, 66, 100, 127])
    plain = generator.uniform(-2, 2, (len(sizes), n)) * sizes[:, None] * 0.999
    halved = np.where(np.arange(n) < n // 2, plain, np.roll(plain, 1, axis=0))
    lone = np.where(np.arange(n) == n - 1, plain, 0)
    outliers = np.where(np.arange(n) == n // 3, 3e38, plain)
    special = np.where(np.arange(n) == n // 2, [[np.inf], [-np.inf], [np.nan], [0]], plain[[0, 8, -1, 3]])
    return np.concatenate([plain, halved, lone, outliers, special, np.zeros((1, n))]).astype(np.float32)


@pytest.mark.parametrize(
    ("name", "variant", "n", "checked_eps"),
    [
        ("lavapipe8", "subgroup", 1500, 0),
        ("lavapipe8", "team", 27, 1e-50),
        ("swiftshader", "shared", 101, 1e-6),
        ("reports32runs16", "subgroup", 101, 0),
        ("reports32runs16", "reread", 500, 1e38),
    ],
)
@pytest.mark.usefixtures("few_runs")
@np.errstate(all="ignore")
def test_rms_norm_at_the_ends_of_f32(driver, name, variant, n, checked_eps):
    """Each variant is compared with NumPy at every `eps`, and passes the benchmark's own check at one of them."""
    device, x, weight = driver(name), extreme_rows(n), 1 + random_array(n, seed=1) / 2
    for eps in (0, 1e-50, 1e-6, 1e38):
        found = evaluate(device, "rms_norm", x, weight, eps=eps, variant=variant, **SMALL)
        expected = numpy_rms_norm(x, weight, eps)
        np.testing.assert_allclose(found, expected, rtol=2e-6, atol=1e-20 if eps < 1e-6 else 1e-34)
    result = measure(device, "rms_norm", x, weight, eps=checked_eps, budget=0.001, variant=variant, **SMALL)
    assert result.status == "ok" and "loose-tolerance" not in result.flags, result


@pytest.mark.parametrize(("variant", "n"), [("subgroup", 101), ("shared", 400), ("team", 41)])
def test_extreme_rows_have_no_race_and_reach_their_barriers_together(driver, variant, n):
    verify(driver("emulator:8"), rms_norm.kernel(extreme_rows(n), random_array(n), 0, variant, **SMALL))


@pytest.mark.parametrize("eps", [0, 1e-99, 1e-6])
@np.errstate(all="ignore")
def test_rms_norm_at_the_ends_of_f16(driver, eps):
    x = np.float16([[65504, -65504, 1], [6e-8, 0, -2e-7], [np.inf, 1, 2], [np.nan, 1, 2], [0, 0, 0], [60000, 0.5, 0]])
    weight = np.float16([1, -2, 0.5])
    found = evaluate(driver("lavapipe8"), "rms_norm", x, weight, eps=eps, **SMALL)
    assert_close(found, numpy_rms_norm(x, weight, eps))


@pytest.mark.parametrize(
    ("family", "n", "file", "old", "new"),
    [
        (softmax, 64, "softmax/rows.comp", "top = max(top, held[i])", "top = 0.0"),
        (softmax, 64, "softmax/rows.comp", "crew_max", "subgroupMin"),
        (softmax, 2000, "include/scaled_rows.glsl", "part < parts", "part + 1u < parts"),
        (softmax, 63, "include/scaled_rows.glsl", "place_of(index, i) < n", "place_of(index, i) < n - 1u"),
        (rms_norm, 64, "rms_norm/rows.comp", " + eps", ""),
        (rms_norm, 64, "rms_norm/extremes.glsl", "return TWO_TO(80)", "return 1.0"),
        (rms_norm, 64, "rms_norm/extremes.glsl", "< TWO_TO(-76)", "< 0.0"),
        (rms_norm, 64, "include/scaled_rows.glsl", "of_vector, has_vector(share, load)", "of_vector, true"),
        (rms_norm, 63, "rms_norm/rows.comp", "weight_words[first + word]", "weight_words[first]"),
    ],
)
def test_the_benchmark_catches_a_broken_shader(driver, mutate, family, n, file, old, new):
    mutate(file, old, new)
    with pytest.raises(WrongResult):
        verify(driver("emulator:8"), kernel_of(family, (2, n), "f32", **SMALL))


@pytest.mark.parametrize(
    ("variant", "shape", "file", "old", "new"),
    [
        ("reread", (2, 900), "scaled_rows.glsl", "ONE_TILE ? 1u : tiles;", "ONE_TILE ? 1u : tiles - 1u;"),
        ("reread", (2, 1500), "scaled_rows.glsl", "tile < tiles; tile += parts", "tile < tiles; tile += tiles"),
        ("team", (4, 21), "scaled_rows.glsl", "word & 0xffffu | next_half", "word"),
        ("team", (4, 21), "team.glsl", "value += mix(", "value -= mix("),
    ],
)
def test_the_benchmark_catches_a_broken_variant(driver, mutate, variant, shape, file, old, new):
    mutate(f"include/{file}", old, new)
    with pytest.raises(WrongResult):
        verify(driver("emulator:8"), kernel_of(softmax, shape, "f16", variant=variant, **SMALL | {"local_size": 16}))
